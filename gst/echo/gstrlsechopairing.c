/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Pairs the microphone's frames with the reference's by running time.
 *
 * With files, each stream waits for the other. Live, the microphone waits only until its frames are
 * due, and the reference is read ahead, so that it does not hold up the loudspeaker that shares its
 * tee. Wherever there is no reference it counts as silent. */
#include "gstrlsechopairing.h"

#include "gstechodebug.h"
#include "gstsysidentreport.h"

#define READ_AHEAD_SECONDS 2
#define MISSING_TO_WARN (2 * GST_SECOND)
/* When the whole process is late, both streams are, and the reference is about to come. */
#define GRACE (SYSIDENT_ECHO_MAX_LATENCY * GST_MSECOND)
#define MOST_OVERDUE (100 * GST_MSECOND)

void gst_rls_echo_reset_pairing(GstRlsEcho *self) {
  self->pairing = (GstEchoPairing){.deadline = GST_CLOCK_TIME_NONE, .has_room = TRUE};
}

/* The base class calls aggregate() by itself only when both pads have a buffer. A time of 0 makes
 * it do so at once in a live pipeline. */
GstClockTime gst_rls_echo_get_next_time(GstAggregator *aggregator) {
  GstRlsEcho *self = (GstRlsEcho *)aggregator;
  GstEchoPairing *pairing = &self->pairing;
  pairing->deadline_is_set = FALSE;
  if (pairing->has_room && gst_aggregator_pad_has_buffer(self->reference.pad))
    return 0;
  if (GST_CLOCK_TIME_IS_VALID(pairing->deadline)) {
    pairing->deadline_is_set = TRUE;
    return pairing->deadline;
  }
  GstAggregatorPad *pad = self->microphone.pad;
  return gst_aggregator_pad_has_buffer(pad) || gst_aggregator_pad_is_eos(pad) ? 0
                                                                              : GST_CLOCK_TIME_NONE;
}

/* The base class adds its latency to this. */
static GstClockTime find_deadline(GstRlsEcho *self, const GstEchoRun *microphone) {
  const gdouble frames = (gdouble)MAX(microphone->position, 0) / ABS(self->microphone.segment.rate);
  const GstClockTime due = gst_sysident_stream_time(&microphone->stream, (guint64)frames);
  if (self->pairing.wait != GST_ECHO_WAIT_WITH_GRACE)
    return due;
  const GstClockTime latency = gst_aggregator_get_latency(GST_AGGREGATOR(self));
  const GstClockTime now = gst_element_get_current_running_time(GST_ELEMENT(self));
  if (!GST_CLOCK_TIME_IS_VALID(latency) || !GST_CLOCK_TIME_IS_VALID(now) ||
      now + GRACE < due + latency)
    return due;
  return MIN(now + GRACE - latency, due + MOST_OVERDUE);
}

static const gchar *advice_for_missing(GstRlsEcho *self) {
  if (!gst_pad_is_linked(GST_PAD(self->reference.pad)))
    return "Link what the loudspeaker plays to the reference pad.";
  if (gst_aggregator_pad_is_eos(self->reference.pad))
    return "It has ended; keep it running for as long as the loudspeaker plays.";
  return "If the loudspeaker is playing, put a queue on each branch after the tee, check that the "
         "reference's timestamps follow the pipeline's clock, and raise the latency property by as "
         "much as it comes late.";
}

static void count_missing(GstRlsEcho *self, gint64 frames, gboolean missing) {
  GstEchoPairing *pairing = &self->pairing;
  const GstClockTime time = gst_sysident_stream_time(&self->output.stream, frames);
  if (!missing) {
    pairing->shortfall -= MIN(time, pairing->shortfall);
    pairing->warned = pairing->warned && pairing->shortfall > 0;
    return;
  }
  self->output.missing += frames;
  pairing->shortfall = MIN(pairing->shortfall + time, MISSING_TO_WARN);
  if (pairing->shortfall < MISSING_TO_WARN || pairing->warned)
    return;
  pairing->warned = TRUE;
  GST_ELEMENT_WARNING(self, STREAM, FAILED,
                      ("The reference has been missing for %d s, so no echo is being cancelled. %s",
                       (gint)(MISSING_TO_WARN / GST_SECOND), advice_for_missing(self)),
                      (NULL));
}

/* The first of a run's frames that is not before a frame of another stream. */
static gint64 position_in(const GstEchoRun *run, const GstEchoRun *other) {
  if (other->position <= 0)
    return other->position;
  return (gint64)gst_util_uint64_scale_ceil(other->position, run->stream.rate, other->stream.rate);
}

/* TRUE if there was any. */
static gboolean drop_past_reference(GstRlsEcho *self, const GstEchoRun *microphone) {
  const gint64 before = self->reference.frames;
  for (const GstEchoRun *run = NULL; (run = gst_echo_input_peek(&self->reference));) {
    const gint64 past = position_in(run, microphone) - run->position;
    if (past <= 0)
      break;
    gst_echo_input_consume(&self->reference, MIN(past, run->frames));
  }
  return self->reference.frames != before;
}

static GstFlowReturn refuse_rates(GstRlsEcho *self, guint microphone, guint reference) {
  GST_ELEMENT_ERROR(
      self, STREAM, FORMAT,
      ("The microphone's rate is %u Hz and the reference's is %u Hz, but they must be "
       "equal. Put 'audioresample ! audio/x-raw,rate=%u' before the reference pad.",
       microphone, reference, microphone),
      (NULL));
  return GST_SYSIDENT_FLOW_AFTER_ERROR;
}

