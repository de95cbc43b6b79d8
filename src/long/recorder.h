/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes the frames that are to be learnt into the workspace's rings. */
#pragma once

#include "long/fit.h"

enum {
  SI_MOST_GLITCHES = 8 /* more than these within n frames are a louder signal */
};

typedef struct {
  uint64_t frame;
  size_t input;
} si_suspect;

typedef struct {
  si_workspace *work;
  uint64_t count;        /* the next frame's number */
  uint64_t whole_from;   /* frames before it lack history only because the stream has just begun */
  uint64_t void_until;   /* frames before it have a gap among their recorded inputs */
  uint64_t patience;     /* frames in a row with a missing value that are still recorded, */
  uint64_t pause_at;     /* and the start of the cell in which the last of them would come */
  uint64_t stuck;        /* frames in a row in which a target has kept its value */
  uint64_t busy;         /* and in which some input has not */
  uint64_t moves, stops; /* changes of the targets, and those that a repeat followed */
  uint64_t glitch_at;    /* the latest input beyond its limit, */
  unsigned glitches;     /* and how many came in a row, each within n frames */
  unsigned suspects;     /* those of them that have not been removed yet */
  si_suspect suspect[SI_MOST_GLITCHES];
  double limit[SI_MOST_LONG_INPUTS]; /* of an input's square */
  double energy[SI_MOST_LONG_INPUTS];
  double largest[SI_MOST_LONG_INPUTS]; /* square since the last si_recorder_spike() */
  uint64_t largest_at[SI_MOST_LONG_INPUTS];
} si_recorder;

void si_recorder_start(si_recorder *recorder, si_workspace *work);

/* Takes the limits from a fit. One sample that outweighed all before it would fix R for good. */
void si_recorder_guard(si_recorder *recorder, const si_fit *fit);

/* Call it before the frames are learnt. Until then a glitch may yet prove to start a sound. */
void si_recorder_remove_glitches(si_recorder *recorder);

/* The frame since the last call whose input outweighs all others together, or 0. */
uint64_t si_recorder_spike(si_recorder *recorder);

/* The next frame does not follow the last one. */
void si_recorder_interrupt(si_recorder *recorder);

/* Whether the next frames are to be written. One that lacks its target still has full weight in R,
 * where it holds the taps to what they were. So a long dropout is left out, as a freeze is. */
bool si_recorder_wants(si_recorder *recorder, bool whole);

/* The frames must not pass the end of a cell. */
void si_recorder_write(si_recorder *recorder, si_block frames, bool whole);
