/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/rpem.h"

#include "plant/screen.h"

#include <string.h>

enum {
  FIRST_FIT_PER_TERM = 8,
  FEWEST_FRAMES_PER_TERM = 4, /* for a fit that is asked for */
  GROWTH = 4,                 /* a batch fit is due when this share of the window is new */
  WINDOW_MEMORIES = 8,        /* under a given lambda, older frames would have no weight */
  SHORTEST_WINDOW = 8 * SI_BLOCK,
  IDLE_LOOKS = 32, /* in a window, for inputs that have begun to move */
  STEP_HALVINGS = 4,
  LENIENCE = 3,
};

/* Enough for every batch fit of a first window, at low orders. */
#define MOST_CREDIT 12e6
#define CREDIT_PER_FRAME 3.0
/* A row of this many columns costs one unit of credit. */
#define UNIT_COLUMNS 24.0
/* A recursive step moves a feedback term by about 1/50 at most, where the data leave it open. */
#define STEP_DAMPING 2500.0
/* Steps that have gained this much for each column have left the range of their linearisation. */
#define MOVED_PER_COLUMN 2.0
/* With the count of coefficients, a gain that a short memory never makes by chance. */
#define CHANGE_EVIDENCE 30.0
/* Where the model is known not to fit, a change must cut the errors' power by this factor. */
#define MISFIT_RATIO 4.0

void si_rpem_place(si_rpem *tracker, const si_form *form, const si_params *params,
                   const unsigned *delays, sysident_isa isa, si_arena *arena) {
  const uint64_t rows = SI_WINDOW_ROWS + SI_BLOCK, cells = rows * form->outputs;
  const si_bench *bench = &tracker->chooser.fitter.bench;
  tracker->form = form;
  tracker->params = params;
  si_chooser_place(&tracker->chooser, form, rows, isa, arena);
  tracker->chooser.fitter.tolerance = SI_FINAL_TOLERANCE;
  tracker->chooser.fitter.robust = params->robust;
  tracker->window.values = si_arena_take(arena, rows * form->channels, sizeof(double));
  tracker->window.outliers = si_arena_take(arena, cells, sizeof(bool));
  tracker->window.delays = delays;
  si_pass_place(&tracker->live, bench, arena);
  si_pass_place(&tracker->predictor, bench, arena);
  tracker->live.gathers = SI_GATHER_WATCHES;
  tracker->live.screens = tracker->predictor.screens = params->robust;
  tracker->predictor.predictions = si_arena_take(arena, cells, sizeof(double));
  tracker->predictor.simulation = si_arena_take(arena, cells, sizeof(double));
  si_sums_place(&tracker->past.sums, form, arena);
  tracker->past.theta = si_arena_take(arena, form->stride, sizeof(double));
}

static double first_fit(const si_form *form) {
  return FIRST_FIT_PER_TERM * form->terms + form->history;
}

void si_rpem_reset(si_rpem *tracker) {
  tracker->window.rows = tracker->window.assumed = tracker->learnt = tracker->pulses.count = 0;
  tracker->window.from_start = true;
  tracker->schedule =
      (si_schedule){.due = first_fit(tracker->form), .credit = MOST_CREDIT, .inflation = 1};
  tracker->in_charge = tracker->has_past = tracker->changed = tracker->frozen = false;
  tracker->closed_loop = tracker->chooser.fitter.solver.holds_direct = false;
  si_sums_clear(tracker->form, &tracker->past.sums, SI_GATHER_WATCHES);
}

double si_rpem_lambda(const si_rpem *tracker) {
  if (tracker->schedule.interim > 0)
    return 1 - 1 / tracker->schedule.interim;
  return tracker->params->tunes_memory ? 1 : tracker->params->forgetting.lambda;
}

/* The window */

static si_fitter *fitter_for(si_rpem *tracker, unsigned rows, bool with_past) {
  si_fitter *fitter = &tracker->chooser.fitter;
  fitter->record = tracker->window;
  fitter->record.rows = rows;
  fitter->prior = with_past && tracker->has_past ? &tracker->past : NULL;
  return fitter;
}

