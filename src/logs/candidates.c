/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "logs/candidates.h"

#include "plant/screen.h"
#include "util/quantiser.h"

#include <string.h>

enum {
  PATIENCE = 2,
  ROWS_PER_COEFFICIENT = 4,
  GRID_RATIO = 3,
  MOST_TURNS = 6, /* of a descent; a fit that still converges would gain at every one */
  NEAR_LAGS = 8,  /* and half as many again as were found, for the finer search */
};

/* At each break, one more lag takes two errors out of the comparison, which is worth a chance
 * variance of 4. The lag must gain two such deviations. */
#define LAG_PER_ROOT_BREAK 4.0

si_form si_candidates_form(const si_candidates *s, unsigned order, unsigned taps) {
  return si_form_of(s->inputs, s->outputs, s->inputs ? taps : 0, order, s->wanted->intercept);
}

static bool is_small(const si_candidates *s, unsigned order, unsigned taps) {
  const uint64_t terms = (uint64_t)s->inputs * taps + (uint64_t)s->outputs * order + 1;
  return s->outputs * terms <= SYSIDENT_MAX_PLANT_COEFFICIENTS;
}

bool si_candidates_limit_order(si_candidates *s, unsigned order) {
  s->highest = order;
  while (s->highest > 0 && !is_small(s, s->highest, s->highest + 1))
    s->highest--;
  s->largest = si_candidates_form(s, s->highest, s->highest + 1);
  return is_small(s, s->highest, s->highest + 1);
}

static void place(void *object, si_arena *arena) {
  si_candidates *s = object;
  sysident_isa isa = SYSIDENT_ISA_AUTO;
  si_isa_resolve(&isa, NULL);
  s->form = s->largest;
  si_log_window_place(&s->window, arena);
  si_chooser_place(&s->chooser, &s->form, (unsigned)s->window.log.rows, isa, arena);
  si_faults_place(&s->faults, &s->form, (unsigned)s->window.log.rows, arena);
  s->guesses = si_arena_take(arena, s->inputs, sizeof(unsigned));
  si_candidate *all[] = {&s->trial, &s->present, &s->shortest, &s->best, &s->predictive};
  for (size_t i = 0; i < sizeof all / sizeof(si_candidate *); i++) {
    all[i]->lags = si_arena_take(arena, s->form.channels, sizeof(unsigned));
    si_plant_place(&all[i]->plant, &s->form, arena);
  }
}

sysident_status si_candidates_build(si_candidates *s, void **memory, sysident_error *error) {
  const sysident_status status = si_arena_build(place, s, memory, error);
  if (status != SYSIDENT_OK)
    return status;
  s->faults.origins = s->window.origins + s->inputs;
  s->chooser.fitter.tolerance = SI_CANDIDATE_TOLERANCE;
  s->chooser.is_whole = true;
  s->chooser.fitter.robust = s->wanted->robust;
  return SYSIDENT_OK;
}

void si_candidates_copy(const si_candidates *s, const si_candidate *from, si_candidate *to) {
  to->order = from->order;
  to->taps = from->taps;
  to->bic = from->bic;
  memcpy(to->lags, from->lags, s->inputs * sizeof(unsigned));
  si_plant_copy(&s->largest, &to->plant, &from->plant);
}

void si_candidates_load(si_candidates *s, const si_candidate *c) {
  s->form = si_candidates_form(s, c->order, c->taps);
  s->chooser.fitter.record = si_log_window_record(&s->window, c->lags);
}

