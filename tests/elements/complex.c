/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A report's complex model, given to the library's calls for logs. */
#include "streams.h"

#include <math.h>
#include <sysident.h>

static const sysident_layout LAYOUT = {
    4, {(const unsigned[]){0}, 1}, {(const unsigned[]){1}, 1}, .taps = 2, .is_complex = true};
static const double REAL[] = {1, 0}, IMAG[] = {0, 0.5};

GST_START_TEST(the_frequency_response_has_both_parts_and_the_target_delay) {
  sysident_layout layout = LAYOUT;
  layout.target_delay = 1;
  const sysident_model model = {1, 1, 2, REAL, .layout = &layout, .coefficients_imag = IMAG};
  sysident_response at[2];
  ck_assert(!sysident_frequency_response(&model, 0, 0, (double[]){-0.25, 0.25}, 2, at, NULL));
  ck_assert(fabs(at[0].decibels - 20 * log10(0.5)) < 1e-9);
  ck_assert(fabs(at[1].decibels - 20 * log10(1.5)) < 1e-9);
  ck_assert(fabs(at[1].degrees - 90) < 1e-9);
}
GST_END_TEST

GST_START_TEST(runs_over_a_log_refuse_it) {
  double values[12] = {0}, out[3] = {0};
  const sysident_log log = {values, (double[]){0, 1, 2}, 3, 4};
  sysident_error error;
  ck_assert(sysident_free_run(&LAYOUT, REAL, &log, out, &error) == SYSIDENT_ERROR_SETTINGS);
  ck_assert(strstr(error.message, "complex"));
  sysident_predict(&LAYOUT, REAL, &log, out);
  sysident_simulate(&LAYOUT, REAL, values + 8, 1);
  ck_assert(isnan(out[2]) && isnan(values[10]) && isnan(values[11]));
}
GST_END_TEST

static Suite *complex_suite(void) {
  Suite *suite = suite_create("complex");
  TCase *cases = tcase_create("logs");
  suite_add_tcase(suite, cases);
  tcase_add_test(cases, the_frequency_response_has_both_parts_and_the_target_delay);
  tcase_add_test(cases, runs_over_a_log_refuse_it);
  return suite;
}

GST_CHECK_MAIN(complex)
