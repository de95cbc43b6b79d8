/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstechoreference.h"

#include <sysident.h>

/* Frames of the lower rate. The resampler's filter reaches less far to each side. */
#define FILTER_REACH 48

void gst_echo_reference_reset(GstEchoReference *reference) {
  gst_echo_input_reset(&reference->input);
  g_clear_pointer(&reference->runs, g_sequence_free);
  reference->runs = g_sequence_new(gst_echo_run_free);
}

void gst_echo_reference_finalize(GstEchoReference *reference) {
  g_object_unref(reference->input.partial);
  g_sequence_free(reference->runs);
  g_clear_pointer(&reference->resampler, gst_audio_resampler_free);
}

static GstClockTimeDiff end_of(const GstEchoRun *run) {
  return gst_echo_time(run->position + run->frames, run->stream.rate);
}

static gint compare_end(gconstpointer a, gconstpointer b, gpointer time) {
  const gint order = end_of(a == time ? b : a) > *(GstClockTimeDiff *)time ? 1 : -1;
  return a == time ? -order : order;
}

static GSequenceIter *first_after(const GstEchoReference *reference, GstClockTimeDiff time) {
  return g_sequence_search(reference->runs, &time, compare_end, &time);
}

const GstEchoRun *gst_echo_reference_find(const GstEchoReference *reference,
                                          GstClockTimeDiff time) {
  if (g_sequence_is_empty(reference->runs))
    return NULL;
  GSequenceIter *found = first_after(reference, time);
  return g_sequence_get(g_sequence_iter_is_end(found) ? g_sequence_iter_prev(found) : found);
}

void gst_echo_reference_drop_before(GstEchoReference *reference, GstClockTimeDiff time) {
  g_sequence_remove_range(g_sequence_get_begin_iter(reference->runs), first_after(reference, time));
}

void gst_echo_reference_add(GstEchoReference *reference, GstEchoRun *run, gboolean replaces) {
  const GstClockTimeDiff start = gst_echo_time(run->position, run->stream.rate);
  GSequenceIter *overlapped = first_after(reference, start);
  if (!g_sequence_iter_is_end(overlapped) && replaces) {
    GstEchoRun *old = g_sequence_get(overlapped);
    old->frames = gst_echo_frames(start, old->stream.rate) - old->position;
    g_sequence_remove_range(old->frames > 0 ? g_sequence_iter_next(overlapped) : overlapped,
                            g_sequence_get_end_iter(reference->runs));
  } else if (!g_sequence_iter_is_end(overlapped)) {
    const GstClockTimeDiff end = end_of(gst_echo_reference_find(reference, G_MAXINT64));
    gst_echo_run_skip(run, gst_echo_frames(end, run->stream.rate) - run->position);
  }
  if (run->frames > 0)
    g_sequence_append(reference->runs, run);
  else
    gst_echo_run_free(run);
}

void gst_echo_reference_move_last(GstEchoReference *reference, gint64 gap) {
  const GstEchoRun *last = gst_echo_reference_find(reference, G_MAXINT64);
  if (!last || last->gap == gap)
    return;
  const gint64 move = gap - last->gap;
  GSequenceIter *place = g_sequence_iter_prev(g_sequence_get_end_iter(reference->runs));
  g_autoptr(GSequence) aside = g_sequence_new(NULL);
  g_sequence_move(place, g_sequence_get_end_iter(aside));
  GstEchoRun *run = g_sequence_get(place);
  GstEchoTimeline *timeline = &reference->input.timeline;
  timeline->next += move;
  timeline->drift -= move;
  run->position += move;
  run->gap = gap;
  run->drift = gst_echo_time(timeline->drift, run->stream.rate);
  gst_echo_reference_add(reference, run, TRUE);
}

static GstClockTimeDiff filter_reach(guint from, guint to) {
  return from == to ? 0 : gst_echo_time(FILTER_REACH, MIN(from, to));
}

GstClockTimeDiff gst_echo_reference_end(const GstEchoReference *reference, guint rate) {
  const GstEchoRun *last = gst_echo_reference_find(reference, G_MAXINT64);
  return end_of(last) - filter_reach(last->stream.rate, rate);
}

guint gst_echo_reference_channels(const GstEchoRun *run) {
  return MIN(run->stream.channels, SYSIDENT_ECHO_MAX_REFERENCES);
}

