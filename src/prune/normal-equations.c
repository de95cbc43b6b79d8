/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The dense estimator holds R = P^-1 and r = R h, and between two moments keeps the share f of
 * them. With g = f^(1/8), the older information
 *
 *   E <- g E + (g - f) R,   e <- g e + (g - f) r
 *
 * makes R + E and r + e the normal equations of a memory eight times as long. They cost nothing a
 * frame, and inherit the estimator's start, weights and anti-windup. */
#include "prune/normal-equations.h"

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

void si_equations_place(si_equations *equations, const si_shape *shape, const si_kernels *kernels,
                        si_arena *arena) {
  equations->targets = shape->targets;
  si_symmetric_place(&equations->recent, kernels, shape->terms, arena);
  si_symmetric_place(&equations->older, kernels, shape->terms, arena);
  equations->target = si_arena_take(arena, shape->targets, sizeof(si_target_equations));
  for (unsigned o = 0; o < shape->targets; o++) {
    si_target_equations target = {0};
    target.recent = si_arena_take(arena, shape->padded, sizeof(double));
    target.older = si_arena_take(arena, shape->padded, sizeof(double));
    target.earlier = si_arena_take(arena, shape->padded, sizeof(double));
    if (equations->target)
      equations->target[o] = target;
  }
}

void si_equations_reset(si_equations *equations) {
  const size_t bytes = equations->older.padded * sizeof(double);
  si_symmetric_clear(&equations->older);
  si_symmetric_clear(&equations->recent);
  equations->novelty = equations->recent_share = 1;
  for (unsigned o = 0; o < equations->targets; o++) {
    si_target_equations *target = &equations->target[o];
    memset(target->recent, 0, bytes);
    memset(target->older, 0, bytes);
    memset(target->earlier, 0, bytes);
    target->recent_variance = target->older_variance = target->shared_variance = 0;
  }
}

void si_equations_archive(si_equations *equations, si_archive *archive) {
  const size_t n = equations->older.size;
  si_symmetric_archive(&equations->recent, archive);
  si_symmetric_archive(&equations->older, archive);
  si_archive_real(archive, &equations->recent_share);
  si_archive_real(archive, &equations->novelty);
  for (unsigned o = 0; o < equations->targets; o++) {
    si_target_equations *target = &equations->target[o];
    si_archive_reals(archive, target->recent, n);
    si_archive_reals(archive, target->older, n);
    si_archive_reals(archive, target->earlier, n);
    si_archive_real(archive, &target->recent_variance);
    si_archive_real(archive, &target->long_variance);
    si_archive_real(archive, &target->older_variance);
    si_archive_real(archive, &target->shared_variance);
  }
}

/* Moves what has been forgotten of the previous moment to the older information. */
static void age(si_equations *equations, const si_dense_fit *fit) {
  const double lost = (1 - fit->retention) * si_lesser(NOVELTY_MARGIN * equations->novelty, 1);
  const double short_kept = 1 - lost;
  const double long_kept = si_greater(pow(short_kept, 1 / MEMORY_RATIO), 1 - 1 / MEMORY_RATIO);
  const double carried = fit->trust * long_kept;
  const double added = fit->trust * (long_kept - short_kept);
  si_symmetric_blend(&equations->older, carried, &equations->older, added, &equations->recent);

  /* The variances follow the same sum, and are kept for each unit of older information. */
  const double older = 1 - equations->recent_share;
  const double mass = carried * older + added * equations->recent_share + DBL_MIN;
  for (unsigned o = 0; o < equations->targets; o++) {
    si_target_equations *target = &equations->target[o];
    for (size_t j = 0; j < equations->older.size; j++)
      target->older[j] = carried * target->older[j] + added * target->recent[j];
    const double own = carried * carried * older * target->older_variance;
    const double shared = carried * older * target->shared_variance;
    const double fresh = added * equations->recent_share * target->recent_variance;
    target->older_variance = (own + added * (2 * shared + fresh)) / mass;
    target->shared_variance = short_kept * (shared + fresh) / mass;
  }
}

/* An unexcited term has a zero row in P, and keeps it in R. */
static bool invert(si_sweep *sweep, si_symmetric *inverse) {
  si_sweep_start(sweep);
  for (unsigned j = 0; j < inverse->size; j++) {
    if (si_sweep_admits(sweep, j))
      si_sweep_term(sweep, j);
    else if (sweep->original[j] != 0)
      return false;
  }
  si_symmetric_flush(&sweep->stored);
  si_symmetric_blend(inverse, -1, &sweep->stored, 0, &sweep->stored);
  return true;
}

static double recent_share(const si_equations *equations) {
  double sum = 0;
  unsigned excited = 0;
  for (unsigned j = 0; j < equations->recent.size; j++) {
    const double recent = si_symmetric_get(&equations->recent, j, j);
    if (recent > 0) {
      sum += recent / (recent + si_symmetric_get(&equations->older, j, j));
      excited++;
    }
  }
  return excited ? sum / excited : 1;
}

/* Returns the squared distance that h has moved, in its own deviations. */
static double gather_target(const si_equations *equations, si_target_equations *target,
                            const double *h, double variance, double *scratch) {
  const si_symmetric *recent = &equations->recent;
  const double share = equations->recent_share;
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

bool si_equations_gather(si_equations *equations, si_sweep *sweep, const si_dense_fit *fit) {
  age(equations, fit);
  if (!invert(sweep, &equations->recent))
    return false;
  equations->recent_share = recent_share(equations);
  double moved = 0;
  for (size_t o = 0; o < equations->targets; o++)
    moved += gather_target(equations, &equations->target[o],
                           fit->coefficients + o * equations->recent.padded, fit->variances[o],
                           sweep->column);

  /* Least squares that keeps the share f moves each coefficient by 2 (1 - f) variances. H moves
   * less through silence, on a tone, or under weights that favour small errors. Counting each such
   * moment as fresh evidence would make its noise look like taps. */
  const double count = (double)equations->targets * equations->recent.size;
  const double novelty = si_lesser(moved / (2 * (1 - fit->retention) * count), 2);
  equations->novelty += (novelty - equations->novelty) * count / (count + NOVELTY_SPAN);
  return true;
}

double si_equations_advantage(const si_equations *equations, unsigned target) {
  const si_target_equations *known = &equations->target[target];
  return known->recent_variance / (equations->recent_share * known->long_variance);
}

static void pose(const si_equations *equations, unsigned target, double older, si_sweep *sweep) {
  const si_target_equations *known = &equations->target[target];
  si_symmetric_blend(&sweep->stored, 1, &equations->recent, older, &equations->older);
  for (size_t j = 0; j < equations->recent.padded; j++)
    sweep->side[j] = known->recent[j] + older * known->older[j];
  si_sweep_start(sweep);
}

void si_equations_pose_recent(const si_equations *equations, unsigned target, si_sweep *sweep) {
  pose(equations, target, 0, sweep);
}

void si_equations_pose_long(const si_equations *equations, unsigned target, si_sweep *sweep) {
  pose(equations, target, 1, sweep);
}
