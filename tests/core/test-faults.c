/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The defaults on streams from faulty sensors: glitches, bursts and dropouts. */
#include "expect.h"
#include "signals.h"

#include <stdlib.h>

#define NOISE 0.03
/* Least squares is off by 0.2 to 1 on all of these. */
#define LARGEST_ERROR 0.03
/* The root mean square of the errors over the reported ones. */
#define LARGEST_SCORE 4.0

enum {
  LENGTH = 8000,
  RUNS = 8
};

typedef struct fault {
  void (*spoil)(stream s, const struct fault *f, si_random *random);
  double share; /* of the frames */
  double size;
  size_t first, frames;
  size_t length; /* of the stream; 0 for LENGTH */
} fault;

static void add_glitches(stream s, const fault *f, si_random *random) {
  for (size_t t = 0; t < s.length; t++)
    if (si_random_uniform(random) < f->share)
      *stream_at(s, t, 0) += f->size * si_random_normal(random);
}

static void write_sentinels(stream s, const fault *f, si_random *random) {
  for (size_t t = 0; t + f->frames <= s.length; t += f->frames)
    if (si_random_uniform(random) < f->share)
      for (size_t k = t; k < t + f->frames; k++)
        *stream_at(s, k, 0) = f->size;
}

static void write_burst(stream s, const fault *f, si_random *random) {
  for (size_t t = f->first; t < f->first + f->frames; t++)
    *stream_at(s, t, 0) = f->size * si_random_normal(random);
}

static void lose_packets(stream s, const fault *f, si_random *random) {
  for (size_t t = 0; t + f->frames <= s.length; t += f->frames)
    if (si_random_uniform(random) < f->share)
      for (size_t k = t; k < t + f->frames; k++)
        *stream_at(s, k, 1) = 0;
}

static void hold_packets(stream s, const fault *f, si_random *random) {
  for (size_t t = 1; t + f->frames <= s.length; t += f->frames)
    if (si_random_uniform(random) < f->share)
      for (size_t k = t; k < t + f->frames; k++)
        *stream_at(s, k, 1) = *stream_at(s, k - 1, 1);
}

static stream spoilt_stream(const fault *f, const double *response, unsigned taps, double pole,
                            si_random *random) {
  const stream s =
      coloured_stream(f->length ? f->length : LENGTH, response, taps, pole, NOISE, random);
  f->spoil(s, f, random);
  return s;
}

static bool is_fitted(const fault *f, unsigned taps, double pole, si_random *random) {
  double *response = random_response(taps, random);
  const stream s = spoilt_stream(f, response, taps, pole, random);
  const sysident_settings settings = settings_for(2, taps);
  sysident *ident = create(&settings);
  learn(ident, s);
  const sysident_model *model = sysident_read_model(ident);
  double score = 0;
  for (size_t j = 0; j < taps; j++)
    score += pow((model->coefficients[j] - response[j]) / model->std_errors[j], 2) / taps;
  const bool fitted = relative_error(model->coefficients, response, taps) < LARGEST_ERROR &&
                      sqrt(score) < LARGEST_SCORE;
  sysident_destroy(ident);
  free(s.frames);
  free(response);
  return fitted;
}

/* A start can be so unlucky that its first frames are mostly spoilt. */
static void expect_fits(fault f, unsigned taps, double pole) {
  const unsigned most_missed = 2;
  unsigned missed = 0;
  for (unsigned run = 0; run < RUNS; run++)
    missed += !is_fitted(&f, taps, pole, &(si_random){test_seed(run)});
  EXPECT(missed <= most_missed, "%u taps, share %g, size %g, %zu frames: %u of %d runs are wrong",
         taps, f.share, f.size, f.frames, missed, RUNS);
}

