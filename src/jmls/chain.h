/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The forward-backward algorithm (see em-kernels.h) for one Markov chain with given likelihoods. */
#pragma once

#include "sysident-ident.h"
#include "util/arena.h"
#include "util/isa.h"

#include <math.h>

typedef double si_transitions[SYSIDENT_MAX_MODES][SYSIDENT_MAX_MODES]; /* [from][to] */

typedef struct si_chain si_chain;

typedef struct {
  void (*smooth)(si_chain *chain, si_transitions transition);
} si_chain_kernels;

SI_DECLARE_KERNELS(si_chain_kernels, si_chain_kernels);

struct si_chain {
  const si_chain_kernels *kernels; /* given, for over 3 states; the stride is then whole tiles */
  unsigned count;                  /* of states */
  size_t frames, stride;
  double start[SYSIDENT_MAX_MODES]; /* given: the probabilities before the first frame */
  double *likelihood;               /* given: [state][frame] */
  double *filtered;                 /* [state][frame]: probability, given the frames so far */
  double *smoothed;                 /* and given all of them */
  double *scaling;                  /* [frame]: 1 over its likelihood */
  si_transitions jumps;             /* expected counts */
};

void si_chain_place(si_chain *chain, unsigned states, size_t stride, si_arena *arena);

/* Returns the log likelihood. */
double si_chain_smooth(si_chain *chain, si_transitions transition);

/* Takes a logarithm only when the running product is about to leave the range of doubles. */
static inline double si_sum_of_logs(const double *values, size_t count) {
  double sum = 0, product = 1;
  for (size_t t = 0; t < count; t++) {
    product *= values[t];
    if (product > 1e50 || product < 1e-50) {
      sum += log(product);
      product = 1;
    }
  }
  return sum + log(product);
}

/* Four sums at once, since one would wait for each addition. */
static inline double si_total(const double *values, size_t count) {
  double parts[4] = {0};
  size_t t = 0;
  for (; t + 4 <= count; t += 4)
    for (unsigned j = 0; j < 4; j++)
      parts[j] += values[t + j];
  for (; t < count; t++)
    parts[0] += values[t];
  return parts[0] + parts[1] + parts[2] + parts[3];
}
