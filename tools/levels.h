/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The picture of sysident apply for a signal: the levels of its input and output over time. */
#pragma once

#include "options.h"
#include "scope/history.h"

typedef struct {
  History *sides[2]; /* the input and the output; NULL without --plot */
} Levels;

Levels levels_new(const Options *options);

/* Takes frames that come after `done` others. */
void levels_follow(Levels *levels, guint side, const double *values, gsize frames, guint channels,
                   guint64 done, guint rate);

/* Draws them for --plot, and frees them. */
void levels_save(Levels *levels, const Options *options);
