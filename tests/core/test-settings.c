/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Default channels, and the errors that bad settings give. */
#include "expect.h"
#include "signals.h"

#include <string.h>

#define LIST(...)                                                                                  \
  (sysident_channels) {                                                                            \
    (unsigned[]){__VA_ARGS__}, COUNT_OF(((unsigned[]){__VA_ARGS__}))                               \
  }

static bool same_list(sysident_channels a, sysident_channels b) {
  return a.count == b.count && memcmp(a.index, b.index, a.count * sizeof(unsigned)) == 0;
}

static void check_channels(sysident_layout layout, sysident_channels inputs,
                           sysident_channels outputs) {
  sysident_settings settings = sysident_default_settings();
  settings.layout = layout;
  settings.layout.taps = 2;
  sysident *ident = create(&settings);
  EXPECT(same_list(sysident_get_layout(ident)->inputs, inputs), "inputs");
  EXPECT(same_list(sysident_get_layout(ident)->outputs, outputs), "outputs");
  sysident_destroy(ident);
}

static void channels_that_are_not_named_get_their_defaults(void) {
  check_channels((sysident_layout){.channels = 3}, LIST(0, 1), LIST(2));
  check_channels((sysident_layout){.channels = 4, .outputs = LIST(2, 0)}, LIST(1, 3), LIST(2, 0));
  check_channels((sysident_layout){.channels = 4, .inputs = LIST(3, 0)}, LIST(3, 0), LIST(2));
  check_channels((sysident_layout){.channels = 4, .states = LIST(3, 1)}, LIST(0), LIST(2));
}

static void expect_refusal(sysident_settings settings, sysident_status status, const char *words) {
  sysident *ident;
  sysident_error error = {0};
  EXPECT(sysident_create(&settings, &ident, &error) == status && error.status == status && !ident,
         "status for \"%s\"", words);
  EXPECT(strstr(error.message, words), "\"%s\" lacks \"%s\"", error.message, words);
  EXPECT(sysident_create(&settings, &ident, NULL) == status, "with no error to fill");
}

static void expect_bad_layout(sysident_layout layout, sysident_status status, const char *words) {
  sysident_settings settings = sysident_default_settings();
  settings.layout = layout;
  expect_refusal(settings, status, words);
}

static void bad_layouts_are_named(void) {
  const sysident_status bad = SYSIDENT_ERROR_SETTINGS;
  expect_bad_layout((sysident_layout){0}, bad, "0 channels");
  expect_bad_layout((sysident_layout){.channels = 1, .taps = 32}, bad, "nothing to regress on");
  expect_bad_layout((sysident_layout){.channels = 2, .taps = 0}, bad, "taps is 0");
  expect_bad_layout((sysident_layout){.channels = 2, LIST(2), .taps = 1}, bad,
                    "input-channels names channel 2, but the stream has 2 channels");
  expect_bad_layout((sysident_layout){.channels = 3, LIST(0, 0), .taps = 1}, bad, "twice");
  expect_bad_layout((sysident_layout){.channels = 3, LIST(0), LIST(0), .taps = 1}, bad,
                    "both input-channels and output-channels");
  expect_bad_layout((sysident_layout){.channels = 2, LIST(0, 1), .taps = 1}, bad,
                    "nothing is left to model");
}

static void jobs_past_the_limits_are_refused(void) {
  const sysident_status limit = SYSIDENT_ERROR_LIMIT;
  expect_bad_layout((sysident_layout){.channels = 3, .taps = 524289}, limit, "1048578 regressors");
  expect_bad_layout((sysident_layout){.channels = 3, .taps = 1U << 31}, limit,
                    "4294967296 regressors");
  expect_bad_layout((sysident_layout){.channels = 2, .taps = 1, .delay = ~0U}, limit, "delay is");
  expect_bad_layout((sysident_layout){.channels = 1024, .taps = 1, .delay = 1 << 24}, limit, "MiB");
}

static void bad_values_are_named(void) {
  const sysident_status bad = SYSIDENT_ERROR_SETTINGS;
  const sysident_settings good = settings_for(2, 2);
  sysident_settings s = good;
  s.tuning.lambda = 1.5;
  expect_refusal(s, bad, "lambda is 1.5");
  s = good, s.tuning.eta = NAN;
  expect_refusal(s, bad, "eta is");
  s = good, s.tuning.gamma_bar = -0.5;
  expect_refusal(s, bad, "gamma-bar is -0.5");
  s = good, s.prune = true, s.tuning.beta = 5;
  expect_refusal(s, bad, "prune and beta");
  s = good, s.initial_covariance = -1;
  expect_refusal(s, bad, "initial-covariance is -1");
  s = good, s.output = SYSIDENT_OUTPUT_MODE;
  expect_refusal(s, bad, "output=mode");
  s = good, s.initial_coefficients = (double[]){1, INFINITY, 3}, s.initial_coefficient_count = 3;
  expect_refusal(s, bad, "has 3 values, but the model needs 2");
  s.initial_coefficient_count = 2;
  expect_refusal(s, bad, "Value 1 of the initial coefficients");
  s = good, s.switching.enabled = true, s.switching.selection = SYSIDENT_SELECTION_RELATIVE_ERROR;
  expect_refusal(s, bad, "Set modes");
  s = good,
  s.initial_model = &(sysident_model){.modes = 1, 1, 3, .coefficients = (double[]){1, 2, 3}};
  expect_refusal(s, bad, "3 regressors");
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(channels_that_are_not_named_get_their_defaults),
      TEST_CASE(bad_layouts_are_named),
      TEST_CASE(jobs_past_the_limits_are_refused),
      TEST_CASE(bad_values_are_named),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
