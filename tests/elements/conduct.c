/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What GStreamer asks of any element, and the form of very large reports. */
#include "plants.h"

#include "gstsysidentmodel.h"

static const gchar *const elements[] = {"rlsident", "jmlsident", "identlog", "identtestsrc"};

GST_START_TEST(each_element_logs_in_its_own_category) {
  posted_free(run_pipeline("identtestsrc num-buffers=1 ! tee name=t ! queue ! rlsident ! identlog "
                           "! fakesink t. ! queue ! jmlsident ! fakesink"));
  g_autoptr(GSList) categories = gst_debug_get_all_categories();
  guint found = 0;
  for (const GSList *item = categories; item; item = item->next)
    for (guint i = 0; i < G_N_ELEMENTS(elements); i++)
      found += g_str_equal(gst_debug_category_get_name(item->data), elements[i]);
  assert_equals_int(found, G_N_ELEMENTS(elements));
}
GST_END_TEST

static GstPad *prerolled_pad(GstElement *pipeline) {
  gst_element_set_state(pipeline, GST_STATE_PAUSED);
  assert_equals_int(gst_element_get_state(pipeline, NULL, NULL, GST_CLOCK_TIME_NONE),
                    GST_STATE_CHANGE_SUCCESS);
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "sink");
  return gst_element_get_static_pad(sink, "sink");
}

/* 1000 frames of two channels go in, and of one come out. */
GST_START_TEST(bytes_are_those_of_the_output) {
  g_autofree gchar *path = scratch_path("frames.wav");
  posted_free(run_pipeline("identtestsrc num-buffers=1 samplesperbuffer=1000 ! "
                           "audio/x-raw,format=F32LE,rate=1000 ! wavenc ! filesink location=%s",
                           path));
  g_autoptr(GstElement) pipeline =
      parse_pipeline("filesrc location=%s ! wavparse ! %s ! identlog ! fakesink name=sink", path,
                     identifiers[__i__]);
  g_autoptr(GstPad) pad = prerolled_pad(pipeline);
  gint64 bytes = 0;
  gint64 time = 0;
  fail_unless(gst_pad_peer_query_duration(pad, GST_FORMAT_BYTES, &bytes));
  assert_equals_int64(bytes, 4000);
  fail_unless(gst_pad_peer_query_convert(pad, GST_FORMAT_BYTES, 2000, GST_FORMAT_TIME, &time));
  assert_equals_int64(time, GST_SECOND / 2);
  const gboolean placed = gst_pad_peer_query_position(pad, GST_FORMAT_TIME, &time);
  assert_equals_int(gst_pad_peer_query_position(pad, GST_FORMAT_BYTES, &bytes), placed);
  assert_equals_int64(bytes, placed ? 4 * (time / GST_MSECOND) : -1);
  gst_element_set_state(pipeline, GST_STATE_NULL);
}
GST_END_TEST

GST_START_TEST(the_source_starts_a_group_and_converts) {
  g_autoptr(GstElement) pipeline =
      parse_pipeline("identtestsrc ! %s fakesink name=sink", __i__ ? "rlsident ! identlog !" : "");
  g_autoptr(GstPad) pad = prerolled_pad(pipeline);
  g_autoptr(GstEvent) start = gst_pad_get_sticky_event(pad, GST_EVENT_STREAM_START, 0);
  guint group = 0;
  fail_unless(gst_event_parse_group_id(start, &group));
  gint64 bytes = 0;
  fail_unless(
      gst_pad_peer_query_convert(pad, GST_FORMAT_TIME, GST_SECOND, GST_FORMAT_BYTES, &bytes));
  assert_equals_int64(bytes, 48000 * sizeof(gdouble) * (__i__ ? 1 : 2));
  gint64 time = 0;
  fail_unless(gst_pad_peer_query_position(pad, GST_FORMAT_TIME, &time));
  fail_unless(gst_pad_peer_query_position(pad, GST_FORMAT_DEFAULT, &bytes));
  assert_equals_int64(bytes, gst_util_uint64_scale_round(time, 48000, GST_SECOND));
  gst_element_set_state(pipeline, GST_STATE_NULL);
}
GST_END_TEST

