/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/search.h"

#include "jmls/em.h"
#include "jmls/errors-in-variables.h"
#include "jmls/spurious.h"

#include <limits.h>
#include <math.h>

/* A mode is free while the window holds this share of all its frames. An older one knows more than
 * the window does, so its coefficients are left to its estimator. */
#define FREE_SHARE 0.33
/* A window is under-excited when its excitation is this many nats under the best so far. */
#define UNDER_EXCITED_NATS 1
/* The stream has just changed when the latest frames' misfit is this many times the window's. */
#define CHANGE_MISFIT 2.5

/* A fit ends after this many iterations, when one gains fewer nats than this, or when this many
 * more like the last would not get its move accepted. */
#define MOST_ITERATIONS 40
#define SETTLED_NATS 0.3
#define PATIENCE 10

/* Since a stream is searched again and again, a new mode must gain this many nats beyond its
 * complexity penalty, and these more for each further frame that it takes to make an independent
 * one. */
#define BIRTH_NATS 7
#define CHANCE_NATS 4
/* In place of the first, when the user has said that more modes are to come. */
#define KNOWN_NATS 1

void si_search_place(si_search *search, const si_window *window, const si_mixture *sizes,
                     si_arena *arena) {
  search->best = search->candidate = *sizes;
  si_mixture_place(&search->best, arena);
  si_mixture_place(&search->candidate, arena);
  si_snapshot_place(&search->snapshot, window, sizes->capacity, arena);
  si_merge_test_place(&search->merge_test, &search->snapshot.sample, arena);
  search->proposer.misfit = si_arena_take(arena, window->capacity, sizeof(double));
  search->proposer.states = si_arena_take(arena, window->capacity, sizeof(unsigned));
}

void si_search_reset(si_search *search) {
  search->proposer.random = (si_random){0};
  search->peak_excitation = -INFINITY;
  search->proposer.turns = 0;
}

void si_search_load(si_search *search, const si_window *window) {
  si_snapshot_take(&search->snapshot, window);
  const double excitation = si_snapshot_excitation(&search->snapshot);
  search->under_excited = excitation < search->peak_excitation - UNDER_EXCITED_NATS;
  search->peak_excitation = fmax(excitation, search->peak_excitation);
}

void si_search_begin(si_search *search, const si_mixture *present) {
  const unsigned frames = search->snapshot.sample.frames;
  si_mixture_copy(&search->candidate, present);
  const unsigned plenty = 64 + 3 * present->regressors;
  for (unsigned k = 0; k < present->count; k++) {
    si_component *mode = &search->candidate.modes[k];
    mode->free_coefficients = mode->frames >= FREE_SHARE * mode->total_frames;
    mode->free_variance =
        mode->free_coefficients || mode->frames >= plenty || present->capacity == 1;
  }
  /* A stream that is all outliers has only grown noisier. */
  if (present->capacity == 1 && present->modes[0].frames < SI_FEWEST_INLIERS * frames)
    memcpy(search->candidate.modes[0].variance, present->outlier_variance,
           present->targets * sizeof(double));
  si_em_bound_variances(&search->snapshot, &search->candidate);
  search->free_indices = si_mixture_indices(&search->candidate, true);
  search->changed = search->change_at_end = false;
  search->move = SI_MOVE_REFIT;
  search->iterations = 0;
  search->births_left = frames >= 2 * si_proposal_length(&search->snapshot) ? SI_PROPOSAL_KINDS : 0;
  search->deaths_left = present->capacity;
}

/* Making candidates */

/* First by what the window shows of it, and among the absent by all the frames that they have had.
 */
static double support(const si_component *mode) {
  return mode->frames + log1p(mode->total_frames);
}

/* The mode that is given up for a new one at capacity: the least supported, or at times any free
 * one. */
static unsigned pick_replaced(si_search *search) {
  const si_mixture *mixture = &search->candidate;
  unsigned replaced = 0;
  for (unsigned k = 1; k < mixture->count; k++)
    replaced = support(&mixture->modes[k]) < support(&mixture->modes[replaced]) ? k : replaced;
  const unsigned drawn = si_random_below(&search->proposer.random, 2 * mixture->count);
  return drawn < mixture->count && mixture->modes[drawn].free_coefficients ? drawn : replaced;
}

/* A mode that was born in a rest has learnt some direction from the input's noise, and takes each
 * frame that shows it for an outlier. EM cannot leave that, and the few frames of the events do not
 * pay for a better mode beside it. So every other birth is in place of one. */
static void give_up_any_free_mode(si_search *search) {
  si_mixture *mixture = &search->candidate;
  const unsigned drawn = si_random_below(&search->proposer.random, 2 * mixture->count);
  if (drawn < mixture->count && mixture->modes[drawn].free_coefficients)
    si_mixture_remove(mixture, drawn);
}

