/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstechooutput.h"

#include "gstechodebug.h"
#include "gstechomodel.h"
#include "gstechoplanes.h"
#include "gstsysidentreport.h"
#include "gstsysidentvalues.h"

#include <math.h>

enum {
  BLOCK_FRAMES = 8192,
  /* A smaller change is noise in the estimate. */
  LOGGED_DELAY_MS = 3,
};

static void drop_metas(GstEchoOutput *output) {
  g_queue_clear_full(&output->metas, (GDestroyNotify)gst_buffer_unref);
  gst_clear_buffer(&output->unplaced);
}

void gst_echo_output_reset(GstEchoOutput *output, GstElement *element, GstPad *srcpad,
                           const GstSegment *segment, const GstEchoProperties *properties) {
  sysident_echo_destroy(output->canceller);
  g_free(output->scratch);
  g_clear_pointer(&output->stored, g_bytes_unref);
  drop_metas(output);
  *output = (GstEchoOutput){
      .element = element,
      .srcpad = srcpad,
      .segment = segment,
      .latest = properties,
      .report_start = GST_CLOCK_TIME_NONE,
  };
  GST_OBJECT_LOCK(element);
  output->properties = *properties;
  GST_OBJECT_UNLOCK(element);
}

gboolean gst_echo_output_read_model(GstEchoOutput *output, const gchar *location) {
  output->stored = gst_echo_model_read(output->element, location);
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

/* A delay of the canceller's, in ms, as the user knows it. */
static gdouble without_headroom(const GstEchoOutput *output, gdouble delay) {
  return delay == 0 ? 0 : delay - (gdouble)output->headroom / GST_MSECOND;
}

static GstStructure *make_report(GstEchoOutput *output) {
  static const gchar *const states[] = {
      [SYSIDENT_ECHO_NO_REFERENCE] = "no-reference",
      [SYSIDENT_ECHO_SEARCHING] = "searching",
      [SYSIDENT_ECHO_NO_ECHO] = "no-echo",
      [SYSIDENT_ECHO_CANCELLING] = "cancelling",
  };
  const sysident_echo_status status = sysident_echo_read_status(output->canceller);
  const sysident_echo_timing timing = sysident_echo_read_timing(output->canceller);
  GstStructure *report = gst_sysident_report_new(output->element, output->offset, output->segment,
                                                 output->reported.start, output->reported.duration);
  gst_structure_set(report, "state", G_TYPE_STRING, states[status.state], "erle-total",
                    G_TYPE_DOUBLE, status.erle_total, NULL);
  /* Missing frames are counted as they go in, which is a little ahead of the offset. */
  gst_structure_set(report, "erle", G_TYPE_DOUBLE, output->reported.erle, "delay", G_TYPE_DOUBLE,
                    without_headroom(output, timing.delay), "drift", G_TYPE_DOUBLE, timing.drift,
                    "reference-missing", G_TYPE_UINT64, MIN(output->missing, output->offset),
                    "rate", G_TYPE_INT, (gint)output->stream.rate, NULL);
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

/* As in GstAudioFilter, a meta stays true if it depends on no more than that this is audio. The
 * reports of another identifier stop here. */
static gboolean drop_unless_true(GstBuffer *buffer G_GNUC_UNUSED, GstMeta **meta,
                                 gpointer data G_GNUC_UNUSED) {
  const GType api = (*meta)->info->api;
  const gchar *const *tags = gst_meta_api_type_get_tags(api);
  const gboolean general =
      !tags || !tags[0] || (!tags[1] && g_str_equal(tags[0], GST_META_TAG_AUDIO_STR));
  if (!general || api == gst_sysident_meta_get_info()->api)
    *meta = NULL;
  return TRUE;
}

static gboolean has_metas(GstBuffer *buffer) {
  gpointer cursor = NULL;
  return gst_buffer_iterate_meta(buffer, &cursor) != NULL;
}

/* They are copied, since the buffer itself may belong to a small pool. */
void gst_echo_output_collect_metas(GstEchoOutput *output, GstBuffer *buffer, GstEchoRun *run) {
  if (has_metas(buffer)) {
    g_autoptr(GstBuffer) copy = gst_buffer_copy(buffer);
    gst_buffer_foreach_meta(copy, drop_unless_true, NULL);
    output->unplaced = output->unplaced ? output->unplaced : gst_buffer_new();
    gst_buffer_copy_into(output->unplaced, copy, GST_BUFFER_COPY_META, 0, -1);
  }
  if (run && output->unplaced && has_metas(output->unplaced))
    run->metas = g_steal_pointer(&output->unplaced);
}

static void add_metas(GstEchoOutput *output, GstBuffer *buffer) {
  if (!output->metas.head || GST_BUFFER_OFFSET(output->metas.head->data) > output->given)
    return;
  g_autoptr(GstBuffer) metas = g_queue_pop_head(&output->metas);
  gst_buffer_copy_into(buffer, metas, GST_BUFFER_COPY_META, 0, -1);
}

/* The most frames that may be stepped before the next buffer must be pushed. */
static gint64 room(const GstEchoOutput *output) {
  const guint64 frames = MIN(frames_to_report(output), frames_to_metas(output));
  return (gint64)MIN(steps_to_first(output) + frames, BLOCK_FRAMES);
}

static GstBuffer *make_buffer(GstEchoOutput *output, const gdouble *values, guint64 frames) {
  const GstSysidentStream *stream = &output->stream;
  const gsize size = frames * stream->frame_size;
  gpointer samples = g_malloc(size);
  gst_sysident_samples_write(stream->format, values, samples, frames * stream->channels);
  GstBuffer *buffer = gst_echo_deinterleave(stream, gst_buffer_new_wrapped(samples, size));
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
    gst_sysident_report_send(output->element, take_report(output), buffer,
                             output->properties.post_messages);
  return gst_pad_push(output->srcpad, buffer);
}

static void check_status(GstEchoOutput *output, gboolean ended) {
  sysident_echo_status status = sysident_echo_read_status(output->canceller);
  status.distant_echo = without_headroom(output, status.distant_echo);
  gst_echo_warn_of_status(&output->warned, output->element, &status, output->properties.max_delay,
                          ended);
}

GstClockTimeDiff gst_echo_output_delay(const GstEchoOutput *output) {
  const sysident_echo_status status = sysident_echo_read_status(output->canceller);
  const gdouble delay = sysident_echo_read_timing(output->canceller).delay;
  if (status.distant_echo != 0)
    return without_headroom(output, status.distant_echo) > output->properties.max_delay
               ? 0
               : llround(status.distant_echo * GST_MSECOND);
  return delay < 0 || status.state == SYSIDENT_ECHO_CANCELLING ? llround(delay * GST_MSECOND) : 0;
}

static void check_delay(GstEchoOutput *output, GstClockTime duration) {
  const gdouble seen = (gdouble)gst_echo_output_delay(output) / GST_MSECOND;
  const gdouble delay = without_headroom(output, seen);
  if (fabs(delay - output->delay) >= LOGGED_DELAY_MS) {
    GST_INFO_OBJECT(output->element, "the delay is %.1f ms at frame %" G_GUINT64_FORMAT, delay,
                    output->offset);
    output->delay = delay;
  }
  gst_echo_warn_of_order(&output->warned, output->element, seen, duration);
}

static void take_properties(GstEchoOutput *output) {
  const GstClockTime time =
      gst_segment_to_stream_time(output->segment, GST_FORMAT_TIME, time_of(output, output->taken));
  if (GST_CLOCK_TIME_IS_VALID(time))
    gst_object_sync_values(GST_OBJECT(output->element), time);

  GST_OBJECT_LOCK(output->element);
  GstEchoProperties latest = *output->latest;
  GST_OBJECT_UNLOCK(output->element);
  latest.tail = output->properties.tail;
  latest.max_delay = output->properties.max_delay;
  output->properties = latest;
  /* The properties' ranges are the library's, so it cannot refuse. */
  sysident_echo_tune(output->canceller, &latest.tuning, NULL);
}

GstFlowReturn gst_echo_output_process(GstEchoOutput *output, const GstEchoRun *microphone,
                                      const gdouble *reference, gint64 missing,
                                      GstEchoSource source) {
  GST_LOG_OBJECT(output->element,
                 "%" G_GINT64_FORMAT " frames, %" G_GINT64_FORMAT " without a reference",
                 microphone->frames, missing);
  output->missing += missing;
  gst_echo_warn_of_missing(&output->warned, output->element, source,
                           gst_sysident_stream_time(&output->stream, microphone->frames),
                           gst_sysident_stream_time(&output->stream, missing));
  GstFlowReturn flow = GST_FLOW_OK;
  for (gint64 done = 0, frames = 0; flow == GST_FLOW_OK && done < microphone->frames;
       done += frames) {
    take_properties(output);
    frames = MIN(microphone->frames - done, room(output));
    sysident_echo_process(
        output->canceller,
        microphone->values ? microphone->values + done * output->settings.microphones : NULL,
        missing < microphone->frames ? reference + done * output->settings.references : NULL,
        frames, output->scratch);
    output->taken += frames;
    check_delay(output, gst_sysident_stream_time(&output->stream, frames));
    check_status(output, FALSE);
    flow = push_steps(output, frames);
  }
  return flow;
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
    const guint64 steps = MIN(left, (guint64)room(output));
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
  GstPad *srcpad = output->srcpad;
  check_status(output, TRUE);
  const guint64 before = output->offset;
  output->saved = gst_echo_model_save(output->canceller);
  GST_INFO_OBJECT(output->element, "saved a model of %" G_GSIZE_FORMAT " bytes",
                  g_bytes_get_size(output->saved));
  const gboolean drained = gst_echo_output_drain(output) == GST_FLOW_OK;
  if (drained && output->offset > output->report_offset)
    gst_sysident_report_send_last(output->element, take_report(output), srcpad,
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
  output->discont =
      output->discont || microphone->jumped || microphone->restamped || microphone->flagged;
  output->stream = microphone->stream;
  if (microphone->jumped || microphone->restamped)
    output->start = microphone->pts - gst_sysident_stream_time(&output->stream, output->taken);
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
