/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The estimators of the modes, by index, which both selection rules share. */
#pragma once

#include "estimator/estimator.h"
#include "jmls/label-counts.h"

#include <string.h>

typedef struct {
  const si_shape *shape;
  unsigned capacity;
  si_estimator *estimators; /* [index] */
  double *errors;           /* [index][target]: a priori, of the present frame */
  si_label_counts counts;
  uint64_t updates;
} si_modes;

/* What a rule makes of a frame. */
typedef struct {
  int label;     /* the mode's index, or SI_OUTLIER */
  unsigned mode; /* the index; for an outlier, that of the mode that the chain is likeliest in */
  double misfit; /* likelihood rule: see SI_WORST_MISFIT */
} si_decision;

static inline double *si_modes_errors(const si_modes *modes, unsigned index) {
  return modes->errors + (size_t)index * modes->shape->targets;
}

static inline void si_modes_predict(si_modes *modes, unsigned index, const double *x,
                                    const double *y) {
  si_estimator_predict(&modes->estimators[index], x, y, si_modes_errors(modes, index));
}

static inline double si_modes_squared_error(const si_modes *modes, unsigned index) {
  const double *errors = si_modes_errors(modes, index);
  double sum = 0;
  for (unsigned a = 0; a < modes->shape->targets; a++)
    sum += errors[a] * errors[a];
  return sum;
}

/* After si_modes_predict() for the same frame. */
static inline void si_modes_learn(si_modes *modes, unsigned index, const double *x,
                                  const double *y) {
  si_estimator *estimator = &modes->estimators[index];
  const uint64_t before = estimator->rls.updates;
  si_estimator_learn(estimator, x, y, si_modes_errors(modes, index));
  modes->updates += estimator->rls.updates - before;
}

/* to[target][regressor], without the padding. */
static inline void si_modes_copy_coefficients(const si_modes *modes, unsigned index, double *to) {
  const si_shape *shape = modes->shape;
  const double *from = si_estimator_coefficients(&modes->estimators[index]);
  for (size_t a = 0; a < shape->targets; a++)
    memcpy(to + a * shape->terms, from + a * shape->padded, shape->terms * sizeof(double));
}

/* A stored model marks an index that no mode holds by an occupancy and a noise of 0. */
static inline bool si_start_has_mode(const sysident_model *start, size_t index) {
  return !start->occupancy || !start->noise || start->occupancy[index] > 0 ||
         start->noise[index * start->targets] > 0;
}
