/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstechooutput.h"

#include "gstechodebug.h"
#include "gstechomodel.h"
#include "gstsysidentreport.h"
#include "gstsysidentvalues.h"

#include <math.h>

enum {
  BLOCK_FRAMES = 8192,
  /* By which the echo should follow the reference, when the user mends their order. */
  SPARE_MS = 10,
  /* A smaller change is noise in the estimate. */
  LOGGED_DELAY_MS = 3,
};

static void drop_metas(GstEchoOutput *output) {
  g_queue_clear_full(&output->metas, (GDestroyNotify)gst_buffer_unref);
}

void gst_echo_output_reset(GstEchoOutput *output, GstAggregator *element,
                           const GstSegment *segment) {
  sysident_echo_destroy(output->canceller);
  g_free(output->scratch);
  g_clear_pointer(&output->stored, g_bytes_unref);
  drop_metas(output);
  *output = (GstEchoOutput){
      .element = element,
      .segment = segment,
      .report_start = GST_CLOCK_TIME_NONE,
  };
}

gboolean gst_echo_output_read_model(GstEchoOutput *output, const gchar *location) {
  output->stored = gst_echo_model_read(GST_ELEMENT(output->element), location);
  if (output->stored)
    output->stored_references = gst_echo_model_references(output->stored);
  return output->stored != NULL;
}

static GstClockTime time_of(const GstEchoOutput *output, guint64 frame) {
  return output->start + gst_sysident_stream_time(&output->stream, frame);
}

static void add_response(GstEchoOutput *output, GstStructure *report) {
  const guint shape[] = {output->settings.microphones, output->settings.references,
                         sysident_echo_response_length(output->canceller)};
  g_autofree gdouble *response = g_new(gdouble, (gsize)shape[0] * shape[1] * shape[2]);
  sysident_echo_read_response(output->canceller, response);
  gst_sysident_set_array(report, "impulse-response", response, G_N_ELEMENTS(shape), shape);
}

static GstStructure *make_report(GstEchoOutput *output) {
  const sysident_echo_timing timing = sysident_echo_read_timing(output->canceller);
  GstStructure *report =
      gst_sysident_report_new(GST_ELEMENT(output->element), output->offset, output->segment,
                              output->reported.start, output->reported.duration);
  /* Missing frames are counted as they go in, which is a little ahead of the offset. */
  gst_structure_set(report, "erle", G_TYPE_DOUBLE, output->reported.erle, "delay", G_TYPE_DOUBLE,
                    timing.delay, "drift", G_TYPE_DOUBLE, timing.drift, "reference-missing",
                    G_TYPE_UINT64, MIN(output->missing, output->offset), "rate", G_TYPE_INT,
                    (gint)output->stream.rate, NULL);
  if (output->properties.report_response)
    add_response(output, report);
  if (output->saved && output->given == output->taken)
    gst_structure_set(report, GST_SYSIDENT_ECHO_STATE, G_TYPE_BYTES, output->saved, NULL);
  return report;
}

static GstStructure *take_report(GstEchoOutput *output) {
  output->reported = (GstEchoStretch){
      .start = output->report_start,
      .duration = gst_sysident_stream_time(&output->stream, output->offset - output->report_offset),
      .erle = sysident_echo_take_erle(output->canceller),
  };
  output->report_offset = output->offset;
  output->report_start = GST_CLOCK_TIME_NONE;
  return make_report(output);
}

/* At least 1, also when the interval has just been shortened. */
static guint64 frames_to_report(const GstEchoOutput *output) {
  const guint64 interval =
      gst_sysident_report_interval(output->properties.report_every, output->stream.rate);
  const guint64 since = output->offset - output->report_offset;
  return since < interval ? interval - since : 1;
}

/* Steps that the canceller has yet to take before the first frame comes out. */
static guint64 steps_to_first(const GstEchoOutput *output) {
  const guint latency = sysident_echo_latency(output->canceller);
  return output->stepped < latency ? latency - output->stepped : 0;
}

/* A meta may describe its buffer's first frame, so a buffer of ours starts there too. */
static guint64 frames_to_metas(const GstEchoOutput *output) {
  for (const GList *link = output->metas.head; link; link = link->next)
    if (GST_BUFFER_OFFSET(link->data) > output->given)
      return GST_BUFFER_OFFSET(link->data) - output->given;
  return G_MAXUINT64;
}

