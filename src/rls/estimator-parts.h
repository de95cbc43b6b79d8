/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the estimator's own files share. */
#pragma once

#include "rls/estimator.h"

/* Makes P as it is at a start with no prior, and keeps H. */
void si_estimator_restart(si_estimator *estimator);

/* Frames until the next housekeeping. */
unsigned si_estimator_room(const si_estimator *estimator);

/* Counts frames, and keeps house if they fill the room. */
void si_estimator_advance(si_estimator *estimator, unsigned frames);

/* Whether epsilon or beta acts. With no prior, they wait for a model that is worth making sparse.
 */
bool si_estimator_is_sparse(const si_estimator *estimator);

/* The squared error that a frame must exceed to be learnt from; negative if all are. */
double si_estimator_threshold(const si_estimator *estimator);

/* That threshold for the automatic gamma-bar, as the noise now stands. */
double si_estimator_noise_threshold(const si_estimator *estimator);

/* Learns from a frame that has been selected. The arguments are those of si_estimator_learn(). */
void si_estimator_update(si_estimator *estimator, const double *x, const double *y,
                         const double *errors, bool measured);

static inline double si_squared_norm(const double *errors, size_t stride, size_t count) {
  double sum = 0;
  for (size_t o = 0; o < count; o++)
    sum += errors[o * stride] * errors[o * stride];
  return sum;
}

static inline void si_estimator_journal(si_estimator *estimator, const double *errors,
                                        size_t stride, double cost, double spread) {
  si_innovations *innovations = &estimator->innovations;
  const size_t frame = innovations->count++;
  for (size_t o = 0; o < estimator->shape->targets; o++)
    innovations->errors[o * SI_ERROR_STRIDE + frame] = errors[o * stride];
  innovations->decay[frame] = estimator->p.decay;
  innovations->cost[frame] = cost;
  innovations->spread[frame] = spread;
}
