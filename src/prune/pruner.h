/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* `prune`: least squares on the terms that matter, with the others at exactly zero.
 *
 * The dense estimator runs as it always does. Now and then (schedule.h) a review reads its state
 * (evidence.h), chooses each target's terms (selection.h), and hands their fit to a small recursion
 * (subset.h), which makes the predictions until the next review.
 *
 * The two predictions are compared all the time (contest.h). While the dense one is clearly better,
 * that target uses it and reviews come sooner. So pruning does not hold back convergence or
 * tracking. This is not from the papers. */
#pragma once

#include "rls/covariance.h"
#include "robust/noise.h"

typedef struct si_pruner si_pruner;

/* Returns NULL while the arena only counts. Reset it before use. */
si_pruner *si_pruner_place(const si_shape *shape, const si_params *params,
                           const si_kernels *kernels, si_arena *arena);

/* Starts again, with every term kept. `dense` is the dense H, [m][padded], here and below. */
void si_pruner_reset(si_pruner *pruner, const double *dense);

/* The pruned H: [m][padded]. */
const double *si_pruner_coefficients(const si_pruner *pruner);

/* departures[m] = one term's pruned coefficients less its dense ones. */
void si_pruner_departures(const si_pruner *pruner, const double *dense, size_t term,
                          double *departures);

/* Learn from the journal's latest frames, which the dense estimator has just learnt from. In
 * errors[m][SI_ERROR_STRIDE], the pruned model's errors replace the dense ones. A row's are
 * dense_errors[m]. */
void si_pruner_learn_block(si_pruner *pruner, si_block block, const si_innovations *innovations,
                           const double *dense, double *errors);
void si_pruner_learn_row(si_pruner *pruner, const double *x, const double *y,
                         const double *dense_errors, const si_innovations *innovations,
                         const double *dense);

/* Follows the dense estimator's preview of a frame, and replaces its errors[m]. */
void si_pruner_preview(si_pruner *pruner, bool first, const double *x, const double *y, double cost,
                       double *errors);

/* Follows the dense estimator's housekeeping, which scaled all earlier weights by `discount`. */
void si_pruner_keep_house(si_pruner *pruner, si_covariance *p, const si_noise *noise,
                          const double *dense, double discount);

/* The diagonal of one target's P, in the unit of the stored dense one, whose diagonal is `dense`.
 * It is 0 for the terms that are held at zero, and lasts until the next call. */
const double *si_pruner_variances(si_pruner *pruner, size_t target, const si_covariance *p,
                                  const double *dense);
