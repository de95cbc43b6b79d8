/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/change.h"

#include "plant/horizon.h"

#include <string.h>

/* Where the model is known not to fit, a change must cut the errors' power by this factor. */
#define MISFIT_RATIO 4.0

bool si_change_ends_window(si_rpem *tracker, unsigned rows) {
  const si_form *form = tracker->form;
  if (!tracker->in_charge || !tracker->params->tunes_memory || rows < SI_TRUSTED_FRAMES ||
      rows >= tracker->window.rows)
    return false;
  si_fitter *fitter = si_horizon_fitter(tracker, tracker->window.rows, false);
  si_record_drop(form, &fitter->record, tracker->window.rows - rows);
  si_plant *later = &tracker->chooser.output_error;
  if (si_record_last_move(form, &fitter->record) == 0 || isinf(si_fit_afresh(fitter, later)))
    return false;
  const double colour = si_fit_inflation(fitter, later);
  si_plant_take_terms(form, later, &tracker->live.plant);
  const double ratio = si_fit_evaluate(fitter, later, SI_GATHER_NORMAL) / fitter->freedom;
  return ratio > MISFIT_RATIO &&
         (ratio - 1) * fitter->freedom > colour * (form->outputs * form->terms + SI_BEYOND_CHANCE);
}

/* What the plant's coefficients would take off a cost, beyond the state. Writes what is left. */
static double possible_gain(si_rpem *tracker, const double *gram, double *left) {
  const si_form *form = tracker->form;
  si_solver *solver = &tracker->chooser.fitter.solver;
  si_solver_free_state(solver, form);
  si_solver_add_terms(solver, form);
  si_solver_factor(solver, gram, form->stride, NULL);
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
      (terms + SI_BEYOND_CHANCE) * tracker->schedule.inflation * fmax(left / freedom, 1);
  const double needed = fmax(chance, tracker->live.plant.misfit ? (MISFIT_RATIO - 1) * left : 0);
  return gain > needed && gain - possible_gain(tracker, sums->gram, &whole) > needed;
}

unsigned si_change_first_to_show(si_rpem *tracker) {
  unsigned watch = 0;
  while (watch < SI_WATCHES && !shows_change(tracker, watch))
    watch++;
  return watch;
}

void si_change_accept(si_rpem *tracker, unsigned watch) {
  const si_form *form = tracker->form;
  si_sums *sums = &tracker->live.sums;
  const size_t size = sizeof(double) * form->stride * form->stride;
  tracker->changes++;
  const double memory = si_watch_memory(watch), errors = sums->watched[watch];
  si_sums_forget(form, sums, errors / si_sums_errors(form, sums));
  memcpy(sums->gram, si_sums_watch(form, sums, watch), size);
  si_rpem_drop_window(tracker);
  tracker->schedule.interim = memory;
  tracker->schedule.due = fmax(tracker->schedule.due, fmin(2 * memory, SI_WINDOW_ROWS / 4.0));
}

void si_change_watch_errors(si_rpem *tracker) {
  const si_sums *sums = &tracker->live.sums;
  si_schedule *schedule = &tracker->schedule;
  const bool raised = si_sums_watch(tracker->form, sums, 0)[0] > MISFIT_RATIO * sums->watched[0];
  schedule->raised = raised ? schedule->raised + SI_BLOCK : 0;
  if (schedule->raised < SI_TRUSTED_FRAMES || schedule->credit <= SI_MOST_CREDIT / 4)
    return;
  schedule->raised = 0;
  if (!si_change_ends_window(tracker, SI_TRUSTED_FRAMES))
    return;
  si_horizon_start_again(tracker, SI_TRUSTED_FRAMES);
  schedule->due = 0;
}
