/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The start with no prior, standard errors, and starting from a stored model. */
#include "expect.h"
#include "signals.h"

#include <stdlib.h>

static sysident_settings least_squares(unsigned channels, unsigned taps) {
  sysident_settings settings = settings_for(channels, taps);
  settings.robust = false;
  settings.tuning.lambda = 1;
  return settings;
}

/* Noise that least squares cannot see: each frame comes twice, with the noise's sign flipped. So
 * the exact answer is the true model, and the residual sum of squares is known. */
static void no_prior_gives_least_squares_in_any_units(void) {
  enum {
    TERMS = 5,
    LENGTH = 400
  };
  static const double units[TERMS] = {1e-9, 1, 1e12, 1e-3, 50};
  static const double offsets[TERMS] = {0, 1e6, -3e12, 2, 1950};
  const double noise = 0.5;
  si_random random = {test_seed(0)};
  double *truth = random_response(TERMS + 1, &random);
  const stream s = stream_new(LENGTH, TERMS + 1);
  for (size_t t = 0; t < LENGTH; t++) {
    double y = truth[TERMS] + (t % 2 ? noise : -noise);
    for (unsigned j = 0; j < TERMS; j++) {
      const double x =
          t % 2 ? *stream_at(s, t - 1, j) : offsets[j] + units[j] * si_random_normal(&random);
      *stream_at(s, t, j) = x;
      y += truth[j] / units[j] * x;
    }
    *stream_at(s, t, TERMS) = y;
  }
  sysident_settings settings = least_squares(TERMS + 1, 1);
  settings.layout.intercept = true;
  sysident *ident = create(&settings);
  learn(ident, s);
  const sysident_model *model = sysident_read_model(ident);
  for (unsigned j = 0; j < TERMS; j++)
    EXPECT(fabs(model->coefficients[j] * units[j] - truth[j]) < 1e-9, "term %u", j);
  /* The constant is an extrapolation over a million deviations. */
  EXPECT(fabs(model->coefficients[TERMS] - truth[TERMS]) < 1e-3, "the constant");
  EXPECT(fabs(model->noise[0] / noise - 1) < 0.02, "noise %g", model->noise[0]);
  sysident_destroy(ident);
  free(s.frames);
  free(truth);
}

static void long_responses_need_no_prior_either(void) {
  enum {
    TAPS = 100,
    LENGTH = 2000
  };
  si_random random = {test_seed(0)};
  double *truth = random_response(TAPS, &random);
  const stream s = stream_new(LENGTH, 2);
  add_noise(s, 0, 1e-5, 0.9, &random);
  for (size_t t = 0; t < LENGTH; t++)
    *stream_at(s, t, 0) += 0.01;
  add_filtered(s, 0, 1, truth, TAPS, 0, LENGTH);
  sysident_settings settings = least_squares(2, TAPS);
  settings.layout.intercept = true;
  sysident *ident = create(&settings);
  learn(ident, s);
  const double error = relative_error(sysident_read_model(ident)->coefficients, truth, TAPS);
  EXPECT(error < 1e-6, "%g", error);
  sysident_destroy(ident);
  free(s.frames);
  free(truth);
}

/* A straight line has textbook formulas. */
static void standard_errors_are_the_textbook_ones(void) {
  enum {
    LENGTH = 300
  };
  si_random random = {test_seed(0)};
  const stream s = fir_stream(LENGTH, &(double){2}, 1, 0.3, &random);
  double mean[2] = {0};
  for (size_t i = 0; i < (size_t)2 * LENGTH; i++)
    mean[i % 2] += (s.frames[i] += 7) / LENGTH;
  double xx = 0;
  double xy = 0;
  double yy = 0;
  for (size_t t = 0; t < LENGTH; t++) {
    const double x = *stream_at(s, t, 0) - mean[0];
    const double y = *stream_at(s, t, 1) - mean[1];
    xx += x * x, xy += x * y, yy += y * y;
  }
  const double variance = (yy - xy * xy / xx) / (LENGTH - 2);
  const double line[] = {xy / xx, mean[1] - mean[0] * xy / xx};
  const double errors[] = {sqrt(variance / xx),
                           sqrt(variance * (1.0 / LENGTH + mean[0] * mean[0] / xx))};
  sysident_settings settings = least_squares(2, 1);
  settings.layout.intercept = true;
  sysident *ident = create(&settings);
  learn(ident, s);
  const sysident_model *model = sysident_read_model(ident);
  EXPECT(relative_error(model->coefficients, line, 2) < 1e-11, "coefficients");
  EXPECT(relative_error(model->std_errors, errors, 2) < 1e-11, "standard errors");
  sysident_destroy(ident);
  free(s.frames);
}

