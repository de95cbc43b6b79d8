/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A term's score is the fall in squared error that it buys beside the terms in the fit, over the
 * noise variance: a squared t statistic. A choice has four steps.
 *
 *   1. Stepwise regression finds the clear terms, starting from the last ones.
 *   2. The other terms join one by one and are scored as they do. For idle terms these scores are
 *      independent, however alike the terms are. Scores beside a chosen set are not: there, a run
 *      of false terms props itself up, and a run of true ones can hide itself.
 *   3. The scores give each term its threshold (thresholds.h).
 *   4. Stepwise regression, from the full model down, applies them.
 *
 * The two parts of a complex term are one candidate, and go in and out together. */
#include "prune/selection.h"

#include <math.h>
#include <string.h>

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
  selector->parts = si_parts(shape);
  selector->candidates = si_unknowns(shape) - shape->constant;
  si_sweep_place(&selector->sweep, kernels, shape->terms, arena);
  selector->units = si_arena_take(arena, shape->terms, sizeof(double));
  selector->scores = si_arena_take(arena, shape->terms, sizeof(double));
  selector->thresholds = si_arena_take(arena, shape->terms, sizeof(double));
  selector->estimates = si_arena_take(arena, shape->terms, sizeof(double));
  selector->scratch = si_arena_take(arena, 2 * (size_t)shape->terms, sizeof(si_classes));
}

static bool holds(const si_selector *selector, size_t candidate) {
  return si_sweep_holds(&selector->sweep, selector->parts * candidate);
}

static bool admits(const si_selector *selector, size_t candidate) {
  return si_sweep_admits(&selector->sweep, selector->parts * candidate) &&
         si_sweep_admits(&selector->sweep, selector->parts * (candidate + 1) - 1);
}

static void move(si_selector *selector, unsigned candidate) {
  for (unsigned part = 0; part < selector->parts; part++)
    si_sweep_term(&selector->sweep, selector->parts * candidate + part);
}

/* The constant goes first, so that no other term can take its place. */
static void sweep_in(si_selector *selector, const bool *kept) {
  for (unsigned j = selector->sweep.stored.size / selector->parts; j-- > 0;)
    if ((kept[j] || j >= selector->candidates) && admits(selector, j))
      move(selector, j);
}

static unsigned read_support(const si_selector *selector, bool *kept) {
  unsigned count = 0;
  for (size_t j = 0; j < selector->sweep.stored.size / selector->parts; j++)
    count += kept[j] = holds(selector, j);
  return count;
}

/* The squared distance of a candidate's entries in the sweep's side from these, or from zero. */
static double side_distance(const si_selector *selector, size_t candidate, const double *from) {
  double sum = 0;
  for (size_t j = selector->parts * candidate; j < selector->parts * (candidate + 1); j++) {
    const double gap = selector->sweep.side[j] - (from ? from[j] : 0);
    sum += gap * gap;
  }
  return sum;
}

/* A complex term's score has two degrees of freedom. It is turned into the score with one that
 * chance reaches as often: the tails are exp(-s / 2) and about exp(-s / 2) / sqrt(1 + pi s / 2). */
static double score(const si_selector *selector, size_t candidate, double variance) {
  const double half_pi = 1.5707963267948966;
  if (!holds(selector, candidate) && !admits(selector, candidate))
    return 0;
  const double sum = side_distance(selector, candidate, NULL) /
                     (fabs(selector->sweep.diagonal[selector->parts * candidate]) * variance *
                      selector->units[candidate]);
  return selector->parts == 2 ? si_greater(sum - log1p(half_pi * sum), 0) : sum;
}

/* Drops, or adds, the term that is furthest on the wrong side of its threshold, if there is one. */
static bool move_one(si_selector *selector, bool dropping, double variance) {
  unsigned best = 0;
  double best_gain = 0;
  for (unsigned j = 0; j < selector->candidates; j++) {
    if (holds(selector, j) != dropping)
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
    move(selector, best);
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
  return read_support(selector, clear);
}

/* Scores each other term as it joins those before it. */
static void score_doubtful_terms(si_selector *selector, double variance) {
  for (unsigned j = 0; j < selector->candidates; j++) {
    if (!admits(selector, j))
      continue;
    selector->scores[j] = score(selector, j, variance);
    move(selector, j);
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
      .emphasis = emphasis(clear, sweep->stored.size / selector->parts),
  };
  si_find_thresholds(&support->pattern, selector->scores, selector->candidates, stakes,
                     selector->scratch, selector->thresholds);
  for (size_t j = 0; j < selector->candidates; j++)
    selector->thresholds[j] *= support->kept[j] ? 1 - HYSTERESIS : 1 + HYSTERESIS;
  search(selector, variance);
  memcpy(selector->estimates, sweep->side, sweep->stored.size * sizeof(double));
  return read_support(selector, support->kept);
}

/* A term has clearly appeared, or has clearly gone. Kept terms may drift as they like. */
static bool contradicts(const si_selector *selector, size_t term, double variance) {
  const double recent = score(selector, term, variance);
  if (!holds(selector, term))
    return recent > CLEAR_SCORE;
  return recent < FAINT_SCORE &&
         side_distance(selector, term, selector->estimates) >
             -CLEAR_SCORE * selector->sweep.diagonal[selector->parts * term] * variance;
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
  read_support(selector, support->kept);
  return steady;
}