static double outliers_from(const si_rpem *tracker, size_t first) {
  const size_t m = tracker->form->outputs;
  double count = 0;
  for (size_t row = first; row < tracker->window.rows; row++)
    count += memchr(tracker->window.outliers + row * m, true, m) != NULL;
  return count;
}

static void count_outliers(si_rpem *tracker, double count) {
  if (!(count > 0 && count <= tracker->window.rows))
    return;
  tracker->outliers += (uint64_t)count;
  tracker->schedule.counted += count;
}

/* Keeps the rows from `first` on. */
static void slide(si_rpem *tracker, unsigned first) {
  const si_form *form = tracker->form;
  si_record *window = &tracker->window;
  window->rows -= first;
  si_pulses_slide(&tracker->pulses, first);
  memmove(window->values, window->values + (size_t)first * form->channels,
          sizeof(double) * window->rows * form->channels);
  memmove(window->outliers, window->outliers + (size_t)first * form->outputs,
          sizeof(bool) * window->rows * form->outputs);
  window->from_start &= first == 0;
  window->assumed -= si_min(first, window->assumed);
  tracker->learnt = window->rows;
  tracker->schedule.counted = outliers_from(tracker, 0);
}

static void keep_only_history(si_rpem *tracker) {
  slide(tracker, tracker->window.rows - si_min(tracker->window.rows, tracker->form->history));
}

static void make_past(si_rpem *tracker, const si_pass *pass) {
  const si_form *form = tracker->form;
  si_sums *sums = &tracker->past.sums;
  si_sums_copy(form, sums, &pass->sums, SI_GATHER_WATCHES);
  si_sums_drop_state(form, sums, SI_GATHER_WATCHES);
  if (pass->plant.criterion != SI_OUTPUT_ERROR)
    memcpy(sums->meat, sums->gram, sizeof(double) * form->stride * form->stride);
  memcpy(tracker->past.theta, pass->plant.theta, form->stride * sizeof(double));
  tracker->has_past = true;
}

static void slide_if_full(si_rpem *tracker) {
  const unsigned rows = tracker->window.rows, history = tracker->form->history;
  const double memories = WINDOW_MEMORIES / (1 - tracker->window.lambda);
  const double shortest = SHORTEST_WINDOW + 2 * first_fit(tracker->form);
  if (rows < fmin(fmax(memories, shortest), SI_WINDOW_ROWS))
    return;
  if (tracker->in_charge && !tracker->frozen) {
    si_fitter *fitter = fitter_for(tracker, rows / 2, true);
    if (isfinite(si_fit_evaluate(fitter, &tracker->live.plant, SI_GATHER_WATCHES)))
      make_past(tracker, &fitter->pass);
  }
  slide(tracker, rows / 2 - history);
}

void si_rpem_drop_window(si_rpem *tracker) {
  keep_only_history(tracker);
  tracker->has_past = false;
  tracker->changed = true;
  tracker->schedule.span = 0;
  tracker->schedule.due = first_fit(tracker->form);
}

/* Batch fits */

/* Fits the plant to the window and the past, and makes it the live one. */
static bool take_over(si_rpem *tracker, si_plant *plant) {
  si_fitter *fitter = fitter_for(tracker, tracker->window.rows, true);
  tracker->schedule.moved = 0;
  si_fit_refine(fitter, plant);
  if (isinf(si_fit_evaluate(fitter, plant, SI_GATHER_WATCHES)))
    return false;
  count_outliers(tracker, outliers_from(tracker, 0) - tracker->schedule.counted);
  si_pass_follow(&tracker->live, &fitter->pass);
  si_sums_copy(tracker->form, &tracker->live.sums, &fitter->pass.sums, SI_GATHER_WATCHES);
  return true;
}

/* Takes the other terms if, refined, they fit the window and the past better. */
static void start_from_better(si_rpem *tracker, si_plant *plant, const double *terms) {
  si_fitter *fitter = fitter_for(tracker, tracker->window.rows, true);
  si_plant *other = &tracker->chooser.equation_error;
  si_plant_copy(tracker->form, other, plant);
  memcpy(other->theta, terms, tracker->form->state_at * sizeof *terms);
  if (si_fit_refine(fitter, other) < si_fit_refine(fitter, plant))
    si_plant_copy(tracker->form, plant, other);
}

