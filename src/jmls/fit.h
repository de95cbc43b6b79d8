/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Fits a mixture to a snapshot of the window by expectation-maximisation, and scores it. */
#pragma once

#include "jmls/passes.h"
#include "jmls/window.h"

typedef struct {
  const si_passes *passes;
  si_sample sample;
  bool lone;          /* there is room for one mode only */
  bool levels;        /* the only regressor is the constant */
  double *weights;    /* [frame], scratch */
  double *floor;      /* [target]: the least variance that a mode may have */
  double *scale;      /* [target]: its variance, whatever the outliers */
  double *difference; /* [target][regressor], scratch */
} si_fit;

void si_fit_place(si_fit *fit, const si_window *window, unsigned modes, si_arena *arena);

/* Takes the snapshot. */
void si_fit_load(si_fit *fit, const si_window *window);

/* The E step. Returns the log likelihood less the price of the open modes' coefficients. */
double si_fit_expect(si_fit *fit, si_mixture *mixture);

/* The M step, after an E step. Drops open modes that are left with too few frames, but never the
 * last mode. */
void si_fit_maximise(si_fit *fit, si_mixture *mixture);

/* Least squares for one mode on the frames that fit->weights picks; mode->frames counts them. */
void si_fit_regress(si_fit *fit, si_component *mode);

/* Keeps the modes' variances above their floor, and the outliers' well above those. */
void si_fit_bound_variances(const si_fit *fit, si_mixture *mixture);

/* Modes share one noise level, as in most plants, unless their frames clearly say otherwise. */
void si_fit_pool_variances(si_mixture *mixture);

/* The log of the power of x, averaged over all its directions. */
double si_fit_excitation(si_fit *fit);

/* These read the latest E step, which must have been of the same mixture. */

/* The likeliest state of a frame. */
unsigned si_fit_state(const si_fit *fit, const si_mixture *mixture, unsigned frame);

/* The mean square, over a mode's frames and summed over the targets, of the gap between its
 * predictions and those of `coefficients`. The unit is variance[target], or `least_share` of the
 * target's own power if that is more. */
double si_fit_separation(si_fit *fit, const si_mixture *mixture, unsigned mode,
                         const double *coefficients, const double *variance, double least_share);

/* The variance of the errors that `coefficients` will make on further frames of a mode, when they
 * have been learnt from `life` frames. */
void si_fit_forecast_variance(si_fit *fit, const si_mixture *mixture, unsigned mode,
                              const double *coefficients, double life, double *variance);

/* The correlation of successive errors, or 0 if it is negative. */
double si_fit_colour(si_fit *fit, const si_mixture *mixture);

static inline const double *si_fit_membership(const si_fit *fit, unsigned state) {
  return fit->sample.membership + state * fit->sample.stride;
}
