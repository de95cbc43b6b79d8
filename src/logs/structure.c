/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Chooses a model's order, taps and dead times by BIC, each candidate under the noise model that
 * suits it best (plant/choice.h).
 *
 * The dead times are first located at low orders: by descent from the shortest, and from the best
 * of a coarse grid and of where each input explains the output's changes. Then the order rises,
 * with each dead time descending from the best so far, until two orders in a row have gained
 * nothing. In closed loop the best fit at lag 0 is the controller's inverse, so that lag is then
 * left out. */
#include "logs/window.h"
#include "plant/choice.h"
#include "plant/loop.h"
#include "plant/screen.h"
#include "util/fail.h"
#include "util/quantiser.h"

#include <stdlib.h>
#include <string.h>

enum {
  HIGHEST_ORDER = 10,
  COARSE_ORDER = 2,
  PATIENCE = 2,
  ROWS_PER_COEFFICIENT = 4,
  GRID_RATIO = 3,
  MOST_TURNS = 6, /* of a descent; a fit that still converges would gain at every one */
  NEAR_LAGS = 8,  /* and half as many again as were found, for the finer search */
  /* A window of rows grows until it holds so many of the plant's responses. */
  RESPONSES_PER_WINDOW = 16,
  FIRST_WINDOW = 8192,
  WINDOW_RATIO = 4,
  LAST_WINDOW = FIRST_WINDOW * WINDOW_RATIO * WINDOW_RATIO,
};

/* In chi-squared. Candidates differ by several. */
#define TOLERANCE 0.1
/* A free run that leaves this share of the variance is poor. */
#define POOR_RUN 0.1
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

typedef struct {
  unsigned order, taps;
  unsigned *lags; /* [channel] */
  double bic;
  si_plant plant;
} candidate;

typedef struct {
  const sysident_structure *wanted;
  si_log_window window;
  si_form form;
  si_chooser chooser;
  sysident_noise_model noise_model;
  unsigned inputs, outputs, highest, least_lag, longest_lag;
  double most_frames; /* that count as evidence */
  bool regulated;
  unsigned *guesses;
  candidate trial, present, shortest, best, predictive;
  si_form largest;
} search;

static si_form form_of(const search *s, unsigned order, unsigned taps) {
  return si_form_of(s->inputs, s->outputs, s->inputs ? taps : 0, order, s->wanted->intercept);
}

static void place(void *object, si_arena *arena) {
  search *s = object;
  sysident_isa isa = SYSIDENT_ISA_AUTO;
  si_isa_resolve(&isa, NULL);
  s->form = s->largest;
  si_log_window_place(&s->window, arena);
  si_chooser_place(&s->chooser, &s->form, (unsigned)s->window.log.rows, isa, arena);
  s->guesses = si_arena_take(arena, s->inputs, sizeof(unsigned));
  candidate *all[] = {&s->trial, &s->present, &s->shortest, &s->best, &s->predictive};
  for (size_t i = 0; i < sizeof all / sizeof(candidate *); i++) {
    all[i]->lags = si_arena_take(arena, s->form.channels, sizeof(unsigned));
    si_plant_place(&all[i]->plant, &s->form, arena);
  }
}

static void copy(const search *s, const candidate *from, candidate *to) {
  to->order = from->order;
  to->taps = from->taps;
  to->bic = from->bic;
  memcpy(to->lags, from->lags, s->inputs * sizeof(unsigned));
  si_plant_copy(&s->largest, &to->plant, &from->plant);
}

static void load(search *s, const candidate *c) {
  s->form = form_of(s, c->order, c->taps);
  s->chooser.fitter.record = si_log_window_record(&s->window, c->lags);
}

/* Fits the trial: from its plant if `warm`, and else from nothing. A dead time costs the length of
 * its description, as a long one is the best of many. */
static void evaluate(search *s, bool warm) {
  candidate *trial = &s->trial;
  load(s, trial);
  const unsigned rows = s->chooser.fitter.record.rows;
  trial->bic = INFINITY;
  if (s->form.terms == 0 || s->form.terms * ROWS_PER_COEFFICIENT > rows)
    return;
  trial->plant.at_rest = s->window.at_rest;
  const double frames = fmin(s->window.frames, s->most_frames);
  trial->bic = si_score_form(&s->chooser, s->noise_model, frames, warm, &trial->plant);
  /* A free run earns nothing by leaving less than the sensor's rounding. */
  for (unsigned o = 0; o < s->outputs && isfinite(s->most_frames); o++) {
    const si_scales *scales = &trial->plant.scales[o];
    trial->bic += frames * fmax(log(SI_ROUNDING_VARIANCE * scales->step / scales->unit), 0);
  }
  for (unsigned input = 0; input < s->inputs; input++)
    trial->bic += 2 * log(si_max(trial->lags[input], 1));
}

