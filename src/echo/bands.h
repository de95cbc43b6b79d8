/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Complex arithmetic on neighbouring bands, one to a vector lane. */
#pragma once

#include "echo/plan.h"
#include "kernels/simd.h"
#include "util/arena.h"

#include <math.h>
#include <string.h>

/* Marks what one part of the canceller offers to the others; see parts.c. */
#ifndef SI_ECHO_LOCAL
#define SI_ECHO_LOCAL
#endif

enum {
  SI_ECHO_DETECTOR_VECTORS = SI_ECHO_DETECTOR_BANDS / SI_FLOAT_LANES,
  /* Below about 1 kHz. */
  SI_ECHO_BASS_VECTORS = SI_ECHO_BAND_GROUP / SI_FLOAT_LANES,
};

/* A band's power at -100 dB of full scale. Added to divisors. */
#define SI_ECHO_FLOOR 1e-10F

typedef struct {
  si_floats re, im;
} si_complexes;

SI_INLINE size_t si_echo_vectors(const si_echo_plan *plan) {
  return plan->bands / SI_FLOAT_LANES;
}

SI_INLINE size_t si_echo_terms(const si_echo_plan *plan, size_t vector) {
  return vector < SI_ECHO_BASS_VECTORS ? plan->bass_terms : plan->terms;
}

/* One value for each band. */
SI_INLINE si_floats *si_echo_take_reals(const si_echo_plan *plan, si_arena *arena) {
  return si_arena_take(arena, si_echo_vectors(plan), sizeof(si_floats));
}

SI_INLINE si_complexes *si_echo_take_spectra(const si_echo_plan *plan, size_t count,
                                             si_arena *arena) {
  return si_arena_take(arena, count * si_echo_vectors(plan), sizeof(si_complexes));
}

SI_INLINE si_floats si_all(float value) {
  return value - (si_floats){0};
}

SI_INLINE si_floats si_larger(si_floats a, si_floats b) {
  return SI_WHERE(a > b, a, b);
}

SI_INLINE si_floats si_smaller(si_floats a, si_floats b) {
  return SI_WHERE(a < b, a, b);
}

SI_INLINE si_floats si_root(si_floats a) {
  float lanes[SI_FLOAT_LANES];
  memcpy(lanes, &a, sizeof a);
  for (int i = 0; i < SI_FLOAT_LANES; i++)
    lanes[i] = sqrtf(lanes[i]);
  return *(si_floats *)lanes;
}

SI_INLINE float si_total(si_floats a) {
  typedef float quad __attribute__((vector_size(4 * sizeof(float))));
  const union {
    si_floats whole;
    quad parts[SI_FLOAT_LANES / 4];
  } split = {a};
  quad sum = split.parts[0];
  for (int i = 1; i < SI_FLOAT_LANES / 4; i++)
    sum += split.parts[i];
  return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

/* A NaN gives `least`. */
SI_INLINE float si_clamp(float value, float least, float most) {
  return value > least ? (value < most ? value : most) : least;
}

/* Re(a conj(b)) */
SI_INLINE si_floats si_inner(si_complexes a, si_complexes b) {
  return a.re * b.re + a.im * b.im;
}

SI_INLINE si_floats si_power(si_complexes a) {
  return si_inner(a, a);
}

SI_INLINE si_complexes si_scaled(si_complexes a, si_floats factor) {
  return (si_complexes){a.re * factor, a.im * factor};
}

SI_INLINE si_complexes si_minus(si_complexes a, si_complexes b) {
  return (si_complexes){a.re - b.re, a.im - b.im};
}

SI_INLINE si_complexes si_conjugate(si_complexes a) {
  return (si_complexes){a.re, -a.im};
}

SI_INLINE si_complexes si_times(si_complexes a, si_complexes b) {
  return (si_complexes){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/* sum + a b */
SI_INLINE si_complexes si_add_product(si_complexes sum, si_complexes a, si_complexes b) {
  return (si_complexes){sum.re + a.re * b.re - a.im * b.im, sum.im + a.re * b.im + a.im * b.re};
}

/* Of modulus 1, unless its power is below `floor`. */
SI_INLINE si_complexes si_unit(si_complexes a, float floor) {
  return si_scaled(a, 1 / si_root(si_power(a) + floor));
}

/* A sum of complex products, in four parts that do not wait for each other. */
typedef struct {
  si_floats re_re, im_im, re_im, im_re;
} si_products;

SI_INLINE si_products si_accumulate(si_products sum, si_complexes a, si_complexes b) {
  return (si_products){sum.re_re + a.re * b.re, sum.im_im + a.im * b.im, sum.re_im + a.re * b.im,
                       sum.im_re + a.im * b.re};
}

/* The sum of a b. */
SI_INLINE si_complexes si_plain_sum(si_products sum) {
  return (si_complexes){sum.re_re - sum.im_im, sum.re_im + sum.im_re};
}

/* The sum of a conj(b). */
SI_INLINE si_complexes si_conjugate_sum(si_products sum) {
  return (si_complexes){sum.re_re + sum.im_im, sum.im_re - sum.re_im};
}

SI_INLINE void si_scale_all(si_complexes *values, size_t count, float factor) {
  for (size_t i = 0; i < count; i++)
    values[i] = si_scaled(values[i], si_all(factor));
}

/* values[i] becomes values[i + by], or 0 where there is none. */
SI_INLINE void si_shift_all(si_complexes *values, size_t count, int by) {
  const size_t distance = si_echo_at_most((unsigned)(by < 0 ? -by : by), (unsigned)count);
  const size_t kept = count - distance;
  memmove(values + (by < 0 ? distance : 0), values + (by < 0 ? 0 : distance),
          kept * sizeof *values);
  memset(values + (by < 0 ? 0 : kept), 0, distance * sizeof *values);
}
