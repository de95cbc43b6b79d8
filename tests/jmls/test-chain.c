/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The forward-backward algorithm, on each instruction set, against the textbook's. */
#include "expect.h"
#include "jmls/chain.h"
#include "signals.h"

#include <stdlib.h>

enum {
  STRIDE = 24,
  MOST = SYSIDENT_MAX_MODES
};

static void place(void *chain, si_arena *arena) {
  si_chain_place(chain, ((si_chain *)chain)->count, STRIDE, arena);
}

static void draw(si_chain *chain, si_transitions transition, si_random *random) {
  for (size_t i = 0; i < chain->count; i++) {
    chain->start[i] = si_random_uniform(random);
    for (size_t j = 0; j < chain->count; j++)
      transition[i][j] = si_random_uniform(random);
    for (size_t t = 0; t < STRIDE; t++)
      chain->likelihood[i * STRIDE + t] = si_random_uniform(random);
  }
}

/* Without scaling, which so few frames do not need. */
static void recur(const si_chain *chain, si_transitions a, double alpha[][MOST],
                  double beta[][MOST]) {
  const double *b = chain->likelihood;
  for (size_t t = 0, u = chain->frames - 1; t < chain->frames; t++, u--) {
    for (size_t i = 0; i < chain->count; i++) {
      alpha[t][i] = t ? 0 : chain->start[i] * b[i * STRIDE];
      beta[u][i] = t ? 0 : 1;
      for (size_t j = 0; j < chain->count && t; j++) {
        alpha[t][i] += alpha[t - 1][j] * a[j][i] * b[i * STRIDE + t];
        beta[u][i] += a[i][j] * b[j * STRIDE + u + 1] * beta[u + 1][j];
      }
    }
  }
}

static double total_error(si_chain *chain, si_transitions a) {
  double alpha[STRIDE][MOST] = {0}, beta[STRIDE][MOST] = {0};
  recur(chain, a, alpha, beta);
  const double all = si_total(alpha[chain->frames - 1], chain->count);
  double error = fabs(si_chain_smooth(chain, a) - log(all));
  for (size_t i = 0; i < chain->count; i++) {
    for (size_t t = 0; t < chain->frames; t++)
      error +=
          fabs(chain->smoothed[i * STRIDE + t] - alpha[t][i] * beta[t][i] / all) +
          fabs(chain->filtered[i * STRIDE + t] - alpha[t][i] / si_total(alpha[t], chain->count));
    for (size_t j = 0; j < chain->count; j++) {
      double jumps = 0;
      for (size_t t = 1; t < chain->frames; t++)
        jumps += alpha[t - 1][i] * a[i][j] * chain->likelihood[j * STRIDE + t] * beta[t][j] / all;
      error += fabs(chain->jumps[i][j] - jumps);
    }
  }
  return error;
}

static void every_count_of_states_agrees(void) {
  si_random random = {test_seed(1)};
  for (sysident_isa isa = SYSIDENT_ISA_AUTO + 1; isa <= SYSIDENT_ISA_AVX512; isa++) {
    for (unsigned count = 1; count <= MOST && si_isa_resolve(&isa, NULL) == SYSIDENT_OK; count++) {
      si_chain chain = {SI_PICK_KERNELS(si_chain_kernels, isa), .count = count};
      si_transitions transition;
      void *memory = NULL;
      if (si_arena_build(place, &chain, &memory, NULL) != SYSIDENT_OK)
        abort();
      for (chain.frames = 1 + count % 3; chain.frames <= STRIDE; chain.frames += 7) {
        draw(&chain, transition, &random);
        const double error = total_error(&chain, transition);
        EXPECT(error < 1e-12, "set %d, %u states, %zu frames: %g", isa, count, chain.frames, error);
      }
      free(memory);
    }
  }
}

int main(int argc, char **argv) {
  const test_case cases[] = {TEST_CASE(every_count_of_states_agrees)};
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
