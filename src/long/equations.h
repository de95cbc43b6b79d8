/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The matrix R of the normal equations, which is never formed.
 *
 * With each input scaled by the root of its fading, and tap k divided by lambda^(k/2),
 *
 *   R = Toeplitz(c) - U'U - V'V.
 *
 * c is the autocorrelation of the inputs from N before the fit's first frame. It counts the rows V
 * in which those N run into the taps, and the rows U in which the latest N run out of them.
 *
 * With complex signals R also has each row's twin (kernels/shape.h).
 *
 * Each function adds tasks for the fit in hand. */
#pragma once

#include "long/fit.h"

/* Lag windows. The triangle preconditions best. Parzen's leaks far less into weak bands, which are
 * what the taps' errors come from. */
typedef enum {
  SI_WINDOW_NONE,
  SI_WINDOW_TRIANGLE,
  SI_WINDOW_PARZEN,
} si_lag_window;

/* Transforms the lags of either sign below `length`, under Parzen's window or none. */
void si_add_lag_spectrum(si_workspace *work, double *lags, size_t length, bool parzen);

/* Fills work->smooth. */
void si_add_smoothing(si_workspace *work, si_lag_window window);

/* Before the first frames. */
void si_equations_begin(si_workspace *work);

/* Takes in the inputs of the frames up to the fit's end, of which `count` are new. */
void si_equations_extend(si_workspace *work, size_t count);

/* images = matrix times spectra, bin by bin. */
void si_add_matrix_product(si_workspace *work, const double *matrix);

/* spectra = those of vector[input][n]. */
void si_add_spectra(si_workspace *work, const double *vector);

/* Leaves R times the vector in the first n of each of the images. */
void si_equations_multiply(si_workspace *work, const double *vector);
