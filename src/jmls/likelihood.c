/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/likelihood.h"

#include <math.h>

/* What is assumed of outliers until a review has looked: how often they begin and go on, and their
 * variance over that of the noise. */
#define FIRST_ONSET 0.01
#define FIRST_PERSIST 0.5
#define FIRST_BREADTH 100
/* Added to each stored count of transitions, so that none is ruled out. */
#define UNSEEN_JUMPS 0.1
/* A reported variance under this share of the filter's says only that the target is noiseless. */
#define NEGLIGIBLE_NOISE 1e-6

/* Long enough to show several modes well, but no longer than a review can afford. */
static unsigned window_length(unsigned regressors) {
  const unsigned ample = 1024 + 16 * regressors, affordable = 4096 + 2 * regressors;
  return si_min(ample, affordable);
}

/* That a review can work with. */
static unsigned fewest_frames(const si_likelihood *rule) {
  return 2 * rule->window.regressors + 8;
}

void si_likelihood_place(si_likelihood *rule, const si_modes *modes, const si_job *job,
                         si_arena *arena) {
  const unsigned n = modes->shape->terms, m = modes->shape->targets;
  const si_mixture sizes = {.regressors = n, .targets = m, .capacity = modes->capacity};
  rule->mixture = sizes;
  rule->window = (si_window){.regressors = n, .targets = m, .capacity = window_length(n)};
  rule->review.count_known = job->switching.modes > 0;
  rule->lookback = job->layout->feedback ? job->layout->feedback : job->layout->states.count > 0;
  rule->review.recursive = rule->lookback > 0;
  rule->review.fit.levels = modes->shape->constant && n == 1;
  rule->review.fit.passes = SI_PICK_KERNELS(si_passes, job->isa);
  si_mixture_place(&rule->mixture, arena);
  si_stillness_place(&rule->stillness, modes->shape, arena);
  si_window_place(&rule->window, arena);
  si_review_place(&rule->review, &rule->window, &sizes, arena);
  rule->precision = si_arena_take(arena, (uint64_t)2 * modes->capacity * m, sizeof(double));
  rule->scratch = si_arena_take(arena, (uint64_t)modes->shape->padded * m, sizeof(double));
}

/* Takes the noise and the chain from a stored model. */
static void calibrate(si_likelihood *rule, const sysident_model *start) {
  si_mixture *mixture = &rule->mixture;
  const size_t m = mixture->targets;
  for (unsigned k = 0; k < mixture->count; k++) {
    const size_t index = mixture->modes[k].index;
    for (size_t a = 0; a < m; a++) {
      const double variance = start->noise[index * m + a] * start->noise[index * m + a];
      if (!isnormal(variance) || variance > SI_LARGEST_VARIANCE)
        return;
      mixture->modes[k].variance[a] = variance;
      mixture->spread[a] = fmax(mixture->spread[a], FIRST_BREADTH * variance);
    }
    for (unsigned j = 0; j < mixture->count; j++)
      mixture->transition[k][j] =
          rule->modes->tally.jumps[index][mixture->modes[j].index] + UNSEEN_JUMPS;
  }
  si_mixture_normalise(mixture);
  si_mixture_start(mixture, rule->belief);
  si_likelihood_prepare(rule);
}

void si_likelihood_reset(si_likelihood *rule, si_modes *modes, const sysident_model *start) {
  si_mixture *mixture = &rule->mixture;
  rule->modes = modes;
  mixture->count = 0;
  for (unsigned index = 0; index < start->modes; index++) {
    if (si_start_has_mode(start, index)) {
      si_mixture_add(mixture, 0.5, 0.5)->index = (int)index;
      /* A given mode is not up for review until the stream has shown it. */
      modes->tally.frames[index] = fmax(modes->tally.frames[index], 2 * fewest_frames(rule));
    }
  }
  const bool given = mixture->count > 0;
  const bool has_prior =
      (start->std_errors && start->noise) || modes->estimators->params->initial_covariance > 0;
  rule->unproven = has_prior ? 0 : si_mixture_indices(mixture, false);
  if (!given)
    si_mixture_add(mixture, 0.5, 0.5)->index = 0;
  mixture->redundancy = 1;
  mixture->outlier_onset = FIRST_ONSET;
  mixture->outlier_persist = FIRST_PERSIST;
  memset(mixture->spread, 0, mixture->targets * sizeof(double));
  rule->calibrated = rule->reviewing = false;
  rule->window.count = rule->window.next = rule->spoilt = 0;
  si_stillness_reset(&rule->stillness);
  si_pace_reset(&rule->pace, mixture->regressors, mixture->targets);
  si_review_reset(&rule->review);
  if (given && start->noise)
    calibrate(rule, start);
}

