/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/fit.h"

#include "robust/scale.h"
#include "robust/whiteness.h"

#include <float.h>
#include <string.h>

enum {
  STATE_ROWS = 256, /* that a segment's state is first fitted to */
  START_STEPS = 5,
  MOST_STEPS = 30,
};

/* A variance below this share of the signal's is rounding. */
#define EXACT 1e-20
/* The damping after a step has failed grows by this factor, from this many variances. */
#define DAMPING_STEP 16.0
/* An unstable model can imitate an output that leads its input. So it must leave this many times
 * less than a stable one. Or a noise model must gain less than the second factor on it, and leave
 * the stable one that much behind. */
#define UNSTABLE_RATIO 4.0
#define NEARLY_WHITE 1.25
/* The mean of v counts as that of so many independent frames. */
#define LEVEL_FRAMES 32.0

/* The iteration starts from a plain least-squares fit, and from a slow plant's. */
static const double START_POLES[] = {0, 0.95};

void si_fitter_place(si_fitter *fitter, const si_form *form, unsigned rows, sysident_isa isa,
                     si_arena *arena) {
  fitter->form = form;
  fitter->kernels = SI_PICK_KERNELS(si_kernels, isa);
  si_bench_place(&fitter->bench, form, isa, arena);
  si_pass_place(&fitter->pass, &fitter->bench, arena);
  si_pass_place(&fitter->probe, &fitter->bench, arena);
  fitter->probe.gathers = SI_GATHER_NORMAL;
  si_solver_place(&fitter->solver, si_max(form->stride, SI_LOOP_COLUMNS), fitter->bench.kernels,
                  arena);
  si_plant_place(&fitter->trial, form, arena);
  si_plant_place(&fitter->start, form, arena);
  fitter->gram = si_arena_take(arena, (uint64_t)form->stride * form->stride, sizeof(double));
  fitter->damping = si_arena_take(arena, form->stride, sizeof(double));
  fitter->variances = si_arena_take(arena, form->outputs, sizeof(double));
  fitter->levels =
      si_arena_take(arena, form->outputs * (uint64_t)si_level_stride(form), sizeof(double));
  fitter->trace = si_arena_take(arena, (uint64_t)rows * form->outputs, sizeof(double));
  fitter->squares = si_arena_take(arena, rows, sizeof(double));
  fitter->scratch = si_arena_take(arena, rows, sizeof(double));
}

/* Evaluation */

static void fit_state(si_fitter *fitter, unsigned from, unsigned to) {
  const si_form *form = fitter->form;
  si_pass *probe = &fitter->probe;
  si_record record = fitter->record;
  record.lambda = 1;
  si_pass_follow(probe, &fitter->pass);
  si_sums_clear(form, &probe->sums, SI_GATHER_NORMAL);
  si_pass_advance(probe, &record, from, to);
  si_solver_free_state(&fitter->solver, form);
  si_solver_solve(&fitter->solver, probe->sums.gram, form->stride, NULL);
  si_pass_move(&fitter->pass, fitter->solver.step);
  fitter->pass.age = form->history + SI_YOUNG_FRAMES;
  fitter->work += to - from + SI_BLOCK;
}

static void run_through(si_fitter *fitter, const si_plant *plant) {
  const si_record *record = &fitter->record;
  si_pass *pass = &fitter->pass;
  si_plant_copy(fitter->form, &pass->plant, plant);
  pass->age = 0;
  for (unsigned row = 0, end; row < record->rows; row = end) {
    unsigned first = row;
    while ((end = si_pass_reach(pass, record, first, record->rows)) == first && end < record->rows)
      first++;
    const unsigned begun = si_min(first + fitter->form->history, end);
    const bool rests = first == 0 && record->from_start && plant->at_rest;
    si_pass_advance(pass, record, row, begun);
    if (!rests && plant->criterion != SI_EQUATION_ERROR && fitter->form->order && begun < end)
      fit_state(fitter, begun, si_min(end, begun + STATE_ROWS));
    si_pass_advance(pass, record, begun, end);
  }
  fitter->work += record->rows;
}

static void begin_sums(si_fitter *fitter, const si_plant *plant, si_gathering level) {
  const si_form *form = fitter->form;
  si_sums *sums = &fitter->pass.sums;
  fitter->pass.gathers = level;
  if (!fitter->prior) {
    si_sums_clear(form, sums, level);
    return;
  }
  double *step = fitter->solver.step;
  for (size_t column = 0; column < form->stride; column++)
    step[column] = plant->theta[column] - fitter->prior->theta[column];
  si_sums_copy(form, sums, &fitter->prior->sums, level);
  si_sums_shift(form, sums, step, level);
}

/* Whitening hides the constant from a fit if the noise drifts, and the free run would then lie far
 * from the outputs. So the mean of v is one more error. */