void si_candidates_evaluate(si_candidates *s, bool warm) {
  si_candidate *trial = &s->trial;
  si_candidates_load(s, trial);
  const unsigned rows = s->chooser.fitter.record.rows;
  trial->bic = INFINITY;
  if (s->form.terms == 0 || s->form.terms * ROWS_PER_COEFFICIENT > rows)
    return;
  trial->plant.at_rest = s->window.at_rest;
  const double frames = fmin(s->window.frames, s->most_frames);
  trial->bic = si_score_form(&s->chooser, s->noise_model, frames, warm, &trial->plant);
  trial->bic += LAG_PER_ROOT_BREAK * sqrt((double)s->window.breaks) * s->form.history * frames /
                s->window.frames;
  /* A free run earns nothing by leaving less than the sensor's rounding. */
  for (unsigned o = 0; o < s->outputs && isfinite(s->most_frames); o++) {
    const si_scales *scales = &trial->plant.scales[o];
    trial->bic += frames * fmax(log(SI_ROUNDING_VARIANCE * scales->step / scales->unit), 0);
  }
  for (unsigned input = 0; input < s->inputs; input++)
    trial->bic += 2 * log(si_max(trial->lags[input], 1));
}

double si_candidates_unexplained(const si_candidates *s, const si_plant *plant) {
  double sum = 0;
  for (unsigned o = 0; o < s->outputs; o++)
    sum += log(plant->scales[o].unit / plant->scales[o].signal);
  return sum / s->outputs;
}

bool si_candidates_keep_better(const si_candidates *s, const si_candidate *rival,
                               si_candidate *kept) {
  if (!(rival->bic < kept->bic))
    return false;
  si_candidates_copy(s, rival, kept);
  return true;
}

/* Keeps the present candidate with one dead time changed, if that is better. */
static bool try_lag(si_candidates *s, unsigned input, int64_t lag, bool warm) {
  if (lag < s->least_lag || lag > s->longest_lag || lag == s->present.lags[input])
    return false;
  si_candidates_copy(s, &s->present, &s->trial);
  s->trial.lags[input] = (unsigned)lag;
  si_candidates_evaluate(s, warm && isfinite(s->present.bic));
  return si_candidates_keep_better(s, &s->trial, &s->present);
}

/* Steps that double while they gain, each way in turn. A warm fit keeps the noise model that suited
 * a wrong dead time, so that is chosen again at the end. */
static void descend(si_candidates *s, unsigned input) {
  const double bic = s->present.bic;
  for (unsigned turn = 0, idle = 0; turn < MOST_TURNS && idle < 2; turn++) {
    const int64_t direction = turn % 2 ? 1 : -1;
    const unsigned before = s->present.lags[input];
    for (int64_t step = 1; step > 0;)
      step =
          try_lag(s, input, s->present.lags[input] + direction * step, true) ? 2 * step : step / 2;
    idle = s->present.lags[input] == before ? idle + 1 : 1;
  }
  if (!(s->present.bic < bic - SI_CLEARLY))
    return;
  si_candidates_copy(s, &s->present, &s->trial);
  si_candidates_evaluate(s, false);
  si_candidates_keep_better(s, &s->trial, &s->present);
}

/* A periodic input fits as well half a period later, so the shortest dead time gets a descent of
 * its own. */
static void locate(si_candidates *s, unsigned input) {
  descend(s, input);
  si_candidates_copy(s, &s->present, &s->shortest);
  s->present.bic = INFINITY;
  s->chooser.fitter.tolerance = SI_CLEARLY;
  try_lag(s, input, s->guesses[input], false);
  for (unsigned lag = GRID_RATIO; lag <= s->longest_lag; lag *= GRID_RATIO)
    if (lag > s->shortest.lags[input])
      try_lag(s, input, lag, false);
  s->chooser.fitter.tolerance = SI_CANDIDATE_TOLERANCE;
  if (isfinite(s->present.bic))
    descend(s, input);
  if (!(s->present.bic < s->shortest.bic))
    si_candidates_copy(s, &s->shortest, &s->present);
}

bool si_candidates_finds_lags(const si_candidates *s) {
  return s->wanted->dead_time == SYSIDENT_FIND;
}

void si_candidates_begin_form(si_candidates *s, unsigned order, unsigned taps) {
  s->trial.order = order;
  s->trial.taps = taps;
  si_candidates_evaluate(s, false);
  si_candidates_copy(s, &s->trial, &s->present);
}

