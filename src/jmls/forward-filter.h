/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Labels a frame: the forward (Hamilton) filter for the model of mixture.h, on the a priori errors
 * of the modes' estimators. For transitions A between the states,
 *
 *   belief(t) is proportional to p(y | x, state) .* A' belief(t-1)
 *
 * Departure: if no mode explains the frame, each one's variance is widened by 1 + x'Px. */
#pragma once

#include "jmls/mixture.h"
#include "jmls/modes.h"

typedef struct {
  si_modes *modes;
  /* The live modes. Their coefficients are the estimators', copied here only for a search. */
  si_mixture mixture;
  bool calibrated;  /* the variances are known; until then the nearest mode wins */
  bool unexplained; /* the latest frame was far from every mode, before any widening */
  double belief[2 * SYSIDENT_MAX_MODES];     /* [state] */
  double normaliser[2 * SYSIDENT_MAX_MODES]; /* [state] */
  double *precision;                         /* [state][target] */
} si_forward_filter;

void si_forward_filter_place(si_forward_filter *filter, const si_mixture *sizes, si_arena *arena);

/* Takes in the mixture's variances, after any change to them. */
void si_forward_filter_prepare(si_forward_filter *filter);

/* Fills the errors of the live modes and moves the filter on. */
si_decision si_forward_filter_step(si_forward_filter *filter, const double *x, const double *y);

/* What the filter now believes. Without distance[state], the misfit is 0. */
si_decision si_forward_filter_decision(const si_forward_filter *filter, const double *distance);

void si_forward_filter_archive(si_forward_filter *filter, si_archive *archive);
