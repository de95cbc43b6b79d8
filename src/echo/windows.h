/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/plan.h"

/* Fills analysis[plan->window] and synthesis[plan->size]. */
void si_echo_design_windows(const si_echo_plan *plan, float *analysis, float *synthesis);
