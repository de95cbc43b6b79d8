/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The microphone's path is a plain filter. The reference is only stored, and is looked up by time:
 *
 *   its position = the microphone's - when running time 0 is played + headroom + drifts
 *
 * Files have no latency, and headroom only as they drift. Wherever there is no reference it counts
 * as silent. */
#include "gstrlsechopairing.h"

#include "gstechodebug.h"

enum {
  /* Frames. Files are moved at its multiples, so that their cut into buffers changes nothing. */
  MOVE_EVERY = 4096,
};

/* What a run of the microphone is cleaned with. */
typedef struct {
  gdouble *values, *past;
  gint64 missing;
  gint hops;
} Paired;

/* Where the reference of a run starts, in its frames. */
static gint64 place_of(const GstRlsEcho *self, const GstEchoRun *run, GstClockTimeDiff shift) {
  const GstEchoShared *shared = &self->shared;
  const GstClockTimeDiff latency = shared->files ? 0 : shared->latency;
  return run->position + gst_echo_frames(shift, run->stream.rate) -
         gst_echo_frames(shared->probed ? shared->origin : latency, run->stream.rate);
}

static const GstEchoRun *reference_of(const GstRlsEcho *self, const GstEchoRun *run) {
  const gint64 place = place_of(self, run, self->pairing.shift);
  return gst_echo_reference_find(&self->reference, gst_echo_time(place, run->stream.rate));
}

/* Live, it is the newest run's. A sink's skip moves the reference by more than a run, and would
 * move it back again if the run in hand decided. */
static GstClockTimeDiff drift_of(const GstRlsEcho *self, const GstEchoRun *run) {
  const GstEchoRun *played = self->shared.files
                                 ? reference_of(self, run)
                                 : gst_echo_reference_find(&self->reference, G_MAXINT64);
  return run->drift - self->shared.drift - (played ? played->drift : 0);
}

GstClockTimeDiff gst_rls_echo_spare(GstRlsEcho *self, const GstEchoRun *run) {
  const GstClockTimeDiff shift =
      MAX(self->pairing.shift,
          self->shared.files ? self->pairing.headroom.value + drift_of(self, run) : G_MININT64);
  self->shared.wanted = gst_echo_time(place_of(self, run, shift) + run->frames, run->stream.rate);
  if (!reference_of(self, run))
    return -1;
  return gst_echo_reference_end(&self->reference, run->stream.rate) - self->shared.wanted;
}

static void update_headroom(GstRlsEcho *self, const GstEchoRun *run) {
  const GstEchoObservation seen = {
      .duration = gst_echo_time(run->frames, run->stream.rate),
      .spare = gst_rls_echo_spare(self, run),
      .late = self->shared.late,
      .latency = self->shared.probed ? 0 : self->shared.latency,
      .echo = gst_echo_output_delay(&self->output),
  };
  gst_echo_headroom_update(&self->pairing.headroom, &seen);
}

gint64 gst_rls_echo_frames_to_move(gint64 position) {
  return MOVE_EVERY - (gint64)((guint64)position % MOVE_EVERY);
}

/* It takes effect from the next run, which waits for as much more. Timestamps that show the drift
 * are followed as it is. */
static void follow_drift(GstRlsEcho *self, const GstEchoRun *run) {
  const sysident_echo_timing timing = sysident_echo_read_timing(self->output.canceller);
  g_mutex_lock(&self->lock);
  if (self->shared.files && self->output.properties.tuning.adapt && timing.delay >= 0 &&
      drift_of(self, run) == 0)
    gst_echo_headroom_follow_drift(&self->pairing.headroom, timing.drift,
                                   gst_echo_time(MOVE_EVERY, run->stream.rate));
  g_mutex_unlock(&self->lock);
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
static Paired pair(GstRlsEcho *self, const GstEchoRun *run, guint channels) {
  GstEchoShared *shared = &self->shared;
  const guint rate = run->stream.rate;
  const GstEchoRun *like = reference_of(self, run);
  if (!like || gst_echo_reference_channels(like) != channels)
    return (Paired){.missing = run->frames};
  if (!shared->files)
    update_headroom(self, run);
  Paired paired = {.hops = move_reference(self, run)};
  const gint64 place = place_of(self, run, self->pairing.shift);
  if (paired.hops != 0 ||
      (!shared->files && self->pairing.has_paired && (shared->late || run->jumped))) {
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

GstFlowReturn gst_rls_echo_cancel(GstRlsEcho *self, GstEchoRun *run) {
  g_mutex_lock(&self->lock);
  const GstEchoRun *played = reference_of(self, run);
  const guint channels = played ? gst_echo_reference_channels(played) : 0;
  g_mutex_unlock(&self->lock);
  GstFlowReturn flow = gst_echo_output_prepare(&self->output, run, channels);
  if (flow != GST_FLOW_OK)
    return flow;
  g_mutex_lock(&self->lock);
  const Paired paired = pair(self, run, channels);
  const GstEchoSource source = source_of(self);
  g_mutex_unlock(&self->lock);

  if (paired.past)
    sysident_echo_realign(self->output.canceller, paired.hops, paired.past);
  flow = gst_echo_output_process(&self->output, run, paired.values, paired.missing, source);
  if (run->frames == gst_rls_echo_frames_to_move(run->position))
    follow_drift(self, run);
  g_free(paired.past);
  g_free(paired.values);
  return flow;
}
