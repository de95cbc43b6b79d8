/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "long/fit.h"

#include <string.h>

enum {
  /* A block costs about 40 transforms of 2N. Longer blocks are cheaper, and converge later. */
  BLOCKS_IN_A_CHUNK = 8,
  FEWEST_BLOCKS_IN_A_CHUNK = 4,
  SHORT_BLOCK = 512,
  LONGEST_BLOCK = 1 << 16,
  /* So many take as many times longer to converge, which hides a block twice as long. */
  MANY_INPUTS = 8,
  /* Outliers are judged again for 32 N frames: at least 5 s at 48 kHz, and at most 175 s. */
  STORED_CHUNKS = 32,
  FEWEST_STORED = 1 << 18,
  MOST_STORED = 1 << 23,
  /* Tasks that can wait: for the filter's partitions, and for each input, pair and target. */
  USUAL_TASKS = 512,
  TASKS_FOR_EACH = 32,
};

static si_long_plan make_plan(const sysident_layout *layout) {
  const unsigned parts = sysident_layout_parts(layout);
  si_long_plan plan = {layout->taps, parts * layout->inputs.count, parts * layout->outputs.count,
                       parts, .bins = (size_t)FEWEST_BLOCKS_IN_A_CHUNK * SI_CELL};
  while (plan.bins < plan.taps)
    plan.bins *= 2;
  plan.block = si_more(si_fewer(plan.bins / BLOCKS_IN_A_CHUNK, LONGEST_BLOCK),
                       si_fewer(plan.bins / FEWEST_BLOCKS_IN_A_CHUNK, SHORT_BLOCK));
  const size_t longest = si_fewer(plan.bins / 2, LONGEST_BLOCK);
  for (unsigned p = plan.inputs; p >= MANY_INPUTS && plan.block < longest; p /= 2)
    plan.block *= 2;
  plan.stored = si_fewer(si_more(STORED_CHUNKS * plan.bins, FEWEST_STORED), MOST_STORED);
  return plan;
}

static double *take(si_arena *arena, size_t count) {
  return si_arena_take(arena, count, sizeof(double));
}

void si_workspace_place(si_workspace *work, const si_job *job, si_arena *arena) {
  *work = (si_workspace){.plan = make_plan(job->layout), .job = job};
  const si_long_plan *plan = &work->plan;
  const size_t p = plan->inputs, size = 2 * plan->bins, matrix = si_entry_at(plan->bins, 0, p);
  si_agenda_place(&work->agenda, job->isa, plan->bins,
                  USUAL_TASKS + TASKS_FOR_EACH * (p * p + p + plan->targets), arena);
  work->inputs = work->recorded = take(arena, p * plan->stored);
  work->measured = take(arena, plan->targets * plan->stored);
  work->ramp = take(arena, plan->bins);
  work->inverse_ramp = take(arena, plan->bins);
  work->band = si_arena_take(arena, plan->bins, sizeof *work->band);
  work->window = take(arena, p * size);
  work->last_edge = take(arena, p * size);
  work->symbol = take(arena, matrix);
  work->smooth = take(arena, matrix);
  work->inverse = take(arena, matrix);
  work->spectra = take(arena, p * size);
  work->images = take(arena, p * size);
  work->line = take(arena, size);
  work->spare = take(arena, size);
  work->residual = take(arena, si_long_terms(plan));
  work->direction = take(arena, si_long_terms(plan));
  work->step = take(arena, si_long_terms(plan));
}

static void fill_ramps(const si_task *task, size_t first, size_t end) {
  const si_workspace *work = task->context;
  const double root = sqrt(work->lambda);
  double value = pow(work->lambda, (double)first / 2);
  for (size_t k = first; k < end; k++) {
    work->ramp[k] = value;
    work->inverse_ramp[k] = 1 / value;
    value *= root;
  }
}

void si_workspace_forget_at(si_workspace *work, double lambda) {
  if (lambda != work->lambda)
    si_add_own_task(work, fill_ramps, work->plan.bins, 0);
  work->lambda = lambda;
}

void si_add_inputs(si_workspace *work, double *out, unsigned input, uint64_t end, size_t count) {
  const size_t stored = work->plan.stored, start = (size_t)((end - count) & (stored - 1));
  const size_t straight = si_fewer(count, stored - start);
  const double *ring = work->inputs + input * stored;
  si_add_copy(&work->agenda, straight, out, ring + start);
  si_add_copy(&work->agenda, count - straight, out + straight, ring);
}

