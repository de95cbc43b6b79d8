/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/apply.h"

#include "jmls/em.h"

/* A mode is fresh until it has had this many proposals' worth of frames. */
#define FRESH_PROPOSALS 7

static uint32_t bit(int index) {
  return index < 0 ? 0 : (uint32_t)1 << index;
}

/* A fit may swap the roles of free modes, so they get their indices anew: each takes the one that
 * most of its frames have borne. Old frames count for more, as a mode is first of all its past. */
static void inherit_indices(const si_live_parts *parts, si_mixture *found, uint32_t vacant) {
  const si_window *window = parts->window;
  double overlap[SYSIDENT_MAX_MODES][SYSIDENT_MAX_MODES] = {0};
  for (unsigned t = 0; t < window->count; t++) {
    const int label = *si_window_label(window, t);
    if (label != SI_OUTLIER && parts->search->proposer.states[t] < found->count)
      overlap[parts->search->proposer.states[t]][label] += window->count - t;
  }
  for (;;) {
    double most = 0;
    si_component *successor = NULL;
    int inherited = 0;
    for (unsigned k = 0; k < found->count; k++) {
      for (int index = 0; index < (int)found->capacity; index++) {
        if (found->modes[k].index == SI_NO_INDEX && (vacant & bit(index)) &&
            overlap[k][index] > most) {
          most = overlap[k][index];
          successor = &found->modes[k];
          inherited = index;
        }
      }
    }
    if (!successor)
      return;
    successor->index = inherited;
    vacant &= ~bit(inherited);
  }
}

/* A fresh mode with the highest index that has displaced another one starts again at its index. */
static void close_gap(const si_live_parts *parts, si_mixture *found) {
  const uint32_t held = si_mixture_indices(found, false);
  const uint32_t freed = si_mixture_indices(&parts->filter->mixture, false) & ~held;
  for (unsigned k = 0; k < found->count && freed; k++) {
    si_component *mode = &found->modes[k];
    if (mode->free_coefficients && mode->index > __builtin_ctz(freed) && held >> mode->index == 1 &&
        parts->filter->modes->counts.frames[mode->index] <
            FRESH_PROPOSALS * si_proposal_length(&parts->search->snapshot))
      mode->index = SI_NO_INDEX;
  }
}

/* Returns the indices whose modes live on. */
static uint32_t assign_indices(const si_live_parts *parts, si_mixture *found) {
  for (unsigned k = 0; k < found->count; k++)
    if (found->modes[k].free_coefficients)
      found->modes[k].index = SI_NO_INDEX;
  inherit_indices(parts, found, parts->search->free_indices & ~si_mixture_indices(found, false));
  close_gap(parts, found);
  const uint32_t surviving = si_mixture_indices(found, false);
  for (unsigned k = 0; k < found->count; k++)
    if (found->modes[k].index == SI_NO_INDEX)
      found->modes[k].index = __builtin_ctz(~si_mixture_indices(found, false));
  return surviving;
}

/* The search has vetted these frames, so none is discounted while the noise is being learnt. */
static void rebuild(const si_live_parts *parts, int index) {
  const si_window *window = parts->window;
  si_estimator *estimator = &parts->filter->modes->estimators[index];
  const si_params *params = estimator->rls.params;
  si_params trusting = *params;
  trusting.robust = false;
  double *x = parts->scratch, *errors = parts->search->snapshot.difference;
  memset(x, 0, parts->filter->modes->shape->padded * sizeof(double));
  si_estimator_reset(estimator, NULL);
  estimator->rls.params = &trusting;
  for (unsigned t = 0; t < window->count; t++) {
    if (*si_window_label(window, t) != index)
      continue;
    const double *row = si_window_row(window, t), *y = row + window->regressors;
    memcpy(x, row, window->regressors * sizeof(double));
    si_estimator_predict(estimator, x, y, errors);
    si_estimator_learn(estimator, x, y, errors);
  }
  estimator->rls.params = params;
  *parts->deferred &= ~bit(index);
}

/* Whether the estimator is further from the fit than chance allows. One that remembers more than
 * the window holds is trusted as long as it predicts alike. */
