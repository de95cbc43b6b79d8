/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* When a tracker judges suspect readings (pulses.h and faults.h), and what follows.
 *
 * An input that leaves its level and stays away is a step or a fault. Predictions use it at once,
 * but nothing is learnt until the outputs have had time to answer. The window is also searched
 * before each choice of a noise model, and before its rows pass into the prior. */
#pragma once

#include "plant/rpem.h"

/* Notes what the intake has made of the window's row that it has just read, and takes out the
 * dropouts of an output that is known to have them. */
void si_verdicts_note(si_rpem *tracker, unsigned row);

/* Passes those that are due, and fits again if that is called for. */
void si_verdicts_pass_due(si_rpem *tracker);

/* Passes all, before a fit. */
void si_verdicts_pass_all(si_rpem *tracker);
