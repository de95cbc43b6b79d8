/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* csvparse as an element: time, events, seeks, states and threads. forms.c has what it reads. */
#include "gstsysidentnames.h"
#include "gstsysidentreport.h"
#include "streams.h"

enum {
  RAMP_ROWS = 20000,
  RAMP_RATE = 300, /* whose frames are no whole number of nanoseconds */
};

static void send_segment(GstHarness *harness, guint64 start) {
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_BYTES);
  segment.start = start;
  fail_unless(gst_harness_push_event(harness, gst_event_new_segment(&segment)));
}

/* The caps that the harness sends are ignored, like any others. */
static GstHarness *text_harness(const gchar *launch) {
  return harness_new(launch, GST_AUDIO_FORMAT_S16, 1, 1);
}

static GstFlowReturn push_text(GstHarness *harness, const gchar *text) {
  return gst_harness_push(harness,
                          *text ? gst_buffer_new_memdup(text, strlen(text)) : gst_buffer_new());
}

static void end_text(GstHarness *harness) {
  fail_unless(gst_harness_push_event(harness, gst_event_new_eos()));
}

static void flush(GstHarness *harness) {
  fail_unless(gst_harness_push_event(harness, gst_event_new_flush_start()));
  fail_unless(gst_harness_push_event(harness, gst_event_new_flush_stop(TRUE)));
}

static void assert_ramp(const GArray *values, guint first, guint end) {
  ck_assert_uint_eq(values->len, end - first);
  for (guint i = first; i < end; i++)
    if (g_array_index(values, gdouble, i - first) != i)
      ck_abort_msg("%u came as %g", i, g_array_index(values, gdouble, i - first));
}

static void assert_pulls_ramp(GstHarness *harness, guint first, guint end) {
  g_autoptr(GArray) values = pull_doubles(harness);
  assert_ramp(values, first, end);
}

static GString *ramp_text(guint rows) {
  GString *text = g_string_new("n\n");
  for (guint i = 0; i < rows; i++)
    g_string_append_printf(text, "%u\n", i);
  return text;
}

GST_START_TEST(rows_get_caps_names_and_times) {
  g_autoptr(GstHarness) harness = text_harness("csvparse rate=3");
  ck_assert_int_eq(push_text(harness, "a,b,c\n1,2,3\n4,5,6"), GST_FLOW_OK);
  end_text(harness);
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(harness->sinkpad);
  g_autoptr(GstCaps) expected = gst_sysident_caps_new(GST_AUDIO_FORMAT_F64, 3, 3);
  fail_unless(gst_caps_is_equal(caps, expected));
  g_auto(GStrv) names = gst_sysident_names_get(harness->sinkpad, 3);
  ck_assert_str_eq(names[2], "c");
  g_autoptr(GstBuffer) buffer = gst_harness_pull(harness);
  ck_assert_uint_eq(GST_BUFFER_PTS(buffer), 0);
  ck_assert_uint_eq(GST_BUFFER_DURATION(buffer), 666666667);
  ck_assert_uint_eq(GST_BUFFER_OFFSET_END(buffer), 2);
  fail_unless(GST_BUFFER_IS_DISCONT(buffer));
  g_autoptr(GstEvent) start = gst_pad_get_sticky_event(harness->sinkpad, GST_EVENT_STREAM_START, 0);
  fail_unless(gst_event_parse_group_id(start, &(guint){0}));
}
GST_END_TEST

GST_START_TEST(the_time_column_cuts_buffers_or_is_a_channel) {
  g_autoptr(GstHarness) harness = text_harness(__i__ ? "csvparse emit-time=true" : "csvparse");
  push_text(harness, "Time (ms),n\n0,0\n500,1\n1000,2\n2500,3\n");
  end_text(harness);
  g_autoptr(GstEvent) names =
      gst_pad_get_sticky_event(harness->sinkpad, GST_EVENT_CUSTOM_DOWNSTREAM_STICKY, 0);
  g_autoptr(GstStructure) time = gst_structure_from_string(
      "GstSysidentChannelNames, time-column=\"Time (ms)\", time-is-seconds=true, sample-period=0.5",
      NULL);
  fail_unless(gst_structure_is_subset(gst_event_get_structure(names), time));
  g_autoptr(Posted) posted = harness_posted(harness);
  ck_assert_uint_eq(posted->warnings->len, !__i__);
  ck_assert_uint_eq(gst_harness_buffers_in_queue(harness), __i__ ? 1 : 2);
  if (__i__) {
    g_autoptr(GArray) values = pull_doubles(harness);
    ck_assert_uint_eq(values->len, 12);
    fail_unless(g_array_index(values, gdouble, 11) == 2.5);
    return;
  }
  gst_buffer_unref(gst_harness_pull(harness));
  g_autoptr(GstBuffer) after_gap = gst_harness_pull(harness);
  fail_unless(GST_BUFFER_IS_DISCONT(after_gap));
  ck_assert_uint_eq(GST_BUFFER_OFFSET(after_gap), 3);
}
GST_END_TEST