static void glitches_in_the_input_do_not_shrink_the_model(void) {
  expect_fits((fault){add_glitches, .share = 0.03, .size = 100}, 1, 0.9);
  expect_fits((fault){add_glitches, .share = 0.03, .size = 100}, 4, 0);
  expect_fits((fault){add_glitches, .share = 0.01, .size = 100}, 4, 0.9);
  expect_fits((fault){add_glitches, .share = 0.01, .size = 100}, 16, 0);
  expect_fits((fault){write_sentinels, .share = 0.003, .size = -999, .frames = 1}, 16, 0.9);
}

/* Sooner or later, a small glitch cancels a large one, as if the output had answered it. */
static void glitches_do_not_wear_the_model_down(void) {
  expect_fits((fault){add_glitches, .share = 0.03, .size = 100, .length = 60000}, 16, 0);
}

static void failure_codes_may_come_in_pairs(void) {
  expect_fits((fault){write_sentinels, .share = 0.02, .size = -999, .frames = 2}, 16, 0.5);
}

/* At first they are too many to stand out. */
static void write_early_sentinels(stream s, const fault *f, si_random *random) {
  write_sentinels(s, f, random);
  write_sentinels(stream_part(s, 0, 200), &(fault){.share = 0.5, .size = f->size, .frames = 1},
                  random);
}

static void a_model_that_failure_codes_have_zeroed_recovers(void) {
  expect_fits((fault){write_early_sentinels, .share = 0.01, .size = -999, .frames = 1}, 4, 0.5);
  expect_fits((fault){write_early_sentinels, .share = 0.01, .size = -999, .frames = 1}, 16, 0);
}

/* The model that passes through it is wrong only at the edges. */
static void an_early_failure_code_in_a_switched_input_is_left_out(void) {
  static const double response[] = {0.5, 0.9};
  const size_t runs = 20, most_missed = 2;
  size_t missed = 0;
  for (size_t run = 0; run < runs; run++) {
    si_random random = {test_seed(run)};
    const stream s = stream_new(LENGTH / 4, 2);
    for (size_t t = 0, on = 1; t < s.length; t++) {
      on ^= t > 40 && si_random_uniform(&random) < 0.05;
      *stream_at(s, t, 0) = (double)on;
    }
    add_noise(s, 1, NOISE, 0, &random);
    add_filtered(s, 0, 1, response, 2, 0, s.length);
    *stream_at(s, 20 + run, 0) = -999;
    const sysident_settings settings = settings_for(2, 2);
    sysident *ident = create(&settings);
    learn(ident, s);
    missed += relative_error(sysident_read_model(ident)->coefficients, response, 2) > LARGEST_ERROR;
    sysident_destroy(ident);
    free(s.frames);
  }
  EXPECT(missed <= most_missed, "%zu of %zu runs are wrong", missed, runs);
}

static void an_output_that_starts_muted_is_fitted_at_once(void) {
  static const struct {
    double gamma_bar;
    size_t length;
  } cases[] = {{0, 2000}, {-1, LENGTH}};
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    si_random random = {test_seed(8)};
    double *response = random_response(4, &random);
    const stream s = coloured_stream(cases[i].length, response, 4, 0.5, NOISE, &random);
    lose_packets(stream_part(s, 0, 1600), &(fault){.share = 1, .frames = 1}, &random);
    sysident_settings settings = settings_for(2, 4);
    settings.tuning.gamma_bar = cases[i].gamma_bar;
    sysident *ident = create(&settings);
    learn(ident, s);
    const double error = relative_error(sysident_read_model(ident)->coefficients, response, 4);
    EXPECT(error < LARGEST_ERROR, "gamma-bar %g: off by %g", cases[i].gamma_bar, error);
    sysident_destroy(ident);
    free(s.frames);
    free(response);
  }
}

static void a_burst_in_the_input_leaves_the_model_as_it_was(void) {
  static const double sizes[] = {1e3, 1e12};
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    expect_fits((fault){write_burst, .size = sizes[i], .first = 3000, .frames = 2000}, 1, 0.5);
    expect_fits((fault){write_burst, .size = sizes[i], .first = 3000, .frames = 2000}, 16, 0.5);
  }
}

