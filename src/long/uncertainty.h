/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What is known of the response at each frequency: the taps' variances, and a prior for a reading.
 *
 * With M = 1 / (S + ridge) and g = S M, a bin of the response has the mean g H. Over n, its
 * variance is g M times the noise's spectrum, and what the ridge holds back adds (1 - g) M times
 * the noise.
 *
 * A room is often weak where speech and music are, and there a flat prior fits noise. So a reading
 * takes the response's power in each band from the fit itself (empirical Bayes), and solves again
 * with a ridge of n times the noise's spectrum over that power. Each function adds tasks for the
 * fit in hand, whose targets must all have been solved for. */
#pragma once

#include "long/fit.h"

void si_add_variances(si_workspace *work);

/* Solves for target o with that prior, within work->descent. The variances gain what refused frames
 * leave unknown, and lose nothing, as an empty band is no better known. The fit can learn nothing
 * afterwards. The agenda must be empty, and is left so. */
void si_apply_band_prior(si_workspace *work, unsigned o);
