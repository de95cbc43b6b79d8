/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "prune/pruner.h"

#include "prune/cusum.h"
#include "prune/schedule.h"
#include "prune/selection.h"
#include "prune/subset.h"
#include "rls/update.h"

#include <float.h>
#include <string.h>

/* The first selection waits for this many frames that show the noise. */
#define FEWEST_NOISE_FRAMES 8.0
/* The errors count as raised at this many times their usual variance. */
#define RAISED_VARIANCE 1.5
/* Frames over which the shrinkage is averaged. */
#define SHRINKAGE_FRAMES 64.0

typedef struct {
  si_support support;
  si_subset subset;
  si_cusum cusum;
  bool running; /* the subset: false before the first selection, and while every term is kept */
} target_state;

typedef struct {
  const si_shape *shape;
  const si_rls *dense;
  const si_kernels *kernels;
  si_equations equations;
  si_selector selector;
  unsigned parts;
  target_state *targets; /* [m]; a complex signal has only its first part's */
  double *coefficients;  /* [m][padded] */
  double *variances;     /* [m] */
  double *errors;        /* [m]: the dense model's, for the frame in hand */
  si_schedule schedule;
  double trust; /* the discount on the frames before the last selection */
  bool alarmed;
  double shrinkage;     /* the recent mean of 1 / (1 + x'Px) */
  double shrinkage_sum; /* since the last epoch update, */
  double frames;        /* over this many */
  unsigned jumps;       /* of the dense recursion, when it was last seen */
} si_pruner;

