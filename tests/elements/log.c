/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* identlog's file and summary. */
#include "plants.h"

#include "gstsysidentnames.h"
#include "gstsysidentreport.h"
#include "gstsysidentvalues.h"

#include <fcntl.h>
#include <json-glib/json-glib.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#define AWKWARD_NAME "\"T\", \\ \xc2\xb0\n{x}"

static gchar *contents(const gchar *path) {
  gchar *text = NULL;
  fail_unless(g_file_get_contents(path, &text, NULL, NULL));
  return text;
}

/* Fails unless the file holds only whole lines of JSON. */
static GPtrArray *read_lines(const gchar *path) {
  g_autofree gchar *text = contents(path);
  g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
  fail_unless(g_str_has_suffix(text, "\n"));
  GPtrArray *objects = g_ptr_array_new_with_free_func((GDestroyNotify)json_object_unref);
  for (guint i = 0; lines[i + 1]; i++) {
    g_autoptr(JsonNode) node = json_from_string(lines[i], NULL);
    fail_unless(node != NULL, "not JSON: %s", lines[i]);
    g_ptr_array_add(objects, json_node_dup_object(node));
  }
  return objects;
}

/* NOLINTNEXTLINE(misc-no-recursion): one level for each axis */
static void assert_same(JsonNode *node, const GValue *value) {
  gdouble number = 0;
  if (GST_VALUE_HOLDS_ARRAY(value)) {
    JsonArray *array = json_node_get_array(node);
    assert_equals_int(json_array_get_length(array), gst_value_array_get_size(value));
    for (guint i = 0; i < json_array_get_length(array); i++)
      assert_same(json_array_get_element(array, i), gst_value_array_get_value(value, i));
  } else if (gst_sysident_value_get_number(value, &number)) {
    fail_unless(json_node_get_double(node) == number, "%.17g changed", number);
    fail_unless((json_node_get_value_type(node) == G_TYPE_DOUBLE) == G_VALUE_HOLDS_DOUBLE(value));
  } else if (G_VALUE_HOLDS(value, G_TYPE_BYTES)) {
    gsize size = 0;
    gpointer decoded = g_base64_decode(json_node_get_string(node), &size);
    g_autoptr(GBytes) bytes = g_bytes_new_take(decoded, size);
    fail_unless(g_bytes_equal(bytes, g_value_get_boxed(value)));
  } else if (G_VALUE_HOLDS_STRING(value)) {
    assert_equals_string(json_node_get_string(node), g_value_get_string(value));
  } else {
    assert_equals_int(json_node_get_boolean(node), g_value_get_boolean(value));
  }
}

static void assert_file_holds(const gchar *path, const Posted *posted) {
  g_autoptr(GPtrArray) lines = read_lines(path);
  assert_equals_int(lines->len, posted->reports->len);
  for (guint line = 0; line < lines->len; line++) {
    const GstStructure *report = posted_report(posted, (gint)line);
    assert_equals_int(json_object_get_size(lines->pdata[line]), gst_structure_n_fields(report));
    for (gint i = 0; i < gst_structure_n_fields(report); i++) {
      const gchar *name = gst_structure_nth_field_name(report, i);
      assert_same(json_object_get_member(lines->pdata[line], name),
                  gst_structure_get_value(report, name));
    }
  }
}

static GstHarness *logging_harness(const gchar *element, const gchar *properties,
                                   const gchar *path) {
  g_autofree gchar *rest =
      g_strdup_printf("report-every=100 %s ! identlog location=%s", properties, path);
  return identifier_harness(element, rest);
}

GST_START_TEST(the_file_holds_every_report_exactly) {
  g_autofree gchar *path = scratch_path("log.jsonl");
  g_autofree gchar *longer = g_strnfill(100000, 'x');
  g_file_set_contents(path, longer, -1, NULL);
  g_autofree gdouble *frames = simulate(SI_PLANT_FIR, 350);
  g_autoptr(GstHarness) harness = logging_harness(identifiers[__i__], "", path);
  gst_harness_push_event(harness,
                         gst_sysident_names_event_new((const gchar *[]){AWKWARD_NAME, "", NULL}));
  push_frames(harness, frames, 0, 350, 350);
  g_autoptr(GPtrArray) while_running = read_lines(path);
  assert_equals_int(while_running->len, 3);
  g_autoptr(Posted) posted = finish(harness);
  assert_equals_int(posted->reports->len, 4);
  assert_file_holds(path, posted);
}
GST_END_TEST

