/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Whether the input is one slow sweep. That plays each band once, so it cannot show that anything
 * varies in time: an offset is a delay, and fading is the response's own shape.
 *
 * The frequency is read once a block, from two successive samples. It must have kept creeping one
 * way through most of the stream, and by less than the whole band. */
#pragma once

#include "carrier/detector.h"
#include "carrier/search.h"

/* All zero at the start. */
typedef struct {
  si_phasor turn;          /* from one sample to the next, in the latest block */
  double travel;           /* radians a frame */
  double steps;            /* in a row that have made it */
  double blocks;           /* since the input began */
  double received, misfit; /* sums of the detector's, no block's misfit above what it received */
} si_sweep;

void si_sweep_step(si_sweep *sweep, si_phasor latest, si_phasor before, unsigned taps);

/* Ends the sweep if a steady channel keeps predicting its blocks badly. */
void si_sweep_judge(si_sweep *sweep, si_phase_error error);

bool si_sweep_is_on(const si_sweep *sweep);
