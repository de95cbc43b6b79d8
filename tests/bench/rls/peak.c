/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Built for this very processor, unlike the library. */
#include "bench.h"
#include "kernels/simd.h"
#include "stopwatch.h"

double measure_peak(void) {
  enum {
    CHAINS = 12,
    STEPS = 500000,
    TRIES = 20
  };
  static volatile double factor = 0.999;
  double best = INFINITY;
  for (int attempt = 0; attempt < TRIES; attempt++) {
    const double a = factor;
    si_doubles sums[CHAINS];
    for (int i = 0; i < CHAINS; i++)
      sums[i] = (si_doubles){0} + i;
    const double began = thread_seconds();
    for (int step = 0; step < STEPS; step++) {
      SI_UNROLL for (int i = 0; i < CHAINS; i++) {
        sums[i] = sums[i] * a + a;
      }
    }
    for (int i = 1; i < CHAINS; i++)
      sums[0] += sums[i];
    for (int lane = 0; lane < SI_DOUBLE_LANES; lane++)
      factor = fmin(sums[0][lane], a);
    best = fmin(best, thread_seconds() - began);
  }
  return 1e-9 * CHAINS * STEPS * SI_VECTOR_BYTES / sizeof(double) / best;
}