/* It is asked at every epoch, so it is far more lenient than a single test. */
static bool seems_white(const si_rpem *tracker) {
  bool white = true;
  for (size_t o = 0; o < tracker->form->outputs; o++) {
    const si_tally *tally = &tracker->live.sums.tallies[o];
    white &= si_is_white(tally->innovations, tally->frames / LENIENCE);
  }
  return white;
}

static void choose(si_rpem *tracker) {
  si_plant *plant = &tracker->chooser.rival;
  fitter_for(tracker, tracker->window.rows, false);
  if (!tracker->in_charge && tracker->schedule.judged >= SI_TRUSTED_FRAMES &&
      si_equation_still_serves(&tracker->chooser))
    return;
  tracker->chooser.has_past = tracker->has_past;
  const bool *holds_direct = &tracker->chooser.fitter.solver.holds_direct, held = *holds_direct;
  const si_choice choice = si_choose_causal(&tracker->chooser, tracker->params->noise_model,
                                            tracker->in_charge ? &tracker->live.plant : NULL);
  tracker->has_past &= held || !*holds_direct; /* it was a fit of the controller */
  if (!choice.plant)
    return;
  tracker->closed_loop = choice.closed_loop;
  tracker->schedule.judged = tracker->window.rows;
  tracker->schedule.inflation = choice.plant->criterion == SI_OUTPUT_ERROR ? choice.inflation : 1;
  si_plant_copy(tracker->form, plant, choice.plant);
  const bool runs = plant->criterion != SI_EQUATION_ERROR;
  /* The window alone may say too little of the plant. */
  if (runs && tracker->has_past)
    start_from_better(tracker, plant, tracker->live.plant.theta);
  tracker->in_charge = runs && take_over(tracker, plant);
  tracker->has_past &= tracker->in_charge;
  tracker->schedule.white = tracker->in_charge && seems_white(tracker);
}

/* Fits again under the same noise model. */
static void refresh(si_rpem *tracker) {
  si_plant *plant = &tracker->chooser.rival;
  si_plant_copy(tracker->form, plant, &tracker->live.plant);
  si_screen_innovations(fitter_for(tracker, tracker->window.rows, false), plant);
  if (tracker->chooser.hint && !tracker->has_past)
    start_from_better(tracker, plant, tracker->chooser.hint);
  take_over(tracker, plant);
}

static void pay(si_rpem *tracker) {
  si_fitter *fitter = &tracker->chooser.fitter;
  const double size = tracker->form->stride / UNIT_COLUMNS;
  tracker->schedule.credit -= fitter->work * tracker->form->outputs * fmax(size * size, 1);
  fitter->work = 0;
}

/* Whether the latest rows have a free run of their own that is far better than the plant's. That
 * shows a change that came before the first fit, or is too large for a short memory's one step. */
static bool ends_with_another_plant(si_rpem *tracker, unsigned rows) {
  const si_form *form = tracker->form;
  if (!tracker->in_charge || !tracker->params->tunes_memory || rows < SI_TRUSTED_FRAMES ||
      rows >= tracker->window.rows)
    return false;
  si_fitter *fitter = fitter_for(tracker, tracker->window.rows, false);
  si_record_drop(form, &fitter->record, tracker->window.rows - rows);
  si_plant *later = &tracker->chooser.output_error;
  si_fit_clear(fitter, later);
  later->at_rest = false;
  if (si_record_last_move(form, &fitter->record) == 0 || isinf(si_fit_output_error(fitter, later)))
    return false;
  const double colour = si_fit_inflation(fitter, later);
  si_plant_take_terms(form, later, &tracker->live.plant);
  const double ratio = si_fit_evaluate(fitter, later, SI_GATHER_NORMAL) / fitter->freedom;
  return ratio > MISFIT_RATIO &&
         (ratio - 1) * fitter->freedom > colour * (form->outputs * form->terms + CHANGE_EVIDENCE);
}

