/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The microphone's path is a plain filter. The reference is only stored, and is looked up by time:
 *
 *   its position = the microphone's - when running time 0 is played + headroom + drifts
 *
 * Files have neither latency nor headroom, and each waits for the other. Live, the microphone takes
 * what is there. Wherever there is no reference it counts as silent. */
#include "gstrlsechopairing.h"

#include "gstechodebug.h"

#define READ_AHEAD (2 * (gint64)GST_SECOND)
/* More than sysident_echo_history() ever is. */
#define KEPT (5 * (gint64)GST_SECOND)
/* For a reference that is recorded along with the microphone, and races it here. */
#define GRACE (8 * (gint64)GST_MSECOND)
/* For a microphone that is ahead of the clock, and so loses nothing by waiting. */
#define LONGEST_WAIT (100 * (gint64)GST_MSECOND)
/* A link and the clock wake nobody. */
#define POLL (20 * G_TIME_SPAN_MILLISECOND)

/* What a run of the microphone is cleaned with. */
typedef struct {
  guint channels; /* 0 if there is no reference at all */
  gdouble *values, *past;
  gint64 missing;
  gint hops;
} Paired;

static void poll(GstRlsEcho *self) {
  g_cond_wait_until(&self->changed, &self->lock, g_get_monotonic_time() + POLL);
}

static GstClockTimeDiff origin_of(const GstEchoShared *shared) {
  if (shared->probed)
    return shared->origin;
  return shared->files ? 0 : shared->latency;
}

/* Where the reference of a run starts, in its frames. */
static gint64 place_of(const GstRlsEcho *self, const GstEchoRun *run, GstClockTimeDiff shift) {
  return run->position + gst_echo_frames(shift, run->stream.rate) -
         gst_echo_frames(origin_of(&self->shared), run->stream.rate);
}

static const GstEchoRun *reference_of(const GstRlsEcho *self, const GstEchoRun *run) {
  const gint64 place = place_of(self, run, self->pairing.shift);
  return gst_echo_reference_find(&self->reference, gst_echo_time(place, run->stream.rate));
}

static GstClockTimeDiff drift_of(const GstRlsEcho *self, const GstEchoRun *run) {
  const GstEchoRun *played = reference_of(self, run);
  return run->drift - self->shared.drift - (played ? played->drift : 0);
}

/* By how much the stored reference goes on after the run; negative if it falls short. */
static GstClockTimeDiff spare_for(GstRlsEcho *self, const GstEchoRun *run) {
  const GstClockTimeDiff shift =
      MAX(self->pairing.shift, self->shared.files ? drift_of(self, run) : G_MININT64);
  self->shared.wanted = gst_echo_time(place_of(self, run, shift) + run->frames, run->stream.rate);
  if (!reference_of(self, run))
    return -1;
  return gst_echo_reference_end(&self->reference, run->stream.rate) - self->shared.wanted;
}

static gboolean is_unlinked(GstRlsEcho *self) {
  if (gst_pad_is_linked(self->referencepad))
    return FALSE;
  if (self->pairing.link_deadline == 0)
    self->pairing.link_deadline = g_get_monotonic_time() + GST_RLS_ECHO_DECODER_WAIT;
  return g_get_monotonic_time() >= self->pairing.link_deadline;
}

/* FALSE if the reference can only come once this thread has returned. */
static gboolean await_file(GstRlsEcho *self, const GstEchoRun *run) {
  const GstEchoShared *shared = &self->shared;
  for (; !shared->microphone_flushing && shared->files; poll(self)) {
    if (!shared->seeking && (spare_for(self, run) >= 0 || shared->reference_ended))
      break;
    if (is_unlinked(self))
      break;
    if (!shared->seeking && shared->played_in == g_thread_self())
      return FALSE;
    g_cond_broadcast(&self->changed);
  }
  return TRUE;
}

