/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "rig.h"

Rig rig_new_live(const gchar *properties, gboolean linked) {
  g_autofree gchar *launch = g_strconcat("rlsecho ", properties, NULL);
  Rig rig = {
      .microphone = harness_new(launch, GST_AUDIO_FORMAT_F64, RATE, 1),
      .scene = synthetic_scene(RATE, 6, 1),
  };
  rig.heard = microphone_of(&rig.scene);
  if (linked)
    rig_link_reference(&rig, GST_AUDIO_FORMAT_F64, RATE, 1);
  return rig;
}

Rig rig_new(const gchar *properties, gboolean linked) {
  const Rig rig = rig_new_live(properties, linked);
  gst_harness_set_live(rig.microphone, FALSE);
  if (linked)
    gst_harness_set_live(rig.reference, FALSE);
  return rig;
}

void rig_link_reference(Rig *rig, GstAudioFormat format, guint rate, guint channels) {
  rig->reference = gst_harness_new_with_element(rig->microphone->element, "reference", NULL);
  gst_harness_use_testclock(rig->microphone);
  gst_harness_set_src_caps(rig->reference, gst_sysident_caps_new(format, rate, channels));
}

void rig_clear(Rig *rig) {
  g_clear_pointer(&rig->reference, gst_harness_teardown);
  gst_harness_teardown(rig->microphone);
  scene_free(&rig->scene);
  free(rig->heard.frames);
}

GstBuffer *buffer_of(stream signal, gsize start, gsize count) {
  GstBuffer *buffer = buffer_from_doubles(GST_AUDIO_FORMAT_F64, signal.frames + start, count);
  GST_BUFFER_PTS(buffer) = start * GST_SECOND / RATE;
  GST_BUFFER_DURATION(buffer) = count * GST_SECOND / RATE;
  return buffer;
}

void rig_push(Rig *rig, gsize start, gsize end) {
  for (gsize at = start; at < end; at += TEN_MS) {
    const gsize count = MIN(TEN_MS, end - at);
    if (rig->reference)
      fail_unless_equals_int(push_frames(rig->reference, rig->scene.far.frames, at, count, count),
                             GST_FLOW_OK);
    fail_unless_equals_int(push_frames(rig->microphone, rig->heard.frames, at, count, count),
                           GST_FLOW_OK);
  }
}

GstEvent *pull_event_of(GstHarness *harness, GstEventType type) {
  for (;;) {
    GstEvent *event = gst_harness_pull_event(harness);
    fail_unless(event != NULL, "no %s came", gst_event_type_get_name(type));
    if (GST_EVENT_TYPE(event) == type)
      return event;
    gst_event_unref(event);
  }
}

void rig_end(Rig *rig) {
  if (rig->reference)
    gst_harness_push_event(rig->reference, gst_event_new_eos());
  gst_harness_push_event(rig->microphone, gst_event_new_eos());
  gst_event_unref(pull_event_of(rig->microphone, GST_EVENT_EOS));
}

GArray *rig_finish(Rig *rig) {
  rig_end(rig);
  return pull_doubles(rig->microphone);
}

void assert_as_library(const GArray *output, stream far, stream microphone) {
  const stream wanted = cancel_by_default(RATE, far, microphone);
  fail_unless_equals_uint64(output->len, wanted.length * wanted.channels);
  const gdouble difference =
      largest_difference((gdouble *)output->data, wanted.frames, output->len);
  fail_unless(difference == 0, "the output is off by %g", difference);
  free(wanted.frames);
}

gdouble rig_attenuation(const Rig *rig, const GArray *output, gdouble from, gdouble to) {
  fail_unless(output->len >= SECONDS(to));
  const stream clean = {(gdouble *)output->data, output->len, 1};
  return ratio_to_error(rig->scene.echo, clean, rig->scene.local, RATE, from, to);
}

guint64 report_count(const GstStructure *report, const gchar *field) {
  guint64 count = 0;
  fail_unless(gst_structure_get_uint64(report, field, &count), "no %s", field);
  return count;
}

void assert_one_warning(const Posted *posted, const gchar *text) {
  const gchar *said = posted->warnings->len ? posted->warnings->pdata[0] : "no warning";
  fail_unless(posted->warnings->len == 1 && strstr(said, text),
              "wanted one warning with \"%s\", got %u: %s", text, posted->warnings->len, said);
}

TCase *add_case(Suite *suite) {
  TCase *tests = tcase_create("general");
  suite_add_tcase(suite, tests);
  return tests;
}