static void run_through_centred(si_fitter *fitter, const si_plant *plant) {
  const si_form *form = fitter->form;
  const size_t stride = form->stride;
  si_pass *pass = &fitter->pass;
  pass->levels = memset(fitter->levels, 0, form->outputs * si_level_stride(form) * sizeof(double));
  run_through(fitter, plant);
  pass->levels = NULL;
  for (size_t o = 0; o < form->outputs; o++) {
    const double *level = fitter->levels + o * si_level_stride(form),
                 count = fmax(level[stride], 1);
    const double weight = LEVEL_FRAMES / (count * count * plant->scales[o].noise);
    fitter->bench.kernels->add_gram(level, &weight, 1, form->stride, form->stride, pass->sums.gram);
  }
}

double si_fit_evaluate(si_fitter *fitter, const si_plant *plant, si_gathering level) {
  const si_form *form = fitter->form;
  const si_sums *sums = &fitter->pass.sums;
  si_solver *solver = &fitter->solver;
  begin_sums(fitter, plant, level);
  if (plant->criterion == SI_PREDICTION_ERROR && form->constant && fitter->record.lambda == 1)
    run_through_centred(fitter, plant);
  else
    run_through(fitter, plant);
  si_solver_free_state(solver, form);
  si_solver_solve(solver, sums->gram, form->stride, NULL);
  fitter->errors = si_sums_errors(form, sums);
  fitter->freedom = fitter->errors - sums->fitted - si_solver_rank(solver);
  const double cost = sums->gram[0] - si_solver_decrease(solver, 0, solver->count);
  /* A wild state cancels to rounding, which is no exact fit. */
  const double least = DBL_EPSILON * sums->gram[0];
  return isfinite(cost) && fitter->freedom > 0 ? fmax(fabs(cost), least) : INFINITY;
}

void si_fit_trace(si_fitter *fitter, const si_plant *plant, bool screens) {
  const si_form *form = fitter->form;
  si_pass *pass = &fitter->pass;
  pass->gathers = SI_GATHER_NOTHING;
  pass->predictions = fitter->trace;
  pass->screens = screens;
  run_through(fitter, plant);
  pass->predictions = NULL;
  pass->screens = false;
  for (size_t row = 0; row < fitter->record.rows; row++)
    for (size_t o = 0; o < form->outputs; o++)
      fitter->trace[row * form->outputs + o] =
          si_record_output(form, &fitter->record, row, o) - fitter->trace[row * form->outputs + o];
}

/* Scales */

static double least_variance(const si_scales *scales) {
  return fmax(EXACT * scales->signal, SI_SMALLEST_SCALE);
}

/* Shares a cost out among the outputs, as the latest evaluation's errors were. */
static void find_variances(si_fitter *fitter, const si_plant *plant, double cost) {
  const si_form *form = fitter->form;
  const si_tally *tallies = fitter->pass.sums.tallies;
  double whole = 0;
  for (size_t o = 0; o < form->outputs; o++)
    whole += tallies[o].cost / plant->scales[o].unit;
  for (size_t o = 0; o < form->outputs; o++)
    fitter->variances[o] = fmax(tallies[o].cost / tallies[o].frames * (cost / whole) *
                                    fitter->errors / fitter->freedom,
                                least_variance(&plant->scales[o]));
}

/* Makes those variances the units. Returns the deviance. */
static double adopt_variances(si_fitter *fitter, si_plant *plant) {
  double deviance = 0;
  for (size_t o = 0; o < fitter->form->outputs; o++)
    deviance += log(plant->scales[o].unit = fitter->variances[o]);
  return deviance;
}

static si_scales scales_of_output(const si_fitter *fitter, size_t output) {
  double count = 0, mean = 0, squares = 0, step = INFINITY, before = NAN;
  for (size_t row = 0; row < fitter->record.rows; row++) {
    if (!si_record_trusts(fitter->form, &fitter->record, row, output))
      continue;
    const double y = si_record_output(fitter->form, &fitter->record, row, output);
    const double distance = y - mean;
    mean += distance / ++count;
    squares += distance * (y - mean);
    step = y != before ? si_lesser(fabs(y - before), step) : step;
    before = y;
  }
  const double signal = fmax(squares / count, fmax(EXACT * mean * mean, SI_SMALLEST_SCALE));
  return (si_scales){signal, signal, signal, isfinite(step) ? step * step : 0, signal, mean};
}

void si_fit_clear(si_fitter *fitter, si_plant *plant) {
  memset(plant->theta, 0, fitter->form->stride * sizeof(double));
  plant->lags = 0;
  plant->observed = plant->misfit = false;
  for (size_t o = 0; o < fitter->form->outputs; o++)
    plant->scales[o] = scales_of_output(fitter, o);
}

