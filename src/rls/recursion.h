/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The steps of the recursion for one frame, on a plain P. Whatever updates by single frames is
 * built from these: the estimator, its preview, pseudo-measurements and the fit of the kept terms.
 */
#pragma once

#include "kernels/symmetric.h"

/* P -= gain gain' / (leverage + variance). Returns the inverse of that pivot, with which
 * H += errors gain' / pivot. */
double si_update_covariance(si_symmetric *p, const double *gain, double leverage, double variance);

/* Covariance limiting: a pseudo-measurement of one coefficient that leaves it this variance. Writes
 * its gain to gain[padded], and returns 1 / pivot. */
double si_limit_variance(si_symmetric *p, unsigned term, double variance, double *gain);
