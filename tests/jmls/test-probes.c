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

/* Clicks, or a square wave. Both recorded channels have noise that the plant does not see. */
static stream probe(bool square, const double *response, si_random *random) {
  const stream s = stream_new(20000, 2);
  for (size_t t = 0; t < s.length; t++)
    *stream_at(s, t, 0) = t < 2000 ? 0 : square ? (double)(t / 900 % 2) * 2 - 1 : t % 400 == 399;
  add_filtered(s, 0, 1, response, TAPS, 0, s.length);
  for (size_t i = 0; i < 2 * s.length; i++)
    s.frames[i] += 3e-4 * si_random_normal(random);
  return s;
}

static double least_error(const sysident_model *model, const double *response) {
  double least = INFINITY;
  for (size_t k = 0; k < model->modes; k++) {
    double squares = 0;
    for (size_t i = 0; i < TAPS; i++)
      squares += pow(model->coefficients[k * TAPS + i] - response[i], 2);
    least = fmin(sqrt(squares), least);
  }
  return least;
}

static void input_noise_does_not_outvote_clicks_or_edges(void) {
  unsigned single = 0;
  for (unsigned run = 0; run < 4 * RUNS; run++) {
    si_random random = {varied_seed(FIRST_SEED + run)};
    double *response = random_response(TAPS, &random);
    const stream s = probe(run % 2, response, &random);
    sysident *filter = switching_filter(2, TAPS, run / 2 % 2);
    learn(filter, s);
    const sysident_model *model = sysident_read_model(filter);
    EXPECT(least_error(model, response) < 0.01, "run %u: off by %g", run,
           least_error(model, response));
    single += model->modes == 1;
    sysident_destroy(filter);
    free(s.frames);
    free(response);
  }
  note("one mode in %u of %u runs", single, 4 * RUNS);
  EXPECT(single >= 97, "too many false modes");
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
