/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds a log's structure: which searches are made (logs/candidates.h), on how many rows, and what
 * is reported of them. In closed loop the best fit at lag 0 is the controller's inverse, so that
 * lag is then left out. */
#include "logs/sensors.h"
#include "plant/loop.h"
#include "util/fail.h"
#include "util/quantiser.h"

#include <stdlib.h>
#include <string.h>

enum {
  HIGHEST_ORDER = 10,
  /* A window of rows grows until it holds so many of the plant's responses. */
  RESPONSES_PER_WINDOW = 16,
  WINDOW_RATIO = 4,
  LAST_WINDOW = SI_FIRST_WINDOW * WINDOW_RATIO * WINDOW_RATIO,
};

/* A free run that leaves this share of the variance is poor. */
#define POOR_RUN 0.1
/* Of the rows. Normal noise gives a sixteenth of it. */
#define FEW_OUTLIERS 0.001
/* A misfit does not average out, so however long the log, it counts as so many frames at most. A
 * coefficient must then take 2% off the error, and 7% if it counts as the fewest. */
#define MOST_MISFIT_FRAMES 120.0
#define FEWEST_MISFIT_FRAMES 20.0
/* Skipping holes wins over filling them if the errors' variance is lower by this factor. */
#define SPOILT 2.5
/* Of a sensor's squared step: twice what rounding alone leaves. */
#define ROUNDING_SHARE (2 * SI_ROUNDING_VARIANCE)
/* A logged controller leaves no more than this share of the output's variance, and its inverse has
 * a gain of less than this share of its direct term. */
#define CONTROLLER_ROUNDING 1e-3
#define NO_GAIN 0.02

static void restore_predictive(si_candidates *s) {
  s->noise_model = SYSIDENT_NOISE_AUTO;
  s->most_frames = INFINITY;
  si_candidates_copy(s, &s->predictive, &s->trial);
  si_candidates_evaluate(s, true);
  si_candidates_copy(s, &s->trial, &s->best);
}

/* Whether the free run's errors are a quiet sensor's steps. Those are no noise: spare poles fit
 * them. */
static bool is_rounding(const si_candidates *s, const si_plant *plant) {
  bool all = plant->lags > 0;
  for (unsigned o = 0; o < s->outputs; o++)
    all &= plant->scales[o].noise < ROUNDING_SHARE * plant->scales[o].step;
  return all;
}

/* A noise model can predict a smooth log whatever the plant. So in open loop, if the free run is
 * poor, the search is made again on that alone. Its errors are coloured, so they count as fewer. */
static void search_by_free_run(si_candidates *s, const si_choice *choice) {
  const double left = si_candidates_unexplained(s, &s->chooser.output_error);
  const bool rounded = is_rounding(s, &s->chooser.output_error);
  if (!choice->misfit && !rounded && (left < log(POOR_RUN) || choice->white))
    return;
  si_candidates_copy(s, &s->best, &s->predictive);
  s->noise_model = SYSIDENT_NOISE_WHITE;
  s->chooser.fitter.open_loop = true;
  s->most_frames =
      fmax(fmin(MOST_MISFIT_FRAMES, s->window.frames / choice->inflation), FEWEST_MISFIT_FRAMES);
  si_candidates_locate_lags(s);
  si_candidates_judge_best(s);
  si_candidates_raise_order(s);
  s->chooser.finds_order = false; /* the predictive form has already passed */
  si_candidates_copy(s, &s->predictive, &s->trial);
  si_candidates_begin_form(s, s->predictive.order, s->predictive.taps);
  si_candidates_copy(s, &s->predictive, &s->trial);
  s->trial.plant.criterion = SI_OUTPUT_ERROR;
  s->trial.plant.observed = false;
  si_candidates_evaluate(s, true);
  si_candidates_keep_better(s, &s->trial, &s->present);
  s->chooser.finds_order = s->wanted->order == SYSIDENT_FIND;
  const bool runs_better = s->best.bic < s->present.bic - SI_CLEARLY &&
                           si_candidates_unexplained(s, &s->best.plant) <
                               si_candidates_unexplained(s, &s->present.plant);
  if (runs_better || (rounded && s->best.bic < s->present.bic))
    return;
  if (choice->misfit)
    si_candidates_copy(s, &s->present, &s->best);
  else
    restore_predictive(s);
}

