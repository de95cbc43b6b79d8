/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "rls/recursion.h"

double si_update_covariance(si_symmetric *p, const double *gain, double leverage, double variance) {
  const double inverse = 1 / si_pivot(leverage, variance);
  si_symmetric_downdate(p, gain, inverse);
  return inverse;
}

double si_limit_variance(si_symmetric *p, unsigned term, double variance, double *gain) {
  si_symmetric_column(p, term, gain);
  const double inverse = (1 - si_greater(variance / gain[term], SI_LEAST_SHRINKAGE)) / gain[term];
  si_symmetric_downdate(p, gain, inverse);
  return inverse;
}
