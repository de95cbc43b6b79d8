/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds a burst in an input that the targets did not answer, such as a recorder's own fault.
 *
 * Weights cannot undo one. It is loud and often in new bands, so the fit gives way to it before it
 * is judged, and in R it outweighs the good frames whatever its weight.
 *
 * When far more is predicted than arrives, the taps are kept as they were. The stretch lasts while
 * they predict too much. If after it they predict better than the model that has learnt it, it was
 * interference. A real sound, a new band or a change of the plant leaves the model the better. */
#pragma once

#include "long/fit.h"

/* Energies of some frames, summed over the targets. */
typedef struct {
  double frames, target, predicted, error;
} si_outcome;

typedef struct {
  si_workspace *work;
  double *taps;       /* from before the stretch: [target][input][n] */
  double variance;    /* the sum of their targets' */
  uint64_t first;     /* the frame from which they were fitted */
  uint64_t from, to;  /* the stretch */
  si_outcome stretch; /* of those taps in it */
  bool suspected, found;
  double kept; /* the weight that the model gave its frames */
  double harmed,
      unharmed;      /* frames since, in which the model was far worse than those taps, or not */
  si_outcome latest; /* of those taps */
} si_interference;

void si_interference_place(si_interference *watch, si_workspace *work, si_arena *arena);

/* A step: takes in the frames that the fit in hand has just judged, before its taps move. */
si_step si_interference_watch;

/* Adds the tasks that take the stretch out of the recording: its targets, and its inputs if it was
 * found to be interference. */
void si_interference_erase(si_interference *watch);

/* If a stretch that still waits for its verdict would spoil a reading of the frames up to `end`,
 * solves for those before it and returns true. The agenda must be empty. */
bool si_interference_read(const si_interference *watch, const si_fit *model, si_fit *reading,
                          uint64_t end);
