/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* rlsechoprobe: passes on what a loudspeaker is about to play, and gives it to each rlsecho of the
 * process that names it, in whichever pipeline. Of probes that share a name, the one in rlsecho's
 * pipeline is heard, or else the first to play.
 *
 *   gst-launch-1.0 audiotestsrc wave=pink-noise ! rlsechoprobe ! autoaudiosink \
 *     autoaudiosrc ! rlsecho ! wavenc ! filesink location=clean.wav */
#include "gstrlsechoprobe.h"

#include "gstechoplanes.h"
#include "gstsysidentelement.h"
#include "gstsysidentelements.h"

#include <gst/base/gstbasetransform.h>
#include <math.h>

#define CAPS GST_ECHO_CAPS_MAKE("[ 1000, 384000 ]", "[ 1, 64 ]")

/* Two readings further apart than this were interrupted. */
#define LONGEST_READING (2 * GST_MSECOND)
/* An audio clock moves in steps of 10 ms or more. A larger change means that one clock stood. */
#define LEAST_CLOCK_JUMP (60.0 * GST_MSECOND)
#define MOST_CLOCK_SKEW (10.0 * GST_MSECOND)
/* Of the running mean, for each buffer. */
#define SKEW_STEP 0.05
/* 36 years, which leaves room for sums. */
#define NEVER ((GstClockTimeDiff)1 << 60)

#define GST_TYPE_RLS_ECHO_PROBE (gst_rls_echo_probe_get_type())
G_DECLARE_FINAL_TYPE(GstRlsEchoProbe, gst_rls_echo_probe, GST, RLS_ECHO_PROBE, GstBaseTransform)

struct _GstRlsEchoProbe {
  GstBaseTransform parent;
  GstPadChainFunction chain; /* the base class's */
  GstSysidentStream stream;
  GstEchoSinkRule sink;
  GstClockTime latency; /* the pipeline's; object lock */
};

G_DEFINE_TYPE(GstRlsEchoProbe, gst_rls_echo_probe, GST_TYPE_BASE_TRANSFORM)
GST_ELEMENT_REGISTER_DEFINE(rlsechoprobe, "rlsechoprobe", GST_RANK_NONE, GST_TYPE_RLS_ECHO_PROBE)

static GMutex listeners_lock;
static GList *listeners;

void gst_echo_listener_add(GstEchoListener *listener) {
  g_mutex_lock(&listeners_lock);
  listeners = g_list_prepend(listeners, listener);
  g_mutex_unlock(&listeners_lock);
}

void gst_echo_listener_remove(GstEchoListener *listener) {
  g_mutex_lock(&listeners_lock);
  listeners = g_list_remove(listeners, listener);
  g_mutex_unlock(&listeners_lock);
}

/* An element's running time is its clock less its base time. No clock unless it is playing. */
static GstClock *read_clock(GstElement *element, GstClockTimeDiff *base_time) {
  GST_OBJECT_LOCK(element);
  GstClock *clock = GST_STATE(element) == GST_STATE_PLAYING ? GST_ELEMENT_CLOCK(element) : NULL;
  clock = clock ? gst_object_ref(clock) : NULL;
  *base_time = element->base_time;
  GST_OBJECT_UNLOCK(element);
  return clock;
}

static void compare_clocks(GstEchoListener *listener, GstClock *own, GstClock *other) {
  const gint64 start = g_get_monotonic_time();
  const GstClockTimeDiff apart =
      own == other ? 0 : GST_CLOCK_DIFF(gst_clock_get_time(own), gst_clock_get_time(other));
  if (listener->has_clocks && (g_get_monotonic_time() - start) * GST_USECOND > LONGEST_READING)
    return;
  const gdouble error = (gdouble)(apart - listener->clocks - listener->drift);
  if (!listener->has_clocks || fabs(error) > LEAST_CLOCK_JUMP) {
    listener->clocks = apart - listener->drift;
    listener->skew = 0;
    return;
  }
  listener->skew += SKEW_STEP * (error - listener->skew);
  if (fabs(listener->skew) > MOST_CLOCK_SKEW) {
    listener->drift += llround(listener->skew);
    listener->skew = 0;
  }
}

/* An audio clock may be slow to read, so only the probe's thread `follows` the clocks. */
static GstClockTimeDiff find_origin(GstEchoListener *listener, gboolean follows) {
  GstRlsEchoProbe *self = GST_RLS_ECHO_PROBE(listener->probe);
  GstClockTimeDiff own_base = 0, other_base = 0;
  g_autoptr(GstClock) own = read_clock(listener->probe, &own_base);
  g_autoptr(GstClock) other = read_clock(listener->element, &other_base);
  if (own && other && (follows || !listener->has_clocks))
    compare_clocks(listener, own, other);
  listener->has_clocks = own && other;
  GST_OBJECT_LOCK(self);
  const GstClockTimeDiff latency = (GstClockTimeDiff)self->latency;
  GST_OBJECT_UNLOCK(self);
  return listener->has_clocks ? own_base + latency + listener->clocks - other_base : NEVER;
}

GstClockTimeDiff gst_echo_listener_origin(GstEchoListener *listener) {
  g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&listeners_lock);
  return listener->probe ? find_origin(listener, FALSE) : NEVER;
}

static gboolean is_playing(GstElement *element) {
  GstClockTimeDiff base_time = 0;
  g_autoptr(GstClock) clock = read_clock(element, &base_time);
  return clock != NULL;
}