static void an_input_that_starts_as_interference_is_learnt_later(void) {
  expect_fits((fault){write_burst, .size = 1e3, .frames = 2000}, 1, 0.5);
  expect_fits((fault){write_burst, .size = 1e6, .frames = 2000}, 16, 0.5);
}

static void dropouts_are_left_out(void) {
  static const size_t packets[] = {1, 14, 200};
  for (size_t i = 0; i < COUNT_OF(packets); i++) {
    expect_fits((fault){lose_packets, .share = 0.4, .frames = packets[i]}, 1, 0.5);
    expect_fits((fault){lose_packets, .share = 0.4, .frames = packets[i]}, 16, 0.5);
    expect_fits((fault){hold_packets, .share = 0.4, .frames = packets[i]}, 4, 0.5);
  }
}

static void a_sensor_that_rests_at_zero_gives_the_baseline(void) {
  const double rest = 2, gain = 3;
  const stream s = stream_new(LENGTH, 2);
  si_random random = {test_seed(4)};
  for (size_t t = 0; t < LENGTH; t++) {
    const bool open = t / 200 % 2 == 0;
    *stream_at(s, t, 0) = rest + open;
    *stream_at(s, t, 1) = open ? gain + NOISE * si_random_normal(&random) : 0;
  }
  sysident_settings settings = settings_for(2, 1);
  settings.layout.intercept = true;
  sysident *ident = create(&settings);
  learn(ident, s);
  const double error = largest_difference(sysident_read_model(ident)->coefficients,
                                          (double[]){gain, -gain * rest}, 2);
  EXPECT(error < LARGEST_ERROR, "off by %g", error);
  sysident_destroy(ident);
  free(s.frames);
}

static void a_dropout_in_a_noiseless_target_is_no_change(void) {
  static const double response[] = {0.8, -0.4};
  const stream s = fir_stream(LENGTH, response, 2, 0, &(si_random){test_seed(5)});
  for (size_t t = LENGTH - 200; t < LENGTH; t++)
    *stream_at(s, t, 1) = 0;
  const sysident_settings settings = settings_for(2, 2);
  sysident *ident = create(&settings);
  learn(ident, s);
  const double error = largest_difference(sysident_read_model(ident)->coefficients, response, 2);
  EXPECT(error < LARGEST_ERROR, "off by %g", error);
  sysident_destroy(ident);
  free(s.frames);
}

static void a_slowly_read_output_takes_no_frames_from_the_others(void) {
  const size_t hold = 50;
  si_random random = {test_seed(6)};
  const stream s = stream_new(LENGTH, 3);
  add_noise(s, 0, 1, 0, &random);
  add_noise(s, 1, NOISE, 0, &random);
  add_noise(s, 2, 1, 0, &random);
  add_filtered(s, 0, 1, &(double){1}, 1, 0, LENGTH);
  for (size_t t = 0; t < LENGTH; t++)
    *stream_at(s, t, 2) = *stream_at(s, t / hold * hold, 2);
  sysident_settings settings = settings_for(3, 1);
  settings.layout.outputs = (sysident_channels){(const unsigned[]){1, 2}, 2};
  sysident *ident = create(&settings);
  learn(ident, s);
  EXPECT(sysident_read_counts(ident).updates == LENGTH, "frames were left out");
  sysident_destroy(ident);
  free(s.frames);
}