static void propose_birth(si_search *search) {
  si_mixture *mixture = &search->candidate;
  si_mixture_copy(mixture, &search->best);
  search->move = SI_MOVE_BIRTH;
  if (mixture->count < mixture->capacity && search->noisy_rests && mixture->count > 1)
    give_up_any_free_mode(search);
  if (mixture->count == mixture->capacity) {
    const unsigned replaced = pick_replaced(search);
    if (!mixture->modes[replaced].free_coefficients && mixture->count > 1)
      search->move = SI_MOVE_REPLACEMENT;
    search->replaced = replaced;
    si_mixture_remove(mixture, replaced);
  }
  si_propose(&search->proposer, &search->snapshot, mixture,
             search->change_at_end ? SI_PROPOSAL_WORST_RUN
                                   : si_proposer_next_kind(&search->proposer));
}

/* EM does not get from a mode that fits the input's noise to the true one, since each event that
 * it misses counts as an outlier or as another mode's. So a fit that the events lead is tried.
 * After the refit; false if there is no call for it. */
static bool propose_merge(si_search *search) {
  si_mixture *mixture = &search->candidate;
  for (unsigned k = 0; k < mixture->count; k++)
    if (!mixture->modes[k].free_coefficients && mixture->modes[k].frames >= 1)
      return false;
  if (!si_mixture_indices(mixture, true) || !si_idle_mode_misses_events(&search->snapshot, mixture))
    return false;
  si_propose_merged(&search->snapshot, mixture);
  search->move = SI_MOVE_MERGE;
  return true;
}

/* No established mode is given up for a new one that came to nothing. */
static void restore_replaced(si_search *search) {
  si_mixture *mixture = &search->candidate;
  const double rarely = 1.0 / search->snapshot.sample.frames;
  si_mixture_copy_mode(mixture, si_mixture_add(mixture, rarely, 0.5),
                       &search->best.modes[search->replaced]);
  search->move = SI_MOVE_BIRTH;
}

/* False if the window cannot tell whether the mode is needed. Absence never ends a mode. */
static bool propose_death(si_search *search, unsigned k) {
  const si_mixture *best = &search->best;
  if (best->count == 1 || k >= best->count)
    return false;
  if (!best->modes[k].free_coefficients && (search->under_excited || !best->modes[k].free_variance))
    return false;
  si_mixture_copy(&search->candidate, best);
  si_mixture_remove(&search->candidate, k);
  search->move = SI_MOVE_DEATH;
  return true;
}

/* Testing them */

/* Nats by which the candidate is ahead of what it needs. A death gives back less than a birth took,
 * so that a doubtful mode does not come and go. */
static double margin(const si_search *search, double correlation_time) {
  const double gain = search->candidate_score - search->best_score;
  if (search->move == SI_MOVE_DEATH)
    return gain + 0.5 * BIRTH_NATS;
  const double chance = CHANCE_NATS * (correlation_time - 1);
  const bool wanted = search->count_known && search->candidate.count > search->best.count &&
                      search->snapshot.sample.frames >= SI_CLEAR_FRAMES;
  /* Faint modes leave some correlation themselves, so a little is forgiven. */
  return gain - (wanted ? KNOWN_NATS + chance * (1 - 1 / correlation_time) : BIRTH_NATS + chance);
}

static void accept_candidate(si_search *search) {
  const si_sample *sample = &search->snapshot.sample;
  si_mixture *mixture = &search->best;
  si_mixture_copy(mixture, &search->candidate);
  mixture->correlation_time = si_em_correlation_time(&search->snapshot, mixture);
  search->best_score = search->candidate_score;
  for (unsigned t = 0; t < sample->frames; t++) {
    const unsigned state = si_em_state(&search->snapshot, mixture, t);
    const double misfit = sample->distance[state * sample->stride + t] / sample->targets;
    search->proposer.misfit[t] =
        state < mixture->count ? si_lesser(misfit, SI_WORST_MISFIT) : SI_WORST_MISFIT;
    search->proposer.states[t] = si_min(state, mixture->count);
  }
}

static bool ends_badly(const si_search *search) {
  const unsigned frames = search->snapshot.sample.frames,
                 length = si_proposal_length(&search->snapshot) / 2;
  double all = 0, latest = 0;
  for (unsigned t = 0; t < frames; t++) {
    all += search->proposer.misfit[t];
    latest += t + length >= frames ? search->proposer.misfit[t] : 0;
  }
  return latest / length > CHANGE_MISFIT * all / frames;
}

static si_spurious_test spurious_test(si_search *search) {
  const bool replacement = search->move == SI_MOVE_REPLACEMENT;
  return (si_spurious_test){.snapshot = &search->snapshot,
                            .mixture = &search->candidate,
                            .before =
                                search->move == SI_MOVE_REFIT ? &search->candidate : &search->best,
                            .merge_test = &search->merge_test,
                            .recursive = search->recursive,
                            .wanted = search->count_known && !replacement,
                            .strict = search->under_excited || (replacement && search->count_known),
                            .free_indices = &search->free_indices};
}

/* These two return whether the move is over. It goes on if a spurious mode was removed. */

