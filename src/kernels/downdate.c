/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A -= V V', the half of the block recursion that no structure shortens: n^2 / 2 a frame. */
#include "kernels/functions.h"
#include "kernels/lanes.h"

SI_INLINE void subtract_rows(int rows, double *const to[ROWS], double *const v[ROWS],
                             const double *c, size_t columns) {
  for (ptrdiff_t t = 0; t < SI_TILE; t += TIMES) {
    double *at[ROWS];
    SI_UNROLL for (int r = 0; r < rows; r++) {
      at[r] = to[r] + t * SI_TILE;
    }
    sums s;
    sums_load(&s, TIMES, rows, at, SI_TILE);
    for (size_t k = 0; k < columns * SI_TILE; k += SI_TILE) {
      si_doubles negated[ROWS];
      SI_UNROLL for (int r = 0; r < rows; r++) {
        negated[r] = -load(v[r] + k);
      }
      sums_add(&s, TIMES, rows, negated, c + k + t, 1);
    }
    sums_store(&s, TIMES, rows, at, SI_TILE);
  }
}

void SI_KERNEL(si_subtract_panel)(const si_symmetric *a, const double *c, unsigned first,
                                  double *tiles, size_t stride) {
  for (unsigned row = first, rows; row < a->padded; row += rows * LANES) {
    rows = rows_to_take((a->padded - row) / LANES);
    double *to[ROWS];
    double *v[ROWS];
    locate_rows(to, ROWS, tiles, stride, row - first);
    locate_rows(v, ROWS, a->panel, SI_PANEL_STRIDE, row);
    WITH_ROWS(rows, subtract_rows, to, v, c, a->waiting);
  }
}

void SI_KERNEL(si_flush)(si_symmetric *a) {
  for (unsigned column = 0; column < a->padded; column += SI_TILE) {
    double *diagonal = si_symmetric_tile(a, column / SI_TILE, column / SI_TILE);
    SI_KERNEL(si_subtract_panel)(a, si_symmetric_panel(a, column), column, diagonal, SI_TILE_AREA);
  }
  a->waiting = 0;
}

void SI_KERNEL(si_append)(si_symmetric *a, const double *v, double scale) {
  const size_t column = (size_t)a->waiting++ * SI_TILE;
  for (size_t i = 0; i < a->padded; i += LANES)
    store(si_symmetric_panel(a, i) + column, scale * load(v + i));
}
