/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The autocorrelation r of one target's standardised errors over a fading window, and the test of
 * Box and Pierce: N frames are white unless N (r_1^2 + ... + r_8^2) is too large for chi-squared.
 */
#pragma once

#include "kernels/kernels.h"
#include "util/archive.h"
#include "util/arena.h"

/* Start it zeroed. */
typedef struct {
  double energy;
  double lagged[SI_NOISE_LAGS];
  double frames, squared_frames;   /* the sums of the fading weights, and of their squares */
  double predictor[SI_NOISE_LAGS]; /* of an error from those before it */
  double explained;                /* the share of the variance that it predicts */
  double stale;                    /* frames since it was found */
  double errors[SI_NOISE_LAGS + SI_ERROR_STRIDE]; /* the latest epoch's, after those before it */
  unsigned count;                                 /* in the latest epoch */
} si_whiteness;

/* The Levinson-Durbin recursion: predictor[SI_NOISE_LAGS] of so many lags, from an autocorrelation.
 * Returns the energy that it leaves. */
double si_levinson(double energy, const double *lagged, unsigned lags, double *predictor);

void si_whiteness_archive(si_whiteness *whiteness, si_archive *archive);

/* Where an epoch's errors go. The SI_NOISE_LAGS before them may be read. */
static inline double *si_whiteness_room(si_whiteness *whiteness) {
  return whiteness->errors + SI_NOISE_LAGS;
}

/* Makes room for the next epoch. */
void si_whiteness_advance(si_whiteness *whiteness);

/* Takes in the `count` errors in the room, of which `measured` stand for a measurement. */
void si_whiteness_update(si_whiteness *whiteness, const si_kernels *kernels, unsigned count,
                         double measured, double window);

/* r_1, short of 1 so that it can whiten. */
double si_whiteness_correlation(const si_whiteness *whiteness);

bool si_whiteness_passes(const si_whiteness *whiteness);
