/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Chooses a model's order, taps and dead times by BIC, each candidate under the noise model that
 * suits it best (plant/choice.h).
 *
 * The dead times are first located at low orders, from a coarse grid and from where each input best
 * explains the output's changes. Then the order rises, with each dead time descending from the best
 * so far, until two orders in a row have gained nothing. In closed loop the best fit at lag 0 is
 * the controller's inverse, so the search is then made again without that lag. */
#include "logs/window.h"
#include "plant/choice.h"
#include "plant/loop.h"
#include "plant/screen.h"
#include "util/fail.h"

#include <stdlib.h>
#include <string.h>

enum {
  HIGHEST_ORDER = 10,
  COARSE_ORDER = 2,
  PATIENCE = 2,
  ROWS_PER_COEFFICIENT = 4,
  GRID_RATIO = 3,
  NEAR_LAGS = 8, /* and half as many again as were found, for the finer search */
};

/* In chi-squared. Candidates differ by several. */
#define TOLERANCE 0.1
/* A free run that leaves this share of the variance is poor. */
#define POOR_RUN 0.1
/* A misfit does not average out, so however long the log, it counts as so many frames. A
 * coefficient must then take 2% off the error. */
#define MISFIT_FRAMES 120.0
/* A second search wins if the errors' variance is lower by this factor. */
#define SPOILT 4.0

typedef struct {
  unsigned order, taps;
  unsigned *lags; /* [channel] */
  double bic;
  si_plant plant;
} candidate;

typedef struct {
  const sysident_structure *wanted;
  si_log_window window;
  si_form form;
  si_chooser chooser;
  sysident_noise_model noise_model;
  unsigned inputs, outputs, highest, least_lag, longest_lag;
  double most_frames; /* that count as evidence */
  unsigned *guesses;
  candidate trial, present, best, predictive;
  si_form largest;
} search;

static si_form form_of(const search *s, unsigned order, unsigned taps) {
  return si_form_of(s->inputs, s->outputs, s->inputs ? taps : 0, order, s->wanted->intercept);
}

static void place(void *object, si_arena *arena) {
  search *s = object;
  sysident_isa isa = SYSIDENT_ISA_AUTO;
  si_isa_resolve(&isa, NULL);
  s->form = s->largest;
  si_log_window_place(&s->window, arena);
  si_chooser_place(&s->chooser, &s->form, (unsigned)s->window.log.rows, isa, arena);
  s->guesses = si_arena_take(arena, s->inputs, sizeof(unsigned));
  candidate *all[] = {&s->trial, &s->present, &s->best, &s->predictive};
  for (size_t i = 0; i < sizeof all / sizeof(candidate *); i++) {
    all[i]->lags = si_arena_take(arena, s->form.channels, sizeof(unsigned));
    si_plant_place(&all[i]->plant, &s->form, arena);
  }
}

static void copy(const search *s, const candidate *from, candidate *to) {
  to->order = from->order;
  to->taps = from->taps;
  to->bic = from->bic;
  memcpy(to->lags, from->lags, s->inputs * sizeof(unsigned));
  si_plant_copy(&s->largest, &to->plant, &from->plant);
}

static void load(search *s, const candidate *c) {
  s->form = form_of(s, c->order, c->taps);
  s->chooser.fitter.record = si_log_window_record(&s->window, c->lags);
}

/* Fits the trial: from its plant if `warm`, and else from nothing. A dead time costs the length of
 * its description, as a long one is the best of many. */
static void evaluate(search *s, bool warm) {
  candidate *trial = &s->trial;
  load(s, trial);
  const unsigned rows = s->chooser.fitter.record.rows;
  trial->bic = INFINITY;
  if (s->form.terms == 0 || s->form.terms * ROWS_PER_COEFFICIENT > rows)
    return;
  trial->plant.at_rest = s->window.at_rest;
  trial->bic = si_score_form(&s->chooser, s->noise_model, fmin(s->window.frames, s->most_frames),
                             warm, &trial->plant);
  for (unsigned input = 0; input < s->inputs; input++)
    trial->bic += 2 * log1p(trial->lags[input]);
}

/* Keeps the present candidate with one dead time changed, if that is better. */
static bool try_lag(search *s, unsigned input, int64_t lag, bool warm) {
  if (lag < s->least_lag || lag > s->longest_lag || lag == s->present.lags[input])
    return false;
  copy(s, &s->present, &s->trial);
  s->trial.lags[input] = (unsigned)lag;
  evaluate(s, warm && isfinite(s->present.bic));
  if (!(s->trial.bic < s->present.bic))
    return false;
  copy(s, &s->trial, &s->present);
  return true;
}