/* A reference that is still to be played comes well ahead, and gets no grace when it stops. */
static void await_live(GstRlsEcho *self, const GstEchoRun *run, GstClockTime now) {
  GstEchoShared *shared = &self->shared;
  const GstClockTimeDiff allowed = (gint64)self->output.properties.latency;
  const GstClockTimeDiff due = gst_echo_time(run->position + run->frames, run->stream.rate);
  const GstClockTimeDiff early = GST_CLOCK_TIME_IS_VALID(now) ? due + run->drift - (gint64)now : 0;
  const GstClockTimeDiff grace = shared->lead < (gint64)GST_ECHO_SAFETY ? GRACE : 0;
  const gint64 deadline =
      g_get_monotonic_time() + GST_TIME_AS_USECONDS(MAX(MIN(early, LONGEST_WAIT) + allowed, grace));
  while (spare_for(self, run) < 0 && !shared->given_up && !shared->reference_ended &&
         !shared->microphone_flushing) {
    g_cond_broadcast(&self->changed);
    shared->given_up = !g_cond_wait_until(&self->changed, &self->lock, deadline);
  }
}

static void update_headroom(GstRlsEcho *self, const GstEchoRun *run) {
  const GstEchoObservation seen = {
      .duration = gst_echo_time(run->frames, run->stream.rate),
      .spare = spare_for(self, run),
      .late = self->shared.late,
      .latency = self->shared.probed ? 0 : self->shared.latency,
      .echo = gst_echo_output_delay(&self->output),
  };
  gst_echo_headroom_update(&self->pairing.headroom, &seen);
}

/* A model survives only a move by whole hops, which this returns. */
static gint move_reference(GstRlsEcho *self, const GstEchoRun *run) {
  GstEchoPairing *pairing = &self->pairing;
  const guint rate = run->stream.rate;
  const GstClockTimeDiff drift = drift_of(self, run);
  const gint64 before = gst_echo_frames(pairing->shift, rate);
  const gint64 wanted = gst_echo_frames(pairing->headroom.value + drift, rate) - before;
  const gint64 hop = sysident_echo_hop(self->output.canceller);
  const gint64 hops = CLAMP(wanted / hop, -G_MAXINT16, G_MAXINT16);
  const gboolean has_model = pairing->has_paired && gst_echo_output_delay(&self->output) >= 0;
  pairing->shift = gst_echo_time(before + (has_model ? hops * hop : wanted), rate);
  self->output.headroom = pairing->shift - drift;
  if (hops != 0)
    GST_DEBUG_OBJECT(self,
                     "the headroom is %" GST_STIME_FORMAT ", and the drift %" GST_STIME_FORMAT,
                     GST_STIME_ARGS(self->output.headroom), GST_STIME_ARGS(drift));
  return pairing->has_paired ? (gint)hops : 0;
}

/* Live, the canceller is also given what it missed: a late reference, or one around a dropout. */
static Paired pair(GstRlsEcho *self, const GstEchoRun *run, guint channels, gboolean jumped) {
  GstEchoShared *shared = &self->shared;
  const guint rate = run->stream.rate;
  const GstEchoRun *like = reference_of(self, run);
  if (!like || gst_echo_reference_channels(like) != channels)
    return (Paired){.missing = run->frames};
  if (!shared->files)
    update_headroom(self, run);
  Paired paired = {.channels = channels, .hops = move_reference(self, run)};
  const gint64 place = place_of(self, run, self->pairing.shift);
  if (paired.hops != 0 ||
      (!shared->files && self->pairing.has_paired && (shared->late || jumped))) {
    const gint64 history = (gint64)sysident_echo_history(self->output.canceller);
    paired.past = gst_echo_reference_read(&self->reference, like, rate, place - history, history,
                                          &paired.missing);
  }
  paired.values =
      gst_echo_reference_read(&self->reference, like, rate, place, run->frames, &paired.missing);
  self->pairing.has_paired |= paired.missing < run->frames;
  shared->read = gst_echo_time(place + run->frames, rate);
  shared->late = 0;
  return paired;
}

static GstEchoSource source_of(GstRlsEcho *self) {
  if (self->shared.reference_ended)
    return GST_ECHO_SOURCE_ENDED;
  if (self->shared.probed)
    return GST_ECHO_SOURCE_PROBE;
  return gst_pad_is_linked(self->referencepad) ? GST_ECHO_SOURCE_PAD : GST_ECHO_SOURCE_NONE;
}

static GstFlowReturn cancel(GstRlsEcho *self, GstEchoRun *run, guint channels) {
  GstFlowReturn flow = gst_echo_output_prepare(&self->output, run, channels);
  if (flow != GST_FLOW_OK)
    return flow;
  g_mutex_lock(&self->lock);
  const Paired paired = pair(self, run, channels, run->jumped);
  const GstEchoSource source = source_of(self);
  g_mutex_unlock(&self->lock);

  if (paired.past)
    sysident_echo_realign(self->output.canceller, paired.hops, paired.past);
  flow = gst_echo_output_process(&self->output, run, paired.values, paired.missing, source);
  g_free(paired.past);
  g_free(paired.values);
  return flow;
}

