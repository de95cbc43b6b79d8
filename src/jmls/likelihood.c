/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/likelihood.h"

#include "jmls/apply.h"

#include <limits.h>
#include <math.h>

/* What is assumed of outliers until a search has looked: how often they begin and go on, and their
 * variance over that of the noise. */
#define FIRST_ONSET 0.01
#define FIRST_PERSIST 0.5
#define FIRST_VARIANCE_RATIO 100
/* Added to each stored count of transitions, so that none is ruled out. */
#define UNSEEN_JUMPS 0.1
/* A reported variance under this share of the filter's says only that the target is noiseless. */
#define NEGLIGIBLE_NOISE 1e-6
/* With feedback, the most outliers that are taken to come together. */
#define BURST_OUTLIERS 4

/* Long enough to show several modes well, but no longer than a search can afford. */
static unsigned window_length(unsigned regressors) {
  const unsigned ample = 1024 + 16 * regressors, affordable = 4096 + 2 * regressors;
  return si_min(ample, affordable);
}

/* That a search can work with. */
static unsigned fewest_frames(const si_likelihood *rule) {
  return 2 * rule->window.regressors + 8;
}

void si_likelihood_place(si_likelihood *rule, const si_modes *modes, const si_job *job,
                         si_arena *arena) {
  const unsigned n = modes->shape->terms, m = modes->shape->targets;
  const si_mixture sizes = {.regressors = n, .targets = m, .capacity = modes->capacity};
  rule->window = (si_window){.regressors = n, .targets = m, .capacity = window_length(n)};
  rule->search.count_known = job->switching.modes > 0;
  rule->feedback_lags =
      job->layout->feedback ? job->layout->feedback : job->layout->states.count > 0;
  rule->search.recursive = rule->feedback_lags > 0;
  /* With a second lag beside the feedback terms, the noise would mimic modes that add a force. */
  rule->search.merge_test.noise.one_lag = rule->search.recursive;
  rule->search.snapshot.intercept_only = modes->shape->constant && n == 1;
  rule->search.snapshot.kernels = SI_PICK_KERNELS(si_em_kernels, job->isa);
  si_forward_filter_place(&rule->filter, &sizes, arena);
  si_excitation_place(&rule->detector, modes->shape, arena);
  si_window_place(&rule->window, arena);
  si_search_place(&rule->search, &rule->window, &sizes, arena);
  rule->scratch = si_arena_take(arena, (uint64_t)modes->shape->padded * m, sizeof(double));
}

/* Takes the noise and the chain from a stored model. */
static void calibrate(si_likelihood *rule, const sysident_model *start) {
  si_mixture *mixture = &rule->filter.mixture;
  const size_t m = mixture->targets;
  for (unsigned k = 0; k < mixture->count; k++) {
    const size_t index = mixture->modes[k].index;
    for (size_t a = 0; a < m; a++) {
      const double variance = start->noise[index * m + a] * start->noise[index * m + a];
      if (!isnormal(variance) || variance > SI_LARGEST_VARIANCE)
        return;
      mixture->modes[k].variance[a] = variance;
      mixture->outlier_variance[a] =
          fmax(mixture->outlier_variance[a], FIRST_VARIANCE_RATIO * variance);
    }
    for (unsigned j = 0; j < mixture->count; j++)
      mixture->transition[k][j] =
          rule->filter.modes->counts.jumps[index][mixture->modes[j].index] + UNSEEN_JUMPS;
  }
  si_mixture_normalise(mixture);
  si_mixture_start(mixture, rule->filter.belief);
  si_forward_filter_prepare(&rule->filter);
}