void si_fit_place(si_fit *fit, const si_long_plan *plan, si_arena *arena) {
  const size_t p = plan->inputs, m = plan->targets, model = m * si_long_terms(plan);
  const size_t chunks = plan->stored / plan->bins;
  *fit = (si_fit){0};
  fit->targets = si_arena_take(arena, m, sizeof(si_fit_target));
  fit->chunks = si_arena_take(arena, chunks, sizeof(si_chunk));
  const uint64_t start = arena->used;
  fit->taps = take(arena, model);
  fit->gradient = take(arena, model);
  fit->centre = take(arena, model);
  fit->trend = take(arena, model);
  fit->correlation = take(arena, p * si_long_terms(plan));
  fit->faded_input = take(arena, p * 2 * plan->bins);
  fit->first_edge = take(arena, p * 2 * plan->bins);
  fit->seen = take(arena, p * plan->bins);
  fit->suspicion = take(arena, chunks * m);
  fit->length = (size_t)(arena->used - start) / sizeof(double);
  fit->working = take(arena, m * plan->stored);
  fit->cell_weight = take(arena, m * plan->stored / SI_CELL);
}

void si_fit_restart(si_fit *fit, si_workspace *work, uint64_t first, const double *taps,
                    const double *centre) {
  const size_t model = work->plan.targets * si_long_terms(&work->plan);
  fit->at = (si_fit_progress){.first = first, .end = first};
  memset(fit->targets, 0, work->plan.targets * sizeof(si_fit_target));
  si_add_zeros(&work->agenda, fit->length, fit->taps);
  si_add_copy(&work->agenda, model, fit->taps, taps);
  si_add_copy(&work->agenda, model, fit->centre, centre);
}

static double sum_of_squares(const double *values, size_t count) {
  double sum = 0;
  for (size_t k = 0; k < count; k++)
    sum += values[k] * values[k];
  return sum;
}

/* The errors say nothing of the input's colour, so it is taken as white. */
void si_fit_assume(si_fit *fit, const si_long_plan *plan, const sysident_model *model) {
  const size_t n = plan->taps, p = plan->inputs;
  si_input_sums *sums = &fit->at.sums;
  if (!model->std_errors || !model->noise)
    return;
  for (size_t i = 0; i < p; i++) {
    double energy = INFINITY;
    for (size_t o = 0; o < plan->targets; o++)
      energy = fmin(energy, model->noise[o] * model->noise[o] * (double)n /
                                sum_of_squares(model->std_errors + (o * p + i) * n, n));
    sums->energy[i] = fit->correlation[i * (p + 1) * n] = si_finite_or_zero(energy);
  }
  /* The fewest frames that could have given both a model and its noise. */
  sums->span = sums->squared_span = sums->frames = 2.0 * (double)si_long_terms(plan);
  for (size_t o = 0; o < plan->targets; o++) {
    si_target_sums *target = &fit->targets[o].sums;
    target->variance = model->noise[o] * model->noise[o];
    target->weight = sums->span;
    target->cost = target->variance * sums->span / 2;
    for (size_t i = 0; i < p; i++)
      target->energy += sums->energy[i] * sum_of_squares(fit->taps + (o * p + i) * n, n);
  }
}

void si_fit_archive(si_fit *fit, const si_long_plan *plan, si_archive *archive) {
  SI_ARCHIVE_STRUCT(archive, &fit->at.sums);
  for (size_t o = 0; o < plan->targets; o++) {
    SI_ARCHIVE_STRUCT(archive, &fit->targets[o].sums);
    SI_ARCHIVE_STRUCT(archive, &fit->targets[o].bands);
    si_whiteness_archive(&fit->targets[o].whiteness, archive);
  }
  si_archive_reals(archive, fit->correlation, plan->inputs * si_long_terms(plan));
}

void si_fit_copy(si_fit *to, const si_fit *from, const si_long_plan *plan) {
  const size_t used = from->at.end < plan->stored ? (size_t)from->at.end : plan->stored;
  const size_t cells = plan->stored / SI_CELL;
  to->at = from->at;
  memcpy(to->targets, from->targets, plan->targets * sizeof(si_fit_target));
  memcpy(to->chunks, from->chunks, plan->stored / plan->bins * sizeof(si_chunk));
  memcpy(to->taps, from->taps, from->length * sizeof(double));
  memcpy(to->cell_weight, from->cell_weight, plan->targets * cells * sizeof(double));
  for (size_t start = 0; start < plan->targets * plan->stored; start += plan->stored)
    memcpy(to->working + start, from->working + start, used * sizeof(double));
}
