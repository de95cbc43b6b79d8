/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sound servers misjudge their latency by tens of ms, and clocks drift, so an echo may seem to come
 * before it is played. The reference is therefore read early, as far as it arrives early, and is
 * moved again whenever the echo nears either end of the canceller's range. */
#include "gstechoheadroom.h"

/* A slaved sink strays by 20 ms, its timestamps by 40 ms, and a server by as much again. */
#define HEADROOM (100 * (gint64)GST_MSECOND)
/* The canceller's filter starts about this long before the echo. */
#define LEAST_DELAY (10 * (gint64)GST_MSECOND)
/* Many buffers, so that the worst of them is typical. */
#define PERIOD (250 * (gint64)GST_MSECOND)
/* The headroom takes no more than one such part of the range, and is renewed at one of its own. */
#define PARTS 4
/* Less may be an error of the estimate. A move would then put a talker whom the reference hears
 * behind it, like an echo. */
#define SURE_DRIFT (2 * (gint64)GST_MSECOND)
#define MARGIN_GROWTH 10
#define PER_MILLION 1e-6

GstEchoHeadroom gst_echo_headroom_new(gint64 max_delay) {
  const gint64 target = CLAMP(max_delay / PARTS, LEAST_DELAY, HEADROOM);
  return (GstEchoHeadroom){
      .wanted = target,
      .needed = G_MININT64,
      .target = target,
      .reach = MAX(max_delay, PARTS * target),
      .spare = G_MAXINT64,
  };
}

static void follow_echo(GstEchoHeadroom *headroom, const GstEchoObservation *seen) {
  const gint64 at_zero = headroom->value - seen->echo;
  if (seen->echo < headroom->target / PARTS)
    headroom->wanted = at_zero + headroom->target;
  else if (seen->echo > headroom->reach - headroom->target / PARTS)
    headroom->wanted = at_zero + headroom->reach - headroom->target;
  /* A reference that was recorded, and is not still to be played, has no part in the latency. */
  headroom->needed = MIN(at_zero + LEAST_DELAY, MAX(seen->latency, headroom->value));
}

void gst_echo_headroom_update(GstEchoHeadroom *headroom, const GstEchoObservation *seen) {
  headroom->spare = MIN(headroom->spare, seen->spare);
  headroom->late = MAX(headroom->late, seen->late);
  headroom->left -= seen->duration;
  if (headroom->left > 0)
    return;
  if (seen->echo != 0)
    follow_echo(headroom, seen);
  /* One late period may be a hiccup. */
  const gint64 late = MIN(headroom->late, headroom->late_before);
  const gint64 gain = late > 0 ? -late : MAX(headroom->spare - (gint64)GST_ECHO_SAFETY, 0);
  headroom->value = MAX(MIN(headroom->wanted, headroom->value + gain), headroom->needed);
  headroom->late_before = headroom->late - late;
  headroom->left = PERIOD;
  headroom->spare = G_MAXINT64;
  headroom->late = 0;
}

/* The echo stays where it began. One that comes ever earlier is soon given LEAST_DELAY as well. */
void gst_echo_headroom_follow_drift(GstEchoHeadroom *headroom, gdouble drift, gint64 duration) {
  headroom->drifted += drift * PER_MILLION * (gdouble)duration;
  const gint64 earlier = -(gint64)headroom->drifted;
  headroom->value = earlier + CLAMP(MARGIN_GROWTH * (earlier - SURE_DRIFT), 0, LEAST_DELAY);
}