/* Adds frames at the runs' own rate to `out`, unless that is NULL, and counts those that are
 * missing. Channels beyond the canceller's are added to its own in turn. */
static gint64 gather(const GstEchoReference *reference, const GstEchoRun *like, gint64 position,
                     gint64 frames, gdouble *out) {
  const guint rate = like->stream.rate, width = like->stream.channels;
  const guint channels = gst_echo_reference_channels(like);
  gint64 missing = frames;
  for (GSequenceIter *at = first_after(reference, gst_echo_time(position, rate));
       !g_sequence_iter_is_end(at); at = g_sequence_iter_next(at)) {
    const GstEchoRun *run = g_sequence_get(at);
    const gint64 first = MAX(run->position, position);
    const gint64 end = MIN(run->position + run->frames, position + frames);
    if (run->stream.rate != rate || run->stream.channels != width)
      continue;
    if (first >= end)
      break;
    missing -= end - first;
    for (guint channel = 0; out && run->values && channel < width; channel++)
      for (gint64 t = first; t < end; t++)
        out[(t - position) * channels + channel % channels] +=
            run->values[(t - run->position) * width + channel];
  }
  return missing;
}

static GstAudioResampler *fresh_resampler(GstEchoReference *reference, guint from, guint to,
                                          guint channels) {
  if (reference->from != from || reference->to != to || reference->channels != channels) {
    g_autoptr(GstStructure) options = gst_structure_new_empty("options");
    gst_audio_resampler_options_set_quality(GST_AUDIO_RESAMPLER_METHOD_KAISER,
                                            GST_AUDIO_RESAMPLER_QUALITY_DEFAULT, (gint)from,
                                            (gint)to, options);
    g_clear_pointer(&reference->resampler, gst_audio_resampler_free);
    reference->resampler = gst_audio_resampler_new(
        GST_AUDIO_RESAMPLER_METHOD_KAISER, GST_AUDIO_RESAMPLER_FLAG_NONE, GST_AUDIO_FORMAT_F64,
        (gint)channels, (gint)from, (gint)to, options);
    reference->from = from;
    reference->to = to;
    reference->channels = channels;
  }
  gst_audio_resampler_reset(reference->resampler);
  return reference->resampler;
}

/* It starts and ends where frames of the two rates coincide. So a frame has the same value however
 * it is read, and no hole in the reference moves the rest by a fraction of a frame. */
static gdouble *resample(GstEchoReference *reference, const GstEchoRun *like, guint rate,
                         gint64 position, gint64 frames) {
  const guint channels = gst_echo_reference_channels(like);
  const gint64 common = gst_util_greatest_common_divisor((gint)like->stream.rate, (gint)rate);
  const gint64 from = like->stream.rate / common, to = rate / common;
  const GstClockTimeDiff reach = filter_reach(like->stream.rate, rate);
  const gint64 early = position - gst_echo_frames(reach, rate);
  const gint64 first = early - (early % to + to) % to;
  const gint64 periods = (position + frames - first + to - 1) / to;
  const gint64 count = periods * from + gst_echo_frames(reach, like->stream.rate);

  g_autofree gdouble *in = g_new0(gdouble, count * channels);
  gdouble *out = g_new(gdouble, periods * to * channels);
  gather(reference, like, first / to * from, count, in);
  gst_audio_resampler_resample(fresh_resampler(reference, like->stream.rate, rate, channels),
                               (gpointer[]){in}, count, (gpointer[]){out}, periods * to);
  return memmove(out, out + (position - first) * channels, frames * channels * sizeof *out);
}

gdouble *gst_echo_reference_read(GstEchoReference *reference, const GstEchoRun *like, guint rate,
                                 gint64 position, gint64 frames, gint64 *missing) {
  if (like->stream.rate == rate) {
    gdouble *out = g_new0(gdouble, frames * gst_echo_reference_channels(like));
    *missing = gather(reference, like, position, frames, out);
    return out;
  }
  const gint64 first = gst_echo_frames(gst_echo_time(position, rate), like->stream.rate);
  const gint64 count = MAX(1, frames * like->stream.rate / rate);
  *missing = gather(reference, like, first, count, NULL) * frames / count;
  return resample(reference, like, rate, position, frames);
}
