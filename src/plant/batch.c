/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/batch.h"

#include "plant/change.h"
#include "plant/horizon.h"
#include "plant/screen.h"

#include <string.h>

enum {
  GROWTH = 4,      /* a batch fit is due when this share of the window is new */
  IDLE_LOOKS = 32, /* in a window, for inputs that have begun to move */
  LENIENCE = 3,
};

/* A row of this many columns costs one unit of credit. */
#define UNIT_COLUMNS 24.0
/* Steps that have gained this much for each column have left the range of their linearisation. */
#define MOVED_PER_COLUMN 2.0

/* Fits the plant to the window and the past, and makes it the live one. */
static bool take_over(si_rpem *tracker, si_plant *plant) {
  si_fitter *fitter = si_horizon_fitter(tracker, tracker->window.rows, true);
  tracker->schedule.moved = 0;
  si_fit_refine(fitter, plant);
  if (isinf(si_fit_evaluate(fitter, plant, SI_GATHER_WATCHES)))
    return false;
  si_horizon_count_outliers(tracker, si_horizon_outliers(tracker, 0) - tracker->schedule.counted);
  si_pass_follow(&tracker->live, &fitter->pass);
  si_sums_copy(tracker->form, &tracker->live.sums, &fitter->pass.sums, SI_GATHER_WATCHES);
  return true;
}

/* Takes the other terms if, refined, they fit the window and the past better. */
static void start_from_better(si_rpem *tracker, si_plant *plant, const double *terms) {
  si_fitter *fitter = si_horizon_fitter(tracker, tracker->window.rows, true);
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
  si_horizon_fitter(tracker, tracker->window.rows, false);
  if (!tracker->in_charge && !tracker->chooser.has_faults &&
      tracker->schedule.judged >= SI_TRUSTED_FRAMES && si_equation_still_serves(&tracker->chooser))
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

void si_batch_refresh(si_rpem *tracker) {
  si_plant *plant = &tracker->chooser.rival;
  si_plant_copy(tracker->form, plant, &tracker->live.plant);
  si_screen_innovations(si_horizon_fitter(tracker, tracker->window.rows, false), plant);
  if (tracker->chooser.hint && !tracker->has_past)
    start_from_better(tracker, plant, tracker->chooser.hint);
  take_over(tracker, plant);
}

void si_batch_pay(si_rpem *tracker) {
  si_fitter *fitter = &tracker->chooser.fitter;
  const double size = tracker->form->stride / UNIT_COLUMNS;
  tracker->schedule.credit -= fitter->work * tracker->form->outputs * fmax(size * size, 1);
  fitter->work = 0;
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
    si_horizon_start_again(tracker, SI_TRUSTED_FRAMES);
    choose(tracker);
  }
  while (si_change_ends_window(tracker, tracker->window.rows / 2)) {
    si_horizon_start_again(tracker, tracker->window.rows / 2);
    choose(tracker);
  }
  schedule->due = fmin(schedule->excited, tracker->window.rows) / GROWTH;
}

/* The window is then too small a part of the evidence to choose the noise model by. */
static bool is_settled(const si_rpem *tracker) {
  return tracker->has_past && tracker->past.sums.tallies[0].frames > tracker->window.rows / 4.0;
}

void si_batch_fit_now(si_rpem *tracker) {
  if (!is_settled(tracker))
    choose_if_excited(tracker);
  else if (tracker->in_charge)
    si_batch_refresh(tracker);
}

bool si_batch_choice_is_due(const si_rpem *tracker) {
  return !is_settled(tracker) && tracker->schedule.due <= 0;
}

void si_batch_fit_if_due(si_rpem *tracker) {
  si_schedule *schedule = &tracker->schedule;
  const bool outdated =
      tracker->in_charge && schedule->white > 0 && schedule->interim == 0 && !seems_white(tracker);
  if ((outdated || si_batch_choice_is_due(tracker)) && schedule->credit > 0)
    choose_if_excited(tracker);
  else if (tracker->in_charge && schedule->interim == 0 && schedule->credit > SI_MOST_CREDIT / 2 &&
           schedule->moved > MOVED_PER_COLUMN * tracker->form->stride)
    si_batch_refresh(tracker);
  si_batch_pay(tracker);
}
