/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The papers' recursions, written out plainly and with no safeguards, as the tests' oracle. */
#pragma once

#include "sysident.h"

typedef struct {
  size_t n, m;
  sysident_tuning tuning; /* with lambda given */
  double *h;              /* [m][n]: the coefficients that predict */
  double *p;              /* [n][n] */
  double *correlation;    /* [m][n]: the slides' vector p, for the sparse rules */
  double *work;           /* [3][n] */
  size_t updates;
} literal;

/* Starts from H = 0 and P = p0 I. */
literal literal_new(size_t n, size_t m, sysident_tuning tuning, double p0);
void literal_free(literal *filter);

/* errors[m] = y - H x */
void literal_predict(const literal *filter, const double *x, const double *y, double *errors);

/* Predicts, then learns. */
void literal_step(literal *filter, const double *x, const double *y, double *errors);
