/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstsysidentreport.h"

#define LAST_REPORT_EVENT "GstSysidentLastReport"
#define AMENDED_REPORT_EVENT "GstSysidentAmendedReport"

/* The automatic interval: ten reports a second, but enough frames in each for a steady level. */
#define REPORTS_PER_SECOND 10
#define FEWEST_FRAMES 100

const GstMetaInfo *gst_sysident_meta_get_info(void) {
  static gsize info;
  if (g_once_init_enter(&info)) {
    /* Without tags, elements that convert the audio keep the meta. */
    static const gchar *tags[] = {NULL};
    const GstMetaInfo *found = gst_meta_get_info(GST_SYSIDENT_META_NAME);
    if (!found)
      found = gst_meta_register_custom(GST_SYSIDENT_META_NAME, tags, NULL, NULL, NULL);
    g_once_init_leave(&info, (gsize)found);
  }
  return (const GstMetaInfo *)info;
}

guint64 gst_sysident_report_interval(guint report_every, guint rate) {
  return report_every ? report_every : MAX(FEWEST_FRAMES, rate / REPORTS_PER_SECOND);
}

GstStructure *gst_sysident_report_new(GstElement *element, guint64 offset,
                                      const GstSegment *segment, GstClockTime timestamp,
                                      GstClockTime duration) {
  GstClockTime stream_time = GST_CLOCK_TIME_NONE;
  GstClockTime running_time = GST_CLOCK_TIME_NONE;
  if (segment->format == GST_FORMAT_TIME) {
    stream_time = gst_segment_to_stream_time(segment, GST_FORMAT_TIME, timestamp);
    running_time = gst_segment_to_running_time(segment, GST_FORMAT_TIME, timestamp);
  }
  const gchar *factory = GST_OBJECT_NAME(gst_element_get_factory(element));
  GstStructure *report = gst_structure_new_empty(factory);
  gst_structure_set(report, "element", G_TYPE_STRING, factory, NULL);
  gst_structure_set(report, "format-version", G_TYPE_INT, GST_SYSIDENT_FORMAT_VERSION, NULL);
  gst_structure_set(report, "offset", G_TYPE_UINT64, offset, "timestamp", G_TYPE_UINT64, timestamp,
                    "stream-time", G_TYPE_UINT64, stream_time, "running-time", G_TYPE_UINT64,
                    running_time, "duration", G_TYPE_UINT64, duration, NULL);
  return report;
}

static void post_or_free(GstElement *element, GstStructure *report, gboolean post) {
  gst_structure_remove_field(report, GST_SYSIDENT_ECHO_STATE);
  if (post)
    gst_element_post_message(element, gst_message_new_element(GST_OBJECT(element), report));
  else
    gst_structure_free(report);
}

void gst_sysident_report_send(GstElement *element, GstStructure *report, GstBuffer *buffer,
                              gboolean post) {
  GstMeta *meta = gst_buffer_add_meta(buffer, gst_sysident_meta_get_info(), NULL);
  GstStructure *fields = gst_custom_meta_get_structure((GstCustomMeta *)meta);
  for (gint i = 0; i < gst_structure_n_fields(report); i++) {
    const gchar *name = gst_structure_nth_field_name(report, i);
    gst_structure_set_value(fields, name, gst_structure_get_value(report, name));
  }
  post_or_free(element, report, post);
}

void gst_sysident_report_send_last(GstElement *element, GstStructure *report, GstPad *srcpad,
                                   gboolean post) {
  GstStructure *fields = gst_structure_copy(report);
  gst_structure_set_name(fields, LAST_REPORT_EVENT);
  post_or_free(element, report, post);
  gst_pad_push_event(srcpad, gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM, fields));
}

void gst_sysident_report_send_amended(GstElement *element, GstStructure *report, GstPad *srcpad,
                                      gboolean post) {
  if (post)
    post_or_free(element, gst_structure_copy(report), TRUE);
  gst_structure_set_name(report, AMENDED_REPORT_EVENT);
  gst_pad_push_event(srcpad, gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM, report));
}

gboolean gst_sysident_event_is_last_report(GstEvent *event) {
  return gst_event_has_name(event, LAST_REPORT_EVENT) ||
         gst_event_has_name(event, AMENDED_REPORT_EVENT);
}

static GstFlowReturn yield(GstSysidentReader *reader, const GstStructure *report,
                           GstSysidentReportFunc func, gpointer user_data) {
  guint64 offset = 0;
  if (!gst_structure_get_uint64(report, "offset", &offset) || offset < reader->next_offset)
    return GST_FLOW_OK;
  reader->next_offset = offset + 1;
  return func(report, user_data);
}

static GstFlowReturn yield_last(GstSysidentReader *reader, GstEvent *event,
                                GstSysidentReportFunc func, gpointer user_data) {
  const GstStructure *report = gst_event_get_structure(event);
  if (!gst_event_has_name(event, AMENDED_REPORT_EVENT))
    return yield(reader, report, func, user_data);
  guint64 offset = 0;
  const gboolean replaces =
      gst_structure_get_uint64(report, "offset", &offset) && offset + 1 == reader->next_offset;
  return replaces && reader->amend ? reader->amend(report, user_data) : GST_FLOW_OK;
}

GstFlowReturn gst_sysident_reader_buffer(GstSysidentReader *reader, GstBuffer *buffer,
                                         GstSysidentReportFunc func, gpointer user_data) {
  const GType api = gst_sysident_meta_get_info()->api;
  GstFlowReturn flow = GST_FLOW_OK;
  gpointer cursor = NULL;
  GstMeta *meta = NULL;
  while (flow == GST_FLOW_OK && (meta = gst_buffer_iterate_meta_filtered(buffer, &cursor, api)))
    flow = yield(reader, gst_custom_meta_get_structure((GstCustomMeta *)meta), func, user_data);
  return flow;
}

GstFlowReturn gst_sysident_reader_event(GstSysidentReader *reader, GstEvent *event,
                                        GstSysidentReportFunc func, gpointer user_data) {
  if (gst_sysident_event_is_last_report(event)) {
    gst_event_replace(&reader->last, event);
    return GST_FLOW_OK;
  }
  /* concat and its kin swallow the EOS of one stream and start the next. */
  const gboolean new_stream = GST_EVENT_TYPE(event) == GST_EVENT_STREAM_START;
  if (!new_stream && GST_EVENT_TYPE(event) != GST_EVENT_EOS)
    return GST_FLOW_OK;

  g_autoptr(GstEvent) last = g_steal_pointer(&reader->last);
  const GstFlowReturn flow = last ? yield_last(reader, last, func, user_data) : GST_FLOW_OK;
  if (new_stream)
    reader->next_offset = 0;
  return flow;
}

void gst_sysident_reader_clear(GstSysidentReader *reader) {
  gst_clear_event(&reader->last);
  reader->next_offset = 0;
}
