/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The fits that `prune` is held against. */
#pragma once

#include "signals.h"

/* Default settings for one input and one output, with this lambda and `prune`. */
sysident_settings pruned_settings(unsigned taps, double lambda);

/* Sums of squared coefficient errors. */
typedef struct {
  double pruned;
  double dense; /* the same settings without `prune` */
  double told;  /* the plain recursion on the true taps alone; 0 if none is zero */
} misfits;

/* Adds the three fits' errors at moments spread over the last quarter of the stream. */
void add_misfits(misfits *sums, sysident_settings settings, stream s, const double *response);
