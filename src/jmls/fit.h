/* Fits a mixture to a snapshot of the window by expectation-maximisation, and scores it. */
#pragma once

#include "passes.h"
#include "window.h"

typedef struct {
  const si_passes *passes;
  si_sample sample;
  double *weights;        /* [frame], scratch */
  double *centre, *scale; /* [target]: its middle and its variance, whatever the outliers */
  double *difference;     /* [target][regressor], scratch */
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
void si_fit_bound_outliers(const si_fit *fit, si_mixture *mixture);

double si_fit_least_variance(const si_fit *fit, unsigned target);

/* The number of directions of x that the sample excites well. */
unsigned si_fit_excitation(si_fit *fit);

/* These read the latest E step, which must have been of the same mixture. */

/* The likeliest class of a frame: a place in the mixture, or its count for an outlier. */
unsigned si_fit_class(const si_fit *fit, const si_mixture *mixture, unsigned frame);

/* The mean square, over a mode's frames and summed over the targets, of the gap between its
 * predictions and those of `coefficients`, in units of the larger of the two variances. */
double si_fit_separation(si_fit *fit, const si_mixture *mixture, unsigned mode,
                         const double *coefficients, const double *variance);

/* The variance of the errors that `coefficients` will make on further frames of a mode. */
void si_fit_forecast_variance(si_fit *fit, const si_mixture *mixture, unsigned mode,
                              const double *coefficients, double *variance);

/* How many frames are worth one independent frame, by the errors' correlation in time. */
double si_fit_redundancy(si_fit *fit, const si_mixture *mixture);

static inline const double *si_fit_membership(const si_fit *fit, unsigned class) {
  return fit->sample.membership + class * fit->sample.stride;
}
