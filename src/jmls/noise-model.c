/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/noise-model.h"

#include "jmls/mixture.h"
#include "kernels/shape.h"
#include "util/solve.h"

#include <float.h>

/* Of each fit here. They start close to their ends. */
#define ITERATIONS 4

enum {
  POWER = (SI_FREEDOM + 2) / 2, /* of the Student density, as in mixture.h */
  FREEDOM = 2 * POWER - 1,
};

void si_noise_model_place(si_noise_model *noise, size_t frames, si_arena *arena) {
  double **arrays[] = {&noise->level,       &noise->smoothed,    &noise->filtered,
                       &noise->standard[0], &noise->standard[1], &noise->precision,
                       &noise->squares};
  for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
    *arrays[i] = si_arena_take(arena, frames, sizeof(double));
  si_chain_place(&noise->chain, 2, frames, arena);
}

static double parameter_cost(const si_noise_model *noise) {
  return 0.5 * log((double)noise->frames);
}

static double blend(double share, double first, double second) {
  return second + share * (first - second);
}

/* Makes r, by Levinson's recursion. Returns the cost of the lags that pay. */
static double whiten(si_noise_model *noise, const double *first, const double *second) {
  const size_t frames = noise->frames;
  double *past = noise->squares;
  for (size_t t = 0; t < frames; t++)
    past[t] = blend(noise->filtered[t], first[t], second[t]);
  const double mean = si_total(past, frames) / (double)frames;
  double power = 0, near = 0, far = 0;
  for (size_t t = 0; t < frames; t++) {
    past[t] -= mean;
    power += past[t] * past[t] + noise->floor;
    near += t > 0 ? past[t] * past[t - 1] : 0;
    far += t > 1 ? past[t] * past[t - 2] : 0;
  }
  const double lag1 = near / power, lag2 = (far / power - lag1 * lag1) / (1 - lag1 * lag1);
  const double gain1 = -0.5 * (double)frames * log1p(-lag1 * lag1) - parameter_cost(noise);
  const double gain2 = -0.5 * (double)frames * log1p(-lag2 * lag2) - parameter_cost(noise);
  const unsigned lags = !noise->one_lag && gain2 > 0 && gain1 + gain2 > 0 ? 2 : gain1 > 0;
  const double c2 = lags == 2 ? lag2 : 0, c1 = lags > 0 ? lag1 * (1 - c2) : 0;
  for (size_t t = 0; t < frames; t++) {
    const double expected = mean + (t > 0 ? c1 * past[t - 1] : 0) + (t > 1 ? c2 * past[t - 2] : 0);
    noise->standard[0][t] = first[t] - expected;
    noise->standard[1][t] = second[t] - expected;
  }
  return lags * parameter_cost(noise);
}

/* One step of Fisher scoring for the polynomial, from the present precisions. The squares have a
 * mean of 1. The level has the mean `centre` and the variance `spread`. */
static void refine_precisions(si_noise_model *noise, double centre, double spread) {
  const double unit = 1 / sqrt(spread);
  double moments[5] = {0}, sides[3] = {0};
  for (size_t t = 0; t < noise->frames; t++) {
    const double m = (noise->level[t] - centre) * unit, precision = noise->precision[t];
    const double square =
        noise->squares[t] * (FREEDOM + 1) / (FREEDOM + noise->squares[t] * precision);
    double term = precision * precision;
    for (size_t i = 0; i < 5; i++, term *= m) {
      moments[i] += term;
      if (i < 3)
        sides[i] += term * square;
    }
  }
  double complex system[3][4];
  for (size_t i = 0; i < 3; i++)
    for (size_t j = 0; j < 4; j++)
      system[i][j] = j < 3 ? moments[i + j] * (i == j ? 1.0 + FLT_EPSILON : 1) : sides[i];
  si_solve(&system[0][0], 3, 1);
  const double a0 = creal(system[0][3]), a1 = creal(system[1][3]), a2 = creal(system[2][3]);
  for (size_t t = 0; t < noise->frames; t++) {
    const double m = (noise->level[t] - centre) * unit;
    /* No variance falls by more than a factor of four at once, so none is negative. */
    const double least = 0.25 / noise->precision[t];
    noise->precision[t] = 1 / si_greater(a0 + m * (a1 + m * a2), least);
  }
}

