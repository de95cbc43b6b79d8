/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The loop on bursts. The phase from one to the next gives the frequency only up to a multiple of
 * their rate. So the loop also takes the phase's slope within each burst, and counts turns across a
 * gap only once that has made the frequency precise enough.
 *
 * The slopes of many bursts are also averaged apart from the loop, which would not let go of a
 * multiple that it is sure of. If their mean is clearly not 0, it corrects the frequency. */
#pragma once

#include "carrier/loop.h"

/* A weighted mean. */
typedef struct {
  double value, precision;
} si_mean;

/* All zero at the start, which counts as that of a burst. */
typedef struct {
  double level;         /* the input's energy in a block of a burst */
  double gap;           /* blocks since the last measured one, if the input has paused */
  double spacing;       /* blocks between the latest two onsets; 0 before the second */
  double age;           /* measured blocks since the latest */
  si_mean phase, place; /* of those, from the loop's phase and the present block's middle */
  si_mean slope;        /* of the errors within bursts */
} si_bursts;

/* Whether the present block's error is to have its place and slope. */
bool si_bursts_want_slope(const si_bursts *bursts);

/* Whether a burst may begin in the present block, with any phase. */
bool si_bursts_expect_onset(const si_bursts *bursts);

/* Whether an error is more than noise. */
bool si_bursts_hear(const si_bursts *bursts, si_phase_error error);

/* In place of si_phase_loop_step(). Returns whether the block belongs to a gap. */
bool si_bursts_step(si_bursts *bursts, si_phase_loop *loop, si_phase_error error, double absorbed);
