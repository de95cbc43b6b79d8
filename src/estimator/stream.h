/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Takes a stream's frames to the fastest form of the recursion that their policies allow.
 *
 * Which form learns a frame depends only on its place in the stream, never on where a call ends:
 * the frames of an unfinished tile are held back, and only previewed (rls/preview.h). */
#pragma once

#include "estimator/estimator.h"
#include "rls/preview.h"

/* Told of frames once they have been learnt from, and of the end of each epoch. */
typedef struct {
  void (*learnt)(void *context, si_block frames, bool restarted);
  /* The last `frames` of the epoch follow each other; there may be none. */
  void (*epoch_ended)(void *context, si_block frames);
  void *context;
} si_observer;

typedef struct {
  si_estimator estimator;
  si_observer observer; /* all NULL for none */
  unsigned unbroken;    /* frames learnt from since the last gap, up to SI_BLOCK */
  si_block held;        /* the start of a tile, previewed but not yet learnt from */
  si_preview preview;
  bool dry_runs;       /* the held frames are beyond the preview */
  double *row;         /* one frame: x[padded], */
  double *targets;     /* y[m] */
  double *errors;      /* and e[m] */
  double *tile_errors; /* [m][SI_ERROR_STRIDE] */
} si_stream;

void si_stream_place(si_stream *stream, bool prune, const si_shape *shape, const si_params *params,
                     const si_kernels *kernels, si_arena *arena);
void si_stream_reset(si_stream *stream, const si_start *start);

/* Writes a block's a priori errors to errors[m][SI_ERROR_STRIDE], and learns from it if asked to
 * and not frozen. Blocks must follow each other in memory, unless the stream is settled between. */
void si_stream_process(si_stream *stream, si_block block, bool learn, double *errors);

/* Learns from frames that are all at hand, up to the end of the epoch at most. Returns how many. */
unsigned si_stream_learn(si_stream *stream, si_block frames);

/* Learns from the frames that processing has held back. Call it before anything but processing. */
void si_stream_settle(si_stream *stream);
