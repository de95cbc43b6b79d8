/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Streams that break, change or end, through both identifiers. */
#include "plants.h"

#include "gstsysidentvalues.h"

enum {
  FRAMES = 1200,
  HALF = FRAMES / 2,
  BUFFER = 100,
};

#define FRAME_TIME (GST_SECOND / TEST_RATE)
#define FRAME_SIZE (2 * sizeof(gdouble))

typedef enum {
  /* These say that the next frame does not follow the last one. */
  DISCONT,
  JUMP_FORWARD,
  JUMP_BACK,
  GAP_EVENT,
  FLUSH,
  NEW_RATE,
  /* These do not. */
  JITTER,
  NO_TIMESTAMPS,
  EMPTY_BUFFERS,
  NEW_SEGMENT,
  FAULTS,
} Fault;

static void send_segment(GstHarness *harness) {
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  fail_unless(gst_harness_push_event(harness, gst_event_new_segment(&segment)));
}

static void send_events_of(Fault fault, GstHarness *harness) {
  if (fault == GAP_EVENT)
    gst_harness_push_event(harness, gst_event_new_gap(HALF * FRAME_TIME, GST_SECOND));
  if (fault == NEW_RATE)
    gst_harness_set_src_caps(harness, gst_sysident_caps_new(DOUBLES, 100, 2));
  if (fault == FLUSH) {
    gst_harness_push_event(harness, gst_event_new_flush_start());
    gst_harness_push_event(harness, gst_event_new_flush_stop(TRUE));
  }
  if (fault == FLUSH || fault == NEW_SEGMENT)
    send_segment(harness);
}

static GstClockTime timestamp_under(Fault fault, gsize frame) {
  const GstClockTime time = frame * FRAME_TIME;
  switch (fault) {
  case JUMP_FORWARD:
    return time + BUFFER * FRAME_TIME;
  case JUMP_BACK:
    return time - HALF * FRAME_TIME;
  case JITTER:
    return frame / BUFFER % 2 ? time + 2 * GST_MSECOND : time - 2 * GST_MSECOND;
  case GAP_EVENT:
  case NEW_RATE:
  case NO_TIMESTAMPS:
    return GST_CLOCK_TIME_NONE;
  default:
    return time;
  }
}

/* The library's residual for stereo frames, interrupted half-way if `broken`. */
static void library_residual(guint identifier, const gdouble *frames, gboolean broken, guint rate,
                             gdouble *residual) {
  sysident_settings settings = library_settings(2, TEST_TAPS);
  settings.switching.enabled = identifier > 0;
  g_autoptr(sysident) ident = create(&settings);
  sysident_process(ident, frames, HALF, residual);
  if (broken)
    sysident_interrupt(ident);
  settings.tuning.rate = rate;
  sysident_tune(ident, &settings.tuning, NULL);
  sysident_process(ident, frames + (gsize)2 * HALF, HALF, residual + HALF);
}

GST_START_TEST(breaks_drop_the_history_and_keep_the_model) {
  const guint identifier = __i__ % IDENTIFIERS;
  const Fault fault = __i__ / IDENTIFIERS;
  g_autofree gdouble *frames = simulate(SI_PLANT_SPARSE, FRAMES);
  gdouble wanted[FRAMES];
  library_residual(identifier, frames, fault < JITTER, fault == NEW_RATE ? 100 : TEST_RATE, wanted);

  g_autoptr(GstHarness) harness = identifier_harness(identifiers[identifier], "! identlog");
  push_frames(harness, frames, 0, HALF, BUFFER);
  send_events_of(fault, harness);
  for (gsize at = HALF; at < FRAMES; at += BUFFER) {
    GstBuffer *buffer = buffer_from_doubles(DOUBLES, frames + 2 * at, (gsize)2 * BUFFER);
    GST_BUFFER_PTS(buffer) = timestamp_under(fault, at);
    if (fault == DISCONT && at == HALF)
      GST_BUFFER_FLAG_SET(buffer, GST_BUFFER_FLAG_DISCONT);
    if (fault == EMPTY_BUFFERS)
      assert_equals_int(gst_harness_push(harness, gst_buffer_new()), GST_FLOW_OK);
    assert_equals_int(gst_harness_push(harness, buffer), GST_FLOW_OK);
  }
  assert_output(harness, wanted, FRAMES, ROUNDING);
}
GST_END_TEST

