/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Scores the errors e_k of two lines, which may be the same line, under a flexible noise:
 *
 *   r_k = e_k - c_1 e(t-1) - c_2 e(t-2)        z_k = r_k / sqrt(a_0 + a_1 m + a_2 m^2)
 *
 * Here e is the error averaged over the filtered states, and m the predicted level. The terms in c
 * and a are kept only if they pay for themselves. z_k has a Student density with the mean and the
 * variance of state k, fitted by EM. Each squared error gains the variance of rounding, in
 * place of a likelihood over the quantiser's step. */
#pragma once

#include "jmls/chain.h"

typedef struct {
  /* Given: */
  size_t frames;
  bool one_lag;                /* c_2 is 0 */
  double floor;                /* the variance of rounding */
  double *level;               /* [frame]: m */
  double *smoothed, *filtered; /* [frame]: the probability of the first state, to start from */

  double *standard[2]; /* [state][frame]: z */
  double *precision;   /* [frame]: 1 over the polynomial in m */
  double *squares;     /* [frame], scratch */
  si_chain chain;
} si_noise_model;

enum {
  SI_OWN_MEANS = 1, /* otherwise the states differ only in their variance */
  SI_MEMORY = 2,    /* otherwise each frame's state is drawn afresh */
};

void si_noise_model_place(si_noise_model *noise, size_t frames, si_arena *arena);

/* Makes z. Returns the log of its Jacobian, less the cost of the terms that were kept. */
double si_noise_standardise(si_noise_model *noise, const double *first, const double *second);

/* Returns the log likelihood of z, but for a constant. */
double si_noise_fit(si_noise_model *noise, unsigned freedoms);
