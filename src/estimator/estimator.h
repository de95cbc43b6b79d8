/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One linear model, as the engines use it: the recursion, dense or pruned, and its clock.
 *
 * Epochs end on fixed frame counts, so results do not depend on how frames are grouped into calls.
 * This file takes frames as rows, and stream.h as blocks. */
#pragma once

#include "rls/learner.h"

typedef struct {
  si_rls rls;
  const si_learner *learner;
  void *wrapper;  /* the learner's own state */
  unsigned clock; /* frames, modulo any epoch */
} si_estimator;

/* The shape and the parameters must outlast the estimator, and it must stay where it is. Reset it
 * before use. */
void si_estimator_place(si_estimator *estimator, bool prune, const si_shape *shape,
                        const si_params *params, const si_kernels *kernels, si_arena *arena);

/* Starts again, from zero if `start` is NULL. The counts run on. */
void si_estimator_reset(si_estimator *estimator, const si_start *start);

/* Takes over another recursion of its size, which gets this one in return. The counts run on.
 * Neither may be in mid-epoch. */
void si_estimator_exchange(si_estimator *estimator, si_rls *other);

void si_estimator_archive(si_estimator *estimator, si_archive *archive);

/* The H that predicts: [m][padded], in the shape's shifted coordinates. */
static inline const double *si_estimator_coefficients(const si_estimator *estimator) {
  return estimator->learner->coefficients(estimator->wrapper, &estimator->rls);
}

/* errors[m] = y - H x */
void si_estimator_predict(const si_estimator *estimator, const double *x, const double *y,
                          double *errors);

/* Learns one frame, given its errors from si_estimator_predict(), unless it is frozen. */
void si_estimator_learn(si_estimator *estimator, const double *x, const double *y,
                        const double *errors);

/* Frames until the end of the epoch. */
unsigned si_estimator_room(const si_estimator *estimator);

/* Counts frames, and ends the epoch if they fill it. Returns whether they did. */
bool si_estimator_advance(si_estimator *estimator, unsigned frames);

void si_estimator_read(si_estimator *estimator, const si_estimate *estimate);
