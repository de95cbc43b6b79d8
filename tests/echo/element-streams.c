/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* rlsecho's output and reports, on streams of every shape. */
#include "rig.h"

#include "gstsysidentreport.h"
#include "gstsysidentvalues.h"

static void assert_first_seconds(const Rig *rig, const GArray *output, gdouble seconds) {
  assert_as_library(output, rig->scene.far, stream_part(rig->heard, 0, SECONDS(seconds)));
}

static void push_bytes(GstHarness *harness, stream signal, gsize *done, gsize count) {
  GstBuffer *buffer = gst_buffer_new_allocate(NULL, count, NULL);
  if (count > 0)
    gst_buffer_fill(buffer, 0, (guint8 *)signal.frames + *done, count);
  *done += count;
  fail_unless_equals_int(gst_harness_push(harness, buffer), GST_FLOW_OK);
}

/* Unstamped buffers of any number of bytes: empty, one frame, or ending in mid-frame. */
GST_START_TEST(the_cut_into_buffers_changes_nothing) {
  static const gsize sizes[] = {0, 1, 8, 13, 1280, 4099, 70000};
  g_auto(Rig) rig = rig_new(__i__ % 2 ? "report-every=77" : "", TRUE);
  si_random random = {__i__};
  const gsize total = SECONDS(2) * sizeof(gdouble);
  gsize heard = 0;
  gsize played = 0;
  while (heard < total || played < total) {
    const gsize size = sizes[si_random_below(&random, G_N_ELEMENTS(sizes))];
    if (played <= heard)
      push_bytes(rig.reference, rig.scene.far, &played, MIN(size, total - played));
    else
      push_bytes(rig.microphone, rig.heard, &heard, MIN(size, total - heard));
  }
  g_autoptr(GArray) output = rig_finish(&rig);
  assert_first_seconds(&rig, output, 2);
}
GST_END_TEST

static GArray *cleaned_with_drift(gsize buffer_frames) {
  g_auto(Rig) rig = rig_new("", TRUE);
  scene drifting = synthetic_scene(RATE, 16, 1);
  add_drift(&drifting, -500);
  const stream heard = microphone_of(&drifting);
  push_frames(rig.reference, drifting.far.frames, 0, heard.length, heard.length);
  push_frames(rig.microphone, heard.frames, 0, heard.length, buffer_frames);
  free(heard.frames);
  scene_free(&drifting);
  return rig_finish(&rig);
}

GST_START_TEST(the_cut_changes_nothing_when_the_reference_is_moved) {
  g_autoptr(GArray) fine = cleaned_with_drift(1000);
  g_autoptr(GArray) whole = cleaned_with_drift(SECONDS(16));
  fail_unless_equals_int(fine->len, whole->len);
  fail_unless(largest_difference((gdouble *)fine->data, (gdouble *)whole->data, fine->len) == 0);
}
GST_END_TEST

/* The pipeline plays meanwhile, as it does with a sink that has async=false. */
GST_START_TEST(a_reference_is_kept_for_a_microphone_that_starts_late) {
  g_auto(Rig) rig = rig_new("", TRUE);
  gst_harness_set_src_caps(rig.reference, gst_sysident_caps_new(GST_AUDIO_FORMAT_F64, RATE, 1));
  gst_harness_set_time(rig.microphone, 60 * GST_SECOND);
  gst_harness_push(rig.reference, buffer_of(rig.scene.far, 0, SECONDS(1)));
  gst_harness_push_event(rig.reference, gst_event_new_gap(30 * GST_SECOND, GST_SECOND));
  push_frames(rig.microphone, rig.heard.frames, 0, SECONDS(1), TEN_MS);
  g_autoptr(GArray) output = rig_finish(&rig);
  assert_first_seconds(&rig, output, 1);
}
GST_END_TEST

/* A resampler that changed its rate now would lose what it holds. */
GST_START_TEST(a_reference_that_has_begun_is_not_asked_to_change) {
  g_auto(Rig) rig = rig_new("", TRUE);
  gst_harness_push(rig.reference, buffer_of(rig.scene.far, 0, SECONDS(1)));
  gst_pad_check_reconfigure(rig.reference->srcpad);
  gst_harness_set_src_caps(rig.microphone, gst_sysident_caps_new(GST_AUDIO_FORMAT_F64, 8000, 1));
  fail_if(gst_pad_needs_reconfigure(rig.reference->srcpad));
}
GST_END_TEST

