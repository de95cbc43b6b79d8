/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/estimate.h"

#include <string.h>

#define STALE_SHARE 0.125
#define WORST_FIT (-1e6)
/* F(1) is told from zero if it lies this many standard errors away. */
#define TOLD_APART 3.0
/* To each side of a 95% interval. */
#define INTERVAL_ERRORS 1.96
/* In a misfit, a pole with fewer time constants in the window is taken for drift. */
#define FEWEST_SETTLINGS 2.0
/* Of the variances, for what is not known of the noise. */
#define MOST_WIDENING 2.0
/* A pole whose angle is below this is real, but for the root finder's rounding. */
#define LEAST_ANGLE 1e-7
#define LONGEST_TIME 1e100

static size_t count_of(const si_form *form) {
  return (size_t)form->outputs * form->terms;
}

void si_reader_place(si_reader *reader, const si_shape *shape, si_rpem *tracker, si_arena *arena) {
  const uint64_t count = count_of(tracker->form);
  *reader = (si_reader){.shape = shape, .tracker = tracker, .stale = INFINITY};
  reader->covariance = si_arena_take(arena, count * count, sizeof(double));
  reader->slope = si_arena_take(arena, count, sizeof(double));
  reader->fits = si_arena_take(arena, shape->targets, sizeof(double));
}

void si_import_coefficients(const si_shape *shape, const double *coefficients, double *h) {
  const size_t n = shape->terms;
  memcpy(h, coefficients, shape->targets * n * sizeof *h);
  for (size_t o = 0; o < shape->targets && shape->constant; o++)
    h[o * n + n - 1] -= si_constant_offset(shape, h + o * n, o);
}

static double quadratic(const double *matrix, size_t stride, const double *x, size_t count) {
  double sum = 0;
  for (size_t i = 0; i < count; i++)
    for (size_t j = 0; j < count && x[i] != 0; j++)
      sum += x[i] * matrix[i * stride + j] * x[j];
  return sum;
}

static bool has_sandwich(const si_pass *pass) {
  return pass->plant.criterion == SI_OUTPUT_ERROR && pass->plant.lags;
}

/* From the factored Gram matrix: at a high order, the covariance's terms cancel to rounding. */
static double variance_of_pass(const si_reader *reader) {
  const si_form *form = reader->tracker->form;
  const si_solver *solver = &reader->tracker->chooser.fitter.solver;
  double *x = memset(solver->step, 0, form->stride * sizeof *x), white = 0;
  memcpy(x + SI_PLANT_COLUMN, reader->slope, count_of(form) * sizeof *x);
  si_solver_divide(solver, form->stride, x);
  for (size_t i = 0; i < count_of(form); i++)
    white += reader->slope[i] * x[SI_PLANT_COLUMN + i];
  const double coloured = has_sandwich(reader->pass)
                              ? quadratic(reader->pass->sums.meat, form->stride, x, form->state_at)
                              : 0;
  return reader->variance * (coloured > 0 ? coloured : white);
}

/* The standard error of a function with the reader's slope. */
static double error_along(const si_reader *reader) {
  const size_t count = count_of(reader->tracker->form);
  return si_finite_or_zero(
      sqrt(reader->pass ? variance_of_pass(reader)
                        : fabs(quadratic(reader->covariance, count, reader->slope, count))));
}

static void clear_slope(const si_reader *reader) {
  memset(reader->slope, 0, count_of(reader->tracker->form) * sizeof(double));
}

/* Fitting takes slow noise out of the residual, and biases D towards white (Shaman and Stine,
 * 1988). Each costs the variances about the parameters' share of the independent frames. */
static double widening(const si_form *form, const si_pass *pass) {
  const si_plant *plant = &pass->plant;
  double share = 0;
  for (size_t o = 0; o < form->outputs && plant->lags; o++) {
    double slow = 1;
    for (size_t back = 0; back < plant->lags; back++)
      slow -= plant->theta[si_noise_column(form, o, back)];
    const double colour = plant->scales[o].innovation / (slow * slow * plant->scales[o].noise);
    share = fmax(share,
                 (form->terms + form->order + plant->lags) * colour / pass->sums.tallies[o].frames);
  }
  return fmin(1 + 2 * share, MOST_WIDENING);
}

