/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which frames are learnt from, and what each of them puts out. */
#include "expect.h"
#include "signals.h"

#include <stdlib.h>

enum {
  TAPS = 4,
  LENGTH = 2000
};

static const double response[TAPS] = {0.5, -0.3, 0.2, 0.1};

static stream noisy_stream(void) {
  si_random random = {test_seed(0)};
  return fir_stream(LENGTH, response, TAPS, 0.01, &random);
}

static sysident_counts counts_for(const sysident_settings *settings, stream s, size_t buffer) {
  sysident *ident = create(settings);
  free(process_in_buffers(ident, s, buffer));
  const sysident_counts counts = sysident_read_counts(ident);
  sysident_destroy(ident);
  return counts;
}

static void only_frames_with_a_whole_history_are_learnt_from(void) {
  enum {
    DELAY = 300,
    FEEDBACK = 2,
    DEPTH = DELAY + TAPS - 1
  };
  static const struct {
    unsigned channel, feedback, lost;
  } cases[] = {{0, 0, 1 + TAPS}, {1, 0, 1}, {1, FEEDBACK, 1 + FEEDBACK}};
  for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
    const stream s = noisy_stream();
    sysident_settings settings = settings_for(2, TAPS);
    settings.layout.delay = DELAY;
    settings.layout.feedback = cases[i / 2].feedback;
    *stream_at(s, 500, cases[i / 2].channel) = NAN;
    *stream_at(s, 1111, cases[i / 2].channel) = INFINITY;
    const sysident_counts counts = counts_for(&settings, s, i % 2 ? 1 : LENGTH);
    EXPECT(counts.frames == LENGTH && counts.skipped == 2, "case %zu: skipped", i);
    EXPECT(counts.updates == LENGTH - DEPTH - 2 * cases[i / 2].lost, "case %zu: %llu updates", i,
           (unsigned long long)counts.updates);
    free(s.frames);
  }
}

static void a_channel_that_is_not_read_may_hold_anything(void) {
  const stream s = noisy_stream();
  for (size_t t = 0; t < LENGTH; t++)
    *stream_at(s, t, 0) = NAN;
  sysident_settings settings = settings_for(2, 0);
  settings.layout.intercept = true;
  EXPECT(counts_for(&settings, s, 100).updates == LENGTH, "updates");
  free(s.frames);
}

static void missing_history_counts_as_zero(void) {
  const double model[] = {1, 10, 100, 0.5};
  const double frames[] = {NAN, 1, 2, 7, 3, 7, NAN, 7, 4, 7, 5, 7, /* interrupted */ 6, 7};
  const double expected[] = {0, 2.5, 23.5, 0, 304.5, 45.5, 6.5};
  sysident_settings settings = settings_for(2, 3);
  settings.layout.intercept = true;
  settings.initial_coefficients = model;
  settings.initial_coefficient_count = COUNT_OF(model);
  settings.tuning.adapt = false;
  settings.output = SYSIDENT_OUTPUT_PREDICTION;
  sysident *ident = create(&settings);
  double out[COUNT_OF(expected)];
  sysident_process(ident, frames, 6, out);
  sysident_interrupt(ident);
  sysident_process(ident, frames + 12, 1, out + 6);
  EXPECT(largest_difference(out, expected, COUNT_OF(out)) < 1e-12, "predictions");
  EXPECT(sysident_read_counts(ident).skipped == 2, "skipped");
  sysident_destroy(ident);
}

/* y0 = u[t-1] and y1 = 2 u[t-1], each with an error of 1 wherever it can be scored. */
static void each_target_is_predicted_and_scored_where_it_can_be(void) {
  const double frames[] = {1, 9, 9, 2, NAN, 3, NAN, 3, 5, 4, 9, 9, 5, 5, NAN};
  const double expected[][10] = {{NAN, NAN, NAN, 1, 1, 1, NAN, NAN, 1, NAN},
                                 {NAN, NAN, 1, 2, 2, 4, NAN, NAN, 4, 8}};
  for (int predicts = 0; predicts < 2; predicts++) {
    sysident_settings settings = settings_for(3, 1);
    settings.layout.delay = 1;
    settings.layout.outputs = (sysident_channels){(const unsigned[]){1, 2}, 2};
    settings.initial_coefficients = (const double[]){1, 2};
    settings.initial_coefficient_count = 2;
    settings.tuning.adapt = false;
    settings.output = predicts ? SYSIDENT_OUTPUT_PREDICTION : SYSIDENT_OUTPUT_RESIDUAL;
    settings.missing_as_nan = true;
    sysident *ident = create(&settings);
    double out[10], residual[2], output[2];
    sysident_process(ident, frames, 5, out);
    for (size_t i = 0; i < COUNT_OF(out); i++)
      EXPECT(isnan(expected[predicts][i]) ? isnan(out[i]) : out[i] == expected[predicts][i],
             "value %zu is %g", i, out[i]);
    EXPECT(sysident_scored_frames(ident, 0) == 2 && sysident_scored_frames(ident, 1) == 2, "count");
    sysident_take_levels(ident, residual, output);
    EXPECT(residual[0] == 1 && residual[1] == 1, "levels %g and %g", residual[0], residual[1]);
    sysident_destroy(ident);
  }
}

