/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Small linear systems. */
#pragma once

#include <complex.h>
#include <stddef.h>

/* Gaussian elimination with row pivoting on system[n][n + sides], which leaves the solutions in its
 * last columns. Returns the determinant; the solutions of a singular system are not finite. */
double complex si_solve(double complex *system, unsigned n, unsigned sides);
