/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A term's score is the fall in squared error that it buys beside the terms in the fit, over the
 * noise variance: a squared t statistic. A choice has four steps.
 *
 *   1. Stepwise regression finds the clear terms, starting from the last ones.
 *   2. The other terms join one by one and are scored as they do. For idle terms these scores are
 *      independent, however alike the terms are. Scores beside a chosen set are not: there, a run
 *      of false terms props itself up, and a run of true ones can hide itself.
 *   3. The scores give each term its threshold (thresholds.h).
 *   4. Stepwise regression, from the full model down, applies them. */
#include "prune/selection.h"

#include <math.h>

/* A threshold leans this far towards the last choice, so that a term on it does not flicker. */
#define HYSTERESIS 0.1
/* See emphasis(). */
#define EMPHASIS_PER_ODDS 3.0
#define LARGEST_EMPHASIS 50.0
/* Scores of the recent fit. Noise reaches the first in one term of a million, and a term below the
 * second could be zero. */
#define CLEAR_SCORE 24.0
#define FAINT_SCORE 9.0
/* The best of n idle terms scores about 2 ln n less the credit. While the errors are as usual, a
 * newcomer must beat that by this much. */
#define NEWCOMER_SCORE 18.0
#define NEWCOMER_CREDIT 2.5
/* The long memory is let go when its estimates have this many times the recent ones' variance. */
#define STALE_RATIO 2.0

void si_support_place(si_support *support, const si_shape *shape, si_arena *arena) {
  support->kept = si_arena_take(arena, shape->terms, sizeof(bool));
  support->clear = si_arena_take(arena, shape->terms, sizeof(bool));
}

void si_support_reset(si_support *support, const si_shape *shape) {
  for (size_t j = 0; j < shape->terms; j++)
    support->kept[j] = support->clear[j] = false;
  si_pattern_reset(&support->pattern);
}

void si_support_archive(si_support *support, const si_shape *shape, si_archive *archive) {
  si_archive_flags(archive, support->kept, shape->terms);
  si_archive_flags(archive, support->clear, shape->terms);
  for (size_t size = 0; size < SI_SIZE_CLASSES; size++)
    si_archive_floats(archive, support->pattern.after[size].of, SI_SIZE_CLASSES);
}

void si_selector_place(si_selector *selector, const si_shape *shape, const si_kernels *kernels,
                       si_arena *arena) {
  selector->candidates = shape->terms - shape->constant;
  si_sweep_place(&selector->sweep, kernels, shape->terms, arena);
  selector->units = si_arena_take(arena, shape->terms, sizeof(double));
  selector->scores = si_arena_take(arena, shape->terms, sizeof(double));
  selector->thresholds = si_arena_take(arena, shape->terms, sizeof(double));
  selector->estimates = si_arena_take(arena, shape->terms, sizeof(double));
  selector->scratch = si_arena_take(arena, 2 * (size_t)shape->terms, sizeof(si_classes));
}

/* The constant goes first, so that no other term can take its place. */
static void sweep_in(si_selector *selector, const bool *kept) {
  si_sweep *sweep = &selector->sweep;
  for (unsigned j = sweep->stored.size; j-- > 0;)
    if ((kept[j] || j >= selector->candidates) && si_sweep_admits(sweep, j))
      si_sweep_term(sweep, j);
}

static unsigned read_support(const si_sweep *sweep, bool *kept) {
  unsigned count = 0;
  for (size_t j = 0; j < sweep->stored.size; j++)
    count += kept[j] = si_sweep_holds(sweep, j);
  return count;
}

static double score(const si_selector *selector, size_t term, double variance) {
  const si_sweep *sweep = &selector->sweep;
  if (!si_sweep_holds(sweep, term) && !si_sweep_admits(sweep, term))
    return 0;
  return sweep->side[term] * sweep->side[term] /
         (fabs(sweep->diagonal[term]) * variance * selector->units[term]);
}

/* Drops, or adds, the term that is furthest on the wrong side of its threshold, if there is one. */
static bool move_one(si_selector *selector, bool dropping, double variance) {
  si_sweep *sweep = &selector->sweep;
  unsigned best = 0;
  double best_gain = 0;
  for (unsigned j = 0; j < selector->candidates; j++) {
    if (si_sweep_holds(sweep, j) != dropping)
      continue;
    const double evidence = score(selector, j, variance);
    const double threshold = selector->thresholds[j];
    const double gain = dropping ? threshold - evidence : evidence - threshold;
    if (gain > best_gain) {
      best_gain = gain;
      best = j;
    }
  }
  if (best_gain > 0)
    si_sweep_term(sweep, best);
  return best_gain > 0;
}

