/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "regimes/count.h"

#include "jmls/errors-in-variables.h"

#include <float.h>

/* Passes of EM for each start, and the most for the two best and for the models after those. */
#define HEAT_PASSES 4
#define FINAL_PASSES 60
/* Models are compared when no more than this is left to gain. */
#define COMPARED_NATS 0.2
/* By which outliers must beat the textbook model, which has none. */
#define OUTLIER_NATS 10
/* Splitting a mode gains much the same until this share of its rows has come or gone. Until then,
 * only so many of the best such splits are run again. */
#define MOVED_SHARE 0.05
#define PROMISING 5

void si_count_place(si_count *count, const si_table *table, unsigned modes, si_arena *arena) {
  const si_sample *sample = &table->snapshot.sample;
  si_candidate *all[] = {&count->best, &count->trial, &count->finalists[0], &count->finalists[1]};
  for (size_t i = 0; i < sizeof all / sizeof(si_candidate *); i++) {
    all[i]->mixture = (si_mixture){
        .regressors = sample->regressors, .targets = sample->targets, .capacity = modes};
    si_mixture_place(&all[i]->mixture, arena);
  }
  si_merge_test_place(&count->test, sample, arena);
  for (unsigned k = 0; k < 2; k++)
    count->memberships[k] = si_arena_take(arena, sample->stride, sizeof(double));
}

static void settle(si_table *table, si_candidate *candidate) {
  si_baum_welch_fit(table, candidate, FINAL_PASSES, COMPARED_NATS);
}

void si_count_start(si_count *count, si_table *table) {
  count->best.shared = count->settings->variance != SYSIDENT_VARIANCE_SEPARATE;
  count->best.robust = !count->settings->no_outliers;
  si_start_single(table, &count->best);
  settle(table, &count->best);
}

/* The starts that are run again are those that gained no less than this when they last ran. */
static double least_promise(const si_count *count) {
  const unsigned starts = si_start_count(count->best.mixture.count);
  double least = INFINITY;
  for (unsigned way = 0; way < starts; way++) {
    unsigned ahead = 0;
    for (unsigned other = 0; other < starts; other++)
      ahead += isfinite(count->gains[other]) && count->gains[other] > count->gains[way];
    least = ahead < PROMISING ? fmin(least, count->gains[way]) : least;
  }
  return least;
}

/* Leaves the best model with one more mode as the first finalist. Returns whether every start ran.
 */
static bool race(si_count *count, si_table *table, double promise) {
  si_candidate *trial = &count->trial, *finalists = count->finalists;
  bool whole = true;
  finalists[0].score = finalists[1].score = -INFINITY;
  for (unsigned way = 0; way < si_start_count(count->best.mixture.count); way++) {
    if (count->gains[way] < promise) {
      whole = false;
      continue;
    }
    si_candidate_copy(trial, &count->best);
    si_baum_welch_expect(table, trial);
    count->gains[way] = -DBL_MAX;
    if (!si_start_birth(table, trial, way, count->settings->variance == SYSIDENT_VARIANCE_AUTO))
      continue;
    si_baum_welch_fit(table, trial, HEAT_PASSES, COMPARED_NATS);
    count->gains[way] = fmax(trial->score - count->best.score, -DBL_MAX);
    si_candidate *weaker = &finalists[finalists[1].score < finalists[0].score];
    if (trial->score > weaker->score)
      si_candidate_copy(weaker, trial);
  }
  for (unsigned i = 0; i < 2; i++)
    if (finalists[i].score > -INFINITY)
      settle(table, &finalists[i]);
  if (finalists[1].score > finalists[0].score)
    si_candidate_copy(&finalists[0], &finalists[1]);
  return whole;
}

static void keep_if_better(si_count *count, si_table *table, si_candidate *kept) {
  settle(table, &count->trial);
  if (count->trial.score > kept->score)
    si_candidate_copy(kept, &count->trial);
}

static void choose_variances(si_count *count, si_table *table, si_candidate *candidate) {
  if (count->settings->variance != SYSIDENT_VARIANCE_AUTO || candidate->mixture.count == 1)
    return;
  si_candidate_copy(&count->trial, candidate);
  count->trial.shared = !candidate->shared;
  si_baum_welch_pool(&count->trial);
  keep_if_better(count, table, candidate);
}

/* Forgets what the starts gained, but for the splits of modes that the winner has left alone. */
static void expire_gains(si_count *count, const si_mixture *winner) {
  const si_mixture *before = &count->best.mixture;
  for (unsigned way = 0; way < si_start_count(winner->count); way++) {
    const int k = si_start_mode(way);
    if (k < 0 || k >= (int)before->count ||
        fabs(winner->modes[k].frames - before->modes[k].frames) >
            MOVED_SHARE * before->modes[k].frames)
      count->gains[way] = INFINITY;
  }
}

static bool grow(si_count *count, si_table *table) {
  si_candidate *winner = &count->finalists[0];
  if (!race(count, table, least_promise(count)) && winner->score <= count->best.score)
    race(count, table, -INFINITY);
  if (winner->score == -INFINITY)
    return false;
  choose_variances(count, table, winner);
  if (!count->settings->modes && winner->score <= count->best.score)
    return false;
  expire_gains(count, &winner->mixture);
  si_candidate_copy(&count->best, winner);
  return true;
}

