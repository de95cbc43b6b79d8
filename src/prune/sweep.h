/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A least-squares problem R w = r in which terms can be moved in and out of the fit, each move
 * being one symmetric Gauss-Jordan step (a sweep). With the terms S in and the terms Z out,
 *
 *   matrix = [ -R_SS^-1        R_SS^-1 R_SZ             ]    side = [ w_S = R_SS^-1 r_S ]
 *            [  R_ZS R_SS^-1   R_ZZ - R_ZS R_SS^-1 R_SZ ]           [ r_Z - R_ZS w_S    ]
 *
 * So moving term j changes the sum of squared errors by side_j^2 / |diagonal_j|, and moving every
 * term in inverts R. */
#pragma once

#include "kernels/symmetric.h"

typedef struct {
  si_symmetric stored; /* the matrix times `sign` */
  double sign;
  double *diagonal; /* [padded]: negative for the terms that are in */
  double *side;     /* [padded] */
  double *original; /* [padded]: the diagonal of R */
  double *column;   /* [padded] */
  unsigned sweeps;  /* a running count, as a measure of the work done */
} si_sweep;

void si_sweep_place(si_sweep *sweep, const si_kernels *kernels, unsigned size, si_arena *arena);

/* Starts with every term out, from the R and r that the caller has put in `stored` and `side`. */
void si_sweep_start(si_sweep *sweep);

/* Whether a term is out and far enough from a combination of those that are in to join them. */
static inline bool si_sweep_admits(const si_sweep *sweep, size_t term) {
  const double least_independence = 1e-13;
  return sweep->diagonal[term] > least_independence * sweep->original[term];
}

static inline bool si_sweep_holds(const si_sweep *sweep, size_t term) {
  return sweep->diagonal[term] < 0;
}

/* Moves a term that is held out, or one that is admitted in. A run of moves in one direction is
 * quicker than moves that alternate. */
void si_sweep_term(si_sweep *sweep, unsigned term);
