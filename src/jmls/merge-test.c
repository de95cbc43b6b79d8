/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/merge-test.h"

#include "jmls/errors-in-variables.h"

/* The variance of the drift in a frame, over that of the noise: the Kalman filters have memories
 * of 10 to 300 frames. */
static const double drift_rates[] = {1e-2, 1e-3, 1e-4, 1e-5};

/* Modes this far apart are two, even levels without memory: to cut noise or a drift in two gives
 * about 12. */
#define CLEAR_SEPARATION 30

void si_merge_test_place(si_merge_test *test, const si_sample *sizes, si_arena *arena) {
  si_noise_model_place(&test->noise, sizes->stride, arena);
  double **arrays[] = {&test->errors[0], &test->errors[1], &test->merged_errors,
                       &test->tracked_errors};
  for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
    *arrays[i] = si_arena_take(arena, sizes->stride, sizeof(double));
  test->merged = si_arena_take(arena, (uint64_t)sizes->targets * sizes->regressors, sizeof(double));
}

static bool is_of_pair(const si_merge_side pair[2], size_t t) {
  return pair[0].membership[t] + pair[1].membership[t] > 0.5;
}

/* Of the sample's errors, over a mode's frames. Infinite if it has too few. */
static double mean_square(si_snapshot *snapshot, const si_merge_side *side, unsigned target) {
  const si_sample *sample = &snapshot->sample;
  memcpy(snapshot->weights, side->membership, sample->frames * sizeof(double));
  return si_mode_is_fitted(side->mode)
             ? snapshot->kernels->squares(sample, target, snapshot->weights) / side->mode->frames
             : INFINITY;
}

double si_merge_separation(si_snapshot *snapshot, const si_merge_side pair[2], unsigned *target) {
  si_snapshot_gaps(snapshot, pair[0].mode->coefficients, pair[1].mode->coefficients);
  double largest = -1;
  *target = 0;
  for (unsigned a = 0; a < snapshot->sample.targets; a++) {
    const double separation =
        fmin(mean_square(snapshot, &pair[0], a), mean_square(snapshot, &pair[1], a)) /
        fmax(pair[0].mode->variance[a], pair[1].mode->variance[a]);
    *target = separation > largest ? a : *target;
    largest = fmax(separation, largest);
  }
  return largest;
}

/* Least squares, in which the quieter mode counts for more, unless it has so few frames that it
 * may be quiet by overfitting. Returns the rank. */
static unsigned fit_one_line(si_merge_test *test, si_snapshot *snapshot,
                             const si_merge_side pair[2], unsigned target) {
  si_sample *sample = &snapshot->sample;
  double doubts[2];
  for (unsigned k = 0; k < 2; k++)
    doubts[k] = pair[k].mode->variance[target] + pair[1 - k].mode->variance[target] *
                                                     sample->regressors /
                                                     fmax(pair[k].mode->frames, sample->regressors);
  const double weights[] = {doubts[1] / (doubts[0] + doubts[1]),
                            doubts[0] / (doubts[0] + doubts[1])};
  for (size_t t = 0; t < sample->frames; t++)
    snapshot->weights[t] = pair[0].membership[t] * weights[0] + pair[1].membership[t] * weights[1];
  memcpy(test->merged, pair[0].mode->coefficients,
         sizeof(double) * sample->targets * sample->regressors);
  snapshot->kernels->subtract(sample, test->merged);
  const unsigned rank = snapshot->kernels->factor(sample, snapshot->weights);
  for (unsigned a = 0; a < sample->targets; a++)
    snapshot->kernels->solve(sample, a, test->merged + (size_t)a * sample->regressors);
  return rank;
}

/* Between the edges of a square wave, a constant fits better than the true line, which passes on
 * the noise of the recorded input. But that line predicts the edges: they dwarf its errors. */
static bool one_line_joins(si_merge_test *test, si_snapshot *snapshot, const si_merge_side pair[2],
                           unsigned target) {
  si_snapshot_gaps(snapshot, pair[0].mode->coefficients, pair[1].mode->coefficients);
  const double gap =
      fmax(mean_square(snapshot, &pair[0], target), mean_square(snapshot, &pair[1], target));
  snapshot->kernels->subtract(&snapshot->sample, test->merged);
  for (unsigned k = 0; k < 2; k++)
    if (!(SI_EVENT_VARIANCES * mean_square(snapshot, &pair[k], target) < gap))
      return false;
  return true;
}

