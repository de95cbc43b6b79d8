/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstechoinput.h"

#include "gstechodebug.h"
#include "gstechoplanes.h"

#include <math.h>

/* 73 years in ns. Any timestamp is brought within it, so that a few can be added. */
#define FURTHEST ((guint64)1 << 61)

enum {
  /* gst_sysident_samples_read() counts in an int. */
  SAMPLES_AT_ONCE = 1 << 20,
};

void gst_echo_run_free(gpointer data) {
  GstEchoRun *run = data;
  gst_clear_buffer(&run->metas);
  g_free(run);
}

void gst_echo_run_skip(GstEchoRun *run, gint64 frames) {
  frames = MIN(frames, run->frames);
  run->position += frames;
  run->frames -= frames;
  if (run->values)
    run->values += frames * run->stream.channels;
}

static gint64 scale(gint64 value, guint64 numerator, guint64 denominator) {
  const guint64 size =
      MIN(gst_util_uint64_scale_round(ABS(value), numerator, denominator), FURTHEST);
  return value < 0 ? -(gint64)size : (gint64)size;
}

gint64 gst_echo_frames(GstClockTimeDiff time, guint rate) {
  return scale(time, rate, GST_SECOND);
}

GstClockTimeDiff gst_echo_time(gint64 frames, guint rate) {
  return scale(frames, GST_SECOND, rate);
}

void gst_echo_input_reset(GstEchoInput *input) {
  g_clear_object(&input->partial);
  *input = (GstEchoInput){.partial = gst_adapter_new()};
  gst_segment_init(&input->segment, GST_FORMAT_TIME);
}

void gst_echo_input_set_stream(GstEchoInput *input, const GstSysidentStream *stream) {
  const GstSysidentStream *before = &input->stream;
  if (before->frame_size != stream->frame_size || before->format != stream->format)
    gst_adapter_clear(input->partial);
  if (before->rate != 0) {
    input->timeline.next = scale(input->timeline.next, stream->rate, before->rate);
    input->timeline.drift = scale(input->timeline.drift, stream->rate, before->rate);
  }
  input->stream = *stream;
}

void gst_echo_input_set_segment(GstEchoInput *input, const GstSegment *segment) {
  if (segment->format == GST_FORMAT_TIME)
    input->segment = *segment;
  else
    gst_segment_init(&input->segment, GST_FORMAT_TIME);
  gst_adapter_clear(input->partial);
  input->timeline = (GstEchoTimeline){.drift = input->timeline.drift};
}

/* Scaled by the segment's rate, so that a frame is one step at any speed of playback. */
static gint64 to_frames(const GstEchoInput *input, GstClockTime pts) {
  guint64 time = 0;
  const gint sign = gst_segment_to_running_time_full(&input->segment, GST_FORMAT_TIME, pts, &time);
  const guint64 frames = gst_util_uint64_scale_round(time, input->stream.rate, GST_SECOND);
  return sign * llround((gdouble)frames * fabs(input->segment.rate));
}

static gint64 frames_between(const GstEchoInput *input, GstClockTime from, GstClockTime to) {
  return to > from ? gst_echo_frames((gint64)MIN(to - from, FURTHEST), input->stream.rate) : 0;
}

static GstEchoRun *run_new(const GstEchoInput *input, gsize frames, gboolean silent) {
  const gsize count = silent ? 0 : frames * input->stream.channels;
  GstEchoRun *run = g_malloc(sizeof *run + count * sizeof(gdouble));
  *run = (GstEchoRun){.stream = input->stream, .frames = (gint64)frames};
  run->values = silent ? NULL : run->storage;
  return run;
}

static GstEchoRun *decode_frames(const GstEchoInput *input, const guint8 *bytes, gsize size) {
  const GstSysidentStream *stream = &input->stream;
  GstEchoRun *run = run_new(input, size / stream->frame_size, FALSE);
  const gsize count = run->frames * stream->channels;
  for (gsize at = 0; at < count; at += SAMPLES_AT_ONCE) {
    const guint part = MIN(count - at, SAMPLES_AT_ONCE);
    const gdouble *values = gst_sysident_samples_read(
        stream->format, bytes + at * stream->sample_size, run->storage + at, part);
    if (values != run->storage + at)
      memcpy(run->storage + at, values, part * sizeof(gdouble));
  }
  return run;
}

static GstEchoRun *decode(GstEchoInput *input, GstBuffer *buffer) {
  if (gst_buffer_get_size(buffer) == 0) {
    const gboolean gap =
        GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_GAP) && GST_BUFFER_DURATION_IS_VALID(buffer);
    return run_new(input, gap ? frames_between(input, 0, GST_BUFFER_DURATION(buffer)) : 0, TRUE);
  }
  gst_adapter_push(input->partial, gst_echo_interleave(&input->stream, gst_buffer_ref(buffer)));
  const gsize frames = gst_adapter_available(input->partial) / input->stream.frame_size;
  const gsize size = frames * input->stream.frame_size;
  const guint8 *bytes = size > 0 ? gst_adapter_map(input->partial, size) : NULL;
  GstEchoRun *run = bytes ? decode_frames(input, bytes, size) : run_new(input, frames, TRUE);
  gst_adapter_unmap(input->partial);
  gst_adapter_flush(input->partial, size);
  return run;
}

static void clip_to_segment(const GstEchoInput *input, GstEchoRun *run) {
  const GstSegment *segment = &input->segment;
  const gint64 early = frames_between(input, run->pts, segment->start);
  if (early > 0) {
    gst_echo_run_skip(run, early);
    run->pts += gst_sysident_stream_time(&input->stream, early);
  }
  if (GST_CLOCK_TIME_IS_VALID(segment->stop))
    run->frames = MIN(run->frames, frames_between(input, run->pts, segment->stop));
}

static void place(GstEchoInput *input, GstEchoRun *run, GstClockTime now) {
  GstEchoTimeline *timeline = &input->timeline;
  const GstEchoTimeline before = *timeline;
  const guint rate = input->stream.rate;
  if (GST_CLOCK_TIME_IS_VALID(run->pts)) {
    run->position = gst_echo_timeline_place(timeline, rate, to_frames(input, run->pts), run->frames,
                                            run->flagged);
  } else {
    const gint64 start = to_frames(input, input->segment.start);
    const gint64 begun =
        GST_CLOCK_TIME_IS_VALID(now) ? gst_echo_frames((gint64)now, rate) - run->frames : start;
    run->position = gst_echo_timeline_append(timeline, MAX(start, begun), run->frames);
    run->pts =
        input->segment.start + gst_echo_time(MAX(run->position + timeline->drift - start, 0), rate);
  }
  run->drift = gst_echo_time(timeline->drift, rate);
  run->restamped = timeline->drift != before.drift;
  run->gap = run->position - before.next;
  run->jumped = !before.started || run->gap != 0;
  if (before.started && run->jumped)
    GST_DEBUG("a stream jumps by %" G_GINT64_FORMAT " frames at %" GST_TIME_FORMAT, run->gap,
              GST_TIME_ARGS(run->pts));
}

GstEchoRun *gst_echo_input_read(GstEchoInput *input, GstBuffer *buffer, GstClockTime now) {
  GstEchoRun *run = decode(input, buffer);
  run->pts = GST_BUFFER_PTS(buffer);
  run->flagged = GST_BUFFER_IS_DISCONT(buffer);
  if (GST_CLOCK_TIME_IS_VALID(run->pts))
    clip_to_segment(input, run);
  if (run->frames > 0)
    place(input, run, now);
  else
    g_clear_pointer(&run, gst_echo_run_free);
  return run;
}
