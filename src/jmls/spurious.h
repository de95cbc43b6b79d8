/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Spurious-mode tests: some things raise the likelihood and yet are not what a user calls a mode.
 *
 * A duplicate predicts like another mode or, if that one is in the window, fails merge-test.h
 * against it. The others live on the frames just after outliers, or fit only
 * the input's noise (errors-in-variables.h). */
#pragma once

#include "jmls/merge-test.h"

typedef struct {
  si_snapshot *snapshot; /* its latest E step must have been of */
  si_mixture *mixture;
  const si_mixture *before; /* what that was made from */
  si_merge_test *merge_test;
  bool recursive;         /* past targets are among the regressors */
  bool wanted;            /* the count was given, so any difference makes a mode */
  bool strict;            /* a new mode must also differ by a share of its output */
  uint32_t *free_indices; /* gains the bit of a fixed mode that has to follow a drift */
} si_spurious_test;

/* Removes one free mode that is spurious. Returns whether there was one. */
bool si_remove_spurious(const si_spurious_test *test);

/* Whether the new mode is only a duplicate of a fixed mode of `other`, whose place it took. */
bool si_duplicates_fixed_mode(const si_spurious_test *test, const si_mixture *other);