/* Cleans the microphone's next frames. `reference` is NULL, or starts with them or later. */
static GstFlowReturn cancel(GstRlsEcho *self, GstEchoRun *microphone, const GstEchoRun *reference) {
  const gint64 lead = reference ? position_in(microphone, reference) - microphone->position : 0;
  const gboolean paired = reference && lead <= 0;
  if (paired && reference->stream.rate != microphone->stream.rate)
    return refuse_rates(self, microphone->stream.rate, reference->stream.rate);
  GstFlowReturn flow = gst_echo_output_prepare(&self->output, microphone,
                                               reference ? reference->stream.channels : 0);
  if (flow != GST_FLOW_OK)
    return flow;

  gint64 frames = MIN(microphone->frames, gst_echo_output_room(&self->output));
  if (reference)
    frames = MIN(frames, paired ? reference->frames : lead);
  GST_LOG_OBJECT(self, "%" G_GINT64_FORMAT " frames from %" G_GINT64_FORMAT ", %s a reference",
                 frames, microphone->position, paired ? "with" : "without");
  count_missing(self, frames, !paired);
  flow = gst_echo_output_process(&self->output, microphone->values,
                                 paired ? reference->values : NULL, frames);
  gst_echo_input_consume(&self->microphone, frames);
  if (paired) {
    gst_echo_input_consume(&self->reference, frames);
    self->pairing.wait = GST_ECHO_WAIT_WITH_GRACE;
  }
  return flow;
}

static void take_properties(GstRlsEcho *self) {
  GstEchoProperties *taken = &self->output.properties;
  const GstClockTime next =
      self->output.taken == 0
          ? gst_echo_input_peek(&self->microphone)->pts
          : self->output.start + gst_sysident_stream_time(&self->output.stream, self->output.taken);
  const GstClockTime time =
      gst_segment_to_stream_time(&self->microphone.segment, GST_FORMAT_TIME, next);
  if (GST_CLOCK_TIME_IS_VALID(time))
    gst_object_sync_values(GST_OBJECT(self), time);

  GST_OBJECT_LOCK(self);
  GstEchoProperties present = self->properties;
  GST_OBJECT_UNLOCK(self);
  present.tail = taken->tail;
  present.max_delay = taken->max_delay;
  *taken = present;
}

static GstFlowReturn read_pads(GstRlsEcho *self, gboolean timeout) {
  if (g_atomic_int_compare_and_exchange(&self->reference_flushed, TRUE, FALSE))
    gst_echo_input_flush(&self->reference);
  if (!gst_echo_input_read(&self->microphone) || !gst_echo_input_read(&self->reference))
    return GST_FLOW_NOT_NEGOTIATED;
  if (timeout && self->pairing.has_room)
    gst_echo_input_release(&self->reference);
  return GST_FLOW_OK;
}

static GstFlowReturn step(GstRlsEcho *self, gboolean timeout) {
  GstEchoPairing *pairing = &self->pairing;
  pairing->deadline = GST_CLOCK_TIME_NONE;
  const GstFlowReturn flow = read_pads(self, timeout);
  GstEchoRun *microphone = gst_echo_input_peek(&self->microphone);
  if (flow != GST_FLOW_OK)
    return flow;
  if (!microphone)
    return gst_aggregator_pad_is_eos(self->microphone.pad) ? GST_FLOW_EOS : GST_FLOW_OK;

  const GstEchoWait before = pairing->wait;
  if (drop_past_reference(self, microphone))
    pairing->wait = MIN(pairing->wait, GST_ECHO_WAIT_UNTIL_DUE);
  else if (timeout && pairing->deadline_is_set)
    pairing->wait = GST_ECHO_WAIT_NONE;
  if (pairing->wait != before)
    GST_DEBUG_OBJECT(self, "the reference is %s at frame %" G_GINT64_FORMAT,
                     pairing->wait == GST_ECHO_WAIT_NONE ? "missing" : "late",
                     microphone->position);
  const GstEchoRun *reference = gst_echo_input_peek(&self->reference);
  if (!reference && pairing->wait != GST_ECHO_WAIT_NONE &&
      !gst_aggregator_pad_is_eos(self->reference.pad)) {
    pairing->deadline = find_deadline(self, microphone);
    return GST_FLOW_OK;
  }
  take_properties(self);
  return cancel(self, microphone, reference);
}

GstFlowReturn gst_rls_echo_aggregate(GstAggregator *aggregator, gboolean timeout) {
  GstRlsEcho *self = (GstRlsEcho *)aggregator;
  g_mutex_lock(&self->stream_lock);
  GstFlowReturn flow = step(self, timeout);
  if (flow == GST_FLOW_FLUSHING && g_atomic_int_get(&self->flush) == GST_ECHO_FLUSH_ALONE)
    flow = GST_FLOW_OK;
  self->pairing.has_room =
      self->reference.frames <= (gint64)READ_AHEAD_SECONDS * self->reference.stream.rate;
  g_mutex_unlock(&self->stream_lock);
  if (flow != GST_FLOW_OK)
    g_atomic_int_set(&self->stopped, TRUE);
  return flow;
}
