/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "logs/chronology.h"

/* For a log that gets a row only when a value changes, the longest step for which the values were
 * merely unchanged. For any other log, 0. `period` is a short step. */
double si_longest_unchanged(const sysident_log *log, const si_entry *entries, size_t count,
                            double period);