/* Counts a change, and keeps so many rows. */
static void start_again(si_rpem *tracker, unsigned rows) {
  slide(tracker, tracker->window.rows - rows);
  tracker->changes++;
  tracker->has_past = false;
  tracker->changed = true;
  tracker->schedule.span = tracker->window.rows;
}

static void choose_if_excited(si_rpem *tracker) {
  si_schedule *schedule = &tracker->schedule;
  schedule->white = 0;
  if (si_record_last_move(tracker->form, &tracker->window) == 0) {
    schedule->due = (double)tracker->window.rows / IDLE_LOOKS;
    schedule->excited = 0;
    return;
  }
  schedule->interim = 0;
  tracker->window.lambda = si_rpem_lambda(tracker);
  const bool was_in_charge = tracker->in_charge;
  choose(tracker);
  /* Equation error has served for whole windows, so what beats it has come with the latest rows. */
  if (tracker->in_charge && !was_in_charge && tracker->params->tunes_memory &&
      fmin(schedule->span, schedule->excited) > SI_WINDOW_ROWS &&
      tracker->window.rows > SI_TRUSTED_FRAMES) {
    start_again(tracker, SI_TRUSTED_FRAMES);
    choose(tracker);
  }
  while (ends_with_another_plant(tracker, tracker->window.rows / 2)) {
    start_again(tracker, tracker->window.rows / 2);
    choose(tracker);
  }
  schedule->due = fmin(schedule->excited, tracker->window.rows) / GROWTH;
}

/* The window is then too small a part of the evidence to choose the noise model by. */
static bool is_settled(const si_rpem *tracker) {
  return tracker->has_past && tracker->past.sums.tallies[0].frames > tracker->window.rows / 4.0;
}

static void fit_now(si_rpem *tracker) {
  if (!is_settled(tracker))
    choose_if_excited(tracker);
  else if (tracker->in_charge)
    refresh(tracker);
}

static bool restore_pulses(si_rpem *tracker) {
  return tracker->pulses.count > 0 &&
         si_pulses_judge(&tracker->pulses, fitter_for(tracker, tracker->window.rows, false),
                         &tracker->chooser.rival);
}

/* Without the credit for a verdict they are glitches, as they must be frequent. */
static void judge_pulses(si_rpem *tracker) {
  if (tracker->schedule.credit < 0)
    tracker->pulses.count = 0;
  if (restore_pulses(tracker))
    fit_now(tracker);
}

/* Choices come first: refreshing leaves half of the credit for them. */
static void fit_if_due(si_rpem *tracker) {
  si_schedule *schedule = &tracker->schedule;
  const bool outdated =
      tracker->in_charge && schedule->white > 0 && schedule->interim == 0 && !seems_white(tracker);
  if ((outdated || (!is_settled(tracker) && schedule->due <= 0)) && schedule->credit > 0)
    choose_if_excited(tracker);
  else if (tracker->in_charge && schedule->interim == 0 && schedule->credit > MOST_CREDIT / 2 &&
           schedule->moved > MOVED_PER_COLUMN * tracker->form->stride)
    refresh(tracker);
  pay(tracker);
}

/* Recursive steps */

/* One Gauss-Newton step on all that the pass has gathered. Returns its gain, in chi-squared. */
static double step(si_rpem *tracker, si_pass *pass, bool state_alone) {
  const si_form *form = tracker->form;
  si_fitter *fitter = &tracker->chooser.fitter;
  si_solver *solver = &fitter->solver;
  const double variance = pass->sums.gram[0] / si_sums_errors(form, &pass->sums);
  si_fit_damping(fitter, &pass->plant, STEP_DAMPING * variance);
  if (state_alone || !(variance > 0))
    si_solver_free_state(solver, form);
  else
    si_solver_free_all(solver, form, &pass->plant);
  si_solver_solve(solver, pass->sums.gram, form->stride, fitter->damping);
  const double gain = si_solver_decrease(solver, form->noise_at - form->state_at, solver->count);
  for (unsigned tries = 0; tries < STEP_HALVINGS; tries++) {
    si_plant_copy(form, &fitter->trial, &pass->plant);
    si_plant_add(form, &fitter->trial, solver->step, 1);
    if (isfinite(si_solver_decrease(solver, 0, solver->count)) &&
        (state_alone || pass->plant.observed || si_fit_is_stable(fitter, &fitter->trial))) {
      si_pass_move(pass, solver->step);
      si_sums_shift(form, &pass->sums, solver->step, pass->gathers);
      break;
    }
    for (size_t column = 0; column < form->stride; column++)
      solver->step[column] /= 2;
  }
  return gain > 0 ? gain / variance : 0;
}