typedef struct {
  bool robust;
  unsigned taps;
  sysident_tuning tuning;
  size_t length;
  double outlier_share;
} coverage_case;

static double coverage(const coverage_case *c) {
  const unsigned runs = 3200 / c->taps;
  unsigned covered = 0;
  for (unsigned run = 0; run < runs; run++) {
    si_random random = {test_seed(run)};
    double *truth = random_response(c->taps, &random);
    const stream s = stream_new(c->length, 2);
    add_noise(s, 0, 1, 0.5, &random);
    add_noise(s, 1, 0.1, 0, &random);
    add_filtered(s, 0, 1, truth, c->taps, 0, s.length);
    for (size_t t = 0; t < s.length; t++)
      if (si_random_uniform(&random) < c->outlier_share)
        *stream_at(s, t, 1) += 5 + 10 * si_random_normal(&random);
    sysident_settings settings = settings_for(2, c->taps);
    settings.robust = c->robust;
    settings.tuning = c->tuning;
    settings.tuning.adapt = true;
    sysident *ident = create(&settings);
    learn(ident, s);
    const sysident_model *model = sysident_read_model(ident);
    for (unsigned j = 0; j < c->taps; j++)
      covered += fabs(model->coefficients[j] - truth[j]) < 1.96 * model->std_errors[j];
    sysident_destroy(ident);
    free(s.frames);
    free(truth);
  }
  return 100.0 * covered / (runs * c->taps);
}

static void intervals_cover_the_truth_95_times_in_100(void) {
  static const coverage_case cases[] = {
      {false, 4, {.lambda = 1}, 200, 0},
      {false, 40, {.lambda = 1}, 2000, 0},
      {false, 4, {.lambda = 0.98}, 1000, 0},
      {false, 16, {.lambda = 0}, 4000, 0},
      {true, 4, {.lambda = 1}, 200, 0},
      {true, 40, {.lambda = 1}, 2000, 0},
      {true, 4, {.lambda = 1}, 2000, 0.2},
      {true, 4, {.lambda = 0.98}, 1000, 0},
      {true, 4, {.lambda = 0.99}, 1000, 0.1},
      {true, 16, {.lambda = 0}, 4000, 0},
      {true, 4, {.lambda = 0}, 2000, 0.2},
      {false, 4, {.lambda = 0.99, .eta = 0.05}, 2000, 0},
      {false, 4, {.lambda = 0.98, .gamma_bar = 0.22}, 8000, 0},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    const coverage_case *c = &cases[i];
    const double percent = coverage(c);
    note("robust=%d lambda=%g eta=%g gamma-bar=%g, %u taps, %zu frames, %g%% outliers: %.1f%%",
         c->robust, c->tuning.lambda, c->tuning.eta, c->tuning.gamma_bar, c->taps, c->length,
         100 * c->outlier_share, percent);
    EXPECT(percent >= 92 && percent <= 98, "case %zu", i);
  }
}

/* The input has next to nothing above a quarter of the band, where the response is zero too. */
static void a_response_stays_clean_outside_the_band_of_its_input(void) {
  enum {
    TAPS = 64,
    LENGTH = 20000,
    LOW_PASS = 129
  };
  si_random random = {test_seed(0)};
  double low_pass[LOW_PASS];
  double truth[TAPS];
  for (int i = 0; i < LOW_PASS; i++) {
    const double x = i - (LOW_PASS - 1) / 2.0;
    low_pass[i] = (x == 0 ? 0.25 : sin(M_PI * x / 4) / (M_PI * x)) * exp(-x * x / 300);
  }
  for (int i = 0; i < TAPS; i++)
    truth[i] = exp(-(i - 30) * (i - 30) / 100.0) * cos(0.2 * i);
  const stream white = stream_new(LENGTH, 3);
  add_noise(white, 2, 1, 0, &random);
  add_filtered(white, 2, 0, low_pass, LOW_PASS, 0, LENGTH);
  add_filtered(white, 0, 1, truth, TAPS, 0, LENGTH);
  add_noise(white, 1, 0.02, 0, &random);
  sysident_settings settings = settings_for(3, TAPS);
  settings.layout.inputs = (sysident_channels){&(unsigned){0}, 1};
  settings.layout.outputs = (sysident_channels){&(unsigned){1}, 1};
  sysident *ident = create(&settings);
  learn(ident, white);
  const double error =
      20 * log10(relative_error(sysident_read_model(ident)->coefficients, truth, TAPS));
  note("misalignment %.1f dB", error);
  EXPECT(error < -10, "%g dB", error);
  sysident_destroy(ident);
  free(white.frames);
}

