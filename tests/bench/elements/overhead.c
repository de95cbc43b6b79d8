/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What rlsident costs over the bare C call, with 10 ms buffers and default reports. */
#include "plants.h"

#include "stopwatch.h"

#include <stdio.h>

enum {
  TAPS = 64,
  BUFFERS = 500,
  REPEATS = 9,
};

static GstFlowReturn discard(GstPad *pad G_GNUC_UNUSED, GstObject *parent G_GNUC_UNUSED,
                             GstBuffer *buffer) {
  gst_buffer_unref(buffer);
  return GST_FLOW_OK;
}

static gdouble time_library(sysident *ident, const gdouble *frames, gsize per_buffer) {
  g_autofree gdouble *out = g_new(gdouble, per_buffer);
  const gdouble began = thread_seconds();
  for (gsize i = 0; i < BUFFERS; i++)
    sysident_process(ident, frames + 2 * i * per_buffer, per_buffer, out);
  return thread_seconds() - began;
}

static gdouble time_element(GstHarness *harness, GstBuffer **input) {
  const gdouble began = thread_seconds();
  for (gsize i = 0; i < BUFFERS; i++)
    gst_pad_push(harness->srcpad, gst_buffer_ref(input[i]));
  return thread_seconds() - began;
}

static void compare(GstAudioFormat format, guint rate) {
  const gsize per_buffer = rate / 100;
  g_autofree gdouble *frames = simulate(SI_PLANT_FIR, BUFFERS * per_buffer);
  for (gsize i = 0; i < per_buffer * 2 * BUFFERS; i++)
    frames[i] /= 8;
  GstBuffer *input[BUFFERS];
  for (gsize i = 0; i < BUFFERS; i++) {
    input[i] = buffer_from_doubles(format, frames + 2 * i * per_buffer, 2 * per_buffer);
    GST_BUFFER_PTS(input[i]) = i * 10 * GST_MSECOND;
    GST_BUFFER_DURATION(input[i]) = 10 * GST_MSECOND;
  }
  sysident_settings settings = library_settings(2, TAPS);
  settings.tuning.rate = rate;
  g_autoptr(sysident) ident = create(&settings);

  /* The bus flushes, so each message is posted and then freed. */
  g_autoptr(GstHarness) harness = gst_harness_new("rlsident");
  g_autoptr(GstBus) bus = gst_bus_new();
  gst_bus_set_flushing(bus, TRUE);
  gst_element_set_bus(harness->element, bus);
  g_object_set(harness->element, "taps", TAPS, NULL);
  gst_harness_set_live(harness, FALSE);
  gst_harness_set_src_caps(harness, gst_sysident_caps_new(format, rate, 2));
  gst_pad_set_chain_function(harness->sinkpad, discard);

  gdouble library = INFINITY;
  gdouble element = INFINITY;
  for (guint i = 0; i < REPEATS; i++) {
    library = fmin(library, time_library(ident, frames, per_buffer));
    element = fmin(element, time_element(harness, input));
  }
  printf("%-7s %6u %12.2f %12.2f %+8.1f%%\n", gst_audio_format_to_string(format), rate,
         1e6 * library / BUFFERS, 1e6 * element / BUFFERS, 100 * (element / library - 1));
  for (gsize i = 0; i < BUFFERS; i++)
    gst_buffer_unref(input[i]);
}

GST_START_TEST(overhead) {
  static const guint rates[] = {48000, 16000, 8000};
  printf("%d taps, microseconds a buffer\nformat    rate        C API     rlsident  overhead\n",
         TAPS);
  for (guint i = 0; i < G_N_ELEMENTS(rates); i++) {
    compare(GST_AUDIO_FORMAT_S16, rates[i]);
    compare(GST_AUDIO_FORMAT_F32, rates[i]);
    compare(DOUBLES, rates[i]);
  }
}
GST_END_TEST

static Suite *overhead_suite(void) {
  Suite *suite = suite_create("overhead");
  TCase *tests = tcase_create("general");
  suite_add_tcase(suite, tests);
  tcase_add_test(tests, overhead);
  return suite;
}

GST_CHECK_MAIN(overhead)
