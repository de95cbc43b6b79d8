/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A symmetric matrix whose rank-one downdates are deferred: it stands for A - V V'.
 *
 * A downdate alone would stream A through the cache for one multiply-add an entry. Up to SI_BLOCK
 * of them wait as columns of V instead, and are applied in one pass. Only the lower triangle of A
 * is stored, which also keeps it exactly symmetric.
 *
 * A complex matrix (shape.h) stands for A - V V' - J V (J V)'. */
#pragma once

#include "kernels/shape.h"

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
  bool borrowed;    /* A belongs to another matrix, so downdates only ever wait */
  bool is_complex;
  double *tiles;   /* A: tile columns from the diagonal down, each tile column-major */
  double *panel;   /* V: [tile][column][SI_TILE] */
  double *scratch; /* for the block product */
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