static void an_input_that_rises_out_of_the_noise_is_no_glitch(void) {
  enum {
    TAPS = 8,
    RISE = 4000,
    CHANGE = 5000
  };
  const sysident_settings settings = settings_for(2, TAPS);
  for (unsigned run = 0; run < 5 * RUNS; run++) {
    si_random random = {test_seed(run)};
    double before[TAPS], after[TAPS];
    draw_response(before, TAPS, &random);
    draw_response(after, TAPS, &random);
    const stream s = stream_new(LENGTH, 2);
    add_noise(stream_part(s, 0, RISE), 0, 0.02, 0, &random);
    add_noise(stream_part(s, RISE, LENGTH), 0, 1, 0, &random);
    add_noise(s, 1, 1, 0, &random);
    add_filtered(s, 0, 1, before, TAPS, 0, CHANGE);
    add_filtered(s, 0, 1, after, TAPS, CHANGE, LENGTH);
    sysident *ident = create(&settings);
    learn(ident, s);
    const double error = relative_error(sysident_read_model(ident)->coefficients, after, TAPS);
    EXPECT(error < 0.5, "run %u: off by %g", run, error);
    sysident_destroy(ident);
    free(s.frames);
  }
}

/* Every step is the only one that its input makes. */
static void one_inputs_new_level_does_not_hide_the_next_ones_step(void) {
  enum {
    TAPS = 16,
    FRAMES = 1000
  };
  sysident_settings settings = settings_for(3, TAPS);
  settings.tuning.lambda = 1;
  si_random random = {test_seed(7)};
  for (size_t first = 400; first < 500; first += 5) {
    double truth[2][TAPS];
    const stream s = stream_new(FRAMES, 3);
    for (unsigned c = 0; c < 2; c++) {
      draw_response(truth[c], TAPS, &random);
      for (size_t t = first + 2 * (size_t)TAPS * c; t < FRAMES; t++)
        *stream_at(s, t, c) = 1;
      add_noise(s, c, 1e-4, 0, &random);
      add_filtered(s, c, 2, truth[c], TAPS, 0, FRAMES);
    }
    add_noise(s, 2, 0.01, 0, &random);
    sysident *ident = create(&settings);
    learn(ident, s);
    const double error = largest_difference(sysident_read_model(ident)->coefficients,
                                            (const double *)truth, 2 * (size_t)TAPS);
    EXPECT(error < 0.08, "first step at %zu: off by %g", first, error);
    sysident_destroy(ident);
    free(s.frames);
  }
}

static void a_target_that_stays_silent_ends_with_a_silent_residual(void) {
  static const double response[] = {0.8, -0.4};
  const stream s = fir_stream(LENGTH, response, 2, NOISE, &(si_random){test_seed(1)});
  for (size_t t = LENGTH / 2; t < LENGTH; t++)
    *stream_at(s, t, 1) = 0;
  const sysident_settings settings = settings_for(2, 2);
  double *residual = process_afresh(&settings, s, LENGTH);
  const double left = power_db(residual + LENGTH - 2000, 2000, 1);
  EXPECT(left < -60, "%.1f dB", left);
  free(residual);
  free(s.frames);
}

static void faults_give_the_same_results_in_any_buffers(void) {
  static const unsigned sizes[] = {1, 5, 40};
  static const size_t buffers[] = {1, 7, 100};
  si_random random = {test_seed(2)};
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    double *response = random_response(sizes[i], &random);
    const fault glitches = {add_glitches, .share = 0.002, .size = 30};
    const stream s = spoilt_stream(&glitches, response, sizes[i], 0.5, &random);
    lose_packets(s, &(fault){.share = 0.05, .frames = 11}, &random);
    hold_packets(s, &(fault){.share = 0.2, .frames = 601}, &random);
    const sysident_settings settings = settings_for(2, sizes[i]);
    sysident *first = create(&settings);
    double *whole = process_in_buffers(first, s, LENGTH);
    for (size_t b = 0; b < COUNT_OF(buffers); b++) {
      sysident *ident = create(&settings);
      double *cut = process_in_buffers(ident, s, buffers[b]);
      EXPECT(largest_difference(sysident_read_model(first)->coefficients,
                                sysident_read_model(ident)->coefficients, sizes[i]) == 0,
             "%u taps in buffers of %zu: another model", sizes[i], buffers[b]);
      sysident_destroy(ident);
      const double difference = largest_difference(whole, cut, LENGTH);
      EXPECT(difference < 1e-6, "%u taps in buffers of %zu: %g", sizes[i], buffers[b], difference);
      free(cut);
    }
    sysident_destroy(first);
    free(whole);
    free(s.frames);
    free(response);
  }
}

