/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The engine for a model that jumps between linear modes: y = H_k x, with k a Markov chain (Chen,
 * Bako and Lecoeuche, IFAC 2011, Table 1). Each frame is classified by a selection rule, and only
 * the mode that it picks learns from it.
 *
 * A frame's error is that of the mode that it is given to, with the coefficients from before the
 * frame. So the choice of mode has seen the frame's targets, and the coefficients have not.
 *
 * Departure: transitions are counted by source. Equation 25 as printed gives the reversed chain. */
#include "engine/engine.h"
#include "jmls/likelihood.h"
#include "jmls/relative-error.h"

#include <math.h>

/* A stored occupancy and its transitions count as this many frames. */
#define STORED_FRAMES 4000.0

typedef struct {
  const si_job *job;
  si_params params; /* of the estimators */
  si_modes modes;
  union {
    si_likelihood likelihood;
    si_relative_error relative_error;
  };
  double *x, *y; /* the present frame */
  double *drawn; /* [target][regressor]: a random start */
  si_decision latest;
  uint64_t outliers;
} switching;

static bool by_likelihood(const switching *self) {
  return self->job->switching.selection == SYSIDENT_SELECTION_LIKELIHOOD;
}

/* A fixed memory writes no slopes, and old ones must not pass for those of later frames. */
static void clear_slopes(si_rls *rls) {
  const size_t targets = rls->shape->targets;
  memset(rls->innovations.slopes, 0, targets * SI_ERROR_STRIDE * sizeof(double));
  for (size_t a = 0; a < targets; a++)
    memset(rls->noise.targets[a].slopes, 0, sizeof rls->noise.targets[a].slopes);
}

/* Takes the job's parameters, which may change between calls. With neither lambda nor eta given, a
 * lone mode chooses its memory as rlsident does, and so follows a drift. Among several, a short
 * memory would lose what tells them apart. */
static void take_params(switching *self, unsigned modes) {
  si_params *params = &self->params;
  const bool tuned = params->tunes_memory;
  *params = *self->job->params;
  params->tunes_memory = by_likelihood(self) && modes <= 1 && self->job->switching.modes <= 1 &&
                         si_params_weigh_by_noise(params) &&
                         params->forgetting.lambda == 1 - 1 / params->default_memory;
  for (unsigned index = 0; index < self->modes.capacity && tuned && !params->tunes_memory; index++)
    clear_slopes(&self->modes.estimators[index].rls);
}

static unsigned live_count(const switching *self) {
  return by_likelihood(self) ? self->likelihood.filter.mixture.count : self->modes.capacity;
}

static void *place(const si_job *job, si_arena *arena) {
  const si_shape *shape = job->shape;
  const uint64_t capacity = si_most_modes(&job->switching, &job->start);
  switching *engine = si_arena_take(arena, 1, sizeof(switching));
  switching counted = {0}, *self = engine ? engine : &counted;
  self->job = job;
  self->params = *job->params;
  self->modes.shape = shape;
  self->modes.capacity = capacity;
  self->modes.estimators = si_arena_take(arena, capacity, sizeof(si_estimator));
  self->modes.errors = si_arena_take(arena, capacity * shape->targets, sizeof(double));
  for (unsigned index = 0; index < capacity; index++)
    si_estimator_place(engine ? &self->modes.estimators[index] : &(si_estimator){0},
                       job->params->prune, shape, &self->params, job->kernels, arena);
  self->x = si_arena_take(arena, shape->padded, sizeof(double));
  self->y = si_arena_take(arena, shape->targets, sizeof(double));
  self->drawn = si_arena_take(arena, (uint64_t)shape->targets * shape->terms, sizeof(double));
  if (by_likelihood(self))
    si_likelihood_place(&self->likelihood, &self->modes, job, arena);
  else
    si_relative_error_place(&self->relative_error, shape, arena);
  return engine;
}

static const double *part(const double *values, size_t index, size_t length) {
  return values ? values + index * length : NULL;
}

