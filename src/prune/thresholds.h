/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How strong the evidence for each term must be for it to be kept, judged from all the terms. */
#pragma once

#include <stddef.h>

#define SI_SIZE_CLASSES 8

/* One number for each class of coefficient size, from exactly zero to huge. */
typedef struct {
  float of[SI_SIZE_CLASSES];
} si_classes;

/* What has been learnt about one target's response: how likely a term of each class is to be
 * followed by one of each other class. */
typedef struct {
  si_classes after[SI_SIZE_CLASSES];
} si_pattern;

void si_pattern_reset(si_pattern *pattern);

/* What a wrong decision costs. */
typedef struct {
  double advantage; /* the variance of the coefficients in use over that behind the scores; >= 1 */
  double emphasis;  /* how many times a term that is truly zero counts */
} si_stakes;

/* From each term's score (its squared estimate over that estimate's variance), finds the score
 * above which the term is better kept, and refines the pattern. `scratch` has room for
 * 2 * count items. */
void si_find_thresholds(si_pattern *pattern, const double *scores, size_t count, si_stakes stakes,
                        si_classes *scratch, double *thresholds);
