/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/relative-error.h"

#include "util/random.h"

#include <math.h>

/* Power iteration is slow only between singular values so close that either will do. */
#define MOST_ITERATIONS 500
#define CONVERGED 1e-14

void si_relative_error_place(si_relative_error *rule, const si_shape *shape, si_arena *arena) {
  rule->left = si_arena_take(arena, shape->targets, sizeof(double));
  rule->right = si_arena_take(arena, shape->padded, sizeof(double));
}

static void bound_norm(si_relative_error *rule, unsigned index) {
  const si_shape *shape = rule->modes->shape;
  const si_estimator *estimator = &rule->modes->estimators[index];
  const double *h = si_estimator_coefficients(estimator);
  const double squares = estimator->rls.kernels->dot(h, h, shape->targets * shape->padded);
  rule->most[index] = 1 + squares;
  rule->least[index] = 1 + squares / si_min(shape->targets, shape->terms);
}

static void find_norm(si_relative_error *rule, unsigned index) {
  const si_shape *shape = rule->modes->shape;
  const si_estimator *estimator = &rule->modes->estimators[index];
  const si_kernels *kernels = estimator->rls.kernels;
  const double *h = si_estimator_coefficients(estimator);
  si_random random = {0};
  for (unsigned a = 0; a < shape->targets; a++)
    rule->left[a] = si_random_uniform(&random);
  double square = 0, previous = -1;
  for (unsigned i = 0; i < MOST_ITERATIONS && fabs(square - previous) > CONVERGED * square; i++) {
    memset(rule->right, 0, shape->padded * sizeof(double));
    for (size_t a = 0; a < shape->targets; a++)
      for (size_t j = 0; j < shape->terms; j++)
        rule->right[j] += rule->left[a] * h[a * shape->padded + j];
    const double scale = 1 / sqrt(kernels->dot(rule->right, rule->right, shape->padded));
    previous = square;
    square = 0;
    for (size_t a = 0; a < shape->targets; a++) {
      rule->left[a] = scale * kernels->dot(h + a * shape->padded, rule->right, shape->padded);
      square += rule->left[a] * rule->left[a];
    }
  }
  rule->least[index] = rule->most[index] = si_greater(1 + square, rule->least[index]);
}

void si_relative_error_reset(si_relative_error *rule, si_modes *modes) {
  rule->modes = modes;
  rule->previous = SI_OUTLIER;
  for (unsigned index = 0; index < modes->capacity; index++)
    bound_norm(rule, index);
}

static bool beats(si_relative_error *rule, const double *squares, unsigned rival, unsigned best) {
  if (squares[rival] * rule->least[best] >= squares[best] * rule->most[rival])
    return false;
  if (squares[rival] * rule->most[best] < squares[best] * rule->least[rival])
    return true;
  if (rule->least[rival] < rule->most[rival])
    find_norm(rule, rival);
  if (rule->least[best] < rule->most[best])
    find_norm(rule, best);
  return squares[rival] * rule->most[best] < squares[best] * rule->most[rival];
}

si_decision si_relative_error_classify(si_relative_error *rule, const double *x, const double *y) {
  double squares[SYSIDENT_MAX_MODES], least = INFINITY;
  unsigned best = 0;
  const unsigned count = rule->modes->capacity;
  for (unsigned index = 0; index < count; index++) {
    si_modes_predict(rule->modes, index, x, y);
    squares[index] = si_modes_squared_error(rule->modes, index);
    const double cost = squares[index] / rule->most[index];
    best = cost < least ? index : best;
    least = si_lesser(cost, least);
  }
  /* Starting from the likely winner spares the norms that would only rank the losers. */
  for (unsigned index = 0; index < count; index++)
    if (index != best && beats(rule, squares, index, best))
      best = index;
  return (si_decision){.label = (int)best, .mode = best};
}

void si_relative_error_learn(si_relative_error *rule, const double *x, const double *y,
                             si_decision decision) {
  si_modes_learn(rule->modes, decision.mode, x, y);
  bound_norm(rule, decision.mode);
  si_label_counts_add(&rule->modes->counts, rule->previous, decision.label, 1);
  rule->previous = decision.label;
}

void si_relative_error_archive(si_relative_error *rule, si_archive *archive) {
  const unsigned count = rule->modes->capacity;
  si_archive_reals(archive, rule->least, count);
  si_archive_reals(archive, rule->most, count);
  si_label_archive(&rule->previous, count, archive);
}
