/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Page's cumulative sum test. The pruned model fails when the deficit reaches a limit, and passes
 * again when it has worked the deficit off. */
#include "prune/cusum.h"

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

void si_cusum_archive(si_cusum *cusum, si_archive *archive) {
  si_archive_real(archive, &cusum->pruned_error);
  si_archive_real(archive, &cusum->dense_error);
  si_archive_real(archive, &cusum->output);
  si_archive_real(archive, &cusum->deficit);
  si_archive_flag(archive, &cusum->passed);
}

bool si_cusum_judge(si_cusum *cusum, double frames, bool selected) {
  const double rounding = ROUNDING_SHARE * cusum->output;
  const double pruned = cusum->pruned_error + rounding;
  const double dense = cusum->dense_error + rounding;
  const double loss = pruned == dense ? 0 : log(pruned / dense);
  const double allowance = !cusum->passed ? ALLOWANCE_AFTER_FAILING
                           : selected     ? ALLOWANCE_IF_SELECTED
                                          : 0;
  const double deficit = si_lesser(cusum->deficit + frames * (loss - allowance), LARGEST_DEFICIT);
  const bool behind = frames > 0 && deficit == LARGEST_DEFICIT;
  *cusum = (si_cusum){.deficit = si_greater(deficit, 0),
                      .passed = deficit < 0 || (cusum->passed && !behind)};
  return behind;
}
