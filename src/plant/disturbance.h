/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "plant/fit.h"

/* Whether a plant of one output has a pole that stands for a disturbance in the fitter's record. */
bool si_imitates_disturbance(si_fitter *fitter, const si_plant *plant);
