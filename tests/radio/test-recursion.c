/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The complex recursion against the textbook's. */
#include "radio.h"

#define AGREEMENT 1e-8
#define P0 10.0

static const sysident_isa isas[] = {SYSIDENT_ISA_BASELINE, SYSIDENT_ISA_AVX2, SYSIDENT_ISA_AVX512};

static sysident_settings literal_settings(unsigned taps, double lambda) {
  sysident_settings settings = complex_settings(taps);
  settings.robust = false;
  settings.initial_covariance = P0;
  settings.tuning.lambda = lambda;
  return settings;
}

/* The largest difference in the residual, the taps and P, on any instruction set and buffer size.
 */
static double difference_from_literal(sysident_settings settings, size_t length) {
  const size_t n = settings.layout.taps, buffers[] = {1, 13, length};
  si_random random = {test_seed(n)};
  double complex *channel = random_channel(n, &random);
  const stream s = transmit(&(link){length, channel, n, .noise = 0.1, .pole = 0.5}, &random);
  complex_rls rls = complex_rls_new(n, settings.tuning.lambda, P0);
  rls.eta = settings.tuning.eta;
  rls.gamma_bar = settings.tuning.gamma_bar;
  double *expected = complex_rls_run(&rls, s), worst = 0;
  for (size_t i = 0; i < COUNT_OF(isas) * COUNT_OF(buffers); i++) {
    sysident *ident;
    settings.isa = isas[i / COUNT_OF(buffers)];
    if (sysident_create(&settings, &ident, NULL) != SYSIDENT_OK)
      continue;
    double *out = process_in_buffers(ident, s, buffers[i % COUNT_OF(buffers)]);
    const sysident_model *model = sysident_read_state(ident, NULL, 0);
    worst = fmax(worst, largest_difference(out + 2 * n, expected + 2 * n, 2 * (length - n)));
    worst = fmax(worst, sqrt(tap_error(model, rls.h, false)));
    for (size_t j = 0; j < n * n; j++)
      worst = fmax(worst, cabs(model->covariance[j] + I * model->covariance_imag[j] - rls.p[j]));
    sysident_destroy(ident);
    free(out);
  }
  complex_rls_free(&rls);
  free(expected);
  free(channel);
  free(s.frames);
  return worst;
}

static void agrees_with_literal_complex_rls(void) {
  const unsigned sizes[] = {1, 2, 3, 4, 5, 6, 8, 9, 16, 23, 32, 41, 70};
  double worst = 0;
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    const double difference = difference_from_literal(literal_settings(sizes[i], 0.995), 600);
    EXPECT(difference < AGREEMENT, "%u taps differ by %g", sizes[i], difference);
    worst = fmax(worst, difference);
  }
  note("the largest difference is %.1g", worst);
}

/* Whatever of P is not Hermitian would have grown by 1e130. */
static void rounding_does_not_grow_under_a_short_memory(void) {
  for (unsigned taps = 3; taps < 20; taps += 8) {
    const double difference = difference_from_literal(literal_settings(taps, 0.95), 6000);
    EXPECT(difference < AGREEMENT, "%u taps differ by %g", taps, difference);
  }
}

static void eta_and_gamma_bar_act_on_the_modulus(void) {
  for (unsigned taps = 4; taps < 30; taps += 16) {
    sysident_settings weighted = literal_settings(taps, 0.99), selective = weighted;
    weighted.tuning.eta = 0.05;
    selective.tuning.gamma_bar = 0.15;
    EXPECT(difference_from_literal(weighted, 800) < AGREEMENT, "eta, %u taps", taps);
    EXPECT(difference_from_literal(selective, 800) < AGREEMENT, "gamma-bar, %u taps", taps);
  }
}

