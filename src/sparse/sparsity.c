/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "sparse/sparsity.h"

#include <math.h>

/* A limited shift adds at most this share, or 1 dB, to the error that noise leaves in the model. */
#define AFFORDABLE_SHARE 0.25

static size_t sparse_terms(const si_shape *shape) {
  return shape->terms - shape->constant;
}

static bool outweighs(const si_shape *shape, const double *shift, const double *coefficients) {
  double largest_shift = 0;
  double largest = 0;
  for (size_t j = 0; j < sparse_terms(shape); j++) {
    largest_shift = si_greater(largest_shift, fabs(shift[j]));
    largest = si_greater(largest, fabs(coefficients[j]));
  }
  return largest_shift > largest;
}

double si_shift_share(const si_shape *shape, const si_params *params, const double *coefficients,
                      const double *shift, double cost, double variance) {
  const double affordable = AFFORDABLE_SHARE * shape->terms * variance;
  if (cost <= affordable)
    return 1;
  /* The published recursion stands until it would swamp the model. */
  if (params->policy == SI_POLICY_LITERAL && !outweighs(shape, shift, coefficients))
    return 1;
  return sqrt(affordable / cost);
}
