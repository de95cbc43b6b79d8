/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A copy of the window, laid out by column for EM, and what can be measured without any mode. It
 * stands still while frames go on entering the window. */
#pragma once

#include "jmls/em-kernels.h"
#include "jmls/window.h"

typedef struct {
  const si_em_kernels *kernels;
  si_sample sample;
  bool single_mode;    /* there is room for one mode only */
  bool intercept_only; /* the only regressor is the constant */
  double *weights;     /* [frame], scratch */
  double *floor;       /* [target]: the least variance that a mode may have */
  double *scale;       /* [target]: its variance, whatever the outliers */
  double *difference;  /* [target][regressor], scratch */
} si_snapshot;

void si_snapshot_place(si_snapshot *snapshot, const si_window *window, unsigned modes,
                       si_arena *arena);

void si_snapshot_take(si_snapshot *snapshot, const si_window *window);

/* Completes a snapshot whose columns and count of frames have been filled in some other way. */
void si_snapshot_survey(si_snapshot *snapshot);

/* Of a column, whatever its outliers. */
typedef struct {
  double median, variance;
} si_spread;

si_spread si_snapshot_spread(const si_snapshot *snapshot, size_t column);

/* Fills the sample's errors with the gaps between the predictions of two sets of coefficients. */
void si_snapshot_gaps(si_snapshot *snapshot, const double *first, const double *second);

/* The log of the power of x, averaged over all its directions. */
double si_snapshot_excitation(si_snapshot *snapshot);

/* Without what an E step has found. `capacity` is the window's. */
void si_snapshot_archive(si_snapshot *snapshot, unsigned capacity, si_archive *archive);
