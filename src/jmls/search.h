/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Birth and death search by EM: looks for a mixture that explains the window better.
 *
 * A search is a series of moves on a snapshot. The first refits the present modes, which gives the
 * best mixture so far. Each later one makes a candidate, the best with one mode more, one less, or
 * one replaced, and fits that. It is accepted if its score (em.h) beats the best's by a threshold,
 * which for a death is negative, and none of its modes is spurious (spurious.h). So birth, merging
 * and the recovery from a bad start or a jump are all one mechanism. Between rare clicks or edges
 * the scores mislead, and errors-in-variables.h overrules them. */
#pragma once

#include "jmls/merge-test.h"
#include "jmls/proposals.h"

typedef enum {
  SI_MOVE_REFIT,
  SI_MOVE_MERGE,       /* one mode for all free ones, from least squares on every frame */
  SI_MOVE_BIRTH,       /* at capacity, in place of a free mode or the only one */
  SI_MOVE_REPLACEMENT, /* a birth in place of a fixed mode */
  SI_MOVE_DEATH,
} si_move;

typedef struct {
  bool count_known; /* the capacity is the true number of modes */
  bool recursive;   /* past targets are among the regressors */
  bool noisy_rests; /* the input is known to have them (excitation.h) */

  si_snapshot snapshot;
  si_mixture best;      /* the best so far; the result, at the end */
  si_mixture candidate; /* being fitted */
  double best_score, candidate_score;
  si_merge_test merge_test;

  si_proposer proposer;
  double peak_excitation; /* the most that any window has shown */

  bool under_excited;    /* this window excites the modes much less than that */
  bool change_at_end;    /* its latest frames fit far worse than the rest, and are tried alone */
  bool changed;          /* a candidate has been accepted */
  uint32_t free_indices; /* one bit for the index of each mode that was free at the start */
  si_move move;
  unsigned replaced;   /* the place in `best` of the mode that a birth at capacity removed */
  unsigned iterations; /* of this move */
  unsigned births_left, deaths_left;
} si_search;

/* Both mixtures take their sizes from `sizes`. */
void si_search_place(si_search *search, const si_window *window, const si_mixture *sizes,
                     si_arena *arena);

/* Forgets all earlier searches. */
void si_search_reset(si_search *search);

/* Takes the snapshot. */
void si_search_load(si_search *search, const si_window *window);

/* After that. The present modes must have `frames` and `total_frames` filled in. */
void si_search_begin(si_search *search, const si_mixture *present);

/* Ends a routine search after its present move, as the snapshot is out of date. */
void si_search_cut_short(si_search *search);

/* Makes one iteration of EM. Returns true when the search is complete. */
bool si_search_step(si_search *search);

/* Whether a complete search has ended with the one line that predicts all the events. */
static inline bool si_search_merged(const si_search *search) {
  return search->move == SI_MOVE_MERGE && search->changed;
}

/* Between steps. Unless a search is `running`, only what the next one needs. `frames` is the
 * window's capacity. */
void si_search_archive(si_search *search, bool running, unsigned frames, si_archive *archive);