GST_START_TEST(the_output_has_the_microphones_times) {
  g_auto(Rig) rig = rig_new("", TRUE);
  rig_push(&rig, 1000, 3000);
  rig_push(&rig, 8000, 8100);
  rig_end(&rig);
  gsize next = 1000;
  for (GstBuffer *buffer = NULL; (buffer = gst_harness_try_pull(rig.microphone));) {
    next = next == 3000 ? 8000 : next;
    const gsize frames = gst_buffer_get_size(buffer) / sizeof(gdouble);
    fail_unless_equals_uint64(GST_BUFFER_PTS(buffer), next * GST_SECOND / RATE);
    fail_unless_equals_uint64(GST_BUFFER_DURATION(buffer), frames * GST_SECOND / RATE);
    fail_unless_equals_int(GST_BUFFER_IS_DISCONT(buffer), next == 1000 || next == 8000);
    next += frames;
    gst_buffer_unref(buffer);
  }
  fail_unless_equals_uint64(next, 8100);
}
GST_END_TEST

GST_START_TEST(a_discont_flag_without_a_jump_changes_nothing) {
  g_auto(Rig) rig = rig_new("", TRUE);
  for (gsize at = 0; at < SECONDS(1); at += TEN_MS) {
    GstBuffer *pair[] = {buffer_of(rig.scene.far, at, TEN_MS), buffer_of(rig.heard, at, TEN_MS)};
    GST_BUFFER_FLAG_SET(pair[at / TEN_MS % 2], GST_BUFFER_FLAG_DISCONT);
    gst_harness_push(rig.reference, pair[0]);
    gst_harness_push(rig.microphone, pair[1]);
  }
  g_autoptr(GArray) output = rig_finish(&rig);
  assert_first_seconds(&rig, output, 1);
}
GST_END_TEST

static GstFlowReturn check_report(const GstStructure *report, gpointer buffer) {
  fail_unless_equals_uint64(report_count(report, "offset"), GST_BUFFER_OFFSET_END(buffer));
  return GST_FLOW_OK;
}

GST_START_TEST(reports_come_on_time_with_their_fields) {
  g_auto(Rig) rig = rig_new("report-every=7000 report-response=true", TRUE);
  delay_by(rig.heard, SECONDS(0.1));
  rig_push(&rig, 0, SECONDS(4));
  rig_end(&rig);
  g_autoptr(Posted) posted = harness_posted(rig.microphone);
  fail_unless_equals_int(posted->reports->len, 10);
  for (guint i = 0; i < posted->reports->len; i++) {
    const GstStructure *report = posted_report(posted, (gint)i);
    fail_unless(gst_structure_has_name(report, "rlsecho"));
    fail_unless_equals_uint64(report_count(report, "offset"), MIN(7000 * (i + 1UL), SECONDS(4)));
    fail_unless_equals_uint64(report_count(report, "running-time"), GST_SECOND * 7000 * i / RATE);
  }
  const GstStructure *report = posted_report(posted, -2);
  fail_unless(gst_sysident_get_number(report, "erle", NAN) > 20);
  fail_unless(fabs(gst_sysident_get_number(report, "delay", NAN) - 105) < 2);
  fail_unless(fabs(gst_sysident_get_number(report, "drift", NAN)) < 10);
  fail_unless_equals_uint64(report_count(report, "reference-missing"), 0);
  guint shape[3];
  g_autofree gdouble *response = gst_sysident_get_array(report, "impulse-response", 3, shape);
  fail_unless(shape[0] == 1 && shape[1] == 1 && shape[2] > SECONDS(0.3));
  fail_unless(response[SECONDS(0.105)] > 5 * fabs(response[SECONDS(0.104)]));

  GstSysidentReader reader = {0};
  for (GstBuffer *buffer = NULL; (buffer = gst_harness_try_pull(rig.microphone));) {
    gst_sysident_reader_buffer(&reader, buffer, check_report, buffer);
    gst_buffer_unref(buffer);
  }
  fail_unless_equals_uint64(reader.next_offset, 63001);
}
GST_END_TEST

