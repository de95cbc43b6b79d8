/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* rlsident between appsrc and appsink: pushes samples in, and reads each report from the meta of
 * the buffer that it falls in.
 *
 *   cc embed-gstreamer.c $(pkg-config --cflags --libs gstreamer-app-1.0) */
#include <gst/app/app.h>
#include <stdio.h>
#include <stdlib.h>

enum {
  RATE = 1000,
  BLOCK = 100,
  BLOCKS = 20
};

/* Nothing here reads messages while it runs, so none are posted: they would pile up on the bus. */
static const char description[] =
    "appsrc name=in format=time"
    " caps=audio/x-raw,format=F64LE,layout=interleaved,channels=2,rate=1000"
    " ! rlsident taps=2 report-every=500 post-messages=false ! appsink name=out sync=false";

/* Stands in for a measurement. Each frame is an input and then an output. */
static GstBuffer *measure(guint64 block) {
  static double before;
  double frames[BLOCK][2];
  for (int t = 0; t < BLOCK; t++) {
    double input = g_random_double_range(-1, 1);
    frames[t][0] = input;
    frames[t][1] = 0.8 * input - 0.4 * before + g_random_double_range(-0.01, 0.01);
    before = input;
  }
  GstBuffer *buffer = gst_buffer_new_memdup(frames, sizeof frames);
  GST_BUFFER_DURATION(buffer) = BLOCK * GST_SECOND / RATE;
  GST_BUFFER_PTS(buffer) = block * GST_BUFFER_DURATION(buffer);
  return buffer;
}

static void print_report(const GstStructure *report) {
  guint64 offset = 0;
  gst_structure_get_uint64(report, "offset", &offset);
  printf("after %" G_GUINT64_FORMAT " frames:", offset);
  const GValue *taps =
      gst_value_array_get_value(gst_structure_get_value(report, "coefficients"), 0);
  for (guint tap = 0; tap < gst_value_array_get_size(taps); tap++)
    printf(" %.4f", g_value_get_double(gst_value_array_get_value(taps, tap)));
  printf("\n");
}

/* The buffer's samples are the residual. A long buffer may carry several reports. */
static GstFlowReturn on_sample(GstAppSink *sink, G_GNUC_UNUSED gpointer unused) {
  g_autoptr(GstSample) sample = gst_app_sink_pull_sample(sink);
  gpointer position = NULL;
  GstMeta *meta;
  while ((meta = gst_buffer_iterate_meta(gst_sample_get_buffer(sample), &position)))
    if (meta->info == gst_meta_get_info("GstSysidentMeta"))
      print_report(gst_custom_meta_get_structure((GstCustomMeta *)meta));
  return GST_FLOW_OK;
}

static void run(GstElement *pipeline, GError **error) {
  g_autoptr(GstElement) in = gst_bin_get_by_name(GST_BIN(pipeline), "in");
  g_autoptr(GstElement) out = gst_bin_get_by_name(GST_BIN(pipeline), "out");
  gst_app_sink_set_callbacks(GST_APP_SINK(out), &(GstAppSinkCallbacks){.new_sample = on_sample},
                             NULL, NULL);
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  for (guint64 block = 0; block < BLOCKS; block++)
    gst_app_src_push_buffer(GST_APP_SRC(in), measure(block));
  gst_app_src_end_of_stream(GST_APP_SRC(in));

  g_autoptr(GstMessage) end = gst_bus_timed_pop_filtered(
      GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
  if (GST_MESSAGE_TYPE(end) == GST_MESSAGE_ERROR)
    gst_message_parse_error(end, error, NULL);
  gst_element_set_state(pipeline, GST_STATE_NULL);
}

int main(int argc, char **argv) {
  gst_init(&argc, &argv);
  g_autoptr(GError) error = NULL;
  g_autoptr(GstElement) pipeline = gst_parse_launch(description, &error);
  if (!error)
    run(pipeline, &error);
  if (error)
    fprintf(stderr, "%s\n", error->message);
  return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