static void reset_estimators(switching *self) {
  const sysident_model *model = &self->job->start;
  const size_t m = self->job->shape->targets, n = self->job->shape->terms, each = m * n;
  si_random random = {self->job->switching.seed};
  for (unsigned index = 0; index < self->modes.capacity; index++) {
    si_start start = {0};
    if (index < model->modes) {
      start =
          (si_start){part(model->coefficients, index, each), part(model->std_errors, index, each),
                     part(model->noise, index, m), part(model->covariance, index, n * n)};
    } else if (!by_likelihood(self)) {
      for (size_t i = 0; i < each; i++)
        self->drawn[i] = si_random_normal(&random);
      start.coefficients = self->drawn;
    }
    si_estimator_reset(&self->modes.estimators[index], &start);
    self->modes.estimators[index].clock = 0;
  }
}

static double as_share(double value) {
  return fmin(fmax(value, 0), 1);
}

static void reset_counts(si_label_counts *counts, const sysident_model *start) {
  *counts = (si_label_counts){0};
  for (size_t from = 0; from < start->modes && (start->occupancy || start->transition); from++) {
    counts->frames[from] =
        STORED_FRAMES * (start->occupancy ? as_share(start->occupancy[from]) : 1.0 / start->modes);
    for (size_t to = 0; to < start->modes && start->transition; to++)
      counts->jumps[from][to] =
          counts->frames[from] * as_share(start->transition[from * start->modes + to]);
  }
}

static void reset(void *engine) {
  switching *self = engine;
  take_params(self, self->job->start.modes);
  reset_estimators(self);
  reset_counts(&self->modes.counts, &self->job->start);
  self->latest = (si_decision){.label = SI_OUTLIER};
  if (by_likelihood(self)) {
    si_likelihood_reset(&self->likelihood, &self->modes, &self->job->start);
    self->latest.mode = self->likelihood.filter.mixture.modes[0].index;
  } else {
    si_relative_error_reset(&self->relative_error, &self->modes);
  }
}

static void interrupt(void *engine) {
  switching *self = engine;
  if (!by_likelihood(self))
    self->relative_error.previous = SI_OUTLIER;
}

/* A frame that is not whole cannot be classified, and stays with the last mode. */
static si_decision classify(switching *self, bool whole) {
  if (whole)
    return by_likelihood(self)
               ? si_forward_filter_step(&self->likelihood.filter, self->x, self->y)
               : si_relative_error_classify(&self->relative_error, self->x, self->y);
  interrupt(self);
  si_modes_predict(&self->modes, self->latest.mode, self->x, self->y);
  return (si_decision){.label = (int)self->latest.mode, .mode = self->latest.mode};
}

static void learn(switching *self, si_decision decision) {
  if (!by_likelihood(self)) {
    si_relative_error_learn(&self->relative_error, self->x, self->y, decision);
    return;
  }
  const unsigned before = live_count(self);
  self->latest = si_likelihood_learn(&self->likelihood, self->x, self->y, decision);
  if (live_count(self) != before)
    take_params(self, live_count(self));
}

static void process(void *engine, si_block block, bool whole, double *errors, int *labels) {
  switching *self = engine;
  const si_job *job = self->job;
  take_params(self, live_count(self));
  for (size_t frame = 0; frame < block.count; frame++) {
    job->kernels->gather(job->shape, block.base + frame, self->x, self->y);
    const si_decision decision = self->latest = classify(self, whole);
    const double *own = si_modes_errors(&self->modes, decision.mode);
    for (size_t a = 0; a < job->shape->targets; a++)
      errors[a * SI_ERROR_STRIDE + frame] = own[a];
    labels[frame] = decision.label;
    self->outliers += decision.label == SI_OUTLIER;
    if (!whole || !job->params->adapt)
      continue;
    learn(self, decision);
  }
}