/* The microphone is at full scale, and its echo changes sign at the end. */
GST_START_TEST(integers_saturate) {
  g_auto(Rig) rig = rig_new("", TRUE);
  const GstAudioFormat format = __i__ ? GST_AUDIO_FORMAT_S32 : GST_AUDIO_FORMAT_S16;
  gst_harness_set_src_caps(rig.microphone, gst_sysident_caps_new(format, RATE, 1));
  for (gsize i = 0; i < SECONDS(1); i++) {
    rig.scene.far.frames[i] = 0.3 * sin(0.2 * (gdouble)i);
    rig.heard.frames[i] =
        i == SECONDS(0.9) ? -copysign(1, rig.scene.far.frames[i]) : rig.scene.far.frames[i];
  }
  rig_push(&rig, 0, SECONDS(1));
  g_autoptr(GArray) output = rig_finish(&rig);
  const gdouble click = g_array_index(output, gdouble, SECONDS(0.9));
  fail_unless(fabs(click - rig.heard.frames[SECONDS(0.9)]) < 1e-4, "it became %g", click);
}
GST_END_TEST

GST_START_TEST(values_that_are_not_numbers_do_no_lasting_harm) {
  static const gdouble values[] = {NAN, INFINITY, -INFINITY, 1e30};
  g_auto(Rig) rig = rig_new("", TRUE);
  for (gsize i = 0; i < G_N_ELEMENTS(values); i++) {
    rig.heard.frames[SECONDS(2) + 500 * i] = values[i];
    rig.scene.far.frames[SECONDS(2.5) + 500 * i] = values[i];
  }
  rig_push(&rig, 0, SECONDS(4));
  g_autoptr(GArray) output = rig_finish(&rig);
  fail_unless(all_finite((gdouble *)output->data, output->len));
  fail_unless(rig_attenuation(&rig, output, 3, 4) > 30);
}
GST_END_TEST

GST_START_TEST(a_new_format_keeps_the_model) {
  g_auto(Rig) rig = rig_new("", TRUE);
  rig_push(&rig, 0, SECONDS(3));
  g_autoptr(GstCaps) caps = gst_sysident_caps_new(GST_AUDIO_FORMAT_F32, RATE, 1);
  gst_harness_push_event(rig.microphone, gst_event_new_caps(caps));
  gst_harness_push_event(rig.reference, gst_event_new_caps(caps));
  g_object_set(rig.microphone->element, "adapt", FALSE, NULL);
  gsize size = 0;
  g_free(gst_harness_take_all_data(rig.microphone, &size));
  fail_unless_equals_uint64(size, SECONDS(3) * sizeof(gdouble));
  rig_push(&rig, SECONDS(3), SECONDS(5));
  g_autoptr(GArray) output = rig_finish(&rig);
  g_array_prepend_vals(output, rig.heard.frames, SECONDS(3));
  fail_unless(rig_attenuation(&rig, output, 3.5, 5) > 25);
}
GST_END_TEST

GST_START_TEST(a_new_rate_and_new_channels_start_afresh) {
  g_auto(Rig) rig = rig_new("", TRUE);
  rig_push(&rig, 0, SECONDS(1));
  gst_harness_set_src_caps(rig.microphone, gst_sysident_caps_new(GST_AUDIO_FORMAT_F64, 8000, 3));
  gst_harness_set_src_caps(rig.reference, gst_sysident_caps_new(GST_AUDIO_FORMAT_S16, 8000, 2));
  rig_push(&rig, 8000, 16000);
  g_autoptr(GArray) output = rig_finish(&rig);
  fail_unless_equals_uint64(output->len, SECONDS(1) + 3 * 8000UL);
  g_autoptr(Posted) posted = harness_posted(rig.microphone);
  fail_unless_equals_int(posted->errors->len, 0);
  fail_unless_equals_uint64(report_count(posted_report(posted, -1), "offset"), SECONDS(1) + 8000);
  fail_unless_equals_uint64(report_count(posted_report(posted, -1), "reference-missing"), 0);
}
GST_END_TEST

GST_START_TEST(a_gap_passes_and_a_gap_in_the_reference_is_silence) {
  g_auto(Rig) rig = rig_new("", TRUE);
  rig_push(&rig, 0, SECONDS(1));
  gst_harness_push_event(rig.microphone, gst_event_new_gap(GST_SECOND, GST_SECOND));
  gst_harness_push_event(rig.reference, gst_event_new_gap(GST_SECOND, 2 * GST_SECOND));
  gst_event_unref(pull_event_of(rig.microphone, GST_EVENT_GAP));
  g_autoptr(GArray) before = pull_doubles(rig.microphone);
  assert_first_seconds(&rig, before, 1);

  push_frames(rig.microphone, rig.heard.frames, SECONDS(2), SECONDS(1), TEN_MS);
  g_autoptr(GArray) after = rig_finish(&rig);
  fail_unless_equals_uint64(after->len, SECONDS(1));
  fail_unless(largest_difference((gdouble *)after->data, rig.heard.frames + SECONDS(2), RATE) == 0);
  g_autoptr(Posted) posted = harness_posted(rig.microphone);
  fail_unless_equals_uint64(report_count(posted_report(posted, -1), "reference-missing"), 0);
}
GST_END_TEST

