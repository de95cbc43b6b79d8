/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Tells the user why rlsecho does not cancel: once for each cause. */
#pragma once

#include <gst/gst.h>
#include <sysident.h>

/* Where the reference should come from. */
typedef enum {
  GST_ECHO_SOURCE_NONE,
  GST_ECHO_SOURCE_PAD,
  GST_ECHO_SOURCE_ENDED,
  GST_ECHO_SOURCE_PROBE,
} GstEchoSource;

/* It starts zeroed. */
typedef struct {
  GstClockTime shortfall; /* how long the reference has been missing, less how long present */
  GstClockTime reversed;  /* how long the echo has come first */
  gboolean of_missing, of_order, of_silence, of_copy, of_delay;
} GstEchoWarnings;

/* After a stretch of `duration`, of which `missing` had no reference. */
void gst_echo_warn_of_missing(GstEchoWarnings *warned, GstElement *element, GstEchoSource source,
                              GstClockTime duration, GstClockTime missing);

/* Likewise. `delay` is the canceller's, in ms. */
void gst_echo_warn_of_order(GstEchoWarnings *warned, GstElement *element, gdouble delay,
                            GstClockTime duration);

/* `distant_echo` must have no headroom in it. `ended` says that no more audio will come. */
void gst_echo_warn_of_status(GstEchoWarnings *warned, GstElement *element,
                             const sysident_echo_status *status, guint max_delay, gboolean ended);