GST_START_TEST(a_slow_pipe_gets_each_row_at_once) {
  g_autoptr(GstHarness) harness = text_harness("csvparse");
  push_text(harness, "when,n\n");
  for (guint i = 0; i < 20; i++) {
    g_autofree gchar *row = g_strdup_printf("12:00:%02u,%u\r", i, i);
    ck_assert_int_eq(push_text(harness, row), GST_FLOW_OK);
    fail_unless(gst_harness_push_event(harness, gst_event_new_gap(0, GST_SECOND)));
    ck_assert_int_eq(push_text(harness, ""), GST_FLOW_OK);
    if (i >= 6)
      assert_pulls_ramp(harness, i == 6 ? 0 : i, i + 1);
    push_text(harness, "\n");
  }
}
GST_END_TEST

GST_START_TEST(a_huge_buffer_leaves_in_small_ones) {
  g_autoptr(GstHarness) harness = text_harness("csvparse rate=300");
  g_autoptr(GString) text = ramp_text(RAMP_ROWS);
  push_text(harness, text->str);
  GstClockTime time = 0;
  guint64 frames = 0;
  for (GstBuffer *buffer; (buffer = gst_harness_try_pull(harness)); gst_buffer_unref(buffer)) {
    ck_assert_uint_le(gst_buffer_get_size(buffer), 1 << 16);
    ck_assert_uint_eq(GST_BUFFER_PTS(buffer), time);
    ck_assert_int_eq(GST_BUFFER_IS_DISCONT(buffer), frames == 0);
    time += GST_BUFFER_DURATION(buffer);
    frames += gst_buffer_get_size(buffer) / sizeof(gdouble);
  }
  ck_assert_uint_eq(frames, RAMP_ROWS);
}
GST_END_TEST

GST_START_TEST(a_fault_is_one_error_after_the_good_rows) {
  g_autoptr(GstHarness) harness = text_harness("csvparse");
  ck_assert_int_eq(push_text(harness, "n\n0\n1\n2\n3\n4\n5\n6\n7\nx\n8\n"),
                   GST_SYSIDENT_FLOW_AFTER_ERROR);
  ck_assert_int_eq(push_text(harness, "9\n"), GST_SYSIDENT_FLOW_AFTER_ERROR);
  end_text(harness);
  assert_pulls_ramp(harness, 0, 8);
  g_autoptr(Posted) posted = harness_posted(harness);
  assert_one_error(posted, "Line 10: \"x\"");
}
GST_END_TEST

GST_START_TEST(no_input_is_an_error) {
  g_autoptr(Posted) posted = run_pipeline("fakesrc num-buffers=0 ! csvparse ! fakesink");
  assert_one_error(posted, "empty");
}
GST_END_TEST

GST_START_TEST(an_endless_line_is_refused) {
  g_autoptr(Posted) posted = run_pipeline("filesrc location=/dev/zero ! csvparse ! fakesink");
  assert_one_error(posted, "Line 1: the line is longer");
}
GST_END_TEST

GST_START_TEST(refused_caps_are_explained) {
  g_autofree gchar *path = scratch_path("two.csv");
  fail_unless(g_file_set_contents(path, "1 2\n", -1, NULL));
  g_autoptr(Posted) posted =
      run_pipeline("filesrc location=%s ! csvparse ! audio/x-raw,channels=3 ! fakesink", path);
  assert_one_error(posted, "2 channels");
}
GST_END_TEST

GST_START_TEST(a_flush_starts_the_text_again) {
  g_autoptr(GstHarness) harness = text_harness("csvparse");
  push_text(harness, "a,b\n0,1\n2,3\n4,5\n6,7\n8,9\n10,11\n12,13\n77");
  assert_pulls_ramp(harness, 0, 14);
  flush(harness);
  send_segment(harness, 0);
  push_text(harness, "0;1;2\n");
  end_text(harness);
  fail_unless(gst_sysident_names_get(harness->sinkpad, 2) == NULL);
  assert_pulls_ramp(harness, 0, 3);
}
GST_END_TEST

GST_START_TEST(a_jump_into_the_text_is_refused) {
  g_autoptr(GstHarness) harness = text_harness("csvparse");
  flush(harness);
  send_segment(harness, 5);
  ck_assert_int_eq(push_text(harness, "25\n3\n"), GST_SYSIDENT_FLOW_AFTER_ERROR);
  g_autoptr(Posted) posted = harness_posted(harness);
  assert_one_error(posted, "Seek in time");
}
GST_END_TEST

