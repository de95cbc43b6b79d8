/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The measurement update with every policy, for one frame or for whole tiles of frames. Each frame
 * takes the next place in the epoch's innovations. */
#pragma once

#include "rls/rls.h"

/* x'Px: the prediction's variance over that of a frame of weight 1. Huge for a new direction. */
double si_rls_leverage(si_rls *rls, const double *x);

/* The squared error that a frame must exceed to be learnt from; negative if all are. */
double si_rls_threshold(const si_rls *rls);

/* Records a frame that data selection leaves out. Its errors lie `stride` apart. */
void si_rls_pass_over(si_rls *rls, const double *errors, size_t stride);

/* Learns a frame from its a priori errors[m]. Its weight follows from weighed[m], usually the same.
 */
void si_rls_learn_row(si_rls *rls, const double *x, const double *y, const double *errors,
                      const double *weighed);

/* Keeps a frame for the check against least squares (rejected.h), unless its input has a glitch.
 * Learning does so itself, but not for given weights. */
void si_rls_keep_rejected(si_rls *rls, double lost, const double *x, const double *y,
                          const double *errors, size_t stride);

/* Whether the block kernel may take the tile that begins with these frames. */
bool si_rls_takes_tile(const si_rls *rls, si_block tile);

/* Returns the frames learnt from. They end before a tile that is not block-safe. */
unsigned si_rls_learn_tiles(si_rls *rls, si_block block);

/* Passes over a block's frame if it is in a dropout (screen.h). Its errors[m] then say nothing of
 * the noise. */
bool si_rls_skips_dropout(si_rls *rls, const double *frame, const double *x, const double *errors);

/* Writes a tile's innovations after the epoch's last, and learns nothing. Returns the number of
 * leading block-safe frames. */
unsigned si_rls_dry_run(si_rls *rls, si_block tile);

static inline double si_squared_norm(const double *errors, size_t stride, size_t count) {
  double sum = 0;
  for (size_t o = 0; o < count; o++)
    sum += errors[o * stride] * errors[o * stride];
  return sum;
}
