/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Joins a stream to a stored state.
 *
 * The state's delay lines are true history only if the stream goes on from the stored one, and
 * nothing but its frames can tell. So it is run as another recording, with no history, and its
 * first frames are kept. If they repeat the last stored frames, or if the stored history predicts
 * them to within the noise, the state is loaded again and the new ones are replayed on it. */
#pragma once

#include "api/identifier.h"

/* After the history and the start have been placed. */
void si_join_place(sysident *ident, si_arena *arena);

/* Starts from the start's state if that can be used, and else from its arrays. */
void si_join_begin(sysident *ident);

/* Processes as many of the frames as are still to be kept. Returns how many. */
size_t si_join_process(sysident *ident, const si_source *source, size_t count, double *out);

/* Before a read: decides on the frames so far. Later frames may reverse that. */
void si_join_preview(sysident *ident);

/* Decides for good. */
void si_join_conclude(sysident *ident);

/* Takes the caller's word that the stream goes on, if no frame has come yet. */
void si_join_accept(sysident *ident);
