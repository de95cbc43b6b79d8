/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* P, the inverse of the weighted information, with a start that needs no prior.
 *
 * A term has a zero row in P until its first value that is not 0. It then gets a diffuse prior: a
 * variance far above what that value would leave, whatever its unit.
 *
 * In P -= u u' / pivot a diffuse start cancels as many digits as it is diffuse. So a small problem
 * takes its first frames in Bierman's factored form P = U D U', which has no such cancellation and
 * can start at 1e14. That gives plain least squares to about twelve digits. */
#pragma once

#include "kernels/symmetric.h"

typedef struct {
  const si_shape *shape;
  si_symmetric matrix;
  double decay;       /* the stored matrix is P times this, so forgetting is one multiply */
  unsigned unexcited; /* terms */
  bool *excited;      /* [n] */
  unsigned
      factored_left; /* updates that the factored form still wants, plus 1; 0 once it is over */
  double *prior; /* [n]: the least variance that was ever assumed for a term; 0 if it was given */
  double *unit;  /* U: [column][row]; NULL for a problem that is never factored */
  double *diagonal;    /* D: [n] */
  double *projected;   /* U'x of the latest gain: [n] */
  double *information; /* the sum of x^2 / variance while factored: [n] */
  double *twin;        /* J x and its gain, if complex: [2][padded] */
} si_covariance;

void si_covariance_place(si_covariance *p, const si_shape *shape, const si_kernels *kernels,
                         si_arena *arena);

/* Makes every term unexcited. */
void si_covariance_reset(si_covariance *p);

void si_covariance_archive(si_covariance *p, si_archive *archive);

/* After a reset, gives a term a known prior variance. */
void si_covariance_set_prior(si_covariance *p, unsigned term, double variance);

/* Gives a diffuse prior to the terms that x is the first to excite. */
void si_covariance_excite(si_covariance *p, const double *x);

/* Whether the block kernel may take these frames: nothing is factored and no new term is excited.
 */
bool si_covariance_takes_block(const si_covariance *p, si_block block);

/* gains[i] = the stored matrix times vectors[i]. Returns vectors[0]' gains[0]. */
double si_covariance_gain(si_covariance *p, const double *vectors, unsigned count, double *gains);

/* Takes in the frame x, whose gain was the latest. Returns 1 / pivot. */
double si_covariance_update(si_covariance *p, const double *x, const double *gain, double leverage,
                            double variance);

/* An entry of the stored matrix. */
double si_covariance_get(const si_covariance *p, unsigned row, unsigned column);

/* diagonal[padded] = the stored matrix's, in the user's coordinates, where the constant term is the
 * prediction at their origin. column[padded] = that term's covariances with the others. */
void si_covariance_export_diagonal(si_covariance *p, double *diagonal, double *column);

/* Writes P itself, without the decay, to a matrix of its size. */
void si_covariance_copy(si_covariance *p, si_symmetric *copy);

/* The largest variance with which a term can leave the factored start. */
double si_covariance_start_limit(const si_covariance *p, unsigned term);

/* Ends the factored start, if it is still going on. */
void si_covariance_unfactor(si_covariance *p);
