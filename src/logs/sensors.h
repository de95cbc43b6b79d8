/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds a sensor's faults (plant/faults.h) in a log whose dead times are not known. Those are
 * located without the suspects, which would hide them. */
#pragma once

#include "logs/candidates.h"

/* Has the window leave out its faults from now on. Returns whether there are any. The search must
 * then begin again. */
bool si_sensors_judge(si_candidates *s);

/* Marks them as missing in a whole log, and returns their count. */
size_t si_sensors_screen(sysident_log *log, unsigned inputs);
