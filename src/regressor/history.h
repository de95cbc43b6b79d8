/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The delay lines that regressors are read from, and which of their frames may be learnt from. */
#pragma once

#include "kernels/kernels.h"
#include "sysident-ident.h"
#include "util/archive.h"
#include "util/arena.h"

typedef enum __attribute__((packed)) {
  SI_FRAME_WHOLE,    /* all its history has really been seen */
  SI_FRAME_PARTIAL,  /* some of it is missing, and counts as zero */
  SI_FRAME_UNUSABLE, /* one of its own values is not a usable number */
} si_frame_state;

/* What is known of each frame of a block. */
typedef struct {
  bool mixed; /* false: all are whole, and the arrays need not be read */
  si_frame_state states[SI_BLOCK];
  bool predictable[SI_BLOCK]; /* all of its regressor has been seen, whatever its targets are */
} si_frame_marks;

/* Where a call's frames are: channels below `split` in `first`, and the others in `second`. */
typedef struct {
  const double *first, *second;
  unsigned split;
} si_source;

/* Writes frames first ... first + count - 1 to to[count][channels]. */
void si_source_copy(const si_source *source, unsigned channels, size_t first, size_t count,
                    double *to);

/* Lags of one line that a frame reads. */
typedef struct {
  unsigned line, lag, count;
} si_reach;

typedef struct {
  unsigned channel;
  double origin; /* subtracted from each value */
  double limit;  /* usable values are smaller than this */
  bool seen;     /* this stream has given it a usable value */
  bool active;   /* and one that is not zero */
} si_line;

typedef struct {
  const sysident_layout *layout;
  const si_kernels *kernels;
  si_shape shape;
  si_line *lines; /* states, inputs that are read, outputs; a complex signal has two */
  unsigned line_count;
  si_reach *reaches;
  unsigned reach_count;
  unsigned depth;       /* the longest lag */
  unsigned oldest_term; /* that of the regressor alone */
  size_t capacity;      /* of each line */
  size_t position;      /* of the next frame in each line */
  double *values;       /* [line][capacity], then a line of ones */
  bool *missing;        /* the same shape */
  unsigned mixed_for;   /* frames for which something missing may still be within reach */
  unsigned wait;        /* frames whose regressor it certainly is in */
  unsigned target_wait; /* frames whose delayed target has not been seen */
  bool marked;          /* `missing` may hold a mark */
  bool centred;         /* origins are taken from the first usable frame */
  bool started;         /* that frame has come; until then they are zero */
  /* The arrays behind the shape. */
  si_run *runs;
  ptrdiff_t *term_at, *target_at;
  double *term_origin, *target_origin;
} si_history;

/* The layout must be resolved, and outlast the history. */
void si_history_place(si_history *history, const sysident_layout *layout, bool centred,
                      const si_kernels *kernels, si_arena *arena);

/* Makes everything before the next frame missing. */
void si_history_clear(si_history *history);

/* Takes the origins from this frame, which is the next to be pushed. False if it is not usable. */
bool si_history_start(si_history *history, const si_source *source, size_t frame);

/* Before the second push: takes any origin from this frame that is far nearer zero there. Returns
 * whether one has moved. */
bool si_history_move_origins(si_history *history, const si_source *source, size_t frame);

static inline si_block si_history_latest(const si_history *history) {
  return (si_block){history->values + history->position - 1, 1};
}

/* Appends up to SI_BLOCK frames from `first`, and returns them. */
si_block si_history_push(si_history *history, const si_source *source, size_t first, unsigned count,
                         si_frame_marks *marks);

/* Whether a target of a frame of the latest block is missing. */
static inline bool si_history_lacks(const si_history *history, const double *frame, size_t target) {
  return history->missing[frame - history->values + history->target_at[target]];
}

/* Whether any term has been other than zero. True for a model of nothing but the constant. */
bool si_history_is_excited(const si_history *history);

/* How many of the latest frames the lines hold: the depth, and a few more. */
unsigned si_history_kept(const si_history *history);

/* Whether the first `count` frames of `source`, at most that many, are also the latest ones. */
bool si_history_ends_with(const si_history *history, const si_source *source, unsigned count);

/* Lists a history that has started. After a load that failed, call si_history_forget(). */
void si_history_archive(si_history *history, si_archive *archive);

/* Returns to before the start, with no history. */
void si_history_forget(si_history *history);
