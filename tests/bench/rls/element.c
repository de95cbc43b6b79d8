/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Times rlsident in a real pipeline. */
#include "bench.h"

#ifdef HAVE_ELEMENT
#include "expect.h"
#include "stopwatch.h"

#include <gst/audio/audio.h>
#include <stdlib.h>

typedef struct {
  double *stamps; /* the streaming thread's time as each buffer passes */
  size_t count;
} timeline;

static GstPadProbeReturn stamp(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  (void)pad, (void)info;
  timeline *line = data;
  line->stamps[line->count++] = thread_seconds();
  return GST_PAD_PROBE_OK;
}

static GstBuffer *convert(stream s, const GstAudioInfo *to) {
  GstAudioInfo from = *to;
  gst_audio_info_set_format(&from, GST_AUDIO_FORMAT_F64, RATE, (int)s.channels, NULL);
  GstAudioConverter *converter = gst_audio_converter_new(0, &from, (GstAudioInfo *)to, NULL);
  gpointer bytes;
  gsize size;
  gst_audio_converter_convert(converter, 0, s.frames, s.length * GST_AUDIO_INFO_BPF(&from), &bytes,
                              &size);
  gst_audio_converter_free(converter);
  return gst_buffer_new_wrapped(bytes, size);
}

static void queue_buffers(GstElement *source, const job *j, stream s) {
  GstAudioInfo info;
  gst_audio_info_set_format(&info, gst_audio_format_from_string(j->format), RATE, (int)s.channels,
                            NULL);
  GstCaps *caps = gst_audio_info_to_caps(&info);
  g_object_set(source, "caps", caps, NULL);
  gst_caps_unref(caps);
  GstBuffer *whole = convert(s, &info);
  const gsize frame = GST_AUDIO_INFO_BPF(&info);
  GstFlowReturn flow;
  for (size_t t = 0; t < s.length; t += job_buffer(j)) {
    GstBuffer *buffer =
        gst_buffer_copy_region(whole, GST_BUFFER_COPY_MEMORY, t * frame, job_buffer(j) * frame);
    GST_BUFFER_PTS(buffer) = gst_util_uint64_scale_int(t, GST_SECOND, RATE);
    g_signal_emit_by_name(source, "push-buffer", buffer, &flow);
    gst_buffer_unref(buffer);
  }
  g_signal_emit_by_name(source, "end-of-stream", &flow);
  gst_buffer_unref(whole);
}

static void run_to_the_end(GstElement *pipeline) {
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  GstMessage *end = gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE,
                                               GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
  if (GST_MESSAGE_TYPE(end) == GST_MESSAGE_ERROR)
    g_error("%s", gst_structure_to_string(gst_message_get_structure(end)));
  gst_message_unref(end);
  gst_element_set_state(pipeline, GST_STATE_NULL);
}

static double worst_over_median(timeline line) {
  const size_t count = line.count - 1;
  for (size_t i = 0; i < count; i++)
    line.stamps[i] = line.stamps[i + 1] - line.stamps[i];
  sort_times(line.stamps, count);
  return line.stamps[count - 1 - count / 1000] / line.stamps[count / 2];
}

double time_element(const job *j, unsigned regressors, workload w, double *worst) {
  gst_init(NULL, NULL);
  gchar *description = g_strdup_printf(
      "appsrc name=source format=time max-bytes=0 ! rlsident engine=%s "
      "name=filter taps=%u report-every=%u instruction-set=%d complex=%d ! fakesink sync=false",
      j->any_engine ? "auto" : "exact", regressors, j->report_every, BENCH_ISA, j->is_complex);
  GstElement *pipeline = gst_parse_launch(description, NULL);
  GstElement *source = gst_bin_get_by_name(GST_BIN(pipeline), "source");
  GstElement *filter = gst_bin_get_by_name(GST_BIN(pipeline), "filter");
  if (!filter)
    g_error("rlsident was not found. Run this through \"meson devenv\".");
  const size_t buffer = job_buffer(j);
  timeline line = {allocate(w.frames.length / buffer, sizeof(double)), 0};
  gst_pad_add_probe(filter->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, stamp, &line, NULL);
  queue_buffers(source, j, w.frames);
  run_to_the_end(pipeline);
  double best = INFINITY;
  for (size_t i = w.start / buffer - 1; i + w.stretch / buffer < line.count;
       i += w.stretch / buffer)
    best = fmin(best, line.stamps[i + w.stretch / buffer] - line.stamps[i]);
  *worst = worst_over_median(line);
  free(line.stamps);
  gst_object_unref(source);
  gst_object_unref(filter);
  gst_object_unref(pipeline);
  g_free(description);
  return 1e9 * best / (double)w.stretch;
}

#else

double time_element(const job *j, unsigned regressors, workload w, double *worst) {
  (void)j, (void)regressors, (void)w;
  return *worst = 0;
}

#endif