/* The inverse of the Gram matrix, or for output error the sandwich round the meat. */
static void find_covariance(si_reader *reader, const si_pass *pass) {
  const si_form *form = reader->tracker->form;
  const size_t count = count_of(form), stride = form->stride;
  si_solver *solver = &reader->tracker->chooser.fitter.solver;
  double *column = solver->step, *meat = reader->tracker->chooser.fitter.damping;
  si_solver_free_all(solver, form, &pass->plant);
  si_solver_solve(solver, pass->sums.gram, stride, NULL);
  const double freedom =
      si_sums_errors(form, &pass->sums) - pass->sums.fitted - si_solver_rank(solver);
  reader->pass = pass;
  reader->variance =
      freedom >= 1 ? widening(form, pass) * fmax(pass->sums.gram[0], 0) / freedom : 1;
  for (size_t i = 0; i < count; i++) {
    memset(column, 0, stride * sizeof *column);
    column[SI_PLANT_COLUMN + i] = reader->variance;
    si_solver_divide(solver, stride, column);
    if (has_sandwich(pass)) {
      for (size_t j = 0; j < stride; j++) {
        meat[j] = 0;
        for (size_t k = 0; k < form->state_at; k++)
          meat[j] += pass->sums.meat[j * stride + k] * column[k];
      }
      si_solver_divide(solver, stride, memcpy(column, meat, stride * sizeof *column));
    }
    memcpy(reader->covariance + i * count, column + SI_PLANT_COLUMN, count * sizeof *column);
  }
}

/* The slope of a user's coefficient, as the constant takes up the origins. */
static void add_term_slope(const si_reader *reader, size_t output, size_t term, double size) {
  const si_shape *shape = reader->shape;
  double *slope = reader->slope + output * shape->terms;
  slope[term] += size;
  for (size_t j = 0; shape->constant && term + 1 == shape->terms && j < term; j++)
    slope[j] -= size * shape->term_origin[j];
}

static void write_errors(const si_reader *reader, si_model_buffers *model) {
  const si_form *form = reader->tracker->form;
  const si_solver *solver = &reader->tracker->chooser.fitter.solver;
  memset(model->undetermined, false, form->terms);
  for (size_t o = 0; o < form->outputs; o++) {
    for (size_t term = 0; term < form->terms; term++) {
      clear_slope(reader);
      add_term_slope(reader, o, term, 1);
      model->std_errors[o * form->terms + term] = error_along(reader);
      model->undetermined[term] |= si_solver_left_out(solver, si_term_column(form, o, term));
    }
  }
  if (!memchr(model->undetermined, true, form->terms))
    model->undetermined = NULL;
}

/* P is the first output's covariance, over the variance of its residual. */
static void write_covariance(const si_reader *reader, si_model_buffers *model) {
  const size_t n = reader->shape->terms, count = count_of(reader->tracker->form);
  for (size_t i = 0; i < n; i++) {
    for (size_t j = 0; j <= i; j++) {
      double sum = 0;
      clear_slope(reader);
      add_term_slope(reader, 0, i, 1);
      for (size_t k = 0; k < n; k++)
        sum += reader->slope[k] * reader->covariance[k * count + j];
      const bool both_constant = reader->shape->constant && j + 1 == n;
      sum = both_constant ? model->std_errors[j] * model->std_errors[j] : sum;
      model->covariance[i * n + j] = model->covariance[j * n + i] =
          si_finite_or_zero(sum / (model->noise[0] * model->noise[0]));
    }
  }
}

static void write_noise(const si_reader *reader, const si_pass *pass, si_model_buffers *model) {
  const si_form *form = reader->tracker->form;
  const bool white = reader->tracker->params->noise_model == SYSIDENT_NOISE_WHITE;
  for (size_t o = 0; o < form->outputs; o++) {
    const si_tally *tally = &pass->sums.tallies[o];
    const double freedom = tally->frames - form->terms - form->order - pass->plant.lags;
    const double *correlation = white ? tally->noise : tally->innovations;
    model->noise[o] = si_finite_or_zero(
        sqrt(freedom >= 1 ? correlation[0] / freedom : pass->plant.scales[o].innovation));
    model->residual_white[o] = si_is_white(correlation, tally->frames);
    for (size_t back = 0; back < SYSIDENT_NOISE_LAGS; back++)
      model->noise_coefficients[o * SYSIDENT_NOISE_LAGS + back] =
          white ? 0 : si_finite_or_zero(pass->plant.theta[si_noise_column(form, o, back)]);
  }
}