GST_START_TEST(round_powers_of_ten_stay_json) {
  g_autofree gchar *path = scratch_path("log.jsonl");
  g_autoptr(GstHarness) harness = logging_harness(
      "rlsident", "adapt=false initial-coefficients=\"<1e-8,1e18,3,-1e-300>\"", path);
  g_autoptr(Posted) posted = finish(harness);
  assert_coefficients(posted_report(posted, 0), (gdouble[]){1e-8, 1e18, 3, -1e-300}, 4, 0);
  assert_file_holds(path, posted);
}
GST_END_TEST

GST_START_TEST(a_disk_that_fills_keeps_whole_lines) {
  g_autofree gchar *path = scratch_path("log.jsonl");
  const rlim_t bytes = 1 << 20; /* check's own record of this test must fit too */
  fail_if(signal(SIGXFSZ, SIG_IGN) == SIG_ERR);
  fail_unless(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, bytes}) == 0);
  g_autoptr(Posted) posted = run_pipeline(
      "identtestsrc ! rlsident report-every=100 ! identlog location=%s ! fakesink", path);
  assert_one_error(posted, "Cannot write reports");
  g_autoptr(GPtrArray) lines = read_lines(path);
  fail_unless(lines->len > 100);
}
GST_END_TEST

GST_START_TEST(a_run_without_reports_leaves_the_file) {
  g_autofree gchar *path = scratch_path("log.jsonl");
  g_file_set_contents(path, "earlier", -1, NULL);
  g_autoptr(Posted) failed =
      run_pipeline("audiotestsrc ! rlsident ! identlog location=%s ! fakesink", path);
  g_autoptr(Posted) idle =
      run_pipeline("audiotestsrc num-buffers=1 ! identlog location=%s ! fakesink", path);
  assert_equals_int(failed->errors->len, 1);
  assert_equals_int(idle->warnings->len, 1);
  g_autofree gchar *text = contents(path);
  assert_equals_string(text, "earlier");
}
GST_END_TEST

GST_START_TEST(a_silent_stream_that_is_stopped_is_no_error) {
  static const gdouble silence[2 * 250];
  g_autofree gchar *path = scratch_path("log.jsonl");
  g_file_set_contents(path, "earlier", -1, NULL);
  g_autoptr(GstHarness) harness = logging_harness(identifiers[__i__], "", path);
  push_frames(harness, silence, 0, 250, 250);
  gst_element_set_state(harness->element, GST_STATE_NULL);
  g_autoptr(Posted) posted = harness_posted(harness);
  assert_equals_int(posted->reports->len, 2);
  assert_equals_int(posted->errors->len + posted->warnings->len, 0);
  g_autofree gchar *text = contents(path);
  assert_equals_string(text, "earlier");
}
GST_END_TEST

static gint capture_output(void) {
  g_autofree gchar *path = scratch_path("stdout");
  const gint saved = dup(STDOUT_FILENO);
  const gint file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  fail_unless(dup2(file, STDOUT_FILENO) == STDOUT_FILENO);
  close(file);
  return saved;
}

/* Ends the capture, and fails unless each pattern matches a line. Returns the number of lines. */
static guint assert_printed(gint saved, const gchar *const *patterns) {
  dup2(saved, STDOUT_FILENO);
  close(saved);
  g_autofree gchar *path = scratch_path("stdout");
  g_autofree gchar *text = contents(path);
  for (; *patterns; patterns++)
    fail_unless(g_regex_match_simple(*patterns, text, G_REGEX_MULTILINE, 0), "no %s in:\n%.2000s",
                *patterns, text);
  g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
  return g_strv_length(lines);
}

/* y = 2 u + 1, with errors of +-0.1 that are orthogonal to both terms. */
GST_START_TEST(the_summary_names_terms_errors_and_fit) {
  enum {
    COUNT = 400
  };
  gdouble frames[2 * COUNT];
  for (gsize t = 0; t < COUNT; t++) {
    frames[2 * t] = t % 2 ? 1 : -1;
    frames[2 * t + 1] = 2 * frames[2 * t] + 1 + (t % 4 < 2 ? 0.1 : -0.1);
  }
  const gint saved = capture_output();
  GstHarness *harness =
      harness_new("rlsident taps=1 intercept=true lambda=1 robust=false ! identlog", DOUBLES, 1, 2);
  gst_harness_push_event(harness,
                         gst_sysident_names_event_new((const gchar *[]){"volts", "heat", NULL}));
  push_frames(harness, frames, 0, COUNT, COUNT);
  if (__i__) /* or else it is stopped without an EOS */
    posted_free(finish(harness));
  gst_harness_teardown(harness);
  const guint lines = assert_printed(
      saved, (const gchar *[]){
                 "^rlsident after 100 frames: residual rms",
                 "^rlsident after 400 frames: 400 learnt from, 0 outliers \\(0.0%",
                 "^  heat\\[t\\] =", "^    volts\\[t\\] +2  \\+- 0.00501$",
                 "^    constant +1  \\+- 0.00501$",
                 "^Fit over the last 300 frames.*\n  heat\\[t\\]: residual rms 0.10\\d*$", NULL});
  fail_unless(lines < 20, "the summary is printed once");
}
GST_END_TEST

