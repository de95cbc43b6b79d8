/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Operations on the tiled symmetric matrix of tiles.h. */
#pragma once

#include "kernels/kernels.h"
#include "util/archive.h"
#include "util/arena.h"

/* A real one. Set is_complex afterwards. */
void si_symmetric_place(si_symmetric *a, const si_kernels *kernels, unsigned size, si_arena *arena);
void si_symmetric_clear(si_symmetric *a);
void si_symmetric_archive(si_symmetric *a, si_archive *archive);

double si_symmetric_get(const si_symmetric *a, unsigned row, unsigned column);

/* Sets both mirror entries of A. It leaves V alone, so flush first unless V's row is zero. */
void si_symmetric_set(si_symmetric *a, unsigned row, unsigned column, double value);

/* out[padded] = one column of the matrix. */
void si_symmetric_column(const si_symmetric *a, unsigned column, double *out);

/* out[i] = the matrix times vectors[i], for `count` vectors that lie `padded` apart. Returns
 * vectors[0]' out[0]. */
static inline double si_symmetric_multiply(const si_symmetric *a, const double *vectors,
                                           unsigned count, double *out) {
  return a->kernels->multiply(a, vectors, count, out);
}

/* Subtracts weight v v'. */
void si_symmetric_downdate(si_symmetric *a, const double *v, double weight);

/* Subtracts (scale v)(scale v)' from a matrix that is seldom read: the downdates wait until the
 * panel is full. */
void si_symmetric_defer(si_symmetric *a, const double *v, double scale);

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
