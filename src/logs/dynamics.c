/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The gains and poles of y = B u + A y, with D(z) = I - sum of A_k z^-k:
 *
 *   gain = D(1)^-1 B(1)        poles: the roots of det(z^n D(z))
 *
 * That determinant is a monic polynomial, so its roots are found from its values alone, by the
 * Weierstrass (Durand-Kerner) iteration. */
#include "logs/solve.h"
#include "sysident-log.h"

#include <math.h>
#include <stdlib.h>

enum {
  MOST_SWEEPS = 200
};

#define CONVERGED 1e-13
#define START_ANGLE                                                                                \
  0.4 /* keeps the first guesses off the real axis, which they could not leave                     \
       */

/* Fills the first `targets` columns of system[targets][width] with z^n D(z). */
static void denominator(const sysident_layout *layout, const double *coefficients, double complex z,
                        double complex *system, size_t width) {
  const size_t n = layout->outputs.count, regressors = sysident_layout_regressors(layout);
  for (size_t i = 0; i < n; i++) {
    const double *a = coefficients + i * regressors + (size_t)layout->inputs.count * layout->taps;
    for (size_t j = 0; j < n; j++) {
      double complex value = i == j;
      for (unsigned lag = 0; lag < layout->feedback; lag++)
        value = value * z - *a++;
      system[i * width + j] = value;
    }
  }
}

sysident_status sysident_gains(const sysident_layout *layout, const double *coefficients,
                               double *gains, sysident_error *error) {
  const size_t n = layout->outputs.count, inputs = layout->inputs.count, width = n + inputs;
  const size_t regressors = sysident_layout_regressors(layout);
  double complex *system = si_log_memory(n * width, sizeof *system, error);
  if (!system)
    return SYSIDENT_ERROR_MEMORY;
  denominator(layout, coefficients, 1, system, width);
  for (size_t i = 0; i < n; i++)
    for (size_t term = 0; term < inputs * layout->taps; term++)
      system[i * width + n + term / layout->taps] += coefficients[i * regressors + term];
  si_solve(system, n, inputs);
  for (size_t i = 0; i < n * inputs; i++)
    gains[i] = creal(system[i / inputs * width + n + i % inputs]);
  free(system);
  return SYSIDENT_OK;
}

/* Returns the longest step. */
static double sweep(const sysident_layout *layout, const double *coefficients,
                    double complex *poles, size_t count, double complex *system) {
  double longest = 0;
  for (size_t i = 0; i < count; i++) {
    denominator(layout, coefficients, poles[i], system, layout->outputs.count);
    double complex step = si_solve(system, layout->outputs.count, 0);
    for (size_t j = 0; j < count; j++)
      step /= j == i ? 1 : poles[i] - poles[j];
    if (isfinite(cabs(step))) {
      poles[i] -= step;
      longest = fmax(longest, cabs(step));
    }
  }
  return longest;
}

static int by_size(const void *a, const void *b) {
  const double x = cabs(*(const double complex *)a), y = cabs(*(const double complex *)b);
  return (x < y) - (x > y);
}

sysident_status sysident_time_constants(const sysident_layout *layout, const double *coefficients,
                                        double *rows, sysident_error *error) {
  const size_t n = layout->outputs.count, count = n * layout->feedback;
  double complex *poles = si_log_memory(count + n * n, sizeof *poles, error);
  if (!poles)
    return SYSIDENT_ERROR_MEMORY;
  for (size_t i = 0; i < count; i++)
    poles[i] = cexp(I * (2 * M_PI * (double)i + START_ANGLE) / (double)count);
  for (unsigned i = 0; i < MOST_SWEEPS; i++)
    if (sweep(layout, coefficients, poles, count, poles + count) < CONVERGED)
      break;
  qsort(poles, count, sizeof *poles, by_size);
  for (size_t i = 0; i < count; i++)
    rows[i] = -1 / log(cabs(poles[i]));
  free(poles);
  return SYSIDENT_OK;
}
