/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which stream of rlsecho waits for which. Files wait for each other. Live, the microphone takes
 * whatever reference is there, and the reference never holds up the loudspeaker. */
#include "gstrlsechoflow.h"

#include "gstrlsechopairing.h"

#define READ_AHEAD (2 * (gint64)GST_SECOND)
/* More than sysident_echo_history() ever is. */
#define KEPT (5 * (gint64)GST_SECOND)
/* For a reference that is recorded along with the microphone, and races it here. */
#define GRACE (8 * (gint64)GST_MSECOND)
/* A microphone that is further ahead of the clock is no device, and loses nothing by waiting. */
#define FURTHEST_AHEAD (100 * (gint64)GST_MSECOND)
/* A link and the clock wake nobody. */
#define POLL (20 * G_TIME_SPAN_MILLISECOND)
#define NO_ROOM GST_FLOW_CUSTOM_SUCCESS

static void poll(GstRlsEcho *self) {
  g_cond_wait_until(&self->changed, &self->lock, g_get_monotonic_time() + POLL);
}

/* A source may be unable to tell before it has its caps. */
static GstEchoLiveness find_liveness(GstRlsEcho *self) {
  gboolean live_reference = FALSE;
  g_autoptr(GstQuery) query = gst_query_new_latency();
  GstEchoLiveness found = {.known = gst_pad_peer_query(self->sinkpad, query)};
  gst_query_parse_latency(query, &found.live, NULL, NULL);
  if (!found.live) {
    found.known &= gst_pad_peer_query(self->referencepad, query);
    gst_query_parse_latency(query, &live_reference, &found.reference_latency, NULL);
  }
  found.files = !found.live && !live_reference;
  return found;
}

/* The reference may be unable to come until this thread returns, as after a tee without queues. So
 * once it has stalled, runs are left to its thread unless they are `due`. That returns FALSE. */
static gboolean await_file(GstRlsEcho *self, const GstEchoRun *run, gboolean due) {
  GstEchoShared *shared = &self->shared;
  const gint64 deadline = g_get_monotonic_time() + GST_RLS_ECHO_DECODER_WAIT;
  for (; !shared->microphone_flushing && shared->files; poll(self)) {
    if (shared->seeking)
      continue;
    if (gst_rls_echo_spare(self, run) >= 0 || shared->reference_ended)
      break;
    if (!self->pairing.stalled && g_get_monotonic_time() >= deadline) {
      self->pairing.stalled = TRUE;
      g_mutex_unlock(&self->lock);
      self->pairing.sources = find_liveness(self);
      g_mutex_lock(&self->lock);
      shared->files &= self->pairing.sources.files;
      continue;
    }
    if (self->pairing.stalled && !gst_pad_is_linked(self->referencepad))
      break;
    if (shared->played_in == g_thread_self() || (self->pairing.stalled && !due))
      return due;
    g_cond_broadcast(&self->changed);
  }
  return TRUE;
}

/* A reference that is still to be played comes well ahead, and gets no grace when it stops. */
static GstClockTimeDiff patience_for(GstRlsEcho *self, const GstEchoRun *run, GstClockTime now) {
  const GstClockTimeDiff end = gst_echo_time(run->position + run->frames, run->stream.rate);
  const GstClockTimeDiff ahead = GST_CLOCK_TIME_IS_VALID(now) ? end + run->drift - (gint64)now : 0;
  const GstClockTimeDiff allowed = (gint64)self->output.properties.latency;
  if (!self->pairing.sources.live)
    return MAX(ahead + (gint64)self->pairing.sources.reference_latency, 0) + allowed + GRACE;
  if (ahead > FURTHEST_AHEAD)
    return FURTHEST_AHEAD + allowed;
  return MAX(allowed, self->shared.lead < (gint64)GST_ECHO_SAFETY ? GRACE : 0);
}

static void await_live(GstRlsEcho *self, const GstEchoRun *run, GstClockTime now) {
  GstEchoShared *shared = &self->shared;
  const gint64 deadline =
      g_get_monotonic_time() + GST_TIME_AS_USECONDS(patience_for(self, run, now));
  while (gst_rls_echo_spare(self, run) < 0 && !shared->given_up && !shared->reference_ended &&
         !shared->microphone_flushing) {
    g_cond_broadcast(&self->changed);
    shared->given_up = !g_cond_wait_until(&self->changed, &self->lock, deadline);
  }
}

