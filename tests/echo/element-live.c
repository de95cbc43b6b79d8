/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* rlsecho with a live reference that misbehaves, and with other threads at work on it. */
#include "rig.h"

#include "gstechotimeline.h"

#define STRESS_US 300000

static void push_unaccompanied(Rig *rig, gsize start, gsize end) {
  push_frames(rig->microphone, rig->heard.frames, start, end - start, TEN_MS);
}

/* The output must be that of a reference which is silent from `start` to `end`: so no click. */
static Posted *finish_with_hole(Rig *rig, gsize start, gsize end, gsize length) {
  g_autoptr(GArray) output = rig_finish(rig);
  scale_by(stream_part(rig->scene.far, start, end), 0);
  assert_as_library(output, rig->scene.far, stream_part(rig->heard, 0, length));
  Posted *posted = harness_posted(rig->microphone);
  fail_unless_equals_uint64(report_count(posted_report(posted, -1), "reference-missing"),
                            end - start);
  return posted;
}

GST_START_TEST(a_reference_that_starts_late_or_stalls_is_counted) {
  g_auto(Rig) rig = rig_new_live("", TRUE);
  const gsize start = SECONDS(__i__);
  rig_push(&rig, 0, start);
  push_unaccompanied(&rig, start, start + SECONDS(0.5));
  rig_push(&rig, start + SECONDS(0.5), SECONDS(3));
  g_autoptr(Posted) posted = finish_with_hole(&rig, start, start + SECONDS(0.5), SECONDS(3));
  fail_unless_equals_int(posted->warnings->len, 0);
}
GST_END_TEST

GST_START_TEST(a_reference_that_stays_away_gets_one_warning) {
  g_auto(Rig) rig = rig_new_live("", TRUE);
  rig_push(&rig, 0, SECONDS(1));
  push_unaccompanied(&rig, SECONDS(1), SECONDS(5.5));
  g_autoptr(Posted) posted = finish_with_hole(&rig, SECONDS(1), SECONDS(5.5), SECONDS(5.5));
  assert_one_warning(posted, "raise the latency property");
}
GST_END_TEST

GST_START_TEST(a_reference_that_ends_may_start_again) {
  g_auto(Rig) rig = rig_new_live("", TRUE);
  rig_push(&rig, 0, SECONDS(1));
  gst_harness_push_event(rig.reference, gst_event_new_eos());
  push_frames(rig.microphone, rig.heard.frames, SECONDS(1), SECONDS(3), TEN_MS);
  gst_harness_push_event(rig.reference, gst_event_new_stream_start("again"));
  gst_harness_set_src_caps(rig.reference, gst_sysident_caps_new(GST_AUDIO_FORMAT_F64, RATE, 1));
  rig_push(&rig, SECONDS(4), SECONDS(5));
  g_autoptr(Posted) posted = finish_with_hole(&rig, SECONDS(1), SECONDS(4), SECONDS(5));
  assert_one_warning(posted, "It has ended");
}
GST_END_TEST

/* With exact timestamps, and with 1 ms and 2 ms of jitter on both streams. No DISCONT is set. */
GST_START_TEST(a_lost_buffer_is_told_from_jitter) {
  g_auto(Rig) rig = rig_new_live("", TRUE);
  si_random random = {1};
  const gsize lost = SECONDS(1.5);
  for (gsize at = 0; at < SECONDS(3); at += TEN_MS) {
    GstBuffer *pair[] = {buffer_of(rig.scene.far, at, TEN_MS), buffer_of(rig.heard, at, TEN_MS)};
    for (gsize i = 0; at > 0 && i < G_N_ELEMENTS(pair); i++)
      GST_BUFFER_PTS(pair[i]) +=
          llround((2 * si_random_uniform(&random) - 1) * __i__ * (gdouble)GST_MSECOND);
    if (at == lost)
      gst_buffer_unref(pair[0]);
    else
      gst_harness_push(rig.reference, pair[0]);
    gst_harness_push(rig.microphone, pair[1]);
  }
  posted_free(finish_with_hole(&rig, lost, lost + TEN_MS, SECONDS(3)));
}
GST_END_TEST

