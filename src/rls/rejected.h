/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The check against least squares: whether the frames that lost their weight are predictable.
 *
 * Outliers are not a linear function of x. Errors that are mean that the weights have locked a
 * wrong model in, as when the few edges of a probe meet a model that is too short. So the weight 1
 * - w that frames have lost is kept, as the normal equations
 *
 *   D = sum of (1 - w) x x'      d = sum of (1 - w) x y.
 *
 * Least squares on all frames would move h by (P^-1 + D)^-1 g, with g = d - D h, and lower the sum
 * of squares by g'(P^-1 + D)^-1 g. Conjugate gradients find that gain, with P as the
 * preconditioner. If it is large beside what is left, the rows of D's Cholesky factor are learnt as
 * frames, which gives the lost weight back. Clean data cost nothing here.
 *
 * Glitches of the input are predictable too, by shrinking h, so their frames are not kept. */
#pragma once

#include "rls/covariance.h"
#include "robust/noise.h"

typedef struct {
  const si_shape *shape;
  si_symmetric negated; /* -D, in the unit of the stored P's inverse, as are the sums below */
  double *cross;        /* d: [m][padded] */
  double *energy;       /* the sum of (1 - w) y^2: [m] */
  double weight;        /* the sum of 1 - w */
  double surprise;      /* the sum of (1 - w) e^2 over the nominal scale, */
  double checked;       /* and what it was at the last check */

  unsigned restored; /* rows that have been learnt; n unless that is under way */
  double *floors;    /* [n]: pivots below these are rounding */
  double *vectors;   /* scratch: [6][padded] */
  double *errors;    /* scratch: [m] */
} si_rejected;

/* The recursion that the frames were rejected by. */
typedef struct {
  si_covariance *p;
  double *coefficients;
  si_noise *noise;

} si_weighted_fit;

void si_rejected_place(si_rejected *rejected, const si_shape *shape, const si_kernels *kernels,
                       si_arena *arena);
void si_rejected_clear(si_rejected *rejected);
void si_rejected_archive(si_rejected *rejected, si_archive *archive);

/* The stored P has been multiplied by `factor`. */
void si_rejected_rescale(si_rejected *rejected, double factor);

/* Frames that keep this much of their weight are close enough to least squares. */
#define SI_LEAST_KEPT_WEIGHT (1.0 / 3)

static inline bool si_frame_is_rejected(const si_innovations *innovations, size_t frame) {
  return SI_LEAST_KEPT_WEIGHT * innovations->variance[frame] > innovations->decay[frame];
}

/* Keeps a frame that has lost this much weight, in the unit of the stored P's inverse. */
void si_rejected_add(si_rejected *rejected, const si_weighted_fit *fit, double lost,
                     const double *x, const double *y, const double *errors, size_t stride);

/* At each epoch update. Returns whether it has moved H. */
bool si_rejected_check(si_rejected *rejected, const si_weighted_fit *fit);

/* coefficients[m][padded] = H as it would be had no frame lost its weight. */
void si_rejected_least_squares(si_rejected *rejected, const si_weighted_fit *fit,
                               double *coefficients);

/* For a reading between two checks, and with no effect on what is learnt. If least squares wins for
 * a target, returns its h[padded], which lasts until the next call, and writes its noise variance.
 */
const double *si_rejected_correction(si_rejected *rejected, const si_weighted_fit *fit,
                                     size_t target, double *variance);
