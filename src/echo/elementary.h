/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Elementary functions of vectors, to about three digits. */
#pragma once

#include "echo/bands.h"

typedef int32_t si_ints __attribute__((vector_size(SI_VECTOR_BYTES)));

enum {
  SI_MANTISSA_BITS = 23,
  SI_EXPONENT_BIAS = 127,
};

/* A NaN gives `least`. */
SI_INLINE si_floats si_within(si_floats a, float least, float most) {
  return si_smaller(si_larger(a, si_all(least)), si_all(most));
}

/* For positive, normal numbers. The cubic is exact at powers of two. */
SI_INLINE si_floats si_log2(si_floats a) {
  const si_ints exponent = ((si_ints)a >> SI_MANTISSA_BITS) - SI_EXPONENT_BIAS;
  const si_floats m = (si_floats)((si_ints)a - exponent * (1 << SI_MANTISSA_BITS)) - 1;
  return __builtin_convertvector(exponent, si_floats) +
         m * (1.4208645F + m * (-0.5772507F + m * 0.1563862F));
}

/* For |a| < 126. The cubic is exact at whole numbers. */
SI_INLINE si_floats si_exp2(si_floats a) {
  const si_floats biased = a + (float)SI_EXPONENT_BIAS;
  const si_ints whole = __builtin_convertvector(biased, si_ints);
  const si_floats f = biased - __builtin_convertvector(whole, si_floats);
  return (si_floats)(whole << SI_MANTISSA_BITS) *
         (1 + f * (0.6954300F + f * (0.2269401F + f * 0.0776299F)));
}

SI_INLINE si_floats si_sigmoid(si_floats a) {
  return 1 / (1 + si_exp2(si_within(a * (float)-M_LOG2E, -100, 100)));
}
