/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* model-location. format-1.jsonl is users' stored data: every later release must still read it. */
#include "plants.h"

#include "gstsysidentmodel.h"
#include "gstsysidentnames.h"

#define SAMPLE "format-1.jsonl"
#define TERMS 4

static const gdouble first_model[TERMS] = {0.4, -0.2, 0.1, 1.5};
static const gdouble last_model[TERMS] = {0.5, -0.25, 0.125, 2};

/* The path of a copy of the sample, with the matches of a regular expression replaced. */
static gchar *edited_sample(const gchar *pattern, const gchar *replacement) {
  g_autofree gchar *text = NULL;
  fail_unless(g_file_get_contents(SAMPLE, &text, NULL, NULL));
  g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_DOTALL | G_REGEX_RAW, 0, NULL);
  g_autofree gchar *edited = g_regex_replace(regex, text, -1, 0, replacement, 0, NULL);
  fail_if(g_str_equal(text, edited), "%s changes nothing", pattern);
  gchar *path = scratch_path("model.jsonl");
  fail_unless(g_file_set_contents(path, edited, -1, NULL));
  return path;
}

static Posted *run_frozen(const gchar *path, const gchar *source, const gchar *element) {
  return run_pipeline("identtestsrc num-buffers=1 %s ! %s adapt=false model-location=%s ! fakesink",
                      source, element, path);
}

#define AT_ITS_RATE "! audio/x-raw,rate=8000"

GST_START_TEST(the_sample_predicts_with_its_layout) {
  g_autofree gchar *launch = g_strconcat(
      identifiers[__i__], " model-location=" SAMPLE " adapt=false output=prediction", NULL);
  g_autoptr(GstHarness) harness = harness_new(launch, DOUBLES, TEST_RATE, 2);
  push_frames(harness, (gdouble[]){8, 4, 16, 2, 0, 1, 0, 0}, 0, 4, 4);
  assert_output(harness, (gdouble[]){2, 2 + 1 + 2, 1 - 1 + 2 + 2, 0.5 - 0.5 + 2}, 4, ROUNDING);
}
GST_END_TEST

GST_START_TEST(the_channels_can_be_elsewhere) {
  g_autoptr(GstHarness) harness =
      harness_new("rlsident model-location=" SAMPLE " adapt=false output=prediction taps=2 "
                  "input-channels=\"<0>\" output-channels=\"<2>\"",
                  DOUBLES, TEST_RATE, 3);
  push_frames(harness, (gdouble[]){4, 99, 8, 2, 99, 16}, 0, 2, 2);
  assert_output(harness, (gdouble[]){2, 2 + 1 + 2}, 2, ROUNDING);
}
GST_END_TEST

static const gchar *const resavings[][2] = {
    {"\n", "\r\n"},        {"\n", "\r"},
    {"\n$", ""},           {"\n", " \n\n"},
    {"^", "\xef\xbb\xbf"}, {",\"", ",\n  \""},
    {"2\\.0", "2"},        {"\"std-errors\".*?\"rate", "\"rate"},
};

GST_START_TEST(a_resaved_file_gives_the_same_model) {
  g_autofree gchar *path = edited_sample(resavings[__i__][0], resavings[__i__][1]);
  g_autoptr(Posted) posted = run_frozen(path, AT_ITS_RATE, "rlsident");
  assert_coefficients(posted_report(posted, -1), last_model, TERMS, ROUNDING);
  assert_equals_int(posted->warnings->len, 0);
}
GST_END_TEST

GST_START_TEST(a_cut_file_gives_its_last_whole_report) {
  static const gchar *const cuts[] = {"}\n$", "(?<=0\\.12)5.*", "(?<=\n{).*"};
  g_autofree gchar *path = edited_sample(cuts[__i__], "");
  g_autoptr(Posted) posted = run_frozen(path, AT_ITS_RATE, "rlsident");
  assert_coefficients(posted_report(posted, -1), first_model, TERMS, ROUNDING);
  assert_equals_int(posted->warnings->len, 1);
}
GST_END_TEST

static const gchar *const damages[][3] = {
    {".+", "", "holds no report"},
    {"\"taps.*", "", "cut off before the end of its first report"},
    {".+", "time,volts\n0,1\n", "line 1 is not a JSON object"},
    {"\n$", "\nthe end\n", "line 3 is not a JSON object"},
    {".+", "{\"name\": 1}", "no format-version"},
    {"\"offset\":150", "offset", "line 2, and it is not a JSON object"},
    {"version\":1", "version\":2", "format-version is not 1"},
    {"coefficients", "erle", "no coefficients"},
    {"0\\.125,", "", "\"coefficients\""},
    {"0\\.125", "null", "\"coefficients\""},
    {"0\\.125", "\"0.125\"", "\"coefficients\""},
    {"0\\.125", "[0.125]", "\"coefficients\""},
    {"\\[0\\.2\\]", "[]", "\"noise-rms\""},
    {"\"taps\":2", "\"taps\":-2", "\"taps\""},
    {"\"taps\":2", "\"taps\":2000000000", "layout is impossible"},
    {"channels\":\\[1\\]", "channels\":[9]", "layout is impossible"},
    {"channels\":\\[0\\]", "channels\":[]", "\"output-channels\""},
};

GST_START_TEST(a_damaged_file_is_refused) {
  g_autofree gchar *path = edited_sample(damages[__i__][0], damages[__i__][1]);
  g_autoptr(Posted) posted = run_frozen(path, AT_ITS_RATE, "rlsident");
  assert_one_error(posted, damages[__i__][2]);
  assert_one_error(posted, path);
}
GST_END_TEST

