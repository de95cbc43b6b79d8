/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "util/solve.h"

static double complex pivot(double complex *system, size_t n, size_t width, size_t column) {
  size_t best = column;
  for (size_t row = column + 1; row < n; row++)
    if (cabs(system[row * width + column]) > cabs(system[best * width + column]))
      best = row;
  for (size_t k = column; k < width; k++) {
    const double complex held = system[best * width + k];
    system[best * width + k] = system[column * width + k];
    system[column * width + k] = held;
  }
  return best == column ? system[column * width + column] : -system[column * width + column];
}

double complex si_solve(double complex *system, unsigned n, unsigned sides) {
  const size_t width = (size_t)n + sides;
  double complex determinant = 1;
  for (size_t column = 0; column < n; column++) {
    determinant = determinant == 0 ? 0 : determinant * pivot(system, n, width, column);
    double complex *own = system + column * width;
    for (size_t k = column + 1; k < width; k++)
      own[k] /= own[column];
    for (size_t row = 0; row < n; row++)
      for (size_t k = column + 1; row != column && k < width; k++)
        system[row * width + k] -= system[row * width + column] * own[k];
  }
  return determinant;
}
