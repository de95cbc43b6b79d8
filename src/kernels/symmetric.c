/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "kernels/symmetric.h"

#include <string.h>

enum {
  /* Up to here the wait for a root costs more than a second multiply for each entry. */
  LARGEST_DOWNDATED_DIRECTLY = 32,
  /* Up to here A fits the first-level cache, where a pass costs less than correcting for V. */
  LARGEST_DOWNDATED_AT_ONCE = 96,
  /* Above it, this many single downdates wait: each costs every product 2n multiply-adds. */
  MOST_WAITING_ROWS = 16,
};

static size_t entry_count(const si_symmetric *a) {
  const size_t tiles = a->padded / SI_TILE;
  return tiles * (tiles + 1) / 2 * SI_TILE_AREA;
}

static double *entry(const si_symmetric *a, size_t row, size_t column) {
  return si_symmetric_tile(a, row / SI_TILE, column / SI_TILE) + column % SI_TILE * SI_TILE +
         row % SI_TILE;
}

static double stored(const si_symmetric *a, unsigned row, unsigned column) {
  return row >= column ? *entry(a, row, column) : *entry(a, column, row);
}

void si_symmetric_place(si_symmetric *a, const si_kernels *kernels, unsigned size,
                        si_arena *arena) {
  *a = (si_symmetric){.kernels = kernels, .size = size, .padded = si_round_up(size, SI_TILE)};
  a->tiles = si_arena_take(arena, entry_count(a), sizeof(double));
  a->panel = si_arena_take(arena, (size_t)a->padded / SI_TILE * SI_PANEL_STRIDE, sizeof(double));
  a->scratch = si_arena_take(arena, si_product_scratch(a->padded), sizeof(double));
}

void si_symmetric_clear(si_symmetric *a) {
  memset(a->tiles, 0, entry_count(a) * sizeof(double));
  a->waiting = 0;
}

void si_symmetric_archive(si_symmetric *a, si_archive *archive) {
  si_archive_reals(archive, a->tiles, entry_count(a));
  si_archive_count(archive, &a->waiting, SI_BLOCK);
  for (size_t row = 0; row < a->padded; row += SI_TILE)
    si_archive_reals(archive, si_symmetric_panel(a, row), (size_t)a->waiting * SI_TILE);
}

double si_symmetric_get(const si_symmetric *a, unsigned row, unsigned column) {
  const double *v_row = si_symmetric_panel(a, row);
  const double *v_column = si_symmetric_panel(a, column);
  double value = stored(a, row, column);
  for (size_t k = 0; k < a->waiting; k++)
    value -= v_row[k * SI_TILE] * v_column[k * SI_TILE];
  for (size_t k = 0; k < a->waiting && a->is_complex; k++)
    value -= si_turn_sign(row) * si_symmetric_panel(a, row ^ 1)[k * SI_TILE] *
             si_turn_sign(column) * si_symmetric_panel(a, column ^ 1)[k * SI_TILE];
  return value;
}

void si_symmetric_set(si_symmetric *a, unsigned row, unsigned column, double value) {
  if (row / SI_TILE >= column / SI_TILE)
    *entry(a, row, column) = value;
  if (column / SI_TILE >= row / SI_TILE)
    *entry(a, column, row) = value;
}

void si_symmetric_column(const si_symmetric *a, unsigned column, double *out) {
  for (unsigned row = 0; row < a->padded; row++)
    out[row] = stored(a, row, column);
  a->kernels->subtract_waiting(a, column, out);
}

void si_symmetric_defer(si_symmetric *a, const double *v, double scale) {
  if (a->waiting == SI_BLOCK && !a->borrowed)
    si_symmetric_flush(a);
  a->kernels->append(a, v, scale);
}

void si_symmetric_downdate(si_symmetric *a, const double *v, double weight) {
  if (a->size <= LARGEST_DOWNDATED_DIRECTLY && !a->waiting && !a->borrowed && !a->is_complex) {
    a->kernels->downdate(a, v, weight);
    return;
  }
  si_symmetric_defer(a, v, sqrt(weight));
  if (!a->borrowed && (a->size <= LARGEST_DOWNDATED_AT_ONCE || a->waiting >= MOST_WAITING_ROWS))
    si_symmetric_flush(a);
}

void si_symmetric_flush(si_symmetric *a) {
  if (a->waiting)
    a->kernels->flush(a);
}

void si_symmetric_scale(si_symmetric *a, double factor) {
  si_symmetric_flush(a);
  const size_t count = entry_count(a);
  for (size_t i = 0; i < count; i++)
    a->tiles[i] *= factor;
}

void si_symmetric_blend(si_symmetric *sum, double a, const si_symmetric *x, double b,
                        const si_symmetric *y) {
  const size_t count = entry_count(sum);
  for (size_t i = 0; i < count; i++)
    sum->tiles[i] = a * x->tiles[i] + b * y->tiles[i];
  sum->waiting = 0;
}

void si_symmetric_extract(si_symmetric *part, double factor, si_symmetric *whole,
                          const unsigned *rows, unsigned count) {
  part->size = count;
  part->padded = si_round_up(count, SI_TILE);
  si_symmetric_clear(part);
  si_symmetric_flush(whole);
  for (unsigned j = 0; j < count; j++)
    for (unsigned i = j; i < count; i++)
      si_symmetric_set(part, i, j, factor * *entry(whole, rows[i], rows[j]));
}