/* Knuth's method. */
static double draw_count(double mean, si_random *random) {
  unsigned count = 0;
  double product = si_random_uniform(random);
  for (; product > exp(-mean); count++)
    product *= si_random_uniform(random);
  return count;
}

static void small_counts_are_fitted_at_their_mean(void) {
  static const double gains[] = {0.03, 0.1, 0.4};
  const sysident_settings settings = settings_for(2, 1);
  const stream s = stream_new(5 * (size_t)LENGTH, 2);
  si_random random = {test_seed(3)};
  for (size_t i = 0; i < COUNT_OF(gains); i++) {
    for (size_t t = 0; t < s.length; t++) {
      *stream_at(s, t, 0) = 2 * si_random_uniform(&random);
      *stream_at(s, t, 1) = draw_count(gains[i] * *stream_at(s, t, 0), &random);
    }
    sysident *ident = create(&settings);
    learn(ident, s);
    const sysident_model *model = sysident_read_model(ident);
    EXPECT(fabs(model->coefficients[0] - gains[i]) < LARGEST_SCORE * model->std_errors[0],
           "%g +- %g, not %g", model->coefficients[0], model->std_errors[0], gains[i]);
    sysident_destroy(ident);
  }
  free(s.frames);
}

/* The output's least step is the plant's own, and outliers of a few such steps are no counts. */
static void a_switched_output_is_not_taken_for_a_quantiser(void) {
  const size_t runs = 10, most_missed = 2;
  const double gain = 2;
  size_t missed = 0;
  for (size_t run = 0; run < runs; run++) {
    si_random random = {test_seed(run)};
    const stream s = stream_new(LENGTH, 2);
    for (size_t t = 0; t < s.length; t++) {
      *stream_at(s, t, 0) = t / 20 % 2 == 0;
      *stream_at(s, t, 1) =
          gain * *stream_at(s, t, 0) + (si_random_uniform(&random) < 0.05 ? 5 : 0);
    }
    const sysident_settings settings = settings_for(2, 1);
    sysident *ident = create(&settings);
    learn(ident, s);
    missed += relative_error(sysident_read_model(ident)->coefficients, &gain, 1) > LARGEST_ERROR;
    sysident_destroy(ident);
    free(s.frames);
  }
  EXPECT(missed <= most_missed, "%zu of %zu runs are wrong", missed, runs);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(glitches_in_the_input_do_not_shrink_the_model),
      TEST_CASE(glitches_do_not_wear_the_model_down),
      TEST_CASE(failure_codes_may_come_in_pairs),
      TEST_CASE(a_model_that_failure_codes_have_zeroed_recovers),
      TEST_CASE(an_early_failure_code_in_a_switched_input_is_left_out),
      TEST_CASE(an_output_that_starts_muted_is_fitted_at_once),
      TEST_CASE(a_burst_in_the_input_leaves_the_model_as_it_was),
      TEST_CASE(an_input_that_starts_as_interference_is_learnt_later),
      TEST_CASE(dropouts_are_left_out),
      TEST_CASE(a_sensor_that_rests_at_zero_gives_the_baseline),
      TEST_CASE(a_dropout_in_a_noiseless_target_is_no_change),
      TEST_CASE(a_slowly_read_output_takes_no_frames_from_the_others),
      TEST_CASE(an_input_that_rises_out_of_the_noise_is_no_glitch),
      TEST_CASE(one_inputs_new_level_does_not_hide_the_next_ones_step),
      TEST_CASE(a_target_that_stays_silent_ends_with_a_silent_residual),
      TEST_CASE(faults_give_the_same_results_in_any_buffers),
      TEST_CASE(small_counts_are_fitted_at_their_mean),
      TEST_CASE(a_switched_output_is_not_taken_for_a_quantiser),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
