/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What is done to a fit for each block. */
#pragma once

#include "long/fit.h"

/* Adds the tasks that judge the frames up to `end`, and take them into the fit in hand. They stop
 * at the end of a chunk. */
void si_add_frames(si_workspace *work, uint64_t end);

/* The step that follows: one stored chunk is judged again, and the taps take a few steps. */
si_step si_improve_fit;
