/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Judges stored chunks again as the model improves. A chunk is doubtful while the noise is so low
 * that some of its frames would lose weight. */
#pragma once

#include "long/fit.h"

/* Makes the frame's chunk doubtful. */
void si_mark_unjudged(const si_long_plan *plan, si_fit *fit, uint64_t frame);

/* A step: visits the doubtful chunk of the fit in hand that has waited longest. */
si_step si_visit_one;

/* Visits all of them. The agenda must be empty, and is left so. */
void si_visit_all(si_workspace *work);

/* The variance above which no judged chunk of target o is doubtful. */
double si_largest_suspicion(const si_workspace *work, size_t o);

/* The next visits measure the colour of the noise afresh. */
void si_forget_noise_colour(si_workspace *work, si_fit *fit);

/* Frames from `from` on get their full weight, up to the N after the fit's end. */
void si_trust_frames(const si_workspace *work, si_fit *fit, uint64_t from);
