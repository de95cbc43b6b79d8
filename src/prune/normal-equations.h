/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What is known about the coefficients, as normal equations R h = r over two spans of time: the
 * dense estimator's own memory, and a longer one that also holds what it has forgotten. */
#pragma once

#include "prune/sweep.h"

/* The dense estimator, at one moment. */
typedef struct {
  const double *coefficients; /* H: [m][padded] */
  const double *variances;    /* [m]: the covariance of a row of H is this times P */
  double retention;           /* the product of its forgetting since the previous moment */
  double trust;               /* a further factor on all that was known at the previous moment */
} si_dense_fit;

/* The trust after a moment at which the long memory was contradicted. */
#define SI_TRUST_AFTER_CHANGE 0.125

typedef struct {
  double *recent;  /* r: [padded] */
  double *older;   /* the same for the older information: [padded] */
  double *earlier; /* h at the previous moment: [padded] */
  /* Covariances in the unit of the matching R^-1. */
  double recent_variance;
  double long_variance;
  double older_variance;
  double shared_variance; /* between the older and the recent estimate */
} si_target_equations;

typedef struct {
  unsigned targets;
  si_symmetric recent;         /* R = P^-1 */
  si_symmetric older;          /* what the long memory holds beside R */
  double recent_share;         /* of the long memory's information */
  double novelty;              /* how much H moves, over what its forgetting would explain */
  si_target_equations *target; /* [m] */
} si_equations;

void si_equations_place(si_equations *equations, const si_shape *shape, const si_kernels *kernels,
                        si_arena *arena);
void si_equations_reset(si_equations *equations);
void si_equations_archive(si_equations *equations, si_archive *archive);

/* Takes in the dense fit, whose P the caller has put in the sweep's matrix. False if P is too
 * near singular to invert. */
bool si_equations_gather(si_equations *equations, si_sweep *sweep, const si_dense_fit *fit);

/* The variance of a recent estimate over that of a long one. */
double si_equations_advantage(const si_equations *equations, unsigned target);

/* Start the sweep on one target's equations. */
void si_equations_pose_recent(const si_equations *equations, unsigned target, si_sweep *sweep);
void si_equations_pose_long(const si_equations *equations, unsigned target, si_sweep *sweep);
