/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The experiments of Chen, Bako and Lecoeuche (IFAC 2011), with their settings and with ours. */
#include "expect.h"
#include "signals.h"
#include "sim.h"

#include <stdlib.h>

enum {
  RUNS = 100,
  LENGTH = 1500,
  SIZE = 3,
  ENTRIES = SIZE * SIZE
};

typedef enum {
  PLAIN,
  PAPER,
  DEFAULTS
} method;

typedef struct {
  double error; /* equation 29, the mean of the runs */
  double bias;  /* the largest of the mean coefficients' errors */
  double outlier_share;
} outcome;

static sysident_settings method_settings(method which, const sysident_layout *layout) {
  sysident_settings settings = sysident_default_settings();
  settings.layout = *layout;
  if (which != DEFAULTS) {
    settings.robust = false;
    settings.tuning.lambda = 0.95;
    settings.tuning.eta = which == PAPER ? 1e-6 : 0;
    settings.initial_covariance = 10;
  }
  return settings;
}

static outcome experiment(method which, double snr, double outlier_share) {
  outcome result = {0};
  double bias[ENTRIES] = {0};
  const stream s = stream_new(LENGTH, 2 * SIZE);
  for (unsigned run = 0; run < RUNS; run++) {
    si_sim_settings plant = si_sim_defaults(SI_PLANT_OUTLIERS, test_seed(run));
    plant.snr = snr;
    plant.outlier_share = outlier_share;
    si_sim *sim = si_sim_create(&plant);
    si_sim_generate(sim, s.frames, LENGTH, NULL);
    const sysident_settings settings = method_settings(which, si_sim_layout(sim));
    sysident *ident = create(&settings);
    learn(ident, s);
    const double *found = sysident_read_model(ident)->coefficients;
    const double *truth = si_sim_model(sim)->coefficients;
    result.error += relative_error(found, truth, ENTRIES) / RUNS;
    result.outlier_share += (double)sysident_read_counts(ident).outliers / LENGTH / RUNS;
    for (size_t i = 0; i < ENTRIES; i++)
      bias[i] += (found[i] - truth[i]) / RUNS;
    sysident_destroy(ident);
    si_sim_destroy(sim);
  }
  free(s.frames);
  result.bias = largest_difference(bias, (double[ENTRIES]){0}, ENTRIES);
  return result;
}

static const struct {
  double snr, error;
} table3[] = {{50, 0.0012}, {40, 0.0045}, {30, 0.0144}, {20, 0.0449}, {10, 0.1293}, {5, 0.2592}};

static void the_papers_settings_reproduce_tables_2_and_3(void) {
  for (size_t i = 0; i < COUNT_OF(table3); i++) {
    const outcome result = experiment(PAPER, table3[i].snr, 1.0 / 3);
    note("%g dB: %.4f, published %.4f; largest bias %.4f", table3[i].snr, result.error,
         table3[i].error, result.bias);
    EXPECT(fabs(result.error / table3[i].error - 1) < 0.2, "%g dB", table3[i].snr);
    /* Table 2's means are the truth to 0.0005. A mean of 100 runs is good to 0.0011. */
    EXPECT(table3[i].snr != 30 || result.bias < 0.004, "biased");
  }
  EXPECT(experiment(PAPER, INFINITY, 1.0 / 3).error < 5e-5, "the noiseless error is not 0.0000");
}

static void plain_rls_fails_on_the_same_data(void) {
  const double error = experiment(PLAIN, 30, 1.0 / 3).error;
  note("%.2f", error);
  EXPECT(error > 0.5, "%g", error);
}

static void defaults_halve_table_3(void) {
  for (size_t i = 0; i < COUNT_OF(table3); i++) {
    const outcome result = experiment(DEFAULTS, table3[i].snr, 1.0 / 3);
    note("%g dB: %.5f, published %.4f; %.1f%% called outliers", table3[i].snr, result.error,
         table3[i].error, 100 * result.outlier_share);
    EXPECT(result.error < table3[i].error / 2, "%g dB", table3[i].snr);
  }
  const double noiseless = experiment(DEFAULTS, INFINITY, 1.0 / 3).error;
  note("no noise: %.1e", noiseless);
  EXPECT(noiseless < 1e-6, "no noise");
}

static void defaults_halve_table_4(void) {
  static const struct {
    double share, error;
  } table4[] = {{0.2, 0.0088}, {0.3, 0.0092}, {0.4, 0.0102}, {0.5, 0.0108}};
  for (size_t i = 0; i < COUNT_OF(table4); i++) {
    const outcome result = experiment(DEFAULTS, 30, table4[i].share);
    note("%g%% outliers: %.4f, published %.4f; %.1f%% called outliers", 100 * table4[i].share,
         result.error, table4[i].error, 100 * result.outlier_share);
    note("with the paper's settings: %.4f", experiment(PAPER, 30, table4[i].share).error);
    EXPECT(result.error < table4[i].error / 2, "%g", table4[i].share);
    EXPECT(fabs(result.outlier_share / table4[i].share - 1) < 0.2, "the count of outliers");
  }
}

