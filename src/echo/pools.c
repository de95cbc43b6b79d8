/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "echo/pools.h"

enum {
  STEP_FRAMES = 2, /* about 10 ms */
  /* At 8 kHz the network would cost half as much as the filter. The longer step loses 0.3 dB. */
  NARROW_STEP_FRAMES = 3,
};

static unsigned width_of(unsigned pool) {
  static const unsigned char widths[SI_ECHO_LOW_POOLS + 1] = {1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2,
                                                              2, 3, 3, 3, 3, 4, 4, 4, 4, 6, 6, 8};
  return widths[si_echo_at_most(pool, SI_ECHO_LOW_POOLS)];
}

static float centre_of(const si_echo_pools *pools, unsigned pool) {
  return (float)(pools->first[pool] + pools->first[pool + 1] - 1) / 2;
}

static void locate_bands(si_echo_pools *pools) {
  for (unsigned pool = 0; pool < pools->count; pool++)
    for (unsigned band = pools->first[pool]; band < pools->first[pool + 1]; band++) {
      const unsigned below =
          si_echo_at_most(pool - ((float)band < centre_of(pools, pool)), pools->count - 2);
      const float from = centre_of(pools, below);
      pools->shares[band][pool % SI_FLOAT_LANES] = 1 / pools->width.at[pool];
      pools->below[band] = below;
      pools->beyond[band] = fminf(((float)band - from) / (centre_of(pools, below + 1) - from), 1);
    }
}

void si_echo_pools_place(si_echo_pools *pools, const si_echo_plan *plan, si_arena *arena) {
  *pools = (si_echo_pools){.bands = plan->bands};
  for (unsigned pool = 0; pool < SI_ECHO_MOST_POOLS; pool++) {
    pools->first[pool + 1] = si_echo_at_most(pools->first[pool] + width_of(pool), plan->bands);
    pools->width.at[pool] = (float)(pools->first[pool + 1] - pools->first[pool]);
    pools->count += pools->first[pool] < plan->bands;
  }
  pools->step = pools->count > SI_ECHO_LOW_POOLS ? STEP_FRAMES : NARROW_STEP_FRAMES;
  pools->vectors = (pools->count + SI_FLOAT_LANES - 1) / SI_FLOAT_LANES;
  pools->shares = si_arena_take(arena, plan->bands, sizeof *pools->shares);
  pools->below = si_arena_take(arena, plan->bands, sizeof *pools->below);
  pools->beyond = si_arena_take(arena, plan->bands, sizeof *pools->beyond);
  if (arena->base)
    locate_bands(pools);
}

void si_echo_pools_spread(const si_echo_pools *pools, const si_echo_pooled *values,
                          si_floats *bands) {
  for (size_t band = 0; band < pools->bands; band++) {
    const float *pair = values->at + pools->below[band];
    ((float *)bands)[band] = pair[0] + pools->beyond[band] * (pair[1] - pair[0]);
  }
}
