/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The events of rlsecho. The microphone's describe the output, and the reference's stop here.
 *
 * GstAggregator treats its pads as equals: it waits for data on each, and flushes only when each
 * has been flushed. So a reference that is unlinked, has paused or cannot seek is given the EOS or
 * the flush that it will never send. */
#include "gstrlsechoevents.h"

#include "gstechodebug.h"
#include "gstsysidentreport.h"

/* A decoder links its pad only once it knows the format. */
#define LINK_WAIT (500 * G_TIME_SPAN_MILLISECOND)

static GstAggregatorClass *base_class(void) {
  return g_type_class_peek(GST_TYPE_AGGREGATOR);
}

static gboolean chain_up(GstRlsEcho *self, GstEchoInput *input, GstEvent *event) {
  return base_class()->sink_event(GST_AGGREGATOR(self), input->pad, event);
}

static gboolean drop(GstEvent *event, gboolean result) {
  gst_event_unref(event);
  return result;
}

static gboolean reference_is_linked(GstRlsEcho *self) {
  return gst_pad_is_linked(GST_PAD(self->reference.pad));
}

static GstEvent *flush_stop_new(guint32 seqnum) {
  GstEvent *event = gst_event_new_flush_stop(TRUE);
  gst_event_set_seqnum(event, seqnum);
  return event;
}

/* Ends the wait for the reference: at `end`, unless more has come since; or if it is unlinked. */
static void end_reference(GstRlsEcho *self, const GstEvent *end) {
  g_mutex_lock(&self->end_lock);
  if (end ? self->reference_end == end : !reference_is_linked(self))
    chain_up(self, &self->reference, gst_event_new_eos());
  g_mutex_unlock(&self->end_lock);
}

static void set_reference_end(GstRlsEcho *self, const GstEvent *end) {
  g_mutex_lock(&self->end_lock);
  self->reference_end = end;
  g_mutex_unlock(&self->end_lock);
}

GstFlowReturn gst_rls_echo_sink_event_pre_queue(GstAggregator *aggregator, GstAggregatorPad *pad,
                                                GstEvent *event) {
  GstRlsEcho *self = (GstRlsEcho *)aggregator;
  const GstEventType type = pad == self->reference.pad ? GST_EVENT_TYPE(event) : GST_EVENT_UNKNOWN;
  if (type == GST_EVENT_EOS || type == GST_EVENT_SEGMENT_DONE) {
    set_reference_end(self, event);
  } else if (type == GST_EVENT_STREAM_START || type == GST_EVENT_SEGMENT) {
    set_reference_end(self, NULL);
    /* Only a flush-stop takes a pad's EOS back. */
    if (gst_aggregator_pad_is_eos(pad) && !g_atomic_int_get(&self->stopped))
      chain_up(self, &self->reference, flush_stop_new(gst_util_seqnum_next()));
  }
  return base_class()->sink_event_pre_queue(aggregator, pad, event);
}

void gst_rls_echo_set_link_awaited(GstRlsEcho *self, gboolean awaited) {
  g_mutex_lock(&self->end_lock);
  self->link_awaited = awaited;
  g_cond_broadcast(&self->linked);
  g_mutex_unlock(&self->end_lock);
}

static void on_reference_linked(GstPad *pad G_GNUC_UNUSED, GstPad *peer G_GNUC_UNUSED,
                                gpointer data) {
  GstRlsEcho *self = data;
  g_mutex_lock(&self->end_lock);
  g_cond_broadcast(&self->linked);
  g_mutex_unlock(&self->end_lock);
}

/* Files would be over before a decoder had linked the reference, so they give it a moment, once. */
static void await_link(GstRlsEcho *self) {
  const gboolean live = GST_CLOCK_TIME_IS_VALID(gst_aggregator_get_latency(GST_AGGREGATOR(self)));
  const gint64 deadline = g_get_monotonic_time() + LINK_WAIT;
  gboolean in_time = !live;
  g_mutex_lock(&self->end_lock);
  while (in_time && !self->link_awaited && !reference_is_linked(self))
    in_time = g_cond_wait_until(&self->linked, &self->end_lock, deadline);
  self->link_awaited = TRUE;
  g_mutex_unlock(&self->end_lock);
  GST_INFO_OBJECT(self, "the reference pad is %s",
                  reference_is_linked(self) ? "linked now" : "unlinked");
}

static void pass_unlinked_reference(GstRlsEcho *self) {
  if (reference_is_linked(self) || gst_aggregator_pad_is_eos(self->reference.pad))
    return;
  await_link(self);
  end_reference(self, NULL);
}

static void take_group(GstRlsEcho *self, GstEvent *event) {
  guint group = GST_GROUP_ID_INVALID;
  gst_event_parse_group_id(event, &group);
  g_atomic_int_set(&self->group_id, (gint)group);
}

