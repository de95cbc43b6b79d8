/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The long engine's arithmetic, as one table of functions for each instruction set.
 *
 * A spectrum of N bins is N real parts and then N imaginary parts. It replaces 2N reals in place,
 * and products of spectra are convolutions modulo z^2N + 1. The order of the bins is private. */
#pragma once

#include "util/isa.h"

enum {
  SI_FEWEST_BINS = 64, /* a square tile of the widest vectors */
  SI_SLICE = 16384,    /* elements that are worked on at one go: a spectrum of them fits a cache */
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

typedef struct {
  void (*tabulate)(double *node_roots, double *tile_roots, size_t bins);
  /* Of `out`, with the two tables as a and b. The two in turn multiply by the bins. */
  si_task_function *forward, *inverse;
  si_task_function *combine; /* out = keep out + scale a; `a` may be NULL for zeros */
  si_task_function *dot;     /* *out += scale a'b */
  /* On spectra: out = keep out + scale a b, with b as it is, conjugated, or only its real part. */
  si_task_function *convolve, *correlate, *weigh;
  /* out[k] -= the sum of taps[j] x[k - j], for k below `count`. It may compute up to 7 more. */
  void (*subtract_filtered)(double *out, const double *x, unsigned count, const double *taps,
                            unsigned length);
} si_long_kernels;

SI_DECLARE_KERNELS(si_long_kernels, si_long_kernels);
