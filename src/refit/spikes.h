/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Leverage points: brief values of an input that lie far outside the rest, and that no output
 * answers.
 *
 * A fit that took one in before it knew the plant passes through it, so no residual shows it. The
 * fit without it does. */
#pragma once

#include "refit/residuals.h"

/* Whether a frame that was trusted has a spike in its regressor. `scratch` has room for the store's
 * capacity. */
bool si_has_trusted_spikes(const si_residuals *room, si_range range);

/* Writes variances[place], in which such frames have no weight, and sizes[n]: each term's usual
 * magnitude where it has spikes, and else 0. */
void si_leave_out_spikes(const si_residuals *room, si_range range, double *variances,
                         double *sizes);
