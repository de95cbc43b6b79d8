/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Fits a mixture to a snapshot by expectation-maximisation (Baum-Welch), and scores it. With the
 * memberships g of the E step (em-kernels.h), and r and nu as in mixture.h, the M step is
 *
 *   w = g (nu + targets) / (nu + r)                  H_k = argmin sum w |y - H x|^2
 *   variance_k = sum w e^2 / (sum g - rank)          transitions: expected counts, plus a prior
 *
 * The score is the log likelihood less a complexity penalty, for each free mode and target, of
 *
 *   rank / 2 log(1 + frames / rank * the target's variance / variance_k)
 *
 * Departures: variances have a floor, and are pooled unless the data object. */
#pragma once

#include "jmls/snapshot.h"

#include <math.h>

/* With room for one mode only, all but this share of the frames may be outliers. */
#define SI_FEWEST_INLIERS 0.03

/* The Occam factor of a prior that lets the mode explain the whole variance of each target. It
 * cancels what a mode gains by passing exactly through as many frames as it has coefficients. */
double si_em_penalty(const si_snapshot *snapshot, const si_component *mode);

/* The E step. Returns the log likelihood less the penalty of the free modes' coefficients. */
double si_em_expect(si_snapshot *snapshot, si_mixture *mixture);

/* The M step, after an E step. Drops free modes that are left with too few frames, but never the
 * last mode. */
void si_em_maximise(si_snapshot *snapshot, si_mixture *mixture);

/* Least squares for one mode on the frames that snapshot->weights picks; mode->frames counts them.
 * The variance is that of maximum likelihood unless `unbiased`. */
void si_em_regress(si_snapshot *snapshot, si_component *mode, bool unbiased);

/* Keeps the modes' variances above their floor, and the outliers' well above those. */
void si_em_bound_variances(const si_snapshot *snapshot, si_mixture *mixture);

/* Modes share one noise level, as in most plants, unless their frames clearly say otherwise. */
void si_em_pool_variances(si_mixture *mixture);

/* These read the latest E step, which must have been of the same mixture. */

/* The likeliest state of a frame. */
unsigned si_em_state(const si_snapshot *snapshot, const si_mixture *mixture, unsigned frame);

/* The mean square, over a mode's frames and summed over the targets, of the gap between its
 * predictions and those of `coefficients`. The unit is its variance, or `least_share` of the
 * target's own power if that is more. */
double si_em_separation(si_snapshot *snapshot, const si_mixture *mixture, unsigned mode,
                        const double *coefficients, double least_share);

/* What the separation from the true coefficients is on average. */
static inline double si_em_chance_separation(const si_mixture *mixture, unsigned mode) {
  return mixture->modes[mode].rank * mixture->targets / fmax(mixture->modes[mode].frames, 1);
}

/* Whether the gap is small beside the noise and chance, or under `least_share` of the target's
 * power. */
bool si_em_predicts_alike(si_snapshot *snapshot, const si_mixture *mixture, unsigned mode,
                          const double *coefficients, double least_share);

/* The variance of the errors that `coefficients` will make on further frames of a mode, when they
 * have been learnt from `total_frames` frames. */
void si_em_forecast_variance(si_snapshot *snapshot, const si_mixture *mixture, unsigned mode,
                             const double *coefficients, double total_frames, double *variance);

/* The frames that are worth one independent frame, from the correlation of successive errors. */
double si_em_correlation_time(si_snapshot *snapshot, const si_mixture *mixture);

static inline const double *si_em_membership(const si_snapshot *snapshot, unsigned state) {
  return snapshot->sample.membership + state * snapshot->sample.stride;
}
