/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The least-squares recursion for one signal on some of the terms. It takes the frames and weights
 * of the dense estimator, so it stays the dense problem's exact solution with the rest at zero. */
#pragma once

#include "prune/sweep.h"
#include "rls/preview.h"

typedef struct {
  const si_shape *whole;
  si_shape shape; /* the kept terms, with the signal's parts as targets */
  si_symmetric p; /* P times `decay` */
  double decay;

  unsigned *terms;      /* [kept]: indices in the whole regressor */
  ptrdiff_t *term_at;   /* [kept] */
  si_run *runs;         /* [kept] */
  double *coefficients; /* [part][kept, padded] */
  double *ceilings;     /* [kept]: for P's diagonal */
  double *row;          /* [kept] */
  double *gain;         /* [kept] */
  si_preview preview;
  bool previews; /* its frames have all been block-safe */
} si_subset;

void si_subset_place(si_subset *subset, const si_shape *whole, const si_kernels *kernels,
                     si_arena *arena);

/* Starts from the terms that the sweep holds, and their fit. */
void si_subset_load(si_subset *subset, si_sweep *sweep, unsigned target);

void si_subset_archive(si_subset *subset, unsigned target, si_archive *archive);

/* These learn from frames whose weights are 1 / variances, and write the a priori errors. They
 * return false if rounding has broken P; the subset must then be loaded again. */
bool si_subset_learn_block(si_subset *subset, si_block block, const double *variances,
                           double lambda, double *errors);
bool si_subset_learn_row(si_subset *subset, const double *x, const double *y, double variance,
                         double lambda, double *errors);

/* Writes the errors that learning the frame would. `first` begins a preview (preview.h). */
void si_subset_preview(si_subset *subset, bool first, const double *x, const double *y,
                       double variance, double lambda, double *errors);

/* At each epoch update: scales the weights of all earlier frames, and checks for wind-up. */
void si_subset_discount(si_subset *subset, double discount);

/* Writes the kept terms' coefficients to their places in h[part][padded]. */
void si_subset_scatter(const si_subset *subset, double *h);

/* std_errors[n] = the roots of the diagonal of P times `unit`, with 0 for the other terms. The
 * constant's is for the user's coordinates. */
void si_subset_std_errors(si_subset *subset, double unit, double *std_errors);
