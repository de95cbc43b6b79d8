/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One sink pad of rlsecho, read as runs of doubles that are placed by running time. */
#pragma once

#include "gstechotimeline.h"
#include "gstsysidentsamples.h"

#include <gst/base/gstadapter.h>
#include <gst/base/gstaggregator.h>

/* What is left of one buffer. */
typedef struct {
  GstSysidentStream stream;
  gint64 position; /* of its first frame, in frames of running time */
  gint64 frames;
  const gdouble *values; /* NULL in a gap */
  GstClockTime pts;      /* of the buffer as it came */
  gboolean jumped;       /* it does not follow the one before */
  gboolean flagged;      /* it was marked DISCONT */
  GstBuffer *metas;      /* an empty buffer with the metas that the output should carry, or NULL */
  gdouble storage[];
} GstEchoRun;

typedef struct {
  GstAggregatorPad *pad;
  GstSysidentStream stream; /* zero before the caps */
  GstSegment segment;       /* always in time */
  GstEchoTimeline timeline;
  GQueue runs;
  gint64 frames;       /* in all of them */
  GstAdapter *partial; /* a frame that the last buffer left unfinished */
  GstBuffer *metas;    /* for the next run */
  /* The latest buffer read. It stays on the pad while it is needed, because the base class waits
   * for a pad that is empty. */
  GstBuffer *held;
} GstEchoInput;

void gst_echo_input_init(GstEchoInput *input, GstAggregatorPad *pad);
void gst_echo_input_finalize(GstEchoInput *input);

/* Drops the data. The second also forgets the caps and the segment. */
void gst_echo_input_flush(GstEchoInput *input);
void gst_echo_input_reset(GstEchoInput *input);

gboolean gst_echo_input_set_caps(GstEchoInput *input, const GstCaps *caps);
void gst_echo_input_set_segment(GstEchoInput *input, const GstSegment *segment);

/* Reads the pad's buffer, if it is a new one. FALSE if one came before any caps. */
gboolean gst_echo_input_read(GstEchoInput *input);

/* Takes the buffer that was read off the pad, and keeps its frames. */
void gst_echo_input_release(GstEchoInput *input);

/* The oldest run, or NULL. */
GstEchoRun *gst_echo_input_peek(GstEchoInput *input);

/* Drops frames from the oldest run, which must have that many. */
void gst_echo_input_consume(GstEchoInput *input, gint64 frames);
