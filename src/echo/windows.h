#pragma once

#include "plan.h"

/* Fills analysis[plan->window] and synthesis[plan->size]. */
void si_echo_design_windows(const si_echo_plan *plan, float *analysis, float *synthesis);