GST_START_TEST(buffers_may_end_in_mid_frame) {
  static const gsize cuts[] = {FRAME_SIZE - 3, 3 * FRAME_SIZE + 1, 1000};
  const guint identifier = __i__ % IDENTIFIERS;
  const gsize cut = cuts[__i__ / IDENTIFIERS];
  g_autofree gdouble *frames = simulate(SI_PLANT_SPARSE, FRAMES);
  gdouble wanted[FRAMES];
  library_residual(identifier, frames, FALSE, TEST_RATE, wanted);

  g_autoptr(GstHarness) harness = identifier_harness(identifiers[identifier], "");
  g_autoptr(GstBuffer) all = buffer_from_doubles(DOUBLES, frames, (gsize)2 * FRAMES);
  for (gsize at = 0; at < FRAMES * FRAME_SIZE; at += cut)
    gst_harness_push(harness, gst_buffer_copy_region(all, GST_BUFFER_COPY_MEMORY, at,
                                                     MIN(cut, FRAMES * FRAME_SIZE - at)));
  gsize done = 0;
  for (GstBuffer *buffer = NULL; (buffer = gst_harness_try_pull(harness));) {
    gdouble found[FRAMES];
    const gsize count = gst_buffer_extract(buffer, 0, found, sizeof found) / sizeof *found;
    assert_equals_uint64(GST_BUFFER_PTS(buffer), done * FRAME_TIME);
    assert_equals_uint64(GST_BUFFER_DURATION(buffer), count * FRAME_TIME);
    assert_close(found, wanted + done, count, ROUNDING);
    done += count;
    gst_buffer_unref(buffer);
  }
  assert_equals_uint64(done, FRAMES);
}
GST_END_TEST

GST_START_TEST(gap_buffers_teach_nothing) {
  g_autofree gdouble *frames = simulate_clean(FRAMES);
  g_autoptr(GstHarness) harness = identifier_harness(identifiers[__i__], "robust=false");
  push_frames(harness, frames, 0, HALF, BUFFER);
  g_array_unref(pull_doubles(harness));
  static const gdouble silence[2 * BUFFER];
  GstBuffer *gap = buffer_from_doubles(DOUBLES, silence, G_N_ELEMENTS(silence));
  GST_BUFFER_FLAG_SET(gap, GST_BUFFER_FLAG_GAP);
  gst_harness_push(harness, gap);
  assert_output(harness, silence, BUFFER, 0);
  push_frames(harness, frames, HALF + BUFFER, HALF - BUFFER, BUFFER);

  g_autoptr(Posted) posted = finish(harness);
  assert_coefficients(posted_report(posted, -1), test_response, TEST_TAPS, 1e-6);
  assert_equals_uint64(report_count(posted_report(posted, -1), "skipped"), BUFFER);
}
GST_END_TEST

/* The stereo frames as the first two of `channels`; the others hold what would spoil a model. */
static gdouble *widen(const gdouble *frames, gsize channels) {
  gdouble *wide = g_new(gdouble, FRAMES * channels);
  for (gsize i = 0; i < FRAMES * channels; i++)
    wide[i] = i % channels < 2 ? frames[i / channels * 2 + i % channels] : sin((gdouble)(i * i));
  return wide;
}

static void change_caps(GstHarness *harness, GstAudioFormat format, guint channels) {
  gst_harness_set_src_caps(harness, gst_sysident_caps_new(format, TEST_RATE, channels));
}

GST_START_TEST(the_model_survives_caps_that_it_fits) {
  static const guint channels[][2] = {{2, 2}, {2, 5}, {5, 3}};
  const guint identifier = __i__ % IDENTIFIERS;
  const guint before = channels[__i__ / IDENTIFIERS][0];
  const guint after = channels[__i__ / IDENTIFIERS][1];
  g_autofree gdouble *frames = simulate(SI_PLANT_SPARSE, FRAMES);
  for (gsize i = 0; i < (gsize)2 * FRAMES; i++)
    frames[i] = (gfloat)frames[i];
  gdouble wanted[FRAMES];
  library_residual(identifier, frames, before != after, TEST_RATE, wanted);

  g_autoptr(GstHarness) harness =
      identifier_harness(identifiers[identifier], "input-channels=\"<0>\" output-channels=\"<1>\"");
  g_autofree gdouble *earlier = widen(frames, before);
  change_caps(harness, GST_AUDIO_FORMAT_F32, before);
  push_frames(harness, earlier, 0, HALF, BUFFER);
  assert_output(harness, wanted, HALF, 1e-5);
  g_autofree gdouble *later = widen(frames, after);
  change_caps(harness, DOUBLES, after);
  push_frames(harness, later, HALF, HALF, BUFFER);
  assert_output(harness, wanted + HALF, HALF, ROUNDING);
  g_autoptr(Posted) posted = finish(harness);
  assert_equals_float(gst_sysident_get_number(posted_report(posted, -1), "channels", 0), after);
}
GST_END_TEST

