/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstechoinput.h"

#include "gstechodebug.h"
#include "gstsysidentreport.h"

#include <math.h>

enum {
  /* gst_sysident_samples_read() counts in an int. */
  SAMPLES_AT_ONCE = 1 << 20,
};

static void run_free(gpointer data) {
  GstEchoRun *run = data;
  gst_clear_buffer(&run->metas);
  g_free(run);
}

void gst_echo_input_init(GstEchoInput *input, GstAggregatorPad *pad) {
  *input = (GstEchoInput){.pad = pad, .partial = gst_adapter_new()};
  gst_echo_input_reset(input);
}

void gst_echo_input_finalize(GstEchoInput *input) {
  gst_echo_input_flush(input);
  g_object_unref(input->partial);
}

void gst_echo_input_flush(GstEchoInput *input) {
  g_queue_clear_full(&input->runs, run_free);
  gst_adapter_clear(input->partial);
  gst_clear_buffer(&input->metas);
  gst_clear_buffer(&input->held);
  input->frames = 0;
  input->timeline = (GstEchoTimeline){0};
}

void gst_echo_input_reset(GstEchoInput *input) {
  gst_echo_input_flush(input);
  input->stream = (GstSysidentStream){0};
  gst_segment_init(&input->segment, GST_FORMAT_TIME);
}

gboolean gst_echo_input_set_caps(GstEchoInput *input, const GstCaps *caps) {
  const GstSysidentStream before = input->stream;
  if (!gst_sysident_stream_from_caps(&input->stream, caps))
    return FALSE;
  if (before.frame_size != input->stream.frame_size || before.format != input->stream.format)
    gst_adapter_clear(input->partial);
  if (before.rate != 0 && before.rate != input->stream.rate)
    input->timeline.next =
        llround((gdouble)input->timeline.next * input->stream.rate / before.rate);
  return TRUE;
}

void gst_echo_input_set_segment(GstEchoInput *input, const GstSegment *segment) {
  if (segment->format == GST_FORMAT_TIME)
    input->segment = *segment;
  else
    gst_segment_init(&input->segment, GST_FORMAT_TIME);
  gst_adapter_clear(input->partial);
  input->timeline = (GstEchoTimeline){0};
}

/* Scaled by the segment's rate, so that a frame is one step at any speed of playback. */
static gint64 to_frames(const GstEchoInput *input, GstClockTime pts) {
  guint64 time = 0;
  const gint sign = gst_segment_to_running_time_full(&input->segment, GST_FORMAT_TIME, pts, &time);
  const guint64 frames = gst_util_uint64_scale_round(time, input->stream.rate, GST_SECOND);
  return sign * llround((gdouble)frames * fabs(input->segment.rate));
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
    const GstClockTime duration = gap ? GST_BUFFER_DURATION(buffer) : 0;
    return run_new(input, gst_util_uint64_scale_round(duration, input->stream.rate, GST_SECOND),
                   TRUE);
  }
  gst_adapter_push(input->partial, gst_buffer_ref(buffer));
  const gsize frames = gst_adapter_available(input->partial) / input->stream.frame_size;
  const gsize size = frames * input->stream.frame_size;
  const guint8 *bytes = size > 0 ? gst_adapter_map(input->partial, size) : NULL;
  GstEchoRun *run = bytes ? decode_frames(input, bytes, size) : run_new(input, frames, TRUE);
  gst_adapter_unmap(input->partial);
  gst_adapter_flush(input->partial, size);
  return run;
}

/* As in GstAudioFilter, a meta stays true if it depends on no more than that this is audio. The
 * reports of another identifier stop here. */
static gboolean drop_unless_true(GstBuffer *buffer G_GNUC_UNUSED, GstMeta **meta,
                                 gpointer data G_GNUC_UNUSED) {
  const GType api = (*meta)->info->api;
  const gchar *const *tags = gst_meta_api_type_get_tags(api);
  const gboolean general =
      !tags || !tags[0] || (!tags[1] && g_str_equal(tags[0], GST_META_TAG_AUDIO_STR));
  if (!general || api == gst_sysident_meta_get_info()->api)
    *meta = NULL;
  return TRUE;
}

static gboolean has_metas(GstBuffer *buffer) {
  gpointer cursor = NULL;
  return gst_buffer_iterate_meta(buffer, &cursor) != NULL;
}

