/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "runner.h"

#include "console.h"
#include "elements.h"
#include "gstsysidentnames.h"
#include "gstsysidentsamples.h"

#include <gst/app/gstappsrc.h>
#include <gst/base/gstadapter.h>

enum {
  MOST_INPUTS = 2
};

typedef struct {
  GstAppSrc *source;
  GstSysidentStream stream;
  guint64 frames;
} Input;

struct Runner {
  Pipeline *pipeline;
  GstElement *element;
  Input inputs[MOST_INPUTS];
  guint input_count;
  GstAdapter *output;
};

Runner *runner_new(GstElement *element, ReportFunc on_report, gpointer user_data) {
  Runner *runner = g_new0(Runner, 1);
  runner->pipeline = pipeline_new(NULL);
  runner->pipeline->on_report = on_report;
  runner->pipeline->user_data = user_data;
  runner->element = pipeline_add(runner->pipeline, NULL, element);
  runner->output = gst_adapter_new();
  g_object_set(element, "post-messages", on_report != NULL, NULL);
  pipeline_add_sink(runner->pipeline, element, 0);
  return runner;
}

void runner_free(Runner *runner) {
  pipeline_free(runner->pipeline);
  g_object_unref(runner->output);
  g_free(runner);
}

/* The names must follow the segment, which appsrc sends with its first buffer. */
static GstPadProbeReturn send_names(GstPad *pad, GstPadProbeInfo *info G_GNUC_UNUSED,
                                    gpointer names) {
  gst_pad_push_event(pad, gst_sysident_names_event_new(names));
  return GST_PAD_PROBE_REMOVE;
}

/* Tells the element to write NaN where it has no result. */
static GstPadProbeReturn answer_as_table(GstPad *pad G_GNUC_UNUSED, GstPadProbeInfo *info,
                                         gpointer user_data G_GNUC_UNUSED) {
  return gst_sysident_query_is_table(GST_PAD_PROBE_INFO_QUERY(info)) ? GST_PAD_PROBE_HANDLED
                                                                     : GST_PAD_PROBE_OK;
}

void runner_add_input(Runner *runner, const char *pad, guint rate, guint channels,
                      const char *const *names) {
  g_assert(runner->input_count < MOST_INPUTS);
  if (channels > GST_SYSIDENT_MAX_CHANNELS)
    fail("There are %u channels, and the limit is %d.", channels, GST_SYSIDENT_MAX_CHANNELS);
  GstElement *source = pipeline_add(runner->pipeline, NULL, element_new("appsrc"));
  g_autoptr(GstCaps) caps = gst_sysident_caps_new(GST_AUDIO_FORMAT_F64, rate, channels);
  g_object_set(source, "caps", caps, "format", GST_FORMAT_TIME, NULL);
  if (!gst_element_link_pads(source, "src", runner->element, pad))
    fail("%s does not take %u channels at %u Hz.", GST_OBJECT_NAME(runner->element), channels,
         rate);
  if (names) {
    g_autoptr(GstPad) out = gst_element_get_static_pad(source, "src");
    gst_pad_add_probe(out, GST_PAD_PROBE_TYPE_BUFFER, send_names, g_strdupv((char **)names),
                      (GDestroyNotify)g_strfreev);
    gst_pad_add_probe(out, GST_PAD_PROBE_TYPE_QUERY_UPSTREAM, answer_as_table, NULL, NULL);
  }
  Input *input = &runner->inputs[runner->input_count++];
  input->source = GST_APP_SRC(source);
  gst_sysident_stream_from_caps(&input->stream, caps);
}

void runner_start(Runner *runner) {
  pipeline_start(runner->pipeline);
}

void runner_push(Runner *runner, guint input, const double *values, gsize frames) {
  Input *to = &runner->inputs[input];
  if (frames == 0)
    return;
  GstBuffer *buffer = gst_buffer_new_memdup(values, frames * to->stream.frame_size);
  GST_BUFFER_PTS(buffer) = gst_sysident_stream_time(&to->stream, to->frames);
  to->frames += frames;
  GST_BUFFER_DURATION(buffer) =
      gst_sysident_stream_time(&to->stream, to->frames) - GST_BUFFER_PTS(buffer);
  gst_app_src_push_buffer(to->source, buffer);
}

void runner_end(Runner *runner) {
  for (guint i = 0; i < runner->input_count; i++)
    gst_app_src_end_of_stream(runner->inputs[i].source);
}

gsize runner_pull(Runner *runner, double *values, gsize frames, guint channels) {
  const gsize frame_size = channels * sizeof *values;
  while (gst_adapter_available(runner->output) < frames * frame_size) {
    g_autoptr(GstSample) sample = pipeline_pull(runner->pipeline);
    if (!sample)
      break;
    gst_adapter_push(runner->output, gst_buffer_ref(gst_sample_get_buffer(sample)));
  }
  frames = MIN(frames, gst_adapter_available(runner->output) / frame_size);
  if (values && frames)
    gst_adapter_copy(runner->output, values, 0, frames * frame_size);
  gst_adapter_flush(runner->output, frames * frame_size);
  return frames;
}

void runner_finish(Runner *runner) {
  runner_end(runner);
  while (runner_pull(runner, NULL, CHUNK_FRAMES, 1) > 0)
    continue;
}

void copy_channels(const double *from, guint from_width, double *to, guint to_width, guint channels,
                   gsize frames) {
  for (guint channel = 0; channel < channels; channel++)
    for (gsize t = 0; t < frames; t++)
      to[t * to_width + channel] = from[t * from_width + channel];
}