static bool keep_better(const search *s, const candidate *rival, candidate *kept) {
  if (!(rival->bic < kept->bic))
    return false;
  copy(s, rival, kept);
  return true;
}

/* Keeps the present candidate with one dead time changed, if that is better. */
static bool try_lag(search *s, unsigned input, int64_t lag, bool warm) {
  if (lag < s->least_lag || lag > s->longest_lag || lag == s->present.lags[input])
    return false;
  copy(s, &s->present, &s->trial);
  s->trial.lags[input] = (unsigned)lag;
  evaluate(s, warm && isfinite(s->present.bic));
  return keep_better(s, &s->trial, &s->present);
}

/* Steps that double while they gain, each way in turn. A warm fit keeps the noise model that suited
 * a wrong dead time, so that is chosen again at the end. */
static void descend(search *s, unsigned input) {
  const double bic = s->present.bic;
  for (unsigned turn = 0, idle = 0; turn < MOST_TURNS && idle < 2; turn++) {
    const int64_t direction = turn % 2 ? 1 : -1;
    const unsigned before = s->present.lags[input];
    for (int64_t step = 1; step > 0;)
      step =
          try_lag(s, input, s->present.lags[input] + direction * step, true) ? 2 * step : step / 2;
    idle = s->present.lags[input] == before ? idle + 1 : 1;
  }
  if (!(s->present.bic < bic - SI_CLEARLY))
    return;
  copy(s, &s->present, &s->trial);
  evaluate(s, false);
  keep_better(s, &s->trial, &s->present);
}

/* A periodic input fits as well half a period later, so the shortest dead time gets a descent of
 * its own. */
static void locate(search *s, unsigned input) {
  descend(s, input);
  copy(s, &s->present, &s->shortest);
  s->present.bic = INFINITY;
  s->chooser.fitter.tolerance = SI_CLEARLY;
  try_lag(s, input, s->guesses[input], false);
  for (unsigned lag = GRID_RATIO; lag <= s->longest_lag; lag *= GRID_RATIO)
    if (lag > s->shortest.lags[input])
      try_lag(s, input, lag, false);
  s->chooser.fitter.tolerance = TOLERANCE;
  if (isfinite(s->present.bic))
    descend(s, input);
  if (!(s->present.bic < s->shortest.bic))
    copy(s, &s->shortest, &s->present);
}

static bool finds_lags(const search *s) {
  return s->wanted->dead_time == SYSIDENT_FIND;
}

static void begin_form(search *s, unsigned order, unsigned taps) {
  s->trial.order = order;
  s->trial.taps = taps;
  evaluate(s, false);
  copy(s, &s->trial, &s->present);
}

/* From the best dead times so far. Returns whether this form is the best so far. */
static bool try_form(search *s, unsigned order, unsigned taps) {
  copy(s, &s->best, &s->trial);
  begin_form(s, order, taps);
  for (unsigned input = 0; input < s->inputs && finds_lags(s); input++) {
    if (taps == order && order > COARSE_ORDER)
      try_lag(s, input, s->least_lag, false);
    descend(s, input);
  }
  return keep_better(s, &s->present, &s->best);
}

static void locate_at_order(search *s, unsigned order) {
  for (unsigned input = 0; input < s->inputs; input++)
    s->trial.lags[input] = finds_lags(s) ? s->least_lag : (unsigned)s->wanted->dead_time;
  begin_form(s, order, si_max(order, 1));
  for (unsigned input = 0; input < s->inputs && finds_lags(s); input++)
    locate(s, input);
  for (unsigned input = 0; input + 1 < s->inputs && finds_lags(s); input++)
    locate(s, input);
  keep_better(s, &s->present, &s->best);
}

static unsigned lowest_order(const search *s) {
  return s->wanted->order == SYSIDENT_FIND ? 0 : (unsigned)s->wanted->order;
}