static double mean_misalignment_db(bool robust, unsigned taps, size_t length) {
  double sum = 0;
  for (unsigned run = 0; run < RUNS; run++) {
    si_random random = {test_seed(run)};
    double *response = random_response(taps, &random);
    const stream s = fir_stream(length, response, taps, 0.03, &random);
    sysident_settings settings = settings_for(2, taps);
    settings.robust = robust;
    sysident *ident = create(&settings);
    learn(ident, s);
    sum += pow(relative_error(sysident_read_model(ident)->coefficients, response, taps), 2);
    sysident_destroy(ident);
    free(s.frames);
    free(response);
  }
  return ratio_db(sum, RUNS);
}

static void the_default_weight_costs_little_without_outliers(void) {
  static const unsigned cases[][2] = {{3, 100}, {3, 1500}, {16, 300}, {16, 5000}, {64, 2000}};
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    const double loss = mean_misalignment_db(true, cases[i][0], cases[i][1]) -
                        mean_misalignment_db(false, cases[i][0], cases[i][1]);
    note("%u taps, %u frames: %.2f dB", cases[i][0], cases[i][1], loss);
    EXPECT(loss < 0.5, "%u taps", cases[i][0]);
  }
}

/* Frames after a jump until the error stays under 3%; the stream's length if it never does. */
static size_t frames_to_follow(bool robust, double noise, double outlier_share, uint64_t seed) {
  enum {
    TAPS = 16,
    JUMP = 5000,
    END = 25000,
    STEP = 50
  };
  si_random random = {seed};
  double *before = random_response(TAPS, &random);
  double *after = random_response(TAPS, &random);
  const stream s = stream_new(END, 2);
  add_noise(s, 0, 1, 0, &random);
  add_noise(s, 1, noise, 0, &random);
  add_filtered(s, 0, 1, before, TAPS, 0, JUMP);
  add_filtered(s, 0, 1, after, TAPS, JUMP, END);
  for (size_t t = 0; t < END; t++)
    if (si_random_uniform(&random) < outlier_share)
      *stream_at(s, t, 1) += 5 + 10 * si_random_normal(&random);
  sysident_settings settings = settings_for(2, TAPS);
  settings.robust = robust;
  sysident *ident = create(&settings);
  learn(ident, stream_part(s, 0, JUMP));
  size_t needed = 0;
  for (size_t t = JUMP; t < END; t += STEP) {
    learn(ident, stream_part(s, t, t + STEP));
    if (relative_error(sysident_read_model(ident)->coefficients, after, TAPS) > 0.03)
      needed = t + STEP - JUMP;
  }
  sysident_destroy(ident);
  free(s.frames);
  free(before);
  free(after);
  return needed;
}

static void a_jump_is_followed_sooner_than_by_plain_rls(void) {
  static const double cases[][2] = {{0.03, 0}, {1e-4, 0}, {0, 0}, {0.03, 0.3}, {0, 0.3}};
  const size_t plain = frames_to_follow(false, 0.03, 0, test_seed(0));
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    size_t worst = 0;
    for (unsigned run = 0; run < 10; run++) {
      const size_t needed = frames_to_follow(true, cases[i][0], cases[i][1], test_seed(run));
      worst = needed > worst ? needed : worst;
    }
    note("noise %g, %g%% outliers: %zu frames at worst; plain RLS on clean data %zu", cases[i][0],
         100 * cases[i][1], worst, plain);
    EXPECT(worst < plain, "case %zu", i);
  }
}

/* One gross value, early enough to meet the estimator before it knows the noise. */
static void an_outlier_at_the_start_does_not_linger(void) {
  enum {
    TAPS = 4,
    END = 600
  };
  static const double sizes[] = {1, 100, 1e6};
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    double worst = 0;
    for (size_t at = 0; at < 60; at++) {
      si_random random = {test_seed(at)};
      double *response = random_response(TAPS, &random);
      const stream s = fir_stream(END, response, TAPS, 0.01, &random);
      *stream_at(s, at, 1) += sizes[i];
      const sysident_settings settings = settings_for(2, TAPS);
      sysident *ident = create(&settings);
      learn(ident, s);
      worst = fmax(worst, relative_error(sysident_read_model(ident)->coefficients, response, TAPS));
      sysident_destroy(ident);
      free(s.frames);
      free(response);
    }
    note("an outlier of %g: error %.4f at worst", sizes[i], worst);
    EXPECT(worst < 0.01, "%g", sizes[i]);
  }
}