/* Signals 3 and 0 drive 1 and 2, which also have feedback. */
static void several_signals_and_feedback_agree(void) {
  enum {
    TAPS = 3,
    DELAY = 2,
    N = 2 * TAPS + 2,
    LENGTH = 400
  };
  const unsigned inputs[] = {3, 0}, outputs[] = {1, 2};
  sysident_settings settings = literal_settings(TAPS, 0.99);
  settings.layout = (sysident_layout){8,
                                      {inputs, 2},
                                      {outputs, 2},
                                      .taps = TAPS,
                                      .delay = DELAY,
                                      .feedback = 1,
                                      .is_complex = true};
  si_random random = {test_seed(1)};
  const stream s = stream_new(LENGTH, 8);
  for (size_t i = 0; i < (size_t)4 * LENGTH; i++)
    *signal_at(s, i / 4, i % 4) = complex_noise(&random);
  double *out = process_afresh(&settings, s, 50);
  for (size_t o = 0; o < 2; o++) {
    complex_rls rls = complex_rls_new(N, 0.99, P0);
    double worst = 0;
    for (size_t k = DELAY + TAPS - 1; k < LENGTH; k++) {
      double complex x[N] = {[N - 2] = *signal_at(s, k - 1, 1), *signal_at(s, k - 1, 2)};
      for (size_t j = 0; j < N - 2; j++)
        x[j] = *signal_at(s, k - DELAY - j % TAPS, inputs[j / TAPS]);
      const double complex error = complex_rls_step(&rls, x, *signal_at(s, k, outputs[o]));
      worst = fmax(worst, cabs(error - out[4 * k + 2 * o] - I * out[4 * k + 2 * o + 1]));
    }
    EXPECT(worst < AGREEMENT, "output %zu differs by %g", o, worst);
    complex_rls_free(&rls);
  }
  free(out);
  free(s.frames);
}

/* Least squares with no prior is what complex RLS tends to as P(0) grows. */
static void the_start_without_a_prior_is_least_squares(void) {
  for (unsigned taps = 5; taps < 50; taps += 40) {
    si_random random = {test_seed(taps)};
    double complex *channel = random_channel(taps, &random);
    const stream s = transmit(&(link){(size_t)8 * taps, channel, taps, .noise = 0.1}, &random);
    sysident_settings settings = complex_settings(taps);
    settings.robust = false;
    settings.tuning.lambda = 1;
    complex_rls rls = complex_rls_new(taps, 1, 1e7);
    free(complex_rls_run(&rls, s));
    sysident *ident = create(&settings);
    learn(ident, s);
    const double difference = sqrt(tap_error(sysident_read_model(ident), rls.h, false));
    EXPECT(difference < 1e-7, "%u taps differ by %g", taps, difference);
    sysident_destroy(ident);
    complex_rls_free(&rls);
    free(channel);
    free(s.frames);
  }
}

/* Returns the settings to the defaults. */
static void expect_refused(sysident_settings *settings, const char *name) {
  sysident *ident;
  sysident_error error = {0};
  EXPECT(sysident_create(settings, &ident, &error) == SYSIDENT_ERROR_SETTINGS &&
             strstr(error.message, name),
         "%s: %s", name, error.message);
  *settings = complex_settings(4);
}

static void what_cannot_combine_is_refused_by_name(void) {
  const unsigned first = 0, third = 2;
  sysident_settings settings = complex_settings(4);
  settings.layout.intercept = true;
  expect_refused(&settings, "intercept");
  settings.layout.states = (sysident_channels){&first, 1};
  expect_refused(&settings, "state-channels");
  settings.tuning.epsilon = 0.01;
  expect_refused(&settings, "epsilon");
  settings.tuning.beta = 5;
  expect_refused(&settings, "beta");
  settings.switching.enabled = true;
  expect_refused(&settings, "switching");
  settings.noise_model = SYSIDENT_NOISE_COLOURED;
  expect_refused(&settings, "noise-model");
  settings.layout.feedback = 1;
  expect_refused(&settings, "noise-model");
  settings.layout.channels = 3;
  expect_refused(&settings, "pairs");
  settings.layout.outputs = (sysident_channels){&third, 1};
  expect_refused(&settings, "I/Q pair 2");
  settings.layout.feedback = 1;
  settings.output = SYSIDENT_OUTPUT_SIMULATION;
  expect_refused(&settings, "simulation");
  settings.layout.feedback = settings.layout.target_delay = 1;
  expect_refused(&settings, "target-delay");
}

int main(int argc, char **argv) {
  const test_case cases[] = {
      TEST_CASE(agrees_with_literal_complex_rls),
      TEST_CASE(rounding_does_not_grow_under_a_short_memory),
      TEST_CASE(eta_and_gamma_bar_act_on_the_modulus),
      TEST_CASE(several_signals_and_feedback_agree),
      TEST_CASE(the_start_without_a_prior_is_least_squares),
      TEST_CASE(what_cannot_combine_is_refused_by_name),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
