/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What refused and missing frames leave unknown of the taps. R counts them in full. */
#pragma once

#include "long/fit.h"

/* Adds it to the variance of one path of the fit in hand. The agenda must be empty, and is left so.
 */
void si_count_refusals(si_workspace *work, unsigned o, unsigned input);
