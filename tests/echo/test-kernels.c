/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The filter bank and the pass over P against their plain definitions. It is built once for each
 * instruction set. */
#include "echo/bank.h"
#include "echo/block-covariance.h"
#include "expect.h"
#include "util/random.h"

#include <complex.h>
#include <stdlib.h>

enum {
  MOST_TERMS = 240,
  LANE = SI_FLOAT_LANES - 1,
};

typedef struct {
  si_echo_plan plan;
  si_echo_bank bank;
  si_echo_covariance covariance;
  void *memory;
} parts;

static void place(void *object, si_arena *arena) {
  parts *p = object;
  si_echo_bank_place(&p->bank, &p->plan, arena);
  si_echo_covariance_place(&p->covariance, &p->plan, arena);
}

static void build(parts *p, unsigned rate, unsigned references) {
  sysident_echo_settings settings = sysident_echo_default_settings();
  settings.rate = rate;
  settings.references = references;
  if (si_echo_plan_make(&p->plan, &settings, NULL) != SYSIDENT_OK ||
      si_arena_build(place, p, &p->memory, NULL) != SYSIDENT_OK)
    exit(EXIT_FAILURE);
}

static double complex lane_of(const si_complexes *value, size_t lane) {
  return value->re[lane] + I * value->im[lane];
}

static double spectrum_error(const parts *p, const float *samples, const si_complexes *spectrum) {
  double worst = 0;
  for (size_t k = 0; k < p->plan.bands; k++) {
    double complex sum = 0;
    for (size_t n = 0; n < p->plan.window; n++)
      sum += p->bank.analysis[n] * samples[n] *
             cexp(-I * M_PI * (double)((2 * k + 1) * n) / p->plan.size);
    worst = fmax(worst, cabs(sum - lane_of(spectrum + k / SI_FLOAT_LANES, k % SI_FLOAT_LANES)));
  }
  return worst;
}

static void the_bank_is_a_dft_that_gives_its_input_back(void) {
  static const unsigned rates[] = {8000, 11025, 16000, 44100, 48000};
  for (size_t i = 0; i < COUNT_OF(rates); i++) {
    parts p;
    build(&p, rates[i], 1);
    si_random random = {i};
    const size_t length = (size_t)4 * p.plan.window;
    float *samples = allocate(length, sizeof(float));
    float *overlap = allocate(p.plan.size, sizeof(float));
    si_complexes *spectrum = allocate(si_echo_vectors(&p.plan), sizeof *spectrum);
    for (size_t n = 0; n < length; n++)
      samples[n] = (float)si_random_normal(&random);
    double worst = 0;
    for (size_t at = 0; at + p.plan.window <= length; at += p.plan.hop) {
      si_echo_bank_analyse(&p.bank, samples + at, spectrum);
      worst = at ? worst : spectrum_error(&p, samples, spectrum);
      si_echo_bank_synthesise(&p.bank, spectrum, overlap);
      for (size_t n = 0; at >= p.plan.size && n < p.plan.hop; n++)
        worst = fmax(worst, fabsf(overlap[n] - samples[at + p.plan.window - p.plan.size + n]));
    }
    EXPECT(worst < 2e-5, "an error of %g at %u Hz", worst, rates[i]);
    free(samples);
    free(overlap);
    free(spectrum);
    free(p.memory);
  }
}

/* P in full, with zeros outside the blocks. */
typedef double complex matrix[MOST_TERMS][MOST_TERMS];

static void shift_plainly(const si_echo_covariance *covariance, matrix plain, int by) {
  static matrix before;
  const int terms = (int)covariance->plan->bass_terms;
  memcpy(before, plain, sizeof before);
  for (int i = 0; i < terms; i++)
    for (int j = 0; j < terms; j++) {
      const bool kept = i + by >= 0 && i + by < terms && j + by >= 0 && j + by < terms;
      plain[i][j] =
          kept && covariance->first[i] == covariance->first[j] ? before[i + by][j + by] : 0;
    }
}

/* One update of both. Returns the largest difference between their gains. */
static double update_both(si_echo_covariance *covariance, matrix plain, si_random *random) {
  const size_t terms = covariance->plan->bass_terms;
  static si_complexes x[MOST_TERMS];
  si_complexes gain[MOST_TERMS];
  static float shares[MOST_TERMS];
  for (size_t i = 0; i < terms; i++) {
    x[i] = (si_complexes){si_all((float)si_random_normal(random)),
                          si_all((float)si_random_normal(random))};
    shares[i] = (float)si_random_uniform(random);
    plain[i][i] += 0.01 * shares[i] + 1e-5 * plain[i][i];
  }
  const si_echo_process_noise noise = {shares, shares, si_all(0.01F), si_all(0), si_all(1e6F), 0};
  si_echo_covariance_update(covariance, 0, x, &noise, gain);

  double complex u[MOST_TERMS] = {0};
  double divisor = 1;
  double worst = 0;
  for (size_t i = 0; i < terms; i++) {
    for (size_t j = 0; j < terms; j++)
      u[i] += plain[i][j] * conj(lane_of(x + j, LANE));
    divisor += creal(u[i] * lane_of(x + i, LANE));
    worst = fmax(worst, cabs(u[i] - lane_of(gain + i, LANE)));
  }
  for (size_t i = 0; i < terms; i++) {
    covariance->pending[i] = si_scaled(gain[i], si_all((float)(1 / sqrt(divisor))));
    for (size_t j = 0; j < terms; j++)
      plain[i][j] -= covariance->first[i] == covariance->first[j] ? u[i] * conj(u[j]) / divisor : 0;
  }
  return worst;
}

static void the_update_is_the_plain_recursion_in_blocks(void) {
  static matrix plain;
  for (unsigned references = 1; references <= 2; references++) {
    parts p;
    build(&p, 44100, references);
    si_random random = {references};
    memset(plain, 0, sizeof plain);
    double worst = 0;
    for (int step = 1; step <= 90; step++) {
      worst = fmax(worst, update_both(&p.covariance, plain, &random));
      if (step % 30 == 0) {
        const int by = step == 30 ? 4 : -2;
        si_echo_covariance_shift(&p.covariance, by);
        shift_plainly(&p.covariance, plain, by);
      }
    }
    EXPECT(worst < 1e-4, "the gain is off by %g with %u references", worst, references);
    free(p.memory);
  }
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(the_bank_is_a_dft_that_gives_its_input_back),
      TEST_CASE(the_update_is_the_plain_recursion_in_blocks),
  };
  /* No cases at all is how TAP says that a program is skipped. */
  return run_tests(cases, sysident_isa_available(TESTED_ISA) ? COUNT_OF(cases) : 0, argc, argv);
}
