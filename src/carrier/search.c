/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "carrier/search.h"

#include "kernels/shape.h"

/* Radians a frame: 1.5% of the rate, just within what the loop can tell apart. */
#define WIDEST_OFFSET 0.095
/* Neighbouring trials drift apart by this many radians over the frames. */
#define TRIAL_SPACING 0.5
/* Deviations of Q. Noise reaches it once in ten million searches. */
#define SIGNIFICANT 6.0
/* A frequency that has this share of the peak is near enough for the loop to pull in. */
#define NEAR_SHARE 0.5

enum {
  LAGS = 32,        /* up to half the frames, or more where they would lie further apart than */
  WIDEST_STEP = 16, /* this, which leaves the band unambiguous */
  BATCH = 16,       /* frames whose sum is taken as independent of the others' */
};

void si_carrier_search_place(si_carrier_search *search, const sysident_layout *layout,
                             unsigned most, si_arena *arena) {
  *search = (si_carrier_search){.layout = layout, .most = most};
  search->inputs = si_arena_take(arena, (size_t)most * layout->inputs.count, sizeof(si_phasor));
  search->outputs = si_arena_take(arena, (size_t)most * layout->outputs.count, sizeof(si_phasor));
  search->products = si_arena_take(arena, most, sizeof(si_phasor));
  search->sums = si_arena_take(arena, si_max(most / 2 / WIDEST_STEP, LAGS), sizeof(si_phasor));
}

unsigned si_carrier_search_lead(const sysident_layout *layout) {
  return si_max(layout->delay, layout->target_delay) - si_min(layout->delay, layout->target_delay);
}

/* Returns whether any has a phase. */
static bool take_phases(const double *frames, size_t channels, sysident_channels signals,
                        size_t count, si_phasor *to) {
  bool any = false;
  for (size_t k = 0; k < count; k++) {
    for (size_t i = 0; i < signals.count; i++) {
      const double *value = frames + k * channels + 2 * (size_t)signals.index[i];
      const double size = sqrt(value[0] * value[0] + value[1] * value[1]);
      const bool usable = size > 0 && size < INFINITY;
      *to++ = usable ? (si_phasor){value[0] / size, value[1] / size} : (si_phasor){0};
      any |= usable;
    }
  }
  return any;
}

static si_phasor plus(si_phasor a, double sign, si_phasor b) {
  return (si_phasor){a.re + sign * b.re, a.im + sign * b.im};
}

static si_phasor lag_product(const si_phasor *values, size_t width, size_t k, size_t lag) {
  si_phasor sum = {0};
  for (size_t i = 0; i < width; i++)
    sum = plus(sum, 1, si_times_conjugate(values[k * width + i], values[(k - lag) * width + i]));
  return sum;
}

/* S[lag]. Adds its variance, were there no carrier, to *variance. */
static si_phasor sum_at_lag(si_carrier_search *search, size_t count, size_t lag, double *variance) {
  const sysident_layout *layout = search->layout;
  si_phasor total = {0}, inner = {0};
  for (size_t k = lag; k < count;) {
    si_phasor batch = {0};
    for (const size_t end = si_min(k + BATCH, count); k < end; k++) {
      search->products[k] = lag_product(search->inputs, layout->inputs.count, k, lag);
      inner = plus(inner, 1, search->products[k]);
      if (k >= lag + layout->taps)
        inner = plus(inner, -1, search->products[k - layout->taps]);
      batch = plus(
          batch, 1,
          si_times_conjugate(lag_product(search->outputs, layout->outputs.count, k, lag), inner));
    }
    total = plus(total, 1, batch);
    *variance += batch.re * batch.re + batch.im * batch.im;
  }
  return total;
}

/* `angle` is the frequency times the step between the lags. */
static double ambiguity(const si_phasor *sums, unsigned lags, double angle) {
  const si_phasor back = {cos(angle), -sin(angle)};
  si_phasor sum = {0};
  while (lags-- > 0)
    sum = si_times(plus(sum, 1, sums[lags]), back);
  return sum.re;
}

bool si_carrier_search_run(si_carrier_search *search, const double *frames, unsigned count,
                           double *frequency) {
  const sysident_layout *layout = search->layout;
  const size_t channels = layout->channels, lead = si_carrier_search_lead(layout) * channels;
  const size_t input_lead = layout->target_delay > layout->delay ? lead : 0;
  if (!take_phases(frames + input_lead, channels, layout->inputs, count, search->inputs) ||
      !take_phases(frames + lead - input_lead, channels, layout->outputs, count, search->outputs))
    return false;
  const unsigned step = si_min(si_round_up(count, 2 * LAGS) / (2 * LAGS), WIDEST_STEP);
  const unsigned lags = count / 2 / step;
  double variance = 0;
  for (size_t i = 0; i < lags; i++)
    search->sums[i] = sum_at_lag(search, count, (i + 1) * step, &variance);

  const int trials = (int)(WIDEST_OFFSET * count / TRIAL_SPACING);
  double best = 0, peak = 0;
  for (int i = -trials; i <= trials; i++) {
    const double trial = i * TRIAL_SPACING / count;
    const double height = ambiguity(search->sums, lags, trial * step);
    best = height > peak ? trial : best;
    peak = si_greater(height, peak);
  }
  if (!(peak > SIGNIFICANT * sqrt(variance / 2)) ||
      ambiguity(search->sums, lags, *frequency * step) > NEAR_SHARE * peak)
    return false;
  *frequency = best;
  return true;
}