GST_START_TEST(the_summary_names_terms_that_a_constant_input_leaves_open) {
  enum {
    COUNT = 300
  };
  gdouble frames[2 * COUNT];
  for (gsize i = 0; i < G_N_ELEMENTS(frames); i++)
    frames[i] = 1;
  const gint saved = capture_output();
  g_autoptr(GstHarness) harness = harness_new("rlsident taps=3 lambda=1 ! identlog", DOUBLES, 1, 2);
  push_frames(harness, frames, 0, COUNT, COUNT);
  posted_free(finish(harness));
  assert_printed(saved, (const gchar *[]){"^The data do not determine .*ch0\\[t-2\\]\\.$", NULL});
}
GST_END_TEST

GST_START_TEST(the_fit_is_given_against_the_output) {
  const gint saved = capture_output();
  posted_free(run_pipeline("identtestsrc snr=20 num-buffers=20 ! rlsident ! identlog ! fakesink"));
  assert_printed(saved, (const gchar *[]){"^Fit over the last 15680 frames.*\n  ch1\\[t\\]: "
                                          "residual rms 0.\\d+, (19.[6-9]|20.[0-3]) dB below",
                                          NULL});
}
GST_END_TEST

GST_START_TEST(long_responses_are_summarised) {
  const gint saved = capture_output();
  posted_free(run_pipeline("identtestsrc plant=sparse snr=inf num-buffers=2 ! rlsident taps=200 ! "
                           "identlog ! fakesink"));
  const guint lines =
      assert_printed(saved, (const gchar *[]){"ch0, 200 taps from lag 0: .* sum 0.91,",
                                              "lags 0 to 14", "ch0\\[t-4\\] +0.5 ", NULL});
  fail_unless(lines < 30);
}
GST_END_TEST

GST_START_TEST(the_summary_lists_modes_and_transitions) {
  const gint saved = capture_output();
  posted_free(run_pipeline("identtestsrc plant=jmls num-buffers=4 ! jmlsident taps=1 "
                           "state-channels=\"<0,1>\" ! identlog ! fakesink"));
  assert_printed(saved, (const gchar *[]){"^Mode \\d: 4\\d.\\d% of the frames",
                                          "^  ch3\\[t-1\\] =", "ch2\\[t-1\\] +-2.3072 ",
                                          "^  from \\d ( +0.\\d{4}){3}", NULL});
}
GST_END_TEST

GST_START_TEST(echo_reports_are_summarised) {
  const gint saved = capture_output();
  g_autoptr(GstHarness) harness = harness_new("identlog", DOUBLES, TEST_RATE, 1);
  GstBuffer *buffer = gst_buffer_new();
  gst_sysident_report_send(
      harness->element,
      gst_structure_from_string("rlsecho, element=rlsecho, offset=(guint64)800, erle=31.5, "
                                "state=cancelling, erle-total=20.5, "
                                "delay=132.0, drift=-4.0, reference-missing=(guint64)16",
                                NULL),
      buffer, FALSE);
  gst_harness_push(harness, buffer);
  posted_free(finish(harness));
  assert_printed(saved, (const gchar *[]){"^rlsecho after 800 frames: cancelling, 20.5 dB removed "
                                          "in all; now ERLE 31.5 dB, delay 132.0 "
                                          "ms, drift -4.0 ppm, 16 frames without",
                                          NULL});
}
GST_END_TEST

static Suite *log_suite(void) {
  Suite *suite = suite_create("log");
  TCase *tests = tcase_create("general");
  suite_add_tcase(suite, tests);
  tcase_add_loop_test(tests, the_file_holds_every_report_exactly, 0, IDENTIFIERS);
  tcase_add_test(tests, round_powers_of_ten_stay_json);
  tcase_add_test(tests, a_disk_that_fills_keeps_whole_lines);
  tcase_add_test(tests, a_run_without_reports_leaves_the_file);
  tcase_add_loop_test(tests, a_silent_stream_that_is_stopped_is_no_error, 0, IDENTIFIERS);
  tcase_add_loop_test(tests, the_summary_names_terms_errors_and_fit, 0, 2);
  tcase_add_test(tests, the_summary_names_terms_that_a_constant_input_leaves_open);
  tcase_add_test(tests, the_fit_is_given_against_the_output);
  tcase_add_test(tests, long_responses_are_summarised);
  tcase_add_test(tests, the_summary_lists_modes_and_transitions);
  tcase_add_test(tests, echo_reports_are_summarised);
  return suite;
}

GST_CHECK_MAIN(log)