static void locate_lags(search *s) {
  s->longest_lag = si_max(si_log_window_longest_lag(&s->window), s->least_lag);
  s->best.bic = INFINITY;
  for (unsigned input = 0; input < s->inputs; input++) {
    s->best.lags[input] = finds_lags(s) ? s->least_lag : (unsigned)s->wanted->dead_time;
    s->guesses[input] = finds_lags(s) ? si_log_window_guess_lag(&s->window, input) : 0;
    s->longest_lag = si_max(s->longest_lag, s->guesses[input]);
  }
  si_log_window_skip(&s->window, 0);
  load(s, &s->best);
  si_screen_spikes(&s->chooser.fitter);
  si_log_window_skip(&s->window, finds_lags(s) ? s->longest_lag : 0);
  const unsigned highest = si_min(COARSE_ORDER, s->highest);
  for (unsigned order = si_min(1, highest); order <= highest; order++)
    locate_at_order(s, order);
  unsigned longest = 0;
  for (unsigned input = 0; input < s->inputs; input++)
    longest = si_max(longest, s->best.lags[input]);
  s->longest_lag = longest + si_min(longest / 2 + NEAR_LAGS, si_log_window_longest_lag(&s->window));
  si_log_window_skip(&s->window, finds_lags(s) ? s->longest_lag : 0);
}

/* Marks the outliers by the best model so far, and finds whether the plant is of its kind. */
static si_choice judge_best(search *s) {
  load(s, &s->best);
  if (isinf(s->best.bic) || s->noise_model == SYSIDENT_NOISE_NONE)
    return (si_choice){0};
  return si_choose(&s->chooser, s->wanted->noise_model, NULL);
}

/* Spare terms may have stood in for a dead time that was wrong. */
static bool simplify(search *s) {
  const unsigned order = s->best.order, taps = s->best.taps;
  return isfinite(s->best.bic) && ((s->inputs && taps > 1 && try_form(s, order, taps - 1)) ||
                                   (order > 0 && try_form(s, order - 1, taps)));
}

static void raise_order(search *s) {
  const bool given = s->wanted->order != SYSIDENT_FIND;
  s->best.bic = INFINITY;
  for (unsigned order = given ? lowest_order(s) : si_min(1, s->highest), idle = 0;
       order <= s->highest && idle < PATIENCE; order++) {
    bool gained = try_form(s, order, si_max(order, 1));
    if (s->inputs && order > 1 && !given)
      gained |= try_form(s, order, 1);
    if (s->inputs && order > 0 && !given)
      gained |= try_form(s, order, order + 1);
    idle = gained || order <= COARSE_ORDER ? 0 : idle + 1;
  }
  while (!given && simplify(s)) {
  }
}

/* The mean logarithm of the share of each output that the plant's criterion leaves. */
static double unexplained(const search *s, const si_plant *plant) {
  double sum = 0;
  for (unsigned o = 0; o < s->outputs; o++)
    sum += log(plant->scales[o].unit / plant->scales[o].signal);
  return sum / s->outputs;
}

static void restore_predictive(search *s) {
  s->noise_model = SYSIDENT_NOISE_AUTO;
  s->most_frames = INFINITY;
  copy(s, &s->predictive, &s->trial);
  evaluate(s, true);
  copy(s, &s->trial, &s->best);
}

/* Whether the free run's errors are a quiet sensor's steps. Those are no noise: spare poles fit
 * them. */
static bool is_rounding(const search *s, const si_plant *plant) {
  bool all = plant->lags > 0;
  for (unsigned o = 0; o < s->outputs; o++)
    all &= plant->scales[o].noise < ROUNDING_SHARE * plant->scales[o].step;
  return all;
}

/* A noise model can predict a smooth log whatever the plant. So in open loop, if the free run is
 * poor, the search is made again on that alone. Its errors are coloured, so they count as fewer. */
static void search_by_free_run(search *s, const si_choice *choice) {
  const double left = unexplained(s, &s->chooser.output_error);
  const bool rounded = is_rounding(s, &s->chooser.output_error);
  if (!choice->misfit && !rounded && (left < log(POOR_RUN) || choice->white))
    return;
  copy(s, &s->best, &s->predictive);
  s->noise_model = SYSIDENT_NOISE_WHITE;
  s->chooser.fitter.open_loop = true;
  s->most_frames =
      fmax(fmin(MOST_MISFIT_FRAMES, s->window.frames / choice->inflation), FEWEST_MISFIT_FRAMES);
  locate_lags(s);
  judge_best(s);
  raise_order(s);
  s->chooser.finds_order = false; /* the predictive form has already passed */
  copy(s, &s->predictive, &s->trial);
  begin_form(s, s->predictive.order, s->predictive.taps);
  copy(s, &s->predictive, &s->trial);
  s->trial.plant.criterion = SI_OUTPUT_ERROR;
  s->trial.plant.observed = false;
  evaluate(s, true);
  keep_better(s, &s->trial, &s->present);
  s->chooser.finds_order = s->wanted->order == SYSIDENT_FIND;
  const bool runs_better = s->best.bic < s->present.bic - SI_CLEARLY &&
                           unexplained(s, &s->best.plant) < unexplained(s, &s->present.plant);
  if (runs_better || (rounded && s->best.bic < s->present.bic))
    return;
  if (choice->misfit)
    copy(s, &s->present, &s->best);
  else
    restore_predictive(s);
}

