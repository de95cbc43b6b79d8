/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* csvenc on streams that are not plain. */
#include "gstsysidentnames.h"
#include "streams.h"

#include <math.h>

static const gdouble samples[] = {0.5, -0.25, 0.125, -1};

static void assert_text(GstHarness *harness, const gchar *expected) {
  g_autoptr(GString) text = g_string_new(NULL);
  for (GstBuffer *buffer; (buffer = gst_harness_try_pull(harness)); gst_buffer_unref(buffer)) {
    const gsize start = text->len;
    g_string_set_size(text, start + gst_buffer_get_size(buffer));
    gst_buffer_extract(buffer, 0, text->str + start, text->len - start);
  }
  ck_assert_str_eq(text->str, expected);
}

static void push_event(GstHarness *harness, GstEvent *event) {
  fail_unless(gst_harness_push_event(harness, event));
}

static void change_caps(GstHarness *harness, GstAudioFormat format, guint rate, guint channels) {
  gst_harness_set_src_caps(harness, gst_sysident_caps_new(format, rate, channels));
}

GST_START_TEST(any_format_cut_at_any_byte) {
  static const GstAudioFormat formats[] = {GST_AUDIO_FORMAT_S16, GST_AUDIO_FORMAT_S32,
                                           GST_AUDIO_FORMAT_F32, GST_AUDIO_FORMAT_F64};
  g_autoptr(GstBuffer) whole = buffer_from_doubles(formats[__i__], samples, 4);
  const gsize size = gst_buffer_get_size(whole);
  for (gsize cut = 0; cut < size; cut++) {
    g_autoptr(GstHarness) harness = harness_new("csvenc", formats[__i__], 10, 2);
    gst_harness_push(harness, gst_buffer_copy_region(whole, GST_BUFFER_COPY_MEMORY, 0, cut));
    gst_harness_push(harness,
                     gst_buffer_copy_region(whole, GST_BUFFER_COPY_MEMORY, cut, size - cut));
    assert_text(harness, "ch0,ch1\n0.5,-0.25\n0.125,-1\n");
  }
}
GST_END_TEST

GST_START_TEST(the_smallest_floats_are_not_zero) {
  g_autoptr(GstHarness) harness = harness_new("csvenc header=false", GST_AUDIO_FORMAT_F32, 10, 1);
  gst_harness_push(harness, gst_buffer_new_memdup(&(gfloat){1e-40F}, sizeof(gfloat)));
  assert_text(harness, "9.99994610111476e-41\n");
}
GST_END_TEST

/* Short decimals, their neighbours, and the values around each power of ten. */
GST_START_TEST(numbers_are_those_of_printf) {
  g_autoptr(GstHarness) harness = harness_new("csvenc header=false", GST_AUDIO_FORMAT_F64, 10, 1);
  for (int power = -6; power <= 17; power++) {
    for (int i = 0; i < 300; i++) {
      const int hundredths = 100 + i / 3 * 9;
      g_autofree char *decimal =
          g_strdup_printf("%de%d", power % 2 ? -hundredths : hundredths, power - 2);
      const double middle = g_ascii_strtod(decimal, NULL);
      const double value = nextafter(middle, i % 3 * middle);
      g_autofree char *shorter = g_strdup_printf("%.15g\n", value);
      g_autofree char *longer = g_strdup_printf("%.17g\n", value);
      gst_harness_push(harness, gst_buffer_new_memdup(&value, sizeof value));
      assert_text(harness, g_ascii_strtod(shorter, NULL) == value ? shorter : longer);
    }
  }
}
GST_END_TEST

GST_START_TEST(bytes_are_those_of_the_text) {
  g_autoptr(GstHarness) harness = harness_new("csvenc", GST_AUDIO_FORMAT_F64, 10, 1);
  push_frames(harness, samples, 0, 2, 1);
  gint64 bytes = 0;
  fail_unless(gst_pad_peer_query_position(harness->sinkpad, GST_FORMAT_BYTES, &bytes));
  ck_assert_int_eq(bytes, strlen("ch0\n0.5\n-0.25\n"));
  g_autoptr(GstEvent) start = gst_pad_get_sticky_event(harness->sinkpad, GST_EVENT_STREAM_START, 0);
  fail_unless(gst_event_parse_group_id(start, &(guint){0}));
}
GST_END_TEST

GST_START_TEST(names_stay_text) {
  static const gchar *const names[] = {"=cmd()", "", "a,\"b\"\nc\033", "1", NULL};
  g_autoptr(GstHarness) harness = harness_new("csvenc", GST_AUDIO_FORMAT_F64, 10, 4);
  push_event(harness, gst_sysident_names_event_new(names));
  push_event(harness, gst_event_new_eos());
  assert_text(harness, "'=cmd(),ch1,\"a,\"\"b\"\" c\",'1\n");
}
GST_END_TEST

