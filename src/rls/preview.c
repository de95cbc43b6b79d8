/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "rls/preview.h"

#include <string.h>

void si_preview_place(si_preview *preview, size_t targets, size_t padded, si_arena *arena) {
  preview->coefficients = si_arena_take(arena, targets * padded, sizeof(double));
  preview->gain = si_arena_take(arena, padded, sizeof(double));
}

void si_preview_begin(si_preview *preview, const si_shape *shape, const si_symmetric *p,
                      const double *coefficients, double decay) {
  preview->p = *p;
  preview->decay = decay;
  memcpy(preview->coefficients, coefficients,
         (size_t)shape->targets * shape->padded * sizeof(double));
}

double si_preview_step(si_preview *preview, const si_shape *shape, const si_weights *weights,
                       double lambda, const double *x, const double *y, double *errors) {
  const si_kernels *kernels = preview->p.kernels;
  kernels->row_errors(shape, preview->coefficients, x, y, errors);
  kernels->multiply(&preview->p, x, 1, preview->gain);
  preview->decay *= lambda;
  const double cost = si_frame_cost(weights, preview->decay, errors, shape->targets);
  const double spread = kernels->dot(x, preview->gain, shape->padded);
  if (!si_frame_is_tame(weights, spread, cost, preview->decay))
    return 0;
  const double inverse = 1 / (spread + cost);
  kernels->append(&preview->p, preview->gain, sqrt(inverse));
  kernels->add_outer(shape, preview->coefficients, errors, inverse, preview->gain);
  return cost / preview->decay;
}
