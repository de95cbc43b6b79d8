/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The queries of rlsecho, which is a filter from the microphone to the output. */
#include "gstrlsechoqueries.h"

#include "gstsysidentelement.h"

/* The microphone and the output have the same caps. */
static gboolean answer_caps(GstPad *pad, GstPad *other, GstQuery *query) {
  GstCaps *filter = NULL;
  gst_query_parse_caps(query, &filter);
  g_autoptr(GstCaps) template = gst_pad_get_pad_template_caps(pad);
  g_autoptr(GstCaps) wanted =
      gst_caps_intersect_full(filter ? filter : template, template, GST_CAPS_INTERSECT_FIRST);
  g_autoptr(GstCaps) offered = gst_pad_peer_query_caps(other, wanted);
  g_autoptr(GstCaps) caps = gst_caps_intersect_full(offered, wanted, GST_CAPS_INTERSECT_FIRST);
  gst_query_set_caps_result(query, caps);
  return TRUE;
}

gboolean gst_rls_echo_microphone_query(GstPad *pad, GstObject *parent, GstQuery *query) {
  if (GST_QUERY_TYPE(query) == GST_QUERY_CAPS)
    return answer_caps(pad, ((GstRlsEcho *)parent)->srcpad, query);
  return gst_pad_query_default(pad, parent, query);
}

/* 0 if it is not known. Which of two files is opened first must not decide what the reference is
 * asked for, so a running element waits for it, once. */
static guint await_rate(GstRlsEcho *self) {
  const gboolean running = gst_pad_is_active(self->referencepad);
  const gint64 deadline = g_get_monotonic_time() + GST_RLS_ECHO_DECODER_WAIT;
  GstEchoShared *shared = &self->shared;
  g_mutex_lock(&self->lock);
  while (running && shared->rate == 0 && !shared->rate_awaited && !shared->reference_flushing)
    shared->rate_awaited = !g_cond_wait_until(&self->changed, &self->lock, deadline);
  const guint rate = shared->rate;
  g_mutex_unlock(&self->lock);
  return rate;
}

/* It asks for the microphone's rate if upstream has a choice, and takes any other. */
gboolean gst_rls_echo_reference_query(GstPad *pad, GstObject *parent, GstQuery *query) {
  if (GST_QUERY_TYPE(query) == GST_QUERY_ACCEPT_CAPS)
    return gst_pad_query_default(pad, parent, query);
  if (GST_QUERY_TYPE(query) != GST_QUERY_CAPS)
    return GST_QUERY_TYPE(query) == GST_QUERY_DRAIN;
  GstCaps *filter = NULL;
  gst_query_parse_caps(query, &filter);
  g_autoptr(GstCaps) template = gst_pad_get_pad_template_caps(pad);
  g_autoptr(GstCaps) any =
      gst_caps_intersect_full(filter ? filter : template, template, GST_CAPS_INTERSECT_FIRST);
  g_autoptr(GstCaps) rate = gst_caps_new_simple("audio/x-raw", "rate", G_TYPE_INT,
                                                (gint)await_rate((GstRlsEcho *)parent), NULL);
  g_autoptr(GstCaps) wanted = gst_caps_intersect_full(any, rate, GST_CAPS_INTERSECT_FIRST);
  gst_query_set_caps_result(query, gst_caps_is_empty(wanted) ? any : wanted);
  return TRUE;
}

/* Upstream's bytes are not the output's, so only time can be sought. */
static gboolean answer_seeking(GstPad *microphone, GstQuery *query) {
  GstFormat format = GST_FORMAT_UNDEFINED;
  gst_query_parse_seeking(query, &format, NULL, NULL, NULL);
  if (format == GST_FORMAT_TIME)
    return gst_pad_peer_query(microphone, query);
  gst_query_set_seeking(query, format, FALSE, -1, -1);
  return TRUE;
}

/* A microphone that is not live waits for the reference, and so shares its latency. */
static gboolean answer_latency(GstRlsEcho *self, GstQuery *query) {
  gboolean live = FALSE;
  GstClockTime least = 0, most = 0;
  if (!gst_pad_peer_query(self->sinkpad, query))
    return FALSE;
  gst_query_parse_latency(query, &live, NULL, NULL);
  if (!live && gst_pad_is_linked(self->referencepad) &&
      !gst_pad_peer_query(self->referencepad, query))
    return FALSE;
  gst_query_parse_latency(query, &live, &least, &most);
  GST_OBJECT_LOCK(self);
  const GstClockTime own = SYSIDENT_ECHO_MAX_LATENCY * GST_MSECOND + self->properties.latency;
  GST_OBJECT_UNLOCK(self);
  gst_query_set_latency(query, live, least + own,
                        GST_CLOCK_TIME_IS_VALID(most) ? most + own : most);
  return TRUE;
}

gboolean gst_rls_echo_src_query(GstPad *pad, GstObject *parent, GstQuery *query) {
  GstRlsEcho *self = (GstRlsEcho *)parent;
  if (gst_sysident_query_is_about_data(query))
    return gst_sysident_query_data(pad, query);
  switch (GST_QUERY_TYPE(query)) {
  case GST_QUERY_CAPS:
    return answer_caps(pad, self->sinkpad, query);
  case GST_QUERY_SEEKING:
    return answer_seeking(self->sinkpad, query);
  case GST_QUERY_LATENCY:
    return answer_latency(self, query);
  case GST_QUERY_ACCEPT_CAPS:
  case GST_QUERY_SCHEDULING:
    return gst_pad_query_default(pad, parent, query);
  default:
    return gst_pad_peer_query(self->sinkpad, query);
  }
}