GST_START_TEST(only_other_channels_start_another_table) {
  g_autoptr(GstHarness) harness = harness_new("csvenc", GST_AUDIO_FORMAT_F64, 10, 2);
  push_frames(harness, samples, 0, 1, 1);
  change_caps(harness, GST_AUDIO_FORMAT_S16, 48000, 2);
  push_frames(harness, samples, 1, 1, 1);
  change_caps(harness, GST_AUDIO_FORMAT_F32, 1, 1);
  push_frames(harness, samples, 0, 1, 1);
  assert_text(harness, "ch0,ch1\n0.5,-0.25\n0.125,-1\n\nch0\n0.5\n");
}
GST_END_TEST

GST_START_TEST(a_gap_keeps_its_place) {
  g_autoptr(GstHarness) harness = harness_new("csvenc header=false", GST_AUDIO_FORMAT_F64, 10, 1);
  push_frames(harness, samples, 0, 1, 1);
  push_event(harness, gst_event_new_gap(GST_SECOND / 10, GST_SECOND / 5));
  push_event(harness, gst_event_new_gap(GST_SECOND * 3 / 10, GST_CLOCK_TIME_NONE));
  push_frames(harness, samples, 3, 1, 1);
  assert_text(harness, "0.5\nNaN\nNaN\n-1\n");
}
GST_END_TEST

GST_START_TEST(a_seek_starts_again_at_the_segment) {
  g_autoptr(GstHarness) harness = harness_new("csvenc", GST_AUDIO_FORMAT_F64, 10, 1);
  gst_harness_push(harness, gst_buffer_new_memdup("abc", 3));
  push_event(harness, gst_event_new_flush_start());
  push_event(harness, gst_event_new_flush_stop(TRUE));
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  segment.start = GST_SECOND / 5;
  push_event(harness, gst_event_new_segment(&segment));
  push_frames(harness, samples, 0, 4, 3);
  assert_text(harness, "ch0\n0.125\n-1\n");
}
GST_END_TEST

GST_START_TEST(a_broken_last_frame_is_reported) {
  g_autoptr(GstHarness) harness = harness_new("csvenc", GST_AUDIO_FORMAT_F64, 10, 3);
  gst_harness_push(harness, buffer_from_doubles(GST_AUDIO_FORMAT_F64, samples, 4));
  push_event(harness, gst_event_new_eos());
  assert_text(harness, "ch0,ch1,ch2\n0.5,-0.25,0.125\n");
  g_autoptr(Posted) posted = harness_posted(harness);
  ck_assert_uint_eq(posted->warnings->len, 1);
}
GST_END_TEST

GST_START_TEST(the_most_channels_go_there_and_back) {
  enum {
    FRAMES = 9,
    COUNT = FRAMES * GST_SYSIDENT_MAX_CHANNELS,
  };
  g_autofree gdouble *values = g_new(gdouble, COUNT);
  for (guint i = 0; i < COUNT; i++)
    values[i] = i / 7.0;
  g_autoptr(GstHarness) harness =
      harness_new("csvenc ! csvparse", GST_AUDIO_FORMAT_F64, 10, GST_SYSIDENT_MAX_CHANNELS);
  push_frames(harness, values, 0, FRAMES, FRAMES);
  push_event(harness, gst_event_new_eos());
  g_autoptr(GArray) back = pull_doubles(harness);
  ck_assert_uint_eq(back->len, COUNT);
  for (guint i = 0; i < COUNT; i++)
    fail_unless(g_array_index(back, gdouble, i) == values[i]);
}
GST_END_TEST

GST_START_TEST(a_restart_writes_the_same_file) {
  g_autofree gchar *path = scratch_path("out.csv");
  g_autoptr(GstElement) pipeline =
      parse_pipeline("audiotestsrc wave=silence num-buffers=2 samplesperbuffer=1 ! csvenc ! "
                     "filesink location=%s",
                     path);
  for (int run = 0; run < 2; run++) {
    g_autoptr(Posted) posted = play_pipeline(pipeline);
    ck_assert_uint_eq(posted->errors->len, 0);
    g_autofree gchar *text = NULL;
    fail_unless(g_file_get_contents(path, &text, NULL, NULL));
    ck_assert_str_eq(text, "ch0\n0\n0\n");
  }
}
GST_END_TEST

static Suite *csvenc_suite(void) {
  Suite *suite = suite_create("csvenc");
  TCase *cases = tcase_create("general");
  suite_add_tcase(suite, cases);
  tcase_add_loop_test(cases, any_format_cut_at_any_byte, 0, 4);
  tcase_add_test(cases, the_smallest_floats_are_not_zero);
  tcase_add_test(cases, numbers_are_those_of_printf);
  tcase_add_test(cases, bytes_are_those_of_the_text);
  tcase_add_test(cases, names_stay_text);
  tcase_add_test(cases, only_other_channels_start_another_table);
  tcase_add_test(cases, a_gap_keeps_its_place);
  tcase_add_test(cases, a_seek_starts_again_at_the_segment);
  tcase_add_test(cases, a_broken_last_frame_is_reported);
  tcase_add_test(cases, the_most_channels_go_there_and_back);
  tcase_add_test(cases, a_restart_writes_the_same_file);
  return suite;
}

GST_CHECK_MAIN(csvenc)