/* What the plant's coefficients would take off a cost, beyond the state. Writes what is left. */
static double possible_gain(si_rpem *tracker, const double *gram, double *left) {
  const si_form *form = tracker->form;
  si_solver *solver = &tracker->chooser.fitter.solver;
  si_solver_free_state(solver, form);
  si_solver_add_terms(solver, form);
  si_solver_solve(solver, gram, form->stride, NULL);
  *left = gram[0] - si_solver_decrease(solver, 0, solver->count);
  return si_solver_decrease(solver, form->noise_at - form->state_at, solver->count);
}

/* What the whole memory would gain too is a fit that is held back, as by the bound on its poles. */
static bool shows_change(si_rpem *tracker, unsigned watch) {
  const si_form *form = tracker->form;
  const si_sums *sums = &tracker->live.sums;
  const unsigned terms = form->outputs * form->terms;
  const double freedom = sums->watched[watch] - terms - form->outputs * form->order;
  if (freedom < terms)
    return false;
  double left, whole;
  const double gain = possible_gain(tracker, si_sums_watch(form, sums, watch), &left);
  const double chance =
      (terms + CHANGE_EVIDENCE) * tracker->schedule.inflation * fmax(left / freedom, 1);
  const double needed = fmax(chance, tracker->live.plant.misfit ? (MISFIT_RATIO - 1) * left : 0);
  return gain > needed && gain - possible_gain(tracker, sums->gram, &whole) > needed;
}

/* The shortest memory that shows a change, or SI_WATCHES. */
static unsigned first_to_show(si_rpem *tracker) {
  unsigned watch = 0;
  while (watch < SI_WATCHES && !shows_change(tracker, watch))
    watch++;
  return watch;
}

/* New frames may only have shown that a fit was poor, so it is first made again with them. Until
 * there are frames enough after a change, the short memory stands in for the whole. */
static void watch_for_change(si_rpem *tracker) {
  const si_form *form = tracker->form;
  si_sums *sums = &tracker->live.sums;
  const size_t size = sizeof(double) * form->stride * form->stride;
  unsigned watch = first_to_show(tracker);
  if (watch < SI_WATCHES && tracker->schedule.credit > MOST_CREDIT / 4) {
    refresh(tracker);
    pay(tracker);
    watch = first_to_show(tracker);
  }
  if (watch == SI_WATCHES)
    return;
  tracker->changes++;
  const double memory = si_watch_memory(watch), errors = sums->watched[watch];
  si_sums_forget(form, sums, errors / si_sums_errors(form, sums));
  memcpy(sums->gram, si_sums_watch(form, sums, watch), size);
  si_rpem_drop_window(tracker);
  tracker->schedule.interim = memory;
  tracker->schedule.due = fmax(tracker->schedule.due, fmin(2 * memory, SI_WINDOW_ROWS / 4.0));
}

/* Errors that stay raised are more noise, or another plant. */
static void watch_raised_errors(si_rpem *tracker) {
  const si_sums *sums = &tracker->live.sums;
  si_schedule *schedule = &tracker->schedule;
  const bool raised = si_sums_watch(tracker->form, sums, 0)[0] > MISFIT_RATIO * sums->watched[0];
  schedule->raised = raised ? schedule->raised + SI_BLOCK : 0;
  if (schedule->raised < SI_TRUSTED_FRAMES || schedule->credit <= MOST_CREDIT / 4)
    return;
  schedule->raised = 0;
  if (!ends_with_another_plant(tracker, SI_TRUSTED_FRAMES))
    return;
  start_again(tracker, SI_TRUSTED_FRAMES);
  schedule->due = 0;
}