GST_START_TEST(heavy_jitter_moves_no_buffer) {
  static const gint64 reaches[] = {1, 16, 48, 80, 160};
  for (gsize i = 0; i < G_N_ELEMENTS(reaches); i++) {
    GstEchoTimeline timeline = {0};
    si_random random = {i};
    gint64 start = 0;
    guint moved = 0;
    for (gint64 buffer = 0; buffer < 60000; buffer++) {
      const gint64 jitter = si_random_below(&random, 2 * reaches[i] + 1) - reaches[i];
      const gint64 at = buffer * TEN_MS;
      const gint64 place = gst_echo_timeline_place(&timeline, RATE, at + jitter, TEN_MS, FALSE);
      start = buffer < 20 ? place - at : start;
      moved += place - at != start;
    }
    fail_unless(moved == 0 && ABS(start) <= 2 * reaches[i], "jitter of %d frames moves %u buffers",
                (gint)reaches[i], moved);
  }
}
GST_END_TEST

GST_START_TEST(timestamps_of_another_clock_are_followed) {
  GstEchoTimeline timeline = {0};
  guint jumps = 0;
  gint64 furthest = 0;
  for (gint64 at = 0; at < 3600L * RATE; at += TEN_MS) {
    const gint64 stamp = at + at / 10000;
    const gint64 next = timeline.next;
    const gint64 place = gst_echo_timeline_place(&timeline, RATE, stamp, TEN_MS, FALSE);
    jumps += place != next;
    furthest = MAX(furthest, ABS(place + timeline.drift - stamp));
  }
  fail_unless(jumps == 0 && furthest < 25 * RATE / 1000);
}
GST_END_TEST

/* The timestamps gain 1 ms on each buffer. */
GST_START_TEST(a_played_stream_is_placed_as_its_sink_plays_it) {
  GstEchoTimeline timeline = {.sink = {0.04, 1, 0.2}};
  for (gint64 buffer = 0; buffer < 131; buffer++)
    fail_unless_equals_int64(gst_echo_timeline_place(&timeline, RATE, buffer * 176, TEN_MS, FALSE),
                             buffer * TEN_MS);
  const gint64 stamp = 131L * 176;
  fail_unless_equals_int64(gst_echo_timeline_place(&timeline, RATE, stamp, TEN_MS, FALSE), stamp);
  fail_unless_equals_int64(gst_echo_timeline_place(&timeline, RATE, stamp + 163, TEN_MS, TRUE),
                           stamp + 163);
}
GST_END_TEST

GST_START_TEST(a_stalled_microphone_does_not_hold_up_the_loudspeaker) {
  g_auto(Rig) rig = rig_new_live("", TRUE);
  for (gsize at = 0; at < SECONDS(6); at += TEN_MS) {
    gst_harness_set_time(rig.microphone, at * GST_SECOND / RATE);
    fail_unless_equals_int(push_frames(rig.reference, rig.scene.far.frames, at, TEN_MS, TEN_MS),
                           GST_FLOW_OK);
  }
}
GST_END_TEST

GST_START_TEST(the_latency_is_the_microphones_own) {
  g_auto(Rig) rig = rig_new_live("", TRUE);
  gst_harness_set_upstream_latency(rig.microphone, 10 * GST_MSECOND);
  gst_harness_set_upstream_latency(rig.reference, 30 * GST_MSECOND);
  fail_unless_equals_uint64(gst_harness_query_latency(rig.microphone), 26 * GST_MSECOND);
  g_object_set(rig.microphone->element, "latency", 5 * GST_MSECOND, NULL);
  fail_unless_equals_uint64(gst_harness_query_latency(rig.microphone), 31 * GST_MSECOND);
  rig_push(&rig, 0, 1000);
  g_autoptr(GArray) output = pull_doubles(rig.microphone);
  fail_unless_equals_int(output->len, 1000 - LATENCY);
}
GST_END_TEST

static GstHarnessThread *stress_property(GstHarness *harness, const gchar *name, GType type,
                                         const gchar *text) {
  g_auto(GValue) value = G_VALUE_INIT;
  fail_unless(gst_value_deserialize(g_value_init(&value, type), text));
  return gst_harness_stress_property_start_full(harness, name, &value, 200);
}

