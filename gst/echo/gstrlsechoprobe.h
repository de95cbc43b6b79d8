/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How a canceller gets the buffers of a probe. Neither holds a reference to the other. */
#pragma once

#include "gstechosink.h"
#include "gstsysidentsamples.h"

/* How a probe's buffer is played. */
typedef struct {
  const GstSysidentStream *stream;
  const GstSegment *segment;
  const GstEchoSinkRule *sink;
  gboolean follows; /* the listener was given the buffer before it */
  /* Their sum is the listener's running time at which the probe's running time 0 is played. The
   * first changes when the sound really moves, and the second as the two clocks drift apart. */
  GstClockTimeDiff origin, drift;
} GstEchoPlayed;

typedef struct {
  GstElement *element;
  gchar *name;      /* of the probe */
  GstPad *unlinked; /* may be set: the probe is heard only while this has no peer */
  void (*take)(GstElement *element, GstBuffer *buffer, const GstEchoPlayed *played);
  /* The sink has put the buffer that was last taken `gap` frames after the one before. */
  void (*correct)(GstElement *element, gint64 gap);

  /* The probes' own. They start zeroed. */
  GstElement *probe;              /* the first of that name to play, until it stops */
  gboolean shares_pipeline;       /* with that probe; one that does takes over from any other */
  gboolean has_last;              /* it was given that probe's last buffer */
  gboolean has_both;              /* and the one before */
  gboolean has_clocks;            /* they have been compared since both began to play */
  GstClockTimeDiff clocks, drift; /* their sum is the element's clock less the probe's */
  gdouble skew;                   /* the mean of what is measured beyond that */
} GstEchoListener;

/* Its functions are called from the probe's streaming thread, until the removal has returned. */
void gst_echo_listener_add(GstEchoListener *listener);
void gst_echo_listener_remove(GstEchoListener *listener);

/* As in GstEchoPlayed, but as of now. Unless both are playing, it is decades away. */
GstClockTimeDiff gst_echo_listener_origin(GstEchoListener *listener);