static void add_metas(GstEchoOutput *output, GstBuffer *buffer) {
  if (!output->metas.head || GST_BUFFER_OFFSET(output->metas.head->data) > output->given)
    return;
  g_autoptr(GstBuffer) metas = g_queue_pop_head(&output->metas);
  gst_buffer_copy_into(buffer, metas, GST_BUFFER_COPY_META, 0, -1);
}

gint64 gst_echo_output_room(const GstEchoOutput *output) {
  const guint64 frames = MIN(frames_to_report(output), frames_to_metas(output));
  return (gint64)MIN(steps_to_first(output) + frames, BLOCK_FRAMES);
}

static GstBuffer *make_buffer(GstEchoOutput *output, const gdouble *values, guint64 frames) {
  const GstSysidentStream *stream = &output->stream;
  const gsize size = frames * stream->frame_size;
  gpointer samples = g_malloc(size);
  gst_sysident_samples_write(stream->format, values, samples, frames * stream->channels);
  GstBuffer *buffer = gst_buffer_new_wrapped(samples, size);
  GST_BUFFER_PTS(buffer) = time_of(output, output->given);
  GST_BUFFER_DURATION(buffer) = time_of(output, output->given + frames) - GST_BUFFER_PTS(buffer);
  GST_BUFFER_OFFSET(buffer) = output->offset;
  GST_BUFFER_OFFSET_END(buffer) = output->offset + frames;
  if (output->discont)
    GST_BUFFER_FLAG_SET(buffer, GST_BUFFER_FLAG_DISCONT);
  output->discont = FALSE;
  add_metas(output, buffer);
  return buffer;
}

/* Pushes what the latest `steps` steps wrote to the scratch space. */
static GstFlowReturn push_steps(GstEchoOutput *output, guint64 steps) {
  const guint64 silent = MIN(steps, steps_to_first(output));
  const guint64 frames = steps - silent;
  output->stepped += steps;
  if (frames == 0)
    return GST_FLOW_OK;

  GstBuffer *buffer =
      make_buffer(output, output->scratch + silent * output->stream.channels, frames);
  const gboolean report_due = frames == frames_to_report(output);
  if (!GST_CLOCK_TIME_IS_VALID(output->report_start))
    output->report_start = GST_BUFFER_PTS(buffer);
  output->given += frames;
  output->offset += frames;
  if (report_due)
    gst_sysident_report_send(GST_ELEMENT(output->element), take_report(output), buffer,
                             output->properties.post_messages);
  output->segment_due = FALSE;
  gst_aggregator_selected_samples(output->element, GST_BUFFER_PTS(buffer), GST_CLOCK_TIME_NONE,
                                  GST_BUFFER_DURATION(buffer), NULL);
  return gst_aggregator_finish_buffer(output->element, buffer);
}

static void check_delay(GstEchoOutput *output) {
  const gdouble delay = sysident_echo_read_timing(output->canceller).delay;
  if (fabs(delay - output->delay) >= LOGGED_DELAY_MS) {
    GST_INFO_OBJECT(output->element, "the delay is %.1f ms at frame %" G_GUINT64_FORMAT, delay,
                    output->offset);
    output->delay = delay;
  }
  if (delay >= 0 || output->warned_of_order)
    return;
  output->warned_of_order = TRUE;
  GST_ELEMENT_WARNING(
      output->element, STREAM, FAILED,
      ("The reference comes %.0f ms after its own echo, which therefore cannot be cancelled. Check "
       "that the microphone and the reference are not swapped, and take the reference from before "
       "the loudspeaker's buffers. Or delay the microphone, with sink::offset=%.0f.",
       -delay, (round(-delay) + SPARE_MS) * GST_MSECOND),
      (NULL));
}

GstFlowReturn gst_echo_output_process(GstEchoOutput *output, const gdouble *microphone,
                                      const gdouble *reference, gint64 frames) {
  /* The properties' ranges are the library's, so it cannot refuse. */
  sysident_echo_tune(output->canceller, &output->properties.tuning, NULL);
  sysident_echo_process(output->canceller, microphone, reference, frames, output->scratch);
  output->taken += frames;
  check_delay(output);
  return push_steps(output, frames);
}

void gst_echo_output_flush(GstEchoOutput *output) {
  if (output->canceller && output->stepped > 0)
    sysident_echo_interrupt(output->canceller);
  output->taken = output->given = output->stepped = 0;
  drop_metas(output);
  output->report_start = GST_CLOCK_TIME_NONE;
}

