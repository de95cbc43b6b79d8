/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "sparse/sparsity.h"

#include <math.h>

/* A limited shift adds at most this share, or 1 dB, to the error that noise leaves in the model. */
#define AFFORDABLE_SHARE 0.25

static size_t sparse_terms(const si_shape *shape) {
  return shape->terms - shape->constant;
}

void si_discard(const si_shape *shape, const double *coefficients, double epsilon, const double *x,
                double *out) {
  const size_t count = sparse_terms(shape);
  const double *largest = coefficients;
  for (size_t o = 1; o < shape->targets; o++, largest = out) {
    const double *w = coefficients + o * shape->padded;
    for (size_t j = 0; j < count; j++)
      out[j] = fabs(w[j]) > fabs(largest[j]) ? w[j] : largest[j];
  }
  for (size_t j = 0; j < count; j++) {
    const double small = largest[j] < 0 ? -SI_DISCARD_FLOOR : SI_DISCARD_FLOOR;
    out[j] = x[j] * (fabs(largest[j]) > epsilon ? 1 : small);
  }
  for (size_t j = count; j < shape->padded; j++)
    out[j] = x[j];
}

void si_penalty_gradient(const si_shape *shape, const double *coefficients, double beta,
                         double *out) {
  for (size_t o = 0; o < shape->targets; o++) {
    const double *w = coefficients + o * shape->padded;
    double *g = out + o * shape->padded;
    for (size_t j = 0; j < shape->padded; j++) {
      const double distance = 1 + beta * fabs(w[j]);
      g[j] = (w[j] == 0 ? 0 : copysign(beta, w[j])) / (distance * distance);
    }
    if (shape->constant)
      g[shape->terms - 1] = 0;
  }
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
