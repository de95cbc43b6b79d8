/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The share of a target that the model explains, band by band:
 *
 *   coherence = P / (P + variance S)
 *
 * P is the prediction's mean power in the band, and S the band's share of the weighted errors. Both
 * are measured when a chunk is first judged again, so a band that has just been learnt counts as
 * explained, as all through a sweep. S is a mean of shares, so no early misfit outweighs the rest.
 */
#pragma once

#include "long/fit.h"

/* Adds the tasks that find each bin's band. */
void si_add_bands(si_workspace *work);

/* A step: takes in the frames of work->judgement for a target. It needs their window. */
si_step si_measure_bands;

/* Writes SYSIDENT_COHERENCE_BANDS values. */
void si_coherence(const si_fit_target *target, double *coherence);
