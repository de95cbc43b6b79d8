/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "regimes/baum-welch.h"
#include "sysident-regimes.h"

/* What callers get of a model, after its E step on the whole table. NULL without the memory. */
sysident_regimes *si_regimes_result(si_table *table, const si_candidate *candidate, bool intercept,
                                    sysident_error *error);
