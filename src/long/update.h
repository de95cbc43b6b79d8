/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What is done to a fit for each block, and to a copy of it for a reading. */
#pragma once

#include "long/fit.h"

/* Adds the tasks that learn the frames up to `end`, which are at most a block: they are judged, one
 * stored chunk is judged again, and the taps take a few steps. */
void si_add_update(si_workspace *work, si_fit *fit, uint64_t end);

/* Learns the frames up to `end`, and iterates until weights and taps have converged. The agenda
 * must be empty. */
void si_converge(si_workspace *work, si_fit *fit, uint64_t end);

/* Frames from `from` on get their full weight, up to the N after the fit's end. */
void si_trust_frames(const si_workspace *work, si_fit *fit, uint64_t from);
