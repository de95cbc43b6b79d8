/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What is done to a copy of a fit when the model is read. */
#pragma once

#include "long/fit.h"

/* Learns the frames up to `end`, and iterates until weights and taps have converged. The agenda
 * must be empty. */
void si_converge(si_workspace *work, si_fit *fit, uint64_t end);
