/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Moves one target's taps towards the solution of (R + ridge) step = r - ridge (h - centre), by
 * conjugate gradients. The preconditioner is the inverse of the smoothed input spectrum (T. Chan's
 * circulant). The ridge is the noise over a prior variance of the taps, both taken from the data.
 */
#pragma once

#include "long/fit.h"

/* For a target of the fit in hand: takes up to descent.steps steps, or stops at the tolerance. */
si_step si_improve_taps;

/* Adds the tasks that find the taps' variances, once all targets have been solved for. */
void si_add_variances(si_workspace *work);
