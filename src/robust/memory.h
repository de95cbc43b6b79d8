/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A memory that the data choose. It starts without limit.
 *
 * The sensitivity psi of H to the logarithm of the gain k follows from differentiating the
 * recursion (Benveniste, Metivier and Priouret's adaptive step):
 *
 *   psi += k ((1 - k'x) e - x'psi)
 *
 * So H + psi / 2 is about what a shorter memory would give, and H - psi / 2 a longer one. Two CUSUM
 * tests compare their likelihoods with that of H, and halve or double the memory. Errors and slopes
 * x'psi are first whitened by the errors' own predictor (whiteness.h), or a short memory would win
 * by predicting coloured noise. A likelihood ratio is taken with the score's own sum of squares as
 * its variance, which holds for heavy tails and for selected frames too.
 *
 * A short memory also wins on a sweep or a tone, by fitting the present band at the cost of all the
 * others. So while the input leaves the model undetermined, the memory is the default one at least.
 * Not so for complex signals, which are mostly oversampled, and never determine it. Theirs stays
 * as it is while the input is one slow sweep.
 */
#pragma once

#include "robust/noise.h"

typedef struct {
  const si_shape *shape;
  si_forgetting forgetting;
  double span;            /* the frames that are remembered: the sum of their shares */
  double shorter, longer; /* the tests' log likelihood ratios */
  double *sensitivity;    /* psi: [m][padded] */
} si_memory;

void si_memory_place(si_memory *memory, const si_shape *shape, si_arena *arena);

/* Nothing is remembered, and nothing will be forgotten. */
void si_memory_reset(si_memory *memory, const si_params *params);

/* H has jumped, so psi and the tests start again. */
void si_memory_clear_tests(si_memory *memory);

void si_memory_archive(si_memory *memory, const si_params *params, si_archive *archive);

/* Counts frames, after the earlier ones have kept this share of their weight. */
static inline void si_memory_count(si_memory *memory, double kept, double frames) {
  /* The integral of their shares; its trapezium will do while they have hardly faded. */
  const double added =
      kept > 0.5 ? frames * (1 + kept) / 2 : (1 - kept) * (0.5 - frames / log(kept));
  memory->span = kept * memory->span + added;
}

/* Takes in an epoch that the noise has just taken in. Returns the factor by which the weights of
 * all earlier frames are to be scaled. */
double si_memory_choose(si_memory *memory, const si_params *params, si_noise *noise,
                        const si_innovations *innovations, bool underexcited);