static void take_pair(si_count *count, si_table *table, const unsigned modes[2],
                      si_merge_side pair[2]) {
  for (unsigned k = 0; k < 2; k++) {
    table->kernels->weigh(table, modes[k], count->memberships[k]);
    pair[k] = (si_merge_side){&count->best.mixture.modes[modes[k]], count->memberships[k],
                              table->chain.filtered + modes[k] * table->chain.stride, 1, false};
  }
}

/* After an E step. Returns whether there was such a mode. */
static bool remove_input_noise(si_count *count, si_table *table) {
  si_mixture *mixture = &count->best.mixture;
  table->snapshot.sample.membership = table->chain.smoothed;
  for (unsigned k = 0; k < mixture->count; k++) {
    if (si_fits_only_input_noise(&table->snapshot, mixture, k)) {
      si_mixture_remove(mixture, k);
      settle(table, &count->best);
      return true;
    }
  }
  return false;
}

/* After that. Least squares on every row is led by rare clicks or edges, and wins if it predicts
 * them all. Returns whether it did. */
static bool merge_all(si_count *count, si_table *table) {
  si_snapshot *snapshot = &table->snapshot;
  si_candidate *one = &count->trial;
  if (count->best.mixture.count == 1 || !si_idle_mode_misses_events(snapshot, &count->best.mixture))
    return false;
  si_candidate_copy(one, &count->best);
  while (one->mixture.count > 1)
    si_mixture_remove(&one->mixture, 1);
  memcpy(snapshot->weights, table->usable, table->chain.frames * sizeof(double));
  si_baum_welch_regress(table, &one->mixture.modes[0], table->rows);
  one->robust = true;
  settle(table, one);
  table->kernels->weigh(table, 0, snapshot->sample.membership = count->memberships[0]);
  if (!si_predicts_all_events(snapshot, &one->mixture))
    return false;
  one->robust = count->best.robust;
  si_candidate_copy(&count->best, one);
  return true;
}

/* Where other modes compete for the rows, those that the pair wins suit it by selection. Returns an
 * allowance for that: about a fifth of the entropy of the choice. */
static double selection_bias(const si_table *table, const si_merge_side pair[2]) {
  double nats = 0;
  for (size_t t = 0; t < table->chain.frames; t++) {
    const double share = pair[0].membership[t] + pair[1].membership[t];
    nats += 0.5 * share * (1 - share);
  }
  return nats;
}

/* Returns whether there was a pair to merge. */
static bool merge_closest(si_count *count, si_table *table) {
  si_mixture *mixture = &count->best.mixture;
  unsigned weakest[2] = {0}, modes[2];
  double least = 0;
  for (modes[1] = 1; modes[1] < mixture->count; modes[1]++) {
    for (modes[0] = 0; modes[0] < modes[1]; modes[0]++) {
      si_merge_side pair[2];
      unsigned target;
      take_pair(count, table, modes, pair);
      const double separation = si_merge_separation(&table->snapshot, pair, &target);
      if ((weakest[1] && separation > least) ||
          si_merge_test_run(&count->test, &table->snapshot, pair) > selection_bias(table, pair))
        continue;
      least = separation;
      memcpy(weakest, modes, sizeof modes);
    }
  }
  if (!weakest[1])
    return false;
  for (unsigned k = 0; k < 2; k++)
    table->kernels->weigh(table, weakest[k], count->memberships[k]);
  for (size_t t = 0; t < table->chain.frames; t++)
    table->snapshot.weights[t] = count->memberships[0][t] + count->memberships[1][t];
  si_baum_welch_regress(table, &mixture->modes[weakest[0]],
                        si_total(table->snapshot.weights, table->chain.frames));
  si_mixture_merge(mixture, weakest[0], weakest[1]);
  si_baum_welch_pool(&count->best);
  settle(table, &count->best);
  return true;
}

void si_count_try_without_outliers(si_count *count, si_table *table) {
  if (!count->best.robust)
    return;
  si_candidate *plain = &count->finalists[0];
  si_candidate_copy(plain, &count->best);
  plain->robust = false;
  settle(table, plain);
  choose_variances(count, table, plain);
  if (plain->score > count->best.score - OUTLIER_NATS)
    si_candidate_copy(&count->best, plain);
}

/* Returns whether there was a mode too many. */
static bool shrink(si_count *count, si_table *table) {
  si_baum_welch_expect(table, &count->best);
  return merge_closest(count, table) || remove_input_noise(count, table) || merge_all(count, table);
}

void si_count_search(si_count *count, si_table *table) {
  si_candidate *best = &count->best;
  for (unsigned way = 0; way < SI_MOST_STARTS; way++)
    count->gains[way] = INFINITY;
  while (best->mixture.count < best->mixture.capacity && grow(count, table)) {
  }
  if (!count->settings->modes && shrink(count, table)) {
    while (shrink(count, table)) {
    }
    choose_variances(count, table, best);
  }
}
