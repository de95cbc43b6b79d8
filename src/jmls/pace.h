/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Decides when the review may make its next pass: often while the modes are new or the stream is
 * surprising, seldom otherwise, and never beyond a fixed budget. Only frames are counted, never
 * time, so results depend neither on the machine nor on how the stream is cut. */
#pragma once

#include <stdbool.h>

/* Work is counted in units of about a nanosecond on a current core. */
typedef struct {
  double regressors, targets;
  double credit;   /* work that may be done now */
  double reserve;  /* work that may still be granted above the long-run rate */
  double startled; /* frames left at the startled rate */
  double calm;     /* frames since the last change or surprise */
  double usual_misfit, surprise;
} si_pace;

void si_pace_reset(si_pace *pace, unsigned regressors, unsigned targets);

/* Earns the credit for one frame. `frames` are in the window. Returns whether a long calm
 * has just ended. */
bool si_pace_frame(si_pace *pace, double misfit, unsigned frames, unsigned modes);

/* Pays for one pass, if there is credit. */
bool si_pace_spend(si_pace *pace, unsigned frames, unsigned modes);

/* Says that a review is complete. If it changed the modes, more may be found. */
void si_pace_finish(si_pace *pace, bool changed);