static double probe_error(stream s, const double *truth, unsigned taps, bool intercept) {
  sysident_settings settings = settings_for(2, taps);
  settings.layout.intercept = intercept;
  sysident *ident = create(&settings);
  learn(ident, s);
  const double error = relative_error(sysident_read_model(ident)->coefficients, truth, taps);
  sysident_destroy(ident);
  return error;
}

/* Only a few frames say anything about the plant, and at first each of them has a large error. */
static void clicks_and_edges_are_not_outliers(void) {
  enum {
    TAPS = 16,
    LEAD_IN = 1000,
    JUMP = 8000,
    END = 24000,
    PERIOD = 400
  };
  for (unsigned run = 0; run < 6; run++) {
    si_random random = {test_seed(run)};
    double *before = random_response(TAPS, &random);
    double *after = random_response(TAPS, &random);
    const stream s = stream_new(END, 2);
    for (size_t t = LEAD_IN; t < END; t++)
      *stream_at(s, t, 0) = run % 2 ? t % PERIOD == 0 : t % PERIOD < PERIOD / 2;
    add_filtered(s, 0, 1, before, TAPS, 0, JUMP);
    add_filtered(s, 0, 1, after, TAPS, JUMP, END);
    add_noise(s, 0, 1e-4, 0, &random);
    add_noise(s, 1, 1e-4, 0, &random);
    const double cold = probe_error(stream_part(s, 0, JUMP), before, TAPS, false);
    const double jumped = probe_error(s, after, TAPS, false);
    EXPECT(cold < 0.01 && jumped < 0.01, "run %u: %g from cold, %g after a jump", run, cold,
           jumped);
    free(s.frames);
    free(before);
    free(after);
  }
}

static void a_wild_sample_among_the_first_frames_does_not_pin_the_model(void) {
  enum {
    TAPS = 16,
    END = 3000
  };
  static const double sizes[] = {100, 1e6, 1e15};
  for (unsigned run = 0; run < 120; run++) {
    si_random random = {test_seed(run)};
    double *response = random_response(TAPS, &random);
    const stream s = fir_stream(END, response, TAPS, 0.01, &random);
    const unsigned channel = run / 3 % 2;
    const unsigned frame = run / 6 * 4;
    *stream_at(s, frame, channel) = sizes[run % 3];
    const double error = probe_error(s, response, TAPS, run % 4 == 0);
    EXPECT(error < 0.01, "%g in channel %u of frame %u: %g", sizes[run % 3], channel, frame, error);
    free(s.frames);
    free(response);
  }
}

static void a_single_impulse_is_a_measurement(void) {
  enum {
    TAPS = 16,
    END = 400
  };
  si_random random = {test_seed(0)};
  double *response = random_response(TAPS, &random);
  const stream s = stream_new(END, 2);
  add_noise(s, 0, 1e-5, 0, &random);
  *stream_at(s, TAPS + 4, 0) = 1;
  add_filtered(s, 0, 1, response, TAPS, 0, END);
  add_noise(s, 1, 1e-4, 0, &random);
  EXPECT(probe_error(s, response, TAPS, false) < 0.01, "it was taken for a false start");
  free(s.frames);
  free(response);
}

static void automatic_selection_keeps_the_model_among_outliers(void) {
  enum {
    TAPS = 16,
    END = 30000
  };
  for (unsigned run = 0; run < 8; run++) {
    si_random random = {test_seed(run)};
    double *response = random_response(TAPS, &random);
    const stream s = fir_stream(END, response, TAPS, 0.01, &random);
    for (size_t t = 0; t < END; t++)
      if (si_random_uniform(&random) < 0.05 * (run + 1))
        *stream_at(s, t, 1) += 5 + 10 * si_random_normal(&random);
    sysident_settings settings = settings_for(2, TAPS);
    settings.tuning.gamma_bar = SYSIDENT_GAMMA_AUTO;
    sysident *ident = create(&settings);
    learn(ident, s);
    const double error = relative_error(sysident_read_model(ident)->coefficients, response, TAPS);
    EXPECT(error < 0.01, "%d%% outliers: %g", 5 * (run + 1), error);
    sysident_destroy(ident);
    free(s.frames);
    free(response);
  }
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(the_papers_settings_reproduce_tables_2_and_3),
      TEST_CASE(plain_rls_fails_on_the_same_data),
      TEST_CASE(defaults_halve_table_3),
      TEST_CASE(defaults_halve_table_4),
      TEST_CASE(the_default_weight_costs_little_without_outliers),
      TEST_CASE(a_jump_is_followed_sooner_than_by_plain_rls),
      TEST_CASE(an_outlier_at_the_start_does_not_linger),
      TEST_CASE(clicks_and_edges_are_not_outliers),
      TEST_CASE(a_wild_sample_among_the_first_frames_does_not_pin_the_model),
      TEST_CASE(a_single_impulse_is_a_measurement),
      TEST_CASE(automatic_selection_keeps_the_model_among_outliers),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
