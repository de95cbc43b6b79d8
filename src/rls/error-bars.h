/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Standard errors where the textbook's, factor x diag P (robust/noise.h), would be wrong.
 *
 * Coloured noise, or noise that follows the input: the method of batch means. Over a batch in which
 * a term's entry of P falls to the share r, white noise would move its coefficient by
 *
 *   E (h' - h)^2 = V' + (1 - 2 r) V,
 *
 * where V and V' are the textbook variances before and after. The moves that are seen, over these,
 * scale V. A batch is a fifth of the memory, so that holds for any noise that is short beside it.
 *
 * eta: a few frames of tiny error take most of the weight and teach nothing, so P shrinks far
 * faster than the error. With g = x'Px / pivot, Stein's lemma gives the share r that an epoch
 * really leaves:
 *
 *   r = exp(-sum of g e^2 / (n mean(e^2)))      V += (h' - h)^2 - 2 (1 - r) V */
#pragma once

#include "rls/covariance.h"
#include "robust/noise.h"

typedef struct {
  const si_shape *shape;
  /* As the batch began, in the user's coordinates. */
  double *coefficients; /* [m][n] */
  double *diagonal;     /* [n] */
  double *factors;      /* [m] */
  double weight;        /* of the remembered frames; 0 if the batch is not to be used */
  double frames;        /* since then */
  /* Fading sums over batches. */
  double *moves;            /* of the standardised moves' squares: [m][n] */
  double *products;         /* of their products with the one before: [m][n] */
  double *latest;           /* that one: [m][n] */
  double *expected;         /* [n] */
  double *expected_squares; /* [n] */
  /* Under eta. */
  double *variances; /* V: [m][n]; `coefficients` are then those of the last epoch */
  bool follows_eta;
  double *scratch; /* [3][padded] */
} si_error_bars;

void si_error_bars_place(si_error_bars *bars, const si_shape *shape, si_arena *arena);
void si_error_bars_reset(si_error_bars *bars);
void si_error_bars_archive(si_error_bars *bars, si_archive *archive);

/* Something other than the data has changed P or H, so this batch says nothing. */
static inline void si_error_bars_skip_batch(si_error_bars *bars) {
  bars->weight = 0;
}

/* Counts frames, and says whether they end a batch for a memory of this span. */
bool si_error_bars_count(si_error_bars *bars, unsigned frames, double span);

void si_error_bars_end_batch(si_error_bars *bars, si_covariance *p, const double *coefficients,
                             const si_noise *noise, const si_params *params);

/* Takes in an epoch under eta, after the noise has. */
void si_error_bars_follow_eta(si_error_bars *bars, si_covariance *p, const double *coefficients,
                              const si_noise *noise, const si_params *params,
                              const si_innovations *innovations);

/* A coefficient's variance, given the textbook one. */
double si_error_bars_variance(const si_error_bars *bars, size_t target, size_t term,
                              double textbook, bool white);