GST_START_TEST(caps_with_other_roles_start_a_new_model) {
  g_autofree gdouble *frames = simulate_clean(FRAMES);
  g_autofree gdouble *wide = widen(frames, 3);
  g_autoptr(GstHarness) harness = identifier_harness(identifiers[__i__], "! identlog");
  change_caps(harness, DOUBLES, 3);
  push_frames(harness, wide, 0, HALF, BUFFER);
  change_caps(harness, DOUBLES, 2);
  push_frames(harness, frames, HALF, HALF, BUFFER);
  g_autoptr(Posted) posted = finish(harness);
  assert_coefficients(posted_report(posted, -1), test_response, TEST_TAPS, 1e-6);
  assert_equals_uint64(report_count(posted_report(posted, -1), "offset"), FRAMES);
  fail_unless(report_count(posted_report(posted, -1), "updates") > HALF);
}
GST_END_TEST

GST_START_TEST(eos_without_data) {
  g_autoptr(GstHarness) harness = identifier_harness(identifiers[__i__], "! identlog");
  g_autoptr(Posted) posted = finish(harness);
  assert_one_error(posted, "the stream is empty");
  assert_equals_uint64(report_count(posted_report(posted, 0), "offset"), 0);
  assert_coefficients(posted_report(posted, 0), (gdouble[TEST_TAPS]){0}, TEST_TAPS, 0);

  g_autoptr(Posted) without_caps =
      run_pipeline("fakesrc num-buffers=0 ! %s ! identlog ! fakesink", identifiers[__i__]);
  assert_equals_int(without_caps->errors->len + without_caps->reports->len, 0);
}
GST_END_TEST

GST_START_TEST(a_restart_repeats_the_run) {
  g_autoptr(GstElement) pipeline =
      parse_pipeline("identtestsrc num-buffers=6 taps=4 ! %s taps=4 ! queue ! identlog ! fakesink",
                     identifiers[__i__]);
  g_autoptr(Posted) earlier = play_pipeline(pipeline);
  g_autoptr(Posted) later = play_pipeline(pipeline);
  assert_equals_int(later->reports->len, 3);
  for (gint i = 0; i < 3; i++)
    fail_unless(gst_structure_is_equal(posted_report(earlier, i), posted_report(later, i)));
}
GST_END_TEST

static void await(GstElement *pipeline, GstMessageType type) {
  g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
  g_autoptr(GstMessage) message =
      gst_bus_timed_pop_filtered(bus, GST_CLOCK_TIME_NONE, type | GST_MESSAGE_ERROR);
  assert_equals_int(GST_MESSAGE_TYPE(message), type);
}

/* Plays a file from 0 to 100 ms in a segment seek, then from 50 ms on. Only the first piece is
 * learnt from, and its model must still be there at the end. */
GST_START_TEST(the_model_survives_seeks) {
  const GstSeekFlags second_seek = __i__ / IDENTIFIERS ? GST_SEEK_FLAG_FLUSH : GST_SEEK_FLAG_NONE;
  g_autofree gdouble *frames = simulate_clean(FRAMES);
  g_autofree gchar *path = scratch_path("frames.raw");
  fail_unless(g_file_set_contents(path, (gchar *)frames, FRAMES * FRAME_SIZE, NULL));
  g_autoptr(GstElement) pipeline = parse_pipeline(
      "filesrc location=%s ! rawaudioparse pcm-format=%s sample-rate=%d num-channels=2 ! "
      "%s name=ident taps=%d robust=false ! identlog ! fakesink",
      path, G_BYTE_ORDER == G_LITTLE_ENDIAN ? "f64le" : "f64be", TEST_RATE,
      identifiers[__i__ % IDENTIFIERS], TEST_TAPS);
  gst_element_set_state(pipeline, GST_STATE_PAUSED);
  await(pipeline, GST_MESSAGE_ASYNC_DONE);
  fail_unless(gst_element_seek(pipeline, 1, GST_FORMAT_TIME,
                               GST_SEEK_FLAG_FLUSH | GST_SEEK_FLAG_SEGMENT, GST_SEEK_TYPE_SET, 0,
                               GST_SEEK_TYPE_SET, 100 * GST_MSECOND));
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  await(pipeline, GST_MESSAGE_SEGMENT_DONE);

  g_autoptr(GstElement) ident = gst_bin_get_by_name(GST_BIN(pipeline), "ident");
  g_object_set(ident, "adapt", FALSE, NULL);
  fail_unless(gst_element_seek(pipeline, 1, GST_FORMAT_TIME, second_seek, GST_SEEK_TYPE_SET,
                               50 * GST_MSECOND, GST_SEEK_TYPE_SET, GST_SECOND));
  g_autoptr(Posted) posted = play_pipeline(pipeline);
  assert_equals_int(posted->errors->len, 0);
  assert_coefficients(posted_report(posted, -1), test_response, TEST_TAPS, 1e-6);
  fail_unless(report_count(posted_report(posted, -1), "offset") > FRAMES);
}
GST_END_TEST