void si_fit_scales(si_fitter *fitter, si_plant *plant) {
  if (isinf(si_fit_evaluate(fitter, plant, SI_GATHER_CORRELATIONS)))
    return;
  for (size_t o = 0; o < fitter->form->outputs; o++) {
    const si_tally *tally = &fitter->pass.sums.tallies[o];
    si_scales *scales = &plant->scales[o];
    scales->noise = fmax(tally->noise[0] / tally->frames, least_variance(scales));
    scales->innovation = fmax(tally->innovations[0] / tally->frames, least_variance(scales));
  }
}

/* Fits */

/* `to` may be `from`. */
static void take_step(si_fitter *fitter, const si_plant *from, double size, si_plant *to) {
  si_plant_copy(fitter->form, to, from);
  si_plant_add(fitter->form, to, fitter->solver.step, size);
}

/* One least-squares step, for a criterion that is linear. */
static bool solve_linear(si_fitter *fitter, si_plant *plant) {
  const double cost = si_fit_evaluate(fitter, plant, SI_GATHER_NORMAL);
  if (isinf(cost))
    return false;
  si_solver_free_all(&fitter->solver, fitter->form, plant);
  si_solver_solve(&fitter->solver, fitter->pass.sums.gram, fitter->form->stride, NULL);
  find_variances(fitter, plant, cost);
  adopt_variances(fitter, plant);
  take_step(fitter, plant, 1, plant);
  return true;
}

double si_fit_equation_error(si_fitter *fitter, si_plant *plant) {
  plant->criterion = SI_EQUATION_ERROR;
  plant->lags = 0;
  plant->at_rest = false;
  memset(plant->theta, 0, fitter->form->stride * sizeof(double));
  return solve_linear(fitter, plant) ? si_fit_refine(fitter, plant) : INFINITY;
}

bool si_fit_is_stable(const si_fitter *fitter, const si_plant *plant) {
  return si_dynamics_is_stable(&fitter->bench.dynamics, plant->theta + SI_PLANT_COLUMN);
}

static bool stabilise(si_fitter *fitter, si_plant *plant) {
  return plant->observed || si_dynamics_stabilise(&fitter->bench.dynamics, plant->scales,
                                                  plant->theta + SI_PLANT_COLUMN);
}

/* Sets `held_back` if the start would have been unstable. */
static double fit_from_pole(si_fitter *fitter, si_plant *plant, double pole, bool *held_back) {
  const si_form *form = fitter->form;
  memset(plant->theta, 0, form->stride * sizeof(double));
  for (size_t o = 0; o < form->outputs && form->order; o++)
    plant->theta[si_term_column(form, o, si_feedback_term(form, o, 0))] = pole;
  plant->lags = 0;
  plant->criterion = SI_STEIGLITZ_MCBRIDE;
  for (unsigned step = 0; step < START_STEPS; step++) {
    if (!solve_linear(fitter, plant))
      return INFINITY;
    *held_back |= step + 1 == START_STEPS && !si_fit_is_stable(fitter, plant);
    if (!stabilise(fitter, plant))
      return INFINITY;
  }
  plant->criterion = SI_OUTPUT_ERROR;
  return si_fit_refine(fitter, plant);
}

static double inflation_of(si_fitter *fitter, const si_plant *plant) {
  si_plant_copy(fitter->form, &fitter->trial, plant);
  return si_fit_inflation(fitter, &fitter->trial);
}

/* `gain` is in deviance, over the stable plant. */
static bool proves_unstable(si_fitter *fitter, const si_plant *plant, const si_plant *stable,
                            double gain) {
  if (!(gain > 0) || gain > log(UNSTABLE_RATIO))
    return gain > 0;
  return gain > log(NEARLY_WHITE * inflation_of(fitter, stable)) &&
         inflation_of(fitter, plant) < NEARLY_WHITE;
}

double si_fit_output_error(si_fitter *fitter, si_plant *plant) {
  const size_t count = sizeof START_POLES / sizeof *START_POLES;
  double best = INFINITY;
  bool held_back = false;
  for (size_t i = 0; i < count + (held_back && !fitter->open_loop); i++) {
    si_plant *start = &fitter->start;
    si_plant_copy(fitter->form, start, plant);
    start->observed = i == count;
    const double deviance =
        fit_from_pole(fitter, start, START_POLES[si_min(i, count - 1)], &held_back);
    if (start->observed ? proves_unstable(fitter, start, plant, best - deviance)
                        : deviance < best) {
      best = deviance;
      si_plant_copy(fitter->form, plant, start);
    }
  }
  return best;
}

double si_fit_afresh(si_fitter *fitter, si_plant *plant) {
  si_fit_clear(fitter, plant);
  plant->at_rest = false;
  return si_fit_output_error(fitter, plant);
}

