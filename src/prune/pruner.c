/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "prune/pruner.h"

#include "prune/contest.h"
#include "prune/schedule.h"
#include "prune/selection.h"
#include "prune/subset.h"

#include <float.h>
#include <string.h>

/* The first review waits for this many frames that show the noise. */
#define FEWEST_NOISE_FRAMES 8.0
/* The errors count as raised at this many times their usual variance. */
#define RAISED_VARIANCE 1.5
/* Frames over which the shrinkage is averaged. */
#define SHRINKAGE_FRAMES 64.0

typedef struct {
  si_support support;
  si_subset subset;
  si_contest contest;
  bool running; /* the subset: false before the first review, and while every term is kept */
} target_state;

struct si_pruner {
  const si_shape *shape;
  const si_params *params;
  const si_kernels *kernels;
  si_evidence evidence;
  si_selector selector;
  target_state *targets; /* [m] */
  double *coefficients;  /* [m][padded] */
  double *variances;     /* [m] */
  double *diagonal;      /* [n] */
  si_schedule schedule;
  double trust; /* the discount on the frames before the last review */
  bool alarmed;
  double shrinkage;     /* the recent mean of 1 / (1 + x'Px) */
  double shrinkage_sum; /* since the last housekeeping, */
  double frames;        /* over this many */
};

si_pruner *si_pruner_place(const si_shape *shape, const si_params *params,
                           const si_kernels *kernels, si_arena *arena) {
  si_pruner *pruner = si_arena_take(arena, 1, sizeof(si_pruner));
  si_pruner placed = {.shape = shape, .params = params, .kernels = kernels};
  si_evidence_place(&placed.evidence, shape, kernels, arena);
  si_selector_place(&placed.selector, shape, kernels, arena);
  placed.coefficients =
      si_arena_take(arena, (size_t)shape->targets * shape->padded, sizeof(double));
  placed.variances = si_arena_take(arena, shape->targets, sizeof(double));
  placed.diagonal = si_arena_take(arena, shape->terms, sizeof(double));
  placed.targets = si_arena_take(arena, shape->targets, sizeof(target_state));
  for (unsigned o = 0; o < shape->targets; o++) {
    target_state target = {0};
    si_support_place(&target.support, shape, arena);
    si_subset_place(&target.subset, shape, kernels, arena);
    if (pruner)
      placed.targets[o] = target;
  }
  if (pruner)
    *pruner = placed;
  return pruner;
}

static bool is_pruned(const target_state *target) {
  return target->running && target->contest.passed;
}

/* Brings one row of H up to date. Its zeros must be in place already. */
static void publish(si_pruner *pruner, size_t target, const double *dense) {
  const size_t padded = pruner->shape->padded;
  double *h = pruner->coefficients + target * padded;
  if (is_pruned(&pruner->targets[target]))
    si_subset_scatter(&pruner->targets[target].subset, h);
  else
    memcpy(h, dense + target * padded, padded * sizeof(double));
}

static void publish_afresh(si_pruner *pruner, const double *dense) {
  const size_t targets = pruner->shape->targets;
  memset(pruner->coefficients, 0, targets * pruner->shape->padded * sizeof(double));
  for (size_t o = 0; o < targets; o++)
    publish(pruner, o, dense);
}

void si_pruner_reset(si_pruner *pruner, const double *dense) {
  si_evidence_reset(&pruner->evidence);
  for (unsigned o = 0; o < pruner->shape->targets; o++) {
    target_state *target = &pruner->targets[o];
    si_support_reset(&target->support, pruner->shape);
    target->contest = (si_contest){0};
    target->running = false;
  }
  pruner->schedule = (si_schedule){0};
  pruner->trust = pruner->shrinkage = pruner->shrinkage_sum = pruner->frames = 0;
  pruner->alarmed = false;
  publish_afresh(pruner, dense);
}

const double *si_pruner_coefficients(const si_pruner *pruner) {
  return pruner->coefficients;
}

void si_pruner_departures(const si_pruner *pruner, const double *dense, size_t term,
                          double *departures) {
  for (size_t o = 0, at = term; o < pruner->shape->targets; o++, at += pruner->shape->padded)
    departures[o] = is_pruned(&pruner->targets[o]) ? pruner->coefficients[at] - dense[at] : 0;
}

/* The dense estimator takes its errors to be 1 + x'Px times the noise. Where forgetting is what
 * keeps x'Px up, they are only 1 + ln(1 + x'Px) / 2 times, so a memory not far above n makes it
 * understate the noise. Its own standard errors bear that, and a small fit's do not. */
static double noise_correction(const si_pruner *pruner) {
  const double steady = si_greater(pow(pruner->params->lambda, pruner->shape->terms), DBL_EPSILON);
  const double shrinkage = si_greater(pruner->shrinkage, steady);
  return 1 / (shrinkage * (1 - log(shrinkage) / 2));
}

const double *si_pruner_variances(si_pruner *pruner, size_t target, const si_covariance *p,
                                  const double *dense) {
  if (!is_pruned(&pruner->targets[target]))
    return dense;
  si_subset_variances(&pruner->targets[target].subset, p->decay * noise_correction(pruner),
                      pruner->diagonal);
  return pruner->diagonal;
}

/* Between reviews */

/* Returns the frame's cost in the unit of the true P. */
static double note_frame(si_pruner *pruner, const si_innovations *innovations, size_t frame) {
  pruner->shrinkage_sum +=
      innovations->cost[frame] / (innovations->cost[frame] + innovations->spread[frame]);
  return innovations->cost[frame] / innovations->decay[frame];
}