static void an_interruption_keeps_the_model_and_a_reset_forgets_it(void) {
  const stream s = noisy_stream();
  const sysident_settings settings = settings_for(2, TAPS);
  sysident *ident = create(&settings);
  learn(ident, stream_part(s, 0, 1000));
  sysident_interrupt(ident);
  learn(ident, stream_part(s, 1500, 1500 + TAPS));
  EXPECT(sysident_read_counts(ident).updates == 1000 - (TAPS - 1) + 1, "updates");
  EXPECT(relative_error(sysident_read_model(ident)->coefficients, response, TAPS) < 0.01, "lost");
  sysident_reset(ident);
  const sysident_model *model = sysident_read_model(ident);
  EXPECT(largest_difference(model->coefficients, (double[TAPS]){0}, TAPS) == 0, "not forgotten");
  learn(ident, stream_part(s, 1500 + TAPS, LENGTH));
  EXPECT(relative_error(sysident_read_model(ident)->coefficients, response, TAPS) < 0.01, "stuck");
  sysident_destroy(ident);
  free(s.frames);
}

static void residual_and_prediction_sum_to_the_output(void) {
  const stream s = noisy_stream();
  double *parts[2];
  double levels[2];
  const size_t first = TAPS - 1, scored = LENGTH - first;
  for (int i = 0; i < 2; i++) {
    sysident_settings settings = settings_for(2, TAPS);
    settings.layout.intercept = true;
    settings.output = i ? SYSIDENT_OUTPUT_PREDICTION : SYSIDENT_OUTPUT_RESIDUAL;
    sysident *ident = create(&settings);
    parts[i] = process_in_buffers(ident, s, 100);
    sysident_take_levels(ident, &levels[0], &levels[1]);
    EXPECT(fabs(20 * log10(levels[0]) - power_db(parts[0] + first, scored, 1)) < 1e-9,
           "residual level");
    EXPECT(fabs(20 * log10(levels[1]) - power_db(stream_at(s, first, 1), scored, 2)) < 1e-9,
           "output level");
    sysident_take_levels(ident, &levels[0], &levels[1]);
    EXPECT(levels[0] == 0 && levels[1] == 0, "levels are not taken");
    sysident_destroy(ident);
  }
  for (size_t t = 0; t < LENGTH; t++)
    EXPECT(fabs(parts[0][t] + parts[1][t] - *stream_at(s, t, 1)) < 1e-14, "frame %zu", t);
  free(parts[0]);
  free(parts[1]);
  free(s.frames);
}

static void reading_changes_only_the_rounding(void) {
  const stream s = noisy_stream();
  sysident_settings settings = settings_for(2, 60);
  settings.layout.intercept = true;
  sysident *quiet = create(&settings);
  sysident *watched = create(&settings);
  double *expected = process_in_buffers(quiet, s, 10);
  for (size_t t = 0; t < LENGTH; t += 10) {
    double out[10];
    sysident_process(watched, stream_at(s, t, 0), 10, out);
    sysident_read_model(watched);
    EXPECT(largest_difference(out, expected + t, 10) < 1e-7, "frame %zu", t);
  }
  sysident_destroy(quiet);
  sysident_destroy(watched);
  free(expected);
  free(s.frames);
}

static void the_callers_floating_point_mode_is_restored(void) {
  const stream s = noisy_stream();
  const sysident_settings settings = settings_for(2, TAPS);
  counts_for(&settings, s, 100);
  volatile double smallest_normal = 0x1p-1022;
  EXPECT(smallest_normal / 4 > 0, "denormals are still flushed");
  free(s.frames);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(only_frames_with_a_whole_history_are_learnt_from),
      TEST_CASE(a_channel_that_is_not_read_may_hold_anything),
      TEST_CASE(missing_history_counts_as_zero),
      TEST_CASE(each_target_is_predicted_and_scored_where_it_can_be),
      TEST_CASE(an_interruption_keeps_the_model_and_a_reset_forgets_it),
      TEST_CASE(residual_and_prediction_sum_to_the_output),
      TEST_CASE(reading_changes_only_the_rounding),
      TEST_CASE(the_callers_floating_point_mode_is_restored),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