void si_likelihood_reset(si_likelihood *rule, si_modes *modes, const sysident_model *start) {
  si_mixture *mixture = &rule->filter.mixture;
  rule->filter.modes = modes;
  mixture->count = 0;
  for (unsigned index = 0; index < start->modes; index++) {
    if (si_start_has_mode(start, index)) {
      si_mixture_add(mixture, 0.5, 0.5)->index = (int)index;
      /* A given mode stays fixed until the stream has shown it. */
      modes->counts.frames[index] = fmax(modes->counts.frames[index], 2 * fewest_frames(rule));
    }
  }
  const bool given = mixture->count > 0;
  const bool has_prior =
      (start->std_errors && start->noise) || modes->estimators->rls.params->initial_covariance > 0;
  rule->deferred = has_prior ? 0 : si_mixture_indices(mixture, false);
  if (!given)
    si_mixture_add(mixture, 0.5, 0.5)->index = 0;
  mixture->correlation_time = 1;
  mixture->outlier_onset = FIRST_ONSET;
  mixture->outlier_persist = FIRST_PERSIST;
  memset(mixture->outlier_variance, 0, mixture->targets * sizeof(double));
  memset(rule->filter.belief, 0, sizeof rule->filter.belief);
  rule->filter.calibrated = rule->searching = false;
  rule->window.count = rule->window.next = rule->contaminated = rule->burst = 0;
  si_excitation_reset(&rule->detector);
  si_budget_reset(&rule->budget, mixture->regressors, mixture->targets,
                  rule->search.count_known ? mixture->capacity : 0);
  si_search_reset(&rule->search);
  if (given && start->noise)
    calibrate(rule, start);
}

/* The stream so far was mostly a pause. What the modes in the window have learnt from it counts for
 * nothing, so they are young again. */
static void drop_pauses(si_likelihood *rule) {
  si_label_counts *counts = &rule->filter.modes->counts, in_window = {0};
  si_window_count_labels(&rule->window, &in_window, 1);
  si_window_count_labels(&rule->window, counts, -1);
  for (unsigned index = 0; index < rule->filter.mixture.capacity; index++)
    if (in_window.frames[index] > 0)
      si_label_counts_forget(counts, index);
  si_excitation_drop_pauses(&rule->detector, &rule->window, fewest_frames(rule));
  si_window_count_labels(&rule->window, counts, 1);
}

static void begin_search(si_likelihood *rule) {
  si_mixture *mixture = &rule->filter.mixture;
  if (si_excitation_calibrate(&rule->detector, &rule->window))
    drop_pauses(rule);
  si_label_counts *counts = &rule->filter.modes->counts, in_window = {0};
  si_window_count_labels(&rule->window, &in_window, 1);
  si_search_load(&rule->search, &rule->window);
  for (unsigned k = 0; k < mixture->count; k++) {
    si_component *mode = &mixture->modes[k];
    mode->total_frames = counts->frames[mode->index];
    mode->frames = in_window.frames[mode->index];
    si_modes_copy_coefficients(rule->filter.modes, mode->index, mode->coefficients);
  }
  si_search_begin(&rule->search, mixture);
  rule->searching = true;
}

static void finish_search(si_likelihood *rule) {
  const bool new_mode = si_apply_search(&(si_live_parts){
      &rule->filter, &rule->window, &rule->search, &rule->deferred, rule->scratch});
  /* With feedback, the frames after an event move little and yet show the dynamics. */
  if (si_search_merged(&rule->search) && !rule->search.recursive &&
      si_excitation_find_rests(&rule->detector, &rule->window))
    drop_pauses(rule);
  si_budget_finish(&rule->budget, rule->search.changed, new_mode);
  rule->searching = false;
}

/* Spends the credit. Returns whether that completed a search. */
static bool advance_search(si_likelihood *rule) {
  while (si_budget_spend(&rule->budget, rule->window.count, rule->filter.mixture.count)) {
    if (!rule->searching) {
      begin_search(rule);
      continue;
    }
    rule->search.merge_test.tested = 0;
    rule->search.noisy_rests = rule->detector.noisy_rests;
    const bool complete = si_search_step(&rule->search);
    si_budget_pay_tests(&rule->budget, rule->search.merge_test.tested);
    if (complete) {
      finish_search(rule);
      return true;
    }
  }
  return false;
}

