/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Chooses the terms that one target keeps. */
#pragma once

#include "prune/normal-equations.h"
#include "prune/thresholds.h"

/* What lasts from one choice to the next. */
typedef struct {
  bool *kept;  /* [n] */
  bool *clear; /* [n]: the terms that need no prior to be kept */
  si_pattern pattern;
} si_support;

/* Working space, shared by all targets. */
typedef struct {
  unsigned parts;
  unsigned candidates; /* terms, without the constant, which is always kept */
  si_sweep sweep;
  double *units;      /* [n]: each term's noise variance over the usual one */
  double *scores;     /* [n] */
  double *thresholds; /* [n] */
  double *estimates;  /* [n]: of the kept terms, from the long memory */
  si_classes *scratch;
} si_selector;

void si_support_place(si_support *support, const si_shape *shape, si_arena *arena);
void si_support_reset(si_support *support, const si_shape *shape);
void si_support_archive(si_support *support, const si_shape *shape, si_archive *archive);

void si_selector_place(si_selector *selector, const si_shape *shape, const si_kernels *kernels,
                       si_arena *arena);

/* Revises the support on the long memory. Returns how many terms it keeps. The estimates of the
 * terms that were not kept have `freedom` times the variance that the equations give. */
unsigned si_select(si_selector *selector, const si_equations *equations, unsigned target,
                   double freedom, si_support *support);

/* Leaves in the sweep the recent fit on the support that si_select() has just chosen. Returns
 * false if that fit contradicts the choice, which means that the system has changed. */
bool si_fit_support(si_selector *selector, const si_equations *equations, unsigned target,
                    si_support *support);