/* Every move lowers the squared error plus the kept terms' thresholds, so the search ends. The
 * limit on rounds only bounds its cost: the next choice carries on from here. */
static void search(si_selector *selector, double variance) {
  const unsigned most_rounds = 5;
  for (unsigned round = 0; round < most_rounds; round++) {
    bool moved = false;
    while (move_one(selector, round % 2 == 0, variance))
      moved = true;
    if (!moved && round > 0)
      return;
  }
}

/* Errors are judged in decibels. A false term costs a sparse model a large share of its error, and
 * a lost one costs a dense model a small share, so zeros count for more the more there are. */
static double emphasis(unsigned kept, unsigned terms) {
  return si_lesser(1 + EMPHASIS_PER_ODDS * (terms - kept) / (kept + 1), LARGEST_EMPHASIS);
}

/* Fits and scores the terms that are beyond doubt. Returns their number. */
static unsigned score_clear_terms(si_selector *selector, bool *clear, double variance) {
  sweep_in(selector, clear);
  for (size_t j = 0; j < selector->candidates; j++)
    selector->thresholds[j] = CLEAR_SCORE;
  search(selector, variance);
  for (size_t j = 0; j < selector->candidates; j++)
    selector->scores[j] = score(selector, j, variance);
  return read_support(&selector->sweep, clear);
}

/* Scores each other term as it joins those before it. */
static void score_doubtful_terms(si_selector *selector, double variance) {
  si_sweep *sweep = &selector->sweep;
  for (unsigned j = 0; j < selector->candidates; j++) {
    if (!si_sweep_admits(sweep, j))
      continue;
    selector->scores[j] = score(selector, j, variance);
    si_sweep_term(sweep, j);
  }
}

unsigned si_select(si_selector *selector, const si_equations *equations, unsigned target,
                   double freedom, si_support *support) {
  si_sweep *sweep = &selector->sweep;
  const double variance = equations->target[target].long_variance;
  for (size_t j = 0; j < selector->candidates; j++)
    selector->units[j] = support->kept[j] ? 1 : freedom;
  si_equations_pose_long(equations, target, sweep);
  const unsigned clear = score_clear_terms(selector, support->clear, variance);
  score_doubtful_terms(selector, variance);
  const si_stakes stakes = {
      .advantage = si_greater(si_equations_advantage(equations, target), 1),
      .emphasis = emphasis(clear, sweep->stored.size),
  };
  si_find_thresholds(&support->pattern, selector->scores, selector->candidates, stakes,
                     selector->scratch, selector->thresholds);
  for (size_t j = 0; j < selector->candidates; j++)
    selector->thresholds[j] *= support->kept[j] ? 1 - HYSTERESIS : 1 + HYSTERESIS;
  search(selector, variance);
  for (size_t j = 0; j < selector->candidates; j++)
    selector->estimates[j] = sweep->side[j];
  return read_support(sweep, support->kept);
}

/* A term has clearly appeared, or has clearly gone. Kept terms may drift as they like. */
static bool contradicts(const si_selector *selector, size_t term, double variance) {
  const si_sweep *sweep = &selector->sweep;
  const double recent = score(selector, term, variance);
  if (!si_sweep_holds(sweep, term))
    return recent > CLEAR_SCORE;
  const double gap = sweep->side[term] - selector->estimates[term];
  return recent < FAINT_SCORE && gap * gap > -CLEAR_SCORE * sweep->diagonal[term] * variance;
}

static bool is_steady(const si_selector *selector, const si_equations *equations, unsigned target) {
  for (size_t j = 0; j < selector->candidates; j++)
    if (contradicts(selector, j, equations->target[target].recent_variance))
      return false;
  return STALE_RATIO * si_equations_advantage(equations, target) > 1;
}

/* A new tap raises the errors, and so hides behind the noise that it seems to cause, while the long
 * memory has barely seen it. So the more the errors have risen, the less the best excluded term
 * must stand out in the recent fit to join at once. */
static void admit_newcomer(si_selector *selector, const si_target_equations *known) {
  const double rise = known->recent_variance / known->long_variance;
  const double threshold =
      2 * log(selector->candidates) + NEWCOMER_SCORE / (rise * rise) - NEWCOMER_CREDIT;
  for (size_t j = 0; j < selector->candidates; j++)
    selector->thresholds[j] = threshold;
  move_one(selector, false, known->recent_variance);
}

bool si_fit_support(si_selector *selector, const si_equations *equations, unsigned target,
                    si_support *support) {
  si_equations_pose_recent(equations, target, &selector->sweep);
  sweep_in(selector, support->kept);
  const bool steady = is_steady(selector, equations, target);
  admit_newcomer(selector, &equations->target[target]);
  read_support(&selector->sweep, support->kept);
  return steady;
}
