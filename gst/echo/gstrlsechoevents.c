/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The events of rlsecho. The microphone's describe the output, and the reference's stop here. */
#include "gstrlsechoevents.h"

#include "gstechodebug.h"
#include "gstrlsechoflow.h"
#include "gstsysidentreport.h"

static gboolean parse_stream(GstEvent *event, GstSysidentStream *stream) {
  GstCaps *caps = NULL;
  gst_event_parse_caps(event, &caps);
  return gst_sysident_stream_from_caps(stream, caps);
}

static void take_segment(GstEchoInput *input, GstEvent *event) {
  const GstSegment *segment = NULL;
  gst_event_parse_segment(event, &segment);
  gst_echo_input_set_segment(input, segment);
}

static void drain(GstRlsEcho *self) {
  gst_rls_echo_clean(self, TRUE);
  gst_echo_output_drain(&self->output);
}

static gboolean change_caps(GstRlsEcho *self, GstEvent *event) {
  GstSysidentStream stream;
  if (!parse_stream(event, &stream))
    return FALSE;
  if (memcmp(&stream, &self->microphone.stream, sizeof stream) != 0)
    drain(self);
  GST_RLS_ECHO_SHARE(self, rate, stream.rate);
  gst_echo_input_set_stream(&self->microphone, &stream);
  return gst_pad_push_event(self->srcpad, gst_event_ref(event));
}

static gboolean change_segment(GstRlsEcho *self, GstEvent *event) {
  drain(self);
  take_segment(&self->microphone, event);
  self->pairing.sources.known = FALSE;
  GST_RLS_ECHO_SHARE(self, microphone_ended, FALSE);
  GstEvent *timed = gst_event_new_segment(&self->microphone.segment);
  gst_event_set_seqnum(timed, gst_event_get_seqnum(event));
  return gst_pad_push_event(self->srcpad, timed);
}

static void flush_microphone(GstRlsEcho *self, GstEvent *event) {
  gboolean reset_time = FALSE;
  gst_event_parse_flush_stop(event, &reset_time);
  g_queue_clear_full(&self->waiting, gst_echo_run_free);
  gst_clear_event(&self->end);
  gst_echo_input_set_segment(&self->microphone, &self->microphone.segment);
  gst_echo_output_flush(&self->output);
  g_mutex_lock(&self->lock);
  self->shared.microphone_flushing = self->shared.microphone_ended = self->shared.deferred = FALSE;
  if (reset_time)
    self->shared.read = self->shared.wanted = 0;
  self->shared.heard_in = NULL;
  g_mutex_unlock(&self->lock);
}

gboolean gst_rls_echo_microphone_event(GstPad *pad, GstObject *parent, GstEvent *event) {
  GstRlsEcho *self = (GstRlsEcho *)parent;
  g_autoptr(GstEvent) owned = event;
  GST_DEBUG_OBJECT(pad, "%" GST_PTR_FORMAT, event);
  switch (GST_EVENT_TYPE(event)) {
  case GST_EVENT_STREAM_START:
    drain(self);
    owned = gst_sysident_stream_start_with_group(owned);
    break;
  case GST_EVENT_CAPS:
    return change_caps(self, event);
  case GST_EVENT_SEGMENT:
    return change_segment(self, event);
  case GST_EVENT_GAP:
    self->microphone.timeline.started = FALSE;
    G_GNUC_FALLTHROUGH;
  case GST_EVENT_SEGMENT_DONE:
    drain(self);
    break;
  case GST_EVENT_EOS:
    gst_event_replace(&self->end, event);
    gst_rls_echo_clean(self, FALSE);
    return TRUE;
  case GST_EVENT_FLUSH_START:
    GST_RLS_ECHO_SHARE(self, microphone_flushing, TRUE);
    break;
  case GST_EVENT_FLUSH_STOP:
    flush_microphone(self, event);
    break;
  default:
    if (gst_sysident_event_is_last_report(event))
      return TRUE;
  }
  return gst_pad_push_event(self->srcpad, g_steal_pointer(&owned));
}

