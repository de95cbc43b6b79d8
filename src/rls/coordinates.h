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

/* The same, to be written. The last three may be NULL. */
typedef struct {
  double *coefficients, *std_errors, *noise, *covariance;
  bool *white;        /* [m]: the errors pass a test of whiteness */
  bool *undetermined; /* [n]: the data do not pin the term down */
} si_estimate;

/* Starts again, from zero if `start` is NULL. The counts run on. */
void si_rls_reset(si_rls *rls, const si_start *start);

/* Starts again with no prior, from coefficients[m][padded] as another recursion has them. */
void si_rls_reset_to(si_rls *rls, const double *coefficients);

void si_rls_read(si_rls *rls, const si_estimate *estimate);
