/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "long/solver.h"

#include "long/equations.h"

#include <string.h>

/* The least ridge, over R's diagonal: well above the rounding of a product with R. */
#define LEAST_RIDGE 1e-12
/* Once the input has faded to a tenth of its peak, this share of the peak holds the model. */
#define HOLDING_RIDGE 1e-4
#define FADED_SHARE 0.1
/* A few steps overshoot in bands that have just been opened, by 15 dB on a sweep. So the
 * preconditioner's ridge is raised by this many times the excess error over the prior. */
#define SOFTENING 10
/* The noise is at least the rounding of the sums, and is measured on at least a tenth of frames. */
#define LEAST_NOISE 1e-15
#define LEAST_FREE_SHARE 0.1
/* The prior is judged from at least this share of the taps. */
#define LEAST_KNOWN_SHARE 0.01
/* The cost that is left to remove may be this many times what the preconditioner shows. Frames that
 * were refused for it would lose their say, and nothing else might teach their bands. */
#define LAG_MARGIN 10
/* The trend remembers this many N frames. */
#define TREND_CHUNKS 4

/* The slice's first tap in a fit's arrays. A task's index is target * inputs + input. */
static size_t response_at(const si_workspace *work, const si_task *task) {
  return task->index * work->plan.taps;
}

static void add_for_responses(si_workspace *work, si_task_function *run, size_t length,
                              unsigned target) {
  for (unsigned i = 0; i < work->plan.inputs; i++)
    si_add_own_task(work, run, length, target * work->plan.inputs + i);
}

void si_add_inversion(si_workspace *work, const double *ridge) {
  si_add_task(&work->agenda,
              (si_task){work->agenda.kernels->invert, work->plan.bins, work->inverse, work->smooth,
                        ridge, .bins = work->plan.bins, .index = work->plan.inputs});
}

/* A bin counts as far as the data outweigh the ridge in it. */
static void count_freedom(const si_task *task, size_t first, size_t end) {
  const si_workspace *work = task->context;
  const size_t input = task->index % work->plan.inputs;
  si_target_sums *sums = &work->fit->targets[task->index / work->plan.inputs].sums;
  const double *power = si_diagonal_of(work, work->smooth, input), ridge = sums->ridge[input];
  double sum = 0;
  for (size_t bin = first; bin < end; bin++)
    sum += fabs(power[bin]) / (fabs(power[bin]) + ridge);
  sums->freedom += sum * (double)work->plan.taps / (double)work->plan.bins;
}

/* Each input's taps are measured against its energy, so that the inputs' units do not matter. */
static double unit_of(const si_fit *fit, size_t input) {
  return fit->at.sums.energy[input] > 0 ? fit->at.sums.energy[input] : 1;
}

static void choose_ridge(si_workspace *work, si_fit_target *target) {
  si_target_sums *sums = &target->sums;
  si_input_sums *inputs = &work->fit->at.sums;
  const double terms = (double)si_long_terms(&work->plan);
  /* The first guess alone would lock a plant that is weak where its input is loud. */
  const double prior =
      fmax(sums->energy / terms,
           2 * work->descent.distance / fmax(sums->freedom, LEAST_KNOWN_SHARE * terms));
  /* Digital silence stands in for frames that are lacking, or a short response to a noiseless click
   * would pass for noise. */
  const double silent = fmin(inputs->frames, terms) - sums->weight;
  const double spare =
      fmax(fmax(sums->weight - sums->freedom, LEAST_FREE_SHARE * sums->weight), silent);
  sums->variance = fmax(sums->cost / spare, LEAST_NOISE * sums->energy / inputs->frames);
  const double excess = SOFTENING * fmax(target->kept_power - sums->variance, 0);
  for (size_t i = 0; i < work->plan.inputs; i++) {
    const double unit = unit_of(work->fit, i), energy = si_faded_energy(work->fit, &work->plan, i);
    inputs->peak[i] = fmax(inputs->peak[i], energy);
    sums->ridge[i] = fmax(fmax(si_innovation(sums) / prior * unit, LEAST_RIDGE * energy),
                          HOLDING_RIDGE * (inputs->peak[i] - energy / FADED_SHARE));
    work->descent.softening[i] = sums->ridge[i] + excess / prior * unit;
  }
  sums->freedom = 0;
}

