/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* By how much the reference is read before the time at which it is played. All times are ns. */
#pragma once

#include <gst/gst.h>

/* A reference that arrives less than this before it is read has nothing to spare. */
#define GST_ECHO_SAFETY (10 * GST_MSECOND)

typedef struct {
  gint64 duration; /* of the microphone's buffer */
  gint64 spare;    /* reference that has arrived beyond what the buffer needs */
  gint64 late;     /* by how much any reference has come late since the buffer before; or 0 */
  gint64 latency;  /* that was added to the reference's running time on trust */
  gint64 echo;     /* the delay that the canceller sees; 0 if it sees none */
} GstEchoObservation;

typedef struct {
  gint64 value;
  gint64 wanted, needed; /* for comfort, and for the echo not to come first */
  gint64 target, reach;  /* the delays at which the echo is put, and up to which it is followed */
  gint64 left, spare, late; /* of this period: its rest, and the worst so far */
  gint64 late_before;
  gdouble drifted; /* how much later the echo in a file has come to be */
} GstEchoHeadroom;

GstEchoHeadroom gst_echo_headroom_new(gint64 max_delay);
void gst_echo_headroom_update(GstEchoHeadroom *headroom, const GstEchoObservation *seen);

/* For files, which start with none. `drift` is in ppm, and has held for `duration`. */
void gst_echo_headroom_follow_drift(GstEchoHeadroom *headroom, gdouble drift, gint64 duration);
