/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Moves frames into the delay lines, and out of them as rows. */
#include "kernels/functions.h"
#include "kernels/lanes.h"

/* The lanes that are smaller than the limit. NaN is not. */
SI_INLINE lane_mask usable_lanes(si_doubles v, double limit) {
  return v * v < limit * limit;
}

bool SI_KERNEL(si_copy_channel)(double *to, const double *from, size_t stride, unsigned count,
                                double origin, double limit) {
  size_t k = 0;
  lane_mask usable = ~(lane_mask){0};
  /* The usual stream has two signals, real or complex. */
  for (; (stride == 2 || stride == 4) && k + LANES <= count; k += LANES) {
    const si_doubles v = stride == 2 ? every_other(from + 2 * k) : every_fourth(from + 4 * k);
    usable &= usable_lanes(v, limit);
    store(to + k, v - origin);
  }
  bool all = !any_lane(~usable);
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
  lane_mask usable = ~(lane_mask){0};
  for (size_t channel = 0; channel < SI_TILE; channel += LANES) {
    for (size_t k = 0; k < whole; k += LANES) {
      si_doubles square[LANES];
      SI_UNROLL for (size_t i = 0; i < LANES; i++) {
        square[i] = load(from + (k + i) * stride + channel);
        fetch_ahead(from + (k + i) * stride + channel, stride);
        usable &= usable_lanes(square[i], limit);
        square[i] -= load(origins + channel);
      }
      transpose(square);
      SI_UNROLL for (size_t i = 0; i < LANES; i++) {
        store(to + (channel + i) * apart + k, square[i]);
      }
    }
    for (size_t k = whole; k < count; k++) {
      const si_doubles v = load(from + k * stride + channel);
      usable &= usable_lanes(v, limit);
      SI_UNROLL for (size_t i = 0; i < LANES; i++) {
        to[(channel + i) * apart + k] = v[i] - origins[channel + i];
      }
    }
  }
  return !any_lane(~usable);
}

SI_INLINE si_doubles newest_first(const double *newest) {
  const si_doubles oldest_first = load(newest - (LANES - 1));
  return SHUFFLE(oldest_first, oldest_first, BACKWARDS);
}

/* Terms at[0] ... at[last]; the other lanes mean nothing. */
SI_INLINE si_doubles gather_vector(const double *frame, const ptrdiff_t *at, ptrdiff_t last) {
  if (at[0] - at[last] == last)
    return newest_first(frame + at[0]);
  si_doubles v = {0};
  SI_UNROLL for (ptrdiff_t i = 0; i < LANES; i++) {
    v[i] = frame[at[i < last ? i : last]];
  }
  return v;
}

/* Whole vectors are stored, because a load of one would wait long for stores of its parts. */
void SI_KERNEL(si_gather)(const si_shape *shape, const double *frame, double *x, double *y) {
  const ptrdiff_t *at = shape->term_at;
  ptrdiff_t left = shape->terms;
  for (; left >= LANES; left -= LANES, at += LANES, x += LANES)
    store(x, gather_vector(frame, at, LANES - 1));
  if (left)
    store(x, keep(gather_vector(frame, at, left - 1), first_lanes(left)));
  for (size_t o = 0; o < shape->targets; o++)
    y[o] = frame[shape->target_at[o]];
}
