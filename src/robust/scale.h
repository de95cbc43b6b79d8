/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A variance that outliers do not raise: the mean of the squares, trimmed at 9 times the variance
 * that their lower quartile implies. It stands up to half of them being outliers with ease, and
 * breaks down at three quarters. */
#pragma once

#include "kernels/kernels.h"

/* Three deviations, squared. From here a scale is trimmed, and a weight falls. */
#define SI_TRIM_LIMIT 9.0

/* Scales and squares within these can be multiplied and divided by each other. */
#define SI_SMALLEST_SCALE 1e-150
#define SI_LARGEST_SQUARE 1e150

/* The span of whatever should be slow beside the fit of n terms, and quick beside a stream. */
static inline unsigned si_window_frames(unsigned terms) {
  const unsigned least = 1024, per_term = 32;
  return si_max(least, per_term * terms);
}

/* The value with `rank` smaller ones before it. Reorders the values. */
double si_order_statistic(double *values, size_t count, size_t rank);

/* `fitted` degrees of freedom, fewer than `count`, have been used up. Squares are never trimmed
 * below 9 times `least`. The squares are read on to a whole tile. `scratch` has room for them, and
 * may be NULL for up to SI_FEW_VALUES. */
double si_robust_variance(const si_kernels *kernels, const double *squares, size_t count,
                          size_t fitted, double least, double *scratch);

/* from^(1 - share) to^share, for a small share. */
static inline double si_geometric_step(double from, double to, double share) {
  const double ratio = to / from;
  /* This is the logarithm to 2% where steady noise keeps the ratio, at a tenth of its cost. */
  if (ratio > 0.5 && ratio < 2)
    return from * (1 + share * 2 * (ratio - 1) / (ratio + 1));
  return from * pow(ratio, share);
}
