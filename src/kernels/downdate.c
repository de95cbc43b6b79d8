/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A -= V V', the half of the block recursion that no structure shortens: n^2 / 2 a frame. */
#include "kernels/functions.h"
#include "kernels/lanes.h"

typedef enum {
  PLAIN,   /* subtracts V c */
  TURNED,  /* J V c */
  TWINNED, /* for c = V', both that and its twin */
} subtraction;

SI_INLINE void halve(sums *s, int rows) {
  SI_UNROLL for (int t = 0; t < TIMES; t++) {
    SI_UNROLL for (int r = 0; r < rows; r++) {
      s->sum[t][r] /= 2;
    }
  }
}

SI_INLINE void add_twins(sums *s, int rows) {
  SI_UNROLL for (int t = 0; t < TIMES; t += 2) {
    SI_UNROLL for (int r = 0; r < rows; r++) {
      add_twin(&s->sum[t][r], &s->sum[t + 1][r]);
    }
  }
}

SI_INLINE void subtract_rows(int rows, subtraction kind, double *const to[ROWS],
                             double *const v[ROWS], const double *c, size_t columns) {
  for (ptrdiff_t t = 0; t < SI_TILE; t += TIMES) {
    double *at[ROWS];
    SI_UNROLL for (int r = 0; r < rows; r++) {
      at[r] = to[r] + t * SI_TILE;
    }
    sums s;
    sums_load(&s, TIMES, rows, at, SI_TILE);
    if (kind == TWINNED)
      halve(&s, rows);
    for (size_t k = 0; k < columns * SI_TILE; k += SI_TILE) {
      si_doubles negated[ROWS];
      SI_UNROLL for (int r = 0; r < rows; r++) {
        negated[r] = -load_turned(kind == TURNED, v[r] + k);
      }
      sums_add(&s, TIMES, rows, negated, c + k + t, 1);
    }
    if (kind == TWINNED)
      add_twins(&s, rows);
    sums_store(&s, TIMES, rows, at, SI_TILE);
  }
}

/* From a column of tiles that lie `stride` apart and start at V's row `first`. */
SI_INLINE void subtract(subtraction kind, const si_symmetric *a, const double *c, unsigned first,
                        double *tiles, size_t stride) {
  for (unsigned row = first, rows; row < a->padded; row += rows * LANES) {
    rows = rows_to_take((a->padded - row) / LANES);
    double *to[ROWS];
    double *v[ROWS];
    locate_rows(to, ROWS, tiles, stride, row - first);
    locate_rows(v, ROWS, a->panel, SI_PANEL_STRIDE, row);
    WITH_ROWS(rows, subtract_rows, kind, to, v, c, a->waiting);
  }
}

SI_APART void subtract_plain(const si_symmetric *a, const double *c, unsigned first, double *tiles,
                             size_t stride) {
  subtract(PLAIN, a, c, first, tiles, stride);
}

void SI_KERNEL(si_subtract_panel)(const si_symmetric *a, const double *c, bool turned,
                                  double *columns) {
  if (turned)
    subtract(TURNED, a, c, 0, columns, SI_PANEL_STRIDE);
  else
    subtract_plain(a, c, 0, columns, SI_PANEL_STRIDE);
}

void SI_KERNEL(si_flush)(si_symmetric *a) {
  for (unsigned column = 0; column < a->padded; column += SI_TILE) {
    double *diagonal = si_symmetric_tile(a, column / SI_TILE, column / SI_TILE);
    if (a->is_complex)
      subtract(TWINNED, a, si_symmetric_panel(a, column), column, diagonal, SI_TILE_AREA);
    else
      subtract_plain(a, si_symmetric_panel(a, column), column, diagonal, SI_TILE_AREA);
  }
  a->waiting = 0;
}

/* The weight comes last, which keeps A symmetric to the bit, and needs no root of it. */
void SI_KERNEL(si_downdate)(si_symmetric *a, const double *v, double weight) {
  const size_t padded = a->padded;
  double *tile = a->tiles;
  for (size_t column = 0; column < padded; column += SI_TILE) {
    double factors[SI_TILE];
    SI_UNROLL for (size_t j = 0; j < SI_TILE; j++) {
      factors[j] = v[column + j];
    }
    for (size_t row = column; row < padded; row += LANES) {
      const si_doubles entries = load(v + row);
      SI_UNROLL for (size_t j = 0; j < SI_TILE; j++) {
        double *at = tile + j * SI_TILE + row % SI_TILE;
        store(at, load(at) - entries * factors[j] * weight);
      }
      tile += (row + LANES) % SI_TILE ? 0 : SI_TILE_AREA;
    }
  }
}

void SI_KERNEL(si_append)(si_symmetric *a, const double *v, double scale) {
  const size_t column = (size_t)a->waiting++ * SI_TILE;
  for (size_t i = 0; i < a->padded; i += LANES)
    store(si_symmetric_panel(a, i) + column, scale * load(v + i));
}
