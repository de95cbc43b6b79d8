/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The parent class of rlsident and jmlsident: what they do with buffers, events and queries. */
#pragma once

#include "gstidentbase.h"
#include "gstidenttiming.h"

#define GST_TYPE_IDENT_FILTER (gst_ident_filter_get_type())
#define GST_IDENT_FILTER(object) ((GstIdentFilter *)(object))

/* What belongs to the streaming thread. It is zeroed when the element stops. */
typedef struct {
  GstIdentRunner runner;
  GstIdentTimeline timeline;
  GstIdentLoadMeter meter;
  gboolean failed;
  gboolean warned_of_load;
  gboolean tuning_refused; /* and the warning has been given */

  gchar **names; /* of the input channels, or NULL */
  gboolean names_changed;

  GstMemory *partial; /* the bytes of a frame that the previous buffer ended in */
  gboolean recut;     /* the queued buffer does not start where it did upstream */
  gsize consumed;     /* frames of it that are done */

  gboolean post_messages;
  guint64 report_interval;
  guint64 offset;          /* frames so far */
  guint64 reported_offset; /* and at the previous report */
  gboolean reported;
  GstClockTime reported_start, reported_end; /* the stretch that it covered */
  gboolean unbroken; /* frames have come since that report, and since the latest jump */
  GstClockTime unbroken_start;
} GstIdentFlow;

typedef struct {
  GstIdentBase base;
  GstIdentFlow flow;
} GstIdentFilter;

typedef GstIdentBaseClass GstIdentFilterClass;

GType gst_ident_filter_get_type(void);
