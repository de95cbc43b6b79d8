/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How identscope negotiates, stamps its frames and copes with awkward streams. */
#include "gstsysidentreport.h"
#include "scenes.h"

#define SMALL "video/x-raw,width=320,height=200"

static void push_ok(GstHarness *harness, GstBuffer *buffer) {
  ck_assert_int_eq(gst_harness_push(harness, buffer), GST_FLOW_OK);
}

static void end_with(GstHarness *harness, GstStructure *last_report) {
  if (last_report)
    gst_sysident_report_send_last(NULL, last_report, harness->srcpad, FALSE);
  ck_assert(gst_harness_push_event(harness, gst_event_new_eos()));
}

static void assert_next_frame_is(GstHarness *harness, guint number) {
  g_autoptr(GstBuffer) frame = gst_harness_try_pull(harness);
  ck_assert_msg(frame != NULL, "there is no frame for report %u", number);
  ck_assert_uint_eq(GST_BUFFER_PTS(frame), number * REPORT_DURATION);
  ck_assert_uint_eq(GST_BUFFER_DURATION(frame), REPORT_DURATION);
}

static gboolean same_pixels(GstBuffer *one, GstBuffer *other) {
  GstMapInfo map;
  ck_assert(gst_buffer_map(one, &map, GST_MAP_READ));
  const gboolean same = gst_buffer_memcmp(other, 0, map.data, map.size) == 0;
  gst_buffer_unmap(one, &map);
  return same;
}

GST_START_TEST(each_report_gives_one_frame) {
  g_autoptr(GstHarness) scope = scope_new("identscope", SMALL);
  push_ok(scope, gst_buffer_new());
  push_ok(scope, gst_buffer_new_allocate(NULL, 3, NULL));
  GstBuffer *two = buffer_with(plain_report(0));
  gst_sysident_report_send(NULL, plain_report(1), two, FALSE);
  push_ok(scope, two);
  push_ok(scope, buffer_with(plain_report(1))); /* a repeat, as from audiobuffersplit */
  ck_assert(gst_harness_push_event(scope, gst_event_new_gap(2 * REPORT_DURATION, 1)));
  GstBuffer *flagged = buffer_with(plain_report(2));
  GST_BUFFER_FLAG_SET(flagged, GST_BUFFER_FLAG_DISCONT | GST_BUFFER_FLAG_GAP);
  push_ok(scope, flagged);
  end_with(scope, plain_report(3));
  for (guint number = 0; number < 4; number++)
    assert_next_frame_is(scope, number);
  ck_assert_uint_eq(gst_harness_buffers_in_queue(scope), 0);
}
GST_END_TEST

GST_START_TEST(final_only_gives_the_last_frame_alone) {
  g_autoptr(GstHarness) every = scope_new("identscope", SMALL);
  g_autoptr(GstHarness) final = scope_new("identscope final-only=true", SMALL);
  g_autoptr(GstBuffer) last = NULL;
  for (guint number = 0; number < 3; number++) {
    gst_clear_buffer(&last);
    last = draw(every, plain_report(number));
    push_ok(final, buffer_with(plain_report(number)));
  }
  end_with(final, NULL);
  ck_assert_uint_eq(gst_harness_buffers_in_queue(final), 1);
  g_autoptr(GstBuffer) only = gst_harness_pull(final);
  ck_assert(same_pixels(only, last));
}
GST_END_TEST

GST_START_TEST(the_size_is_what_downstream_asks_for) {
  static const struct {
    const gchar *caps;
    gint width, height;
  } cases[] = {
      {"video/x-raw", 960, 600},
      {"video/x-raw,width=480", 480, 300},
      {"video/x-raw,height=100,format=RGBA,framerate=25/1", 160, 100},
      {"video/x-raw,width=1,height=1,format=RGB", 1, 1},
      {"video/x-raw,width=333,height=777,format=I420", 333, 777},
      {"video/x-raw,width=8192,height=3,format=xRGB", 8192, 3},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(GstHarness) scope = scope_new("identscope", cases[i].caps);
    g_autoptr(GstBuffer) frame = draw(scope, plain_report(0));
    const GstVideoInfo info = video_info_of(scope);
    ck_assert_int_eq(info.width, cases[i].width);
    ck_assert_int_eq(info.height, cases[i].height);
    ck_assert_uint_eq(gst_buffer_get_size(frame), info.size);
  }
}
GST_END_TEST

GST_START_TEST(caps_and_models_may_change_in_mid_stream) {
  g_autoptr(GstHarness) scope = scope_new("identscope", SMALL);
  gst_buffer_unref(draw(scope, plain_report(0)));

  g_autoptr(GstCaps) larger = gst_caps_from_string("video/x-raw,width=400,height=300");
  gst_harness_set(scope, "capsfilter", "caps", larger, NULL);
  gst_buffer_unref(draw(scope, model_report(1, 2, 1, 2, (gdouble[]){1, 2, 3, 4}, 0.1)));
  ck_assert_int_eq(video_info_of(scope).width, 400);

  gst_harness_set_src_caps(scope, gst_sysident_caps_new(GST_AUDIO_FORMAT_S16, 1, 1024));
  GstStructure *unstamped = plain_report(2);
  gst_structure_set(unstamped, "timestamp", G_TYPE_UINT64, GST_CLOCK_TIME_NONE, NULL);
  g_autoptr(GstBuffer) frame = draw(scope, unstamped);
  ck_assert(!GST_BUFFER_PTS_IS_VALID(frame));
}
GST_END_TEST

