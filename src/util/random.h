/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Seeded random numbers (SplitMix64) that are the same on every machine. */
#pragma once

#include <math.h>
#include <stdint.h>

typedef struct {
  uint64_t state; /* the seed, at first */
} si_random;

static inline uint64_t si_random_bits(si_random *random) {
  uint64_t z = random->state += 0x9e3779b97f4a7c15U;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
  return z ^ (z >> 31);
}

/* Uniform on (0, 1). */
static inline double si_random_uniform(si_random *random) {
  return ((double)(si_random_bits(random) >> 12) + 0.5) * 0x1p-52;
}

/* Uniform on 0 ... count - 1. */
static inline unsigned si_random_below(si_random *random, unsigned count) {
  return count ? (unsigned)(si_random_bits(random) % count) : 0;
}

static inline double si_random_normal(si_random *random) {
  const double radius = sqrt(-2 * log(si_random_uniform(random)));
  return radius * cos(2 * M_PI * si_random_uniform(random));
}
