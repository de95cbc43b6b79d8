/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/chain.h"

#include "kernels/simd.h"

enum {
  FEW = 3 /* states, which are faster without vectors */
};

void si_chain_place(si_chain *chain, unsigned states, size_t stride, si_arena *arena) {
  chain->stride = stride;
  chain->likelihood = si_arena_take(arena, (uint64_t)states * stride, sizeof(double));
  chain->filtered = si_arena_take(arena, (uint64_t)states * stride, sizeof(double));
  chain->smoothed = si_arena_take(arena, (uint64_t)states * stride, sizeof(double));
  chain->scaling = si_arena_take(arena, stride, sizeof(double));
}

/* The belief is scaled a frame late, so that the division runs beside the products. */
SI_INLINE void run_forward(si_chain *chain, const double *restrict transition, size_t count) {
  const size_t stride = chain->stride;
  const double *restrict likelihood = chain->likelihood;
  double *restrict filtered = chain->filtered, *restrict scaling = chain->scaling;
  double prior[FEW], belief[FEW], scale = 1;
  for (size_t k = 0; k < count; k++)
    prior[k] = chain->start[k];
  for (size_t t = 0; t < chain->frames; t++) {
    double total = 0;
    for (size_t k = 0; k < count; k++)
      total += belief[k] = prior[k] * likelihood[k * stride + t] * scale;
    scaling[t] = scale = 1 / total;
    for (size_t to = 0; to < count; to++) {
      filtered[to * stride + t] = belief[to] * scale;
      prior[to] = belief[0] * transition[to];
      for (size_t from = 1; from < count; from++)
        prior[to] += belief[from] * transition[from * count + to];
    }
  }
}

SI_INLINE void run_backward(si_chain *chain, const double *restrict transition, size_t count) {
  const size_t stride = chain->stride;
  const double *restrict likelihood = chain->likelihood, *restrict filtered = chain->filtered;
  double *restrict smoothed = chain->smoothed;
  double later[FEW], after[FEW];
  double jumps[FEW * FEW];
  for (size_t k = 0; k < count; k++)
    later[k] = 1;
  for (size_t k = 0; k < count * count; k++)
    jumps[k] = 0;
  for (size_t t = chain->frames; t-- > 0;) {
    for (size_t k = 0; k < count; k++) {
      smoothed[k * stride + t] = filtered[k * stride + t] * later[k];
      after[k] = later[k] * (likelihood[k * stride + t] * chain->scaling[t]);
    }
    for (size_t from = 0; from < count && t > 0; from++) {
      later[from] = 0;
      for (size_t to = 0; to < count; to++) {
        later[from] += transition[from * count + to] * after[to];
        jumps[from * count + to] += filtered[from * stride + t - 1] * after[to];
      }
    }
  }
  for (size_t from = 0; from < count; from++)
    for (size_t to = 0; to < count; to++)
      chain->jumps[from][to] = jumps[from * count + to] * transition[from * count + to];
}

SI_INLINE void smooth(si_chain *chain, si_transitions transition, size_t count) {
  double packed[FEW * FEW];
  for (size_t from = 0; from < count; from++)
    for (size_t to = 0; to < count; to++)
      packed[from * count + to] = transition[from][to];
  run_forward(chain, packed, count);
  run_backward(chain, packed, count);
}

double si_chain_smooth(si_chain *chain, si_transitions transition) {
  /* With a constant count the beliefs stay in registers. */
  if (chain->count == 1)
    smooth(chain, transition, 1);
  else if (chain->count == 2)
    smooth(chain, transition, 2);
  else if (chain->count == 3)
    smooth(chain, transition, 3);
  else
    chain->kernels->smooth(chain, transition);
  return -si_sum_of_logs(chain->scaling, chain->frames);
}
