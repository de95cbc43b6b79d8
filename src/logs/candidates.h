/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The search among orders, taps and dead times by BIC, each candidate under the noise model that
 * suits it best (plant/choice.h).
 *
 * The dead times are first located at low orders: by descent from the shortest, and from the best
 * of a coarse grid and of where each input explains the output's changes. Then the order rises,
 * with each dead time descending from the best so far, until two orders in a row have gained
 * nothing. */
#pragma once

#include "logs/window.h"
#include "plant/choice.h"

/* In chi-squared. Candidates differ by several. */
#define SI_CANDIDATE_TOLERANCE 0.1

typedef struct {
  unsigned order, taps;
  unsigned *lags; /* [channel] */
  double bic;
  si_plant plant;
} si_candidate;

typedef struct {
  const sysident_structure *wanted;
  si_log_window window;
  si_form form;
  si_chooser chooser;
  sysident_noise_model noise_model;
  unsigned inputs, outputs, highest, least_lag, longest_lag;
  double most_frames; /* that count as evidence */
  bool regulated;
  unsigned *guesses;
  si_candidate trial, present, shortest, best, predictive;
  si_form largest;
} si_candidates;

si_form si_candidates_form(const si_candidates *s, unsigned order, unsigned taps);

void si_candidates_place(void *object, si_arena *arena);

void si_candidates_copy(const si_candidates *s, const si_candidate *from, si_candidate *to);

void si_candidates_load(si_candidates *s, const si_candidate *c);

/* Fits the trial: from its plant if `warm`, and else from nothing. A dead time costs the length of
 * its description, as a long one is the best of many. */
void si_candidates_evaluate(si_candidates *s, bool warm);

bool si_candidates_keep_better(const si_candidates *s, const si_candidate *rival,
                               si_candidate *kept);

bool si_candidates_finds_lags(const si_candidates *s);

void si_candidates_begin_form(si_candidates *s, unsigned order, unsigned taps);

unsigned si_candidates_lowest_order(const si_candidates *s);

void si_candidates_locate_lags(si_candidates *s);

/* Marks the outliers by the best model so far, and finds whether the plant is of its kind. */
si_choice si_candidates_judge_best(si_candidates *s);

void si_candidates_raise_order(si_candidates *s);
