/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A change of plant is a short memory whose own fit would be far better (Chow's test). Under a
 * memory that the data choose, all frames before it are then dropped. */
#pragma once

#include "plant/rpem.h"

/* Whether the latest rows have a free run of their own that is far better than the plant's. That
 * shows a change that came before the first fit, or is too large for a short memory's one step. */
bool si_change_ends_window(si_rpem *tracker, unsigned rows);

/* The shortest memory that shows a change, or SI_WATCHES. */
unsigned si_change_first_to_show(si_rpem *tracker);

/* Until there are frames enough after a change, the short memory stands in for the whole. */
void si_change_accept(si_rpem *tracker, unsigned watch);

/* Errors that stay raised are more noise, or another plant. */
void si_change_watch_errors(si_rpem *tracker);
