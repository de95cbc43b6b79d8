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

enum {
  SI_COARSE_ORDER = 2,    /* up to which the dead times are located */
  SI_FIRST_WINDOW = 8192, /* rows */
};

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
  si_faults faults;
  sysident_noise_model noise_model;
  unsigned inputs, outputs, highest, least_lag, longest_lag;
  double most_frames; /* that count as evidence */
  bool regulated;
  unsigned *guesses;
  si_candidate trial, present, shortest, best, predictive;
  si_form largest;
} si_candidates;

si_form si_candidates_form(const si_candidates *s, unsigned order, unsigned taps);

/* Sets the highest order, which is lower if the model would be too large. False if any would. */
bool si_candidates_limit_order(si_candidates *s, unsigned order);

/* After that, and with a window. Free the memory with free(). */
sysident_status si_candidates_build(si_candidates *s, void **memory, sysident_error *error);

void si_candidates_copy(const si_candidates *s, const si_candidate *from, si_candidate *to);

void si_candidates_load(si_candidates *s, const si_candidate *c);

/* Fits the trial: from its plant if `warm`, and else from nothing. A dead time costs the length of
 * its description, as a long one is the best of many. */
void si_candidates_evaluate(si_candidates *s, bool warm);

/* The mean logarithm of the share of each output that the plant's criterion leaves. */
double si_candidates_unexplained(const si_candidates *s, const si_plant *plant);

bool si_candidates_keep_better(const si_candidates *s, const si_candidate *rival,
                               si_candidate *kept);

bool si_candidates_finds_lags(const si_candidates *s);

void si_candidates_begin_form(si_candidates *s, unsigned order, unsigned taps);

unsigned si_candidates_lowest_order(const si_candidates *s);

void si_candidates_locate_lags(si_candidates *s);

/* Marks the outliers by the best model so far, and finds whether the plant is of its kind. */
si_choice si_candidates_judge_best(si_candidates *s);

void si_candidates_raise_order(si_candidates *s);