static double ridge_of(const si_workspace *work, const si_task *task) {
  const unsigned p = work->plan.inputs;
  return work->fit->targets[task->index / p].sums.ridge[task->index % p];
}

/* Where the task's input is in the solver's vectors. */
static size_t input_at(const si_workspace *work, const si_task *task) {
  return task->index % work->plan.inputs * work->plan.taps;
}

/* `step` holds h - centre, and is then zero. */
static void start_residual(const si_task *task, size_t first, size_t end) {
  const si_workspace *work = task->context;
  const double *gradient = work->fit->gradient + response_at(work, task);
  const double *ramp = work->ramp, *inverse_ramp = work->inverse_ramp, ridge = ridge_of(work, task);
  double *restrict residual = work->residual + input_at(work, task);
  double *restrict step = work->step + input_at(work, task);
  for (size_t k = first; k < end; k++) {
    residual[k] = ramp[k] * gradient[k] - ridge * inverse_ramp[k] * step[k];
    step[k] = 0;
  }
}

/* Leaves the step in the taps' own scale, and in `residual` the sum of the old and new gradient. */
static void take_step(const si_task *task, size_t first, size_t end) {
  const si_workspace *work = task->context;
  const size_t at = response_at(work, task);
  const double *ramp = work->ramp, *inverse_ramp = work->inverse_ramp, ridge = ridge_of(work, task);
  const double *centre = work->fit->centre + at;
  double *restrict taps = work->fit->taps + at, *restrict gradient = work->fit->gradient + at;
  double *restrict residual = work->residual + input_at(work, task);
  double *restrict step = work->step + input_at(work, task);
  for (size_t k = first; k < end; k++) {
    step[k] *= ramp[k];
    taps[k] += step[k];
    const double now =
        inverse_ramp[k] * (residual[k] + ridge * inverse_ramp[k] * (taps[k] - centre[k]));
    residual[k] = gradient[k] + now;
    gradient[k] = now;
  }
}

/* A complex signal is solved for as its I part, with the sums of both. */
static void pool_sums(si_target_sums *own, const si_target_sums *other) {
  own->cost += other->cost;
  own->weight += other->weight;
  own->energy += other->energy;
  own->freedom += other->freedom;
}

static void add_turned_copy(si_workspace *work, double *row) {
  const size_t n = work->plan.taps;
  for (size_t i = 0; i < work->plan.inputs; i++)
    si_add_combination(&work->agenda, n, 0, row + si_long_terms(&work->plan) + i * n,
                       si_turn_sign(i), row + (i ^ 1) * n);
}

/* Gives the Q part half of the sums, and J times the taps. */
static void share_solution(void *context, unsigned target) {
  si_workspace *work = context;
  si_fit_target *own = &work->fit->targets[target], *other = own + 1;
  other->sums.cost = own->sums.cost /= 2;
  other->sums.weight = own->sums.weight /= 2;
  other->sums.energy = own->sums.energy /= 2;
  other->sums.freedom = own->sums.freedom /= 2;
  other->sums.variance = own->sums.variance;
  other->lag = own->lag /= 2;
  memcpy(other->sums.ridge, own->sums.ridge, sizeof own->sums.ridge);
  add_turned_copy(work, work->fit->taps + target * si_long_terms(&work->plan));
  add_turned_copy(work, work->fit->trend + target * si_long_terms(&work->plan));
}

static void finish(si_workspace *work, unsigned target) {
  const size_t terms = si_long_terms(&work->plan);
  const double kept = 1 - (double)work->plan.block / (double)(TREND_CHUNKS * work->plan.bins);
  work->fit->targets[target].lag =
      LAG_MARGIN * si_finite_or_zero(work->descent.progress) / (double)work->plan.block;
  add_for_responses(work, take_step, work->plan.taps, target);
  si_add_dot(&work->agenda, terms, &work->fit->targets[target].sums.cost, -1, work->step,
             work->residual);
  si_add_combination(&work->agenda, terms, kept, work->fit->trend + target * terms, 1, work->step);
  if (work->plan.parts == 2)
    si_then(work, share_solution, target);
}

