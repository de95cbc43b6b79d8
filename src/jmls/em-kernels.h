/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The loops of EM over a sample of frames, built for each instruction set. The E step is the
 * forward-backward algorithm with scaling (Rabiner, 1989), for transitions A and likelihoods b:
 *
 *   alpha(t) = c(t) b(t) .* A' alpha(t-1), with c(t) such that it sums to 1
 *   beta(t-1) = c(t) A (b(t) .* beta(t))
 *   membership(t) = alpha(t) .* beta(t)          log likelihood = -sum log c(t)
 *
 * The M step's weighted least squares go through the Cholesky factor of the Gram matrix. */
#pragma once

#include "jmls/mixture.h"
#include "kernels/shape.h"
#include "util/isa.h"

/* The Gram matrix is made in squares of this many columns. */
#define SI_GRAM_TILE 4

/* Frames laid out by column, padded with zeros to whole tiles, and what the latest pass found about
 * them. */
typedef struct {
  unsigned regressors, targets;
  unsigned frames;
  size_t stride;      /* between columns */
  double *columns;    /* [regressor, then target][frame] */
  double *errors;     /* [target][frame] */
  double *distance;   /* [state][frame]: r, the squared error over the variance */
  double *likelihood; /* [state][frame], relative to the frame's likeliest state */
  double *membership; /* [state][frame]: probability, given the whole sample */
  double *beliefs;    /* [frame + 1][state]: alpha */
  double *scaling;    /* [frame]: c, 1 over its likelihood */
  double *packed;     /* [column, padded to a tile][frame] */
  double *gram;       /* [column][column], padded likewise */
  double jumps[SYSIDENT_MAX_MODES][SYSIDENT_MAX_MODES]; /* expected counts, [from][to] */
  double outlier_pairs; /* expected count of outliers that follow one */
} si_sample;

typedef struct {
  /* errors = y - H x */
  void (*subtract)(si_sample *sample, const double *coefficients);
  /* The weighted sum of one target's squared errors. */
  double (*squares)(const si_sample *sample, size_t target, const double *weights);
  /* The E step: all from `distance` to `scaling`, and the counts. Returns the log likelihood. */
  double (*expect)(si_sample *sample, const si_mixture *mixture);
  /* Factors the weighted Gram matrix of (x, errors) and returns the rank of x. */
  unsigned (*factor)(si_sample *sample, const double *weights);
  /* After factor(): adds the regression of one target's errors on x to its coefficients, and
   * returns the weighted sum of squares that is left. */
  double (*solve)(si_sample *sample, unsigned target, double *coefficients);
} si_em_kernels;

SI_DECLARE_KERNELS(si_em_kernels, si_em_kernels);

static inline size_t si_gram_stride(const si_sample *sample) {
  return si_round_up(sample->regressors + sample->targets, SI_GRAM_TILE);
}
