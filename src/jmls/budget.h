/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The compute budget of the search: when it may make its next iteration. Each frame earns
 *
 *   credit += min(work of an iteration / N * (1 + 100 N / frames since a change), a fixed limit)
 *
 * for N frames in the window. So iterations are frequent while the modes are new or the stream has
 * just changed, and rare otherwise. A change is found by a CUSUM test on the frames' misfit:
 *
 *   cusum = max(cusum + misfit - 1.5 usual misfit - 0.5, 0) > 30 usual misfit
 *
 * Only frames are counted, never time, so results depend neither on the machine nor on how the
 * stream is cut. */
#pragma once

#include <stdbool.h>

/* Work is counted in units of about a nanosecond on a current core. Nothing but doubles, for
 * SI_ARCHIVE_STRUCT. */
typedef struct {
  double regressors, targets;
  double given;        /* the count of modes, or 0 */
  double credit;       /* work that may be done now */
  double reserve;      /* work that may still be granted above the long-run rate */
  double burst;        /* frames left of the burst after a change */
  double since_change; /* frames since the modes or the stream last changed */
  double usual_misfit, cusum;
} si_budget;

void si_budget_reset(si_budget *budget, unsigned regressors, unsigned targets, unsigned given);

/* Earns the credit for one frame. `frames` are in the window, `period` seconds apart. Returns
 * whether the stream has just changed after a long steady stretch. */
bool si_budget_earn(si_budget *budget, double misfit, unsigned frames, unsigned modes,
                    double period);

/* Pays for one iteration, if there is credit. */
bool si_budget_spend(si_budget *budget, unsigned frames, unsigned modes);

/* Pays, afterwards, for merge tests on so many frames. */
void si_budget_pay_tests(si_budget *budget, double frames);

/* Says that a search is complete. If it changed the modes, more may be found. */
void si_budget_finish(si_budget *budget, bool changed, bool new_mode);