/* A program that overlooks the error, as gst-launch can, still sees the end. */
GST_START_TEST(an_error_while_prerolling_ends_the_pipeline) {
  g_autoptr(GstElement) pipeline = parse_pipeline("audiotestsrc ! rlsident ! fakesink");
  g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
  gst_element_set_state(pipeline, GST_STATE_PAUSED);
  const GstMessageType order[] = {GST_MESSAGE_ERROR, GST_MESSAGE_EOS};
  for (guint i = 0; i < G_N_ELEMENTS(order); i++) {
    g_autoptr(GstMessage) message =
        gst_bus_timed_pop_filtered(bus, GST_CLOCK_TIME_NONE, GST_MESSAGE_ERROR | GST_MESSAGE_EOS);
    assert_equals_int(GST_MESSAGE_TYPE(message), order[i]);
  }
  gst_element_set_state(pipeline, GST_STATE_NULL);
}
GST_END_TEST

/* Either side of each limit: {targets, taps, whether it is packed}. */
static const guint sizes[][3] = {
    {1, 4096, FALSE}, {32, 4096, FALSE}, {33, 4096, TRUE}, {1, 4097, TRUE}};

GST_START_TEST(only_very_large_arrays_are_packed) {
  const sysident_model model = {
      .modes = 1, .targets = sizes[__i__][0], .regressors = sizes[__i__][1]};
  g_autofree gdouble *values = g_new0(gdouble, (gsize)model.targets * model.regressors);
  sysident_model filled = model;
  filled.coefficients = filled.noise = values;
  g_autoptr(GstStructure) report = gst_structure_new_empty("report");
  gst_sysident_report_set_model(report, &filled, FALSE);
  assert_equals_int(gst_structure_has_field_typed(report, "coefficients", G_TYPE_BYTES),
                    sizes[__i__][2]);
  fail_unless(gst_structure_has_field_typed(report, "noise-rms", GST_TYPE_ARRAY));
}
GST_END_TEST

/* 300 targets of 450 regressors go through a report, a file and model-location. */
GST_START_TEST(a_packed_model_is_stored_and_loaded) {
  enum {
    TARGETS = 300,
    TAPS = 450,
    FRAMES = TAPS + 50
  };
  g_autofree gchar *path = scratch_path("model.jsonl");
  g_autoptr(GString) launch = g_string_new(NULL);
  g_string_printf(launch, "%s taps=%d input-channels=\"<0>\" output-channels=\"<1",
                  __i__ ? "jmlsident modes=1" : "rlsident", TAPS);
  for (guint channel = 2; channel <= TARGETS; channel++)
    g_string_append_printf(launch, ",%u", channel);
  g_string_append_printf(launch, ">\" ! identlog location=%s", path);
  g_autofree gdouble *frames = simulate(SI_PLANT_FIR, (gsize)FRAMES * (TARGETS + 1));
  g_autoptr(GstHarness) harness = harness_new(launch->str, DOUBLES, TEST_RATE, TARGETS + 1);
  push_frames(harness, frames, 0, FRAMES, FRAMES);
  g_autoptr(Posted) posted = finish(harness);
  fail_unless(gst_structure_has_field_typed(posted_report(posted, -1), "std-errors", G_TYPE_BYTES));

  g_string_printf(launch, "%s adapt=false model-location=%s", identifiers[__i__], path);
  g_autoptr(GstHarness) frozen = harness_new(launch->str, DOUBLES, TEST_RATE, TARGETS + 1);
  g_autoptr(Posted) again = finish(frozen);
  g_autoptr(GstSysidentModel) fit = gst_sysident_model_from_report(posted_report(posted, -1), NULL);
  g_autoptr(GstSysidentModel) back = gst_sysident_model_from_report(posted_report(again, -1), NULL);
  fail_unless(fit->model.coefficients[(gsize)(TARGETS - 1) * TAPS] != 0);
  assert_close(back->model.coefficients, fit->model.coefficients, (gsize)TARGETS * TAPS, 0);
}
GST_END_TEST

static Suite *conduct_suite(void) {
  Suite *suite = suite_create("conduct");
  TCase *tests = tcase_create("general");
  suite_add_tcase(suite, tests);
  tcase_add_test(tests, each_element_logs_in_its_own_category);
  tcase_add_loop_test(tests, bytes_are_those_of_the_output, 0, IDENTIFIERS);
  tcase_add_loop_test(tests, the_source_starts_a_group_and_converts, 0, 2);
  tcase_add_test(tests, an_error_while_prerolling_ends_the_pipeline);
  tcase_add_loop_test(tests, only_very_large_arrays_are_packed, 0, G_N_ELEMENTS(sizes));
  tcase_add_loop_test(tests, a_packed_model_is_stored_and_loaded, 0, IDENTIFIERS);
  return suite;
}

GST_CHECK_MAIN(conduct)
