/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Chooses between the inputs as they were recorded, and a copy without their clicks.
 *
 * One glitch spoils n frames, so frequent ones leave none that weights could prefer. But a hammer's
 * clicks are the best part of its signal. So wherever the two differ, the model predicts the
 * targets from both, each with the gain that suits it, as glitches shrink the taps. */
#pragma once

#include "long/fit.h"

typedef struct {
  si_workspace *work;
  double *repaired;    /* a ring like the recording */
  uint64_t copied;     /* the frames before it are there */
  uint64_t differs_to; /* the frames before it may have a click among their lags */
  double evidence;     /* for glitches, in chunks */
  double variance;     /* of the noise, before there was any */
  bool noisier;        /* it has been raised since */
  double products[5];
} si_glitches;

void si_glitches_place(si_glitches *glitches, si_workspace *work, si_arena *arena);

/* Returns to the inputs as they were recorded. */
void si_glitches_reset(si_glitches *glitches, uint64_t first);

/* The copy is to be made afresh, for a fit that starts at `first`. */
void si_glitches_rewind(si_glitches *glitches, uint64_t first);

/* The end of the frames that can be learnt. A repair needs some frames after it. */
uint64_t si_glitches_ready(const si_glitches *glitches, uint64_t recorded);

/* Adds the task that makes the copy, for the whole cells before `end`. */
void si_glitches_copy(si_glitches *glitches, uint64_t end);

/* Has the chosen inputs ready for a reading, and returns their end. The agenda must be empty, and
 * is left so. */
uint64_t si_glitches_finish(const si_glitches *glitches, uint64_t recorded);

/* A step: takes in the frames that the fit in hand has just judged. It spoils their window. */
si_step si_glitches_weigh;

/* Follows the evidence. Returns whether that has changed the choice. */
bool si_glitches_choose(si_glitches *glitches);
