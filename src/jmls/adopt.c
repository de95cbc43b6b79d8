/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Carries the outcome of a review over to the live modes: gives each its index, relabels the
 * window, and rebuilds from it the estimators that have learnt from the wrong frames. */
#include "jmls/likelihood.h"

/* An estimator that remembers more than the window holds is rebuilt only if its predictions are off
 * by this share of the noise variance. */
#define TOLERATED_BIAS 0.25
/* A mode is an infant until it has had this many seeds' worth of frames. */
#define INFANCY 7

static uint32_t bit(int index) {
  return index < 0 ? 0 : (uint32_t)1 << index;
}

/* A fit may swap the roles of open modes, so they get their indices anew: each takes the one that
 * most of its frames have borne. Old frames count for more, as a mode is first of all its past. */
static void inherit_indices(si_likelihood *rule, si_mixture *found, uint32_t vacant) {
  const si_window *window = &rule->window;
  double overlap[SYSIDENT_MAX_MODES][SYSIDENT_MAX_MODES] = {0};
  for (unsigned t = 0; t < window->count; t++) {
    const int label = *si_window_label(window, t);
    if (label != SI_OUTLIER && rule->review.states[t] < found->count)
      overlap[rule->review.states[t]][label] += window->count - t;
  }
  for (;;) {
    double most = 0;
    si_component *heir = NULL;
    int inherited = 0;
    for (unsigned k = 0; k < found->count; k++) {
      for (int index = 0; index < (int)found->capacity; index++) {
        if (found->modes[k].index == SI_NO_INDEX && (vacant & bit(index)) &&
            overlap[k][index] > most) {
          most = overlap[k][index];
          heir = &found->modes[k];
          inherited = index;
        }
      }
    }
    if (!heir)
      return;
    heir->index = inherited;
    vacant &= ~bit(inherited);
  }
}

/* An infant with the highest index that has displaced another mode is reborn in its place. */
static void close_gap(const si_likelihood *rule, si_mixture *found) {
  const uint32_t held = si_mixture_indices(found, false);
  const uint32_t freed = si_mixture_indices(&rule->mixture, false) & ~held;
  for (unsigned k = 0; k < found->count && freed; k++) {
    si_component *mode = &found->modes[k];
    if (mode->open && mode->index > __builtin_ctz(freed) && held >> mode->index == 1 &&
        rule->modes->tally.frames[mode->index] < INFANCY * si_seed_length(&rule->review))
      mode->index = SI_NO_INDEX;
  }
}

/* Returns the indices whose modes live on. */
static uint32_t assign_indices(si_likelihood *rule, si_mixture *found) {
  for (unsigned k = 0; k < found->count; k++)
    if (found->modes[k].open)
      found->modes[k].index = SI_NO_INDEX;
  inherit_indices(rule, found, rule->review.opened & ~si_mixture_indices(found, false));
  close_gap(rule, found);
  const uint32_t surviving = si_mixture_indices(found, false);
  for (unsigned k = 0; k < found->count; k++)
    if (found->modes[k].index == SI_NO_INDEX)
      found->modes[k].index = __builtin_ctz(~si_mixture_indices(found, false));
  return surviving;
}

/* The review has vetted these frames, so none is discounted while the noise is being learnt. */
static void rebuild(si_likelihood *rule, int index) {
  const si_window *window = &rule->window;
  si_estimator *estimator = &rule->modes->estimators[index];
  const si_params *params = estimator->params;
  si_params trusting = *params;
  trusting.robust = false;
  double *x = rule->scratch, *errors = rule->review.fit.difference;
  memset(x, 0, rule->modes->shape->padded * sizeof(double));
  estimator->params = &trusting;
  si_estimator_reset(estimator, NULL);
  for (unsigned t = 0; t < window->count; t++) {
    if (*si_window_label(window, t) != index)
      continue;
    const double *row = si_window_row(window, t), *y = row + window->regressors;
    memcpy(x, row, window->regressors * sizeof(double));
    si_estimator_predict(estimator, x, y, errors);
    si_estimator_learn(estimator, x, y, errors, false);
  }
  estimator->params = params;
  rule->unproven &= ~bit(index);
}