GstFlowReturn gst_rls_echo_clean(GstRlsEcho *self, gboolean all) {
  GstFlowReturn flow = GST_FLOW_OK;
  for (GstEchoRun *run = NULL; flow == GST_FLOW_OK && (run = g_queue_peek_head(&self->waiting));) {
    const GstEchoRun *last = g_queue_peek_tail(&self->waiting);
    const gboolean due = all || (!self->end && gst_echo_time(last->position - run->position,
                                                             run->stream.rate) > KEPT);
    const GstClockTime now = gst_element_get_current_running_time(GST_ELEMENT(self));
    g_mutex_lock(&self->lock);
    self->shared.deferred = FALSE;
    GstEchoRun part = *run;
    if (self->shared.files)
      part.frames = MIN(run->frames, gst_rls_echo_frames_to_move(run->position));
    const gboolean ready = await_file(self, &part, due);
    self->shared.deferred = !ready;
    if (!self->shared.files)
      await_live(self, &part, now);
    const gboolean flushing = self->shared.microphone_flushing;
    g_mutex_unlock(&self->lock);
    if (!ready)
      return GST_FLOW_OK;
    flow = flushing ? GST_FLOW_FLUSHING : gst_rls_echo_cancel(self, &part);
    run->metas = part.metas;
    run->jumped = run->restamped = run->flagged = FALSE;
    gst_echo_run_skip(run, part.frames);
    if (run->frames == 0 || flow != GST_FLOW_OK)
      gst_echo_run_free(g_queue_pop_head(&self->waiting));
  }
  if (self->end) {
    gst_echo_output_finish(&self->output);
    GST_RLS_ECHO_SHARE(self, microphone_ended, TRUE);
    gst_pad_push_event(self->srcpad, g_steal_pointer(&self->end));
  }
  return flow;
}

GstFlowReturn gst_rls_echo_resume(GstRlsEcho *self) {
  g_mutex_lock(&self->lock);
  while (self->shared.deferred && !GST_PAD_STREAM_TRYLOCK(self->sinkpad))
    poll(self);
  const gboolean deferred = self->shared.deferred;
  g_mutex_unlock(&self->lock);
  if (!deferred)
    return GST_FLOW_OK;
  const GstFlowReturn flow = gst_rls_echo_clean(self, FALSE);
  GST_PAD_STREAM_UNLOCK(self->sinkpad);
  /* The microphone may be flushed alone, which must not stop the reference's source. */
  return flow == GST_FLOW_FLUSHING ? GST_FLOW_OK : flow;
}

GstFlowReturn gst_rls_echo_microphone_chain(GstPad *pad G_GNUC_UNUSED, GstObject *parent,
                                            GstBuffer *buffer) {
  GstRlsEcho *self = (GstRlsEcho *)parent;
  g_autoptr(GstBuffer) owned = buffer;
  if (self->microphone.stream.rate == 0)
    return GST_FLOW_NOT_NEGOTIATED;
  if (!self->pairing.sources.known)
    self->pairing.sources = find_liveness(self);
  const GstClockTimeDiff origin = gst_echo_listener_origin(&self->listener);
  g_mutex_lock(&self->lock);
  self->shared.files = self->pairing.sources.files && !self->shared.probed;
  self->shared.origin = origin;
  self->shared.heard_in = g_thread_self();
  g_mutex_unlock(&self->lock);

  const GstClockTime now = self->pairing.sources.live
                               ? gst_element_get_current_running_time(GST_ELEMENT(self))
                               : GST_CLOCK_TIME_NONE;
  GstEchoRun *run = gst_echo_input_read(&self->microphone, owned, now);
  gst_echo_output_collect_metas(&self->output, owned, run);
  if (run)
    g_queue_push_tail(&self->waiting, run);
  return gst_rls_echo_clean(self, FALSE);
}

/* A file must be kept for a microphone that has yet to begin. */
void gst_rls_echo_start_reference(GstRlsEcho *self) {
  const GstEchoSinkRule sink = gst_echo_find_audio_sink(GST_ELEMENT(self));
  const GstEchoLiveness sources = find_liveness(self);
  g_mutex_lock(&self->lock);
  self->shared.sink = sink;
  if (!self->shared.heard_in && sources.known)
    self->shared.files = sources.files && !self->shared.probed;
  g_mutex_unlock(&self->lock);
}

