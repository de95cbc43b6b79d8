/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Moves frames into the delay lines, and out of them as rows. */
#include "kernels/functions.h"
#include "kernels/lanes.h"

bool SI_KERNEL(si_copy_channel)(double *to, const double *from, size_t stride, unsigned count,
                                double origin, double limit) {
  size_t k = 0;
  si_doubles usable = {0};
  /* The usual stream has two channels. The loads stop at the last value that is wanted. */
  for (; stride == 2 && k + LANES <= count; k += LANES) {
    const si_doubles v = SHUFFLE(load(from + 2 * k), load(from + 2 * k + LANES - 1), EVERY_OTHER);
    usable += keep(1 + (si_doubles){0}, v * v < limit * limit);
    store(to + k, v - origin);
  }
  bool all = k == 0 || sum_lanes(usable) == (double)k;
  for (; k < count; k++) {
    all &= fabs(from[k * stride]) < limit;
    to[k] = from[k * stride] - origin;
  }
  return all;
}

SI_INLINE si_doubles newest_first(const double *newest) {
  const si_doubles oldest_first = load(newest - (LANES - 1));
  return SHUFFLE(oldest_first, oldest_first, BACKWARDS);
}

void SI_KERNEL(si_gather)(const si_shape *shape, const double *frame, double *x, double *y) {
  for (const si_run *run = shape->runs; run < shape->runs + shape->run_count; run++) {
    const ptrdiff_t *at = shape->term_at + run->first;
    double *to = x + run->first;
    const ptrdiff_t count = run->count;
    ptrdiff_t j = 0;
    for (; j + LANES <= count && !shape->is_complex; j += LANES)
      store(to + j, newest_first(frame + at[j]));
    for (; j < count; j++)
      to[j] = frame[at[j]];
  }
  for (size_t o = 0; o < shape->targets; o++)
    y[o] = frame[shape->target_at[o]];
}