static si_step precondition;

static void descend(void *context, unsigned target) {
  si_workspace *work = context;
  const size_t n = work->plan.taps;
  const double length = work->descent.progress / work->descent.curvature;
  if (!(length > 0 && isfinite(length))) {
    finish(work, target);
    return;
  }
  si_add_combination(&work->agenda, si_long_terms(&work->plan), 1, work->step, length,
                     work->direction);
  for (size_t i = 0; i < work->plan.inputs; i++)
    si_add_combination(&work->agenda, n, 1, work->residual + i * n, -length,
                       work->images + i * 2 * work->plan.bins);
  if (--work->descent.steps > 0)
    si_then(work, precondition, target);
  else
    finish(work, target);
}

static void turn(void *context, unsigned target) {
  si_workspace *work = context;
  si_descent *descent = &work->descent;
  const si_target_sums *sums = &work->fit->targets[target].sums;
  const size_t n = work->plan.taps, size = 2 * work->plan.bins;
  if (!(descent->progress > descent->tolerance * sums->variance * sums->freedom)) {
    finish(work, target);
    return;
  }
  for (size_t i = 0; i < work->plan.inputs; i++)
    si_add_combination(&work->agenda, n, descent->progress / descent->before,
                       work->direction + i * n, 1, work->images + i * size);
  si_equations_multiply(work, work->direction);
  descent->curvature = 0;
  for (size_t i = 0; i < work->plan.inputs; i++) {
    const double *direction = work->direction + i * n;
    si_add_combination(&work->agenda, n, 1, work->images + i * size, sums->ridge[i], direction);
    si_add_dot(&work->agenda, n, &descent->curvature, 1, direction, work->images + i * size);
  }
  si_then(work, descend, target);
}

static void precondition(void *context, unsigned target) {
  si_workspace *work = context;
  const size_t n = work->plan.taps, bins = work->plan.bins;
  work->descent.before = work->descent.progress;
  work->descent.progress = 0;
  si_add_spectra(work, work->residual);
  si_add_matrix_product(work, work->inverse);
  for (size_t i = 0; i < work->plan.inputs; i++) {
    si_add_inverse(&work->agenda, bins, work->images + i * 2 * bins);
    si_add_dot(&work->agenda, n, &work->descent.progress, 1, work->residual + i * n,
               work->images + i * 2 * bins);
  }
  si_then(work, turn, target);
}

static void start(void *context, unsigned target) {
  si_workspace *work = context;
  choose_ridge(work, &work->fit->targets[target]);
  work->descent.progress = INFINITY; /* so that the first direction keeps nothing of an old one */
  add_for_responses(work, count_freedom, work->plan.bins, target);
  si_add_inversion(work, work->descent.softening);
  add_for_responses(work, start_residual, work->plan.taps, target);
  si_then(work, precondition, target);
}

void si_improve_taps(void *context, unsigned target) {
  si_workspace *work = context;
  const si_fit *fit = work->fit;
  const size_t n = work->plan.taps, terms = si_long_terms(&work->plan);
  si_target_sums *sums = &fit->targets[target].sums;
  if (target % work->plan.parts)
    return;
  const si_target_sums *last = &fit->targets[target + work->plan.parts - 1].sums;
  if (!(sums->energy + last->energy > 0 && sums->weight + last->weight > 0))
    return;
  if (last != sums)
    pool_sums(sums, last);
  work->descent.distance = 0;
  si_add_copy(&work->agenda, terms, work->step, fit->taps + target * terms);
  si_add_combination(&work->agenda, terms, 1, work->step, -1, fit->centre + target * terms);
  for (size_t i = 0; i < work->plan.inputs; i++)
    si_add_dot(&work->agenda, n, &work->descent.distance, unit_of(fit, i), work->step + i * n,
               work->step + i * n);
  si_then(work, start, target);
}
