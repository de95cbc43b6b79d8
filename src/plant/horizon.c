/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/horizon.h"

#include <string.h>

enum {
  FIRST_FIT_PER_TERM = 8,
  WINDOW_MEMORIES = 8, /* under a given lambda, older frames would have no weight */
  SHORTEST_WINDOW = 8 * SI_BLOCK,
};

double si_horizon_first_fit(const si_form *form) {
  return FIRST_FIT_PER_TERM * form->terms + form->history;
}

si_fitter *si_horizon_fitter(si_rpem *tracker, unsigned rows, bool with_past) {
  si_fitter *fitter = &tracker->chooser.fitter;
  fitter->record = tracker->window;
  fitter->record.rows = rows;
  fitter->prior = with_past && tracker->has_past ? &tracker->past : NULL;
  return fitter;
}

double si_horizon_outliers(const si_rpem *tracker, size_t first) {
  const size_t m = tracker->form->outputs;
  double count = 0;
  for (size_t row = first; row < tracker->window.rows; row++)
    count += memchr(tracker->window.outliers + row * m, true, m) != NULL;
  return count;
}

void si_horizon_count_outliers(si_rpem *tracker, double count) {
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
  tracker->schedule.counted = si_horizon_outliers(tracker, 0);
}

void si_horizon_keep_history(si_rpem *tracker) {
  slide(tracker, tracker->window.rows - si_min(tracker->window.rows, tracker->form->history));
}

void si_horizon_make_past(si_rpem *tracker, const si_pass *pass) {
  const si_form *form = tracker->form;
  si_sums *sums = &tracker->past.sums;
  si_sums_copy(form, sums, &pass->sums, SI_GATHER_WATCHES);
  si_sums_drop_state(form, sums, SI_GATHER_WATCHES);
  if (pass->plant.criterion != SI_OUTPUT_ERROR)
    memcpy(sums->meat, sums->gram, sizeof(double) * form->stride * form->stride);
  memcpy(tracker->past.theta, pass->plant.theta, form->stride * sizeof(double));
  tracker->has_past = true;
}

bool si_horizon_is_full(const si_rpem *tracker) {
  const double memories = WINDOW_MEMORIES / (1 - tracker->window.lambda);
  const double shortest = SHORTEST_WINDOW + 2 * si_horizon_first_fit(tracker->form);
  return tracker->window.rows >= fmin(fmax(memories, shortest), SI_WINDOW_ROWS);
}

void si_horizon_slide_if_full(si_rpem *tracker) {
  const unsigned rows = tracker->window.rows, history = tracker->form->history;
  if (!si_horizon_is_full(tracker))
    return;
  if (tracker->in_charge && !tracker->frozen) {
    si_fitter *fitter = si_horizon_fitter(tracker, rows / 2, true);
    if (isfinite(si_fit_evaluate(fitter, &tracker->live.plant, SI_GATHER_WATCHES)))
      si_horizon_make_past(tracker, &fitter->pass);
  }
  slide(tracker, rows / 2 - history);
}

void si_rpem_drop_window(si_rpem *tracker) {
  si_horizon_keep_history(tracker);
  tracker->has_past = false;
  tracker->changed = true;
  tracker->schedule.span = 0;
  tracker->schedule.due = si_horizon_first_fit(tracker->form);
}

void si_horizon_start_again(si_rpem *tracker, unsigned rows) {
  slide(tracker, tracker->window.rows - rows);
  tracker->changes++;
  tracker->has_past = false;
  tracker->changed = true;
  tracker->schedule.span = tracker->window.rows;
}
