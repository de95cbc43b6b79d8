/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A phase-locked loop: a Kalman filter of the carrier's phase, frequency and drift, in radians and
 * blocks, which takes one phase error for each block.
 *
 * The phase has a random walk, sized from the innovations, for the oscillators' phase noise and for
 * what the model itself takes up. Frequency and drift have none, so they grow ever more precise. A
 * CUSUM test notices innovations that keep one sign, and widens the covariance by their mean.
 *
 * While the noise is raised, the channel may have changed, and the engine needs the phase to stand
 * still to find that out. So then only the error's change from block to block counts.
 *
 * A gap adds to the phase's variance what earlier gaps have shown (bursts.h).
 *
 * It starts certain that there is no offset, and does nothing until the test says otherwise. So
 * signals on one clock lose nothing to it. A sweep does not start it, since there a turning phase
 * is the channel's own. */
#pragma once

#include "carrier/detector.h"

/* The phase's variance up to which half a turn is over three deviations. */
#define SI_COUNTABLE 1.0

enum {
  SI_PHASE,
  SI_FREQUENCY,
  SI_DRIFT,
  SI_LOOP_ORDER,
};

typedef struct {
  double sum, innovations, blocks; /* since the sum was last 0 */
} si_bias_test;

/* All zero at the start. */
typedef struct {
  double state[SI_LOOP_ORDER]; /* predicted for the middle of the present block */
  double covariance[SI_LOOP_ORDER][SI_LOOP_ORDER];
  double jitter; /* the innovations' variance, from their differences, so without their mean */
  double wander; /* the variance that a gap adds to the phase */
  double latest; /* innovation */
  double usual_noise;
  double left; /* of the latest error, after its correction */
  si_bias_test tests[2];
} si_phase_loop;

double si_wrapped(double angle);

static inline bool si_phase_loop_is_running(const si_phase_loop *loop) {
  return loop->covariance[SI_PHASE][SI_PHASE] > 0;
}

/* Starts from a frequency that is good to a radian in `blocks`. */
void si_phase_loop_start(si_phase_loop *loop, double frequency, double blocks);

/* The phase has jumped by an unknown angle. */
void si_phase_loop_lose_phase(si_phase_loop *loop);

/* In a gap. If whole turns could be missed by now, the next phase will say nothing of the
 * frequency. Otherwise the loop would be sure of one that is off by a multiple of the bursts' rate.
 */
void si_phase_loop_doubt_turns(si_phase_loop *loop);

/* Goes back by this many blocks, to a phase of 0. */
void si_phase_loop_rewind(si_phase_loop *loop, double blocks);

/* Takes in a block's error, and moves on to the next. The model has itself turned by `absorbed`
 * times the error during the block. `gap` counts the blocks of a gap before this one. */
void si_phase_loop_step(si_phase_loop *loop, si_phase_error error, double absorbed, double gap);
