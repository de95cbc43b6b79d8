/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "carrier/bursts.h"

#include "carrier/search.h"

/* An input with this share of a burst's energy has paused. */
#define PAUSED_SHARE 0.1
/* Then a block needs this many times the precision, which noise gives once in 50 million. */
#define PAUSED_DOUBT 3.0
/* The level keeps this share in a block, so that it outlasts a burst's echoes. */
#define LEVEL_KEPT 0.9
/* In a burst of more blocks, the loop finds the frequency from their phases. */
#define SHORT_BLOCKS 16
/* The first may hold only a burst's first frames. */
#define ONSET_BLOCKS 2
/* Deviations of the mean slope. It remembers no more than puts the bursts' rate at the second. */
#define SIGNIFICANT 4.5
#define ALIAS_DEVIATIONS 15.0

bool si_bursts_want_slope(const si_bursts *bursts) {
  return bursts->gap > 0 || bursts->age < SHORT_BLOCKS;
}

bool si_bursts_expect_onset(const si_bursts *bursts) {
  return bursts->gap > 0 || (bursts->spacing > 0 && bursts->age < ONSET_BLOCKS);
}

static bool has_paused(const si_bursts *bursts, si_phase_error error) {
  return error.input <= PAUSED_SHARE * bursts->level;
}

/* In a long gap, noise would now and then pass the usual test. */
bool si_bursts_hear(const si_bursts *bursts, si_phase_error error) {
  error.precision /= bursts->gap > 0 && has_paused(bursts, error) ? PAUSED_DOUBT : 1;
  return si_phase_error_counts(error);
}

static void add(si_mean *mean, double value, double precision) {
  mean->precision += precision;
  if (mean->precision > 0)
    mean->value += (value - mean->value) * precision / mean->precision;
}

/* A block's own slope, and that from the burst's earlier blocks to it, add up to a straight line's.
 * When the loop doubts its frequency, the earlier slopes no longer count for more than that.
 */
static void add_slopes(si_bursts *bursts, const si_phase_loop *loop, si_phase_error error) {
  const double enough = ALIAS_DEVIATIONS * bursts->spacing / SI_TWO_PI;
  bursts->slope.precision = si_lesser(1 / loop->covariance[SI_FREQUENCY][SI_FREQUENCY],
                                      si_lesser(bursts->slope.precision, enough * enough));
  add(&bursts->slope, error.slope, error.slope_precision);
  const double apart = error.place - bursts->place.value;
  if (bursts->age > 0 && apart > 0)
    add(&bursts->slope, si_wrapped(error.phase - bursts->phase.value) / apart,
        apart * apart / (1 / bursts->phase.precision + 1 / error.precision));
  add(&bursts->phase, error.phase, error.precision);
  add(&bursts->place, error.place, error.precision);
}

/* Less than half a turn from burst to burst is left to a loop that can count them, since it may be
 * following a drift. */
static void test_slope(si_bursts *bursts, si_phase_loop *loop) {
  const si_mean slope = bursts->slope;
  const bool is_clear = slope.value * slope.value * slope.precision > SIGNIFICANT * SIGNIFICANT;
  const bool is_small = fabs(slope.value) * bursts->spacing < SI_TWO_PI / 2;
  if (!is_clear || (is_small && loop->wander < SI_COUNTABLE))
    return;
  si_phase_loop_start(loop, loop->state[SI_FREQUENCY] + slope.value, 1 / fabs(slope.value));
  bursts->slope = (si_mean){0};
}

bool si_bursts_step(si_bursts *bursts, si_phase_loop *loop, si_phase_error error, double absorbed) {
  const bool measured = si_bursts_hear(bursts, error);
  const bool paused = !measured && has_paused(bursts, error);
  error.precision *= measured;
  const double gap = bursts->gap;
  if (gap > 0 && measured)
    *bursts = (si_bursts){bursts->level, .spacing = gap + bursts->age, .slope = bursts->slope};
  if (measured && bursts->spacing > 0 && error.slope_precision > 0)
    add_slopes(bursts, loop, error);
  /* The burst's mean phase is kept relative to the loop's, which is about to move. */
  const double phase = loop->state[SI_PHASE] + loop->state[SI_FREQUENCY] * bursts->place.value;
  /* At an onset the phase is taken up before the model can turn. */
  si_phase_loop_step(loop, error, gap > 0 ? 0 : absorbed, gap);
  bursts->place.value--;
  bursts->phase.value -=
      si_wrapped(loop->state[SI_PHASE] + loop->state[SI_FREQUENCY] * bursts->place.value - phase);
  if (measured) {
    bursts->level = si_greater(error.input, LEVEL_KEPT * bursts->level);
    bursts->age++;
  } else if (bursts->gap > 0 || (paused && bursts->age > 0)) {
    if (bursts->gap++ == 0)
      test_slope(bursts, loop);
    si_phase_loop_doubt_turns(loop);
  }
  return paused;
}