GST_START_TEST(a_flush_keeps_the_course_and_a_restart_drops_it) {
  g_autoptr(GstHarness) scope = scope_new("identscope", "video/x-raw");
  g_autoptr(GstBuffer) first = draw(scope, plain_report(0));
  g_autoptr(GstBuffer) second = draw(scope, plain_report(1));

  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(scope->srcpad);
  gst_element_set_state(scope->element, GST_STATE_NULL);
  gst_harness_play(scope);
  ck_assert(gst_harness_push_event(scope, gst_event_new_stream_start("again")));
  gst_harness_set_src_caps(scope, gst_caps_ref(caps));
  g_autoptr(GstBuffer) first_again = draw(scope, plain_report(0));
  ck_assert(same_pixels(first, first_again));

  ck_assert(gst_harness_push_event(scope, gst_event_new_flush_start()));
  ck_assert(gst_harness_push_event(scope, gst_event_new_flush_stop(TRUE)));
  gst_harness_set_src_caps(scope, gst_caps_ref(caps));
  g_autoptr(GstBuffer) second_again = draw(scope, plain_report(1));
  ck_assert(same_pixels(second, second_again));
  ck_assert(!same_pixels(first, second));
}
GST_END_TEST

GST_START_TEST(latency_is_the_length_of_a_report) {
  g_autoptr(GstHarness) scope = gst_harness_new("identscope");
  gst_harness_set_src_caps(scope, gst_sysident_caps_new(GST_AUDIO_FORMAT_F64, RATE, 1));
  gst_harness_set_upstream_latency(scope, GST_MSECOND);
  gst_buffer_unref(draw(scope, plain_report(0)));
  ck_assert_uint_eq(gst_harness_query_latency(scope), GST_MSECOND + REPORT_DURATION);
}
GST_END_TEST

GST_START_TEST(audio_with_no_reports_gets_a_warning) {
  for (guint count = 0; count < 2; count++) {
    g_autoptr(Posted) posted =
        run_pipeline("audiotestsrc num-buffers=%u ! identscope ! fakesink", count);
    ck_assert_uint_eq(posted->errors->len, 0);
    ck_assert_uint_eq(posted->warnings->len, count);
  }
}
GST_END_TEST

/* The clocked branch holds its first buffer until the scope's sink has prerolled as well. */
GST_START_TEST(a_tee_prerolls_before_the_first_report) {
  g_autoptr(Posted) posted = run_pipeline(
      "audiotestsrc num-buffers=500 ! tee name=t ! queue ! fakesink t. ! queue ! identscope ! "
      "fakesink");
  ck_assert_uint_eq(posted->errors->len, 0);
}
GST_END_TEST

GST_START_TEST(a_broken_report_is_an_error_that_names_the_field) {
  g_autoptr(GstHarness) scope = scope_new("identscope", SMALL);
  GstStructure *report = plain_report(0);
  gst_structure_set(report, "taps", G_TYPE_INT, 2, NULL);
  ck_assert_int_eq(gst_harness_push(scope, buffer_with(report)), GST_SYSIDENT_FLOW_AFTER_ERROR);
  end_with(scope, plain_report(1));
  ck_assert_uint_eq(gst_harness_buffers_in_queue(scope), 0);
  g_autoptr(Posted) posted = harness_posted(scope);
  assert_one_error(posted, "coefficients");
}
GST_END_TEST

static GstBuffer *next_buffer(gpointer counter) {
  return buffer_with(plain_report((guint)g_atomic_int_add((gint *)counter, 1)));
}

GST_START_TEST(buffers_properties_and_states_together) {
  const gint reports_wanted = 300;
  g_autoptr(GstHarness) scope = gst_harness_new("identscope");
  gst_harness_set_sink_caps_str(scope, SMALL);
  gst_harness_set_drop_buffers(scope, TRUE);
  g_autoptr(GstCaps) caps = gst_sysident_caps_new(GST_AUDIO_FORMAT_F64, RATE, 1);
  g_auto(GValue) off = G_VALUE_INIT;
  g_value_init(&off, G_TYPE_BOOLEAN);

  gint counter = 0;
  Pusher source = {.harness = scope, .make = next_buffer, .data = &counter};
  GstHarnessThread *threads[] = {
      stress_push(&source, caps, GST_FORMAT_TIME, 500),
      gst_harness_stress_property_start_full(scope, "final-only", &off, 200),
      stress_states(scope, 20000),
  };
  while (g_atomic_int_get(&counter) < reports_wanted) {
    g_object_set(scope->element, "final-only", TRUE, NULL);
    gst_harness_query_latency(scope);
    g_usleep(1000);
  }
  for (gsize i = 0; i < G_N_ELEMENTS(threads); i++)
    ck_assert_uint_gt(gst_harness_stress_thread_stop(threads[i]), 0);
}
GST_END_TEST

static Suite *streaming_suite(void) {
  Suite *suite = suite_create("streaming");
  TCase *cases = tcase_create("identscope");
  suite_add_tcase(suite, cases);
  tcase_add_test(cases, each_report_gives_one_frame);
  tcase_add_test(cases, final_only_gives_the_last_frame_alone);
  tcase_add_test(cases, the_size_is_what_downstream_asks_for);
  tcase_add_test(cases, caps_and_models_may_change_in_mid_stream);
  tcase_add_test(cases, a_flush_keeps_the_course_and_a_restart_drops_it);
  tcase_add_test(cases, latency_is_the_length_of_a_report);
  tcase_add_test(cases, audio_with_no_reports_gets_a_warning);
  tcase_add_test(cases, a_tee_prerolls_before_the_first_report);
  tcase_add_test(cases, a_broken_report_is_an_error_that_names_the_field);
  tcase_add_test(cases, buffers_properties_and_states_together);
  return suite;
}

GST_CHECK_MAIN(streaming)
