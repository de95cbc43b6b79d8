/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A sweep on term k, with column c and pivot d = c_k > 0, is
 *
 *   A_ij -= c_i c_j / d,   A_ik = c_i / d,   A_kk = -1 / d.
 *
 * Clearing row and column k and setting c_k = -1 turns all three into the first, so a sweep is a
 * downdate that can wait with the others. The sweep that undoes it is the same step on -A. */
#include "prune/sweep.h"

#include "kernels/kernels.h"

void si_sweep_place(si_sweep *sweep, const si_kernels *kernels, unsigned size, si_arena *arena) {
  si_symmetric_place(&sweep->stored, kernels, size, arena);
  const size_t padded = sweep->stored.padded;
  sweep->diagonal = si_arena_take(arena, padded, sizeof(double));
  sweep->side = si_arena_take(arena, padded, sizeof(double));
  sweep->original = si_arena_take(arena, padded, sizeof(double));
  sweep->column = si_arena_take(arena, padded, sizeof(double));
}

void si_sweep_start(si_sweep *sweep) {
  sweep->sign = 1;
  for (unsigned j = 0; j < sweep->stored.size; j++)
    sweep->original[j] = sweep->diagonal[j] = si_symmetric_get(&sweep->stored, j, j);
}

/* Reads a column and clears it, with its row. */
static void take_column(si_symmetric *a, size_t term, double *restrict column) {
  const size_t own_tile = term / SI_TILE;
  const size_t within = term % SI_TILE;
  for (size_t t = own_tile; t < a->padded / SI_TILE; t++) {
    double *entries = si_symmetric_tile(a, t, own_tile) + within * SI_TILE;
    for (size_t i = 0; i < SI_TILE; i++) {
      column[t * SI_TILE + i] = entries[i];
      entries[i] = 0;
    }
  }
  for (size_t t = 0; t <= own_tile; t++) {
    double *entries = si_symmetric_tile(a, own_tile, t) + within;
    for (size_t i = 0; i < SI_TILE; i++) {
      if (t < own_tile)
        column[t * SI_TILE + i] = entries[i * SI_TILE];
      entries[i * SI_TILE] = 0;
    }
  }
  double *waiting = si_symmetric_panel(a, term);
  a->kernels->subtract_waiting(a, term, column);
  for (size_t k = 0; k < a->waiting; k++)
    waiting[k * SI_TILE] = 0;
}

void si_sweep_term(si_sweep *sweep, unsigned term) {
  si_symmetric *a = &sweep->stored;
  double *restrict diagonal = sweep->diagonal;
  double *restrict side = sweep->side;
  double *restrict column = sweep->column;
  if (diagonal[term] * sweep->sign < 0) {
    si_symmetric_scale(a, -1);
    sweep->sign = -sweep->sign;
  }
  if (a->waiting == SI_BLOCK)
    si_symmetric_flush(a);

  const double reciprocal = 1 / diagonal[term];
  const double step = sweep->sign * reciprocal * side[term];
  take_column(a, term, column);
  column[term] = -1;
  diagonal[term] = side[term] = 0;
  for (size_t j = 0; j < a->padded; j++) {
    diagonal[j] -= reciprocal * column[j] * column[j];
    side[j] -= step * column[j];
  }
  a->kernels->append(a, column, sqrt(fabs(reciprocal)));
  sweep->sweeps++;
}