/* The base class makes the stream-start, with no group-id. It gets the microphone's, if any. */
static GstPadProbeReturn add_group(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  GstRlsEcho *self = data;
  GstEvent *event = GST_PAD_PROBE_INFO_EVENT(info);
  guint group = GST_GROUP_ID_INVALID;
  if (GST_EVENT_TYPE(event) != GST_EVENT_STREAM_START || gst_event_parse_group_id(event, &group))
    return GST_PAD_PROBE_OK;
  group = (guint)g_atomic_int_get(&self->group_id);
  g_autoptr(GstEvent) grouped = gst_event_copy(event);
  gst_event_set_group_id(grouped, group != GST_GROUP_ID_INVALID ? group : gst_util_group_id_next());
  /* The pad goes on to send what it has stored. */
  return gst_pad_store_sticky_event(pad, grouped) == GST_FLOW_OK ? GST_PAD_PROBE_DROP
                                                                 : GST_PAD_PROBE_OK;
}

void gst_rls_echo_watch_pads(GstRlsEcho *self) {
  g_signal_connect(self->reference.pad, "linked", G_CALLBACK(on_reference_linked), self);
  gst_pad_add_probe(GST_AGGREGATOR_SRC_PAD(self), GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, add_group,
                    self, NULL);
}

static gboolean take_caps(GstEchoInput *input, GstEvent *event) {
  GstCaps *caps = NULL;
  gst_event_parse_caps(event, &caps);
  return gst_echo_input_set_caps(input, caps);
}

static void take_segment(GstEchoInput *input, GstEvent *event) {
  const GstSegment *segment = NULL;
  gst_event_parse_segment(event, &segment);
  gst_echo_input_set_segment(input, segment);
}

static gboolean reference_event(GstRlsEcho *self, GstEvent *event) {
  GstEchoInput *input = &self->reference;
  switch (GST_EVENT_TYPE(event)) {
  case GST_EVENT_STREAM_START:
    /* Until it has seen this, a newer base class awaits another stream, and repeats its EOS. */
    return chain_up(self, input, event);
  case GST_EVENT_CAPS:
    return drop(event, take_caps(input, event));
  case GST_EVENT_SEGMENT:
    take_segment(input, event);
    return chain_up(self, input, event);
  case GST_EVENT_GAP:
    /* The base class turns it into an empty buffer. */
    if (input->pad->segment.format == GST_FORMAT_TIME && input->stream.rate != 0)
      return chain_up(self, input, event);
    return drop(event, TRUE);
  case GST_EVENT_EOS:
  case GST_EVENT_SEGMENT_DONE:
    end_reference(self, event);
    return drop(event, TRUE);
  default:
    return drop(event, TRUE);
  }
}

static gboolean change_caps(GstRlsEcho *self, GstEvent *event) {
  GstCaps *caps = NULL;
  gst_event_parse_caps(event, &caps);
  const GstSysidentStream before = self->microphone.stream;
  if (!take_caps(&self->microphone, event))
    return FALSE;
  if (memcmp(&before, &self->microphone.stream, sizeof before) != 0)
    gst_echo_output_drain(&self->output);
  gst_aggregator_set_src_caps(GST_AGGREGATOR(self), caps);
  return TRUE;
}

/* The base class sends the segment only with a buffer. */
static gboolean forward(GstRlsEcho *self, GstEvent *event) {
  GstPad *srcpad = GST_AGGREGATOR_SRC_PAD(self);
  if (self->microphone.stream.rate == 0 || gst_sysident_event_is_last_report(event))
    return drop(event, TRUE);
  if (GST_EVENT_IS_STICKY(event))
    return drop(event, gst_pad_store_sticky_event(srcpad, event) == GST_FLOW_OK);
  if (self->output.segment_due)
    gst_pad_push_event(srcpad, gst_event_new_segment(&self->microphone.segment));
  self->output.segment_due = FALSE;
  return gst_pad_push_event(srcpad, event);
}

static gboolean microphone_event(GstRlsEcho *self, GstEvent *event) {
  GstEchoInput *input = &self->microphone;
  switch (GST_EVENT_TYPE(event)) {
  case GST_EVENT_STREAM_START:
    take_group(self, event);
    return chain_up(self, input, event);
  case GST_EVENT_CAPS:
    return drop(event, change_caps(self, event));
  case GST_EVENT_SEGMENT:
    gst_echo_output_drain(&self->output);
    take_segment(input, event);
    gst_aggregator_update_segment(GST_AGGREGATOR(self), &input->segment);
    self->output.segment_due = TRUE;
    pass_unlinked_reference(self);
    return chain_up(self, input, event);
  case GST_EVENT_EOS:
    gst_echo_output_finish(&self->output);
    pass_unlinked_reference(self);
    return chain_up(self, input, event);
  case GST_EVENT_GAP:
    input->timeline.started = FALSE;
    gst_echo_output_drain(&self->output);
    return forward(self, event);
  case GST_EVENT_SEGMENT_DONE:
    gst_echo_output_drain(&self->output);
    return forward(self, event);
  default:
    return forward(self, event);
  }
}

