/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "regimes/table.h"

/* A larger value is taken as missing, since its square must leave room for sums. */
#define LARGEST_VALUE 1e70
/* An excerpt is made of this many runs of rows. */
#define BLOCKS 32

void si_table_place(si_table *table, const si_window *sizes, unsigned modes, sysident_isa isa,
                    si_arena *arena) {
  table->kernels = SI_PICK_KERNELS(si_table_kernels, isa);
  table->snapshot.kernels = SI_PICK_KERNELS(si_em_kernels, isa);
  si_snapshot_place(&table->snapshot, sizes, 0, arena);
  const size_t stride = table->snapshot.sample.stride;
  table->chain.kernels = SI_PICK_KERNELS(si_chain_kernels, isa);
  si_chain_place(&table->chain, modes, stride, arena);
  double **arrays[] = {&table->complete, &table->usable, &table->outlier, &table->cost};
  for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
    *arrays[i] = si_arena_take(arena, stride, sizeof(double));
  table->origin = si_arena_take(arena, sizes->regressors + sizes->targets, sizeof(double));
}

static size_t width_of(const si_table *table) {
  return table->snapshot.sample.regressors + table->snapshot.sample.targets;
}

static double *column_of(const si_table *table, size_t column) {
  return table->snapshot.sample.columns + column * table->snapshot.sample.stride;
}

static void fill_column(si_table *table, double *column, sysident_term term,
                        const sysident_log *log) {
  for (size_t row = 0, unbroken = 0; row < log->rows; row++) {
    unbroken = term.lag && log->times && isnan(log->times[row]) ? row + 1 : unbroken;
    column[row] = term.kind == SYSIDENT_TERM_CONSTANT ? 1
                  : row < unbroken + term.lag
                      ? NAN
                      : log->values[(row - term.lag) * log->channels + term.channel];
    if (!(fabs(column[row]) < LARGEST_VALUE))
      table->complete[row] = 0;
  }
}

/* Rows that are not complete get the values of one that is, so that all sums stay finite. */
static void cover_holes(const si_table *table, double *column, size_t rows) {
  size_t source = 0;
  while (!table->complete[source])
    source++;
  for (size_t row = 0; row < rows; row++) {
    source = table->complete[row] ? row : source;
    column[row] = column[source];
  }
}

static void centre(si_table *table, size_t column) {
  const double origin = table->origin[column] = si_snapshot_spread(&table->snapshot, column).median;
  double *values = column_of(table, column);
  for (size_t row = 0; row < table->chain.frames; row++)
    values[row] -= origin;
}

void si_table_fill(si_table *table, const sysident_layout *layout, const sysident_log *log) {
  si_sample *sample = &table->snapshot.sample;
  const unsigned n = sample->regressors;
  table->chain.frames = sample->frames = (unsigned)log->rows;
  for (size_t row = 0; row < log->rows; row++)
    table->complete[row] = 1;
  for (unsigned c = 0; c < width_of(table); c++)
    fill_column(
        table, column_of(table, c),
        c < n ? sysident_layout_regressor(layout, c) : sysident_layout_target(layout, c - n), log);
  si_table_use_all(table);
  if (table->rows == 0)
    return;
  for (unsigned c = 0; c < width_of(table); c++) {
    cover_holes(table, column_of(table, c), log->rows);
    if (layout->intercept && c != n - 1)
      centre(table, c);
  }
  table->snapshot.intercept_only = layout->intercept && n == 1;
  si_snapshot_survey(&table->snapshot);
}

/* Ranks the blocks that have usable rows; a block is taken if its rank is infinite. */
static void choose_blocks(const si_table *whole, size_t length, bool worst, double *ranks) {
  const size_t count = whole->chain.frames / length, spread = worst ? BLOCKS / 2 : BLOCKS;
  const double step = whole->rows / (double)spread;
  double passed = 0, due = 0.5 * step;
  size_t taken = 0;
  for (size_t block = 0; block < count; block++) {
    const double rows = si_total(whole->usable + block * length, length);
    ranks[block] =
        worst && rows > 0 ? si_total(whole->cost + block * length, length) / rows : -LARGEST_VALUE;
    passed += rows;
    if (passed >= due && taken < spread) {
      ranks[block] = INFINITY;
      due += step;
      taken++;
    }
  }
  for (; taken < BLOCKS; taken++) {
    size_t next = 0;
    for (size_t block = 0; block < count; block++)
      if (ranks[next] == INFINITY || (ranks[block] > ranks[next] && ranks[block] < INFINITY))
        next = block;
    ranks[next] = INFINITY;
  }
}

void si_table_excerpt(si_table *excerpt, si_table *whole, unsigned rows, bool worst) {
  const size_t length = rows / BLOCKS, bytes = length * sizeof(double);
  double *ranks = whole->chain.scaling; /* unused between E steps */
  choose_blocks(whole, length, worst, ranks);
  size_t filled = 0;
  for (size_t block = 0; block < whole->chain.frames / length; block++) {
    if (ranks[block] < INFINITY)
      continue;
    for (size_t c = 0; c < width_of(whole); c++)
      memcpy(column_of(excerpt, c) + filled, column_of(whole, c) + block * length, bytes);
    memcpy(excerpt->usable + filled, whole->usable + block * length, bytes);
    filled += length;
  }
  excerpt->chain.frames = excerpt->snapshot.sample.frames = (unsigned)filled;
  excerpt->rows = si_total(excerpt->usable, filled);
  const size_t target_bytes = whole->snapshot.sample.targets * sizeof(double);
  memcpy(excerpt->snapshot.floor, whole->snapshot.floor, target_bytes);
  memcpy(excerpt->snapshot.scale, whole->snapshot.scale, target_bytes);
}

bool si_table_is_outlier(const si_table *table, size_t row) {
  double chance = 0;
  for (unsigned k = 0; k < table->chain.count; k++)
    chance += si_table_smoothed(table, k)[row] * table->outlier[row] /
              table->chain.likelihood[k * table->chain.stride + row];
  return table->usable[row] && chance > 0.5;
}

void si_table_use_all(si_table *table) {
  memcpy(table->usable, table->complete, table->chain.frames * sizeof(double));
  table->rows = si_total(table->usable, table->chain.frames);
}

size_t si_table_skip_aftermath(si_table *table, unsigned lags, bool runs) {
  size_t skipped = 0;
  bool previous = false;
  for (size_t row = 0, left = 0; row < table->chain.frames && lags > 0; row++) {
    const bool outlier = si_table_is_outlier(table, row);
    if (left > 0) {
      skipped += table->usable[row] > 0;
      table->usable[row] = 0;
      left--;
    }
    left = outlier && (runs || !previous) ? lags : left;
    previous = outlier;
  }
  table->rows -= (double)skipped;
  return skipped;
}
