/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A symmetric matrix whose rank-one downdates are deferred: it stands for A - V V'.
 *
 * A downdate alone would stream A through the cache for one multiply-add an entry. Up to SI_BLOCK
 * of them wait as columns of V instead, and are applied in one pass. Only the lower triangle of A
 * is stored, which also keeps it exactly symmetric. */
#pragma once

#include "kernels/shape.h"
#include "util/arena.h"

typedef struct si_kernels si_kernels;

enum {
  SI_TILE_AREA = SI_TILE * SI_TILE,
  /* Columns of V: a block, a tile that kernels may overrun, and one to break cache aliasing. */
  SI_PANEL_STRIDE = (SI_BLOCK + SI_TILE + 1) * SI_TILE,
};

typedef struct {
  const si_kernels *kernels;
  unsigned size;    /* rows in use */
  unsigned padded;  /* size, rounded up to whole tiles */
  unsigned waiting; /* columns of V */
  double *tiles;    /* A: tile columns from the diagonal down, each tile column-major */
  double *panel;    /* V: [tile][column][SI_TILE] */
  double *scratch;  /* for the block product */
} si_symmetric;

/* The tile whose rows start at SI_TILE * row and whose columns at SI_TILE * column <= that. */
static inline double *si_symmetric_tile(const si_symmetric *a, size_t row, size_t column) {
  const size_t tiles = a->padded / SI_TILE;
  return a->tiles + (column * tiles - column * (column + 1) / 2 + row) * SI_TILE_AREA;
}

/* Entry `row` of V's first column. Its other columns follow SI_TILE apart. */
static inline double *si_symmetric_panel(const si_symmetric *a, size_t row) {
  return a->panel + row / SI_TILE * SI_PANEL_STRIDE + row % SI_TILE;
}

void si_symmetric_place(si_symmetric *a, const si_kernels *kernels, unsigned size, si_arena *arena);
void si_symmetric_clear(si_symmetric *a);

double si_symmetric_get(const si_symmetric *a, unsigned row, unsigned column);

/* Sets both mirror entries of A. It leaves V alone, so flush first unless V's row is zero. */
void si_symmetric_set(si_symmetric *a, unsigned row, unsigned column, double value);

/* out[padded] = one column of the matrix. */
void si_symmetric_column(const si_symmetric *a, unsigned column, double *out);

/* out[i] = the matrix times vectors[i], for `count` vectors that lie `padded` apart. */
void si_symmetric_multiply(const si_symmetric *a, const double *vectors, unsigned count,
                           double *out);

/* Subtracts (scale v)(scale v)'. */
void si_symmetric_downdate(si_symmetric *a, const double *v, double scale);

/* Applies the waiting downdates to A. */
void si_symmetric_flush(si_symmetric *a);

void si_symmetric_scale(si_symmetric *a, double factor);

/* sum = a x + b y, for matrices of one size with no downdates waiting. `sum` may be one of them. */
void si_symmetric_blend(si_symmetric *sum, double a, const si_symmetric *x, double b,
                        const si_symmetric *y);

/* part = factor times the given rows and columns of `whole`, in rising order. `part` takes their
 * count as its size, and must have been placed with at least that. */
void si_symmetric_extract(si_symmetric *part, double factor, si_symmetric *whole,
                          const unsigned *rows, unsigned count);
