/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Decides whether one target's pruned model is good enough to be used, from its a priori errors
 * beside the dense model's. */
#pragma once

#include "util/archive.h"

typedef struct {
  /* Sums of squares since the last judgement. */
  double pruned_error;
  double dense_error;
  double output;
  double deficit; /* twice the log likelihood ratio of dense over pruned, since it was last 0 */
  bool passed;    /* all zeros is a pruned model that has yet to prove itself */
} si_cusum;

void si_cusum_archive(si_cusum *cusum, si_archive *archive);

/* Judges the sums, which are over this many frames, and clears them. `selected` says that those are
 * the frames that gamma-bar picked. Returns whether the pruned model is clearly behind. */
bool si_cusum_judge(si_cusum *cusum, double frames, bool selected);
