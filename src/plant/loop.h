/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds feedback: whether a plant's innovations help to predict its inputs, beyond the inputs' own
 * past (Granger's test). In open loop they are independent of all inputs, past and future. */
#pragma once

#include "plant/fit.h"

bool si_loop_is_closed(si_fitter *fitter, const si_plant *plant);
