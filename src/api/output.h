/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* From the engine's errors for a block to the caller's output and the levels. */
#pragma once

#include "api/identifier.h"

unsigned si_output_width(const sysident *ident);

void si_output_whole(sysident *ident, si_block block, const int *modes, double *out);

/* For frames of one of the other states. */
void si_output_broken(sysident *ident, si_block block, si_frame_state state,
                      const bool *predictable, const int *modes, double *out);

/* For a replay: the bare errors, or NaN unless the frames are whole. */
void si_output_errors(const sysident *ident, unsigned count, bool whole, double *out);
