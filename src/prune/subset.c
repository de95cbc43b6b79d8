/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "prune/subset.h"

#include "rls/learner.h"
#include "rls/recursion.h"

#include <string.h>

/* The dense estimator's anti-windup reaches a subset at each load. In between, P is looked at
 * whenever it could have grown this much, and is limited if it has. */
#define GROWTH_ALLOWED 30.0

void si_subset_place(si_subset *subset, const si_shape *whole, const si_kernels *kernels,
                     si_arena *arena) {
  *subset = (si_subset){.whole = whole};
  si_symmetric_place(&subset->p, kernels, whole->terms, arena);
  subset->p.is_complex = whole->is_complex;
  subset->terms = si_arena_take(arena, whole->terms, sizeof(unsigned));
  subset->term_at = si_arena_take(arena, whole->terms, sizeof(ptrdiff_t));
  subset->runs = si_arena_take(arena, whole->terms, sizeof(si_run));
  subset->coefficients =
      si_arena_take(arena, (size_t)si_parts(whole) * whole->padded, sizeof(double));
  subset->ceilings = si_arena_take(arena, whole->terms, sizeof(double));
  subset->row = si_arena_take(arena, whole->padded, sizeof(double));
  si_preview_place(&subset->preview, si_parts(whole), whole->padded, arena);
  subset->gain = si_arena_take(arena, whole->padded, sizeof(double));
}

