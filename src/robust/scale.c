/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "robust/scale.h"

#include <string.h>

/* The lower quartile of chi-squared with one degree of freedom. */
#define QUARTILE_OF_SQUARES 0.1015

/* Hoare's selection. */
double si_order_statistic(double *values, size_t count, size_t rank) {
  const ptrdiff_t wanted = (ptrdiff_t)rank;
  for (ptrdiff_t left = 0, right = (ptrdiff_t)count - 1; left < right;) {
    const double pivot = values[wanted];
    ptrdiff_t low = left, high = right;
    while (low <= high) {
      while (values[low] < pivot)
        low++;
      while (pivot < values[high])
        high--;
      if (low <= high) {
        const double held = values[low];
        values[low++] = values[high];
        values[high--] = held;
      }
    }
    left = high < wanted ? low : left;
    right = wanted < low ? high : right;
  }
  return values[wanted];
}

double si_robust_variance(const si_kernels *kernels, const double *squares, size_t count,
                          size_t fitted, double least, double *scratch) {
  size_t kept;
  double sum = kernels->sum_within(squares, count, SI_TRIM_LIMIT * least, &kept);
  if (kept < count) {
    const size_t rank = fitted + (count - fitted) / 4;
    const double quartile =
        count <= SI_FEW_VALUES
            ? kernels->select(squares, count, rank)
            : si_order_statistic(memcpy(scratch, squares, count * sizeof(double)), count, rank);
    sum = kernels->sum_within(
        squares, count, SI_TRIM_LIMIT * si_greater(quartile / QUARTILE_OF_SQUARES, least), &kept);
  }
  return sum / (double)(kept > fitted ? kept - fitted : 1);
}