static void descend(search *s, unsigned input) {
  for (int64_t direction = -1; direction <= 1; direction += 2) {
    const unsigned before = s->present.lags[input];
    for (int64_t step = 1; step > 0;)
      step =
          try_lag(s, input, s->present.lags[input] + direction * step, true) ? 2 * step : step / 2;
    if (s->present.lags[input] != before)
      return;
  }
}

static void try_grid(search *s, unsigned input) {
  try_lag(s, input, s->guesses[input], false);
  for (unsigned lag = 1; lag <= s->longest_lag; lag *= GRID_RATIO)
    try_lag(s, input, lag, false);
}

static bool finds_lags(const search *s) {
  return s->wanted->dead_time == SYSIDENT_FIND;
}

/* Returns whether this form is the best so far. */
static bool try_form(search *s, unsigned order, unsigned taps, bool coarse) {
  copy(s, &s->best, &s->trial);
  s->trial.order = order;
  s->trial.taps = taps;
  evaluate(s, false);
  copy(s, &s->trial, &s->present);
  for (unsigned sweep = 0; sweep < (coarse && s->inputs > 1 ? 2 : 1) && finds_lags(s); sweep++) {
    for (unsigned input = 0; input < s->inputs; input++) {
      if (coarse && sweep == 0)
        try_grid(s, input);
      else if (!coarse && taps == order && order > COARSE_ORDER)
        try_lag(s, input, s->least_lag, false);
      descend(s, input);
    }
  }
  if (!(s->present.bic < s->best.bic))
    return false;
  copy(s, &s->present, &s->best);
  return true;
}

static unsigned lowest_order(const search *s) {
  return s->wanted->order == SYSIDENT_FIND ? 0 : (unsigned)s->wanted->order;
}

static void locate_lags(search *s) {
  s->longest_lag = si_max(si_log_window_longest_lag(&s->window), s->least_lag);
  s->best.bic = INFINITY;
  for (unsigned input = 0; input < s->inputs; input++)
    s->best.lags[input] = s->guesses[input] =
        finds_lags(s)
            ? si_max(si_log_window_guess_lag(&s->window, input, s->longest_lag), s->least_lag)
            : (unsigned)s->wanted->dead_time;
  si_log_window_skip(&s->window, 0);
  load(s, &s->best);
  si_screen_spikes(&s->chooser.fitter);
  si_log_window_skip(&s->window, finds_lags(s) ? s->longest_lag : 0);
  const unsigned highest = si_min(COARSE_ORDER, s->highest);
  for (unsigned order = si_min(1, highest); order <= highest; order++)
    try_form(s, order, si_max(order, 1), true);
}

/* Marks the outliers by the best model so far, and finds whether the plant is of its kind. */
static si_choice judge_best(search *s) {
  load(s, &s->best);
  if (isinf(s->best.bic) || s->noise_model == SYSIDENT_NOISE_NONE)
    return (si_choice){0};
  return si_choose(&s->chooser, s->wanted->noise_model, NULL);
}

/* Spare terms may have stood in for a dead time that was wrong. */
static bool simplify(search *s) {
  const unsigned order = s->best.order, taps = s->best.taps;
  return isfinite(s->best.bic) && ((order > 0 && try_form(s, order - 1, taps, false)) ||
                                   (s->inputs && taps > 1 && try_form(s, order, taps - 1, false)));
}

static void raise_order(search *s) {
  s->best.bic = INFINITY;
  for (unsigned order = lowest_order(s), idle = 0; order <= s->highest && idle < PATIENCE;
       order++) {
    const bool given = s->wanted->order != SYSIDENT_FIND;
    bool gained = try_form(s, order, si_max(order, 1), false);
    if (s->inputs && order > 1 && !given)
      gained |= try_form(s, order, 1, false);
    if (s->inputs && order > 0 && !given)
      gained |= try_form(s, order, order + 1, false);
    idle = gained || order <= COARSE_ORDER ? 0 : idle + 1;
  }
  while (s->wanted->order == SYSIDENT_FIND && simplify(s)) {
  }
}

static void search_under(search *s, sysident_noise_model noise_model, double most_frames) {
  s->noise_model = noise_model;
  s->most_frames = most_frames;
  locate_lags(s);
  unsigned longest = 0;
  for (unsigned input = 0; input < s->inputs; input++)
    longest = si_max(longest, s->best.lags[input]);
  s->longest_lag = si_min(s->longest_lag, longest + longest / 2 + NEAR_LAGS);
  si_log_window_skip(&s->window, finds_lags(s) ? s->longest_lag : 0);
  judge_best(s);
  raise_order(s);
}

/* The mean logarithm of the share of each output that the plant's criterion leaves. */
static double unexplained(const search *s, const si_plant *plant) {
  double sum = 0;
  for (unsigned o = 0; o < s->outputs; o++)
    sum += log(plant->scales[o].unit / plant->scales[o].signal);
  return sum / s->outputs;
}

