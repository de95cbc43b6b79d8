/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstechosink.h"

#include "gstsysidentelement.h"

#include <gst/base/gstbasetransform.h>

static gint is_no_audio_sink(gconstpointer item, gconstpointer data G_GNUC_UNUSED) {
  gpointer element = g_value_get_object(item);
  return !GST_IS_AUDIO_BASE_SINK(element) || !gst_base_sink_get_sync(element);
}

GstEchoSinkRule gst_echo_find_audio_sink(GstElement *element) {
  g_autoptr(GstObject) pipeline = gst_sysident_ref_outermost(element);
  g_autoptr(GstIterator) all =
      GST_IS_BIN(pipeline) ? gst_bin_iterate_recurse(GST_BIN(pipeline)) : NULL;
  g_auto(GValue) found = G_VALUE_INIT;
  if (!all || !gst_iterator_find_custom(all, is_no_audio_sink, &found, NULL))
    return (GstEchoSinkRule){0};
  guint64 threshold = 0, wait = 0;
  gint64 buffer_time = 0;
  g_object_get(g_value_get_object(&found), "alignment-threshold", &threshold, "discont-wait", &wait,
               "buffer-time", &buffer_time, NULL);
  return (GstEchoSinkRule){(gdouble)threshold / GST_SECOND, (gdouble)wait / GST_SECOND,
                           (gdouble)buffer_time / G_USEC_PER_SEC};
}

static GstElement *element_after(GstPad *srcpad) {
  g_autoptr(GstPad) pad = gst_pad_get_peer(srcpad);
  while (pad && GST_IS_GHOST_PAD(pad)) {
    g_autoptr(GstPad) ghost = pad;
    pad = gst_ghost_pad_get_target(GST_GHOST_PAD(ghost));
  }
  return pad ? gst_pad_get_parent_element(pad) : NULL;
}

GstAudioBaseSink *gst_echo_sink_after(GstPad *srcpad) {
  g_autoptr(GstElement) element = element_after(srcpad);
  while (element && GST_IS_BASE_TRANSFORM(element)) {
    g_autoptr(GstElement) filter = element;
    element = element_after(GST_BASE_TRANSFORM_SRC_PAD(filter));
  }
  return element && GST_IS_AUDIO_BASE_SINK(element) ? GST_AUDIO_BASE_SINK(g_steal_pointer(&element))
                                                    : NULL;
}

gint64 gst_echo_sink_position(GstAudioBaseSink *sink, guint rate) {
  if (!sink || gst_audio_base_sink_get_slave_method(sink) == GST_AUDIO_BASE_SINK_SLAVE_RESAMPLE)
    return -1;
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(GST_BASE_SINK_PAD(sink));
  GstAudioInfo info;
  return caps && gst_audio_info_from_caps(&info, caps) && (guint)info.rate == rate
             ? (gint64)sink->next_sample
             : -1;
}