static void store(GstRlsEcho *self, GstBuffer *buffer, const GstEchoSinkRule *sink) {
  GstEchoShared *shared = &self->shared;
  self->reference.input.timeline.sink = shared->files ? (GstEchoSinkRule){0} : *sink;
  GstEchoRun *run = gst_echo_input_read(&self->reference.input, buffer, GST_CLOCK_TIME_NONE);
  if (!run)
    return;
  const GstClockTimeDiff start = gst_echo_time(run->position, run->stream.rate);
  shared->lead = start - shared->read;
  shared->late = MAX(shared->late, -shared->lead);
  shared->given_up = FALSE;
  /* A microphone that has stopped reads nothing. */
  const GstClockTimeDiff oldest = shared->files ? shared->read : start - KEPT;
  gst_echo_reference_drop_before(&self->reference, oldest - KEPT);
  gst_echo_reference_add(&self->reference, run, !shared->files);
  g_cond_broadcast(&self->changed);
}

/* Live, the clock makes room too, so that a stalled microphone does not stop the loudspeaker. */
static gboolean has_room(GstRlsEcho *self, GstClockTime now) {
  const GstEchoShared *shared = &self->shared;
  const GstEchoRun *last = gst_echo_reference_find(&self->reference, G_MAXINT64);
  if (!last || shared->heard_in == g_thread_self())
    return TRUE;
  const GstClockTimeDiff end = gst_echo_reference_end(&self->reference, last->stream.rate);
  return end <= shared->wanted + READ_AHEAD ||
         (!shared->files && GST_CLOCK_TIME_IS_VALID(now) &&
          end + last->drift + shared->latency <= (gint64)now + READ_AHEAD);
}

static GstFlowReturn offer(GstRlsEcho *self, GstBuffer *buffer) {
  GstEchoShared *shared = &self->shared;
  const GstClockTime now = gst_element_get_current_running_time(GST_ELEMENT(self));
  g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&self->lock);
  shared->played_in = g_thread_self();
  if (shared->reference_flushing)
    return GST_FLOW_FLUSHING;
  if (shared->probed)
    return GST_FLOW_OK;
  if (shared->microphone_ended && shared->files)
    return GST_FLOW_EOS;
  if (self->reference.input.stream.rate == 0)
    return GST_FLOW_NOT_NEGOTIATED;
  if (!has_room(self, now)) {
    poll(self);
    return NO_ROOM;
  }
  store(self, buffer, &shared->sink);
  return GST_FLOW_OK;
}

GstFlowReturn gst_rls_echo_reference_chain(GstPad *pad G_GNUC_UNUSED, GstObject *parent,
                                           GstBuffer *buffer) {
  GstRlsEcho *self = (GstRlsEcho *)parent;
  GstFlowReturn flow = NO_ROOM;
  while (flow == NO_ROOM)
    flow = offer(self, buffer);
  gst_buffer_unref(buffer);
  return flow == GST_FLOW_OK ? gst_rls_echo_resume(self) : flow;
}

void gst_rls_echo_take_played(GstElement *element, GstBuffer *buffer, const GstEchoPlayed *played) {
  GstRlsEcho *self = (GstRlsEcho *)element;
  GstEchoInput *input = &self->reference.input;
  g_mutex_lock(&self->lock);
  self->shared.probed = TRUE;
  self->shared.files = self->shared.reference_ended = FALSE;
  self->shared.origin = played->origin;
  self->shared.drift = played->drift;
  gst_echo_input_set_stream(input, played->stream);
  input->segment.position = played->segment->position;
  if (!played->follows || !gst_segment_is_equal(&input->segment, played->segment))
    gst_echo_input_set_segment(input, played->segment);
  store(self, buffer, played->sink);
  g_mutex_unlock(&self->lock);
}

void gst_rls_echo_correct_played(GstElement *element, gint64 gap) {
  GstRlsEcho *self = (GstRlsEcho *)element;
  g_mutex_lock(&self->lock);
  if (self->shared.probed)
    gst_echo_reference_move_last(&self->reference, gap);
  g_mutex_unlock(&self->lock);
}
