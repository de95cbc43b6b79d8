/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The sparse rules of Yazdanpanah and Diniz (ICASSP 2017), as changes to one RLS step.
 *
 *   S-RLS    runs on F x, where F_jj is 1 if |w_j| > epsilon and a small floor otherwise.
 *   l0-RLS   uses w = H - (penalty / 2) P g, where H is least squares and g is the gradient of the
 *            Geman-McClure count: g_j = beta sign(w_j) / (1 + beta |w_j|)^2.
 *
 * Departures from the slides:
 * - F and g are taken at the previous w; the slides' w(k) in F is circular.
 * - The slides give no floor. Ours is 2^-5, with the sign of w_j.
 * - All targets share P, so a term is discarded only if it is small in all of them.
 * - The constant term is left alone, since its size depends on the signals' offsets.
 * - P g has no bound when P is large, as in silence or in small units, so the shift is limited.
 *
 * The arithmetic is in kernels/sparse.c. */
#pragma once

#include "engine/params.h"
#include "kernels/shape.h"

/* The share of one target's shift to apply. `cost` is what all of it would add to the weighted sum
 * of squared errors, and `variance` is the weighted noise's. */
double si_shift_share(const si_shape *shape, const si_params *params, const double *coefficients,
                      const double *shift, double cost, double variance);
