/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Counts of labels and of the transitions between them, by source. */
#pragma once

#include "sysident-ident.h"
#include "util/archive.h"

#define SI_OUTLIER (-1) /* as a label */

typedef struct {
  double frames[SYSIDENT_MAX_MODES];
  double jumps[SYSIDENT_MAX_MODES][SYSIDENT_MAX_MODES]; /* [from][to] */
} si_label_counts;

/* Counts a frame, or with `count` at -1 takes it back. */
static inline void si_label_counts_add(si_label_counts *counts, int previous, int label,
                                       double count) {
  if (label == SI_OUTLIER)
    return;
  counts->frames[label] += count;
  if (previous != SI_OUTLIER)
    counts->jumps[previous][label] += count;
}

static inline void si_label_counts_forget(si_label_counts *counts, unsigned mode) {
  counts->frames[mode] = 0;
  for (unsigned k = 0; k < SYSIDENT_MAX_MODES; k++)
    counts->jumps[mode][k] = counts->jumps[k][mode] = 0;
}

/* An index below `capacity`, or -1. */
static inline void si_label_archive(int *label, unsigned capacity, si_archive *archive) {
  unsigned shifted = (unsigned)(*label + 1);
  si_archive_count(archive, &shifted, capacity);
  *label = (int)shifted - 1;
}

static inline void si_label_counts_archive(si_label_counts *counts, unsigned capacity,
                                           si_archive *archive) {
  si_archive_reals(archive, counts->frames, capacity);
  for (unsigned from = 0; from < capacity; from++)
    si_archive_reals(archive, counts->jumps[from], capacity);
}