static void *place(const si_rls *rls, si_arena *arena) {
  const si_shape *shape = rls->shape;
  const si_kernels *kernels = rls->kernels;
  si_pruner *pruner = si_arena_take(arena, 1, sizeof(si_pruner));
  si_pruner placed = {.shape = shape, .dense = rls, .kernels = kernels, .parts = si_parts(shape)};
  si_equations_place(&placed.equations, shape, kernels, arena);
  si_selector_place(&placed.selector, shape, kernels, arena);
  placed.coefficients =
      si_arena_take(arena, (size_t)shape->targets * shape->padded, sizeof(double));
  placed.variances = si_arena_take(arena, shape->targets, sizeof(double));
  placed.errors = si_arena_take(arena, shape->targets, sizeof(double));
  placed.targets = si_arena_take(arena, shape->targets, sizeof(target_state));
  for (unsigned o = 0; o < shape->targets; o += placed.parts) {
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

static double lambda_of(const si_pruner *pruner) {
  return si_rls_forgetting(pruner->dense)->lambda;
}

static bool is_pruned(const target_state *target) {
  return target->running && target->cusum.passed;
}

/* Brings one signal's rows of H up to date. Its zeros must be in place already. */
static void publish(si_pruner *pruner, size_t target, const double *dense) {
  const size_t padded = pruner->shape->padded;
  double *h = pruner->coefficients + target * padded;
  if (is_pruned(&pruner->targets[target]))
    si_subset_scatter(&pruner->targets[target].subset, h);
  else
    memcpy(h, dense + target * padded, pruner->parts * padded * sizeof(double));
}

static void publish_afresh(si_pruner *pruner, const double *dense) {
  const size_t targets = pruner->shape->targets;
  memset(pruner->coefficients, 0, targets * pruner->shape->padded * sizeof(double));
  for (size_t o = 0; o < targets; o += pruner->parts)
    publish(pruner, o, dense);
}

static void reset(void *self, const si_rls *rls) {
  si_pruner *pruner = self;
  pruner->jumps = rls->jumps;
  si_equations_reset(&pruner->equations);
  for (unsigned o = 0; o < pruner->shape->targets; o += pruner->parts) {
    target_state *target = &pruner->targets[o];
    si_support_reset(&target->support, pruner->shape);
    target->cusum = (si_cusum){0};
    target->running = false;
  }
  pruner->schedule = (si_schedule){0};
  pruner->trust = pruner->shrinkage = pruner->shrinkage_sum = pruner->frames = 0;
  pruner->alarmed = false;
  publish_afresh(pruner, rls->coefficients);
}

static void follow_jump(si_pruner *pruner, const si_rls *rls) {
  if (pruner->jumps != rls->jumps)
    reset(pruner, rls);
}

static void archive_target(si_pruner *pruner, unsigned o, si_archive *archive) {
  target_state *target = &pruner->targets[o];
  si_support_archive(&target->support, pruner->shape, archive);
  si_cusum_archive(&target->cusum, archive);
  si_archive_flag(archive, &target->running);
  if (target->running)
    si_subset_archive(&target->subset, o, archive);
}

static void archive_state(void *self, const si_rls *rls, si_archive *archive) {
  si_pruner *pruner = self;
  si_equations_archive(&pruner->equations, archive);
  for (unsigned o = 0; o < pruner->shape->targets; o += pruner->parts)
    archive_target(pruner, o, archive);
  SI_ARCHIVE_STRUCT(archive, &pruner->schedule);
  si_archive_real(archive, &pruner->trust);
  si_archive_flag(archive, &pruner->alarmed);
  si_archive_real(archive, &pruner->shrinkage);
  si_archive_real(archive, &pruner->shrinkage_sum);
  si_archive_real(archive, &pruner->frames);
  publish_afresh(pruner, rls->coefficients);
}

static const double *coefficients(const void *self, const si_rls *rls) {
  const si_pruner *pruner = self;
  (void)rls;
  return pruner->coefficients;
}

/* The dense estimator takes its errors to be 1 + x'Px times the noise. Where forgetting is what
 * keeps x'Px up, they are only 1 + ln(1 + x'Px) / 2 times, so a memory not far above n makes it
 * understate the noise. Its own standard errors bear that, and a small fit's do not. */
static double noise_correction(const si_pruner *pruner) {
  const double steady = si_greater(pow(lambda_of(pruner), si_unknowns(pruner->shape)), DBL_EPSILON);
  const double shrinkage = si_greater(pruner->shrinkage, steady);
  return 1 / (shrinkage * (1 - log(shrinkage) / 2));
}

static void read_estimate(void *self, si_rls *rls, const si_estimate *estimate) {
  si_pruner *pruner = self;
  const si_shape *shape = pruner->shape;
  si_rls_read(rls, estimate);
  for (size_t o = 0; o < shape->targets; o++) {
    target_state *target = &pruner->targets[o - o % pruner->parts];
    if (!is_pruned(target))
      continue;
    const double factor =
        si_noise_estimate_of(&rls->noise, rls->params, &rls->innovations, o).factor;
    si_export_coefficients(shape, pruner->coefficients + o * shape->padded, o,
                           estimate->coefficients + o * shape->terms);
    si_subset_std_errors(&target->subset, factor * rls->p.decay * noise_correction(pruner),
                         estimate->std_errors + o * shape->terms);
  }
}

/* Between selections */

/* Returns the frame's measurement variance in the unit of the true P. */
static double note_frame(si_pruner *pruner, const si_innovations *innovations, size_t frame) {
  pruner->shrinkage_sum +=
      innovations->variance[frame] / (innovations->variance[frame] + innovations->leverage[frame]);
  return innovations->variance[frame] / innovations->decay[frame];
}

/* eta gives a huge weight to a frame that a model happens to fit, and the pruned model must not be
 * made to fit the dense one's noise. So under eta the weights follow the pruned model's errors,
 * which the block kernel does not have. */
static bool weighs_own_errors(const si_rls *rls) {
  return rls->params->eta > 0;
}

static bool takes_tile(const si_rls *rls, si_block tile) {
  return !weighs_own_errors(rls) && si_rls_takes_tile(rls, tile);
}

static double error_energy(const si_pruner *pruner, const double *errors, unsigned count) {
  double energy = 0;
  for (size_t part = 0; part < pruner->parts; part++)
    energy += pruner->kernels->energy(errors + part * SI_ERROR_STRIDE, count);
  return energy;
}

static unsigned learn_tiles(void *self, si_rls *rls, si_block block, double *errors) {
  si_pruner *pruner = self;
  const si_innovations *innovations = &rls->innovations;
  block.count = si_dense_learner.learn_tiles(NULL, rls, block, errors);
  const size_t first = innovations->count - block.count;
  double variances[SI_BLOCK];
  for (size_t k = 0; k < block.count; k++)
    variances[k] = note_frame(pruner, innovations, first + k);
  for (size_t o = 0; o < pruner->shape->targets; o += pruner->parts) {
    target_state *target = &pruner->targets[o];
    if (target->running) {
      double *reported = errors + o * SI_ERROR_STRIDE;
      double trial[2 * SI_ERROR_STRIDE] = {0};
      double *own = target->cusum.passed ? reported : trial;
      target->cusum.dense_error += error_energy(pruner, reported, block.count);
      target->running =
          si_subset_learn_block(&target->subset, block, variances, lambda_of(pruner), own);
      target->cusum.pruned_error += error_energy(pruner, own, block.count);
      for (size_t part = o; part < o + pruner->parts; part++)
        target->cusum.output +=
            pruner->kernels->energy(block.base + pruner->shape->target_at[part], block.count);
    }
    publish(pruner, o, rls->coefficients);
  }
  pruner->frames += block.count;
  return block.count;
}

static void learn_row(void *self, si_rls *rls, const double *x, const double *y,
                      const double *errors) {
  si_pruner *pruner = self;
  double *dense_errors = pruner->errors;
  rls->kernels->row_errors(rls->shape, rls->coefficients, x, y, dense_errors);
  const double decay = rls->p.decay;
  si_rls_learn_row(rls, x, y, dense_errors, weighs_own_errors(rls) ? errors : dense_errors);
  follow_jump(pruner, rls);
  /* An outlier that data selection let in takes none of the memory, so it is no fresh evidence. */
  const bool counts = rls->p.decay != decay || lambda_of(pruner) == 1;
  const double variance =
      counts ? note_frame(pruner, &rls->innovations, rls->innovations.count - 1) : 0;
  for (size_t o = 0; o < pruner->shape->targets; o += pruner->parts) {
    target_state *target = &pruner->targets[o];
    if (target->running && counts) {
      double own[2] = {0};
      target->running =
          si_subset_learn_row(&target->subset, x, y + o, variance, lambda_of(pruner), own);
      target->cusum.pruned_error += si_squared_norm(own, 1, pruner->parts);
      target->cusum.dense_error += si_squared_norm(dense_errors + o, 1, pruner->parts);
      target->cusum.output += si_squared_norm(y + o, 1, pruner->parts);
    }
    publish(pruner, o, rls->coefficients);
  }
  pruner->frames += counts;
}

static void preview(void *self, bool first, const double *x, const double *y, double variance,
                    double *errors) {
  si_pruner *pruner = self;
  for (size_t o = 0; o < pruner->shape->targets; o += pruner->parts)
    if (is_pruned(&pruner->targets[o]))
      si_subset_preview(&pruner->targets[o].subset, first, x, y + o, variance, lambda_of(pruner),
                        &errors[o]);
}

/* Epoch updates */

/* Returns false if the system has changed. */
static bool reselect_target(si_pruner *pruner, const si_noise *noise, unsigned o) {
  target_state *target = &pruner->targets[o];
  si_selector *selector = &pruner->selector;
  /* gamma-bar picks frames by the pruned model's errors. That holds the kept terms in check, which
   * the dense variance counts on, and leaves the others free. */
  const double freedom =
      pruner->dense->params->gamma_bar != 0
          ? 1 / si_noise_estimate_of(noise, pruner->dense->params, NULL, o).inflation
          : 1;
  target->running = si_select(selector, &pruner->equations, o, freedom, &target->support) <
                    si_unknowns(pruner->shape);
  const bool steady = si_fit_support(selector, &pruner->equations, o, &target->support);
  if (target->running)
    si_subset_load(&target->subset, &selector->sweep, o);
  return steady;
}

static void reselect(si_pruner *pruner, si_covariance *p, const si_noise *noise,
                     const double *dense) {
  si_schedule *schedule = &pruner->schedule;
  si_sweep *sweep = &pruner->selector.sweep;
  const si_dense_fit fit = {
      .coefficients = dense,
      .variances = pruner->variances,
      .retention = pow(lambda_of(pruner), schedule->age - schedule->selected_at),
      .trust = pruner->trust,
  };
  sweep->sweeps = 0;
  si_covariance_copy(p, &sweep->stored);
  const bool invertible = si_equations_gather(&pruner->equations, sweep, &fit);
  bool steady = true;
  for (unsigned o = 0; o < pruner->shape->targets; o += pruner->parts) {
    if (invertible)
      steady &= reselect_target(pruner, noise, o);
    else
      pruner->targets[o].running = false;
  }
  si_schedule_charge(schedule, pruner->shape->terms, sweep->sweeps);
  pruner->trust = !invertible ? 0 : steady ? 1 : SI_TRUST_AFTER_CHANGE;
  pruner->alarmed = !steady;
}

static si_concern concern(const si_pruner *pruner) {
  if (pruner->alarmed)
    return SI_ALARMED;
  for (size_t o = 0; o < pruner->shape->targets; o += pruner->parts)
    if (pruner->variances[o] > RAISED_VARIANCE * pruner->equations.target[o].long_variance)
      return SI_WARY;
  return SI_CALM;
}

static unsigned epoch(const si_rls *rls) {
  return si_min(si_rls_epoch(rls),
                si_schedule_longest_epoch(rls->shape->terms, si_rls_forgetting(rls)->memory));
}

/* Anti-windup holds the coefficients at the pruned model's: the dense one's noise would pass for a
 * tap. */
static double end_dense_epoch(si_pruner *pruner, si_rls *rls) {
  const double discount = si_rls_end_epoch(rls, pruner->coefficients);
  follow_jump(pruner, rls);
  return discount;
}

/* A complex signal's parts have one covariance, so they share the mean of their noise. */
static void share_variance(si_pruner *pruner, unsigned first, double unit) {
  const si_rls *rls = pruner->dense;
  double factor = 0;
  for (unsigned o = first; o < first + pruner->parts; o++)
    factor += si_noise_estimate_of(&rls->noise, rls->params, NULL, o).factor / pruner->parts;
  for (unsigned o = first; o < first + pruner->parts; o++)
    pruner->variances[o] = unit * factor;
}

static void end_epoch(void *self, si_rls *rls) {
  si_pruner *pruner = self;
  const double discount = end_dense_epoch(pruner, rls);
  si_covariance *p = &rls->p;
  const si_noise *noise = &rls->noise;
  const double *dense = rls->coefficients;
  const si_params *params = rls->params;
  pruner->trust *= discount;
  pruner->shrinkage = (SHRINKAGE_FRAMES * pruner->shrinkage + pruner->shrinkage_sum) /
                      (SHRINKAGE_FRAMES + pruner->frames);
  const double unit = p->decay * noise_correction(pruner);
  for (unsigned o = 0; o < pruner->shape->targets; o += pruner->parts) {
    target_state *target = &pruner->targets[o];
    share_variance(pruner, o, unit);
    if (!target->running)
      continue;
    si_subset_discount(&target->subset, discount);
    pruner->alarmed |=
        si_cusum_judge(&target->cusum, pruner->parts * pruner->frames, params->gamma_bar != 0);
  }
  pruner->schedule.age += pruner->frames;
  pruner->shrinkage_sum = pruner->frames = 0;
  /* A shorter memory than that cannot tell a term from noise either. */
  if (noise->age >= FEWEST_NOISE_FRAMES && si_rls_forgetting(rls)->memory >= FEWEST_NOISE_FRAMES &&
      si_schedule_is_due(&pruner->schedule, pruner->shape->terms, lambda_of(pruner),
                         concern(pruner)))
    reselect(pruner, p, noise, dense);
  publish_afresh(pruner, dense);
}

const si_learner si_pruned_learner = {.place = place,
                                      .reset = reset,
                                      .archive = archive_state,
                                      .coefficients = coefficients,
                                      .epoch = epoch,
                                      .takes_tile = takes_tile,
                                      .learn_tiles = learn_tiles,
                                      .learn_row = learn_row,
                                      .preview = preview,
                                      .end_epoch = end_epoch,
                                      .read = read_estimate};
