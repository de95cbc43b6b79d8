/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "long/glitches.h"

#include "long/declick.h"
#include "long/weights.h"
#include "robust/noise.h"

#include <string.h>

/* A block counts in full at this logarithm of the likelihood ratio, and never for more. */
#define CLEAR 10.0
/* The evidence that settles the choice. One click gives about 1. */
#define SETTLED 2.0
/* This much is enough once the clicks have raised the noise. */
#define HARMFUL 0.5
/* While nothing points to glitches, one block in so many is weighed. */
#define SPOT_CHECK 15
/* So is any whose errors are raised by this share of the target. */
#define NOTABLE 0.1

enum {
  TARGET,
  CHOSEN,
  CHOSEN_BY_TARGET,
  OTHER,
  OTHER_BY_TARGET
};

void si_glitches_place(si_glitches *glitches, si_workspace *work, si_arena *arena) {
  *glitches = (si_glitches){.work = work};
  glitches->repaired = si_arena_take(arena, work->plan.inputs * work->plan.stored, sizeof(double));
}

static bool repairs(const si_glitches *glitches) {
  return glitches->work->inputs == glitches->repaired;
}

void si_glitches_rewind(si_glitches *glitches, uint64_t first) {
  glitches->copied = first / SI_CELL * SI_CELL - 2 * glitches->work->plan.bins;
  glitches->differs_to = 0;
}

void si_glitches_reset(si_glitches *glitches, uint64_t first) {
  glitches->work->inputs = glitches->work->recorded;
  glitches->evidence = 0;
  si_glitches_rewind(glitches, first);
}

uint64_t si_glitches_ready(const si_glitches *glitches, uint64_t recorded) {
  const size_t block = glitches->work->plan.block;
  return repairs(glitches) ? recorded / block * block - block : recorded;
}

/* Copies from a ring. */
static void gather(double *out, const double *ring, size_t stored, uint64_t first, size_t count) {
  const size_t start = (size_t)(first & (stored - 1)), straight = si_fewer(count, stored - start);
  memcpy(out, ring + start, straight * sizeof *out);
  memcpy(out + straight, ring, (count - straight) * sizeof *out);
}

static void copy_cell(si_glitches *glitches, size_t input, uint64_t first) {
  const si_workspace *work = glitches->work;
  const size_t stored = work->plan.stored;
  const size_t ahead = repairs(glitches) || first + SI_CELL < work->newest ? SI_CELL : 0;
  double *repaired = glitches->repaired + input * stored;
  double samples[SI_DECLICK_PAST + 2 * SI_CELL + SI_WIDEST_CLICK], *x = samples + SI_DECLICK_PAST;
  gather(x - SI_WIDEST_CLICK, repaired, stored, first - SI_WIDEST_CLICK, SI_WIDEST_CLICK);
  gather(x, work->recorded + input * stored, stored, first, SI_CELL + ahead);
  for (size_t k = SI_CELL + ahead; k < SI_CELL + ahead + SI_WIDEST_CLICK; k++)
    x[k] = x[k - 1];
  if (si_may_have_click(x)) {
    gather(samples, repaired, stored, first - SI_DECLICK_PAST, SI_DECLICK_PAST);
    if (si_declick(x, ahead, repairs(glitches)))
      glitches->differs_to = first + SI_CELL + work->plan.taps;
  }
  memcpy(repaired + (first & (stored - 1)), x, SI_CELL * sizeof *x);
}

static void copy_cells(const si_task *task, size_t first, size_t end) {
  si_glitches *glitches = task->context;
  for (size_t done = first; done < end; done += SI_CELL, glitches->copied += SI_CELL)
    for (size_t i = 0; i < glitches->work->plan.inputs; i++)
      copy_cell(glitches, i, glitches->copied);
}

void si_glitches_copy(si_glitches *glitches, uint64_t end) {
  const size_t cells = end > glitches->copied ? (size_t)(end - glitches->copied) / SI_CELL : 0;
  si_add_task(&glitches->work->agenda, (si_task){copy_cells, cells * SI_CELL, .context = glitches});
}

uint64_t si_glitches_finish(const si_glitches *glitches, uint64_t recorded) {
  si_glitches unseen = *glitches;
  if (!repairs(glitches))
    return recorded;
  si_glitches_copy(&unseen, recorded - SI_CELL);
  si_agenda_finish(&glitches->work->agenda);
  return unseen.copied;
}