void si_fit_damping(si_fitter *fitter, const si_plant *plant, double weight) {
  const si_form *form = fitter->form;
  for (size_t column = 0; column < form->stride; column++)
    fitter->damping[column] = column >= form->noise_at ? weight : 0;
  for (size_t o = 0; o < form->outputs; o++)
    for (size_t j = 0; j < form->outputs; j++)
      for (size_t back = 0; back < form->order; back++)
        fitter->damping[si_term_column(form, o, si_feedback_term(form, j, back))] =
            weight * plant->scales[j].signal / plant->scales[o].signal;
}

/* Keeps what the next step needs of the latest evaluation. False if only rounding is left. */
static bool accept(si_fitter *fitter, const si_plant *plant, double cost) {
  const si_form *form = fitter->form;
  bool inexact = false;
  memcpy(fitter->gram, fitter->pass.sums.gram, sizeof(double) * form->stride * form->stride);
  find_variances(fitter, plant, cost);
  for (size_t o = 0; o < form->outputs; o++)
    inexact |= fitter->variances[o] > least_variance(&plant->scales[o]);
  return inexact;
}

double si_fit_refine(si_fitter *fitter, si_plant *plant) {
  const si_form *form = fitter->form;
  si_solver *solver = &fitter->solver;
  const bool runs = plant->criterion != SI_EQUATION_ERROR;
  for (size_t column = SI_PLANT_COLUMN; solver->holds_direct && column < form->state_at; column++)
    plant->theta[column] *= !si_is_first_tap(form, column);
  double cost = runs && !stabilise(fitter, plant)
                    ? INFINITY
                    : si_fit_evaluate(fitter, plant, SI_GATHER_NORMAL);
  if (isinf(cost))
    return INFINITY;
  double damping = 0, size = 1;
  bool inexact = accept(fitter, plant, cost);
  for (unsigned step = 0; step < MOST_STEPS && inexact; step++) {
    const double variance = cost / fitter->errors;
    si_fit_damping(fitter, plant, damping * variance);
    si_solver_free_all(solver, form, plant);
    si_solver_solve(solver, fitter->gram, form->stride, fitter->damping);
    const double gain = si_solver_decrease(solver, form->noise_at - form->state_at, solver->count);
    if (!(size * gain > fitter->tolerance * variance))
      break;
    take_step(fitter, plant, size, &fitter->trial);
    const double tried = !runs || stabilise(fitter, &fitter->trial)
                             ? si_fit_evaluate(fitter, &fitter->trial, SI_GATHER_NORMAL)
                             : INFINITY;
    if (tried < cost) {
      si_plant_copy(form, plant, &fitter->trial);
      inexact = accept(fitter, plant, cost = tried);
      damping /= DAMPING_STEP;
      size = fmin(2 * size, 1);
    } else {
      damping = fmax(damping, 1) * DAMPING_STEP;
      size /= 2;
    }
  }
  return adopt_variances(fitter, plant);
}

void si_fit_colour(si_fitter *fitter, si_plant *plant, unsigned least_lags, unsigned most_lags) {
  const si_form *form = fitter->form;
  si_fit_scales(fitter, plant);
  plant->lags = 0;
  for (size_t o = 0; o < form->outputs; o++) {
    const si_tally *tally = &fitter->pass.sums.tallies[o];
    double predictor[SI_NOISE_LAGS], best = INFINITY;
    for (unsigned lags = least_lags; lags <= most_lags; lags++) {
      const double left = si_levinson(tally->noise[0], tally->noise + 1, lags, predictor);
      const double variance = fmax(left / tally->frames, least_variance(&plant->scales[o]));
      const double bic = tally->frames * log(variance) + lags * log(tally->frames);
      if (!(bic < best))
        continue;
      best = bic;
      plant->lags = si_max(plant->lags, lags);
      plant->scales[o].innovation = variance;
      for (size_t back = 0; back < SYSIDENT_NOISE_LAGS; back++)
        plant->theta[si_noise_column(form, o, back)] = predictor[back];
    }
  }
}

double si_fit_inflation(si_fitter *fitter, si_plant *plant) {
  double inflation = 1;
  si_fit_colour(fitter, plant, 0, SYSIDENT_NOISE_LAGS);
  for (size_t o = 0; o < fitter->form->outputs; o++)
    inflation = fmax(inflation, plant->scales[o].noise / plant->scales[o].innovation);
  return inflation;
}

bool si_fit_is_clear(si_fitter *fitter, si_plant *plant, double gain) {
  const double chance = fitter->form->outputs * fitter->form->terms + SI_BEYOND_CHANCE;
  return gain > chance && gain > chance * si_fit_inflation(fitter, plant);
}
