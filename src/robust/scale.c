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

/* Returns how many squares are within the limit, and adds them up. */
static size_t sum_within(const double *squares, size_t count, double limit, double *sum) {
  size_t kept = 0;
  *sum = 0;
  for (size_t i = 0; i < count; i++) {
    *sum += squares[i] <= limit ? squares[i] : 0;
    kept += squares[i] <= limit;
  }
  return kept;
}

double si_robust_variance(const double *squares, size_t count, size_t fitted, double least,
                          double *scratch) {
  double sum;
  size_t kept = sum_within(squares, count, SI_TRIM_LIMIT * least, &sum);
  if (kept < count) {
    memcpy(scratch, squares, count * sizeof(double));
    const double rough =
        si_order_statistic(scratch, count, fitted + (count - fitted) / 4) / QUARTILE_OF_SQUARES;
    if (rough > least)
      kept = sum_within(squares, count, SI_TRIM_LIMIT * rough, &sum);
  }
  return sum / (double)(kept > fitted ? kept - fitted : 1);
}