/* Whether the estimator is further from the fit than chance allows. */
static bool is_misled(si_likelihood *rule, const si_mixture *found, unsigned k) {
  const si_component *mode = &found->modes[k];
  si_modes_copy_coefficients(rule->modes, mode->index, rule->scratch);
  const double separation =
      si_fit_separation(&rule->review.fit, found, k, rule->scratch, mode->variance, 0);
  const double by_chance = mode->rank * found->targets / mode->frames;
  const bool outlives_window = rule->modes->tally.frames[mode->index] > 1.25 * mode->frames;
  return separation > (outlives_window ? TOLERATED_BIAS + 2 * by_chance : 0.5 * by_chance);
}

/* Frames have come in since the review took its snapshot, so it is taken and labelled again. False
 * if the outcome no longer applies, as when a newborn's frames have all left the window. */
static bool catch_up(si_likelihood *rule, si_mixture *found) {
  si_fit *fit = &rule->review.fit;
  si_fit_load(fit, &rule->window);
  if (!isfinite(si_fit_expect(fit, found)))
    return false;
  unsigned *states = rule->review.states, given[2 * SYSIDENT_MAX_MODES] = {0};
  for (unsigned t = 0; t < rule->window.count; t++) {
    states[t] = si_fit_state(fit, found, t);
    given[states[t]]++;
  }
  for (unsigned k = 0; k < found->count; k++) {
    si_component *mode = &found->modes[k];
    mode->frames = given[k];
    if (si_mode_is_fitted(mode))
      continue;
    if (mode->index == SI_NO_INDEX)
      return false;
    mode->open = mode->shown = false;
  }
  return true;
}

static void relabel(si_likelihood *rule, const si_mixture *found, uint32_t surviving) {
  si_window_tally(&rule->window, &rule->modes->tally, -1);
  for (int index = 0; index < (int)found->capacity; index++)
    if (!(surviving & bit(index)))
      si_tally_forget(&rule->modes->tally, index);
  for (unsigned t = 0; t < rule->window.count; t++) {
    const unsigned state = rule->review.states[t];
    *si_window_label(&rule->window, t) =
        state < found->count ? found->modes[state].index : SI_OUTLIER;
  }
  si_window_tally(&rule->window, &rule->modes->tally, 1);
}

/* The filter works on the estimator's errors, not the fit's, so it gets the variance of those. */
static void settle_mode(si_likelihood *rule, const si_mixture *found, unsigned k, bool is_new) {
  const int index = found->modes[k].index;
  const bool afresh = is_new || (found->modes[k].open &&
                                 ((rule->unproven & bit(index)) || is_misled(rule, found, k)));
  if (afresh)
    rebuild(rule, index);
  si_modes_copy_coefficients(rule->modes, index, rule->scratch);
  si_fit_forecast_variance(&rule->review.fit, found, k, rule->scratch,
                           afresh ? 0 : rule->modes->tally.frames[index],
                           rule->mixture.modes[k].variance);
}

void si_likelihood_adopt(si_likelihood *rule) {
  si_mixture *found = &rule->review.incumbent, *live = &rule->mixture;
  if (!catch_up(rule, found))
    return;
  relabel(rule, found, assign_indices(rule, found));

  const uint32_t existing = si_mixture_indices(live, false);
  si_mixture_copy(live, found);
  for (unsigned k = 0; k < found->count; k++)
    if (found->modes[k].shown)
      settle_mode(rule, found, k, !(existing & bit(found->modes[k].index)));
  si_fit_pool_variances(live);
  si_fit_bound_variances(&rule->review.fit, live);
  si_likelihood_prepare(rule);

  const size_t states = (size_t)2 * found->count;
  memcpy(rule->belief, rule->review.fit.sample.beliefs + rule->window.count * states,
         states * sizeof(double));
}
