/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Marks the outliers among a record's outputs. The marks then stay as they are during a fit, which
 * keeps its criterion smooth, and lets models be compared. */
#pragma once

#include "plant/fit.h"

/* With no model: values far from the median of their neighbours (Hampel's filter). */
void si_screen_spikes(si_fitter *fitter);

/* By the model's innovations. A run of them that fades out, or lasts, is the model's own fault and
 * keeps its weight. Returns whether any mark has changed. */
bool si_screen_innovations(si_fitter *fitter, const si_plant *plant);
