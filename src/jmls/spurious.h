/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Spurious-mode tests: some things raise the likelihood and yet are not what a user calls a mode.
 *
 * A duplicate predicts like another mode j. Over its own N frames, and summed over the targets,
 *
 *   mean ((H_k - H_j) x)^2 / unit < 1 + 8 rank targets / N
 *   unit = max(variance_k / 4, variance_j / 4, variance_k - variance_j)
 *
 * The others live on the frames just after outliers, explain next to nothing, or fit only the
 * input's noise (errors-in-variables.h). */
#pragma once

#include "jmls/snapshot.h"

typedef struct {
  si_snapshot *snapshot; /* its latest E step must have been of */
  si_mixture *mixture;
  double *unit;   /* [target], scratch */
  bool recursive; /* past targets are among the regressors */
  bool strict;    /* a new mode must also differ by a share of its output */
  bool merges;    /* a duplicate leaves its variance to the mode that stays, */
  bool refits;    /* which is measured anew with that one's coefficients */
} si_spurious_test;

/* Removes one free mode that is spurious. Returns whether there was one. */
bool si_remove_spurious(const si_spurious_test *test);

/* Whether the new mode is only a duplicate of a fixed mode of `other`, whose place it took. */
bool si_duplicates_fixed_mode(const si_spurious_test *test, const si_mixture *other);
