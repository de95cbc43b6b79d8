/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The engine for one linear model: a stream, and under the default weight its supervisor. */
#include "engine/engine.h"
#include "refit/supervisor.h"

#include <string.h>

typedef struct {
  const si_job *job;
  si_stream stream;
  si_supervisor supervisor; /* placed only if the parameters are robust */
} single;

static bool is_supervised(const single *self) {
  return self->job->params->robust;
}

static void *place(const si_job *job, si_arena *arena) {
  single *engine = si_arena_take(arena, 1, sizeof(single));
  single counted = {0}, *self = engine ? engine : &counted;
  self->job = job;
  si_stream_place(&self->stream, job->params->prune, job->shape, job->params, job->kernels, arena);
  if (is_supervised(self))
    si_supervisor_place(&self->supervisor, &self->stream, arena);
  return engine;
}

static void reset(void *engine) {
  single *self = engine;
  const sysident_model *model = &self->job->start;
  const si_start start = {model->coefficients, model->std_errors, model->noise, model->covariance};
  si_stream_reset(&self->stream, &start);
  if (is_supervised(self))
    si_supervisor_reset(&self->supervisor, &start);
}

static void settle(void *engine) {
  single *self = engine;
  si_stream_settle(&self->stream);
}

static void interrupt(void *engine) {
  single *self = engine;
  if (self->job->history->depth > 0)
    self->stream.unbroken = 0;
}

static void process(void *engine, si_block block, bool learn, double *errors, int *modes) {
  single *self = engine;
  si_stream_process(&self->stream, block, learn, errors);
  for (unsigned k = 0; k < block.count; k++)
    modes[k] = 0;
}

/* Frames; 0 for all of them. */
static double memory_in_effect(const single *self) {
  const si_rls *rls = &self->stream.estimator.rls;
  const double lambda = si_rls_forgetting(rls)->lambda;
  if (lambda < 1)
    return 1 / (1 - lambda);
  return rls->params->tunes_memory && !self->supervisor.from_origin
             ? rls->memory.span + rls->innovations.count
             : 0;
}

static void read_model(void *engine, si_model_buffers *model) {
  single *self = engine;
  model->modes = 1;
  model->memory = memory_in_effect(self);
  si_estimator_read(&self->stream.estimator,
                    &(si_estimate){model->coefficients, model->std_errors, model->noise,
                                   model->covariance, model->residual_white, model->undetermined});
  if (!memchr(model->undetermined, true, self->job->shape->terms))
    model->undetermined = NULL;
}

static double gain(const void *engine) {
  return ((const single *)engine)->stream.estimator.rls.noise.step;
}

static void count(const void *engine, sysident_counts *counts) {
  const single *self = engine;
  counts->updates = self->stream.estimator.rls.updates + self->stream.held.count;
  counts->outliers = si_rls_outliers(&self->stream.estimator.rls);
  counts->changes = self->supervisor.changes;
}

static void archive_state(void *engine, si_archive *archive) {
  single *self = engine;
  si_estimator_archive(&self->stream.estimator, archive);
  si_archive_count(archive, &self->stream.unbroken, SI_BLOCK);
  if (is_supervised(self))
    si_supervisor_archive(&self->supervisor, archive);
}

const si_engine_class si_single_engine = {.place = place,
                                          .reset = reset,
                                          .settle = settle,
                                          .interrupt = interrupt,
                                          .process = process,
                                          .read = read_model,
                                          .gain = gain,
                                          .count = count,
                                          .archive = archive_state};
