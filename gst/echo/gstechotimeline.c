/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Tells jittery timestamps from lost buffers.
 *
 * An echo path that moves by one sample must be learnt again, so buffers are laid end to end
 * whatever their timestamps say, until one is further out than the stream's own jitter explains.
 * A jump that is nearly a whole number of buffers is taken to be exactly that.
 *
 * A stream that an audio sink plays is placed as that sink does it, since the echo follows suit.
 *
 * GstAudioStreamAlign cannot do this. Its threshold is fixed, so it either follows jitter or misses
 * a lost buffer of 10 ms, and it resumes at the jittery timestamp. */
#include "gstechotimeline.h"

#include <math.h>

/* Of the running means, for each buffer. */
#define SKEW_STEP 0.05
#define JITTER_STEP 0.1
/* Assumed until the stream shows better. */
#define FIRST_JITTER_SECONDS 0.0015
/* Mean deviations. */
#define JITTER_DEVIATIONS 5.0
/* A smaller step is no jump, even in a stream that has been exact so far; but most of a buffer is.
 */
#define LEAST_JUMP_SECONDS 0.0075
#define LEAST_JUMP_BUFFERS 0.75
/* Timestamps that creep this far from the sample count, by another clock, are followed, though
 * the buffers stay end to end. */
#define MOST_SKEW_SECONDS 0.02

gint64 gst_echo_timeline_append(GstEchoTimeline *timeline, gint64 origin, gint64 length) {
  const gint64 place = timeline->started ? timeline->next : origin - timeline->drift;
  timeline->started = TRUE;
  timeline->next = place + length;
  timeline->length = length;
  return place;
}

static gint64 whole_buffers_if_near(gdouble jump, gint64 length, gdouble tolerance) {
  const gdouble whole = round(jump / (gdouble)length) * (gdouble)length;
  return llround(fabs(jump - whole) <= tolerance ? whole : jump);
}

static gint64 find_jump(GstEchoTimeline *timeline, guint rate, gint64 stamp, gboolean flagged) {
  const gdouble deviation = (gdouble)(stamp - timeline->drift - timeline->next) - timeline->skew;
  /* Timestamps are rounded, which may move them by a frame. */
  const gdouble tolerance = JITTER_DEVIATIONS * timeline->jitter + 1;
  const gdouble least_jump =
      fmin(LEAST_JUMP_SECONDS * rate, LEAST_JUMP_BUFFERS * (gdouble)timeline->length);
  const gdouble limit = flagged ? tolerance : fmax(tolerance, least_jump);
  /* A jump counts as a little jitter too, so that wild timestamps soon stop being followed. */
  const gdouble seen = fmin(fabs(deviation), limit);
  timeline->jitter += JITTER_STEP * (seen - timeline->jitter);
  if (fabs(deviation) > limit)
    return whole_buffers_if_near(deviation, timeline->length, tolerance - 1);

  timeline->skew += SKEW_STEP * deviation;
  if (fabs(timeline->skew) > fmax(MOST_SKEW_SECONDS * rate, tolerance)) {
    timeline->drift += llround(timeline->skew);
    timeline->skew = 0;
  }
  return 0;
}

static gint64 find_sinks_jump(GstEchoTimeline *timeline, guint rate, gint64 stamp,
                              gboolean flagged) {
  const GstEchoSinkRule *sink = &timeline->sink;
  const gint64 jump = stamp - timeline->drift - timeline->next;
  const gdouble seconds = (gdouble)jump / rate;
  if (fabs(seconds) < sink->alignment_threshold)
    timeline->misaligned = 0;
  else if (timeline->misaligned == 0)
    timeline->misaligned = stamp;
  const gboolean waited = timeline->misaligned != 0 &&
                          (gdouble)ABS(stamp - timeline->misaligned) >= sink->discont_wait * rate;
  if (!flagged && !waited && seconds < sink->buffer_time)
    return 0;
  timeline->misaligned = 0;
  return jump;
}

gint64 gst_echo_timeline_place(GstEchoTimeline *timeline, guint rate, gint64 stamp, gint64 length,
                               gboolean flagged) {
  if (!timeline->started)
    timeline->jitter = FIRST_JITTER_SECONDS * rate;
  else if (timeline->sink.buffer_time > 0)
    timeline->next += find_sinks_jump(timeline, rate, stamp, flagged);
  else
    timeline->next += find_jump(timeline, rate, stamp, flagged);
  return gst_echo_timeline_append(timeline, stamp, length);
}
