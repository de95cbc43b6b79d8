/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Moves frames into the delay lines, and out of them as rows. */
#include "kernels/functions.h"
#include "kernels/lanes.h"

/* Counts the lanes that are smaller than the limit. NaN is not. */
SI_INLINE lane_mask count_usable(lane_mask counts, si_doubles v, double limit) {
  return counts - (v * v < limit * limit);
}

SI_INLINE bool all_are(lane_mask counts, size_t count) {
  int64_t missing = 0;
  SI_UNROLL for (int lane = 0; lane < LANES; lane++) {
    missing |= counts[lane] ^ (int64_t)count;
  }
  return !missing;
}

bool SI_KERNEL(si_copy_channel)(double *to, const double *from, size_t stride, unsigned count,
                                double origin, double limit) {
  size_t k = 0;
  lane_mask usable = {0};
  /* The usual stream has two signals, real or complex. */
  for (; (stride == 2 || stride == 4) && k + LANES <= count; k += LANES) {
    const si_doubles v = stride == 2 ? every_other(from + 2 * k) : every_fourth(from + 4 * k);
    usable = count_usable(usable, v, limit);
    store(to + k, v - origin);
  }
  bool all = k == 0 || all_are(usable, k / LANES);
  for (; k < count; k++) {
    all &= fabs(from[k * stride]) < limit;
    to[k] = from[k * stride] - origin;
  }
  return all;
}

/* The same value a block on, which may lie past the end. Wide frames come from far in memory. */
SI_INLINE void fetch_ahead(const double *value, size_t stride) {
  /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
  __builtin_prefetch((const void *)((uintptr_t)value + SI_BLOCK * stride * sizeof(double)), 0, 2);
}

bool SI_KERNEL(si_copy_channels)(double *to, size_t apart, const double *from, size_t stride,
                                 unsigned count, const double *origins, double limit) {
  const size_t whole = (size_t)count / LANES * LANES;
  lane_mask usable = {0};
  for (size_t channel = 0; channel < SI_TILE; channel += LANES) {
    for (size_t k = 0; k < whole; k += LANES) {
      si_doubles square[LANES];
      SI_UNROLL for (size_t i = 0; i < LANES; i++) {
        square[i] = load(from + (k + i) * stride + channel);
        fetch_ahead(from + (k + i) * stride + channel, stride);
        usable = count_usable(usable, square[i], limit);
        square[i] -= load(origins + channel);
      }
      transpose(square);
      SI_UNROLL for (size_t i = 0; i < LANES; i++) {
        store(to + (channel + i) * apart + k, square[i]);
      }
    }
    for (size_t k = whole; k < count; k++) {
      const si_doubles v = load(from + k * stride + channel);
      usable = count_usable(usable, v, limit);
      SI_UNROLL for (size_t i = 0; i < LANES; i++) {
        to[(channel + i) * apart + k] = v[i] - origins[channel + i];
      }
    }
  }
  return all_are(usable, (size_t)count * TILE_VECTORS);
}

SI_INLINE si_doubles newest_first(const double *newest) {
  const si_doubles oldest_first = load(newest - (LANES - 1));
  return SHUFFLE(oldest_first, oldest_first, BACKWARDS);
}

/* Whole vectors are stored, because a load of one would wait long for stores of its parts. */
SI_INLINE void gather_terms(const si_shape *shape, const double *frame, double *x) {
  const size_t last = shape->terms - 1;
  for (size_t j = 0; j <= last; j += LANES) {
    si_doubles v = {0};
    SI_UNROLL for (size_t i = 0; i < LANES; i++) {
      v[i] = frame[shape->term_at[j + i < last ? j + i : last]];
    }
    store(x + j, keep(v, first_lanes((ptrdiff_t)(shape->terms - j))));
  }
}

SI_INLINE void gather_runs(const si_shape *shape, const double *frame, double *x) {
  for (const si_run *run = shape->runs; run < shape->runs + shape->run_count; run++) {
    const double *newest = frame + shape->term_at[run->first];
    double *to = x + run->first;
    const ptrdiff_t count = run->count;
    ptrdiff_t lag = 0;
    for (; lag + LANES <= count; lag += LANES)
      store(to + lag, newest_first(newest - lag));
    for (; lag < count; lag++)
      to[lag] = newest[-lag];
  }
}

void SI_KERNEL(si_gather)(const si_shape *shape, const double *frame, double *x, double *y) {
  if (shape->longest_run > 2 * SI_TILE && !shape->is_complex)
    gather_runs(shape, frame, x);
  else
    gather_terms(shape, frame, x);
  for (size_t o = 0; o < shape->targets; o++)
    y[o] = frame[shape->target_at[o]];
}
