/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where a stream is in time, and whether the work on it keeps up. Both structs start zeroed. */
#pragma once

#include "gstsysidentsamples.h"

typedef struct {
  gboolean anchored;
  GstClockTime anchor; /* the latest timestamp that the stream gave */
  guint64 frames;      /* since then */
} GstIdentTimeline;

/* The time of the next frame. */
GstClockTime gst_ident_timeline_now(const GstIdentTimeline *timeline,
                                    const GstSysidentStream *stream);

/* Says that the next frame is at `timestamp`. TRUE if that is a jump, and not just jitter. */
gboolean gst_ident_timeline_anchor(GstIdentTimeline *timeline, const GstSysidentStream *stream,
                                   GstClockTime timestamp);

typedef struct {
  gdouble busy;   /* seconds of work in this window */
  gdouble stream; /* seconds of stream that it covered */
} GstIdentLoadMeter;

/* Adds some work. At the end of a window returns work / stream, which is above 1 if it falls
 * behind; until then, 0. */
gdouble gst_ident_load_add(GstIdentLoadMeter *meter, gdouble busy_seconds, gdouble stream_seconds);