static void begin_search(si_candidates *s, unsigned least_lag) {
  const sysident_noise_model wanted = s->wanted->noise_model;
  const bool plain = s->inputs == 0 || (!s->wanted->robust && wanted == SYSIDENT_NOISE_AUTO);
  s->least_lag = least_lag;
  s->noise_model = plain ? SYSIDENT_NOISE_NONE : wanted;
  s->most_frames = INFINITY;
  s->chooser.fitter.open_loop = false;
  s->chooser.finds_order = s->wanted->order == SYSIDENT_FIND;
  si_candidates_locate_lags(s);
  si_candidates_judge_best(s);
}

static si_choice finish_search(si_candidates *s) {
  si_candidates_raise_order(s);
  return si_candidates_judge_best(s);
}

static bool fits_the_controller(si_candidates *s) {
  bool at_once = false;
  for (unsigned input = 0; input < s->inputs; input++)
    at_once |= s->best.lags[input] == 0;
  if (!at_once || !si_candidates_finds_lags(s) || isinf(s->best.bic))
    return false;
  si_candidates_load(s, &s->best);
  return si_loop_is_closed(&s->chooser.fitter, &s->best.plant);
}

static void find_gains(si_candidates *s, const si_candidate *c, double *gains) {
  const si_dynamics *dynamics = &s->chooser.fitter.bench.dynamics;
  const double *h = c->plant.theta + SI_PLANT_COLUMN;
  si_dynamics_invert(dynamics, h);
  for (size_t i = 0; i < (size_t)s->outputs * s->inputs; i++)
    gains[i] = si_dynamics_gain(dynamics, h, i / s->inputs, i % s->inputs);
}

/* Under a constant set point, an integrating controller gives the output exactly, with no gain. So
 * does a high-pass filter, but that is seldom tested with an input that wanders slowly. */
static bool fits_a_regulator(si_candidates *s) {
  if (!si_candidates_finds_lags(s) || isinf(s->best.bic) || s->outputs > 1 || s->best.order == 0 ||
      si_candidates_unexplained(s, &s->best.plant) > log(CONTROLLER_ROUNDING))
    return false;
  si_candidates_load(s, &s->best);
  double gains[SYSIDENT_MAX_PLANT_COEFFICIENTS] = {0};
  find_gains(s, &s->best, gains);
  for (unsigned input = 0; input < s->inputs; input++) {
    const double direct =
        s->best.plant.theta[si_term_column(&s->form, 0, (size_t)input * s->form.taps)];
    if (s->best.lags[input] == 0 && fabs(gains[input]) < NO_GAIN * fabs(direct) &&
        si_log_window_wanders(&s->window, input))
      return true;
  }
  return false;
}

/* Searches without lag 0, and again with it unless the loop then proves to be closed. */
static si_choice finish_if_closed(si_candidates *s) {
  begin_search(s, 1);
  const si_choice choice = finish_search(s);
  if (choice.closed_loop)
    return choice;
  begin_search(s, 0);
  return finish_search(s);
}

/* A coarse model may only seem to be in closed loop, so its verdict must hold at the end. Returns
 * the deviance of the best, with each outlier counted as the least that it can be. */