void si_read_plant(si_reader *reader, si_model_buffers *model) {
  si_rpem *tracker = reader->tracker;
  const si_form *form = tracker->form;
  const si_pass *pass = si_rpem_peek(tracker);
  const double lambda = si_rpem_lambda(tracker);
  const double span = tracker->schedule.span + tracker->window.rows - tracker->learnt;
  for (size_t o = 0; o < form->outputs; o++)
    si_export_coefficients(reader->shape, pass->plant.theta + si_term_column(form, o, 0), o,
                           model->coefficients + o * form->terms);
  find_covariance(reader, pass);
  write_errors(reader, model);
  write_noise(reader, pass, model);
  if (model->covariance)
    write_covariance(reader, model);
  model->modes = 1;
  model->memory = lambda < 1                                          ? 1 / (1 - lambda)
                  : tracker->changed && tracker->params->tunes_memory ? span
                                                                      : 0;
  model->at_rest[0] = pass->plant.at_rest;
}

double si_covariance_scale(const double *errors, const double *p, size_t count) {
  double sum = 0, known = 0;
  for (size_t i = 0; i < count; i++) {
    const double logarithm = log(errors[i] * errors[i] / p[i * (count + 1)]);
    sum += si_finite_or_zero(logarithm);
    known += isfinite(logarithm) != 0;
  }
  return si_finite_or_zero(exp(sum / known));
}

void si_read_equation(si_reader *reader, const si_model_buffers *model, const double *p) {
  const si_form *form = reader->tracker->form;
  const size_t n = form->terms, count = count_of(form);
  reader->pass = NULL;
  memset(reader->covariance, 0, count * count * sizeof(double));
  for (size_t o = 0; o < form->outputs; o++) {
    const double scale = si_covariance_scale(model->std_errors + o * n, p, n);
    for (size_t i = 0; i < n; i++)
      for (size_t j = 0; j < n; j++)
        reader->covariance[(o * n + i) * count + o * n + j] = scale * p[i * n + j];
  }
}

/* Dynamics */

static const si_dynamics *dynamics_of(const si_reader *reader) {
  return &reader->tracker->chooser.fitter.bench.dynamics;
}

/* The relative error of det F(1). The slope of its logarithm is -F(1)^-1, transposed. */
static double denominator_error(const si_reader *reader) {
  const si_form *form = reader->tracker->form;
  const size_t m = form->outputs;
  clear_slope(reader);
  for (size_t o = 0; o < m; o++)
    for (size_t k = 0; k < m * form->order; k++)
      reader->slope[o * form->terms + si_feedback_term(form, 0, k)] =
          dynamics_of(reader)->inverse[k / form->order * m + o];
  return error_along(reader);
}

static double gain_error(const si_reader *reader, const double *h, size_t output, size_t input) {
  const si_form *form = reader->tracker->form;
  const si_dynamics *dynamics = dynamics_of(reader);
  clear_slope(reader);
  for (size_t o = 0; o < form->outputs; o++) {
    const double share = dynamics->inverse[output * form->outputs + o];
    double *slope = reader->slope + o * form->terms;
    for (size_t tap = 0; tap < form->taps; tap++)
      slope[input * form->taps + tap] = share;
    for (size_t k = 0; k < (size_t)form->outputs * form->order; k++)
      slope[si_feedback_term(form, 0, k)] =
          share * si_dynamics_gain(dynamics, h, k / form->order, input);
  }
  return error_along(reader);
}

/* A vague fast pole makes F(1) vague, but not the gain. */
static bool has_clear_gain(const si_reader *reader, const double *h) {
  const si_form *form = reader->tracker->form;
  bool clear = false;
  for (size_t o = 0; o < form->outputs; o++)
    for (size_t input = 0; input < form->inputs; input++)
      clear |= fabs(si_dynamics_gain(dynamics_of(reader), h, o, input)) >
               TOLD_APART * gain_error(reader, h, o, input);
  return clear;
}

/* An input that has not moved cannot be told from the constant. */
static bool is_excited(const si_reader *reader, const si_model_buffers *model, size_t input) {
  const size_t taps = reader->tracker->form->taps;
  return !model->undetermined || memchr(model->undetermined + input * taps, false, taps);
}

/* A gain is a ratio, so its interval reaches farther where the denominator nears zero (Fieller,
 * 1954). The error is that of the long side. */