GstFlowReturn gst_rls_echo_clean(GstRlsEcho *self, gboolean all) {
  GstFlowReturn flow = GST_FLOW_OK;
  for (GstEchoRun *run = NULL; flow == GST_FLOW_OK && (run = g_queue_peek_head(&self->waiting));) {
    const GstEchoRun *last = g_queue_peek_tail(&self->waiting);
    const gboolean due =
        all || gst_echo_time(last->position - run->position, run->stream.rate) > KEPT;
    const GstClockTime now = gst_element_get_current_running_time(GST_ELEMENT(self));
    g_mutex_lock(&self->lock);
    const gboolean ready = await_file(self, run) || due;
    if (!self->shared.files)
      await_live(self, run, now);
    const gboolean flushing = self->shared.microphone_flushing;
    const GstEchoRun *played = reference_of(self, run);
    const guint channels = played ? gst_echo_reference_channels(played) : 0;
    g_mutex_unlock(&self->lock);
    if (!ready)
      break;
    flow = flushing ? GST_FLOW_FLUSHING : cancel(self, run, channels);
    gst_echo_run_free(g_queue_pop_head(&self->waiting));
  }
  return flow;
}

static void find_liveness(GstRlsEcho *self) {
  g_autoptr(GstQuery) query = gst_query_new_latency();
  self->pairing.knows_liveness = gst_pad_peer_query(self->sinkpad, query);
  if (self->pairing.knows_liveness)
    gst_query_parse_latency(query, &self->pairing.live, NULL, NULL);
}

GstFlowReturn gst_rls_echo_microphone_chain(GstPad *pad G_GNUC_UNUSED, GstObject *parent,
                                            GstBuffer *buffer) {
  GstRlsEcho *self = (GstRlsEcho *)parent;
  g_autoptr(GstBuffer) owned = buffer;
  if (self->microphone.stream.rate == 0)
    return GST_FLOW_NOT_NEGOTIATED;
  if (!self->pairing.knows_liveness)
    find_liveness(self);
  g_mutex_lock(&self->lock);
  self->shared.files = !self->pairing.live && !self->shared.probed;
  self->shared.heard_in = g_thread_self();
  g_mutex_unlock(&self->lock);

  const GstClockTime now = self->pairing.live
                               ? gst_element_get_current_running_time(GST_ELEMENT(self))
                               : GST_CLOCK_TIME_NONE;
  GstEchoRun *run = gst_echo_input_read(&self->microphone, owned, now);
  gst_echo_output_collect_metas(&self->output, owned, run);
  if (run)
    g_queue_push_tail(&self->waiting, run);
  return gst_rls_echo_clean(self, FALSE);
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

static GstFlowReturn offer(GstRlsEcho *self, GstBuffer *buffer, gboolean *done) {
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
  *done = has_room(self, now);
  if (*done)
    store(self, buffer, &shared->sink);
  else
    poll(self);
  return GST_FLOW_OK;
}

GstFlowReturn gst_rls_echo_reference_chain(GstPad *pad G_GNUC_UNUSED, GstObject *parent,
                                           GstBuffer *buffer) {
  GstRlsEcho *self = (GstRlsEcho *)parent;
  GstFlowReturn flow = GST_FLOW_OK;
  for (gboolean done = FALSE; !done;) {
    done = TRUE;
    flow = offer(self, buffer, &done);
  }
  gst_buffer_unref(buffer);
  return flow == GST_FLOW_OK ? gst_rls_echo_resume(self) : flow;
}

GstFlowReturn gst_rls_echo_resume(GstRlsEcho *self) {
  g_mutex_lock(&self->lock);
  const gboolean resumes = self->shared.files && self->shared.heard_in == g_thread_self();
  g_mutex_unlock(&self->lock);
  if (!resumes)
    return GST_FLOW_OK;
  GST_PAD_STREAM_LOCK(self->sinkpad);
  const GstFlowReturn flow = gst_rls_echo_clean(self, FALSE);
  GST_PAD_STREAM_UNLOCK(self->sinkpad);
  return flow;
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
  if (!gst_segment_is_equal(&input->segment, played->segment))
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
