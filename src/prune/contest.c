/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Page's cumulative sum test. The pruned model fails when the deficit reaches a limit, and passes
 * again when it has worked the deficit off. */
#include "prune/contest.h"

#include "kernels/shape.h"

#include <math.h>

/* A pruned model that is right reaches this with a probability of exp(-12). */
#define LARGEST_DEFICIT 24.0
/* What a frame is forgiven. A failed model passes after 64 frames of doing as well as the dense
 * one. Selected frames are those on which the model in use did worst, which is no fair trial. */
#define ALLOWANCE_AFTER_FAILING (LARGEST_DEFICIT / 64)
#define ALLOWANCE_IF_SELECTED 1.0
/* Errors below the root of this share of the target's size are rounding, and are not compared. */
#define ROUNDING_SHARE 1e-16

bool si_contest_judge(si_contest *contest, double frames, bool selected) {
  const double rounding = ROUNDING_SHARE * contest->output;
  const double pruned = contest->pruned_error + rounding;
  const double dense = contest->dense_error + rounding;
  const double loss = pruned == dense ? 0 : log(pruned / dense);
  const double allowance = !contest->passed ? ALLOWANCE_AFTER_FAILING
                           : selected       ? ALLOWANCE_IF_SELECTED
                                            : 0;
  const double deficit = si_lesser(contest->deficit + frames * (loss - allowance), LARGEST_DEFICIT);
  const bool behind = frames > 0 && deficit == LARGEST_DEFICIT;
  *contest = (si_contest){.deficit = si_greater(deficit, 0),
                          .passed = deficit < 0 || (contest->passed && !behind)};
  return behind;
}
