/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <glib.h>

/* The properties of a GstAudioBaseSink that decide where it plays a buffer, in seconds. */
typedef struct {
  gdouble alignment_threshold, discont_wait, buffer_time;
} GstEchoSinkRule;

/* Places the buffers of one stream. All values are frames. It starts zeroed. */
typedef struct {
  GstEchoSinkRule sink; /* of the audio sink that plays the stream; zero if there is none */
  gboolean started;
  gint64 next;       /* where a buffer goes if it follows the last one */
  gint64 length;     /* of the last one */
  gint64 drift;      /* running time minus place, which another clock changes in steps */
  gdouble skew;      /* the mean of what the timestamps add to that */
  gdouble jitter;    /* its mean deviation */
  gint64 misaligned; /* the timestamp since which the sink's threshold has been passed, or 0 */
} GstEchoTimeline;

/* The place of a buffer that is stamped `stamp`. `flagged` says that it is marked DISCONT. */
gint64 gst_echo_timeline_place(GstEchoTimeline *timeline, guint rate, gint64 stamp, gint64 length,
                               gboolean flagged);

/* The place of a buffer with no timestamp. `origin` is when the stream starts. */
gint64 gst_echo_timeline_append(GstEchoTimeline *timeline, gint64 origin, gint64 length);
