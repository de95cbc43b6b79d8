/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Frames go through the history to an engine, and its errors come out. */
#pragma once

#include "api/identifier.h"

/* Takes frames first ... end - 1, and writes to their places in `out`. */
void si_process(sysident *ident, const si_source *source, size_t first, size_t end, double *out);

/* Learns from frames that have been scored before, and writes errors[count][m], with NaN for a
 * frame that is not whole. The history must have started. */
void si_replay(sysident *ident, const si_source *source, size_t count, double *errors);

/* Makes the engine learn from the frames that it has held back. */
void si_settle(sysident *ident);

void si_interrupt(sysident *ident);
