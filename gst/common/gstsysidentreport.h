/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How reports leave an identifier and reach the elements after it. docs/reports.md has the fields.
 *
 * A report is posted on the bus and rides, as a custom meta, on the buffer that it falls in. The
 * last one is only known at EOS, when every buffer has gone, so it rides in a serialized event.
 * A stream carries the reports of one element: an identifier drops those that reach it. */
#pragma once

#include "gstsysidentelement.h"

#define GST_SYSIDENT_META_NAME "GstSysidentMeta"
#define GST_SYSIDENT_FORMAT_VERSION 1
/* This field is for identlog, and is not posted: gst-launch-1.0 -m would print its megabytes. */
#define GST_SYSIDENT_ECHO_STATE "saved-state"

/* Registers the meta on the first call. */
const GstMetaInfo *gst_sysident_meta_get_info(void);

/* Frames between reports, given the report-every property. */
guint64 gst_sysident_report_interval(guint report_every, guint rate);

/* A report on the stretch of `segment` that starts at `timestamp`, which may be unknown. `offset`
 * must grow from each report to the next, also across seeks. */
GstStructure *gst_sysident_report_new(GstElement *element, guint64 offset,
                                      const GstSegment *segment, GstClockTime timestamp,
                                      GstClockTime duration);

/* Both take the report, and post it if `post` is set; hold no lock that an application may take.
 * The first adds it to a writable buffer. Call the second just before EOS goes to `srcpad`. */
void gst_sysident_report_send(GstElement *element, GstStructure *report, GstBuffer *buffer,
                              gboolean post);
void gst_sysident_report_send_last(GstElement *element, GstStructure *report, GstPad *srcpad,
                                   gboolean post);

/* For a stream that ends exactly on a report: takes that report again, with what only the last one
 * carries. It is not posted, and has an event of its own, so that no program counts it twice. */
void gst_sysident_report_send_amended(GstElement *element, GstStructure *report, GstPad *srcpad,
                                      gboolean post);

/* True for an amended report too. */
gboolean gst_sysident_event_is_last_report(GstEvent *event);

/* Gets a borrowed report. Its "element" field names the factory; its own name is not to be used. */
typedef GstFlowReturn (*GstSysidentReportFunc)(const GstStructure *report, gpointer user_data);

/* Yields each report of a stream once and in order. It starts zeroed. */
typedef struct {
  guint64 next_offset; /* anything below this is a repeat */
  GstEvent *last;      /* held until EOS, since elements that re-cut buffers let it overtake them */
  GstSysidentReportFunc amend; /* may be set: gets a report that replaces the one before it */
} GstSysidentReader;

/* Give these every buffer and every event of the sink pad, before forwarding it. They borrow it,
 * and stop at the first result of `func` that is not GST_FLOW_OK. */
GstFlowReturn gst_sysident_reader_buffer(GstSysidentReader *reader, GstBuffer *buffer,
                                         GstSysidentReportFunc func, gpointer user_data);
GstFlowReturn gst_sysident_reader_event(GstSysidentReader *reader, GstEvent *event,
                                        GstSysidentReportFunc func, gpointer user_data);

/* Call it when the element stops. */
void gst_sysident_reader_clear(GstSysidentReader *reader);