static double sweep_error(stream s, const double *truth, unsigned taps, bool robust) {
  sysident_settings settings = settings_for(2, taps);
  settings.tuning.rate = 48000;
  settings.robust = robust;
  sysident *ident = create(&settings);
  learn(ident, s);
  const double error = relative_error(sysident_read_model(ident)->coefficients, truth, taps);
  sysident_destroy(ident);
  return 20 * log10(error);
}

/* The model is too short, so its errors come and go with the frequency. They are not outliers. */
static void a_sweep_measures_a_response_that_is_longer_than_the_model(void) {
  enum {
    TAPS = 128,
    LONGER = 2 * TAPS,
    LENGTH = 3 * 48000
  };
  for (int linear = 0; linear < 2; linear++) {
    si_random random = {test_seed(linear)};
    double *truth = random_response(LONGER, &random);
    for (int i = 0; i < LONGER; i++)
      truth[i] *= exp(-i / 35.0);
    const stream s = stream_new(LENGTH, 2);
    double phase = 0;
    for (size_t t = 0; t < LENGTH; t++) {
      const double progress = (double)t / LENGTH;
      phase += M_PI * (linear ? progress : pow(1000, progress - 1));
      *stream_at(s, t, 0) = 0.5 * sin(phase);
    }
    add_filtered(s, 0, 1, truth, LONGER, 0, LENGTH);
    add_noise(s, 1, 1e-4, 0, &random);
    const double error = sweep_error(s, truth, TAPS, true);
    note("%.0f dB; plain RLS %.0f dB", error, sweep_error(s, truth, TAPS, false));
    EXPECT(error < -30, "linear=%d", linear);
    free(s.frames);
    free(truth);
  }
}

static void the_steps_of_a_coarse_sensor_are_not_outliers(void) {
  const stream s = stream_new(2000, 2);
  si_random random = {test_seed(0)};
  add_noise(s, 0, 1, 0.999, &random);
  for (size_t t = 0; t < s.length; t++)
    *stream_at(s, t, 1) = round(3 * *stream_at(s, t, 0)) / 3;
  sysident_settings settings = settings_for(2, 1);
  settings.layout.feedback = 2;
  sysident *ident = create(&settings);
  learn(ident, s);
  EXPECT(sysident_read_counts(ident).outliers < 5, "%d", (int)sysident_read_counts(ident).outliers);
  sysident_destroy(ident);
  free(s.frames);
}

static void a_stored_model_predicts_frozen_and_learns_on(void) {
  enum {
    TAPS = 6,
    LENGTH = 3000,
    TERMS = TAPS + 1
  };
  si_random random = {test_seed(0)};
  double *truth = random_response(TAPS, &random);
  const stream s = fir_stream(LENGTH, truth, TAPS, 0.01, &random);
  for (size_t i = 0; i < (size_t)2 * LENGTH; i++)
    s.frames[i] += i % 2 ? 20 : 3;
  const stream first = stream_part(s, 0, LENGTH / 2);
  const stream second = stream_part(s, LENGTH / 2, LENGTH);
  sysident_settings settings = settings_for(2, TAPS);
  settings.layout.intercept = true;
  sysident *fitted = create(&settings);
  learn(fitted, first);
  const sysident_model *stored = sysident_read_model(fitted);
  settings.initial_model = stored;
  for (int adapt = 0; adapt < 2; adapt++) {
    settings.tuning.adapt = adapt;
    sysident *ident = create(&settings);
    double *residual = process_in_buffers(ident, second, 100);
    const sysident_model *model = sysident_read_model(ident);
    EXPECT(power_db(residual + TAPS, 30, 1) < -36, "adapt=%d: a burst at the start", adapt);
    EXPECT(power_db(residual + TAPS, second.length - TAPS, 1) < -39, "adapt=%d", adapt);
    const double moved = relative_error(model->coefficients, stored->coefficients, TERMS);
    EXPECT(adapt ? moved > 1e-6 && moved < 1e-2 : moved < 1e-14, "adapt=%d: moved %g", adapt,
           moved);
    EXPECT(adapt || relative_error(model->std_errors, stored->std_errors, TERMS) < 1e-12,
           "frozen standard errors differ");
    EXPECT(adapt || sysident_read_counts(ident).updates == 0, "updates while frozen");
    free(residual);
    sysident_destroy(ident);
  }
  sysident_destroy(fitted);
  free(s.frames);
  free(truth);
}