GST_START_TEST(buffers_properties_and_states_may_race) {
  g_auto(Rig) rig = (__i__ / 2 ? rig_new : rig_new_live)("", TRUE);
  const gboolean restarts = __i__ % 2;
  GstHarness *harness = rig.microphone;
  gst_harness_use_systemclock(harness);
  g_autoptr(GstCaps) caps = gst_sysident_caps_new(GST_AUDIO_FORMAT_F64, RATE, 1);
  g_autoptr(GstBuffer) heard = buffer_from_doubles(GST_AUDIO_FORMAT_F64, rig.heard.frames, 1000);
  g_autoptr(GstBuffer) far = buffer_from_doubles(GST_AUDIO_FORMAT_F64, rig.scene.far.frames, 1000);
  Pusher microphone = {.harness = harness, .buffer = heard};
  Pusher reference = {.harness = rig.reference, .buffer = far};
  GstHarnessThread *threads[] = {
      stress_push(&microphone, caps, GST_FORMAT_TIME, 200),
      stress_push(&reference, caps, GST_FORMAT_TIME, 200),
      stress_property(harness, "suppression", G_TYPE_DOUBLE, "0.5"),
      stress_property(harness, "report-every", G_TYPE_UINT, "300"),
      stress_property(harness, "tail", G_TYPE_UINT, "64"),
      restarts ? stress_states(harness, 5000) : NULL,
  };
  g_usleep(STRESS_US);
  while (!restarts && gst_harness_buffers_received(harness) == 0)
    g_usleep(STRESS_US);
  if (restarts)
    gst_harness_stress_thread_stop(threads[G_N_ELEMENTS(threads) - 1]);
  gst_element_set_state(harness->element, GST_STATE_READY);
  for (gsize i = 0; i + 1 < G_N_ELEMENTS(threads); i++)
    gst_harness_stress_thread_stop(threads[i]);
  g_autoptr(Posted) posted = harness_posted(harness);
  fail_unless_equals_int(posted->errors->len, 0);
}
GST_END_TEST

GST_START_TEST(a_probe_and_its_canceller_may_restart_at_any_time) {
  g_auto(Rig) rig = rig_new_live("probe=speaker", TRUE);
  g_autoptr(GstHarness) probe =
      harness_new("rlsechoprobe name=speaker", GST_AUDIO_FORMAT_F64, RATE / 2, 1);
  gst_harness_set_drop_buffers(probe, TRUE);
  g_autoptr(GstCaps) caps = gst_sysident_caps_new(GST_AUDIO_FORMAT_F64, RATE, 1);
  g_autoptr(GstCaps) other = gst_sysident_caps_new(GST_AUDIO_FORMAT_F64, RATE / 2, 2);
  g_autoptr(GstBuffer) buffer = buffer_from_doubles(GST_AUDIO_FORMAT_F64, rig.heard.frames, 1000);
  Pusher microphone = {.harness = rig.microphone, .buffer = buffer};
  Pusher speaker = {.harness = probe, .buffer = buffer};
  GstHarnessThread *threads[] = {
      stress_push(&microphone, caps, GST_FORMAT_TIME, 200),
      stress_push(&speaker, other, GST_FORMAT_TIME, 200),
      stress_states(rig.microphone, 20000),
      stress_states(probe, 7000),
  };
  g_usleep(STRESS_US);
  for (gsize i = G_N_ELEMENTS(threads); i-- > 0;)
    gst_harness_stress_thread_stop(threads[i]);
  g_autoptr(Posted) posted = harness_posted(rig.microphone);
  fail_unless_equals_int(posted->errors->len, 0);
}
GST_END_TEST

static Suite *live_suite(void) {
  Suite *suite = suite_create("rlsecho-live");
  TCase *tests = add_case(suite);
  tcase_add_loop_test(tests, a_reference_that_starts_late_or_stalls_is_counted, 0, 2);
  tcase_add_test(tests, a_reference_that_stays_away_gets_one_warning);
  tcase_add_test(tests, a_reference_that_ends_may_start_again);
  tcase_add_loop_test(tests, a_lost_buffer_is_told_from_jitter, 0, 3);
  tcase_add_test(tests, heavy_jitter_moves_no_buffer);
  tcase_add_test(tests, timestamps_of_another_clock_are_followed);
  tcase_add_test(tests, a_played_stream_is_placed_as_its_sink_plays_it);
  tcase_add_test(tests, a_stalled_microphone_does_not_hold_up_the_loudspeaker);
  tcase_add_test(tests, the_latency_is_the_microphones_own);
  tcase_add_loop_test(tests, buffers_properties_and_states_may_race, 0, 4);
  tcase_add_test(tests, a_probe_and_its_canceller_may_restart_at_any_time);
  return suite;
}

GST_CHECK_MAIN(live)
