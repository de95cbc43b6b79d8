/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Operations on arrays that can be done in slices, and the sizes that a transform needs. */
#pragma once

#include <stddef.h>

enum {
  SI_FEWEST_BINS = 64, /* a square tile of the widest vectors */
  SI_SLICE = 16384,    /* elements that are worked on at one go: a spectrum of them fits a cache */
  SI_ENTRY_GAP = 8,    /* a cache line */
};

/* An operation on arrays that can be done in slices, first to last. */
typedef struct si_task si_task;
typedef void si_task_function(const si_task *task, size_t first, size_t end);
struct si_task {
  si_task_function *run;
  size_t length;
  double *out;
  const double *a, *b;
  double keep, scale; /* `out` is not read if `keep` is 0 */
  size_t bins;
  void *context;
  unsigned index;
};

/* A Hermitian matrix of spectra has only its entries i <= j, column by column. This gives where one
 * starts. The gap between them keeps the same bin of each out of one set of the cache. */
static inline size_t si_entry_at(size_t bins, size_t i, size_t j) {
  return (j * (j + 1) / 2 + i) * (2 * bins + SI_ENTRY_GAP);
}

/* A transform passes over its bins this many times, so its length is that many times the bins. */
static inline size_t si_transform_passes(size_t bins) {
  size_t passes = 1;
  for (; bins > SI_SLICE; bins /= 4)
    passes++;
  return passes;
}

/* Doubles in the tables that serve every transform of up to this many bins. */
static inline size_t si_node_roots(size_t bins) {
  return bins;
}

static inline size_t si_tile_roots(size_t bins) {
  return 4 * bins;
}
