/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds a false start: one wild sample among a stream's first frames.
 *
 * Later on the weights reject such a sample. At the start nothing is known to judge it by, so it
 * becomes a signal's origin, or pins the coefficients that it passes through for many memories. */
#pragma once

#include "util/archive.h"
#include "util/arena.h"

#include "regressor/history.h"

enum {
  SI_OPENING_PARTS = 8
};

typedef struct {
  double count, mean, squares; /* about the mean */
} si_moments;

typedef struct {
  double extremes[2];     /* the lowest and the highest value, which the parts leave out */
  unsigned extreme_at[2]; /* frames from 1; 0 for none yet */
  si_moments parts[SI_OPENING_PARTS];
} si_opening_line;

typedef struct {
  const si_history *history;
  si_opening_line *lines;
  unsigned length; /* frames that are watched: whole blocks */
  unsigned seen;
} si_opening;

void si_opening_place(si_opening *opening, const si_history *history, si_arena *arena);

/* Takes in the history's latest frames. True, once at most, if they end a false start. */
bool si_opening_watch(si_opening *opening, si_block block, const si_frame_state *states);
