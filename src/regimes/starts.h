/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Start values for EM: a first mode, and ways to add one to a fitted model. */
#pragma once

#include "regimes/baum-welch.h"

enum {
  SI_MOST_STARTS = 2 + 5 * SYSIDENT_MAX_MODES
};

/* One mode, by least squares in which rows with wild values count for little. */
void si_start_single(si_table *table, si_candidate *candidate);

/* The ways to add a mode to so many. */
unsigned si_start_count(unsigned modes);

/* The mode that a way splits, or -1. */
int si_start_mode(unsigned way);

/* Adds a mode to the model of the table's latest E step, in one of those ways. If `may_separate`,
 * a start that looks for another noise gives the modes their own variances. False if there are too
 * few rows for it. */
bool si_start_birth(si_table *table, si_candidate *candidate, unsigned way, bool may_separate);