GST_START_TEST(each_stream_has_its_own_header) {
  g_autoptr(GstHarness) harness = text_harness("csvparse columns=u,y");
  push_text(harness, "u,y\n0,1");
  fail_unless(gst_harness_push_event(harness, gst_event_new_stream_start("second")));
  send_segment(harness, 0);
  g_object_set(harness->element, "columns", "none", NULL); /* too late to matter */
  push_text(harness, "y;u\n3;2\n");
  end_text(harness);
  assert_pulls_ramp(harness, 0, 4);
}
GST_END_TEST

static void keep_values(GstElement *sink G_GNUC_UNUSED, GstBuffer *buffer, GstPad *pad,
                        GArray *values) {
  GstMapInfo map;
  fail_unless(gst_buffer_map(buffer, &map, GST_MAP_READ));
  const gdouble first = *(gdouble *)map.data;
  ck_assert_uint_eq(GST_BUFFER_PTS(buffer),
                    gst_util_uint64_scale_round((guint64)first, GST_SECOND, RAMP_RATE));
  g_autoptr(GstEvent) event = gst_pad_get_sticky_event(pad, GST_EVENT_SEGMENT, 0);
  const GstSegment *segment;
  gst_event_parse_segment(event, &segment);
  ck_assert_uint_ge(GST_BUFFER_PTS(buffer), segment->start);
  g_array_append_vals(values, map.data, map.size / sizeof(gdouble));
  gst_buffer_unmap(buffer, &map);
}

static GstElement *ramp_pipeline(GArray *values) {
  g_autofree gchar *path = scratch_path("ramp.csv");
  g_autoptr(GString) text = ramp_text(RAMP_ROWS);
  fail_unless(g_file_set_contents(path, text->str, -1, NULL));
  GstElement *pipeline = parse_pipeline(
      "filesrc location=%s ! csvparse rate=%d ! fakesink name=sink signal-handoffs=true", path,
      RAMP_RATE);
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "sink");
  g_signal_connect(sink, "handoff", G_CALLBACK(keep_values), values);
  return pipeline;
}

static void pause_pipeline(GstElement *pipeline) {
  gst_element_set_state(pipeline, GST_STATE_PAUSED);
  ck_assert_int_eq(gst_element_get_state(pipeline, NULL, NULL, GST_CLOCK_TIME_NONE),
                   GST_STATE_CHANGE_SUCCESS);
}

static gboolean seek(GstElement *pipeline, GstSeekFlags flags, gint64 start, gint64 stop) {
  return gst_element_seek(pipeline, 1, GST_FORMAT_TIME, flags, GST_SEEK_TYPE_SET, start,
                          GST_SEEK_TYPE_SET, stop);
}

GST_START_TEST(a_flushing_seek_is_exact) {
  static const struct {
    gint64 start, stop;
    guint first, end;
  } seeks[] = {{10 * GST_SECOND + 1, -1, 3001, RAMP_ROWS},
               {GST_SECOND, 2 * GST_SECOND, 300, 600},
               {1000 * GST_SECOND, -1, 0, 0}};
  g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(gdouble));
  g_autoptr(GstElement) pipeline = ramp_pipeline(values);
  pause_pipeline(pipeline);
  fail_if(gst_element_seek_simple(pipeline, GST_FORMAT_BYTES, GST_SEEK_FLAG_FLUSH, 10));
  fail_unless(seek(pipeline, GST_SEEK_FLAG_FLUSH, seeks[__i__].start, seeks[__i__].stop));
  g_autoptr(Posted) posted = play_pipeline(pipeline);
  ck_assert_uint_eq(posted->errors->len, 0);
  assert_ramp(values, seeks[__i__].first, seeks[__i__].end);

  g_array_set_size(values, 0);
  posted_free(play_pipeline(pipeline));
  assert_ramp(values, 0, RAMP_ROWS);
}
GST_END_TEST

