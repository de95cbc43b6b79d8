/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The search for the modes of a table. Modes are added one at a time, each the winner of a race of
 * the starts of starts.h, up to the given count or for as long as the score rises. A start that
 * lost is left out of later races until its mode changes or no other gains. Without a count, those
 * that fail jmls/merge-test.h are then merged, the closest first, and jmls/errors-in-variables.h
 * has the last word. */
#pragma once

#include "jmls/merge-test.h"
#include "regimes/starts.h"
#include "sysident-regimes.h"

typedef struct {
  const sysident_regime_settings *settings;
  si_candidate best; /* the result */
  si_candidate trial, finalists[2];
  double gains[SI_MOST_STARTS]; /* of the score, when each start last ran; infinite if unknown */
  si_merge_test test;
  double *memberships[2]; /* [row], for the test */
} si_count;

/* For a table that has been placed. */
void si_count_place(si_count *count, const si_table *table, unsigned modes, si_arena *arena);

/* Makes the best model one of a single mode. */
void si_count_start(si_count *count, si_table *table);

/* Goes on from there. */
void si_count_search(si_count *count, si_table *table);

/* Drops the outliers from the best model, unless the evidence for them is decisive. */
void si_count_try_without_outliers(si_count *count, si_table *table);