GST_START_TEST(a_flush_of_the_microphone_alone_passes_and_keeps_the_model) {
  g_auto(Rig) rig = rig_new("", TRUE);
  rig_push(&rig, 0, SECONDS(3));
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  gst_harness_push_event(rig.microphone, gst_event_new_flush_start());
  gst_harness_push_event(rig.microphone, gst_event_new_flush_stop(FALSE));
  gst_harness_push_event(rig.microphone, gst_event_new_segment(&segment));
  gst_event_unref(pull_event_of(rig.microphone, GST_EVENT_FLUSH_STOP));
  g_object_set(rig.microphone->element, "adapt", FALSE, NULL);
  rig_push(&rig, SECONDS(3), SECONDS(5));
  gst_event_unref(pull_event_of(rig.microphone, GST_EVENT_SEGMENT));
  g_autoptr(GArray) output = rig_finish(&rig);
  fail_unless_equals_uint64(output->len, SECONDS(5) - LATENCY);
  g_array_prepend_vals(output, rig.heard.frames, LATENCY);
  fail_unless(rig_attenuation(&rig, output, 3.5, 5) > 25);
}
GST_END_TEST

GST_START_TEST(it_ends_with_no_data) {
  g_auto(Rig) rig = rig_new("", __i__);
  g_autoptr(GArray) output = rig_finish(&rig);
  g_autoptr(Posted) posted = harness_posted(rig.microphone);
  fail_unless_equals_int(output->len + posted->reports->len + posted->errors->len, 0);
}
GST_END_TEST

GST_START_TEST(an_unlinked_reference_passes_the_microphone) {
  g_auto(Rig) rig = rig_new("suppression=1", FALSE);
  rig_push(&rig, 0, SECONDS(5));
  g_autoptr(GArray) output = rig_finish(&rig);
  fail_unless_equals_uint64(output->len, SECONDS(5));
  fail_unless(largest_difference((gdouble *)output->data, rig.heard.frames, output->len) == 0);
  g_autoptr(Posted) posted = harness_posted(rig.microphone);
  fail_unless_equals_uint64(report_count(posted_report(posted, -1), "reference-missing"),
                            SECONDS(5));
  assert_one_warning(posted, "Link what the loudspeaker plays");
}
GST_END_TEST

GST_START_TEST(a_stereo_reference_may_be_linked_late) {
  g_auto(Rig) rig = rig_new("", FALSE);
  rig_push(&rig, 0, SECONDS(2));
  rig_link_reference(&rig, GST_AUDIO_FORMAT_F32, RATE, 2);
  rig.scene.far = merged(rig.scene.far, copy_of(rig.scene.far));
  rig_push(&rig, SECONDS(2), SECONDS(6));
  g_autoptr(GArray) output = rig_finish(&rig);
  fail_unless(largest_difference((gdouble *)output->data, rig.heard.frames, SECONDS(2)) == 0);
  fail_unless(rig_attenuation(&rig, output, 4.5, 6) > 25);
  g_autoptr(Posted) posted = harness_posted(rig.microphone);
  fail_unless_equals_uint64(report_count(posted_report(posted, -1), "reference-missing"),
                            SECONDS(2));
}
GST_END_TEST

GST_START_TEST(an_echo_before_its_reference_gets_a_warning) {
  g_auto(Rig) rig = rig_new("", TRUE);
  delay_by(rig.scene.far, SECONDS(0.015));
  rig_push(&rig, 0, SECONDS(5));
  rig_end(&rig);
  g_autoptr(Posted) posted = harness_posted(rig.microphone);
  assert_one_warning(posted, "sink::offset=20000000");
}
GST_END_TEST