GST_START_TEST(queries_describe_the_frames) {
  g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(gdouble));
  g_autoptr(GstElement) pipeline = ramp_pipeline(values);
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "sink");
  g_autoptr(GstPad) pad = gst_element_get_static_pad(sink, "sink");
  pause_pipeline(pipeline);
  g_autoptr(GstSample) sample = NULL;
  g_object_get(sink, "last-sample", &sample, NULL);
  gint64 bytes = 0;
  fail_unless(gst_pad_peer_query_position(pad, GST_FORMAT_BYTES, &bytes));
  ck_assert_int_eq(bytes, gst_buffer_get_size(gst_sample_get_buffer(sample)));
  fail_unless(
      gst_pad_peer_query_convert(pad, GST_FORMAT_TIME, GST_SECOND, GST_FORMAT_BYTES, &bytes));
  ck_assert_int_eq(bytes, RAMP_RATE * sizeof(gdouble));
  fail_if(gst_pad_peer_query_duration(pad, GST_FORMAT_BYTES, &bytes));
  for (int in_time = 0; in_time < 2; in_time++) {
    g_autoptr(GstQuery) query = gst_query_new_seeking(in_time ? GST_FORMAT_TIME : GST_FORMAT_BYTES);
    gboolean seekable = !in_time;
    fail_unless(gst_pad_peer_query(pad, query));
    gst_query_parse_seeking(query, NULL, &seekable, NULL, NULL);
    ck_assert_int_eq(seekable, in_time);
  }
  gst_element_set_state(pipeline, GST_STATE_NULL);
}
GST_END_TEST

GST_START_TEST(segment_seeks_join_up) {
  g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(gdouble));
  g_autoptr(GstElement) pipeline = ramp_pipeline(values);
  g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
  pause_pipeline(pipeline);
  fail_unless(seek(pipeline, GST_SEEK_FLAG_FLUSH | GST_SEEK_FLAG_SEGMENT, 0, 5 * GST_SECOND));
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  g_autoptr(GstMessage) done = gst_bus_timed_pop_filtered(
      bus, GST_CLOCK_TIME_NONE, GST_MESSAGE_SEGMENT_DONE | GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
  ck_assert_int_eq(GST_MESSAGE_TYPE(done), GST_MESSAGE_SEGMENT_DONE);
  fail_unless(seek(pipeline, GST_SEEK_FLAG_NONE, 5 * GST_SECOND, -1));
  posted_free(play_pipeline(pipeline));
  assert_ramp(values, 0, RAMP_ROWS);
}
GST_END_TEST

GST_START_TEST(buffers_properties_and_states_at_once) {
  g_autoptr(GstHarness) harness = text_harness("csvparse ! csvenc");
  g_autoptr(GstElement) parse = gst_harness_find_element(harness, "csvparse");
  g_autoptr(GstCaps) caps = gst_caps_new_empty_simple("text/csv");
  g_autoptr(GstBuffer) rows = gst_buffer_new_memdup("1.5,2\n3,4\n", 10);
  Pusher source = {.harness = harness, .buffer = rows};
  gst_harness_set_drop_buffers(harness, TRUE);
  GstHarnessThread *pusher = stress_push(&source, caps, GST_FORMAT_BYTES, 10);
  for (guint i = 0; gst_harness_buffers_received(harness) < 200 || i < 200; i++) {
    g_object_set(parse, "columns", i % 2 ? "#1" : NULL, "rate", i + 1, NULL);
    g_usleep(200);
  }
  GstHarnessThread *changer = stress_states(harness, 100);
  for (guint i = 0; i < 500; i++) {
    g_object_set(parse, "missing", "x", NULL);
    gst_element_query_position(parse, GST_FORMAT_TIME, NULL);
    g_usleep(200);
  }
  gst_harness_stress_thread_stop(changer);
  gst_harness_stress_thread_stop(pusher);
  g_autoptr(Posted) posted = harness_posted(harness);
  ck_assert_uint_eq(posted->errors->len, 0);
}
GST_END_TEST

static Suite *csvparse_suite(void) {
  Suite *suite = suite_create("csvparse");
  TCase *cases = tcase_create("general");
  suite_add_tcase(suite, cases);
  tcase_add_test(cases, rows_get_caps_names_and_times);
  tcase_add_loop_test(cases, the_time_column_cuts_buffers_or_is_a_channel, 0, 2);
  tcase_add_test(cases, a_slow_pipe_gets_each_row_at_once);
  tcase_add_test(cases, a_huge_buffer_leaves_in_small_ones);
  tcase_add_test(cases, a_fault_is_one_error_after_the_good_rows);
  tcase_add_test(cases, no_input_is_an_error);
  tcase_add_test(cases, an_endless_line_is_refused);
  tcase_add_test(cases, refused_caps_are_explained);
  tcase_add_test(cases, a_flush_starts_the_text_again);
  tcase_add_test(cases, a_jump_into_the_text_is_refused);
  tcase_add_test(cases, each_stream_has_its_own_header);
  tcase_add_loop_test(cases, a_flushing_seek_is_exact, 0, 3);
  tcase_add_test(cases, queries_describe_the_frames);
  tcase_add_test(cases, segment_seeks_join_up);
  tcase_add_test(cases, buffers_properties_and_states_at_once);
  return suite;
}

GST_CHECK_MAIN(csvparse)
