/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstsysidentelement.h"

#include "gstsysidentsamples.h"

GstObject *gst_sysident_ref_outermost(GstElement *element) {
  GstObject *object = gst_object_ref(GST_OBJECT(element));
  for (GstObject *parent = NULL; (parent = gst_object_get_parent(object)); object = parent)
    gst_object_unref(object);
  return object;
}

static gboolean awaits_first_play(GstObject *pipeline) {
  if (!GST_IS_PIPELINE(pipeline))
    return FALSE;
  GST_OBJECT_LOCK(pipeline);
  const gboolean awaits =
      GST_STATE_TARGET(pipeline) == GST_STATE_PAUSED && GST_ELEMENT(pipeline)->base_time == 0;
  GST_OBJECT_UNLOCK(pipeline);
  return awaits;
}

gboolean gst_sysident_post_message(GstElement *element, GstMessage *message) {
  const GstElementClass *plain = g_type_class_peek(GST_TYPE_ELEMENT);
  if (GST_MESSAGE_TYPE(message) != GST_MESSAGE_ERROR)
    return plain->post_message(element, message);
  g_autoptr(GstObject) pipeline = gst_sysident_ref_outermost(element);
  g_autoptr(GstBus) bus =
      awaits_first_play(pipeline) ? gst_element_get_bus(GST_ELEMENT(pipeline)) : NULL;
  const gboolean posted = plain->post_message(element, message);
  if (bus)
    gst_bus_post(bus, gst_message_new_eos(pipeline));
  return posted;
}

GstEvent *gst_sysident_stream_start_with_group(GstEvent *event) {
  guint group = 0;
  if (gst_event_parse_group_id(event, &group))
    return event;
  event = gst_event_make_writable(event);
  gst_event_set_group_id(event, gst_util_group_id_next());
  return event;
}

static gboolean counts_data(GstFormat format) {
  return format == GST_FORMAT_BYTES || format == GST_FORMAT_DEFAULT;
}

gboolean gst_sysident_query_is_about_data(GstQuery *query) {
  GstFormat format = GST_FORMAT_UNDEFINED;
  GstFormat to = GST_FORMAT_UNDEFINED;
  if (GST_QUERY_TYPE(query) == GST_QUERY_POSITION)
    gst_query_parse_position(query, &format, NULL);
  else if (GST_QUERY_TYPE(query) == GST_QUERY_DURATION)
    gst_query_parse_duration(query, &format, NULL);
  else if (GST_QUERY_TYPE(query) == GST_QUERY_CONVERT)
    gst_query_parse_convert(query, &format, NULL, &to, NULL);
  return counts_data(format) || counts_data(to);
}

static gboolean convert(GstPad *srcpad, GstFormat from, gint64 value, GstFormat to,
                        gint64 *result) {
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(srcpad);
  GstSysidentStream stream;
  if (!caps || !gst_sysident_stream_from_caps(&stream, caps))
    return FALSE;
  GstAudioInfo info;
  gst_audio_info_init(&info);
  info.rate = (gint)stream.rate;
  info.bpf = (gint)stream.frame_size;
  return gst_audio_info_convert(&info, from, value, to, result);
}

gboolean gst_sysident_query_data(GstPad *srcpad, GstQuery *query) {
  GstFormat from = GST_FORMAT_TIME;
  GstFormat to = GST_FORMAT_UNDEFINED;
  gint64 value = 0;
  gint64 result = 0;
  gboolean known = FALSE;
  if (GST_QUERY_TYPE(query) == GST_QUERY_POSITION) {
    gst_query_parse_position(query, &to, NULL);
    known =
        gst_pad_query_position(srcpad, from, &value) && convert(srcpad, from, value, to, &result);
    gst_query_set_position(query, to, known ? result : -1);
  } else if (GST_QUERY_TYPE(query) == GST_QUERY_DURATION) {
    gst_query_parse_duration(query, &to, NULL);
    known =
        gst_pad_query_duration(srcpad, from, &value) && convert(srcpad, from, value, to, &result);
    gst_query_set_duration(query, to, known ? result : -1);
  } else {
    gst_query_parse_convert(query, &from, &value, &to, NULL);
    known = convert(srcpad, from, value, to, &result);
    gst_query_set_convert(query, from, value, to, known ? result : -1);
  }
  return known;
}
