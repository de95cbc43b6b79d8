/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs a plant model over frames, and gathers the normal equations of its criterion.
 *
 * The sensitivity of s to each parameter obeys the plant's own recursion, driven by that
 * parameter's term (Ljung, System Identification, section 10.3). Each segment starts from a state
 * that is one more parameter, or at rest. Where an output is missing or an outlier, v is replaced
 * by its prediction, and the next errors are weighted by their larger variance.
 *
 * An unstable plant cannot run free. With A* its poles mirrored into the unit circle, it runs as
 * s = B u + A s + c + (A - A*) v, the steady Kalman filter (Forssell and Ljung, 2000). The
 * sensitivities then recur by A*, and how A - A* moves with A is found by differences. */
#pragma once

#include "plant/dynamics.h"
#include "plant/kernels.h"
#include "plant/sums.h"

/* An innovation beyond this many deviations is an outlier. Normal noise gives 1 in 16,000. */
#define SI_OUTLIER_DEVIATIONS 4.0
/* A segment's first state is a guess until it has been fitted, at the end of a block. */
#define SI_YOUNG_FRAMES (2 * SI_BLOCK)

/* What all the runs of one form share. */
typedef struct {
  const si_form *form;
  const si_plant_kernels *kernels;
  si_dynamics dynamics;
  double *white;    /* [SI_BLOCK][output][stride] */
  double *weights;  /* [SI_BLOCK][output] */
  double *driven;   /* [output][SI_BLOCK]: B u + c */
  double *gram;     /* of one block */
  double *mirrored; /* [stride]: an observed plant's parameters, with A* for A */
  double *nudged;   /* the same, for a difference */
  double *slopes;   /* [term of A - A*][term of A] */
} si_bench;

void si_bench_place(si_bench *bench, const si_form *form, sysident_isa isa, si_arena *arena);

/* One output at one frame. */
typedef struct {
  double simulated; /* s */
  double measured;  /* y, or the last one that was trusted */
  double noise;     /* v */
  double doubt;     /* its variance if it was predicted, over the innovation's; else 0 */
  double error;     /* e over its deviation's share; 0 if it was not scored */
  double scale;     /* the median size of the recent e */
} si_sample;

typedef struct {
  const si_bench *bench;
  si_plant plant;
  si_sums sums;
  si_gathering gathers;
  bool screens; /* it marks the record's outliers as it goes, and does not go by the old marks */
  /* Each is [row][output] like the record, or NULL. NaN where there is none. */
  double *predictions, *simulation;
  /* [output][si_level_stride()], or NULL: the sums of v and its sensitivities, and their count. */
  double *levels;
  unsigned age;     /* frames since the segment began, up to a limit */
  unsigned trusted; /* the latest frames in which all outputs were, up to the order */
  /* Each is [depth + SI_BLOCK][output], and begins with the history. */
  si_sample *samples;
  double *rows,
      *filtered; /* times [stride]: sensitivities, and what the noise model makes of them */
} si_pass;

static inline size_t si_level_stride(const si_form *form) {
  return (size_t)form->stride + SI_TILE;
}

void si_pass_place(si_pass *pass, const si_bench *bench, si_arena *arena);

/* Takes over the other's plant and position, with the sensitivities if it gathers. Not the sums. */
void si_pass_follow(si_pass *pass, const si_pass *other);

void si_pass_archive(si_pass *pass, si_archive *archive);

/* The first row from `from` on that a segment cannot go through, or `to`. */
unsigned si_pass_reach(const si_pass *pass, const si_record *record, unsigned from, unsigned to);

/* Runs through rows from ... to - 1, which follow those that it has seen. */
void si_pass_advance(si_pass *pass, const si_record *record, unsigned from, unsigned to);

/* Ends the segment. */
void si_pass_break(si_pass *pass);

/* Steps the parameters. The state follows to first order; the sums are left as they are. */
void si_pass_move(si_pass *pass, const double *step);
