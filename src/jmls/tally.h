/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Counts of labels and of the transitions between them, by source. */
#pragma once

#include "sysident-ident.h"

#define SI_OUTLIER (-1) /* as a label */

typedef struct {
  double frames[SYSIDENT_MAX_MODES];
  double jumps[SYSIDENT_MAX_MODES][SYSIDENT_MAX_MODES]; /* [from][to] */
} si_tally;

/* Counts a frame, or with `count` at -1 takes it back. */
static inline void si_tally_add(si_tally *tally, int previous, int label, double count) {
  if (label == SI_OUTLIER)
    return;
  tally->frames[label] += count;
  if (previous != SI_OUTLIER)
    tally->jumps[previous][label] += count;
}

static inline void si_tally_forget(si_tally *tally, unsigned mode) {
  tally->frames[mode] = 0;
  for (unsigned k = 0; k < SYSIDENT_MAX_MODES; k++)
    tally->jumps[mode][k] = tally->jumps[k][mode] = 0;
}
