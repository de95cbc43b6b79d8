/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/snapshot.h"

#include "jmls/quantiles.h"
#include "util/quantiser.h"

#include <math.h>

/* No variance is taken to be under this share of its target's: 100 dB. It keeps noiseless targets,
 * such as measured states, from making rounding errors look like evidence. */
#define VARIANCE_FLOOR 1e-10
/* Dropouts or a saturated sensor repeat one value, which a mode fits exactly. Where there is room
 * for one mode only, this floor keeps that from outweighing the real one. */
#define STUCK_FLOOR 1e-2

void si_snapshot_place(si_snapshot *snapshot, const si_window *window, unsigned modes,
                       si_arena *arena) {
  si_sample *sample = &snapshot->sample;
  const uint64_t n = sample->regressors = window->regressors;
  const uint64_t m = sample->targets = window->targets;
  /* An odd number of cache lines, so that columns do not share cache sets. */
  const uint64_t stride = sample->stride =
      si_round_up(window->capacity, (size_t)2 * SI_TILE) + SI_TILE;
  const uint64_t tiled = si_round_up(n + m, SI_GRAM_TILE);
  sample->columns = si_arena_take(arena, (n + m) * stride, sizeof(double));
  sample->errors = si_arena_take(arena, m * stride, sizeof(double));
  sample->distance = si_arena_take(arena, stride * 2 * modes, sizeof(double));
  sample->likelihood = si_arena_take(arena, stride * 2 * modes, sizeof(double));
  sample->membership = si_arena_take(arena, stride * 2 * modes, sizeof(double));
  sample->beliefs = si_arena_take(arena, stride * 2 * modes, sizeof(double));
  sample->scaling = si_arena_take(arena, stride, sizeof(double));
  sample->packed = si_arena_take(arena, tiled * stride, sizeof(double));
  sample->gram = si_arena_take(arena, tiled * tiled, sizeof(double));
  snapshot->single_mode = modes == 1;
  snapshot->weights = si_arena_take(arena, stride, sizeof(double));
  snapshot->floor = si_arena_take(arena, m, sizeof(double));
  snapshot->scale = si_arena_take(arena, m, sizeof(double));
  snapshot->difference = si_arena_take(arena, m * n, sizeof(double));
}

static si_quantiles pick_some(const double *values, unsigned frames) {
  const unsigned count = si_min(frames, SI_QUANTILE_VALUES);
  si_quantiles some = {0};
  for (unsigned i = 0; i < count; i++)
    si_quantiles_add(&some, values[(size_t)i * frames / count]);
  return some;
}

/* Whether one value makes up a twentieth or so of them. */
static bool sticks(const si_quantiles *some) {
  for (unsigned i = 2; i < some->count; i++)
    if (some->sorted[i] == some->sorted[i - 2])
      return true;
  return false;
}

/* A variance from the first and last deciles, which wild values cannot move. */
static double find_scale(const si_quantiles *some, const double *values, unsigned frames) {
  const double normal_decile_range = 2.563, *sorted = some->sorted;
  const unsigned count = some->count;
  const double centre = sorted[count / 2];
  const unsigned tail = (count + 5) / 10;
  double range = sorted[count - 1 - tail] - sorted[tail];
  if (range == 0) /* mostly constant */
    for (unsigned t = 0; t < frames; t++)
      range += fabs(values[t] - centre) / frames;
  /* A constant still has a scale: that of its own rounding. */
  const double deviation = fmax(range / normal_decile_range, 1e-8 * fabs(centre));
  return fmax(deviation * deviation, 1e-100);
}

/* The resolution of a quantised signal. Without it as a floor, each step size would be a mode.
 * Levels that are read without noise also move in steps, but do not flicker between them. */
static double least_step(const si_snapshot *snapshot, const double *values) {
  si_quantiser quantiser = si_quantiser_start(values[0]);
  for (unsigned t = 1; t < snapshot->sample.frames; t++)
    si_quantiser_observe(&quantiser, values[t]);
  const bool exact = snapshot->intercept_only && !si_quantiser_flickers(&quantiser);
  return exact ? 0 : si_quantiser_step(&quantiser);
}