/* Two inputs and 1022 outputs, with no channel mask. */
GST_START_TEST(the_widest_stream) {
  enum {
    CHANNELS = GST_SYSIDENT_MAX_CHANNELS,
    COUNT = 200
  };
  g_autoptr(GString) launch = g_string_new(identifiers[__i__]);
  g_string_append(launch, " taps=1 output-channels=\"<2");
  for (guint channel = 3; channel < CHANNELS; channel++)
    g_string_append_printf(launch, ",%u", channel);
  g_string_append(launch, ">\"");
  g_autoptr(GstHarness) harness = harness_new(launch->str, DOUBLES, 1, CHANNELS);
  gst_harness_set_src_caps_str(harness, "audio/x-raw, layout=interleaved, rate=1, channels=1024, "
                                        "format=" GST_AUDIO_NE(F64));
  g_autofree gdouble *inputs = simulate(SI_PLANT_FIR, COUNT);
  g_autofree gdouble *frames = g_new(gdouble, (gsize)COUNT * CHANNELS);
  for (gsize t = 0; t < COUNT; t++)
    for (gsize c = 0; c < CHANNELS; c++)
      frames[t * CHANNELS + c] =
          c < 2 ? inputs[2 * t + c] : (gdouble)c * inputs[2 * t] - inputs[2 * t + 1];
  assert_equals_int(push_frames(harness, frames, 0, COUNT, COUNT), GST_FLOW_OK);
  g_autoptr(GArray) output = pull_doubles(harness);
  assert_equals_int(output->len, COUNT * (CHANNELS - 2));
  g_autoptr(Posted) posted = finish(harness);
  assert_coefficients(posted_report(posted, -1), (gdouble[]){2, -1, 3, -1, 4, -1}, 6, 1e-6);
}
GST_END_TEST

GST_START_TEST(integer_output_saturates) {
  const GstAudioFormat format = __i__ ? GST_AUDIO_FORMAT_S32 : GST_AUDIO_FORMAT_S16;
  g_autoptr(GstHarness) harness =
      harness_new("rlsident taps=1 adapt=false initial-coefficients=\"<4>\"", format, TEST_RATE, 2);
  push_frames(harness, (gdouble[]){0.5, 0, -0.5, 0, 0.125, 0}, 0, 3, 3);
  assert_output(harness, (gdouble[]){-1, 1 - 1 / gst_sysident_full_scale(format), -0.5}, 3, 0);
}
GST_END_TEST

static Suite *faults_suite(void) {
  Suite *suite = suite_create("faults");
  TCase *tests = tcase_create("general");
  suite_add_tcase(suite, tests);
  tcase_add_loop_test(tests, breaks_drop_the_history_and_keep_the_model, 0, FAULTS * IDENTIFIERS);
  tcase_add_loop_test(tests, buffers_may_end_in_mid_frame, 0, 3 * IDENTIFIERS);
  tcase_add_loop_test(tests, gap_buffers_teach_nothing, 0, IDENTIFIERS);
  tcase_add_loop_test(tests, the_model_survives_caps_that_it_fits, 0, 3 * IDENTIFIERS);
  tcase_add_loop_test(tests, caps_with_other_roles_start_a_new_model, 0, IDENTIFIERS);
  tcase_add_loop_test(tests, eos_without_data, 0, IDENTIFIERS);
  tcase_add_loop_test(tests, a_restart_repeats_the_run, 0, IDENTIFIERS);
  tcase_add_loop_test(tests, the_model_survives_seeks, 0, 2 * IDENTIFIERS);
  tcase_add_loop_test(tests, the_widest_stream, 0, IDENTIFIERS);
  tcase_add_loop_test(tests, integer_output_saturates, 0, 2);
  return suite;
}

GST_CHECK_MAIN(faults)
