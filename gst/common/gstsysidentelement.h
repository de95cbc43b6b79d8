/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Conduct that the elements share: how they end after an error, and how they answer in bytes. */
#pragma once

#include <gst/gst.h>

/* What upstream is told once an element has posted an error; pass on the EOS that follows.
 * GST_FLOW_ERROR would add an "Internal data stream error" that hides the cause. */
#define GST_SYSIDENT_FLOW_AFTER_ERROR GST_FLOW_EOS

/* The pipeline that holds the element, or else the element. */
GstObject *gst_sysident_ref_outermost(GstElement *element);

/* The post_message of an element that posts errors from a streaming thread.
 *
 * An error stops a pipeline that is on its way to PAUSED from ever getting there, and so from
 * posting the EOS that follows. gst-launch 1.22 overlooks an error that comes before its main loop
 * has started, and would wait for ever. So in that state the EOS is posted with the error. */
gboolean gst_sysident_post_message(GstElement *element, GstMessage *message);

/* Takes a stream-start event, and returns it with a group-id if it had none. */
GstEvent *gst_sysident_stream_start_with_group(GstEvent *event);

/* Whether a query is about positions in bytes or frames. Upstream's answer would describe another
 * stream than the element's output. */
gboolean gst_sysident_query_is_about_data(GstQuery *query);

/* Answers such a query for the raw audio on `srcpad`, from that pad's answer in time. */
gboolean gst_sysident_query_data(GstPad *srcpad, GstQuery *query);
