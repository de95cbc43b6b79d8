/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The arithmetic of the sparse rules (sparse/sparsity.h). */
#include "kernels/functions.h"
#include "kernels/lanes.h"

SI_INLINE si_doubles magnitude(si_doubles v) {
  return keep(v, (lane_mask){0} + INT64_MAX);
}

/* The lanes from term j on that the rules apply to. */
SI_INLINE lane_mask sparse_lanes(const si_shape *shape, size_t j) {
  return first_lanes((ptrdiff_t)shape->terms - shape->constant - (ptrdiff_t)j);
}

void SI_KERNEL(si_discard)(const si_shape *shape, const double *coefficients, double epsilon,
                           const double *x, double *out) {
  const size_t padded = shape->padded, targets = shape->targets;
  for (size_t j = 0; j < padded; j += LANES) {
    si_doubles largest = load(coefficients + j);
    for (size_t o = 1; o < targets; o++) {
      const si_doubles w = load(coefficients + o * padded + j);
      largest = SI_WHERE(magnitude(w) > magnitude(largest), w, largest);
    }
    const si_doubles whole = load(x + j), small = SI_DISCARD_FLOOR * whole;
    const si_doubles discarded = SI_WHERE(largest < 0, -small, small);
    store(out + j,
          SI_WHERE(sparse_lanes(shape, j) & ~(magnitude(largest) > epsilon), discarded, whole));
  }
}

void SI_KERNEL(si_penalty_gradient)(const si_shape *shape, const double *coefficients, double beta,
                                    double *out) {
  const size_t padded = shape->padded, targets = shape->targets;
  for (size_t at = 0; at < targets * padded; at += padded) {
    for (size_t j = 0; j < padded; j += LANES) {
      const si_doubles w = load(coefficients + at + j), distance = 1 + beta * magnitude(w);
      const si_doubles size = beta / (distance * distance);
      store(out + at + j, keep(SI_WHERE(w < 0, -size, size), sparse_lanes(shape, j) & (w != 0)));
    }
  }
}

void SI_KERNEL(si_combine)(double *out, double a, const double *x, double b, const double *y,
                           unsigned padded) {
  for (size_t j = 0; j < padded; j += LANES)
    store(out + j, a * load(x + j) + b * load(y + j));
}
