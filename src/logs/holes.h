/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "sysident-log.h"

/* As sysident_log_fill() for one channel. Without `across_steps`, a hole is filled only if the
 * values at its ends are equal. */
size_t si_log_fill_channel(sysident_log *log, unsigned channel, bool across_steps);