static double allow_for_skew(double gain, double error, double denominator) {
  const double share = fmin(fmin(denominator, error / fabs(gain)), 1 / TOLD_APART);
  return error / (1 - INTERVAL_ERRORS * share);
}

static void write_gains(const si_reader *reader, si_model_buffers *model, bool settles) {
  const si_form *form = reader->tracker->form;
  const double denominator = denominator_error(reader);
  for (size_t o = 0, at = 0; o < form->outputs; o++) {
    for (size_t input = 0; input < form->inputs; input++, at++) {
      model->gain[at] =
          si_finite_or_zero(si_dynamics_gain(dynamics_of(reader), model->coefficients, o, input));
      model->gain_errors[at] = allow_for_skew(
          model->gain[at], gain_error(reader, model->coefficients, o, input), denominator);
      model->gain_determined[at] = settles && is_excited(reader, model, input);
    }
  }
}

/* The outputs feed back on each other, so they share their poles. */
static void write_poles(const si_reader *reader, si_model_buffers *model) {
  const si_form *form = reader->tracker->form;
  const size_t count = (size_t)form->outputs * form->order;
  si_dynamics_find_poles(dynamics_of(reader), model->coefficients);
  for (size_t i = 0; i < form->outputs * count; i++) {
    const double complex pole = dynamics_of(reader)->poles[i % count];
    const double angle = fabs(carg(pole)), time = 1 / log(1 / cabs(pole));
    model->time_constants[i] = model->sample_period * fmax(fmin(time, LONGEST_TIME), -LONGEST_TIME);
    model->resonances[i] = angle > LEAST_ANGLE ? model->sample_period * 2 * M_PI / angle : 0;
  }
}

static double fit_of(const si_fitter *fitter, size_t output) {
  const si_record *record = &fitter->record;
  double weight = 1, total = 0, origin = NAN, sum = 0, squares = 0, errors = 0;
  for (size_t row = record->rows; row-- > 0; weight *= record->lambda) {
    const double error = fitter->trace[row * fitter->form->outputs + output];
    const double y = si_record_output(fitter->form, record, row, output);
    if (isnan(error))
      continue;
    origin = total > 0 ? origin : y;
    total += weight;
    sum += weight * (y - origin);
    squares += weight * (y - origin) * (y - origin);
    errors += weight * error * error;
  }
  const double spread = squares - sum * sum / total;
  return spread > 0 ? fmax(100 * (1 - sqrt(errors / spread)), WORST_FIT) : 0;
}

static void find_fits(si_reader *reader, const si_model_buffers *model) {
  si_fitter *fitter = &reader->tracker->chooser.fitter;
  si_plant *plant = &fitter->start;
  fitter->record = reader->tracker->window;
  fitter->prior = NULL;
  si_fit_clear(fitter, plant);
  plant->criterion = SI_OUTPUT_ERROR;
  plant->at_rest = model->at_rest[0] && !reader->tracker->frozen;
  si_import_coefficients(reader->shape, model->coefficients, plant->theta + SI_PLANT_COLUMN);
  si_fit_trace(fitter, plant, false);
  for (size_t o = 0; o < fitter->form->outputs; o++)
    reader->fits[o] = fit_of(fitter, o);
  reader->stale = 0;
}

void si_read_dynamics(si_reader *reader, si_model_buffers *model, bool thorough) {
  const si_rpem *tracker = reader->tracker;
  write_poles(reader, model);
  const double complex slowest = dynamics_of(reader)->poles[0];
  const double settlings = cabs(1 - slowest) * tracker->window.rows;
  const bool drifts =
      tracker->in_charge && tracker->live.plant.misfit && settlings < FEWEST_SETTLINGS;
  const bool steady = si_dynamics_invert(dynamics_of(reader), model->coefficients) && !drifts &&
                      (TOLD_APART * denominator_error(reader) < 1 ||
                       (settlings > TOLD_APART && has_clear_gain(reader, model->coefficients)));
  model->stable[0] = cabs(slowest) < 1;
  model->integrating[0] = !steady && fabs(carg(slowest)) < M_PI / 2 && settlings < TOLD_APART;
  model->closed_loop[0] = tracker->closed_loop;
  write_gains(reader, model, steady && model->stable[0]);
  if (reader->stale > (thorough ? 0 : STALE_SHARE * tracker->window.rows))
    find_fits(reader, model);
  memcpy(model->simulation_fit, reader->fits, tracker->form->outputs * sizeof(double));
}