static void begin_search(search *s, unsigned least_lag) {
  const sysident_noise_model wanted = s->wanted->noise_model;
  const bool plain = s->inputs == 0 || (!s->wanted->robust && wanted == SYSIDENT_NOISE_AUTO);
  s->least_lag = least_lag;
  s->noise_model = plain ? SYSIDENT_NOISE_NONE : wanted;
  s->most_frames = INFINITY;
  s->chooser.fitter.open_loop = false;
  s->chooser.finds_order = s->wanted->order == SYSIDENT_FIND;
  locate_lags(s);
  judge_best(s);
}

static si_choice finish_search(search *s) {
  raise_order(s);
  return judge_best(s);
}

static bool fits_the_controller(search *s) {
  bool at_once = false;
  for (unsigned input = 0; input < s->inputs; input++)
    at_once |= s->best.lags[input] == 0;
  if (!at_once || !finds_lags(s) || isinf(s->best.bic))
    return false;
  load(s, &s->best);
  return si_loop_is_closed(&s->chooser.fitter, &s->best.plant);
}

static void find_gains(search *s, const candidate *c, double *gains) {
  const si_dynamics *dynamics = &s->chooser.fitter.bench.dynamics;
  const double *h = c->plant.theta + SI_PLANT_COLUMN;
  si_dynamics_invert(dynamics, h);
  for (size_t i = 0; i < (size_t)s->outputs * s->inputs; i++)
    gains[i] = si_dynamics_gain(dynamics, h, i / s->inputs, i % s->inputs);
}

/* Under a constant set point, an integrating controller gives the output exactly, with no gain. So
 * does a high-pass filter, but that is seldom tested with an input that wanders slowly. */