/* Describes the first `kept` of subset->terms. */
static void take_shape(si_subset *subset, unsigned kept, unsigned target) {
  const si_shape *whole = subset->whole;
  const unsigned parts = si_parts(whole);
  unsigned runs = 0;
  for (unsigned i = 0; i < kept; i++) {
    subset->term_at[i] = whole->term_at[subset->terms[i]];
    if (i == 0 || (i % parts == 0 && subset->term_at[i] != subset->term_at[i - parts] - 1))
      subset->runs[runs++] = (si_run){.first = i};
    subset->runs[runs - 1].count++;
  }
  subset->shape = (si_shape){.terms = kept,
                             .padded = si_round_up(kept, SI_TILE),
                             .targets = parts,
                             .is_complex = whole->is_complex,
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

void si_subset_load(si_subset *subset, si_sweep *sweep, unsigned target) {
  unsigned kept = 0;
  for (unsigned j = 0; j < subset->whole->terms; j++)
    if (si_sweep_holds(sweep, j))
      subset->terms[kept++] = j;
  take_shape(subset, kept, target);
  si_symmetric_extract(&subset->p, -sweep->sign, &sweep->stored, subset->terms,
                       subset->shape.terms);
  gather(subset, sweep->side, subset->coefficients);
  for (size_t i = 0; subset->shape.is_complex && i < subset->shape.padded; i++)
    subset->coefficients[subset->shape.padded + i] = si_turn_sign(i) * subset->coefficients[i ^ 1];
  for (size_t i = 0; i < subset->shape.terms; i++)
    subset->ceilings[i] = -GROWTH_ALLOWED * sweep->diagonal[subset->terms[i]];
  subset->decay = 1;
}

void si_subset_archive(si_subset *subset, unsigned target, si_archive *archive) {
  unsigned kept = subset->shape.terms;
  si_archive_count(archive, &kept, subset->whole->terms);
  for (unsigned i = 0; i < kept; i++)
    si_archive_count(archive, &subset->terms[i], subset->whole->terms - 1);
  archive->failed |= kept % si_parts(subset->whole) != 0;
  take_shape(subset, kept, target);
  subset->p.size = kept;
  subset->p.padded = subset->shape.padded;
  si_symmetric_archive(&subset->p, archive);
  si_archive_real(archive, &subset->decay);
  si_archive_reals(archive, subset->coefficients,
                   (size_t)subset->shape.targets * subset->shape.padded);
  si_archive_reals(archive, subset->ceilings, kept);
}

bool si_subset_learn_block(si_subset *subset, si_block block, const double *variances,
                           double lambda, double *errors) {
  if (subset->shape.terms == 0) {
    subset->p.kernels->block_errors(&subset->shape, subset->coefficients, block, errors);
    return true;
  }
  _Alignas(64) double pages[3][SI_ERROR_STRIDE], own_errors[2 * SI_ERROR_STRIDE];
  si_innovations innovations = {
      .errors = own_errors, .decay = pages[0], .variance = pages[1], .leverage = pages[2]};
  double decayed_variances[SI_BLOCK];
  for (size_t k = 0; k < block.count; k++) {
    subset->decay *= lambda;
    decayed_variances[k] = variances[k] * subset->decay;
  }
  si_recursion recursion = {.shape = &subset->shape,
                            .p = &subset->p,
                            .coefficients = subset->coefficients,
                            .lambda = 1,
                            .decay = 1,
                            .weights = {.variances = decayed_variances},
                            .innovations = &innovations};
  const unsigned learnt = subset->p.kernels->learn_block(&recursion, block);
  si_copy_errors(subset->shape.targets, errors, own_errors, learnt);
  return learnt == block.count;
}

bool si_subset_learn_row(si_subset *subset, const double *x, const double *y, double variance,
                         double lambda, double *errors) {
  const si_kernels *kernels = subset->p.kernels;
  gather(subset, x, subset->row);
  kernels->row_errors(&subset->shape, subset->coefficients, subset->row, y, errors);
  subset->decay *= lambda;
  const double leverage = si_symmetric_multiply(&subset->p, subset->row, 1, subset->gain);
  if (!si_leverage_is_sound(leverage, variance * subset->decay))
    return false;
  const double inverse =
      si_update_covariance(&subset->p, subset->gain, leverage, variance * subset->decay);
  kernels->add_outer(&subset->shape, subset->coefficients, errors, inverse, subset->gain);
  return true;
}

void si_subset_preview(si_subset *subset, bool first, const double *x, const double *y,
                       double variance, double lambda, double *errors) {
  if (first)
    si_preview_begin(&subset->preview, &subset->shape, &subset->p, subset->coefficients,
                     subset->decay);
  double own[2];
  gather(subset, x, subset->row);
  subset->previews =
      (first || subset->previews) &&
      si_preview_step(&subset->preview, &subset->shape, &(si_weights){.base = variance}, lambda,
                      subset->row, y, own) > 0;
  if (subset->previews)
    memcpy(errors, own, subset->shape.targets * sizeof(double));
}

void si_subset_discount(si_subset *subset, double discount) {
  subset->decay *= discount;
  for (unsigned i = 0; discount < 1 && i < subset->shape.terms; i++)
    subset->ceilings[i] /= discount; /* a discount is meant, and is no wind-up */
  if (subset->decay * GROWTH_ALLOWED > 1)
    return;
  si_symmetric_scale(&subset->p, 1 / subset->decay);
  subset->decay = 1;
  for (unsigned i = 0; i < subset->shape.terms; i++)
    if (si_symmetric_get(&subset->p, i, i) > subset->ceilings[i])
      si_limit_variance(&subset->p, i, subset->ceilings[i], subset->gain);
  si_symmetric_flush(&subset->p);
}

void si_subset_scatter(const si_subset *subset, double *h) {
  const si_shape *shape = &subset->shape;
  for (size_t o = 0; o < shape->targets; o++)
    for (size_t i = 0; i < shape->terms; i++)
      h[o * subset->whole->padded + subset->terms[i]] = subset->coefficients[o * shape->padded + i];
}

void si_subset_std_errors(si_subset *subset, double unit, double *std_errors) {
  const si_shape *whole = subset->whole;
  const unsigned kept = subset->shape.terms;
  memset(std_errors, 0, whole->terms * sizeof(double));
  for (unsigned i = 0; i < kept; i++) {
    double variance = si_symmetric_get(&subset->p, i, i);
    if (whole->constant && subset->terms[i] == whole->terms - 1) {
      gather(subset, whole->term_origin, subset->row);
      subset->row[i] = -1;
      variance = si_symmetric_multiply(&subset->p, subset->row, 1, subset->gain);
    }
    std_errors[subset->terms[i]] = si_finite_or_zero(sqrt(variance * unit / subset->decay));
  }
}