static bool conclude_refit(si_search *search) {
  const si_spurious_test test = spurious_test(search);
  if (si_remove_spurious(&test))
    return false;
  accept_candidate(search);
  search->change_at_end = ends_badly(search);
  if (search->change_at_end) {
    search->births_left = si_min(search->births_left, 1);
    search->deaths_left = 0;
  }
  return true;
}

static void accept_move(si_search *search) {
  accept_candidate(search);
  search->changed = true;
  search->births_left = 0; /* so that the winner is put to use soon */
}

static bool conclude_move(si_search *search) {
  const bool birth = search->move != SI_MOVE_DEATH,
             replacement = search->move == SI_MOVE_REPLACEMENT;
  if (margin(search, 1) < 0 ||
      margin(search, si_em_correlation_time(&search->snapshot, &search->candidate)) < 0)
    return true;
  const si_spurious_test test = spurious_test(search);
  if (si_remove_spurious(&test)) {
    if (replacement)
      restore_replaced(search);
    return false;
  }
  if (replacement && search->candidate.count < search->best.count)
    return true;
  if (birth && search->best.count == search->best.capacity &&
      si_duplicates_fixed_mode(&test, &search->best))
    return true;
  accept_move(search);
  return true;
}

static bool conclude_merge(si_search *search) {
  if (si_predicts_all_events(&search->snapshot, &search->candidate))
    accept_move(search);
  return true;
}

static bool conclude(si_search *search) {
  if (search->move == SI_MOVE_REFIT)
    return conclude_refit(search) && !propose_merge(search);
  return search->move == SI_MOVE_MERGE ? conclude_merge(search) : conclude_move(search);
}

/* One E step and, unless the fit has ended, one M step. Returns whether it has. */
static bool iterate(si_search *search) {
  const double score = si_em_expect(&search->snapshot, &search->candidate);
  const double gain = search->iterations++ < 2 ? INFINITY : score - search->candidate_score;
  search->candidate_score = score;
  if (search->move == SI_MOVE_MERGE) /* EM would lead it back */
    return true;
  const bool hopeless = search->move != SI_MOVE_REFIT && margin(search, 1) + PATIENCE * gain < 0;
  if (!(gain > SETTLED_NATS) || search->iterations == MOST_ITERATIONS || hopeless)
    return true;
  si_em_maximise(&search->snapshot, &search->candidate);
  return false;
}

void si_search_cut_short(si_search *search) {
  if (!search->change_at_end && !search->changed)
    search->births_left = search->deaths_left = 0;
}

bool si_search_step(si_search *search) {
  if (!iterate(search))
    return false;
  search->iterations = 0;
  if (!conclude(search))
    return false;
  if (search->births_left > 0) {
    search->births_left--;
    propose_birth(search);
    return false;
  }
  while (search->deaths_left > 0)
    if (propose_death(search, --search->deaths_left))
      return false;
  return true;
}

/* What the first move leaves to the later ones. */
static void archive_best(si_search *search, si_archive *archive) {
  const unsigned frames = search->snapshot.sample.frames, capacity = search->best.capacity;
  si_mixture_archive(&search->best, false, archive);
  si_archive_real(archive, &search->best_score);
  si_archive_reals(archive, search->proposer.misfit, frames);
  for (unsigned t = 0; t < frames; t++)
    si_archive_count(archive, &search->proposer.states[t], capacity);
  if (search->move == SI_MOVE_REPLACEMENT) {
    si_archive_count(archive, &search->replaced, capacity);
    archive->failed |= search->replaced >= search->best.count;
  }
}

static void archive_move(si_search *search, si_archive *archive) {
  unsigned move = search->move;
  si_archive_count(archive, &move, SI_MOVE_DEATH);
  search->move = (si_move)move;
  si_mixture_archive(&search->candidate, false, archive);
  si_archive_count(archive, &search->iterations, MOST_ITERATIONS - 1);
  if (search->iterations > 0)
    si_archive_real(archive, &search->candidate_score);
  si_archive_count(archive, &search->births_left, SI_PROPOSAL_KINDS);
  si_archive_count(archive, &search->deaths_left, search->best.capacity);
}

void si_search_archive(si_search *search, bool running, unsigned frames, si_archive *archive) {
  si_archive_bits(archive, &search->proposer.random.state);
  si_archive_count(archive, &search->proposer.turns, UINT_MAX);
  si_archive_real(archive, &search->peak_excitation);
  if (!running)
    return;
  si_snapshot_archive(&search->snapshot, frames, archive);
  archive->failed |= search->snapshot.sample.frames < si_proposal_length(&search->snapshot);
  si_archive_flag(archive, &search->under_excited);
  si_archive_flag(archive, &search->change_at_end);
  si_archive_flag(archive, &search->changed);
  si_archive_count(archive, &search->free_indices, UINT_MAX);
  archive_move(search, archive);
  if (search->move != SI_MOVE_REFIT)
    archive_best(search, archive);
}
