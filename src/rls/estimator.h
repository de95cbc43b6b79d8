/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Weighted recursive least squares for y = H x (Chen, Bako and Lecoeuche, IFAC 2011, eq. 11 to 13):
 *
 *   e = y - H x      k = P x / (lambda / w + x'Px)      H += e k'      P = (P - k x'P) / lambda
 *
 * Every algorithm of the library is this one recursion under small policies: the weight w
 * (noise.h), a sparsity rule (sparsity.h), and data selection, which leaves H and P alone,
 * forgetting included, unless |e| > gamma-bar (Yazdanpanah and Diniz, ICASSP 2017).
 *
 * Departures: P is kept exactly symmetric, since eq. 13 as printed amplifies rounding; it needs no
 * P(0) (covariance.h); and it is kept from winding up (guard.h).
 *
 * Policies change only at housekeeping, which falls on fixed frame counts. So results do not depend
 * on how frames are grouped into calls. An estimator holds no pointer to itself: two of one shape
 * may be swapped by assignment. */
#pragma once

#include "prune/pruner.h"
#include "rls/antiwindup.h"
#include "rls/preview.h"
#include "robust/change.h"

/* One mode's part of a sysident_model, in the user's coordinates. Any array may be NULL. */
typedef struct {
  const double *coefficients; /* [m][n] */
  const double *std_errors;   /* [m][n] */
  const double *noise;        /* [m] */
} si_start;

typedef struct {
  const si_shape *shape;
  const si_params *params;
  const si_kernels *kernels;
  si_covariance p;
  si_noise noise;
  si_antiwindup guard;
  si_change changes[SI_CHANGE_KINDS];
  si_innovations innovations;
  si_pruner *pruner;    /* NULL without `prune` */
  double *coefficients; /* least-squares H: [m][padded] */
  double *shifted;      /* H with the l0 shift: [m][padded] */
  bool has_shift;
  bool fresh;          /* nothing has been learnt since the reset */
  bool start_is_guess; /* it came with a P(0) of its own, not from earlier data */
  bool offset_unknown; /* the constant term has no prior and has met no frame */
  double *vectors;     /* what P multiplies in one step: the regressor, then g; [1 + m][padded] */
  double *gains;       /* the products: [1 + m][padded] */
  double noise_threshold; /* gamma-bar's automatic value, squared; negative for none yet */
  double spread;          /* x'Px of the step in hand */
  double *row;            /* one frame: x[padded], */
  double *targets;        /* y[m] */
  double *errors;         /* and e[m] */
  double *steps;          /* [m] */
  si_block held;          /* the start of a tile, previewed but not yet learnt from */
  si_preview preview;
  bool rehearses;      /* the held frames are beyond the preview */
  double *tile_errors; /* [m][SI_ERROR_STRIDE] */
  unsigned clock;      /* frames before the held ones, modulo any epoch */
  uint64_t updates;
} si_estimator;

/* The shape and the rules must outlast the estimator. Reset it before use. */
void si_estimator_place(si_estimator *estimator, const si_shape *shape, const si_params *params,
                        const si_kernels *kernels, si_arena *arena);

/* Starts again, from zero if `start` is NULL. The counts run on. */
void si_estimator_reset(si_estimator *estimator, const si_start *start);

/* Writes a block's a priori errors to errors[m][SI_ERROR_STRIDE], and learns from it if asked to
 * and not frozen. Blocks must follow each other in memory, unless the estimator is settled between.
 */
void si_estimator_process(si_estimator *estimator, si_block block, bool learn, double *errors);

/* Learns from the frames that processing has held back. Call it before anything but processing. */
void si_estimator_settle(si_estimator *estimator);

/* The H that predicts: [m][padded], in the shape's shifted coordinates. */
const double *si_estimator_coefficients(const si_estimator *estimator);

/* errors[m] = y - H x */
void si_estimator_predict(const si_estimator *estimator, const double *x, const double *y,
                          double *errors);

/* x'Px: the prediction's variance over that of a frame of weight 1. Huge for a new direction. */
double si_estimator_leverage(si_estimator *estimator, const double *x);

/* Learns one frame, given its errors from si_estimator_predict(). `measured` says that the latest
 * call on this estimator was si_estimator_leverage() for the same x, whose work is then reused. */
void si_estimator_learn(si_estimator *estimator, const double *x, const double *y,
                        const double *errors, bool measured);

/* One mode's part of a sysident_model: [m][n], [m][n] and [m]. */
void si_estimator_read(si_estimator *estimator, double *coefficients, double *std_errors,
                       double *noise);

uint64_t si_estimator_outliers(const si_estimator *estimator);