static double find(si_candidates *s, bool interpolate) {
  si_log_window_fill(&s->window, interpolate);
  begin_search(s, 0);
  si_choice choice = fits_the_controller(s) ? finish_if_closed(s) : finish_search(s);
  s->regulated = fits_a_regulator(s);
  if (s->regulated)
    choice = finish_if_closed(s);
  if (fits_the_controller(s)) {
    begin_search(s, 1);
    choice = finish_search(s);
  }
  if (s->noise_model == SYSIDENT_NOISE_AUTO && choice.plant && !choice.closed_loop)
    search_by_free_run(s, &choice);
  if (isinf(s->best.bic))
    return INFINITY;
  const double wild = SI_OUTLIER_DEVIATIONS * SI_OUTLIER_DEVIATIONS;
  return si_candidates_unexplained(s, &s->best.plant) +
         log1p(wild * si_log_window_outlier_share(&s->window));
}

/* Adds the gains' variance over an input's dead times, each weighted by its probability under BIC
 * (Buckland, Burnham and Augustin, 1997). Farther ones are tried more sparsely. */
static void add_doubt(si_candidates *s, unsigned input, double *variances) {
  const size_t count = (size_t)s->outputs * s->inputs;
  double best[SYSIDENT_MAX_PLANT_COEFFICIENTS], other[SYSIDENT_MAX_PLANT_COEFFICIENTS];
  double sums[SYSIDENT_MAX_PLANT_COEFFICIENTS] = {0}, total = 1;
  si_candidates_load(s, &s->best);
  find_gains(s, &s->best, best);
  for (int64_t direction = -1; direction <= 1; direction += 2) {
    si_candidates_copy(s, &s->best, &s->trial);
    for (int64_t distance = 1, step = 1;; step = 1 + distance / 2, distance += step) {
      const int64_t lag = s->best.lags[input] + direction * distance;
      if (lag < s->least_lag || lag > s->longest_lag)
        break;
      s->trial.lags[input] = (unsigned)lag;
      si_candidates_evaluate(s, true);
      if (!(s->trial.bic < s->best.bic + SI_CLEARLY))
        break;
      const double weight = (double)step * exp(fmin(s->best.bic - s->trial.bic, 0) / 2);
      find_gains(s, &s->trial, other);
      for (size_t i = 0; i < count; i++)
        sums[i] += weight * (other[i] - best[i]) * (other[i] - best[i]);
      total += weight;
    }
  }
  for (size_t i = 0; i < count; i++)
    variances[i] += si_finite_or_zero(sums[i] / total);
}

static void report(si_candidates *s, bool interpolate, sysident_structure *structure) {
  const bool found = isfinite(s->best.bic);
  structure->order = (int)(found ? s->best.order : si_candidates_lowest_order(s));
  structure->taps = found ? s->best.taps : si_max(si_candidates_lowest_order(s), 1);
  structure->interpolate = interpolate;
  structure->regulated = s->regulated;
  memset(structure->gain_variances, 0, sizeof structure->gain_variances);
  structure->has_start = found && s->best.plant.criterion != SI_EQUATION_ERROR;
  if (structure->has_start)
    memcpy(structure->start, s->best.plant.theta + SI_PLANT_COLUMN,
           sizeof(double) * s->outputs * si_candidates_form(s, s->best.order, s->best.taps).terms);
  for (unsigned input = 0; input < s->inputs; input++)
    structure->dead_times[input] = found || !si_candidates_finds_lags(s) ? s->best.lags[input] : 0;
}

static void report_with_doubt(si_candidates *s, bool interpolate, sysident_structure *structure) {
  report(s, interpolate, structure);
  if (isinf(s->best.bic) || (!si_candidates_finds_lags(s) && s->wanted->order != SYSIDENT_FIND))
    return;
  for (unsigned input = 0; si_candidates_finds_lags(s) && input < s->inputs; input++)
    add_doubt(s, input, structure->gain_variances);
  for (size_t i = 0; i < (size_t)s->outputs * s->inputs; i++)
    if (s->regulated || si_log_window_is_tone(&s->window, i % s->inputs))
      structure->gain_variances[i] = INFINITY;
}

