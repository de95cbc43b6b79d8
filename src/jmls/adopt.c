/* Carries the outcome of a review over to the live modes: gives each its index, relabels the
 * window, and rebuilds from it the estimators that have learnt from the wrong frames. */
#include "likelihood.h"

/* An old estimator is rebuilt only if it is off by this share of the noise variance, since its
 * memory may be far longer than the window. */
#define TOLERATED_BIAS 0.25

static uint32_t bit(int index) {
  return (uint32_t)1 << index;
}

/* A fit may swap the roles of open modes, so they get their indices anew: each takes the one that
 * most of its frames have borne. Old frames count for more, as a mode is first of all its past. */
static void inherit_indices(si_likelihood *rule, si_mixture *found, uint32_t vacant) {
  const si_window *window = &rule->window;
  double overlap[SYSIDENT_MAX_MODES + 1][SYSIDENT_MAX_MODES] = {0};
  for (unsigned t = 0; t < window->count; t++) {
    const int label = *si_window_label(window, t);
    if (label != SI_OUTLIER)
      overlap[rule->review.classes[t]][label] += window->count - t;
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

/* Returns the indices whose modes live on. */
static uint32_t assign_indices(si_likelihood *rule, si_mixture *found) {
  const uint32_t vacant = si_mixture_indices(&rule->mixture, true);
  for (unsigned k = 0; k < found->count; k++)
    if (found->modes[k].index != SI_NO_INDEX && (vacant & bit(found->modes[k].index)))
      found->modes[k].index = SI_NO_INDEX;
  inherit_indices(rule, found, vacant);
  const uint32_t surviving = si_mixture_indices(found, false);
  for (unsigned k = 0; k < found->count; k++)
    if (found->modes[k].index == SI_NO_INDEX)
      found->modes[k].index = __builtin_ctz(~si_mixture_indices(found, false));
  return surviving;
}

static void count_window(si_likelihood *rule, double count) {
  int previous = SI_OUTLIER;
  for (unsigned t = 0; t < rule->window.count; t++) {
    const int label = *si_window_label(&rule->window, t);
    si_tally_add(&rule->modes->tally, previous, label, count);
    previous = label;
  }
}

static void rebuild(si_likelihood *rule, int index) {
  const si_window *window = &rule->window;
  si_estimator *estimator = &rule->modes->estimators[index];
  double *x = rule->scratch, *errors = rule->review.fit.difference;
  memset(x, 0, rule->modes->shape->padded * sizeof(double));
  si_estimator_reset(estimator, NULL);
  for (unsigned t = 0; t < window->count; t++) {
    if (*si_window_label(window, t) != index)
      continue;
    const double *row = si_window_row(window, t), *y = row + window->regressors;
    memcpy(x, row, window->regressors * sizeof(double));
    si_estimator_predict(estimator, x, y, errors);
    si_estimator_learn(estimator, x, y, errors, false);
  }
}

/* Whether the estimator is further from the fit than chance allows. */
static bool is_misled(si_likelihood *rule, const si_mixture *found, unsigned k) {
  const si_component *mode = &found->modes[k];
  si_modes_copy_coefficients(rule->modes, mode->index, rule->scratch);
  const double separation =
      si_fit_separation(&rule->review.fit, found, k, rule->scratch, mode->variance);
  const bool outlives_window = rule->modes->tally.frames[mode->index] > 1.25 * mode->frames;
  const double freedom = (double)mode->rank * found->targets;
  return outlives_window ? separation > TOLERATED_BIAS + (2 * freedom + 20) / mode->frames
                         : separation > 0.5 * freedom / mode->frames;
}

void si_likelihood_adopt(si_likelihood *rule) {
  si_fit *fit = &rule->review.fit;
  si_mixture *found = &rule->review.incumbent, *live = &rule->mixture;
  const si_window *window = &rule->window;

  /* Frames have come in since the review took its snapshot. */
  si_fit_load(fit, window);
  si_fit_expect(fit, found);
  unsigned *classes = rule->review.classes;
  for (unsigned t = 0; t < window->count; t++)
    classes[t] = si_fit_class(fit, found, t);
  const uint32_t surviving = assign_indices(rule, found);

  count_window(rule, -1);
  for (int index = 0; index < (int)live->capacity; index++)
    if (!(surviving & bit(index)))
      si_tally_forget(&rule->modes->tally, index);
  for (unsigned t = 0; t < window->count; t++)
    *si_window_label(window, t) =
        classes[t] < found->count ? found->modes[classes[t]].index : SI_OUTLIER;
  count_window(rule, 1);

  const uint32_t existing = si_mixture_indices(live, false);
  si_mixture_copy(live, found);
  const si_belief latest = si_sample_belief(&fit->sample, found->count, window->count);
  for (unsigned k = 0; k < found->count; k++) {
    const si_component *mode = &found->modes[k];
    rule->belief[rule->turn][0][k] = latest.inlier[k];
    rule->belief[rule->turn][1][k] = latest.outlier[k];
    const bool is_new = !(existing & bit(mode->index));
    if (!is_new && (!mode->open || mode->frames < mode->rank + 2))
      continue;
    if (is_new || is_misled(rule, found, k))
      rebuild(rule, mode->index);
    si_modes_copy_coefficients(rule->modes, mode->index, rule->scratch);
    si_fit_forecast_variance(fit, found, k, rule->scratch, live->modes[k].variance);
  }
  si_fit_bound_outliers(fit, live);
  si_likelihood_prepare(rule);
}
