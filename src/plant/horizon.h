/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A tracker's window of stored frames, and the prior that older ones leave, as in moving-horizon
 * estimation. */
#pragma once

#include "plant/rpem.h"

/* The rows that a first batch fit needs. */
double si_horizon_first_fit(const si_form *form);

/* The tracker's fitter, set to the window's first rows. */
si_fitter *si_horizon_fitter(si_rpem *tracker, unsigned rows, bool with_past);

/* The rows from `first` on that hold one. */
double si_horizon_outliers(const si_rpem *tracker, size_t first);

void si_horizon_count_outliers(si_rpem *tracker, double count);

void si_horizon_keep_history(si_rpem *tracker);

/* Makes the pass's sums the prior. */
void si_horizon_make_past(si_rpem *tracker, const si_pass *pass);

bool si_horizon_is_full(const si_rpem *tracker);
void si_horizon_slide_if_full(si_rpem *tracker);

/* Counts a change, and keeps so many rows. */
void si_horizon_start_again(si_rpem *tracker, unsigned rows);