void si_pruner_learn_block(si_pruner *pruner, si_block block, const si_innovations *innovations,
                           const double *dense, double *errors) {
  const si_kernels *kernels = pruner->kernels;
  const size_t first = innovations->count - block.count;
  double costs[SI_BLOCK];
  for (size_t k = 0; k < block.count; k++)
    costs[k] = note_frame(pruner, innovations, first + k);
  for (size_t o = 0; o < pruner->shape->targets; o++) {
    target_state *target = &pruner->targets[o];
    if (target->running) {
      double *reported = errors + o * SI_ERROR_STRIDE;
      double trial[SI_ERROR_STRIDE] = {0};
      double *own = target->contest.passed ? reported : trial;
      target->contest.dense_error += kernels->energy(reported, block.count);
      target->running =
          si_subset_learn_block(&target->subset, block, costs, pruner->params->lambda, own);
      target->contest.pruned_error += kernels->energy(own, block.count);
      target->contest.output +=
          kernels->energy(block.base + pruner->shape->target_at[o], block.count);
    }
    publish(pruner, o, dense);
  }
  pruner->frames += block.count;
}

void si_pruner_learn_row(si_pruner *pruner, const double *x, const double *y,
                         const double *dense_errors, const si_innovations *innovations,
                         const double *dense) {
  const size_t frame = innovations->count - 1;
  const double cost = note_frame(pruner, innovations, frame);
  for (size_t o = 0; o < pruner->shape->targets; o++) {
    target_state *target = &pruner->targets[o];
    if (target->running) {
      double own;
      target->running =
          si_subset_learn_row(&target->subset, x, y[o], cost, pruner->params->lambda, &own);
      target->contest.pruned_error += own * own;
      target->contest.dense_error += dense_errors[o] * dense_errors[o];
      target->contest.output += y[o] * y[o];
    }
    publish(pruner, o, dense);
  }
  pruner->frames++;
}

void si_pruner_preview(si_pruner *pruner, bool first, const double *x, const double *y, double cost,
                       double *errors) {
  for (size_t o = 0; o < pruner->shape->targets; o++)
    if (is_pruned(&pruner->targets[o]))
      si_subset_preview(&pruner->targets[o].subset, first, x, y[o], cost, pruner->params->lambda,
                        &errors[o]);
}

/* Housekeeping */

/* Returns false if the system has changed. */
static bool review_target(si_pruner *pruner, const si_noise *noise, unsigned o) {
  target_state *target = &pruner->targets[o];
  si_selector *selector = &pruner->selector;
  /* gamma-bar picks frames by the pruned model's errors. That holds the kept terms in check, which
   * the dense variance counts on, and leaves the others free. */
  const double freedom = pruner->params->gamma_bar != 0 ? 1 / si_noise_slackness(noise, o) : 1;
  target->running =
      si_select(selector, &pruner->evidence, o, freedom, &target->support) < pruner->shape->terms;
  const bool steady = si_fit_support(selector, &pruner->evidence, o, &target->support);
  if (target->running)
    si_subset_load(&target->subset, &selector->tableau, o);
  return steady;
}

static void review(si_pruner *pruner, si_covariance *p, const si_noise *noise,
                   const double *dense) {
  si_schedule *schedule = &pruner->schedule;
  si_tableau *tableau = &pruner->selector.tableau;
  const si_dense_fit fit = {
      .coefficients = dense,
      .variances = pruner->variances,
      .retention = pow(pruner->params->lambda, schedule->age - schedule->reviewed_at),
      .trust = pruner->trust,
  };
  tableau->sweeps = 0;
  si_covariance_copy(p, &tableau->stored);
  const bool invertible = si_evidence_gather(&pruner->evidence, tableau, &fit);
  bool steady = true;
  for (unsigned o = 0; o < pruner->shape->targets; o++) {
    if (invertible)
      steady &= review_target(pruner, noise, o);
    else
      pruner->targets[o].running = false;
  }
  si_schedule_charge(schedule, pruner->shape->terms, tableau->sweeps);
  pruner->trust = !invertible ? 0 : steady ? 1 : SI_TRUST_AFTER_CHANGE;
  pruner->alarmed = !steady;
}

static si_concern concern(const si_pruner *pruner) {
  if (pruner->alarmed)
    return SI_ALARMED;
  for (size_t o = 0; o < pruner->shape->targets; o++)
    if (pruner->variances[o] > RAISED_VARIANCE * pruner->evidence.target[o].long_variance)
      return SI_WARY;
  return SI_CALM;
}

void si_pruner_keep_house(si_pruner *pruner, si_covariance *p, const si_noise *noise,
                          const double *dense, double discount) {
  const si_params *params = pruner->params;
  pruner->trust *= discount;
  pruner->shrinkage = (SHRINKAGE_FRAMES * pruner->shrinkage + pruner->shrinkage_sum) /
                      (SHRINKAGE_FRAMES + pruner->frames);
  const double unit = p->decay * noise_correction(pruner);
  for (unsigned o = 0; o < pruner->shape->targets; o++) {
    target_state *target = &pruner->targets[o];
    pruner->variances[o] = unit * si_noise_variance_factor(noise, NULL, o);
    if (!target->running)
      continue;
    si_subset_discount(&target->subset, discount);
    pruner->alarmed |= si_contest_judge(&target->contest, pruner->frames, params->gamma_bar != 0);
  }
  pruner->schedule.age += pruner->frames;
  pruner->shrinkage_sum = pruner->frames = 0;
  /* A shorter memory than that cannot tell a term from noise either. */
  if (noise->age >= FEWEST_NOISE_FRAMES && params->memory >= FEWEST_NOISE_FRAMES &&
      si_schedule_is_due(&pruner->schedule, pruner->shape->terms, params->lambda, concern(pruner)))
    review(pruner, p, noise, dense);
  publish_afresh(pruner, dense);
}