static bool has_outputs(const si_rpem *tracker, size_t row) {
  bool all = true;
  for (size_t o = 0; o < tracker->form->outputs; o++)
    all &= !isnan(si_record_output(tracker->form, &tracker->window, row, o));
  return all;
}

static void count_bridged(si_rpem *tracker) {
  const unsigned order = tracker->form->order;
  for (unsigned row = tracker->learnt - si_min(order, tracker->learnt), whole = order;
       row < tracker->window.rows; row++) {
    const bool measured = has_outputs(tracker, row);
    tracker->bridged += row >= tracker->learnt && measured && whole < order;
    whole = measured ? whole + 1 : 0;
  }
}

static void learn_rows(si_rpem *tracker) {
  const si_record *window = &tracker->window;
  si_pass_advance(&tracker->live, window, tracker->learnt, window->rows);
  if (!tracker->frozen && tracker->schedule.judged >= SI_TRUSTED_FRAMES)
    count_outliers(tracker, outliers_from(tracker, tracker->learnt));
  if (!tracker->frozen)
    count_bridged(tracker);
  tracker->schedule.moved += step(tracker, &tracker->live, tracker->frozen);
}

static unsigned epoch_of(const si_rpem *tracker) {
  return tracker->params->tunes_memory ? SI_BLOCK : tracker->params->forgetting.epoch;
}

static void begin_epoch(si_rpem *tracker) {
  slide_if_full(tracker);
  if (tracker->in_charge)
    si_pass_follow(&tracker->predictor, &tracker->live);
}

bool si_rpem_learn(si_rpem *tracker) {
  si_schedule *schedule = &tracker->schedule;
  const unsigned frames = tracker->window.rows - tracker->learnt;
  if (frames < epoch_of(tracker))
    return false;
  const bool wanted = si_params_model_noise(tracker->params);
  tracker->in_charge &= wanted || tracker->frozen;
  if (tracker->in_charge)
    learn_rows(tracker);
  tracker->learnt = tracker->window.rows;
  if (!tracker->frozen) {
    tracker->chooser.fitter.work = 0;
    tracker->has_past &= tracker->in_charge;
    schedule->due -= frames;
    schedule->span += frames;
    schedule->excited += frames;
    schedule->credit = fmin(schedule->credit + CREDIT_PER_FRAME * frames, MOST_CREDIT);
    if (wanted && si_pulses_are_due(&tracker->pulses, tracker->window.rows))
      judge_pulses(tracker);
    /* The response to a pulse that is still withheld would pass for a change. */
    if (tracker->in_charge && tracker->params->tunes_memory && schedule->interim == 0 &&
        tracker->pulses.count == 0) {
      watch_for_change(tracker);
      watch_raised_errors(tracker);
    }
    if (wanted)
      fit_if_due(tracker);
  }
  begin_epoch(tracker);
  return true;
}

void si_rpem_refit(si_rpem *tracker) {
  if (tracker->frozen || !si_params_model_noise(tracker->params) ||
      tracker->window.rows < tracker->form->history + FEWEST_FRAMES_PER_TERM * tracker->form->terms)
    return;
  if (tracker->in_charge)
    learn_rows(tracker);
  tracker->schedule.span += tracker->window.rows - tracker->learnt;
  tracker->learnt = tracker->window.rows;
  tracker->chooser.is_whole = true;
  restore_pulses(tracker);
  fit_now(tracker);
  tracker->chooser.is_whole = false;
  begin_epoch(tracker);
}

/* Freezing */

static void resume_from_past(si_rpem *tracker) {
  si_sums_copy(tracker->form, &tracker->live.sums, &tracker->past.sums, SI_GATHER_WATCHES);
  tracker->live.age = 0;
  si_pass_follow(&tracker->predictor, &tracker->live);
}

void si_rpem_adopt(si_rpem *tracker) {
  const si_form *form = tracker->form;
  memcpy(tracker->past.sums.meat, tracker->past.sums.gram,
         sizeof(double) * form->stride * form->stride);
  memcpy(tracker->past.theta, tracker->live.plant.theta, form->stride * sizeof(double));
  tracker->in_charge = tracker->has_past = true;
  resume_from_past(tracker);
}

