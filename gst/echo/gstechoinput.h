/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One stream of rlsecho, read as runs of doubles that are placed by running time. */
#pragma once

#include "gstechotimeline.h"
#include "gstsysidentsamples.h"

#include <gst/base/gstadapter.h>

/* The frames of one buffer. */
typedef struct {
  GstSysidentStream stream;
  gint64 position; /* of its first frame, on the timeline */
  gint64 frames;
  GstClockTimeDiff drift; /* its running time less its position */
  const gdouble *values;  /* NULL in a gap */
  GstClockTime pts;       /* of the buffer as it came */
  gboolean jumped;        /* it does not follow the one before */
  gint64 gap;             /* frames since the end of that one */
  gboolean restamped;     /* it does, but the drift has changed */
  gboolean flagged;       /* it was marked DISCONT */
  GstBuffer *metas;       /* an empty buffer with the metas that the output should carry, or NULL */
  gdouble storage[];
} GstEchoRun;

typedef struct {
  GstSysidentStream stream; /* zero before the caps */
  GstSegment segment;       /* always in time */
  GstEchoTimeline timeline;
  GstAdapter *partial; /* a frame that the last buffer left unfinished */
} GstEchoInput;

void gst_echo_run_free(gpointer data);

/* Drops the first frames, or all if there are fewer. */
void gst_echo_run_skip(GstEchoRun *run, gint64 frames);

/* Both round to the nearest, and take either sign. */
gint64 gst_echo_frames(GstClockTimeDiff time, guint rate);
GstClockTimeDiff gst_echo_time(gint64 frames, guint rate);

/* The input starts zeroed. The caller unrefs `partial` in the end. */
void gst_echo_input_reset(GstEchoInput *input);

void gst_echo_input_set_stream(GstEchoInput *input, const GstSysidentStream *stream);
void gst_echo_input_set_segment(GstEchoInput *input, const GstSegment *segment);

/* NULL if the buffer has no frames in the segment. A live stream without timestamps is taken to
 * have reached the running time `now`, unless that is GST_CLOCK_TIME_NONE. */
GstEchoRun *gst_echo_input_read(GstEchoInput *input, GstBuffer *buffer, GstClockTime now);
