/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Applies a long model with no latency (Gardner's non-uniform partitions).
 *
 * The first SI_CELL taps are applied directly. Each later stretch is cut into partitions as long
 * as the lag that it starts at, and convolved by overlap-save. There are two banks of taps: one is
 * in use while the agenda prepares the other. */
#pragma once

#include "kernels/kernels.h"
#include "long/agenda.h"
#include "long/plan.h"

enum {
  SI_MOST_FILTER_LEVELS = 5
};

typedef struct {
  size_t size, parts;
  size_t newest;      /* part of `past` */
  double *past;       /* spectra: [input][part][2 size] */
  double *spectra[2]; /* [target][input][part][2 size] */
  double *output;     /* [target][2 size], of which the second half is in use */
} si_filter_level;

typedef struct {
  const si_long_plan *plan;
  const si_shape *shape;
  si_agenda *agenda;
  si_filter_level levels[SI_MOST_FILTER_LEVELS];
  unsigned level_count;
  double *taps[2]; /* [target][input][n] */
  unsigned bank;   /* in use */
  size_t clock;    /* frames, modulo a block */
} si_long_filter;

void si_long_filter_place(si_long_filter *filter, const si_long_plan *plan, const si_shape *shape,
                          si_agenda *agenda, si_arena *arena);

/* Adds the tasks that fill the spare bank. */
void si_long_filter_prepare(si_long_filter *filter, const double *taps);

/* Changes to the spare bank, from the next frame. */
void si_long_filter_switch(si_long_filter *filter);

/* The inputs so far count as zero. */
void si_long_filter_clear(si_long_filter *filter);

/* Writes errors[target][SI_ERROR_STRIDE]. The frames must not pass the end of a cell. */
void si_long_filter_process(si_long_filter *filter, si_block frames, double *errors);