static gboolean take_reference_event(GstRlsEcho *self, GstEvent *event) {
  GstEchoShared *shared = &self->shared;
  GstSysidentStream stream;
  switch (GST_EVENT_TYPE(event)) {
  case GST_EVENT_CAPS:
    if (!parse_stream(event, &stream))
      return FALSE;
    gst_echo_input_set_stream(&self->reference.input, &stream);
    break;
  case GST_EVENT_SEGMENT:
    take_segment(&self->reference.input, event);
    G_GNUC_FALLTHROUGH;
  case GST_EVENT_STREAM_START:
    shared->reference_ended = FALSE;
    shared->played_in = g_thread_self();
    break;
  case GST_EVENT_EOS:
  case GST_EVENT_SEGMENT_DONE:
    shared->reference_ended = TRUE;
    break;
  case GST_EVENT_FLUSH_START:
    shared->reference_flushing = TRUE;
    break;
  case GST_EVENT_FLUSH_STOP:
    gst_echo_reference_drop_before(&self->reference, G_MAXINT64);
    gst_echo_input_set_segment(&self->reference.input, &self->reference.input.segment);
    shared->reference_flushing = shared->reference_ended = FALSE;
    shared->played_in = NULL;
    break;
  default:
    break;
  }
  return TRUE;
}

static void take_gap(GstPad *pad, GstObject *parent, GstEvent *event) {
  GstBuffer *buffer = gst_buffer_new();
  gst_event_parse_gap(event, &GST_BUFFER_PTS(buffer), &GST_BUFFER_DURATION(buffer));
  GST_BUFFER_FLAG_SET(buffer, GST_BUFFER_FLAG_GAP);
  gst_rls_echo_reference_chain(pad, parent, buffer);
}

gboolean gst_rls_echo_reference_event(GstPad *pad, GstObject *parent, GstEvent *event) {
  GstRlsEcho *self = (GstRlsEcho *)parent;
  g_autoptr(GstEvent) owned = event;
  GST_DEBUG_OBJECT(pad, "%" GST_PTR_FORMAT, event);
  if (GST_EVENT_TYPE(event) == GST_EVENT_GAP)
    take_gap(pad, parent, event);
  if (GST_EVENT_TYPE(event) == GST_EVENT_SEGMENT)
    gst_rls_echo_start_reference(self);
  g_mutex_lock(&self->lock);
  if (self->shared.probed && self->listener.unlinked) {
    gst_echo_reference_reset(&self->reference);
    self->shared.probed = FALSE;
    self->shared.drift = 0;
  }
  const gboolean taken = self->shared.probed || take_reference_event(self, owned);
  g_cond_broadcast(&self->changed);
  g_mutex_unlock(&self->lock);
  if (GST_EVENT_TYPE(event) == GST_EVENT_EOS || GST_EVENT_TYPE(event) == GST_EVENT_SEGMENT_DONE)
    gst_rls_echo_resume(self);
  return taken;
}

/* The reference need not be able to seek. Each sink after a tee sends the same seek. */
static gboolean seek(GstRlsEcho *self, GstEvent *event) {
  const guint32 seqnum = gst_event_get_seqnum(event);
  GstSeekFlags flags = GST_SEEK_FLAG_NONE;
  gst_event_parse_seek(event, NULL, NULL, &flags, NULL, NULL, NULL, NULL);
  if ((guint32)g_atomic_int_get(&self->seek_seqnum) == seqnum)
    return TRUE;
  GST_RLS_ECHO_SHARE(self, seeking, (flags & GST_SEEK_FLAG_FLUSH) != 0);
  const gboolean sought = gst_pad_push_event(self->sinkpad, gst_event_ref(event));
  if (sought) {
    g_atomic_int_set(&self->seek_seqnum, seqnum);
    gst_pad_push_event(self->referencepad, gst_event_ref(event));
  }
  GST_RLS_ECHO_SHARE(self, seeking, FALSE);
  return sought;
}

gboolean gst_rls_echo_src_event(GstPad *pad G_GNUC_UNUSED, GstObject *parent, GstEvent *event) {
  GstRlsEcho *self = (GstRlsEcho *)parent;
  g_autoptr(GstEvent) owned = event;
  if (GST_EVENT_TYPE(event) == GST_EVENT_SEEK)
    return seek(self, event);
  if (GST_EVENT_TYPE(event) == GST_EVENT_LATENCY) {
    GstClockTime latency = 0;
    gst_event_parse_latency(event, &latency);
    GST_RLS_ECHO_SHARE(self, latency, (GstClockTimeDiff)latency);
    gst_pad_push_event(self->referencepad, gst_event_ref(event));
  }
  return gst_pad_push_event(self->sinkpad, g_steal_pointer(&owned));
}