/* Of the squares under the present precisions, at the best common factor. */
static double level_likelihood(si_noise_model *noise) {
  const size_t frames = noise->frames;
  double *costs = noise->chain.scaling, variance = 1;
  for (unsigned iteration = 0; iteration < ITERATIONS; iteration++) {
    for (size_t t = 0; t < frames; t++) {
      const double square = noise->squares[t] * noise->precision[t];
      costs[t] = square / (FREEDOM * variance + square);
    }
    variance *= (FREEDOM + 1) * si_total(costs, frames) / (double)frames;
  }
  for (size_t t = 0; t < frames; t++)
    costs[t] = 1 + noise->squares[t] * noise->precision[t] / (FREEDOM * variance);
  return 0.5 * (si_sum_of_logs(noise->precision, frames) - (double)frames * log(variance)) -
         POWER * si_sum_of_logs(costs, frames);
}

static void even_precisions(si_noise_model *noise) {
  for (size_t t = 0; t < noise->frames; t++)
    noise->precision[t] = 1;
}

/* Fills the squares, in units of `variance`. */
static void square_errors(si_noise_model *noise, double variance) {
  for (size_t t = 0; t < noise->frames; t++) {
    const double first = noise->standard[0][t], second = noise->standard[1][t];
    noise->squares[t] =
        (blend(noise->smoothed[t], first * first, second * second) + noise->floor) / variance;
  }
}

/* The lines were fitted as if the noise were even, and may be far off where it is least. */
static void correct_lines(si_noise_model *noise, double centre) {
  double w = 0, wm = 0, wmm = 0, we = 0, wme = 0;
  for (size_t t = 0; t < noise->frames; t++) {
    const double m = noise->level[t] - centre, precision = noise->precision[t];
    const double error = blend(noise->smoothed[t], noise->standard[0][t], noise->standard[1][t]);
    w += precision;
    wm += precision * m;
    wmm += precision * m * m;
    we += precision * error;
    wme += precision * m * error;
  }
  const double slope = (w * wme - wm * we) / (w * wmm - wm * wm), offset = (we - slope * wm) / w;
  for (unsigned k = 0; k < 2; k++)
    for (size_t t = 0; t < noise->frames; t++)
      noise->standard[k][t] -= offset + slope * (noise->level[t] - centre);
}

/* Makes the precisions. Returns the cost of their terms, if those pay. */
static double follow_level(si_noise_model *noise) {
  const size_t frames = noise->frames;
  const double centre = si_total(noise->level, frames) / (double)frames;
  double spread = 0;
  for (size_t t = 0; t < frames; t++)
    spread += (noise->level[t] - centre) * (noise->level[t] - centre) / (double)frames;
  if (spread <= noise->floor)
    return 0;
  square_errors(noise, 1);
  const double variance = si_total(noise->squares, frames) / (double)frames;
  square_errors(noise, variance);
  const double constant = level_likelihood(noise), cost = 2 * parameter_cost(noise);
  refine_precisions(noise, centre, spread);
  if (!(level_likelihood(noise) - constant > cost)) {
    even_precisions(noise);
    return 0;
  }
  for (unsigned iteration = 0; iteration < ITERATIONS; iteration++) {
    refine_precisions(noise, centre, spread);
    correct_lines(noise, centre);
    square_errors(noise, variance);
    refine_precisions(noise, centre, spread);
  }
  return cost;
}

double si_noise_standardise(si_noise_model *noise, const double *first, const double *second) {
  double cost = whiten(noise, first, second);
  even_precisions(noise);
  cost += follow_level(noise);
  for (size_t t = 0; t < noise->frames; t++) {
    const double root = sqrt(noise->precision[t]);
    noise->standard[0][t] *= root;
    noise->standard[1][t] *= root;
  }
  return 0.5 * si_sum_of_logs(noise->precision, noise->frames) - cost;
}

typedef struct {
  double frames, weight; /* sums of the memberships, and of those times the Student weights */
  double mean, variance;
} state;

static double squared_error(const si_noise_model *noise, const state *own, unsigned k, size_t t) {
  const double error = noise->standard[k][t] - own->mean;
  return error * error + noise->floor * noise->precision[t];
}