static void the_automatic_threshold_follows_the_noise(void) {
  enum {
    TAPS = 16,
    LENGTH = 40000
  };
  static const double levels[] = {1e-4, 0.1};
  for (size_t i = 0; i < 2 * COUNT_OF(levels); i++) {
    si_random random = {test_seed(i)};
    double *truth = random_response(TAPS, &random);
    const stream s = fir_stream(LENGTH, truth, TAPS, levels[i / 2], &random);
    sysident_settings settings = settings_for(2, TAPS);
    settings.robust = i % 2;
    settings.tuning.gamma_bar = SYSIDENT_GAMMA_AUTO;
    sysident *ident = create(&settings);
    double *residual = process_in_buffers(ident, s, 480);
    const double rate = 100.0 * (double)sysident_read_counts(ident).updates / LENGTH;
    const double excess = power_db(residual + 1000, LENGTH - 1000, 1) - 20 * log10(levels[i / 2]);
    note("noise %g: %.1f%% updates, %.2f dB over the noise", levels[i / 2], rate, excess);
    EXPECT(rate > 2 && rate < 4 && excess < 0.5, "noise %g", levels[i / 2]);
    free(residual);
    sysident_destroy(ident);
    free(s.frames);
    free(truth);
  }
}

static void retuning_in_mid_stream_causes_no_burst(void) {
  enum {
    TAPS = 15,
    STRETCH = 3000,
    WINDOW = 50
  };
  static const double truth[TAPS] = {0.24, 0, -0.23, 0, 0.5, 0, 0.2, [14] = 0.2};
  static const sysident_tuning steps[] = {
      {.lambda = 0},      {.epsilon = 0.015},
      {.lambda = 0},      {.beta = 5},
      {.beta = 50},       {.lambda = 0},
      {.gamma_bar = 0.2}, {.lambda = 0},
      {.epsilon = 0.015}, {.epsilon = 0.015, .beta = 5},
      {.beta = 5},        {.gamma_bar = -1},
      {.lambda = 0},      {.eta = 0.1},
      {.lambda = 0},
  };
  for (int published = 0; published < 2; published++) {
    si_random random = {test_seed(published)};
    const stream s = stream_new(COUNT_OF(steps) * STRETCH, 2);
    add_noise(s, 0, 1, 0.95, &random);
    add_noise(s, 1, 0.1, 0, &random);
    add_filtered(s, 0, 1, truth, TAPS, 0, s.length);
    sysident_settings settings = settings_for(2, TAPS);
    settings.robust = !published;
    settings.initial_covariance = published ? 0.2 : 0;
    sysident *ident = create(&settings);
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
      sysident_tuning tuning = steps[i];
      tuning.adapt = true;
      tuning.penalty = settings.tuning.penalty;
      tuning.lambda = published ? 0.97 : 0;
      EXPECT(sysident_tune(ident, &tuning, NULL) == SYSIDENT_OK, "refused");
      double *residual =
          process_in_buffers(ident, stream_part(s, i * STRETCH, (i + 1) * STRETCH), 64);
      for (size_t t = 0; i > 0 && t < STRETCH; t += WINDOW)
        EXPECT(power_db(residual + t, WINDOW, 1) < -14, "step %zu, frame %zu: %.1f dB", i, t,
               power_db(residual + t, WINDOW, 1));
      free(residual);
    }
    sysident_destroy(ident);
    free(s.frames);
  }
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(no_prior_gives_least_squares_in_any_units),
      TEST_CASE(long_responses_need_no_prior_either),
      TEST_CASE(standard_errors_are_the_textbook_ones),
      TEST_CASE(intervals_cover_the_truth_95_times_in_100),
      TEST_CASE(a_response_stays_clean_outside_the_band_of_its_input),
      TEST_CASE(a_sweep_measures_a_response_that_is_longer_than_the_model),
      TEST_CASE(the_steps_of_a_coarse_sensor_are_not_outliers),
      TEST_CASE(a_stored_model_predicts_frozen_and_learns_on),
      TEST_CASE(the_automatic_threshold_follows_the_noise),
      TEST_CASE(retuning_in_mid_stream_causes_no_burst),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