/* The task's elements are the judged frames. Their predictions are at the ends of `line`, from the
 * chosen inputs, and of `spare`. */
static void sum_products(const si_task *task, size_t first, size_t end) {
  si_glitches *glitches = task->context;
  const si_workspace *work = glitches->work;
  const size_t at = 2 * work->plan.bins - task->length;
  const double *y = si_measured_at(work, task->index, work->judgement.from);
  const double *chosen = work->line + at, *other = work->spare + at;
  for (size_t k = first; k < end; k++) {
    if (isnan(y[k]))
      continue;
    glitches->products[TARGET] += y[k] * y[k];
    glitches->products[CHOSEN] += chosen[k] * chosen[k];
    glitches->products[CHOSEN_BY_TARGET] += chosen[k] * y[k];
    glitches->products[OTHER] += other[k] * other[k];
    glitches->products[OTHER_BY_TARGET] += other[k] * y[k];
  }
}

/* The share of the target that a prediction leaves at its best gain, down to the sums' rounding. */
static double unexplained(double target, double predicted, double product) {
  return product > 0 ? fmax(1 - product / target * product / predicted, 1e-12) : 1;
}

static void count_evidence(void *context, unsigned unused) {
  si_glitches *glitches = context;
  const si_workspace *work = glitches->work;
  const double *sums = glitches->products, frames = work->judgement.measured;
  const double for_other = frames / 2 *
                           log(unexplained(sums[TARGET], sums[CHOSEN], sums[CHOSEN_BY_TARGET]) /
                               unexplained(sums[TARGET], sums[OTHER], sums[OTHER_BY_TARGET]));
  const double vote = fmax(fmin((repairs(glitches) ? -for_other : for_other) / CLEAR, 1), -1);
  (void)unused;
  glitches->evidence += vote * frames / (double)(work->plan.bins * work->plan.targets);
  glitches->evidence = fmax(fmin(glitches->evidence, SETTLED), -SETTLED);
  memset(glitches->products, 0, sizeof glitches->products);
}

static void add_prediction_from(si_workspace *work, double *ring, double *out, unsigned o) {
  double *chosen = work->inputs;
  work->inputs = ring;
  si_add_window(work, work->judgement.to);
  si_add_prediction(work, out, work->fit->taps + o * si_long_terms(&work->plan));
  work->inputs = chosen;
}

static void compare(void *context, unsigned o) {
  si_glitches *glitches = context;
  si_workspace *work = glitches->work;
  const size_t count = (size_t)(work->judgement.to - work->judgement.from);
  add_prediction_from(work, work->inputs, work->line, o);
  add_prediction_from(work, repairs(glitches) ? work->recorded : glitches->repaired, work->spare,
                      o);
  si_add_task(&work->agenda, (si_task){sum_products, count, .context = glitches, .index = o});
  si_add_step(&work->agenda, count_evidence, glitches, 0);
}

void si_glitches_weigh(void *context, unsigned unused) {
  si_glitches *glitches = context;
  si_workspace *work = glitches->work;
  const double variance = si_total_variance(work->fit, &work->plan);
  glitches->variance = glitches->evidence > 0 ? glitches->variance : variance;
  glitches->noisier = variance > SI_RAISED * glitches->variance;
  const bool due =
      glitches->evidence > 0 || work->judgement.to / work->plan.block % SPOT_CHECK == 0;
  (void)unused;
  for (unsigned o = 0; o < work->plan.targets && work->judgement.from < glitches->differs_to; o++) {
    const si_fit_target *target = &work->fit->targets[o];
    if (due || target->error_power > SI_RAISED * target->sums.variance + NOTABLE * target->power)
      si_add_step(&work->agenda, compare, glitches, o);
  }
}

bool si_glitches_choose(si_glitches *glitches) {
  si_workspace *work = glitches->work;
  if (!repairs(glitches) && glitches->evidence >= HARMFUL && glitches->noisier)
    glitches->evidence = SETTLED;
  if (!work->job->params->robust)
    glitches->evidence = -SETTLED;
  if (glitches->evidence != (repairs(glitches) ? -SETTLED : SETTLED))
    return false;
  work->inputs = repairs(glitches) ? work->recorded : glitches->repaired;
  return true;
}
