/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Replaces samples that stand alone, by least-squares interpolation under a local autoregression
 * (Janssen, Veldhuis and Vries, 1986). A cruder value would be a click itself, and would hold the
 * weak bands of speech and music near zero. */
#pragma once

#include "long/plan.h"

#include <stdbool.h>

enum {
  SI_WIDEST_CLICK = 4,
  SI_DECLICK_PAST = 4 * SI_CELL, /* samples before a cell that are read */
};

/* Whether x[0 ... SI_CELL - 1] may have a click. It reads SI_WIDEST_CLICK more on either side. */
bool si_may_have_click(const double *x);

/* Repairs the cell x, which `ahead` more samples follow, 0 or SI_CELL, and then SI_WIDEST_CLICK
 * that are only read.
 * Without `finely`, a click is bridged by a line. Returns whether the cell had one. */
bool si_declick(double *x, size_t ahead, bool finely);
