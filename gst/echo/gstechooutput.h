/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What rlsecho makes of paired frames: cleaned buffers that line up with the microphone's, and
 * reports. It belongs to the streaming thread. */
#pragma once

#include "gstechoinput.h"

#include <sysident.h>

typedef struct {
  guint tail;
  guint max_delay;
  sysident_echo_tuning tuning;
  guint report_every;
  gboolean post_messages;
  gboolean report_response;
} GstEchoProperties;

/* The frames between two reports. */
typedef struct {
  GstClockTime start, duration;
  gdouble erle;
} GstEchoStretch;

typedef struct {
  GstAggregator *element;
  const GstSegment *segment; /* the microphone's */
  GstEchoProperties properties;

  sysident_echo *canceller;
  sysident_echo_settings settings; /* that it was made with */
  GstSysidentStream stream;
  gdouble *scratch;

  GBytes *stored; /* from model-location, until a canceller with the right references has it */
  guint stored_references;
  GBytes *saved; /* at the end of the stream, for the last report */

  /* Frames go in without a break from `start`, and come out the canceller's latency later. */
  GstClockTime start;
  guint64 taken, given;
  guint64 stepped; /* taken, plus the steps of a drain */
  GQueue metas; /* the microphone's: empty buffers whose offset is the frame that they belong to */
  gboolean discont;
  gboolean segment_due; /* no buffer has carried the segment downstream yet */

  guint64 offset; /* frames given since the element started */
  guint64 missing;
  guint64 report_offset;
  GstClockTime report_start;
  GstEchoStretch reported; /* by the latest report */
  gdouble delay;           /* as last logged, in ms */
  gboolean warned_of_order;
} GstEchoOutput;

/* Frees the canceller and starts the counts again. */
void gst_echo_output_reset(GstEchoOutput *output, GstAggregator *element,
                           const GstSegment *segment);

/* Reads the model that the first canceller starts from. FALSE once it has posted an error. */
gboolean gst_echo_output_read_model(GstEchoOutput *output, const gchar *location);

/* Gets ready for the microphone's next frames. That drains the last ones if these do not follow
 * them, and makes a new canceller if the layout has changed. `references` is 0 if unknown. */
GstFlowReturn gst_echo_output_prepare(GstEchoOutput *output, GstEchoRun *microphone,
                                      guint references);

/* The most frames that gst_echo_output_process() takes next. */
gint64 gst_echo_output_room(const GstEchoOutput *output);

/* A NULL signal is silent. */
GstFlowReturn gst_echo_output_process(GstEchoOutput *output, const gdouble *microphone,
                                      const gdouble *reference, gint64 frames);

/* Both end a run of frames and keep the model. The first pushes the frames that are still held. */
GstFlowReturn gst_echo_output_drain(GstEchoOutput *output);
void gst_echo_output_flush(GstEchoOutput *output);

/* Drains, and sends the last report. */
void gst_echo_output_finish(GstEchoOutput *output);
