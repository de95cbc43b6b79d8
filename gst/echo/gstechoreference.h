/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The last seconds of the reference, and what has come of it early. It has no lock of its own. */
#pragma once

#include "gstechoinput.h"

typedef struct {
  GstEchoInput input;
  GSequence *runs; /* in order, and not overlapping */
  GstAudioResampler *resampler;
  guint from, to, channels; /* that it was made for */
} GstEchoReference;

/* It starts zeroed. Resetting leaves it ready for use. */
void gst_echo_reference_reset(GstEchoReference *reference);
void gst_echo_reference_finalize(GstEchoReference *reference);

/* Takes the run. Where it overlaps older ones, it takes their place if it `replaces`. */
void gst_echo_reference_add(GstEchoReference *reference, GstEchoRun *run, gboolean replaces);

/* Puts the last run `gap` frames after the one before. It keeps its running time, so the difference
 * becomes drift. */
void gst_echo_reference_move_last(GstEchoReference *reference, gint64 gap);

void gst_echo_reference_drop_before(GstEchoReference *reference, GstClockTimeDiff time);

/* The first run that ends after `time`, or else the last; NULL if there is none. */
const GstEchoRun *gst_echo_reference_find(const GstEchoReference *reference, GstClockTimeDiff time);

/* Up to when it can be read at this rate. There must be a run. */
GstClockTimeDiff gst_echo_reference_end(const GstEchoReference *reference, guint rate);

/* The channels in which a run is read. */
guint gst_echo_reference_channels(const GstEchoRun *run);

/* Returns `frames` frames from `position`, both at `rate`, of the runs with the rate and channels
 * of `like`. Frames that no run has are silent, and are counted in `missing`. */
gdouble *gst_echo_reference_read(GstEchoReference *reference, const GstEchoRun *like, guint rate,
                                 gint64 position, gint64 frames, gint64 *missing);
