/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The long engine's arithmetic, as one table of functions for each instruction set.
 *
 * A spectrum of N bins is N real parts and then N imaginary parts. It replaces 2N reals in place,
 * and products of spectra are convolutions modulo z^2N + 1. The order of the bins is private. */
#pragma once

#include "long/task.h"
#include "util/isa.h"

typedef struct {
  void (*tabulate)(double *node_roots, double *tile_roots, size_t bins);
  /* Of `out`, with the two tables as a and b. The two in turn multiply by the bins. */
  si_task_function *forward, *inverse;
  si_task_function *combine; /* out = keep out + scale a; `a` may be NULL for zeros */
  si_task_function *dot;     /* *out += scale a'b */
  /* On spectra: out = keep out + scale a b, with b as it is, conjugated, or only its real part. */
  si_task_function *convolve, *correlate, *weigh;
  /* Bin by bin, out = (a + diag b)^-1, for Hermitian matrices of `index` rows. */
  si_task_function *invert;
  /* out[k] -= the sum of taps[j] x[k - j], for k below `count`. It may compute up to 7 more. */
  void (*subtract_filtered)(double *out, const double *x, unsigned count, const double *taps,
                            unsigned length);
} si_long_kernels;

SI_DECLARE_KERNELS(si_long_kernels, si_long_kernels);