GST_START_TEST(deep_nesting_is_refused) {
  g_autofree gchar *brackets = g_strnfill(200000, '[');
  g_autofree gchar *path = edited_sample("0\\.125", brackets);
  g_autoptr(Posted) posted = run_frozen(path, AT_ITS_RATE, "rlsident");
  assert_one_error(posted, "wrongly nested");
}
GST_END_TEST

static const gchar *const misfits[][4] = {
    {"absent.jsonl", "", "rlsident", "No such file"},
    {".", "", "rlsident", "directory"},
    {"/dev/zero", "", "rlsident", "holds no report"},
    {SAMPLE, "plant=jmls", "rlsident", "fitted on 2 channels, but the stream has 4"},
    {SAMPLE, "", "rlsident taps=32", "taps at 2, but here it is 32"},
    {SAMPLE, "", "rlsident input-channels=\"<2>\"", "names channel 2"},
    {SAMPLE, "", "rlsident initial-coefficients=\"<1,1,1,1>\"", "only one"},
};

GST_START_TEST(a_model_that_does_not_fit_is_refused) {
  g_autoptr(Posted) posted = run_frozen(misfits[__i__][0], misfits[__i__][1], misfits[__i__][2]);
  assert_one_error(posted, misfits[__i__][3]);
}
GST_END_TEST

GST_START_TEST(swapped_columns_are_refused) {
  g_autoptr(GstHarness) harness =
      harness_new("rlsident model-location=" SAMPLE, DOUBLES, TEST_RATE, 2);
  gst_harness_push_event(harness,
                         gst_sysident_names_event_new((const gchar *[]){"volts", "heat", NULL}));
  push_frames(harness, (gdouble[]){1, 2}, 0, 1, 1);
  g_autoptr(Posted) posted = finish(harness);
  assert_one_error(posted, "takes \"volts\" from channel 1, but that is \"heat\"");
}
GST_END_TEST

GST_START_TEST(another_rate_gets_a_warning) {
  g_autoptr(Posted) posted = run_frozen(SAMPLE, "", "rlsident");
  assert_equals_int(posted->warnings->len, 1);
  fail_unless(strstr(posted->warnings->pdata[0], "8000 Hz, but the stream is at 48000"));
}
GST_END_TEST

static const gchar *const fits[][3] = {
    {"taps=8", "rlsident", "taps=8 feedback=1"},
    {"plant=jmls", "jmlsident", "taps=1 state-channels=\"<0,1>\""},
};

/* Fits, then runs frozen while logging over the same file, then warm-starts from that. */
GST_START_TEST(a_fit_is_applied_and_continued) {
  const gchar *plant = fits[__i__][0];
  const gchar *element = fits[__i__][1];
  g_autofree gchar *path = scratch_path("model.jsonl");
  g_autoptr(Posted) fitted =
      run_pipeline("identtestsrc num-buffers=4 %s ! %s %s ! identlog location=%s ! fakesink", plant,
                   element, fits[__i__][2], path);
  g_autoptr(GstSysidentModel) fit = gst_sysident_model_from_report(posted_report(fitted, -1), NULL);
  const gsize count = (gsize)fit->model.modes * fit->model.targets * fit->model.regressors;

  g_autoptr(Posted) frozen =
      run_pipeline("identtestsrc num-buffers=1 %s ! %s adapt=false model-location=%s ! "
                   "identlog location=%s ! fakesink",
                   plant, element, path, path);
  assert_coefficients(posted_report(frozen, -1), fit->model.coefficients, count, ROUNDING);

  /* A few noisy frames hardly move a model that is held as firmly as it was fitted. */
  g_autoptr(Posted) warm = run_pipeline(
      "identtestsrc num-buffers=1 samplesperbuffer=16 %s ! %s model-location=%s ! fakesink", plant,
      element, path);
  assert_coefficients(posted_report(warm, -1), fit->model.coefficients, count, 0.003);
  fail_unless(report_count(posted_report(warm, -1), "updates") > 0);

  g_autoptr(Posted) single = run_frozen(path, plant, "rlsident");
  if (fit->switching)
    assert_one_error(single, "Run it with jmlsident");
}
GST_END_TEST

static Suite *stored_suite(void) {
  Suite *suite = suite_create("stored");
  TCase *tests = tcase_create("general");
  suite_add_tcase(suite, tests);
  tcase_add_loop_test(tests, the_sample_predicts_with_its_layout, 0, IDENTIFIERS);
  tcase_add_test(tests, the_channels_can_be_elsewhere);
  tcase_add_loop_test(tests, a_resaved_file_gives_the_same_model, 0, G_N_ELEMENTS(resavings));
  tcase_add_loop_test(tests, a_cut_file_gives_its_last_whole_report, 0, 3);
  tcase_add_loop_test(tests, a_damaged_file_is_refused, 0, G_N_ELEMENTS(damages));
  tcase_add_test(tests, deep_nesting_is_refused);
  tcase_add_loop_test(tests, a_model_that_does_not_fit_is_refused, 0, G_N_ELEMENTS(misfits));
  tcase_add_test(tests, swapped_columns_are_refused);
  tcase_add_test(tests, another_rate_gets_a_warning);
  tcase_add_loop_test(tests, a_fit_is_applied_and_continued, 0, G_N_ELEMENTS(fits));
  return suite;
}

GST_CHECK_MAIN(stored)