static void gather_errors(si_snapshot *snapshot, const si_merge_side pair[2], unsigned target,
                          const double *coefficients, double *errors) {
  si_sample *sample = &snapshot->sample;
  snapshot->kernels->subtract(sample, coefficients);
  for (size_t t = 0; t < sample->frames; t++)
    if (is_of_pair(pair, t))
      *errors++ = sample->errors[target * sample->stride + t];
}

static void gather(si_merge_test *test, si_snapshot *snapshot, const si_merge_side pair[2],
                   unsigned target) {
  const si_sample *sample = &snapshot->sample;
  for (unsigned k = 0; k < 2; k++)
    gather_errors(snapshot, pair, target, pair[k].mode->coefficients, test->errors[k]);
  gather_errors(snapshot, pair, target, test->merged, test->merged_errors);
  const double *y = sample->columns + (sample->regressors + target) * sample->stride;
  si_noise_model *noise = &test->noise;
  noise->frames = 0;
  noise->floor = snapshot->floor[target];
  for (size_t t = 0; t < sample->frames; t++) {
    if (!is_of_pair(pair, t))
      continue;
    const size_t i = noise->frames++;
    const double first = pair[0].filtered[t * pair[0].filtered_step];
    const double both = first + pair[1].filtered[t * pair[1].filtered_step];
    noise->level[i] = y[t] - test->merged_errors[i];
    noise->smoothed[i] = pair[0].membership[t] / (pair[0].membership[t] + pair[1].membership[t]);
    noise->filtered[i] = both > 0 ? first / both : 0.5;
  }
}

/* The line is the second's plus a share of the gap to the first's, which takes a random walk.
 * Returns the sum of the squared innovations, and writes them to tracked_errors. */
static double track(si_merge_test *test, double rate, double power) {
  double share = test->noise.smoothed[0], doubt = 1 / power, squares = 0;
  for (size_t t = 0; t < test->noise.frames; t++) {
    const double gap = test->errors[1][t] - test->errors[0][t];
    const double innovation = test->tracked_errors[t] = test->errors[1][t] - share * gap;
    doubt /= 1 + doubt * gap * gap;
    share += doubt * gap * innovation;
    doubt += rate / power;
    squares += innovation * innovation;
  }
  return squares;
}

static void track_best(si_merge_test *test) {
  double power = test->noise.floor, least = INFINITY, best = drift_rates[0];
  for (size_t t = 0; t < test->noise.frames; t++) {
    const double gap = test->errors[1][t] - test->errors[0][t];
    power += gap * gap / (double)test->noise.frames;
  }
  for (size_t i = 0; i < sizeof drift_rates / sizeof *drift_rates; i++) {
    const double squares = track(test, drift_rates[i], power);
    if (squares > least)
      break;
    least = squares;
    best = drift_rates[i];
  }
  track(test, best, power);
}

double si_merge_test_run(si_merge_test *test, si_snapshot *snapshot, const si_merge_side pair[2]) {
  unsigned target;
  const double separation = si_merge_separation(snapshot, pair, &target);
  const bool idle = pair[0].idle && pair[1].idle,
             clear = separation > CLEAR_SEPARATION &&
                     fmin(pair[0].mode->frames, pair[1].mode->frames) >= SI_CLEAR_FRAMES;
  if (clear && !idle)
    return INFINITY;
  const unsigned rank = fit_one_line(test, snapshot, pair, target);
  if (idle && one_line_joins(test, snapshot, pair, target))
    return -INFINITY;
  if (clear)
    return INFINITY;
  gather(test, snapshot, pair, target);
  si_noise_model *noise = &test->noise;
  test->tested += (double)noise->frames;
  if (noise->frames <= rank + SI_SPARE_FRAMES)
    return -INFINITY;
  /* The second line and two transitions, or a drift's direction, start and rate. */
  const double extra = (rank + 2) * 0.5 * log((double)noise->frames);

  double two = si_noise_standardise(noise, test->errors[0], test->errors[1]);
  two += si_noise_fit(noise, SI_OWN_MEANS | SI_MEMORY) - extra;

  double one = si_noise_standardise(noise, test->merged_errors, test->merged_errors);
  one += fmax(si_noise_fit(noise, SI_OWN_MEANS), si_noise_fit(noise, SI_MEMORY));

  track_best(test);
  double drift = si_noise_standardise(noise, test->tracked_errors, test->tracked_errors);
  drift += si_noise_fit(noise, SI_OWN_MEANS) - extra;
  return two - fmax(one, drift);
}