/* From the best dead times so far. Returns whether this form is the best so far. */
static bool try_form(si_candidates *s, unsigned order, unsigned taps) {
  si_candidates_copy(s, &s->best, &s->trial);
  si_candidates_begin_form(s, order, taps);
  for (unsigned input = 0; input < s->inputs && si_candidates_finds_lags(s); input++) {
    if (taps == order && order > SI_COARSE_ORDER)
      try_lag(s, input, s->least_lag, false);
    descend(s, input);
  }
  return si_candidates_keep_better(s, &s->present, &s->best);
}

static void locate_at_order(si_candidates *s, unsigned order) {
  for (unsigned input = 0; input < s->inputs; input++)
    s->trial.lags[input] =
        si_candidates_finds_lags(s) ? s->least_lag : (unsigned)s->wanted->dead_time;
  si_candidates_begin_form(s, order, si_max(order, 1));
  for (unsigned input = 0; input < s->inputs && si_candidates_finds_lags(s); input++)
    locate(s, input);
  for (unsigned input = 0; input + 1 < s->inputs && si_candidates_finds_lags(s); input++)
    locate(s, input);
  si_candidates_keep_better(s, &s->present, &s->best);
}

unsigned si_candidates_lowest_order(const si_candidates *s) {
  return s->wanted->order == SYSIDENT_FIND ? 0 : (unsigned)s->wanted->order;
}

void si_candidates_locate_lags(si_candidates *s) {
  s->longest_lag = si_max(si_log_window_longest_lag(&s->window), s->least_lag);
  s->best.bic = INFINITY;
  for (unsigned input = 0; input < s->inputs; input++) {
    s->best.lags[input] =
        si_candidates_finds_lags(s) ? s->least_lag : (unsigned)s->wanted->dead_time;
    s->guesses[input] =
        si_candidates_finds_lags(s) ? si_log_window_guess_lag(&s->window, input) : 0;
    s->longest_lag = si_max(s->longest_lag, s->guesses[input]);
  }
  si_log_window_skip(&s->window, 0);
  si_candidates_load(s, &s->best);
  si_screen_spikes(&s->chooser.fitter);
  si_log_window_skip(&s->window, si_candidates_finds_lags(s) ? s->longest_lag : 0);
  const unsigned highest = si_min(SI_COARSE_ORDER, s->highest);
  for (unsigned order = si_min(1, highest); order <= highest; order++)
    locate_at_order(s, order);
  unsigned longest = 0;
  for (unsigned input = 0; input < s->inputs; input++)
    longest = si_max(longest, s->best.lags[input]);
  s->longest_lag = longest + si_min(longest / 2 + NEAR_LAGS, si_log_window_longest_lag(&s->window));
  si_log_window_skip(&s->window, si_candidates_finds_lags(s) ? s->longest_lag : 0);
}

si_choice si_candidates_judge_best(si_candidates *s) {
  si_candidates_load(s, &s->best);
  if (isinf(s->best.bic) || s->noise_model == SYSIDENT_NOISE_NONE)
    return (si_choice){0};
  return si_choose(&s->chooser, s->wanted->noise_model, NULL);
}

/* Spare terms may have stood in for a dead time that was wrong. */
static bool simplify(si_candidates *s) {
  const unsigned order = s->best.order, taps = s->best.taps;
  return isfinite(s->best.bic) && ((s->inputs && taps > 1 && try_form(s, order, taps - 1)) ||
                                   (order > 0 && try_form(s, order - 1, taps)));
}

void si_candidates_raise_order(si_candidates *s) {
  const bool given = s->wanted->order != SYSIDENT_FIND;
  s->best.bic = INFINITY;
  for (unsigned order = given ? si_candidates_lowest_order(s) : si_min(1, s->highest), idle = 0;
       order <= s->highest && idle < PATIENCE; order++) {
    bool gained = try_form(s, order, si_max(order, 1));
    if (s->inputs && order > 1 && !given)
      gained |= try_form(s, order, 1);
    if (s->inputs && order > 0 && !given)
      gained |= try_form(s, order, order + 1);
    idle = gained || order <= SI_COARSE_ORDER ? 0 : idle + 1;
  }
  while (!given && simplify(s)) {
  }
}