/* Flushing a reference that is running would stop its source for good. */
static GstEchoFlush choose_flush(GstRlsEcho *self) {
  if (g_atomic_int_get(&self->seeking))
    return GST_ECHO_FLUSH_TOGETHER;
  return !reference_is_linked(self) || g_atomic_int_get(&self->stopped) ? GST_ECHO_FLUSH_MIRRORED
                                                                        : GST_ECHO_FLUSH_ALONE;
}

static gboolean microphone_flush(GstRlsEcho *self, GstEvent *event) {
  const gboolean start = GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_START;
  if (start)
    g_atomic_int_set(&self->flush, choose_flush(self));
  const GstEchoFlush flush = g_atomic_int_get(&self->flush);
  if (!start) {
    g_mutex_lock(&self->stream_lock);
    gst_echo_input_flush(&self->microphone);
    gst_echo_output_flush(&self->output);
    g_atomic_int_set(&self->flush, GST_ECHO_FLUSH_TOGETHER);
    g_mutex_unlock(&self->stream_lock);
  }
  if (flush == GST_ECHO_FLUSH_ALONE)
    gst_pad_push_event(GST_AGGREGATOR_SRC_PAD(self), gst_event_ref(event));
  if (flush == GST_ECHO_FLUSH_MIRRORED) {
    g_atomic_int_set(&self->reference_flushed, TRUE);
    chain_up(self, &self->reference, gst_event_ref(event));
  }
  return chain_up(self, &self->microphone, event);
}

static gboolean reference_flush(GstRlsEcho *self, GstEvent *event) {
  g_atomic_int_set(&self->reference_sought, TRUE);
  if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP)
    g_atomic_int_set(&self->reference_flushed, TRUE);
  return chain_up(self, &self->reference, event);
}

gboolean gst_rls_echo_sink_event(GstAggregator *aggregator, GstAggregatorPad *pad,
                                 GstEvent *event) {
  GstRlsEcho *self = (GstRlsEcho *)aggregator;
  const gboolean microphone = pad == self->microphone.pad;
  GST_DEBUG_OBJECT(pad, "%" GST_PTR_FORMAT, event);
  if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_START ||
      GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP)
    return microphone ? microphone_flush(self, event) : reference_flush(self, event);
  if (!GST_EVENT_IS_SERIALIZED(event))
    return microphone ? chain_up(self, &self->microphone, event) : drop(event, TRUE);

  g_mutex_lock(&self->stream_lock);
  const gboolean result = microphone ? microphone_event(self, event) : reference_event(self, event);
  g_mutex_unlock(&self->stream_lock);
  return result;
}

static gboolean microphone_refuses_seeks(GstRlsEcho *self) {
  g_autoptr(GstQuery) query = gst_query_new_seeking(GST_FORMAT_TIME);
  gboolean seekable = TRUE;
  if (gst_pad_peer_query(GST_PAD(self->microphone.pad), query))
    gst_query_parse_seeking(query, NULL, &seekable, NULL, NULL);
  return !seekable;
}

/* The flush-stop restarts the base class, but also takes back the end of a reference. */
static void finish_seek_without_reference(GstRlsEcho *self, guint32 seqnum) {
  GstAggregatorPad *pad = self->reference.pad;
  const gboolean drained = gst_aggregator_pad_is_eos(pad) || g_atomic_int_get(&self->stopped);
  chain_up(self, &self->reference, flush_stop_new(seqnum));
  g_autoptr(GstEvent) end = gst_pad_get_sticky_event(GST_PAD(pad), GST_EVENT_EOS, 0);
  if (drained && end)
    end_reference(self, end);
}

gboolean gst_rls_echo_src_event(GstAggregator *aggregator, GstEvent *event) {
  GstRlsEcho *self = (GstRlsEcho *)aggregator;
  if (GST_EVENT_TYPE(event) != GST_EVENT_SEEK)
    return base_class()->src_event(aggregator, event);
  /* The base class stops streaming before it asks, and does not start again if it is refused. */
  if (microphone_refuses_seeks(self))
    return drop(event, FALSE);

  GstSeekFlags flags = GST_SEEK_FLAG_NONE;
  gst_event_parse_seek(event, NULL, NULL, &flags, NULL, NULL, NULL, NULL);
  const guint32 seqnum = gst_event_get_seqnum(event);
  const gboolean repeated = (guint32)g_atomic_int_get(&self->seek_seqnum) == seqnum;
  g_atomic_int_set(&self->seek_seqnum, (gint)seqnum);
  g_atomic_int_set(&self->reference_sought, FALSE);
  g_atomic_int_set(&self->seeking, TRUE);
  const gboolean sought = base_class()->src_event(aggregator, event);
  g_atomic_int_set(&self->seeking, FALSE);
  if (sought && !repeated && (flags & GST_SEEK_FLAG_FLUSH) &&
      !g_atomic_int_get(&self->reference_sought))
    finish_seek_without_reference(self, seqnum);
  return sought;
}