/* The first search starts from the mean square of the errors so far. */
static void guess_variances(si_likelihood *rule, const double *errors) {
  for (unsigned k = 0; k < rule->filter.mixture.count; k++) {
    double *variance = rule->filter.mixture.modes[k].variance;
    for (unsigned a = 0; a < rule->filter.mixture.targets; a++)
      variance[a] += (errors[a] * errors[a] - variance[a]) / rule->window.count;
  }
}

/* Whether the frame's regressor may hold an outlier. Further ones can hide among the frames that
 * the first has contaminated, so any frame that then fits no mode counts too, even if its wild
 * regressor excuses it. But a long burst may be a new mode, which must be seen. */
static bool is_contaminated(si_likelihood *rule, si_decision decision) {
  const unsigned lags = rule->feedback_lags, longest = BURST_OUTLIERS * lags;
  const bool outlier =
      decision.label == SI_OUTLIER || (rule->contaminated > 0 && rule->filter.unexplained);
  rule->burst = rule->contaminated > 0 ? si_min(rule->burst, longest) + 1 : 0;
  rule->contaminated = outlier ? lags : rule->contaminated - (rule->contaminated > 0);
  return rule->burst > 0 && rule->burst <= (outlier ? longest : lags);
}

/* Puts the frame in the window. */
static void remember(si_likelihood *rule, si_decision decision) {
  si_window *window = &rule->window;
  const int previous = window->count ? *si_window_label(window, window->count - 1) : SI_OUTLIER;
  si_label_counts_add(&rule->filter.modes->counts, previous, decision.label, 1);
  si_window_push(window, rule->detector.row, decision.label);
  if (!rule->filter.calibrated)
    guess_variances(rule, si_modes_errors(rule->filter.modes, decision.mode));
}

si_decision si_likelihood_learn(si_likelihood *rule, const double *x, const double *y,
                                si_decision decision) {
  const si_frame_kind kind = si_excitation_classify(&rule->detector, x, y);
  if (is_contaminated(rule, decision))
    return decision;
  if (decision.label != SI_OUTLIER) {
    if (kind != SI_FRAME_SILENT && !(rule->deferred >> decision.mode & 1))
      si_modes_learn(rule->filter.modes, decision.mode, x, y);
    if (kind != SI_FRAME_EXCITED)
      return decision;
  }
  remember(rule, decision);
  if (rule->window.count < fewest_frames(rule))
    return decision;
  if (si_budget_earn(&rule->budget, decision.misfit, rule->window.count, rule->filter.mixture.count,
                     rule->filter.modes->estimators->rls.params->period))
    si_search_cut_short(&rule->search);
  return advance_search(rule) ? si_forward_filter_decision(&rule->filter, NULL) : decision;
}

void si_likelihood_complete_noise(const si_likelihood *rule, int index, double *noise) {
  for (unsigned k = 0; k < rule->filter.mixture.count && rule->filter.calibrated; k++) {
    const si_component *mode = &rule->filter.mixture.modes[k];
    for (unsigned a = 0; a < rule->filter.mixture.targets && mode->index == index; a++)
      if (noise[a] * noise[a] < NEGLIGIBLE_NOISE * mode->variance[a])
        noise[a] = sqrt(mode->variance[a]);
  }
}

void si_likelihood_archive(si_likelihood *rule, si_archive *archive) {
  si_forward_filter_archive(&rule->filter, archive);
  si_excitation_archive(&rule->detector, archive);
  si_window_archive(&rule->window, rule->filter.mixture.capacity, archive);
  SI_ARCHIVE_STRUCT(archive, &rule->budget);
  si_archive_count(archive, &rule->deferred, UINT_MAX);
  si_archive_count(archive, &rule->contaminated, rule->feedback_lags);
  si_archive_count(archive, &rule->burst, UINT_MAX);
  si_archive_flag(archive, &rule->searching);
  si_search_archive(&rule->search, rule->searching, rule->window.capacity, archive);
}