GstFlowReturn gst_echo_output_drain(GstEchoOutput *output) {
  GstFlowReturn flow = GST_FLOW_OK;
  while (flow == GST_FLOW_OK && output->given < output->taken) {
    const guint64 left = steps_to_first(output) + output->taken - output->given;
    const guint64 steps = MIN(left, (guint64)gst_echo_output_room(output));
    sysident_echo_drain(output->canceller, steps, output->scratch);
    flow = push_steps(output, steps);
  }
  const GstClockTime report_start = output->report_start;
  if (output->taken > 0)
    output->start = time_of(output, output->taken);
  gst_echo_output_flush(output);
  output->report_start = report_start;
  return flow;
}

/* The model is saved before the drain, while it still knows what was played last. */
void gst_echo_output_finish(GstEchoOutput *output) {
  if (!output->canceller)
    return;
  GstPad *srcpad = output->element->srcpad;
  const guint64 before = output->offset;
  output->saved = gst_echo_model_save(output->canceller);
  GST_INFO_OBJECT(output->element, "saved a model of %" G_GSIZE_FORMAT " bytes",
                  g_bytes_get_size(output->saved));
  const gboolean drained = gst_echo_output_drain(output) == GST_FLOW_OK;
  if (drained && output->offset > output->report_offset)
    gst_sysident_report_send_last(GST_ELEMENT(output->element), take_report(output), srcpad,
                                  output->properties.post_messages);
  else if (drained && output->offset == before && before > 0)
    gst_sysident_report_send_amended(NULL, make_report(output), srcpad, FALSE);
  g_clear_pointer(&output->saved, g_bytes_unref);
}

static GstFlowReturn make_canceller(GstEchoOutput *output, guint references) {
  sysident_echo_settings settings = sysident_echo_default_settings();
  settings.rate = output->stream.rate;
  settings.microphones = output->stream.channels;
  settings.references = references;
  settings.tail = output->properties.tail;
  settings.max_delay = output->properties.max_delay;
  sysident_echo *canceller = NULL;
  sysident_error error;
  if (sysident_echo_create(&settings, &canceller, &error) != SYSIDENT_OK ||
      (output->stored && gst_echo_model_load(output->stored, canceller, &error) != SYSIDENT_OK)) {
    sysident_echo_destroy(canceller);
    GST_ELEMENT_ERROR(output->element, LIBRARY, SETTINGS, ("%s", error.message), (NULL));
    return GST_SYSIDENT_FLOW_AFTER_ERROR;
  }
  GST_INFO_OBJECT(output->element, "%u Hz, %u microphones, %u references, a tail of %u ms, on %s",
                  settings.rate, settings.microphones, settings.references, settings.tail,
                  sysident_isa_name(settings.isa));
  sysident_echo_destroy(output->canceller);
  output->canceller = canceller;
  output->settings = settings;
  output->scratch = g_renew(gdouble, output->scratch, (gsize)BLOCK_FRAMES * settings.microphones);

  const GstClockTime latency =
      gst_util_uint64_scale_ceil(sysident_echo_latency(canceller), GST_SECOND, settings.rate);
  gst_aggregator_set_latency(output->element, latency, latency);
  return GST_FLOW_OK;
}

GstFlowReturn gst_echo_output_prepare(GstEchoOutput *output, GstEchoRun *microphone,
                                      guint references) {
  const sysident_echo_settings *settings = &output->settings;
  const gboolean references_known = references > 0;
  if (!references_known)
    references = output->stored ? output->stored_references : MAX(settings->references, 1);
  const gboolean fits = settings->rate == microphone->stream.rate &&
                        settings->microphones == microphone->stream.channels &&
                        settings->references == references;
  GstFlowReturn flow = microphone->jumped || !fits ? gst_echo_output_drain(output) : GST_FLOW_OK;
  if (microphone->jumped)
    output->start = microphone->pts;
  output->discont = output->discont || microphone->jumped || microphone->flagged;
  output->stream = microphone->stream;
  microphone->jumped = microphone->flagged = FALSE;
  if (microphone->metas) {
    GST_BUFFER_OFFSET(microphone->metas) = output->taken;
    g_queue_push_tail(&output->metas, g_steal_pointer(&microphone->metas));
  }
  if (flow == GST_FLOW_OK && !fits)
    flow = make_canceller(output, references);
  if (flow == GST_FLOW_OK && references_known)
    g_clear_pointer(&output->stored, g_bytes_unref);
  return flow;
}