static void freeze(si_rpem *tracker) {
  if (!tracker->in_charge)
    return;
  learn_rows(tracker);
  tracker->learnt = tracker->window.rows;
  make_past(tracker, &tracker->live);
  si_sums_clear(tracker->form, &tracker->live.sums, SI_GATHER_WATCHES);
  si_pass_follow(&tracker->predictor, &tracker->live);
}

static void thaw(si_rpem *tracker) {
  keep_only_history(tracker);
  if (tracker->in_charge)
    resume_from_past(tracker);
}

unsigned si_rpem_room(si_rpem *tracker) {
  if (!tracker->frozen && !tracker->params->adapt)
    freeze(tracker);
  else if (tracker->frozen && tracker->params->adapt)
    thaw(tracker);
  tracker->frozen = !tracker->params->adapt;
  tracker->window.lambda = si_rpem_lambda(tracker);
  const unsigned epoch = epoch_of(tracker);
  return epoch - si_min(tracker->window.rows - tracker->learnt, epoch - 1);
}

void si_rpem_predict(si_rpem *tracker, unsigned count) {
  si_record *window = &tracker->window;
  const size_t m = tracker->form->outputs;
  memset(window->outliers + window->rows * m, false, count * m);
  window->rows += count;
  if (tracker->in_charge)
    si_pass_advance(&tracker->predictor, window, window->rows - count, window->rows);
}

const si_pass *si_rpem_peek(si_rpem *tracker) {
  const si_form *form = tracker->form;
  si_pass *pass = &tracker->chooser.fitter.pass;
  pass->gathers = SI_GATHER_CORRELATIONS;
  si_pass_follow(pass, &tracker->live);
  si_sums_copy(form, &pass->sums, tracker->frozen ? &tracker->past.sums : &tracker->live.sums,
               pass->gathers);
  if (!tracker->frozen) {
    pass->screens = tracker->live.screens;
    si_pass_advance(pass, &tracker->window, tracker->learnt, tracker->window.rows);
    pass->screens = false;
    step(tracker, pass, false);
  }
  si_sums_drop_state(form, &pass->sums, pass->gathers);
  return pass;
}

void si_rpem_archive(si_rpem *tracker, si_archive *archive) {
  const si_form *form = tracker->form;
  si_record *window = &tracker->window;
  bool *flags[] = {&window->from_start,
                   &tracker->in_charge,
                   &tracker->has_past,
                   &tracker->changed,
                   &tracker->closed_loop,
                   &tracker->frozen,
                   &tracker->chooser.fitter.solver.holds_direct};
  for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
    si_archive_flag(archive, flags[i]);
  si_archive_count(archive, &tracker->learnt, SI_WINDOW_ROWS - 1);
  si_archive_count(archive, &window->rows, tracker->learnt + SI_BLOCK - 1);
  si_archive_count(archive, &window->assumed, window->rows);
  archive->failed |= window->rows < tracker->learnt;
  si_archive_reals(archive, window->values, (size_t)window->rows * form->channels);
  si_archive_flags(archive, window->outliers, (size_t)window->rows * form->outputs);
  si_pulses_archive(&tracker->pulses, window->rows, archive);
  SI_ARCHIVE_STRUCT(archive, &tracker->schedule);
  si_archive_bits(archive, &tracker->outliers);
  si_archive_bits(archive, &tracker->changes);
  si_archive_bits(archive, &tracker->bridged);
  window->lambda = si_rpem_lambda(tracker);
  if (!tracker->in_charge)
    return;
  si_pass_archive(&tracker->live, archive);
  si_pass_archive(&tracker->predictor, archive);
  /* A segment that has yet to begin will read the rows that it has counted. */
  archive->failed |=
      (tracker->live.age < form->history && tracker->live.age > tracker->learnt) ||
      (tracker->predictor.age < form->history && tracker->predictor.age > window->rows);
  if (!tracker->has_past)
    return;
  si_sums_archive(form, &tracker->past.sums, archive);
  si_archive_reals(archive, tracker->past.theta, form->stride);
}
