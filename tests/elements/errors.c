/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Bad settings and streams give one error that says what was found and how to mend it. */
#include "plants.h"

#include <sys/resource.h>

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED
#endif
#elif defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED
#endif

static const struct {
  const gchar *launch;
  const gchar *found;
  const gchar *cure;
} refusals[] = {
    {"audiotestsrc ! rlsident", "1 channel", "feedback"},
    {"identtestsrc ! rlsident input-channels=\"<5>\"", "channel 5", "from 0"},
    {"identtestsrc ! queue ! jmlsident output-channels=\"<-1>\"", "-1", "<0,2>"},
    {"identtestsrc ! rlsident state-channels=\"<0.5>\"", "0.5", "<0,2>"},
    {"identtestsrc ! rlsident taps=2000000", "2000000 regressors", "Lower taps"},
    {"identtestsrc ! rlsident taps=5000 engine=exact", "5000", "automatic"},
    {"identtestsrc ! rlsident engine=long feedback=2", "feedback", "engine=exact"},
    {"identtestsrc ! rlsident initial-coefficients=\"<1,1,1>\"", "3 values", "32"},
    {"identtestsrc ! rlsident initial-coefficients=\"<one>\"", "one", "<1,0.5>"},
    {"identtestsrc ! rlsident prune=true beta=5", "prune and beta", "only one"},
    {"identtestsrc ! jmlsident selection=relative-error", "relative-error", "Set modes"},
    {"identtestsrc ! jmlsident taps=4096 modes=32", "MiB", "shorter"},
    {"fakesrc sizetype=fixed ! rlsident", "no stated format", "wavparse"},
    {"identtestsrc plant=jmls taps=8", "no taps", "plant=fir"},
    {"identtestsrc ! rlsident ! identlog location=/dev/full", "No space", "another location"},
    {"identtestsrc ! rlsident ! identlog location=/dev/null/log", "/dev/null/log", "Set location"},
};

GST_START_TEST(a_pipeline_gets_one_error) {
  g_autoptr(Posted) posted = run_pipeline("%s ! fakesink", refusals[__i__].launch);
  assert_one_error(posted, refusals[__i__].found);
  assert_one_error(posted, refusals[__i__].cure);
  assert_equals_string(posted->warnings->len ? posted->warnings->pdata[0] : "", "");
}
GST_END_TEST

static const gchar *const foreign_caps[][3] = {
    {"audio/x-opus", "audio/x-opus", "decodebin"},
    {"audio/x-raw, format=S24LE, layout=interleaved, rate=8000, channels=2", "S24LE",
     "audioconvert"},
    {"audio/x-raw, format=" GST_AUDIO_NE(F32) ", layout=interleaved, rate=8000, channels=1025",
     "1025", "1024"},
    {"audio/x-raw, format=" GST_AUDIO_NE(F32) ", layout=interleaved, rate=8000, channels=1",
     "1 channel", "feedback"},
};

GST_START_TEST(caps_that_do_not_fit_are_named) {
  g_autoptr(GstHarness) harness = identifier_harness("rlsident", "");
  gst_harness_set_src_caps_str(harness, foreign_caps[__i__][0]);
  for (guint i = 0; i < 2; i++)
    fail_if(gst_harness_push(harness, gst_harness_create_buffer(harness, 64)) == GST_FLOW_OK);
  g_autoptr(Posted) posted = finish(harness);
  assert_one_error(posted, foreign_caps[__i__][1]);
  assert_one_error(posted, foreign_caps[__i__][2]);
  assert_equals_int(gst_harness_buffers_received(harness), 0);
}
GST_END_TEST

GST_START_TEST(a_refused_tuning_warns_and_plays_on) {
  g_autofree gdouble *frames = simulate_clean(400);
  g_autoptr(GstHarness) harness = identifier_harness("rlsident", "");
  for (gsize at = 0; at < 400; at += 100) {
    assert_equals_int(push_frames(harness, frames, at, 100, 100), GST_FLOW_OK);
    g_object_set(harness->element, "gamma-bar", -0.5, NULL);
  }
  g_autoptr(Posted) posted = finish(harness);
  assert_equals_int(posted->errors->len, 0);
  assert_equals_int(posted->warnings->len, 1);
  fail_unless(strstr(posted->warnings->pdata[0], "gamma-bar is -0.5"));
  assert_coefficients(posted_report(posted, -1), test_response, TEST_TAPS, 1e-6);
}
GST_END_TEST

/* No machine keeps up with a frame a nanosecond, so the warning is only a matter of time. A stream
 * that is not live gets twice as much work, and none. */
GST_START_TEST(only_a_live_stream_is_warned_of_falling_behind) {
  const gsize count = 1024;
  g_autofree gdouble *frames = simulate(SI_PLANT_FIR, count);
  g_autoptr(GstHarness) live = harness_new("rlsident taps=256", DOUBLES, GST_SECOND, 2);
  g_autoptr(GstHarness) offline = harness_new("rlsident taps=256", DOUBLES, GST_SECOND, 2);
  gst_harness_set_live(offline, FALSE);
  gst_harness_set_drop_buffers(live, TRUE);
  gst_harness_set_drop_buffers(offline, TRUE);
  guint pushes = 0;
  for (gboolean warned = FALSE; !warned; pushes++) {
    push_frames(live, frames, 0, count, count);
    g_autoptr(Posted) posted = harness_posted(live);
    warned = posted->warnings->len > 0;
    fail_if(warned && !strstr(posted->warnings->pdata[0], "256 regressors at 1000000000 Hz"));
  }
  for (guint i = 0; i < 2 * pushes; i++) {
    push_frames(live, frames, 0, count, count);
    push_frames(offline, frames, 0, count, count);
  }
  g_autoptr(Posted) again = finish(live);
  g_autoptr(Posted) never = finish(offline);
  assert_equals_int(again->warnings->len + never->warnings->len, 0);
}
GST_END_TEST

#ifndef SANITIZED /* sanitizers reserve terabytes of address space */
GST_START_TEST(an_address_space_limit_gives_an_error) {
  const rlim_t bytes = (rlim_t)600 << 20;
  fail_unless(setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes}) == 0);
  g_autoptr(Posted) posted =
      run_pipeline("identtestsrc num-buffers=1 ! jmlsident taps=2048 modes=16 ! fakesink");
  assert_one_error(posted, "Could not allocate");
}
GST_END_TEST
#endif

static Suite *errors_suite(void) {
  Suite *suite = suite_create("errors");
  TCase *tests = tcase_create("general");
  suite_add_tcase(suite, tests);
  tcase_add_loop_test(tests, a_pipeline_gets_one_error, 0, G_N_ELEMENTS(refusals));
  tcase_add_loop_test(tests, caps_that_do_not_fit_are_named, 0, G_N_ELEMENTS(foreign_caps));
  tcase_add_test(tests, a_refused_tuning_warns_and_plays_on);
  tcase_add_test(tests, only_a_live_stream_is_warned_of_falling_behind);
#ifndef SANITIZED
  tcase_add_test(tests, an_address_space_limit_gives_an_error);
#endif
  return suite;
}

GST_CHECK_MAIN(errors)
