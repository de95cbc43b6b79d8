/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A model's residuals on the store, and the weights that they call for:
 *
 *   1 / weight = 1 + mean(residual^2 / scale) / 9
 *
 * This is the reweighting step of iteratively reweighted least squares. It costs n a frame where a
 * fit costs n^2, so it also serves to ask whether another fit is needed at all. */
#pragma once

#include "refit/store.h"
#include "robust/noise.h"

/* Places of the store. */
typedef struct {
  unsigned from, end;
} si_range;

typedef struct {
  const si_store *store;
  const si_kernels *kernels;
  unsigned count;  /* frames */
  double *squares; /* [m][capacity], without the padding */
  double *scratch; /* [capacity] */
  double *errors;  /* [m][SI_ERROR_STRIDE] */
  double *scales;  /* [m] */
} si_residuals;

void si_residuals_place(si_residuals *residuals, const si_store *store, const si_kernels *kernels,
                        si_arena *arena);

/* Of coefficients[m][padded] that were fitted to these frames, which outnumber the terms. */
void si_residuals_of_fit(si_residuals *residuals, si_range range, const double *coefficients,
                         const si_noise *noise);

/* Of coefficients that have not seen these frames. They are whitened as the noise is, or a model
 * would win by predicting coloured noise. */
void si_residuals_of_prediction(si_residuals *residuals, si_range range, const double *coefficients,
                                const si_noise *noise);

/* The mean square over scales[m], trimmed as those would be; of the target for which it is least.
 */
double si_residuals_share_of(const si_residuals *residuals, const double *scales);

/* After si_residuals_of_fit(): whether weights of 1 / used[place] were about right. */
bool si_residuals_confirm(const si_residuals *residuals, si_range range, const double *used);

/* After the same: writes variances[place]. */
void si_residuals_reweight(const si_residuals *residuals, si_range range, double *variances);