/* They are copied, since the buffer itself may belong to a small pool. */
static void collect_metas(GstEchoInput *input, GstBuffer *buffer) {
  if (!has_metas(buffer))
    return;
  if (!input->metas)
    input->metas = gst_buffer_new();
  gst_buffer_copy_into(input->metas, buffer, GST_BUFFER_COPY_META, 0, -1);
  gst_buffer_foreach_meta(input->metas, drop_unless_true, NULL);
  if (!has_metas(input->metas))
    gst_clear_buffer(&input->metas);
}

static void skip(GstEchoRun *run, gint64 frames) {
  run->position += frames;
  run->frames -= frames;
  if (run->values)
    run->values += frames * run->stream.channels;
}

static gint64 frames_between(const GstEchoInput *input, GstClockTime from, GstClockTime to) {
  return to > from ? (gint64)gst_util_uint64_scale_round(to - from, input->stream.rate, GST_SECOND)
                   : 0;
}

static void clip_to_segment(const GstEchoInput *input, GstEchoRun *run) {
  const GstSegment *segment = &input->segment;
  const gint64 early = frames_between(input, run->pts, segment->start);
  if (early > 0) {
    skip(run, MIN(early, run->frames));
    run->pts += gst_sysident_stream_time(&input->stream, early);
  }
  if (GST_CLOCK_TIME_IS_VALID(segment->stop))
    run->frames = MIN(run->frames, frames_between(input, run->pts, segment->stop));
}

static void place(GstEchoInput *input, GstEchoRun *run) {
  GstEchoTimeline *timeline = &input->timeline;
  const GstEchoTimeline before = *timeline;
  if (GST_CLOCK_TIME_IS_VALID(run->pts)) {
    run->position = gst_echo_timeline_place(timeline, input->stream.rate,
                                            to_frames(input, run->pts), run->frames, run->flagged);
  } else {
    const gint64 origin = to_frames(input, input->segment.start);
    run->position = gst_echo_timeline_append(timeline, origin, run->frames);
    run->pts = input->segment.start +
               gst_sysident_stream_time(&input->stream, MAX(run->position - origin, 0));
  }
  run->jumped = !before.started || run->position != before.next;
  if (before.started && run->jumped)
    GST_DEBUG_OBJECT(input->pad, "jumps by %" G_GINT64_FORMAT " frames at %" GST_TIME_FORMAT,
                     run->position - before.next, GST_TIME_ARGS(run->pts));
}

gboolean gst_echo_input_read(GstEchoInput *input) {
  g_autoptr(GstBuffer) buffer = gst_aggregator_pad_peek_buffer(input->pad);
  if (!buffer || buffer == input->held)
    return TRUE;
  if (input->stream.rate == 0)
    return FALSE;
  gst_buffer_replace(&input->held, buffer);

  GstEchoRun *run = decode(input, buffer);
  run->pts = GST_BUFFER_PTS(buffer);
  run->flagged = GST_BUFFER_IS_DISCONT(buffer);
  collect_metas(input, buffer);
  if (run->frames > 0)
    run->metas = g_steal_pointer(&input->metas);
  if (GST_CLOCK_TIME_IS_VALID(run->pts))
    clip_to_segment(input, run);
  if (run->frames == 0) {
    run_free(run);
    if (input->frames == 0)
      gst_echo_input_release(input);
    return TRUE;
  }
  place(input, run);
  g_queue_push_tail(&input->runs, run);
  input->frames += run->frames;
  return TRUE;
}

void gst_echo_input_release(GstEchoInput *input) {
  g_autoptr(GstBuffer) held = g_steal_pointer(&input->held);
  g_autoptr(GstBuffer) present = held ? gst_aggregator_pad_peek_buffer(input->pad) : NULL;
  /* A flush may have taken it already. */
  if (held && present == held)
    gst_aggregator_pad_drop_buffer(input->pad);
}

GstEchoRun *gst_echo_input_peek(GstEchoInput *input) {
  return g_queue_peek_head(&input->runs);
}

void gst_echo_input_consume(GstEchoInput *input, gint64 frames) {
  GstEchoRun *run = gst_echo_input_peek(input);
  skip(run, frames);
  input->frames -= frames;
  if (run->frames == 0)
    run_free(g_queue_pop_head(&input->runs));
  if (input->frames == 0)
    gst_echo_input_release(input);
}