/* Scales counts to a sum of 1. Without any, all the weight goes to `fallback`. */
static void to_shares(const double *counts, unsigned length, unsigned fallback, double *shares) {
  double total = 0;
  for (unsigned k = 0; k < length; k++)
    total += shares[k] = fmax(counts[k], 0);
  for (unsigned k = 0; k < length; k++)
    shares[k] = total > 0 ? shares[k] / total : k == fallback;
}

/* One bit for each index that a mode holds. */
static uint32_t live_indices(const switching *self) {
  return by_likelihood(self) ? si_mixture_indices(&self->likelihood.filter.mixture, false)
                             : UINT32_MAX;
}

static void read_model(void *engine, si_model_buffers *model) {
  switching *self = engine;
  const size_t m = self->job->shape->targets, n = self->job->shape->terms, each = m * n;
  const uint32_t live = live_indices(self);
  const size_t count = model->modes =
      self->job->switching.modes ? self->modes.capacity : 32 - (unsigned)__builtin_clz(live);
  take_params(self, live_count(self));
  model->mode = self->latest.label;
  to_shares(self->modes.counts.frames, count, self->latest.mode, model->occupancy);
  for (size_t index = 0; index < count; index++) {
    double *coefficients = model->coefficients + index * each, *noise = model->noise + index * m;
    double *std_errors = model->std_errors + index * each;
    double *covariance = model->covariance ? model->covariance + index * n * n : NULL;
    to_shares(self->modes.counts.jumps[index], count, index, model->transition + index * count);
    if (live >> index & 1) {
      si_estimator_read(&self->modes.estimators[index],
                        &(si_estimate){coefficients, std_errors, noise, covariance, NULL, NULL});
      if (by_likelihood(self))
        si_likelihood_complete_noise(&self->likelihood, (int)index, noise);
    } else {
      memset(coefficients, 0, each * sizeof(double));
      memset(std_errors, 0, each * sizeof(double));
      memset(noise, 0, m * sizeof(double));
      if (covariance)
        memset(covariance, 0, n * n * sizeof(double));
    }
  }
}

static void count(const void *engine, sysident_counts *counts) {
  const switching *self = engine;
  counts->updates = self->modes.updates;
  counts->outliers = self->outliers;
}

/* An estimator without a mode is reset when it gets one, which its clock and count outlast. */
static void archive_estimators(switching *self, si_archive *archive) {
  const uint32_t live = live_indices(self);
  for (unsigned index = 0; index < self->modes.capacity; index++) {
    si_estimator *estimator = &self->modes.estimators[index];
    if (live >> index & 1) {
      si_estimator_archive(estimator, archive);
    } else {
      si_archive_count(archive, &estimator->clock, SI_BLOCK - 1);
      si_archive_bits(archive, &estimator->rls.updates);
    }
  }
}

static void archive_latest(switching *self, si_archive *archive) {
  bool outlier = self->latest.label == SI_OUTLIER;
  si_archive_flag(archive, &outlier);
  si_archive_count(archive, &self->latest.mode, self->modes.capacity - 1);
  archive->failed |= !(live_indices(self) >> self->latest.mode & 1);
  self->latest.label = outlier ? SI_OUTLIER : (int)self->latest.mode;
}

static void archive_state(void *engine, si_archive *archive) {
  switching *self = engine;
  si_archive_expect(archive, self->modes.capacity);
  if (by_likelihood(self))
    si_likelihood_archive(&self->likelihood, archive);
  else
    si_relative_error_archive(&self->relative_error, archive);
  si_label_counts_archive(&self->modes.counts, self->modes.capacity, archive);
  take_params(self, live_count(self));
  archive_estimators(self, archive);
  archive_latest(self, archive);
  si_archive_bits(archive, &self->modes.updates);
  si_archive_bits(archive, &self->outliers);
}

const si_engine_class si_switching_engine = {.place = place,
                                             .reset = reset,
                                             .interrupt = interrupt,
                                             .process = process,
                                             .read = read_model,
                                             .count = count,
                                             .archive = archive_state};
