/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Small linear systems, and the memory of this folder's calls. */
#pragma once

#include "sysident-base.h"

#include <complex.h>

/* Gaussian elimination with row pivoting on system[n][n + sides], which leaves the solutions in its
 * last columns. Returns the determinant; the solutions of a singular system are not finite. */
double complex si_solve(double complex *system, unsigned n, unsigned sides);

/* Zeroed room for `count` items. NULL, with the error, if there is none or it passes the limit. */
void *si_log_memory(uint64_t count, size_t item_size, sysident_error *error);
