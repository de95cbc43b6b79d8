/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/rpem.h"

#include "plant/batch.h"
#include "plant/change.h"
#include "plant/horizon.h"
#include "plant/verdicts.h"

#include <string.h>

enum {
  FEWEST_FRAMES_PER_TERM = 4, /* for a fit that is asked for */
  STEP_HALVINGS = 4,
};

#define CREDIT_PER_FRAME 3.0
/* A recursive step moves a feedback term by about 1/50 at most, where the data leave it open. */
#define STEP_DAMPING 2500.0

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
  si_faults_place(&tracker->faults, form, rows, arena);
  si_sums_place(&tracker->past.sums, form, arena);
  tracker->past.theta = si_arena_take(arena, form->stride, sizeof(double));
}

void si_rpem_reset(si_rpem *tracker) {
  tracker->window.rows = tracker->window.assumed = tracker->learnt = tracker->pulses.count = 0;
  tracker->window.from_start = true;
  tracker->schedule = (si_schedule){
      .due = si_horizon_first_fit(tracker->form), .credit = SI_MOST_CREDIT, .inflation = 1};
  tracker->in_charge = tracker->has_past = tracker->changed = tracker->frozen = false;
  tracker->closed_loop = tracker->chooser.fitter.solver.holds_direct = false;
  tracker->chooser.has_faults = false;
  si_faults_reset(&tracker->faults, tracker->form);
  si_sums_clear(tracker->form, &tracker->past.sums, SI_GATHER_WATCHES);
}

double si_rpem_lambda(const si_rpem *tracker) {
  if (tracker->schedule.interim > 0)
    return 1 - 1 / tracker->schedule.interim;
  return tracker->params->tunes_memory ? 1 : tracker->params->forgetting.lambda;
}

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

/* New frames may only have shown that a fit was poor, so it is first made again with them. */
static void watch_for_change(si_rpem *tracker) {
  unsigned watch = si_change_first_to_show(tracker);
  if (watch < SI_WATCHES && tracker->schedule.credit > SI_MOST_CREDIT / 4) {
    si_batch_refresh(tracker);
    si_batch_pay(tracker);
    watch = si_change_first_to_show(tracker);
  }
  if (watch < SI_WATCHES)
    si_change_accept(tracker, watch);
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
  if (tracker->schedule.doubted > 0)
    return;
  si_pass_advance(&tracker->live, window, tracker->learnt, window->rows);
  if (!tracker->frozen && tracker->schedule.judged >= SI_TRUSTED_FRAMES)
    si_horizon_count_outliers(tracker, si_horizon_outliers(tracker, tracker->learnt));
  if (!tracker->frozen)
    count_bridged(tracker);
  tracker->schedule.moved += step(tracker, &tracker->live, tracker->frozen);
}

static unsigned epoch_of(const si_rpem *tracker) {
  return tracker->params->tunes_memory ? SI_BLOCK : tracker->params->forgetting.epoch;
}

static void begin_epoch(si_rpem *tracker) {
  si_horizon_slide_if_full(tracker);
  if (tracker->in_charge && tracker->schedule.doubted == 0)
    si_pass_follow(&tracker->predictor, &tracker->live);
}

static void supervise(si_rpem *tracker) {
  si_verdicts_pass_due(tracker);
  if (tracker->schedule.doubted > 0) {
    si_batch_pay(tracker);
    return;
  }
  /* The response to a pulse that is still withheld would pass for a change. */
  if (tracker->in_charge && tracker->params->tunes_memory && tracker->schedule.interim == 0 &&
      tracker->pulses.count == 0) {
    watch_for_change(tracker);
    si_change_watch_errors(tracker);
  }
  si_batch_fit_if_due(tracker);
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
    schedule->respite -= frames;
    schedule->span += frames;
    schedule->excited += frames;
    schedule->credit = fmin(schedule->credit + CREDIT_PER_FRAME * frames, SI_MOST_CREDIT);
    if (wanted)
      supervise(tracker);
    else
      schedule->doubted = 0;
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
  si_verdicts_pass_all(tracker);
  si_batch_fit_now(tracker);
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
  if (tracker->in_charge)
    learn_rows(tracker);
  if (tracker->in_charge && tracker->schedule.doubted > 0)
    si_pass_break(&tracker->live);
  tracker->schedule.doubted = 0;
  if (!tracker->in_charge)
    return;
  tracker->learnt = tracker->window.rows;
  si_horizon_make_past(tracker, &tracker->live);
  si_sums_clear(tracker->form, &tracker->live.sums, SI_GATHER_WATCHES);
  si_pass_follow(&tracker->predictor, &tracker->live);
}

static void thaw(si_rpem *tracker) {
  si_horizon_keep_history(tracker);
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
  if (!tracker->frozen && tracker->schedule.doubted == 0) {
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
  bool *flags[] = {&window->from_start,          &tracker->in_charge,
                   &tracker->has_past,           &tracker->changed,
                   &tracker->closed_loop,        &tracker->frozen,
                   &tracker->chooser.has_faults, &tracker->chooser.fitter.solver.holds_direct};
  for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
    si_archive_flag(archive, flags[i]);
  si_archive_count(archive, &tracker->learnt, SI_WINDOW_ROWS - 1);
  si_archive_count(archive, &window->rows, tracker->learnt + SI_BLOCK - 1);
  si_archive_count(archive, &window->assumed, window->rows);
  archive->failed |= window->rows < tracker->learnt;
  si_archive_reals(archive, window->values, (size_t)window->rows * form->channels);
  si_archive_flags(archive, window->outliers, (size_t)window->rows * form->outputs);
  si_pulses_archive(&tracker->pulses, window->rows, archive);
  si_faults_archive(&tracker->faults, form, archive);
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
