/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/verdicts.h"

#include "plant/batch.h"
#include "plant/horizon.h"

/* A lasting fault is judged at ever longer intervals, in which a slow plant's answer can show. */
#define PATIENCE_PER_FAULT 2.0
#define MOST_PATIENCE (SI_WINDOW_ROWS / 4.0)
/* After suspects have proved real, the next routine search waits as long as the stream has lasted.
 * From this many frames on, it costs a fraction of what they do. */
#define LONGEST_RESPITE (64.0 * SI_WINDOW_ROWS)

void si_verdicts_note(si_rpem *tracker, unsigned row) {
  const si_form *form = tracker->form;
  if (tracker->frozen)
    return;
  si_pulses_note(&tracker->pulses, row);
  if (tracker->schedule.doubted > 0 ||
      (tracker->params->robust && si_params_model_noise(tracker->params) &&
       si_intake_has_left_level(tracker->pulses.intake)))
    tracker->schedule.doubted++;
  double *y = tracker->window.values + (size_t)row * form->channels + form->inputs;
  for (size_t o = 0; o < form->outputs; o++)
    y[o] = y[o] == tracker->faults.proved.zeros[o] ? NAN : y[o];
}

static si_fitter *whole_window(si_rpem *tracker) {
  return si_horizon_fitter(tracker, tracker->window.rows, false);
}

static bool restore_pulses(si_rpem *tracker) {
  return tracker->pulses.count > 0 &&
         si_pulses_judge(&tracker->pulses, whole_window(tracker), &tracker->chooser.rival);
}

/* Without the credit for a verdict they are glitches, as they must be frequent. */
static bool judge_pulses(si_rpem *tracker) {
  const unsigned count = si_pulses_withheld(&tracker->pulses, tracker->window.values);
  if (tracker->schedule.credit < 0)
    tracker->pulses.count = 0;
  const bool restored = restore_pulses(tracker);
  tracker->chooser.has_faults |= !restored && count > 1;
  return restored;
}

static void remove_faults(si_rpem *tracker) {
  const si_level *levels = tracker->faults.suspected.levels;
  const unsigned count = si_faults_remove(&tracker->faults, tracker->form, &tracker->window);
  for (unsigned input = 0; input < tracker->form->inputs; input++) {
    if (isinf(levels[input].limit))
      continue;
    si_intake_set_level(tracker->pulses.intake, input, &levels[input]);
    si_pulses_dismiss(&tracker->pulses, input);
  }
  tracker->schedule.patience = fmin(PATIENCE_PER_FAULT * count, MOST_PATIENCE);
  tracker->chooser.has_faults = true;
}

static bool finds_old_faults(si_rpem *tracker) {
  return tracker->in_charge && tracker->schedule.doubted > 0 &&
         si_faults_recur(&tracker->faults, whole_window(tracker), &tracker->live.plant,
                         tracker->schedule.credit > SI_MOST_CREDIT / 2);
}

static bool finds_new_faults(si_rpem *tracker) {
  if (!tracker->params->robust || !si_faults_suspect(&tracker->faults, whole_window(tracker)))
    return false;
  const bool found = si_faults_judge(&tracker->faults, whole_window(tracker));
  if (!found && !tracker->faults.two_plants)
    tracker->schedule.respite = fmin(tracker->schedule.span, LONGEST_RESPITE);
  return found;
}

/* Returns whether the window has rows that the live plant's sums lack, or has lost some. */
static bool judge_window(si_rpem *tracker, bool affordable) {
  /* Withheld pulses, such as the first values of a departure, are judged with the rest. */
  si_pulses_exchange(&tracker->pulses, tracker->window.values);
  const bool doubted = tracker->schedule.doubted > 0, old = finds_old_faults(tracker);
  const bool found = old || (affordable && finds_new_faults(tracker));
  si_pulses_exchange(&tracker->pulses, tracker->window.values);
  if (found)
    remove_faults(tracker);
  si_intake_believe(tracker->pulses.intake);
  if (!found || !doubted)
    tracker->schedule.patience = 0;
  if (doubted && tracker->in_charge)
    si_pass_break(&tracker->live);
  tracker->schedule.doubted = 0;
  const unsigned rows = tracker->window.rows;
  const bool lasts = old && si_pass_reach(&tracker->live, &tracker->window, rows - 1, rows) < rows;
  return (found || doubted) && !lasts;
}

static bool window_is_due(const si_rpem *tracker) {
  const si_schedule *schedule = &tracker->schedule;
  if (schedule->doubted > 0)
    return schedule->doubted > fmax(schedule->patience, si_response_rows(tracker->form)) ||
           si_horizon_is_full(tracker);
  return schedule->respite <= 0 && schedule->credit > 0 &&
         (si_batch_choice_is_due(tracker) || si_horizon_is_full(tracker));
}

void si_verdicts_pass_due(si_rpem *tracker) {
  const bool affordable = tracker->schedule.credit > 0;
  bool refits = window_is_due(tracker) && judge_window(tracker, affordable) && affordable;
  if (tracker->schedule.doubted == 0 && si_pulses_are_due(&tracker->pulses, tracker->window.rows))
    refits |= judge_pulses(tracker);
  if (refits)
    si_batch_fit_now(tracker);
}

void si_verdicts_pass_all(si_rpem *tracker) {
  judge_window(tracker, true);
  restore_pulses(tracker);
}
