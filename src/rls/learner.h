/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The steps of the recursion as a table, so that another algorithm can wrap them.
 *
 * si_dense_learner is least squares on every term. A wrapper, such as `prune`, calls it, and adds
 * its own work round each step. `self` is the wrapper's state. */
#pragma once

#include "rls/coordinates.h"

typedef struct {
  /* Returns `self`, which is NULL while the arena only counts. `rls` stays where it is. */
  void *(*place)(const si_rls *rls, si_arena *arena);
  /* The recursion has been reset, or replaced by another. */
  void (*reset)(void *self, const si_rls *rls);
  void (*archive)(void *self, const si_rls *rls, si_archive *archive);
  /* The H that predicts: [m][padded]. */
  const double *(*coefficients)(const void *self, const si_rls *rls);
  unsigned (*epoch)(const si_rls *rls);
  bool (*takes_tile)(const si_rls *rls, si_block tile);
  /* Returns the frames learnt from, and writes their errors[m][SI_ERROR_STRIDE]. */
  unsigned (*learn_tiles)(void *self, si_rls *rls, si_block block, double *errors);
  /* errors[m] are those of the H that predicts. */
  void (*learn_row)(void *self, si_rls *rls, const double *x, const double *y,
                    const double *errors);
  /* Follows the preview of a frame of weight 1 / variance (preview.h), and may replace errors[m].
   * May be NULL, as may the first three. */
  void (*preview)(void *self, bool first, const double *x, const double *y, double variance,
                  double *errors);
  void (*end_epoch)(void *self, si_rls *rls);
  void (*read)(void *self, si_rls *rls, const si_estimate *estimate);
} si_learner;

extern const si_learner si_dense_learner;

static inline void si_copy_errors(size_t targets, double *to, const double *from, size_t frames) {
  for (size_t o = 0; o < targets; o++)
    for (size_t k = 0; k < frames; k++)
      to[o * SI_ERROR_STRIDE + k] = from[o * SI_ERROR_STRIDE + k];
}
