/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The dense estimator holds R = P^-1 and r = R h, and between two moments keeps the share f of
 * them. With g = f^(1/8), the older information
 *
 *   E <- g E + (g - f) R,   e <- g e + (g - f) r
 *
 * makes R + E and r + e the normal equations of a memory eight times as long. They cost nothing a
 * frame, and inherit the estimator's start, weights and guard. */
#include "prune/evidence.h"

#include "kernels/kernels.h"

#include <float.h>
#include <string.h>

/* With this ratio, a coefficient as large as its own error has a long score of 8, which noise
 * rarely reaches: what is worth keeping and what can be told from zero are then the same. */
#define MEMORY_RATIO 8.0
/* Without noise, terms whose effect is below the root of this share of the whole are rounding. */
#define LEAST_VARIANCE 1e-22
/* The novelty is averaged over about this many coefficients, and trusted once it is this low. */
#define NOVELTY_SPAN 48.0
#define NOVELTY_MARGIN 1.3

void si_evidence_place(si_evidence *evidence, const si_shape *shape, const si_kernels *kernels,
                       si_arena *arena) {
  evidence->targets = shape->targets;
  si_symmetric_place(&evidence->recent, kernels, shape->terms, arena);
  si_symmetric_place(&evidence->older, kernels, shape->terms, arena);
  evidence->target = si_arena_take(arena, shape->targets, sizeof(si_target_evidence));
  for (unsigned o = 0; o < shape->targets; o++) {
    si_target_evidence target = {0};
    target.recent = si_arena_take(arena, shape->padded, sizeof(double));
    target.older = si_arena_take(arena, shape->padded, sizeof(double));
    target.earlier = si_arena_take(arena, shape->padded, sizeof(double));
    if (evidence->target)
      evidence->target[o] = target;
  }
}

void si_evidence_reset(si_evidence *evidence) {
  const size_t bytes = evidence->older.padded * sizeof(double);
  si_symmetric_clear(&evidence->older);
  si_symmetric_clear(&evidence->recent);
  evidence->novelty = evidence->recent_share = 1;
  for (unsigned o = 0; o < evidence->targets; o++) {
    si_target_evidence *target = &evidence->target[o];
    memset(target->recent, 0, bytes);
    memset(target->older, 0, bytes);
    memset(target->earlier, 0, bytes);
    target->recent_variance = target->older_variance = target->shared_variance = 0;
  }
}

/* Moves what has been forgotten of the previous moment to the older information. */
static void age(si_evidence *evidence, const si_dense_fit *fit) {
  const double lost = (1 - fit->retention) * si_lesser(NOVELTY_MARGIN * evidence->novelty, 1);
  const double short_kept = 1 - lost;
  const double long_kept = si_greater(pow(short_kept, 1 / MEMORY_RATIO), 1 - 1 / MEMORY_RATIO);
  const double carried = fit->trust * long_kept;
  const double added = fit->trust * (long_kept - short_kept);
  si_symmetric_blend(&evidence->older, carried, &evidence->older, added, &evidence->recent);

  /* The variances follow the same sum, and are kept for each unit of older information. */
  const double older = 1 - evidence->recent_share;
  const double mass = carried * older + added * evidence->recent_share + DBL_MIN;
  for (unsigned o = 0; o < evidence->targets; o++) {
    si_target_evidence *target = &evidence->target[o];
    for (size_t j = 0; j < evidence->older.size; j++)
      target->older[j] = carried * target->older[j] + added * target->recent[j];
    const double own = carried * carried * older * target->older_variance;
    const double shared = carried * older * target->shared_variance;
    const double fresh = added * evidence->recent_share * target->recent_variance;
    target->older_variance = (own + added * (2 * shared + fresh)) / mass;
    target->shared_variance = short_kept * (shared + fresh) / mass;
  }
}

/* A dormant term has a zero row in P, and keeps it in R. */
static bool invert(si_tableau *tableau, si_symmetric *inverse) {
  si_tableau_start(tableau);
  for (unsigned j = 0; j < inverse->size; j++) {
    if (si_tableau_admits(tableau, j))
      si_tableau_sweep(tableau, j);
    else if (tableau->original[j] != 0)
      return false;
  }
  si_symmetric_flush(&tableau->stored);
  si_symmetric_blend(inverse, -1, &tableau->stored, 0, &tableau->stored);
  return true;
}

static double recent_share(const si_evidence *evidence) {
  double sum = 0;
  unsigned awake = 0;
  for (unsigned j = 0; j < evidence->recent.size; j++) {
    const double recent = si_symmetric_get(&evidence->recent, j, j);
    if (recent > 0) {
      sum += recent / (recent + si_symmetric_get(&evidence->older, j, j));
      awake++;
    }
  }
  return awake ? sum / awake : 1;
}

/* Returns the squared distance that h has moved, in its own deviations. */
static double gather_target(const si_evidence *evidence, si_target_evidence *target,
                            const double *h, double variance, double *scratch) {
  const si_symmetric *recent = &evidence->recent;
  const double share = evidence->recent_share;
  si_symmetric_multiply(recent, h, 1, target->recent);
  const double explained = recent->kernels->dot(h, target->recent, recent->padded);
  target->recent_variance = si_greater(variance, LEAST_VARIANCE * explained + DBL_MIN);
  target->long_variance = share * target->recent_variance +
                          (1 - share) * (target->older_variance + 2 * target->shared_variance);

  for (size_t j = 0; j < recent->size; j++)
    target->earlier[j] -= h[j];
  si_symmetric_multiply(recent, target->earlier, 1, scratch);
  const double moved = recent->kernels->dot(target->earlier, scratch, recent->padded);
  memcpy(target->earlier, h, recent->size * sizeof(double));
  return moved / target->recent_variance;
}

bool si_evidence_gather(si_evidence *evidence, si_tableau *tableau, const si_dense_fit *fit) {
  age(evidence, fit);
  if (!invert(tableau, &evidence->recent))
    return false;
  evidence->recent_share = recent_share(evidence);
  double moved = 0;
  for (size_t o = 0; o < evidence->targets; o++)
    moved += gather_target(evidence, &evidence->target[o],
                           fit->coefficients + o * evidence->recent.padded, fit->variances[o],
                           tableau->column);

  /* Least squares that keeps the share f moves each coefficient by 2 (1 - f) variances. H moves
   * less through silence, on a tone, or under weights that favour small errors. Counting each such
   * moment as fresh evidence would make its noise look like taps. */
  const double count = (double)evidence->targets * evidence->recent.size;
  const double novelty = si_lesser(moved / (2 * (1 - fit->retention) * count), 2);
  evidence->novelty += (novelty - evidence->novelty) * count / (count + NOVELTY_SPAN);
  return true;
}

double si_evidence_advantage(const si_evidence *evidence, unsigned target) {
  const si_target_evidence *known = &evidence->target[target];
  return known->recent_variance / (evidence->recent_share * known->long_variance);
}

static void pose(const si_evidence *evidence, unsigned target, double older, si_tableau *tableau) {
  const si_target_evidence *known = &evidence->target[target];
  si_symmetric_blend(&tableau->stored, 1, &evidence->recent, older, &evidence->older);
  for (size_t j = 0; j < evidence->recent.padded; j++)
    tableau->side[j] = known->recent[j] + older * known->older[j];
  si_tableau_start(tableau);
}

void si_evidence_pose_recent(const si_evidence *evidence, unsigned target, si_tableau *tableau) {
  pose(evidence, target, 0, tableau);
}

void si_evidence_pose_long(const si_evidence *evidence, unsigned target, si_tableau *tableau) {
  pose(evidence, target, 1, tableau);
}
