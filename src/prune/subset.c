/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "prune/subset.h"

#include <string.h>

/* The dense estimator's guard reaches a subset at each load. In between, P is looked at whenever it
 * could have grown this much, and forgetting stops if it has. */
#define GROWTH_ALLOWED 30.0

void si_subset_place(si_subset *subset, const si_shape *whole, const si_kernels *kernels,
                     si_arena *arena) {
  *subset = (si_subset){.whole = whole};
  si_symmetric_place(&subset->p, kernels, whole->terms, arena);
  subset->terms = si_arena_take(arena, whole->terms, sizeof(unsigned));
  subset->term_at = si_arena_take(arena, whole->terms, sizeof(ptrdiff_t));
  subset->runs = si_arena_take(arena, whole->terms, sizeof(si_run));
  subset->coefficients = si_arena_take(arena, whole->padded, sizeof(double));
  subset->ceilings = si_arena_take(arena, whole->terms, sizeof(double));
  subset->row = si_arena_take(arena, whole->padded, sizeof(double));
  si_preview_place(&subset->preview, 1, whole->padded, arena);
  subset->gain = si_arena_take(arena, whole->padded, sizeof(double));
}

static void take_shape(si_subset *subset, const si_tableau *tableau, unsigned target) {
  const si_shape *whole = subset->whole;
  unsigned kept = 0;
  unsigned runs = 0;
  for (unsigned j = 0; j < whole->terms; j++) {
    if (!si_tableau_holds(tableau, j))
      continue;
    if (kept == 0 || whole->term_at[j] != subset->term_at[kept - 1] - 1)
      subset->runs[runs++] = (si_run){.first = kept};
    subset->runs[runs - 1].count++;
    subset->term_at[kept] = whole->term_at[j];
    subset->terms[kept++] = j;
  }
  subset->shape = (si_shape){.terms = kept,
                             .padded = si_round_up(kept, SI_TILE),
                             .targets = 1,
                             .runs = subset->runs,
                             .run_count = runs,
                             .term_at = subset->term_at,
                             .target_at = whole->target_at + target};
}

static void gather(const si_subset *subset, const double *whole, double *kept) {
  for (size_t i = 0; i < subset->shape.terms; i++)
    kept[i] = whole[subset->terms[i]];
  for (size_t i = subset->shape.terms; i < subset->shape.padded; i++)
    kept[i] = 0;
}

void si_subset_load(si_subset *subset, si_tableau *tableau, unsigned target) {
  take_shape(subset, tableau, target);
  si_symmetric_extract(&subset->p, -tableau->sign, &tableau->stored, subset->terms,
                       subset->shape.terms);
  gather(subset, tableau->side, subset->coefficients);
  for (size_t i = 0; i < subset->shape.terms; i++)
    subset->ceilings[i] = -GROWTH_ALLOWED * tableau->diagonal[subset->terms[i]];
  subset->decay = 1;
  subset->forgets = true;
}

bool si_subset_learn_block(si_subset *subset, si_block block, const double *costs, double lambda,
                           double *errors) {
  if (subset->shape.terms == 0) {
    memcpy(errors, block.base + subset->shape.target_at[0], block.count * sizeof(double));
    return true;
  }
  _Alignas(64) double pages[4][SI_ERROR_STRIDE];
  si_innovations innovations = {
      .errors = pages[0], .decay = pages[1], .cost = pages[2], .spread = pages[3]};
  double decayed_costs[SI_BLOCK];
  for (size_t k = 0; k < block.count; k++) {
    subset->decay *= subset->forgets ? lambda : 1;
    decayed_costs[k] = costs[k] * subset->decay;
  }
  si_recursion recursion = {.shape = &subset->shape,
                            .p = &subset->p,
                            .coefficients = subset->coefficients,
                            .lambda = 1,
                            .decay = 1,
                            .weights = {.costs = decayed_costs},
                            .innovations = &innovations};
  const unsigned learnt = subset->p.kernels->learn_block(&recursion, block);
  memcpy(errors, innovations.errors, learnt * sizeof(double));
  return learnt == block.count;
}

bool si_subset_learn_row(si_subset *subset, const double *x, double y, double cost, double lambda,
                         double *error) {
  const si_kernels *kernels = subset->p.kernels;
  gather(subset, x, subset->row);
  kernels->row_errors(&subset->shape, subset->coefficients, subset->row, &y, error);
  si_symmetric_multiply(&subset->p, subset->row, 1, subset->gain);
  subset->decay *= subset->forgets ? lambda : 1;
  const double spread = kernels->dot(subset->row, subset->gain, subset->shape.padded);
  if (!si_spread_is_sound(spread, cost * subset->decay))
    return false;
  const double inverse = 1 / si_pivot(spread, cost * subset->decay);
  si_symmetric_downdate(&subset->p, subset->gain, sqrt(inverse));
  kernels->add_outer(&subset->shape, subset->coefficients, error, inverse, subset->gain);
  return true;
}

void si_subset_preview(si_subset *subset, bool first, const double *x, double y, double cost,
                       double lambda, double *error) {
  if (first)
    si_preview_begin(&subset->preview, &subset->shape, &subset->p, subset->coefficients,
                     subset->decay);
  double own;
  gather(subset, x, subset->row);
  subset->previews = (first || subset->previews) &&
                     si_preview_step(&subset->preview, &subset->shape, &(si_weights){.base = cost},
                                     subset->forgets ? lambda : 1, subset->row, &y, &own) > 0;
  if (subset->previews)
    *error = own;
}

void si_subset_discount(si_subset *subset, double discount) {
  subset->decay *= subset->forgets ? discount : 1;
  if (subset->decay * GROWTH_ALLOWED > 1)
    return;
  si_symmetric_scale(&subset->p, 1 / subset->decay);
  subset->decay = 1;
  for (unsigned i = 0; i < subset->shape.terms; i++)
    subset->forgets &= si_symmetric_get(&subset->p, i, i) < subset->ceilings[i];
}

void si_subset_scatter(const si_subset *subset, double *h) {
  for (size_t i = 0; i < subset->shape.terms; i++)
    h[subset->terms[i]] = subset->coefficients[i];
}

void si_subset_variances(si_subset *subset, double unit, double *variances) {
  const double factor = unit / subset->decay;
  const si_shape *whole = subset->whole;
  const unsigned kept = subset->shape.terms;
  memset(variances, 0, whole->terms * sizeof(double));
  for (unsigned i = 0; i < kept; i++)
    variances[subset->terms[i]] = si_symmetric_get(&subset->p, i, i) * factor;
  if (!whole->constant || variances[whole->terms - 1] == 0)
    return;
  gather(subset, whole->term_origin, subset->row);
  subset->row[kept - 1] = -1;
  si_symmetric_multiply(&subset->p, subset->row, 1, subset->gain);
  variances[whole->terms - 1] =
      subset->p.kernels->dot(subset->row, subset->gain, subset->shape.padded) * factor;
}
