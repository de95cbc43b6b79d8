/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Moves one target's taps towards the solution of (R + ridge) step = r - ridge (h - centre), by
 * conjugate gradients. The preconditioner is the inverse of the smoothed input spectrum (T. Chan's
 * circulant). The ridge is the noise over a prior variance of the taps, both taken from the data.
 */
#pragma once

#include "long/fit.h"

/* For a target of the fit in hand: takes up to descent.steps steps, or stops at the tolerance. */
si_step si_improve_taps;

/* Adds the task that fills work->inverse, given each input's ridge. */
void si_add_inversion(si_workspace *work, const double *ridge);
