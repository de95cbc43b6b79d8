/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Labels a frame: the forward filter of mixture.h, on the errors of the modes' estimators. */
#include "jmls/likelihood.h"

#include <math.h>

/* Distances stop here, so that a wild frame leaves the belief finite. */
#define FARTHEST 1e100
/* No mode accounts for a frame whose distances all exceed this many times its targets plus one. */
#define UNEXPLAINED 3
/* A mode whose own uncertainty widens its variance by more than this is guessing. */
#define GUESSING 2

void si_likelihood_prepare(si_likelihood *rule) {
  const si_mixture *mixture = &rule->mixture;
  for (size_t state = 0; state < (size_t)2 * mixture->count; state++) {
    const double *variance = si_mixture_variance(mixture, state);
    rule->gauge[state] = si_mixture_gauge(mixture, variance);
    for (size_t a = 0; a < mixture->targets; a++)
      rule->precision[state * mixture->targets + a] = 1 / variance[a];
  }
  rule->calibrated = true;
}

static si_verdict nearest_mode(const si_likelihood *rule) {
  si_verdict verdict = {.misfit = 1};
  double least = INFINITY;
  for (unsigned k = 0; k < rule->mixture.count; k++) {
    const int index = rule->mixture.modes[k].index;
    const double squares = si_modes_squared_error(rule->modes, index);
    if (k == 0 || squares < least) {
      least = squares;
      verdict.mode = verdict.label = index;
    }
  }
  return verdict;
}

/* 1 + x'Px, the factor by which a mode's own uncertainty widens the variance of its errors. It
 * gets no wider than outliers are, or a mode that knows nothing would claim any frame. */
static double uncertainty(si_likelihood *rule, const si_component *mode, const double *x) {
  si_estimator *estimator = &rule->modes->estimators[mode->index];
  if (!estimator->params->adapt)
    return 1;
  double variance = 0, most = 1;
  for (unsigned a = 0; a < rule->mixture.targets; a++) {
    variance += mode->variance[a];
    most = si_greater(rule->mixture.spread[a] / mode->variance[a], most);
  }
  const double eta = estimator->params->eta, usual_cost = eta > 0 ? sqrt(variance) + eta : 1;
  return si_lesser(1 + si_greater(si_estimator_leverage(estimator, x), 0) / usual_cost, most);
}

/* An error that no mode accounts for may only mean that one of them has not met such a regressor
 * yet, as happens all the time in speech. Only then is x'Px worth its price. */
static void allow_for_novelty(si_likelihood *rule, const double *x, double *distance,
                              double *cost) {
  const si_mixture *mixture = &rule->mixture;
  const double m = mixture->targets, freedom = si_mixture_freedom(mixture);
  double nearest = INFINITY;
  for (unsigned k = 0; k < mixture->count; k++) {
    if (distance[k] < UNEXPLAINED * (m + 1))
      return;
    nearest = si_lesser(distance[mixture->count + k], nearest);
  }
  for (unsigned k = 0; k < mixture->count; k++) {
    const double growth = uncertainty(rule, &mixture->modes[k], x);
    /* A mode that is guessing may be wildly wrong, so it needs the least error too. */
    if (growth > GUESSING && distance[mixture->count + k] > nearest) {
      cost[k] = cost[mixture->count + k] = INFINITY;
      continue;
    }
    const double allowed =
        rule->gauge[k] * pow(growth, m / (m + freedom)) * (1 + distance[k] / growth / freedom);
    if (allowed < cost[k]) {
      cost[k] = allowed;
      distance[k] /= growth;
    }
  }
}

static void find_likelihoods(si_likelihood *rule, const double *x, double *distance,
                             double *likelihood) {
  const si_mixture *mixture = &rule->mixture;
  const size_t count = mixture->count, m = mixture->targets;
  const double per_freedom = 1 / si_mixture_freedom(mixture);
  double least = INFINITY;
  for (size_t state = 0; state < 2 * count; state++) {
    const int index = mixture->modes[state < count ? state : state - count].index;
    const double *errors = si_modes_errors(rule->modes, index);
    double sum = 0;
    for (size_t a = 0; a < m; a++)
      sum += errors[a] * rule->precision[state * m + a] * errors[a];
    distance[state] = si_lesser(sum, FARTHEST);
    likelihood[state] = rule->gauge[state] * (1 + distance[state] * per_freedom);
  }
  allow_for_novelty(rule, x, distance, likelihood);
  for (size_t state = 0; state < 2 * count; state++)
    least = si_lesser(likelihood[state], least);
  const unsigned power = si_mixture_power(mixture);
  for (size_t state = 0; state < 2 * count; state++) {
    double ratio = least / likelihood[state];
    SI_RAISE(ratio, power);
    likelihood[state] = ratio;
  }
}

si_verdict si_likelihood_verdict(const si_likelihood *rule, const double *distance) {
  const si_mixture *mixture = &rule->mixture;
  const size_t state = si_likeliest_state(rule->belief, 1, mixture->count);
  if (state >= mixture->count)
    return (si_verdict){SI_OUTLIER, mixture->modes[state - mixture->count].index, SI_WORST_MISFIT};
  const int index = mixture->modes[state].index;
  const double misfit = distance ? distance[state] / mixture->targets : 0;
  return (si_verdict){index, index, si_lesser(misfit, SI_WORST_MISFIT)};
}

si_verdict si_likelihood_judge(si_likelihood *rule, const double *x, const double *y) {
  const si_mixture *mixture = &rule->mixture;
  for (unsigned k = 0; k < mixture->count; k++)
    si_modes_predict(rule->modes, mixture->modes[k].index, x, y);
  if (!rule->calibrated)
    return nearest_mode(rule);

  double distance[2 * SYSIDENT_MAX_MODES], likelihood[2 * SYSIDENT_MAX_MODES];
  find_likelihoods(rule, x, distance, likelihood);
  si_mixture_filter(mixture, mixture->count, likelihood, 1, rule->belief, rule->belief);
  return si_likelihood_verdict(rule, distance);
}
