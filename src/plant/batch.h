/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A tracker's batch fits. Each time that a quarter of the window is new, the noise model is chosen
 * and the plant fitted (choice.h). The work is paid from a credit that frames earn, so it does not
 * depend on a clock. */
#pragma once

#include "plant/rpem.h"

/* Fits again under the same noise model. */
void si_batch_refresh(si_rpem *tracker);

/* Takes the fitter's work off the credit. */
void si_batch_pay(si_rpem *tracker);

void si_batch_fit_now(si_rpem *tracker);

bool si_batch_choice_is_due(const si_rpem *tracker);

/* Choices come first: refreshing leaves half of the credit for them. */
void si_batch_fit_if_due(si_rpem *tracker);
