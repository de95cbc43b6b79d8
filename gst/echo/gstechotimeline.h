/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <glib.h>

/* Places the buffers of one stream. All values are frames of running time. It starts zeroed. */
typedef struct {
  gboolean started;
  gint64 next;    /* where a buffer goes if it follows the last one */
  gint64 length;  /* of the last one */
  gdouble skew;   /* the mean of timestamp minus place */
  gdouble jitter; /* its mean deviation */
} GstEchoTimeline;

/* The place of a buffer that is stamped `stamp`. `flagged` says that it is marked DISCONT. */
gint64 gst_echo_timeline_place(GstEchoTimeline *timeline, guint rate, gint64 stamp, gint64 length,
                               gboolean flagged);

/* The place of a buffer with no timestamp. `origin` is where the stream starts. */
gint64 gst_echo_timeline_append(GstEchoTimeline *timeline, gint64 origin, gint64 length);
