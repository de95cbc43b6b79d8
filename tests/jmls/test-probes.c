/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Signals that are far from white noise: rare clicks, square waves, small steps and exact levels.
 */
#include "expect.h"
#include "trials.h"

#include <stdlib.h>

enum {
  TAPS = 16,
  RUNS = 25
};

static sysident *switching_filter(unsigned channels, unsigned taps, unsigned modes) {
  sysident_settings settings = settings_for(channels, taps);
  settings.layout.intercept = taps == 0;
  settings.switching.enabled = true;
  settings.switching.modes = modes;
  return create(&settings);
}

typedef struct {
  unsigned taps, filters; /* which take turns */
  double noise;           /* on both recorded channels; the plant does not see it */
  double tolerance;
  unsigned misses; /* allowed: filters that are further off, in all the runs */
  unsigned runs;   /* of clicks and of a square wave, with and without the count */
} probe_spec;

static stream probe(probe_spec spec, bool square, const double *responses, si_random *random) {
  const size_t dwell = 5000;
  const stream s = stream_new(4 * dwell, 2);
  for (size_t t = 0; t < s.length; t++)
    *stream_at(s, t, 0) = t < 2000 ? 0 : square ? (double)(t / 900 % 2) * 2 - 1 : t % 400 == 399;
  for (size_t t = 0; t < s.length; t += dwell)
    add_filtered(s, 0, 1, responses + t / dwell % spec.filters * spec.taps, spec.taps, t,
                 t + dwell);
  for (size_t i = 0; i < 2 * s.length; i++)
    s.frames[i] += spec.noise * si_random_normal(random);
  return s;
}

static double least_error(const sysident_model *model, const double *response, size_t taps) {
  double least = INFINITY;
  for (size_t k = 0; k < model->modes; k++)
    least = fmin(relative_error(model->coefficients + k * taps, response, taps), least);
  return least;
}

static void expect_filters(probe_spec spec) {
  const unsigned runs = 4 * spec.runs;
  unsigned right = 0, misses = 0;
  for (unsigned run = 0; run < runs; run++) {
    si_random random = {varied_seed(FIRST_SEED + run)};
    double responses[2 * TAPS];
    for (size_t k = 0; k < spec.filters; k++)
      draw_response(responses + k * spec.taps, spec.taps, &random);
    const stream s = probe(spec, run % 2, responses, &random);
    sysident *filter = switching_filter(2, spec.taps, run / 2 % 2 * spec.filters);
    learn(filter, s);
    const sysident_model *model = sysident_read_model(filter);
    for (size_t k = 0; k < spec.filters; k++)
      misses += !(least_error(model, responses + k * spec.taps, spec.taps) < spec.tolerance);
    right += model->modes == spec.filters;
    sysident_destroy(filter);
    free(s.frames);
  }
  note("%u of %u taps, noise of %g: the right count in %u of %u runs, %u filters missed",
       spec.filters, spec.taps, spec.noise, right, runs, misses);
  EXPECT(right >= 0.97 * runs, "too many false modes");
  EXPECT(misses <= spec.misses, "too many filters missed");
}

static void input_noise_does_not_outvote_clicks_or_edges(void) {
  expect_filters((probe_spec){TAPS, 1, 3e-4, 0.01, 0, RUNS});
  expect_filters((probe_spec){8, 1, 0.01, 0.03, 0, RUNS});
  expect_filters((probe_spec){8, 2, 0.01, 0.03, 0, RUNS});
  expect_filters((probe_spec){8, 2, 0.02, 0.05, 0, RUNS / 3});
}

/* The gain takes more steps of 5% than the 8 places for modes. */
static void small_steps_are_followed_at_capacity(void) {
  const size_t dwell = 5000, steps = 14;
  si_random random = {varied_seed(FIRST_SEED)};
  double *response = random_response(TAPS, &random);
  const stream s = stream_new(dwell * steps, 2);
  for (size_t t = 0; t < s.length; t++)
    *stream_at(s, t, 0) = si_random_normal(&random);
  add_filtered(s, 0, 1, response, TAPS, 0, s.length);
  for (size_t t = 0; t < s.length; t++) {
    const size_t step = t / dwell;
    *stream_at(s, t, 1) *= 1 + 0.05 * (double)step;
    *stream_at(s, t, 1) += 0.003 * si_random_normal(&random);
  }
  sysident *filter = switching_filter(2, TAPS, 0);
  double *residual = process_in_buffers(filter, s, s.length);
  for (size_t step = 0; step < steps; step++) {
    const double level = power_db(residual + step * dwell + dwell / 2, dwell / 2, 1);
    EXPECT(level < 20 * log10(0.003) + 3, "step %zu: the residual is at %.1f dB", step, level);
  }
  sysident_destroy(filter);
  free(residual);
  free(s.frames);
  free(response);
}

/* Of a reading in whole units that goes round `levels` values, `gap` apart. */
static unsigned count_levels(unsigned levels, double gap, double noise) {
  si_random random = {varied_seed(FIRST_SEED)};
  const stream s = stream_new(3000, 1);
  for (size_t t = 0; t < s.length; t++)
    s.frames[t] =
        round(20.4 + gap * (double)(t / 300 % levels) + noise * si_random_normal(&random));
  sysident *filter = switching_filter(1, 0, 0);
  learn(filter, s);
  const unsigned modes = sysident_read_model(filter)->modes;
  sysident_destroy(filter);
  free(s.frames);
  return modes;
}

static void levels_are_told_from_rounding(void) {
  EXPECT(count_levels(2, 1, 0) == 2, "two exact levels");
  EXPECT(count_levels(3, 5, 0) == 3, "three exact levels");
  EXPECT(count_levels(1, 0, 1) == 1, "one noisy level");
}

int main(int argc, char **argv) {
  const test_case cases[] = {
      TEST_CASE(input_noise_does_not_outvote_clicks_or_edges),
      TEST_CASE(small_steps_are_followed_at_capacity),
      TEST_CASE(levels_are_told_from_rounding),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
