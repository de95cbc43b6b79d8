/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What rlsecho makes of paired frames: cleaned buffers that line up with the microphone's, and
 * reports. It belongs to the streaming thread. */
#pragma once

#include "gstechoinput.h"
#include "gstechowarnings.h"

#include <sysident.h>

typedef struct {
  guint tail;
  guint max_delay;
  sysident_echo_tuning tuning;
  guint report_every;
  gboolean post_messages;
  gboolean report_response;
  GstClockTime latency;
} GstEchoProperties;

/* The frames between two reports. */
typedef struct {
  GstClockTime start, duration;
  gdouble erle;
} GstEchoStretch;

typedef struct {
  GstElement *element;
  GstPad *srcpad;
  const GstSegment *segment;       /* the microphone's */
  const GstEchoProperties *latest; /* under the element's object lock */
  GstEchoProperties properties;    /* as last taken from those */
  GstClockTimeDiff headroom;       /* by which the reference is read before it is played */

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
  GstBuffer *unplaced; /* the metas of buffers that had no frames */

  guint64 offset; /* frames given since the element started */
  guint64 missing;
  guint64 report_offset;
  GstClockTime report_start;
  GstEchoStretch reported; /* by the latest report */
  gdouble delay;           /* as last logged, in ms */
  GstEchoWarnings warned;
} GstEchoOutput;

/* Frees the canceller and starts the counts again. */
void gst_echo_output_reset(GstEchoOutput *output, GstElement *element, GstPad *srcpad,
                           const GstSegment *segment, const GstEchoProperties *properties);

/* Reads the model that the first canceller starts from. FALSE once it has posted an error. */
gboolean gst_echo_output_read_model(GstEchoOutput *output, const gchar *location);

/* Gets ready for the microphone's next frames. That drains the last ones if these do not follow
 * them, and makes a new canceller if the layout has changed. `references` is 0 if unknown. */
GstFlowReturn gst_echo_output_prepare(GstEchoOutput *output, GstEchoRun *microphone,
                                      guint references);

/* Keeps the metas of the microphone's buffer for its run, or for the next if that is NULL. */
void gst_echo_output_collect_metas(GstEchoOutput *output, GstBuffer *buffer, GstEchoRun *run);

/* The delay at which the canceller has an echo to follow, in ns; 0 if it has none. */
GstClockTimeDiff gst_echo_output_delay(const GstEchoOutput *output);

/* Cleans a run that has been prepared for. `missing` of its frames had no reference. */
GstFlowReturn gst_echo_output_process(GstEchoOutput *output, const GstEchoRun *microphone,
                                      const gdouble *reference, gint64 missing,
                                      GstEchoSource source);

/* Both end a run of frames and keep the model. The first pushes the frames that are still held. */
GstFlowReturn gst_echo_output_drain(GstEchoOutput *output);
void gst_echo_output_flush(GstEchoOutput *output);

/* Drains, and sends the last report. */
void gst_echo_output_finish(GstEchoOutput *output);
