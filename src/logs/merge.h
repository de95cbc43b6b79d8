/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Logs whose columns have clocks of their own: each sensor writes its own rows, or an input is
 * written seldom, or only when it changes. The other cells are empty. */
#pragma once

#include "sysident-log.h"

bool si_log_needs_merging(const sysident_log *log, unsigned inputs);

/* Fills the arrays of `merged`, which are as long as the log's. The rows of the outputs get the
 * other channels at their times, and every other row becomes a copy of one of those. Adds to the
 * counts `held`, `interpolated` and `merged`. The log must need it. */
void si_log_merge(const sysident_log *log, unsigned inputs, sysident_log *merged,
                  sysident_tidying *tidying);

/* Whether most of a channel's values equal the one before. */
bool si_log_is_staircase(const sysident_log *log, unsigned channel);