static bool is_biased(const si_live_parts *parts, const si_mixture *found, unsigned k) {
  si_snapshot *snapshot = &parts->search->snapshot;
  si_component mode = found->modes[k];
  mode.total_frames = parts->filter->modes->counts.frames[mode.index];
  si_modes_copy_coefficients(parts->filter->modes, mode.index, parts->scratch);
  if (!si_mode_is_young(&mode))
    return !si_em_predicts_alike(snapshot, found, k, parts->scratch, 0);
  return si_em_separation(snapshot, found, k, parts->scratch, 0) >
         0.5 * si_em_chance_separation(found, k);
}

/* Frames have come in since the search took its snapshot, so it is taken and labelled again. False
 * if the outcome no longer applies, as when a new mode's frames have all left the window. */
static bool catch_up(const si_live_parts *parts, si_mixture *found) {
  si_snapshot *snapshot = &parts->search->snapshot;
  si_snapshot_take(snapshot, parts->window);
  if (!isfinite(si_em_expect(snapshot, found)))
    return false;
  unsigned *states = parts->search->proposer.states, given[2 * SYSIDENT_MAX_MODES] = {0};
  for (unsigned t = 0; t < parts->window->count; t++) {
    states[t] = si_em_state(snapshot, found, t);
    given[states[t]]++;
  }
  for (unsigned k = 0; k < found->count; k++) {
    si_component *mode = &found->modes[k];
    mode->frames = given[k];
    if (si_mode_is_fitted(mode))
      continue;
    if (mode->index == SI_NO_INDEX)
      return false;
    mode->free_coefficients = mode->free_variance = false;
  }
  return true;
}

static void relabel(const si_live_parts *parts, const si_mixture *found, uint32_t surviving) {
  si_window_count_labels(parts->window, &parts->filter->modes->counts, -1);
  for (int index = 0; index < (int)found->capacity; index++)
    if (!(surviving & bit(index)))
      si_label_counts_forget(&parts->filter->modes->counts, index);
  for (unsigned t = 0; t < parts->window->count; t++) {
    const unsigned state = parts->search->proposer.states[t];
    *si_window_label(parts->window, t) =
        state < found->count ? found->modes[state].index : SI_OUTLIER;
  }
  si_window_count_labels(parts->window, &parts->filter->modes->counts, 1);
}

/* The filter works on the estimator's errors, not the fit's, so it gets the variance of those. */
static void settle_mode(const si_live_parts *parts, const si_mixture *found, unsigned k,
                        bool is_new) {
  const int index = found->modes[k].index;
  const bool afresh = is_new || (found->modes[k].free_coefficients &&
                                 ((*parts->deferred & bit(index)) || is_biased(parts, found, k)));
  if (afresh)
    rebuild(parts, index);
  si_modes_copy_coefficients(parts->filter->modes, index, parts->scratch);
  si_em_forecast_variance(&parts->search->snapshot, found, k, parts->scratch,
                          afresh ? 0 : parts->filter->modes->counts.frames[index],
                          parts->filter->mixture.modes[k].variance);
}

bool si_apply_search(const si_live_parts *parts) {
  si_mixture *found = &parts->search->best, *live = &parts->filter->mixture;
  if (!catch_up(parts, found))
    return false;
  const uint32_t surviving = assign_indices(parts, found);
  relabel(parts, found, surviving);

  const uint32_t existing = si_mixture_indices(live, false);
  si_mixture_copy(live, found);
  for (unsigned k = 0; k < found->count; k++)
    if (found->modes[k].free_variance)
      settle_mode(parts, found, k, !(existing & bit(found->modes[k].index)));
  si_em_pool_variances(live);
  si_em_bound_variances(&parts->search->snapshot, live);
  si_forward_filter_prepare(parts->filter);

  const size_t states = (size_t)2 * found->count;
  memcpy(parts->filter->belief,
         parts->search->snapshot.sample.beliefs + parts->window->count * states,
         states * sizeof(double));
  return surviving != si_mixture_indices(found, false);
}