/* The cure that the warning names. */
GST_START_TEST(a_pad_offset_puts_the_echo_after_its_reference) {
  g_auto(Rig) rig = rig_new("", TRUE);
  gst_child_proxy_set(GST_CHILD_PROXY(rig.microphone->element), "sink::offset", 20 * GST_MSECOND,
                      NULL);
  /* It applies from the next segment, which this sends. */
  gst_harness_set_src_caps(rig.microphone, gst_sysident_caps_new(GST_AUDIO_FORMAT_F64, RATE, 1));
  delay_by(rig.scene.far, SECONDS(0.015));
  push_frames(rig.reference, rig.scene.far.frames, 0, SECONDS(6), SECONDS(6));
  push_frames(rig.microphone, rig.heard.frames, 0, SECONDS(5), TEN_MS);
  g_autoptr(GArray) output = rig_finish(&rig);
  fail_unless(rig_attenuation(&rig, output, 3, 5) > 30);
}
GST_END_TEST

/* A silent reference, a copy of the microphone, and an echo that is too late. */
GST_START_TEST(each_cause_of_failure_gets_one_warning) {
  static const gchar *const causes[][2] = {
      {"reference has been silent", "no-reference"},
      {"are identical", "cancelling"},
      {"comes 805 ms after the reference, which is beyond max-delay (500 ms)", "no-echo"},
  };
  g_auto(Rig) rig = rig_new("", TRUE);
  if (__i__ == 0)
    scale_by(rig.scene.far, 0);
  if (__i__ == 1)
    memcpy(rig.heard.frames, rig.scene.far.frames, rig.heard.length * sizeof(gdouble));
  if (__i__ == 2)
    delay_by(rig.heard, SECONDS(0.8));
  rig_push(&rig, 0, SECONDS(6));
  rig_end(&rig);
  g_autoptr(Posted) posted = harness_posted(rig.microphone);
  assert_one_warning(posted, causes[__i__][0]);
  fail_unless_equals_string(gst_structure_get_string(posted_report(posted, -1), "state"),
                            causes[__i__][1]);
}
GST_END_TEST

GST_START_TEST(the_last_report_has_the_erle_of_the_whole_stream) {
  g_auto(Rig) rig = rig_new("", TRUE);
  rig_push(&rig, 0, SECONDS(3));
  g_autoptr(GArray) output = rig_finish(&rig);
  scale_by(rig.scene.local, 0);
  const stream clean = {(gdouble *)output->data, output->len, 1};
  const gdouble wanted = ratio_to_error(rig.heard, clean, rig.scene.local, RATE, 0, 3);
  g_autoptr(Posted) posted = harness_posted(rig.microphone);
  const gdouble total = gst_sysident_get_number(posted_report(posted, -1), "erle-total", NAN);
  fail_unless(wanted > 10 && fabs(total - wanted) < 1e-6, "%g dB for %g", total, wanted);
}
GST_END_TEST

GST_START_TEST(the_tail_cannot_change_while_playing) {
  g_auto(Rig) rig = rig_new("", TRUE);
  rig_push(&rig, 0, SECONDS(0.5));
  GObject *element = G_OBJECT(rig.microphone->element);
  g_object_set(element, "tail", 16, "max-delay", 0, NULL);
  rig_push(&rig, SECONDS(0.5), SECONDS(1));
  g_autoptr(GArray) output = rig_finish(&rig);
  assert_first_seconds(&rig, output, 1);
  const GParamSpec *spec = g_object_class_find_property(G_OBJECT_GET_CLASS(element), "tail");
  fail_unless(spec->flags & GST_PARAM_MUTABLE_READY);
}
GST_END_TEST