static bool fits_a_regulator(search *s) {
  if (!finds_lags(s) || isinf(s->best.bic) || s->outputs > 1 || s->best.order == 0 ||
      unexplained(s, &s->best.plant) > log(CONTROLLER_ROUNDING))
    return false;
  load(s, &s->best);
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
static si_choice finish_if_closed(search *s) {
  begin_search(s, 1);
  const si_choice choice = finish_search(s);
  if (choice.closed_loop)
    return choice;
  begin_search(s, 0);
  return finish_search(s);
}

/* A coarse model may only seem to be in closed loop, so its verdict must hold at the end. Returns
 * the deviance of the best, with each outlier counted as the least that it can be. */
static double find(search *s, bool interpolate) {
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
  return unexplained(s, &s->best.plant) + log1p(wild * si_log_window_outlier_share(&s->window));
}

/* Adds the gains' variance over an input's dead times, each weighted by its probability under BIC
 * (Buckland, Burnham and Augustin, 1997). Farther ones are tried more sparsely. */
static void add_doubt(search *s, unsigned input, double *variances) {
  const size_t count = (size_t)s->outputs * s->inputs;
  double best[SYSIDENT_MAX_PLANT_COEFFICIENTS], other[SYSIDENT_MAX_PLANT_COEFFICIENTS];
  double sums[SYSIDENT_MAX_PLANT_COEFFICIENTS] = {0}, total = 1;
  load(s, &s->best);
  find_gains(s, &s->best, best);
  for (int64_t direction = -1; direction <= 1; direction += 2) {
    copy(s, &s->best, &s->trial);
    for (int64_t distance = 1, step = 1;; step = 1 + distance / 2, distance += step) {
      const int64_t lag = s->best.lags[input] + direction * distance;
      if (lag < s->least_lag || lag > s->longest_lag)
        break;
      s->trial.lags[input] = (unsigned)lag;
      evaluate(s, true);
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

static void report(search *s, bool interpolate, sysident_structure *structure) {
  const bool found = isfinite(s->best.bic);
  structure->order = (int)(found ? s->best.order : lowest_order(s));
  structure->taps = found ? s->best.taps : si_max(lowest_order(s), 1);
  structure->interpolate = interpolate;
  structure->regulated = s->regulated;
  memset(structure->gain_variances, 0, sizeof structure->gain_variances);
  structure->has_start = found && s->best.plant.criterion != SI_EQUATION_ERROR;
  if (structure->has_start)
    memcpy(structure->start, s->best.plant.theta + SI_PLANT_COLUMN,
           sizeof(double) * s->outputs * form_of(s, s->best.order, s->best.taps).terms);
  for (unsigned input = 0; input < s->inputs; input++)
    structure->dead_times[input] = found || !finds_lags(s) ? s->best.lags[input] : 0;
}

static void report_with_doubt(search *s, bool interpolate, sysident_structure *structure) {
  report(s, interpolate, structure);
  if (isinf(s->best.bic) || (!finds_lags(s) && s->wanted->order != SYSIDENT_FIND))
    return;
  for (unsigned input = 0; finds_lags(s) && input < s->inputs; input++)
    add_doubt(s, input, structure->gain_variances);
  for (size_t i = 0; i < (size_t)s->outputs * s->inputs; i++)
    if (s->regulated || si_log_window_is_tone(&s->window, i % s->inputs))
      structure->gain_variances[i] = INFINITY;
}

static bool is_small(const search *s, unsigned order, unsigned taps) {
  const uint64_t terms = (uint64_t)s->inputs * taps + (uint64_t)s->outputs * order + 1;
  return s->outputs * terms <= SYSIDENT_MAX_PLANT_COEFFICIENTS;
}

/* Whether the best plant's dead time and slowest pole take up much of the window. */
static bool is_slow(search *s) {
  double rows = 0;
  if (isinf(s->best.bic) || s->inputs == 0)
    return false;
  if (s->best.order == 0) /* coloured noise may be a response to inputs before the window */
    return s->best.plant.lags > 0;
  load(s, &s->best);
  const si_dynamics *dynamics = &s->chooser.fitter.bench.dynamics;
  si_dynamics_find_poles(dynamics, s->best.plant.theta + SI_PLANT_COLUMN);
  for (unsigned input = 0; input < s->inputs; input++)
    rows = fmax(rows, s->best.lags[input]);
  return (rows + 1 / fabs(log(cabs(dynamics->poles[0])))) * RESPONSES_PER_WINDOW >
         (double)s->window.log.rows;
}

/* Searches the window that `s` has. Writes whether a longer one is called for. */
static sysident_status search_window(search *s, sysident_structure *structure, bool *slow,
                                     sysident_error *error) {
  void *memory = NULL;
  const sysident_status status = si_arena_build(place, s, &memory, error);
  if (status != SYSIDENT_OK)
    return status;
  const uint64_t mode = si_denormals_flush();
  s->chooser.fitter.tolerance = TOLERANCE;
  s->chooser.is_whole = true;
  s->chooser.fitter.robust = s->wanted->robust;
  const double deviance = find(s, true);
  report_with_doubt(s, s->window.guessed > 0, structure);
  *slow = is_slow(s);
  if (s->window.guessed > 0 && find(s, false) < deviance - log(SPOILT))
    report_with_doubt(s, false, structure);
  si_denormals_restore(mode);
  free(memory);
  return SYSIDENT_OK;
}

sysident_status sysident_find_structure(const sysident_log *table, unsigned inputs,
                                        sysident_structure *structure, sysident_error *error) {
  if (inputs >= table->channels || table->rows == 0)
    return si_fail(error, SYSIDENT_ERROR_SETTINGS, "The log has no rows, or no output.");
  const sysident_structure wanted = *structure;
  search s = {.wanted = &wanted, .inputs = inputs, .outputs = table->channels - inputs};
  s.highest = wanted.order == SYSIDENT_FIND ? HIGHEST_ORDER : (unsigned)wanted.order;
  while (s.highest > 0 && !is_small(&s, s.highest, s.highest + 1))
    s.highest--;
  if (!is_small(&s, s.highest, s.highest + 1)) {
    s.best = (candidate){.bic = INFINITY, .lags = structure->dead_times};
    for (unsigned input = 0; input < inputs; input++)
      s.best.lags[input] = (unsigned)wanted.dead_time;
    report(&s, false, structure);
    return SYSIDENT_OK;
  }
  s.largest = form_of(&s, s.highest, s.highest + 1);
  sysident_status status = SYSIDENT_OK;
  bool slow = true;
  for (size_t rows = FIRST_WINDOW; slow && rows <= LAST_WINDOW && status == SYSIDENT_OK;
       rows *= WINDOW_RATIO) {
    search fresh = s;
    fresh.window = si_log_window_of(table, rows, inputs, wanted.intercept);
    status = search_window(&fresh, structure, &slow, error);
    slow &= rows < table->rows;
  }
  return status;
}
