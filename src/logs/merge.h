/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Logs in which each sensor writes rows of its own, and leaves the other cells empty. */
#pragma once

#include "sysident-log.h"

bool si_log_is_staggered(const sysident_log *log);

/* Fills the arrays of `merged`, which are as long as the log's. The rows of the last channel get
 * the other channels at their times, by interpolation. Every other row becomes a copy of one of
 * those; returns how many. The log must be staggered. */
size_t si_log_merge(const sysident_log *log, sysident_log *merged);
