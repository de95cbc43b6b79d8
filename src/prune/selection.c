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
#define NEWCOMER_CREDIT 3.5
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

void si_selector_place(si_selector *selector, const si_shape *shape, const si_kernels *kernels,
                       si_arena *arena) {
  selector->candidates = shape->terms - shape->constant;
  si_tableau_place(&selector->tableau, kernels, shape->terms, arena);
  selector->units = si_arena_take(arena, shape->terms, sizeof(double));
  selector->scores = si_arena_take(arena, shape->terms, sizeof(double));
  selector->thresholds = si_arena_take(arena, shape->terms, sizeof(double));
  selector->estimates = si_arena_take(arena, shape->terms, sizeof(double));
  selector->scratch = si_arena_take(arena, 2 * (size_t)shape->terms, sizeof(si_classes));
}

/* The constant goes first, so that no other term can take its place. */
static void sweep_in(si_selector *selector, const bool *kept) {
  si_tableau *tableau = &selector->tableau;
  for (unsigned j = tableau->stored.size; j-- > 0;)
    if ((kept[j] || j >= selector->candidates) && si_tableau_admits(tableau, j))
      si_tableau_sweep(tableau, j);
}

static unsigned read_support(const si_tableau *tableau, bool *kept) {
  unsigned count = 0;
  for (size_t j = 0; j < tableau->stored.size; j++)
    count += kept[j] = si_tableau_holds(tableau, j);
  return count;
}

static double score(const si_selector *selector, size_t term, double variance) {
  const si_tableau *tableau = &selector->tableau;
  if (!si_tableau_holds(tableau, term) && !si_tableau_admits(tableau, term))
    return 0;
  return tableau->side[term] * tableau->side[term] /
         (fabs(tableau->diagonal[term]) * variance * selector->units[term]);
}

/* Drops, or adds, the term that is furthest on the wrong side of its threshold, if there is one. */
static bool move_one(si_selector *selector, bool dropping, double variance) {
  si_tableau *tableau = &selector->tableau;
  unsigned best = 0;
  double best_gain = 0;
  for (unsigned j = 0; j < selector->candidates; j++) {
    if (si_tableau_holds(tableau, j) != dropping)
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
    si_tableau_sweep(tableau, best);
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
  return read_support(&selector->tableau, clear);
}

/* Scores each other term as it joins those before it. */
static void score_doubtful_terms(si_selector *selector, double variance) {
  si_tableau *tableau = &selector->tableau;
  for (unsigned j = 0; j < selector->candidates; j++) {
    if (!si_tableau_admits(tableau, j))
      continue;
    selector->scores[j] = score(selector, j, variance);
    si_tableau_sweep(tableau, j);
  }
}

unsigned si_select(si_selector *selector, const si_evidence *evidence, unsigned target,
                   double freedom, si_support *support) {
  si_tableau *tableau = &selector->tableau;
  const double variance = evidence->target[target].long_variance;
  for (size_t j = 0; j < selector->candidates; j++)
    selector->units[j] = support->kept[j] ? 1 : freedom;
  si_evidence_pose_long(evidence, target, tableau);
  const unsigned clear = score_clear_terms(selector, support->clear, variance);
  score_doubtful_terms(selector, variance);
  const si_stakes stakes = {
      .advantage = si_greater(si_evidence_advantage(evidence, target), 1),
      .emphasis = emphasis(clear, tableau->stored.size),
  };
  si_find_thresholds(&support->pattern, selector->scores, selector->candidates, stakes,
                     selector->scratch, selector->thresholds);
  for (size_t j = 0; j < selector->candidates; j++)
    selector->thresholds[j] *= support->kept[j] ? 1 - HYSTERESIS : 1 + HYSTERESIS;
  search(selector, variance);
  for (size_t j = 0; j < selector->candidates; j++)
    selector->estimates[j] = tableau->side[j];
  return read_support(tableau, support->kept);
}

/* A term has clearly appeared, or has clearly gone. Kept terms may drift as they like. */
static bool contradicts(const si_selector *selector, size_t term, double variance) {
  const si_tableau *tableau = &selector->tableau;
  const double recent = score(selector, term, variance);
  if (!si_tableau_holds(tableau, term))
    return recent > CLEAR_SCORE;
  const double gap = tableau->side[term] - selector->estimates[term];
  return recent < FAINT_SCORE && gap * gap > -CLEAR_SCORE * tableau->diagonal[term] * variance;
}

static bool is_steady(const si_selector *selector, const si_evidence *evidence, unsigned target) {
  for (size_t j = 0; j < selector->candidates; j++)
    if (contradicts(selector, j, evidence->target[target].recent_variance))
      return false;
  return STALE_RATIO * si_evidence_advantage(evidence, target) > 1;
}

/* A new tap raises the errors, and so hides behind the noise that it seems to cause, while the long
 * memory has barely seen it. So the more the errors have risen, the less the best excluded term
 * must stand out in the recent fit to join at once. */
static void admit_newcomer(si_selector *selector, const si_target_evidence *known) {
  const double rise = known->recent_variance / known->long_variance;
  const double threshold =
      2 * log(selector->candidates) + NEWCOMER_SCORE / (rise * rise) - NEWCOMER_CREDIT;
  for (size_t j = 0; j < selector->candidates; j++)
    selector->thresholds[j] = threshold;
  move_one(selector, false, known->recent_variance);
}

bool si_fit_support(si_selector *selector, const si_evidence *evidence, unsigned target,
                    si_support *support) {
  si_evidence_pose_recent(evidence, target, &selector->tableau);
  sweep_in(selector, support->kept);
  const bool steady = is_steady(selector, evidence, target);
  admit_newcomer(selector, &evidence->target[target]);
  read_support(&selector->tableau, support->kept);
  return steady;
}