/* Fills the last tile with frames of zeros, and clears the weights. */
static void pad(si_snapshot *snapshot) {
  si_sample *sample = &snapshot->sample;
  const size_t padded = si_round_up(sample->frames, SI_TILE);
  for (size_t c = 0; c < sample->regressors + sample->targets; c++)
    for (size_t t = sample->frames; t < padded; t++)
      sample->columns[c * sample->stride + t] = 0;
  memset(snapshot->weights, 0, padded * sizeof(double));
}

void si_snapshot_take(si_snapshot *snapshot, const si_window *window) {
  si_sample *sample = &snapshot->sample;
  const size_t n = sample->regressors, stride = sample->stride;
  const unsigned frames = sample->frames = window->count;
  for (unsigned t = 0; t < frames; t++) {
    const double *row = si_window_row(window, t);
    for (size_t c = 0; c < n + sample->targets; c++)
      sample->columns[c * stride + t] = row[c];
  }
  si_snapshot_survey(snapshot);
}

void si_snapshot_survey(si_snapshot *snapshot) {
  si_sample *sample = &snapshot->sample;
  const size_t n = sample->regressors, stride = sample->stride;
  const unsigned frames = sample->frames;
  pad(snapshot);
  for (size_t a = 0; a < sample->targets; a++) {
    const double *values = sample->columns + (n + a) * stride, step = least_step(snapshot, values);
    const si_quantiles some = pick_some(values, frames);
    const double least_share =
        snapshot->single_mode && sticks(&some) ? STUCK_FLOOR : VARIANCE_FLOOR;
    const double rounding =
        snapshot->intercept_only ? SI_LEVEL_ROUNDING_VARIANCE : SI_ROUNDING_VARIANCE;
    snapshot->scale[a] = find_scale(&some, values, frames);
    snapshot->floor[a] = fmax(least_share * snapshot->scale[a], rounding * step * step);
  }
}

si_spread si_snapshot_spread(const si_snapshot *snapshot, size_t column) {
  const double *values = snapshot->sample.columns + column * snapshot->sample.stride;
  const si_quantiles some = pick_some(values, snapshot->sample.frames);
  return (si_spread){some.sorted[some.count / 2],
                     find_scale(&some, values, snapshot->sample.frames)};
}

void si_snapshot_gaps(si_snapshot *snapshot, const double *first, const double *second) {
  si_sample *sample = &snapshot->sample;
  for (size_t i = 0; i < (size_t)sample->targets * sample->regressors; i++)
    snapshot->difference[i] = first[i] - second[i];
  snapshot->kernels->subtract(sample, snapshot->difference);
  for (size_t a = 0; a < sample->targets; a++) {
    double *gaps = sample->errors + a * sample->stride;
    const double *target = sample->columns + (sample->regressors + a) * sample->stride;
    for (size_t t = 0; t < sample->frames; t++)
      gaps[t] -= target[t];
  }
}

double si_snapshot_excitation(si_snapshot *snapshot) {
  for (unsigned t = 0; t < snapshot->sample.frames; t++)
    snapshot->weights[t] = 1;
  si_sample *sample = &snapshot->sample;
  snapshot->kernels->factor(sample, snapshot->weights);
  double logs = 0;
  for (size_t i = 0; i < sample->regressors; i++) {
    const double reciprocal = sample->gram[i * si_gram_stride(sample) + i];
    logs -= 2 * log(reciprocal > 0 ? reciprocal : 1e100); /* 0: no power at all */
  }
  return logs / sample->regressors - log(sample->frames);
}

void si_snapshot_archive(si_snapshot *snapshot, unsigned capacity, si_archive *archive) {
  si_sample *sample = &snapshot->sample;
  si_archive_count(archive, &sample->frames, capacity);
  for (size_t c = 0; c < sample->regressors + sample->targets; c++)
    si_archive_reals(archive, sample->columns + c * sample->stride, sample->frames);
  if (si_archive_loads(archive))
    pad(snapshot);
  si_archive_reals(archive, snapshot->floor, sample->targets);
  si_archive_reals(archive, snapshot->scale, sample->targets);
}
