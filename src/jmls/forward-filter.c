/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/forward-filter.h"

#include "rls/update.h"

#include <math.h>

/* Distances stop here, so that a wild frame leaves the belief finite. */
#define FARTHEST 1e100
/* No mode accounts for a frame whose distances all exceed this many times its targets plus one. */
#define UNEXPLAINED 3

void si_forward_filter_place(si_forward_filter *filter, const si_mixture *sizes, si_arena *arena) {
  filter->mixture = *sizes;
  si_mixture_place(&filter->mixture, arena);
  filter->precision =
      si_arena_take(arena, (uint64_t)2 * sizes->capacity * sizes->targets, sizeof(double));
}

void si_forward_filter_prepare(si_forward_filter *filter) {
  const si_mixture *mixture = &filter->mixture;
  for (size_t state = 0; state < (size_t)2 * mixture->count; state++) {
    const double *variance = si_mixture_variance(mixture, state);
    filter->normaliser[state] = si_mixture_normaliser(mixture, variance);
    for (size_t a = 0; a < mixture->targets; a++)
      filter->precision[state * mixture->targets + a] = 1 / variance[a];
  }
  filter->calibrated = true;
}

static si_decision nearest_mode(const si_forward_filter *filter) {
  si_decision decision = {.misfit = 1};
  double least = INFINITY;
  for (unsigned k = 0; k < filter->mixture.count; k++) {
    const int index = filter->mixture.modes[k].index;
    const double squares = si_modes_squared_error(filter->modes, index);
    if (k == 0 || squares < least) {
      least = squares;
      decision.mode = decision.label = index;
    }
  }
  return decision;
}

/* 1 + x'Px, the factor by which a mode's own uncertainty widens the variance of its errors. It
 * gets no wider than outliers are, or a mode that knows nothing would claim any frame. */
static double uncertainty(si_forward_filter *filter, const si_component *mode, const double *x) {
  si_estimator *estimator = &filter->modes->estimators[mode->index];
  if (!estimator->rls.params->adapt)
    return 1;
  double variance = 0, most = 1;
  for (unsigned a = 0; a < filter->mixture.targets; a++) {
    variance += mode->variance[a];
    most = si_greater(filter->mixture.outlier_variance[a] / mode->variance[a], most);
  }
  const double eta = estimator->rls.params->eta,
               measurement_variance = eta > 0 ? sqrt(variance) + eta : 1;
  return si_lesser(1 + si_greater(si_rls_leverage(&estimator->rls, x), 0) / measurement_variance,
                   most);
}

static bool is_unexplained(const si_mixture *mixture, const double *distance) {
  for (unsigned k = 0; k < mixture->count; k++)
    if (distance[k] < UNEXPLAINED * (mixture->targets + 1))
      return false;
  return true;
}

/* An error that no mode accounts for may only mean that one of them has not met such a regressor
 * yet, as happens all the time in speech. Only then is x'Px worth its cost. */
static void allow_for_leverage(si_forward_filter *filter, const double *x, double *distance,
                               double *cost) {
  const si_mixture *mixture = &filter->mixture;
  const double m = mixture->targets, freedom = si_mixture_freedom(mixture);
  for (unsigned k = 0; k < mixture->count; k++) {
    const double growth = uncertainty(filter, &mixture->modes[k], x);
    const double allowed = filter->normaliser[k] * pow(growth, m / (m + freedom)) *
                           (1 + distance[k] / growth / freedom);
    if (allowed < cost[k]) {
      cost[k] = allowed;
      distance[k] /= growth;
    }
  }
}

static void find_likelihoods(si_forward_filter *filter, const double *x, double *distance,
                             double *likelihood) {
  const si_mixture *mixture = &filter->mixture;
  const size_t count = mixture->count, m = mixture->targets;
  const double per_freedom = 1 / si_mixture_freedom(mixture);
  double least = INFINITY;
  for (size_t state = 0; state < 2 * count; state++) {
    const int index = mixture->modes[state < count ? state : state - count].index;
    const double *errors = si_modes_errors(filter->modes, index);
    double sum = 0;
    for (size_t a = 0; a < m; a++)
      sum += errors[a] * filter->precision[state * m + a] * errors[a];
    distance[state] = si_lesser(sum, FARTHEST);
    likelihood[state] = filter->normaliser[state] * (1 + distance[state] * per_freedom);
  }
  filter->unexplained = is_unexplained(mixture, distance);
  if (filter->unexplained)
    allow_for_leverage(filter, x, distance, likelihood);
  for (size_t state = 0; state < 2 * count; state++)
    least = si_lesser(likelihood[state], least);
  const unsigned power = si_mixture_power(mixture);
  for (size_t state = 0; state < 2 * count; state++) {
    double ratio = least / likelihood[state];
    SI_RAISE(ratio, power);
    likelihood[state] = ratio;
  }
}

si_decision si_forward_filter_decision(const si_forward_filter *filter, const double *distance) {
  const si_mixture *mixture = &filter->mixture;
  const size_t state = si_likeliest_state(filter->belief, 1, mixture->count);
  if (state >= mixture->count)
    return (si_decision){SI_OUTLIER, mixture->modes[state - mixture->count].index, SI_WORST_MISFIT};
  const int index = mixture->modes[state].index;
  const double misfit = distance ? distance[state] / mixture->targets : 0;
  return (si_decision){index, index, si_lesser(misfit, SI_WORST_MISFIT)};
}

si_decision si_forward_filter_step(si_forward_filter *filter, const double *x, const double *y) {
  const si_mixture *mixture = &filter->mixture;
  for (unsigned k = 0; k < mixture->count; k++)
    si_modes_predict(filter->modes, mixture->modes[k].index, x, y);
  if (!filter->calibrated)
    return nearest_mode(filter);

  double distance[2 * SYSIDENT_MAX_MODES], likelihood[2 * SYSIDENT_MAX_MODES];
  find_likelihoods(filter, x, distance, likelihood);
  si_mixture_filter(mixture, mixture->count, likelihood, 1, filter->belief, filter->belief);
  return si_forward_filter_decision(filter, distance);
}

void si_forward_filter_archive(si_forward_filter *filter, si_archive *archive) {
  si_mixture_archive(&filter->mixture, true, archive);
  si_archive_reals(archive, filter->belief, (size_t)2 * filter->mixture.count);
  si_archive_flag(archive, &filter->calibrated);
  if (si_archive_loads(archive) && filter->calibrated)
    si_forward_filter_prepare(filter);
}
