/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The model on its way in and out. Inside, terms and targets are measured from the shape's origins,
 * which changes only the constant term. */
#pragma once

#include "rls/rls.h"

/* One mode's part of a sysident_model, in the user's coordinates. Any array may be NULL. The
 * standard errors must outlast the estimator. */
typedef struct {
  const double *coefficients; /* [m][n] */
  const double *std_errors;   /* [m][n] */
  const double *noise;        /* [m] */
  const double *covariance;   /* [n][n] */
} si_start;

/* The same, to be written. Only the covariance may be NULL. */
typedef struct {
  double *coefficients, *std_errors, *noise, *covariance;
} si_estimate;

/* Starts again, from zero if `start` is NULL. The counts run on. */
void si_rls_reset(si_rls *rls, const si_start *start);

void si_rls_read(si_rls *rls, const si_estimate *estimate);

/* Writes one target's h[padded] to coefficients[n], in the user's coordinates. */
void si_export_coefficients(const si_shape *shape, const double *h, size_t target,
                            double *coefficients);
