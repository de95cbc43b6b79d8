/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The rows of a log, or of an excerpt, as columns of regressors and targets, with room for what an
 * E step finds about them. */
#pragma once

#include "jmls/chain.h"
#include "jmls/snapshot.h"
#include "sysident-log.h"

typedef struct si_table si_table;

/* See densities.c. */
typedef struct {
  double (*densities)(si_table *table, const si_mixture *mixture, double outlier_cost);
  double (*weigh)(si_table *table, unsigned mode, double *weights);
} si_table_kernels;

SI_DECLARE_KERNELS(si_table_kernels, si_table_kernels);

struct si_table {
  const si_table_kernels *kernels;
  si_snapshot snapshot;
  double *complete; /* [row]: 1 if it has all its values, else 0 */
  double *usable;   /* [row]: and no outlier is among its regressors */
  double rows;      /* that are usable */
  double *origin;   /* [column]: subtracted from it, if there is a constant term */
  si_chain chain;
  double *outlier; /* [row]: the outliers' part in each of the chain's likelihoods */
  double *cost;    /* [row]: minus the log of the factor taken out of those */
};

/* `sizes` has the most rows as its capacity. */
void si_table_place(si_table *table, const si_window *sizes, unsigned modes, sysident_isa isa,
                    si_arena *arena);

void si_table_fill(si_table *table, const sysident_layout *layout, const sysident_log *log);

/* Copies `blocks` runs of rows: half of them evenly spread, and if `worst` the others where the
 * whole table's latest E step fitted worst. */
void si_table_excerpt(si_table *excerpt, si_table *whole, unsigned rows, bool worst);

/* After an E step. */
bool si_table_is_outlier(const si_table *table, size_t row);

/* Makes every complete row usable. */
void si_table_use_all(si_table *table);

/* After an E step: sets aside the rows that have an outlier among their `lags` past targets, and
 * returns how many. Without `runs` only the first outlier of a run counts, as it may be a mode. */
size_t si_table_skip_aftermath(si_table *table, unsigned lags, bool runs);

static inline const double *si_table_smoothed(const si_table *table, unsigned mode) {
  return table->chain.smoothed + mode * table->chain.stride;
}