static void begin_review(si_likelihood *rule) {
  si_mixture *mixture = &rule->mixture;
  si_tally *tally = &rule->modes->tally, shown = {0};
  si_window_tally(&rule->window, &shown, 1);
  /* What modes have learnt from so much poorer a stream counts for nothing: they are young again.
   */
  if (si_review_load(&rule->review, &rule->window) && rule->window.count == rule->window.capacity) {
    si_window_tally(&rule->window, tally, -1);
    for (unsigned index = 0; index < mixture->capacity; index++)
      if (shown.frames[index] > 0)
        si_tally_forget(tally, index);
    si_window_tally(&rule->window, tally, 1);
  }
  for (unsigned k = 0; k < mixture->count; k++) {
    si_component *mode = &mixture->modes[k];
    mode->life = tally->frames[mode->index];
    mode->frames = shown.frames[mode->index];
    si_modes_copy_coefficients(rule->modes, mode->index, mode->coefficients);
  }
  si_review_begin(&rule->review, mixture);
  si_stillness_calibrate(&rule->stillness, &rule->window);
  rule->reviewing = true;
}

/* Spends the credit. Returns whether that completed a review. */
static bool advance_review(si_likelihood *rule) {
  while (si_pace_spend(&rule->pace, rule->window.count, rule->mixture.count)) {
    if (!rule->reviewing) {
      begin_review(rule);
    } else if (si_review_step(&rule->review)) {
      si_likelihood_adopt(rule);
      si_pace_finish(&rule->pace, rule->review.changed);
      rule->reviewing = false;
      return true;
    }
  }
  return false;
}

/* The first review starts from the mean square of the errors so far. */
static void guess_variances(si_likelihood *rule, const double *errors) {
  for (unsigned k = 0; k < rule->mixture.count; k++) {
    double *variance = rule->mixture.modes[k].variance;
    for (unsigned a = 0; a < rule->mixture.targets; a++)
      variance[a] += (errors[a] * errors[a] - variance[a]) / rule->window.count;
  }
}

/* Whether the frame's regressor holds an outlier. A second one can hide among the frames that the
 * first has spoilt, so for as long again any frame that fits no mode is taken to be spoilt too. */
static bool is_spoilt(si_likelihood *rule, si_verdict verdict) {
  if (rule->spoilt == 0)
    return false;
  return rule->spoilt-- > rule->lookback || verdict.label == SI_OUTLIER;
}

/* Puts the frame in the window. */
static void remember(si_likelihood *rule, si_verdict verdict) {
  si_window *window = &rule->window;
  const int previous = window->count ? *si_window_label(window, window->count - 1) : SI_OUTLIER;
  /* Only the first outlier of a run spoils frames. The run may be a new mode, which must be seen.
   */
  if (verdict.label == SI_OUTLIER && previous != SI_OUTLIER)
    rule->spoilt = 2 * rule->lookback;
  si_tally_add(&rule->modes->tally, previous, verdict.label, 1);
  si_window_push(window, rule->stillness.row, verdict.label);
  if (!rule->calibrated)
    guess_variances(rule, si_modes_errors(rule->modes, verdict.mode));
}

si_verdict si_likelihood_learn(si_likelihood *rule, const double *x, const double *y,
                               si_verdict verdict) {
  const si_motion motion =
      si_stillness_judge(&rule->stillness, x, y, si_modes_squared_error(rule->modes, verdict.mode));
  if (is_spoilt(rule, verdict))
    return verdict;
  if (verdict.label != SI_OUTLIER) {
    if (motion != SI_FRAME_SILENT && !(rule->unproven >> verdict.mode & 1))
      si_modes_learn(rule->modes, verdict.mode, x, y);
    if (motion != SI_FRAME_MOVING)
      return verdict;
  }
  remember(rule, verdict);
  if (rule->window.count < fewest_frames(rule))
    return verdict;
  if (si_pace_frame(&rule->pace, verdict.misfit, rule->window.count, rule->mixture.count))
    si_review_cut_short(&rule->review);
  return advance_review(rule) ? si_likelihood_verdict(rule, NULL) : verdict;
}

void si_likelihood_complete_noise(const si_likelihood *rule, int index, double *noise) {
  for (unsigned k = 0; k < rule->mixture.count && rule->calibrated; k++) {
    const si_component *mode = &rule->mixture.modes[k];
    for (unsigned a = 0; a < rule->mixture.targets && mode->index == index; a++)
      if (noise[a] * noise[a] < NEGLIGIBLE_NOISE * mode->variance[a])
        noise[a] = sqrt(mode->variance[a]);
  }
}