/* A noise model can predict a smooth log whatever the plant. So in open loop, if the free run is
 * poor, the search is made again on that alone. */
static void search_from(search *s, unsigned least_lag) {
  const sysident_noise_model wanted = s->wanted->noise_model;
  const bool plain = s->inputs == 0 || (!s->wanted->robust && wanted == SYSIDENT_NOISE_AUTO);
  s->least_lag = least_lag;
  search_under(s, plain ? SYSIDENT_NOISE_NONE : wanted, INFINITY);
  const si_choice choice = judge_best(s);
  if (s->noise_model != SYSIDENT_NOISE_AUTO || !choice.plant || choice.closed_loop)
    return;
  const double left = unexplained(s, &s->chooser.output_error);
  if (!choice.misfit && (left < log(POOR_RUN) || s->chooser.output_error.lags == 0))
    return;
  copy(s, &s->best, &s->predictive);
  search_under(s, SYSIDENT_NOISE_WHITE, MISFIT_FRAMES);
  if (isinf(s->best.bic) || !(choice.misfit || unexplained(s, &s->best.plant) < left - log(SPOILT)))
    copy(s, &s->predictive, &s->best);
}

static bool fits_the_controller(search *s) {
  bool at_once = false;
  for (unsigned input = 0; input < s->inputs; input++)
    at_once |= s->best.lags[input] == 0;
  if (!at_once || !finds_lags(s) || isinf(s->best.bic))
    return false;
  load(s, &s->best);
  return si_loop_is_closed(&s->chooser.fitter, &s->best.plant);
}

/* Returns the deviance of the best. */
static double find(search *s, bool interpolate) {
  si_log_window_fill(&s->window, interpolate);
  search_from(s, 0);
  if (fits_the_controller(s))
    search_from(s, 1);
  return isinf(s->best.bic) ? INFINITY : unexplained(s, &s->best.plant);
}

static void report(const search *s, bool interpolate, sysident_structure *structure) {
  const bool found = isfinite(s->best.bic);
  structure->order = (int)(found ? s->best.order : lowest_order(s));
  structure->taps = found ? s->best.taps : si_max(lowest_order(s), 1);
  structure->interpolate = interpolate;
  structure->has_start = found && s->best.plant.criterion != SI_EQUATION_ERROR;
  if (structure->has_start)
    memcpy(structure->start, s->best.plant.theta + SI_PLANT_COLUMN,
           sizeof(double) * s->outputs * form_of(s, s->best.order, s->best.taps).terms);
  for (unsigned input = 0; input < s->inputs; input++)
    structure->dead_times[input] = found || !finds_lags(s) ? s->best.lags[input] : 0;
}

static bool is_small(const search *s, unsigned order, unsigned taps) {
  const uint64_t terms = (uint64_t)s->inputs * taps + (uint64_t)s->outputs * order + 1;
  return s->outputs * terms <= SYSIDENT_MAX_PLANT_COEFFICIENTS;
}

sysident_status sysident_find_structure(const sysident_log *table, unsigned inputs,
                                        sysident_structure *structure, sysident_error *error) {
  if (inputs >= table->channels || table->rows == 0)
    return si_fail(error, SYSIDENT_ERROR_SETTINGS, "The log has no rows, or no output.");
  const sysident_structure wanted = *structure;
  search s = {.wanted = &wanted, .inputs = inputs, .outputs = table->channels - inputs};
  s.highest = wanted.order == SYSIDENT_FIND ? HIGHEST_ORDER : (unsigned)wanted.order;
  while (s.highest > 0 && !is_small(&s, s.highest, s.highest + 1))
    s.highest--;
  if (!is_small(&s, s.highest, s.highest + 1)) {
    s.best = (candidate){.bic = INFINITY, .lags = structure->dead_times};
    for (unsigned input = 0; input < inputs; input++)
      s.best.lags[input] = (unsigned)wanted.dead_time;
    report(&s, false, structure);
    return SYSIDENT_OK;
  }
  s.largest = form_of(&s, s.highest, s.highest + 1);
  s.window = si_log_window_of(table, inputs, wanted.intercept);
  void *memory = NULL;
  const sysident_status status = si_arena_build(place, &s, &memory, error);
  if (status != SYSIDENT_OK)
    return status;
  const uint64_t mode = si_denormals_flush();
  s.chooser.fitter.tolerance = TOLERANCE;
  s.chooser.fitter.robust = wanted.robust;
  const double deviance = find(&s, true);
  report(&s, s.window.guessed > 0, structure);
  if (s.window.guessed > 0 && find(&s, false) < deviance - log(SPOILT))
    report(&s, false, structure);
  si_denormals_restore(mode);
  free(memory);
  return SYSIDENT_OK;
}
