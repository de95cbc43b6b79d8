/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Digital silence in a microphone: a mute, or audio that a device or a sound server has dropped.
 * Both functions take one channel's delayed copy, whose second hop is the next to be output. */
#pragma once

#include "echo/plan.h"

/* True if it holds both silence and sound. That would look like a change of the echo path. */
bool si_echo_silence_has_edge(const si_echo_plan *plan, const double *delayed);

/* Clears what would be `removed` from silence in the next hop, and so put the far end into it. */
void si_echo_silence_spare(const si_echo_plan *plan, const double *delayed, float *removed);
