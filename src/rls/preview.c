/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "rls/preview.h"

#include "rls/recursion.h"

#include <string.h>

/* A P of two tiles' width is copied, which costs less than correcting each product for the frames
 * before it. */
enum {
  COPIED_TILES = 3
};

void si_preview_place(si_preview *preview, size_t targets, size_t padded, si_arena *arena) {
  preview->coefficients = si_arena_take(arena, targets * padded, sizeof(double));
  preview->tiles = si_arena_take(arena, (size_t)COPIED_TILES * SI_TILE_AREA, sizeof(double));
  preview->gain = si_arena_take(arena, padded, sizeof(double));
}

void si_preview_begin(si_preview *preview, const si_shape *shape, const si_symmetric *p,
                      const double *coefficients, double decay) {
  preview->p = *p;
  preview->p.borrowed = p->waiting || p->padded > 2 * SI_TILE;
  if (!preview->p.borrowed)
    preview->p.tiles =
        memcpy(preview->tiles, p->tiles,
               (p->padded > SI_TILE ? COPIED_TILES : 1) * sizeof(double[SI_TILE_AREA]));
  preview->decay = decay;
  memcpy(preview->coefficients, coefficients,
         (size_t)shape->targets * shape->padded * sizeof(double));
}

double si_preview_step(si_preview *preview, const si_shape *shape, const si_weights *weights,
                       double lambda, const double *x, const double *y, double *errors) {
  const si_kernels *kernels = preview->p.kernels;
  kernels->row_errors(shape, preview->coefficients, x, y, errors);

  preview->decay *= lambda;

  const double leverage = si_symmetric_multiply(&preview->p, x, 1, preview->gain);
  const double variance =
      si_frame_variance(weights, 0, preview->decay, errors, shape->targets, leverage);
  if (!si_frame_is_block_safe(weights, leverage, variance, preview->decay))
    return 0;
  const double inverse = si_update_covariance(&preview->p, preview->gain, leverage, variance);
  kernels->add_outer(shape, preview->coefficients, errors, inverse, preview->gain);
  return variance / preview->decay;
}
