/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Frames that are kept so that they can be judged again, in the form that the kernels read.
 *
 * Each run of lags and each target has a line. Frames need not follow each other in the stream:
 * after a gap comes padding that holds the next frame's older lags. A place is an index into the
 * lines. */
#pragma once

#include "kernels/kernels.h"
#include "util/archive.h"
#include "util/arena.h"

typedef struct {
  const si_shape *source;
  si_shape shape;     /* the same regression, read from here */
  unsigned span;      /* frames that a fit may cover; the capacity leaves room for it to catch up */
  unsigned capacity;  /* places */
  unsigned end;       /* the next free one */
  bool overflowed;    /* frames have been turned away */
  double *values;     /* [line][capacity], and what kernels may overrun */
  double *variances;  /* [capacity]: 1 / weight, as the frame was learnt; 0 for padding */
  ptrdiff_t *offsets; /* behind the shape */
} si_store;

void si_store_place(si_store *store, const si_shape *source, si_arena *arena);
void si_store_clear(si_store *store);
void si_store_archive(si_store *store, si_archive *archive);

/* Appends frames, which are the innovations' from `first`. `joined` says that they follow the last.
 */
void si_store_append(si_store *store, si_block frames, bool joined,
                     const si_innovations *innovations, unsigned first);

/* Drops the frames before a place. Returns how far the others have moved. */
unsigned si_store_drop_before(si_store *store, unsigned place);

/* Moves *place past any padding, and returns the frames there: up to SI_BLOCK, and before `end`. */
si_block si_store_next(const si_store *store, unsigned *place, unsigned end);

/* The frames in places from ... end - 1. */
unsigned si_store_count(const si_store *store, unsigned from, unsigned end);
