/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs of neighbouring bands that the post-filter treats as one. They widen with frequency as the
 * ear's critical bands do, up to 500 Hz. Every rate has the same pools, as far as it reaches. */
#pragma once

#include "echo/bands.h"

enum {
  SI_ECHO_LOW_POOLS = 24,    /* below 4 kHz, so at every rate */
  SI_ECHO_SPEECH_POOLS = 32, /* below 8 kHz */
  SI_ECHO_MOST_POOLS = 64,
  SI_ECHO_MOST_ROWS = 12, /* that are averaged at once */
  SI_ECHO_POOL_VECTORS = SI_ECHO_MOST_POOLS / SI_FLOAT_LANES,
};

/* One value for each pool. */
typedef union {
  si_floats v[SI_ECHO_POOL_VECTORS];
  float at[SI_ECHO_MOST_POOLS];
} si_echo_pooled;

typedef struct {
  unsigned bands, count;
  unsigned step;                          /* frames that share their gains */
  unsigned vectors;                       /* that hold `count` values */
  unsigned first[SI_ECHO_MOST_POOLS + 1]; /* each pool's first band; `bands` beyond the last */
  si_echo_pooled width;                   /* in bands; 0 beyond the last */
  si_floats *shares;                      /* [bands]: 1 / width in its pool's lane, and else 0 */
  unsigned *below;                        /* [bands]: the pool whose centre is next below */
  float *beyond;                          /* [bands]: how far it is from there to the next centre */
} si_echo_pools;

SI_ECHO_LOCAL void si_echo_pools_place(si_echo_pools *pools, const si_echo_plan *plan,
                                       si_arena *arena);

/* Interpolates between the pools' centres, for one value a band. */
SI_ECHO_LOCAL void si_echo_pools_spread(const si_echo_pools *pools, const si_echo_pooled *values,
                                        si_floats *bands);

/* The mean in each pool of each row of values[rows][bands]. `rows` is a constant. */
SI_INLINE void si_echo_pools_average(const si_echo_pools *pools, const si_floats *values,
                                     size_t rows, si_echo_pooled *means) {
  for (size_t v = 0; v < pools->vectors; v++) {
    si_floats sums[SI_ECHO_MOST_ROWS] = {{0}};
    const size_t end = pools->first[(v + 1) * SI_FLOAT_LANES];
    for (size_t band = pools->first[v * SI_FLOAT_LANES]; band < end; band++) {
      SI_UNROLL
      for (size_t row = 0; row < rows; row++)
        sums[row] += ((const float *)values)[row * pools->bands + band] * pools->shares[band];
    }
    SI_UNROLL
    for (size_t row = 0; row < rows; row++)
      means[row].v[v] = sums[row];
  }
}
