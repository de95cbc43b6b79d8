/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstsysidentnames.h"

#include "gstsysidentvalues.h"

#define EVENT_NAME "GstSysidentChannelNames"
#define TABLE_QUERY "GstSysidentTable"

GstEvent *gst_sysident_names_event_new(const gchar *const *names) {
  GstStructure *fields = gst_structure_new_empty(EVENT_NAME);
  gst_sysident_set_strings(fields, "names", names);
  return gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM_STICKY, fields);
}

void gst_sysident_names_event_set_time(GstEvent *event, const gchar *column, gboolean is_seconds,
                                       gdouble period) {
  GstStructure *fields = gst_event_writable_structure(event);
  gst_structure_set(fields, "time-column", G_TYPE_STRING, column, "time-is-seconds", G_TYPE_BOOLEAN,
                    is_seconds, NULL);
  if (period > 0)
    gst_structure_set(fields, "sample-period", G_TYPE_DOUBLE, period, NULL);
}

gboolean gst_sysident_event_is_names(GstEvent *event) {
  return gst_event_has_name(event, EVENT_NAME);
}

static GstEvent *latest_event(GstPad *pad) {
  for (guint i = 0;; i++) {
    g_autoptr(GstEvent) event =
        gst_pad_get_sticky_event(pad, GST_EVENT_CUSTOM_DOWNSTREAM_STICKY, i);
    if (!event || gst_sysident_event_is_names(event))
      return g_steal_pointer(&event);
  }
}

gchar **gst_sysident_names_get(GstPad *pad, guint channels) {
  g_autoptr(GstEvent) event = latest_event(pad);
  return event ? gst_sysident_get_strings(gst_event_get_structure(event), "names", channels) : NULL;
}

gdouble gst_sysident_names_get_period(GstPad *pad) {
  g_autoptr(GstEvent) event = latest_event(pad);
  return event ? gst_sysident_get_number(gst_event_get_structure(event), "sample-period", 0) : 0;
}

gboolean gst_sysident_peer_is_table(GstPad *pad) {
  g_autoptr(GstQuery) query =
      gst_query_new_custom(GST_QUERY_CUSTOM, gst_structure_new_empty(TABLE_QUERY));
  return gst_pad_peer_query(pad, query);
}

gboolean gst_sysident_query_is_table(GstQuery *query) {
  return GST_QUERY_TYPE(query) == GST_QUERY_CUSTOM &&
         gst_structure_has_name(gst_query_get_structure(query), TABLE_QUERY);
}