/* A probe that only prerolls gives its buffers too, since they are the first to be played. */
static void offer(GstRlsEchoProbe *self, GstObject *pipeline, GstEchoListener *listener,
                  GstBuffer *buffer) {
  const gboolean shared = gst_object_has_as_ancestor(GST_OBJECT(listener->element), pipeline);
  if (!listener->probe || (shared && !listener->shares_pipeline)) {
    listener->probe = GST_ELEMENT(self);
    listener->shares_pipeline = shared;
    listener->has_last = listener->has_clocks = FALSE;
  }
  if (listener->probe != GST_ELEMENT(self))
    return;
  const gboolean heard = (shared || is_playing(listener->element)) &&
                         !(listener->unlinked && gst_pad_is_linked(listener->unlinked));
  listener->has_both = heard && listener->has_last;
  listener->has_last = heard;
  if (!heard)
    return;
  const GstClockTimeDiff origin = find_origin(listener, TRUE);
  const GstEchoPlayed played = {
      .stream = &self->stream,
      .segment = &GST_BASE_TRANSFORM(self)->segment,
      .sink = &self->sink,
      .follows = listener->has_both,
      .origin = origin,
      .drift = listener->drift,
  };
  listener->take(listener->element, buffer, &played);
}

static GstFlowReturn transform_ip(GstBaseTransform *transform, GstBuffer *buffer) {
  GstRlsEchoProbe *self = GST_RLS_ECHO_PROBE(transform);
  if (self->stream.rate == 0)
    return GST_FLOW_NOT_NEGOTIATED;
  g_autofree gchar *name = gst_element_get_name(self);
  g_autoptr(GstObject) pipeline = gst_sysident_ref_outermost(GST_ELEMENT(self));
  g_mutex_lock(&listeners_lock);
  for (const GList *link = listeners; link; link = link->next) {
    GstEchoListener *listener = link->data;
    if (g_str_equal(listener->name, name))
      offer(self, pipeline, listener, buffer);
  }
  g_mutex_unlock(&listeners_lock);
  return GST_FLOW_OK;
}

/* The listeners get a buffer before the sink does, which may take long over it. */
static GstFlowReturn chain(GstPad *pad, GstObject *parent, GstBuffer *buffer) {
  GstRlsEchoProbe *self = GST_RLS_ECHO_PROBE(parent);
  g_autoptr(GstAudioBaseSink) sink = gst_echo_sink_after(GST_BASE_TRANSFORM_SRC_PAD(self));
  const gint64 frames = (gint64)gst_echo_buffer_frames(&self->stream, buffer);
  const gint64 before = gst_echo_sink_position(sink, self->stream.rate);
  const GstFlowReturn flow = self->chain(pad, parent, buffer);
  const gint64 after = gst_echo_sink_position(sink, self->stream.rate);
  if (before < 0 || after < 0 || after == before)
    return flow;
  g_mutex_lock(&listeners_lock);
  for (const GList *link = listeners; link; link = link->next) {
    const GstEchoListener *listener = link->data;
    if (listener->probe == GST_ELEMENT(self) && listener->has_both)
      listener->correct(listener->element, after - frames - before);
  }
  g_mutex_unlock(&listeners_lock);
  return flow;
}

static gboolean stop(GstBaseTransform *transform) {
  g_mutex_lock(&listeners_lock);
  for (const GList *link = listeners; link; link = link->next) {
    GstEchoListener *listener = link->data;
    if (listener->probe == GST_ELEMENT(transform))
      listener->probe = NULL;
  }
  g_mutex_unlock(&listeners_lock);
  return TRUE;
}

static gboolean set_caps(GstBaseTransform *transform, GstCaps *in, GstCaps *out G_GNUC_UNUSED) {
  GstRlsEchoProbe *self = GST_RLS_ECHO_PROBE(transform);
  self->sink = gst_echo_find_audio_sink(GST_ELEMENT(self));
  return gst_sysident_stream_from_caps(&self->stream, in);
}

static gboolean src_event(GstBaseTransform *transform, GstEvent *event) {
  if (GST_EVENT_TYPE(event) == GST_EVENT_LATENCY) {
    GST_OBJECT_LOCK(transform);
    gst_event_parse_latency(event, &GST_RLS_ECHO_PROBE(transform)->latency);
    GST_OBJECT_UNLOCK(transform);
  }
  return GST_BASE_TRANSFORM_CLASS(gst_rls_echo_probe_parent_class)->src_event(transform, event);
}

static void gst_rls_echo_probe_class_init(GstRlsEchoProbeClass *klass) {
  static GstStaticPadTemplate sink =
      GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS(CAPS));
  static GstStaticPadTemplate src =
      GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS(CAPS));
  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
  gst_element_class_add_static_pad_template(element_class, &sink);
  gst_element_class_add_static_pad_template(element_class, &src);
  gst_element_class_set_static_metadata(element_class, "RLS echo probe", "Filter/Analyzer/Audio",
                                        "Gives rlsecho what the loudspeaker is about to play",
                                        GST_SYSIDENT_AUTHOR);

  GstBaseTransformClass *transform_class = GST_BASE_TRANSFORM_CLASS(klass);
  transform_class->set_caps = set_caps;
  transform_class->transform_ip = transform_ip;
  transform_class->src_event = src_event;
  transform_class->stop = stop;
}

static void gst_rls_echo_probe_init(GstRlsEchoProbe *self) {
  gst_base_transform_set_passthrough(GST_BASE_TRANSFORM(self), TRUE);
  self->chain = GST_PAD_CHAINFUNC(GST_BASE_TRANSFORM_SINK_PAD(self));
  gst_pad_set_chain_function(GST_BASE_TRANSFORM_SINK_PAD(self), chain);
}
