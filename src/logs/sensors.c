/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "logs/sensors.h"

#include <stdlib.h>

/* The narrowest level of an input that moves in steps may hold only one of them. So a second is
 * tried, which holds this many times the values. */
#define WIDER_COUNT 1.05

/* Returns whether there are any. */
static bool leave_out_suspects(si_candidates *s, bool wider) {
  si_fitter *fitter = &s->chooser.fitter;
  si_log_window_fill(&s->window, true);
  s->form = si_candidates_form(s, 0, 1);
  fitter->record = si_log_window_whole(&s->window);
  if (!si_faults_suspect(&s->faults, fitter))
    return false;
  bool any = !wider;
  for (unsigned input = 0; input < s->inputs; input++) {
    si_level *level = &s->faults.suspected.levels[input];
    const double narrowest = level->count;
    while (wider && isfinite(level->limit) && level->count < WIDER_COUNT * narrowest)
      *level = si_level_widen(&s->form, &fitter->record, input, *level);
    any |= isfinite(level->limit);
    si_level_clean(&s->form, &fitter->record, input, level, level->mean);
  }
  si_faults_remove(&s->faults, &s->form, &fitter->record);
  return any;
}

/* In the log's own terms, which are not centred. */
static void exclude_faults(si_candidates *s) {
  const si_exclusion *faults = s->window.faults = &s->faults.suspected;
  for (unsigned input = 0; input < s->inputs; input++)
    faults->levels[input].mean += s->window.origins[input];
  for (unsigned o = 0; o < s->outputs; o++)
    faults->zeros[o] += s->window.origins[s->inputs + o];
}

bool si_sensors_judge(si_candidates *s) {
  si_fitter *fitter = &s->chooser.fitter;
  s->noise_model = SYSIDENT_NOISE_WHITE;
  s->most_frames = INFINITY;
  s->least_lag = 0;
  s->chooser.finds_order = s->chooser.fitter.open_loop = false;
  for (unsigned wider = 0; wider < 2 && s->inputs && leave_out_suspects(s, wider); wider++) {
    si_candidates_locate_lags(s);
    if (isinf(s->best.bic))
      continue;
    const double without = si_candidates_unexplained(s, &s->best.plant);
    si_log_window_fill(&s->window, true);
    si_candidates_load(s, &s->best);
    if (!si_faults_suspect(&s->faults, fitter) || !si_faults_judge(&s->faults, fitter))
      continue;
    /* Test pulses may be all that shows the dead time, and are not answered at another. */
    si_candidates_locate_lags(s);
    if (isfinite(s->best.bic) && si_candidates_unexplained(s, &s->best.plant) < without)
      continue;
    exclude_faults(s);
    return true;
  }
  return false;
}

static size_t mark_faults(const si_candidates *s, sysident_log *log) {
  size_t count = 0;
  for (size_t at = 0; at < log->rows * log->channels; at++) {
    if (si_excludes(s->window.faults, s->inputs, at % log->channels, log->values[at])) {
      log->values[at] = NAN;
      count++;
    }
  }
  return count;
}

size_t si_sensors_screen(sysident_log *log, unsigned inputs) {
  const sysident_structure wanted = {
      .order = SYSIDENT_FIND, .dead_time = SYSIDENT_FIND, .intercept = true, .robust = true};
  si_candidates s = {.wanted = &wanted, .inputs = inputs, .outputs = log->channels - inputs};
  void *memory = NULL;
  if (inputs == 0 || inputs >= log->channels || log->rows == 0 ||
      !si_candidates_limit_order(&s, SI_COARSE_ORDER))
    return 0;
  s.window = si_log_window_of(log, SI_FIRST_WINDOW, inputs, true);
  if (si_candidates_build(&s, &memory, NULL) != SYSIDENT_OK)
    return 0;
  const uint64_t mode = si_denormals_flush();
  const bool found = si_sensors_judge(&s);
  si_denormals_restore(mode);
  const size_t count = found ? mark_faults(&s, log) : 0;
  free(memory);
  return count;
}