/* The M step of one state. Its prior is one frame with the `usual` variance. */
static void maximise_state(const si_noise_model *noise, state *own, unsigned k, double usual) {
  const double *membership = noise->chain.smoothed + k * noise->chain.stride;
  const double unit = 1 / own->variance;
  double frames = 1, weight = DBL_EPSILON, sum = 0, squares = usual;
  for (size_t t = 0; t < noise->frames; t++) {
    const double square = squared_error(noise, own, k, t);
    const double w = membership[t] * (FREEDOM + 1) / (FREEDOM + square * unit);
    frames += membership[t];
    weight += w;
    sum += w * (noise->standard[k][t] - own->mean);
    squares += w * square;
  }
  *own = (state){frames, weight, own->mean + sum / weight,
                 fmax((squares - sum * sum / weight) / frames, noise->floor * DBL_EPSILON)};
}

static void share_mean(state states[2]) {
  const double first = states[0].weight / states[0].variance;
  const double second = states[1].weight / states[1].variance;
  const double mean = blend(first / (first + second), states[0].mean, states[1].mean);
  for (unsigned k = 0; k < 2; k++) {
    states[k].variance += (states[k].mean - mean) * (states[k].mean - mean);
    states[k].mean = mean;
  }
}

static double expect(si_noise_model *noise, const state states[2], bool memory) {
  si_chain *chain = &noise->chain;
  si_transitions transition;
  double factor[2], *least = noise->squares;
  for (unsigned k = 0; k < 2; k++) {
    chain->start[k] = states[k].frames / (states[0].frames + states[1].frames);
    factor[k] = pow(states[k].variance, 0.5 / POWER);
  }
  for (unsigned from = 0; from < 2; from++)
    for (unsigned to = 0; to < 2; to++)
      transition[from][to] = memory ? (chain->jumps[from][to] + 0.5 * chain->start[to]) /
                                          (chain->jumps[from][0] + chain->jumps[from][1] + 0.5)
                                    : chain->start[to];
  const double slope[] = {factor[0] / (FREEDOM * states[0].variance),
                          factor[1] / (FREEDOM * states[1].variance)};
  for (size_t t = 0; t < noise->frames; t++) {
    const double first = factor[0] + slope[0] * squared_error(noise, &states[0], 0, t);
    const double second = factor[1] + slope[1] * squared_error(noise, &states[1], 1, t);
    least[t] = si_lesser(first, second);
    double ratio = least[t] / si_greater(first, second);
    SI_RAISE(ratio, POWER);
    chain->likelihood[t] = first < second ? 1 : ratio;
    chain->likelihood[chain->stride + t] = first < second ? ratio : 1;
  }
  return si_chain_smooth(chain, transition) - POWER * si_sum_of_logs(least, noise->frames);
}

/* Takes the given probabilities for those of an E step. */
static void start_fit(si_noise_model *noise) {
  si_chain *chain = &noise->chain;
  double switches = 0;
  chain->count = 2;
  chain->frames = noise->frames;
  for (size_t t = 0; t < noise->frames; t++) {
    const double share = noise->smoothed[t];
    chain->smoothed[t] = share;
    chain->smoothed[chain->stride + t] = 1 - share;
    switches += t > 0 ? 0.5 * fabs(share - noise->smoothed[t - 1]) : 0;
  }
  for (unsigned k = 0; k < 2; k++) {
    chain->jumps[k][1 - k] = switches;
    chain->jumps[k][k] =
        fmax(si_total(chain->smoothed + k * chain->stride, noise->frames) - switches, 0);
  }
}

double si_noise_fit(si_noise_model *noise, unsigned freedoms) {
  start_fit(noise);
  state states[2] = {{.variance = INFINITY}, {.variance = INFINITY}};
  double likelihood = 0, usual = noise->floor;
  for (unsigned iteration = 0; iteration < ITERATIONS; iteration++) {
    for (unsigned k = 0; k < 2; k++)
      maximise_state(noise, &states[k], k, usual);
    usual = fmin(states[0].variance, states[1].variance);
    if (!(freedoms & SI_OWN_MEANS))
      share_mean(states);
    likelihood = expect(noise, states, freedoms & SI_MEMORY);
  }
  return likelihood;
}