/* Every third buffer has a capture time, a meta about its layout and another element's report. */
GST_START_TEST(the_microphones_metas_stay_on_their_frames) {
  g_auto(Rig) rig = rig_new("report-every=1000000", TRUE);
  g_autoptr(GstCaps) clock = gst_caps_new_empty_simple("timestamp/x-test");
  gst_harness_push(rig.reference, buffer_of(rig.scene.far, 0, SECONDS(1)));
  for (gsize at = 0; at < SECONDS(1); at += TEN_MS) {
    GstBuffer *buffer = buffer_of(rig.heard, at, TEN_MS);
    if (at / TEN_MS % 3 == 0) {
      gst_buffer_add_reference_timestamp_meta(buffer, clock, GST_BUFFER_PTS(buffer),
                                              GST_CLOCK_TIME_NONE);
      gst_buffer_add_audio_clipping_meta(buffer, GST_FORMAT_DEFAULT, 1, 1);
      gst_buffer_add_custom_meta(buffer, GST_SYSIDENT_META_NAME);
    }
    gst_harness_push(rig.microphone, buffer);
  }
  rig_end(&rig);
  guint count = 0;
  for (GstBuffer *buffer = NULL; (buffer = gst_harness_try_pull(rig.microphone));) {
    gpointer cursor = NULL;
    for (const GstMeta *meta = NULL; (meta = gst_buffer_iterate_meta(buffer, &cursor)); count++) {
      fail_unless(meta->info->api == GST_REFERENCE_TIMESTAMP_META_API_TYPE);
      fail_unless_equals_uint64(((GstReferenceTimestampMeta *)meta)->timestamp,
                                GST_BUFFER_PTS(buffer));
    }
    gst_buffer_unref(buffer);
  }
  fail_unless_equals_int(count, 34);
}
GST_END_TEST

GST_START_TEST(the_stream_starts_in_the_microphones_group) {
  g_auto(Rig) rig = rig_new("", TRUE);
  const guint wanted = gst_util_group_id_next();
  GstEvent *start = gst_event_new_stream_start("microphone");
  if (__i__)
    gst_event_set_group_id(start, wanted);
  gst_element_set_state(rig.microphone->element, GST_STATE_READY);
  while (gst_harness_events_in_queue(rig.microphone) > 0)
    gst_event_unref(gst_harness_pull_event(rig.microphone));
  gst_harness_play(rig.microphone);
  gst_harness_push_event(rig.microphone, start);
  gst_harness_set_src_caps(rig.microphone, gst_sysident_caps_new(GST_AUDIO_FORMAT_F64, RATE, 1));
  g_autoptr(GstEvent) event = pull_event_of(rig.microphone, GST_EVENT_STREAM_START);
  guint group = GST_GROUP_ID_INVALID;
  fail_unless(gst_event_parse_group_id(event, &group) && (group == wanted) == __i__);
  g_autoptr(GstEvent) next = gst_harness_pull_event(rig.microphone);
  fail_unless_equals_int(GST_EVENT_TYPE(next), GST_EVENT_CAPS);
}
GST_END_TEST

static Suite *streams_suite(void) {
  Suite *suite = suite_create("rlsecho-streams");
  TCase *tests = add_case(suite);
  tcase_add_loop_test(tests, the_cut_into_buffers_changes_nothing, 0, 4);
  tcase_add_test(tests, the_cut_changes_nothing_when_the_reference_is_moved);
  tcase_add_test(tests, a_reference_is_kept_for_a_microphone_that_starts_late);
  tcase_add_test(tests, a_reference_that_has_begun_is_not_asked_to_change);
  tcase_add_test(tests, the_output_has_the_microphones_times);
  tcase_add_test(tests, a_discont_flag_without_a_jump_changes_nothing);
  tcase_add_test(tests, reports_come_on_time_with_their_fields);
  tcase_add_loop_test(tests, integers_saturate, 0, 2);
  tcase_add_test(tests, values_that_are_not_numbers_do_no_lasting_harm);
  tcase_add_test(tests, a_new_format_keeps_the_model);
  tcase_add_test(tests, a_new_rate_and_new_channels_start_afresh);
  tcase_add_test(tests, a_gap_passes_and_a_gap_in_the_reference_is_silence);
  tcase_add_test(tests, a_flush_of_the_microphone_alone_passes_and_keeps_the_model);
  tcase_add_loop_test(tests, it_ends_with_no_data, 0, 2);
  tcase_add_test(tests, an_unlinked_reference_passes_the_microphone);
  tcase_add_test(tests, a_stereo_reference_may_be_linked_late);
  tcase_add_test(tests, an_echo_before_its_reference_gets_a_warning);
  tcase_add_test(tests, a_pad_offset_puts_the_echo_after_its_reference);
  tcase_add_loop_test(tests, each_cause_of_failure_gets_one_warning, 0, 3);
  tcase_add_test(tests, the_last_report_has_the_erle_of_the_whole_stream);
  tcase_add_test(tests, the_tail_cannot_change_while_playing);
  tcase_add_test(tests, the_microphones_metas_stay_on_their_frames);
  tcase_add_loop_test(tests, the_stream_starts_in_the_microphones_group, 0, 2);
  return suite;
}

GST_CHECK_MAIN(streams)