/* Whether the best plant's dead time and slowest pole take up much of the window. */
static bool is_slow(si_candidates *s) {
  unsigned rows = 0;
  if (isinf(s->best.bic) || s->inputs == 0)
    return false;
  if (s->best.order == 0) /* coloured noise may be a response to inputs before the window */
    return s->best.plant.lags > 0;
  si_candidates_load(s, &s->best);
  const si_dynamics *dynamics = &s->chooser.fitter.bench.dynamics;
  si_dynamics_find_poles(dynamics, s->best.plant.theta + SI_PLANT_COLUMN);
  for (unsigned input = 0; input < s->inputs; input++)
    rows = si_max(rows, s->best.lags[input]);
  return (rows + 1 / fabs(log(cabs(dynamics->poles[0])))) * RESPONSES_PER_WINDOW >
         (double)s->window.log.rows;
}

/* Writes whether a longer window is called for. Returns whether the model runs free well, with
 * few outliers. */
static bool search_rows(si_candidates *s, sysident_structure *structure, bool *slow) {
  si_log_window_fill(&s->window, true);
  double deviance =
      s->window.guessed > 0 && si_log_window_is_rough(&s->window) ? find(s, false) : INFINITY;
  if (isinf(deviance))
    deviance = find(s, true);
  const bool runs_well = isfinite(deviance) && s->noise_model != SYSIDENT_NOISE_NONE &&
                         si_candidates_unexplained(s, &s->chooser.output_error) < log(POOR_RUN) &&
                         si_log_window_outlier_share(&s->window) < FEW_OUTLIERS;
  report_with_doubt(s, s->window.guessed > 0, structure);
  *slow = is_slow(s);
  if (s->window.guessed > 0 && find(s, false) < deviance - log(SPOILT))
    report_with_doubt(s, false, structure);
  return runs_well;
}

/* Searches the window that `s` has, and again if a faulty sensor has spoilt that. */
static sysident_status search_window(si_candidates *s, sysident_structure *structure, bool *slow,
                                     sysident_error *error) {
  void *memory = NULL;
  const sysident_status status = si_candidates_build(s, &memory, error);
  if (status != SYSIDENT_OK)
    return status;
  const uint64_t mode = si_denormals_flush();
  if (!search_rows(s, structure, slow) && s->wanted->robust && si_sensors_judge(s))
    search_rows(s, structure, slow);
  si_denormals_restore(mode);
  free(memory);
  return SYSIDENT_OK;
}

sysident_status sysident_find_structure(const sysident_log *table, unsigned inputs,
                                        sysident_structure *structure, sysident_error *error) {
  if (inputs >= table->channels || table->rows == 0)
    return si_fail(error, SYSIDENT_ERROR_SETTINGS, "The log has no rows, or no output.");
  const sysident_structure wanted = *structure;
  si_candidates s = {.wanted = &wanted, .inputs = inputs, .outputs = table->channels - inputs};
  if (!si_candidates_limit_order(&s, wanted.order == SYSIDENT_FIND ? HIGHEST_ORDER
                                                                   : (unsigned)wanted.order)) {
    s.best = (si_candidate){.bic = INFINITY, .lags = structure->dead_times};
    for (unsigned input = 0; input < inputs; input++)
      s.best.lags[input] = (unsigned)wanted.dead_time;
    report(&s, false, structure);
    return SYSIDENT_OK;
  }
  sysident_status status = SYSIDENT_OK;
  bool slow = true;
  for (size_t rows = SI_FIRST_WINDOW; slow && rows <= LAST_WINDOW && status == SYSIDENT_OK;
       rows *= WINDOW_RATIO) {
    si_candidates fresh = s;
    fresh.window = si_log_window_of(table, rows, inputs, wanted.intercept);
    status = search_window(&fresh, structure, &slow, error);
    slow &= rows < table->rows;
  }
  return status;
}
