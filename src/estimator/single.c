/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The engine for one linear model. */
#include "engine/engine.h"
#include "estimator/stream.h"

typedef struct {
  const si_job *job;
  si_stream stream;
} single;

static void *place(const si_job *job, si_arena *arena) {
  single *engine = si_arena_take(arena, 1, sizeof(single));
  single placed = {.job = job};
  si_stream_place(&placed.stream, job->shape, job->params, job->kernels, arena);
  if (engine)
    *engine = placed;
  return engine;
}

static void reset(void *engine) {
  single *self = engine;
  const sysident_model *model = &self->job->start;
  si_stream_reset(&self->stream, &(si_start){model->coefficients, model->std_errors, model->noise,
                                             model->covariance});
}

static void settle(void *engine) {
  single *self = engine;
  si_stream_settle(&self->stream);
}

static void process(void *engine, si_block block, bool learn, double *errors, int *modes) {
  single *self = engine;
  si_stream_process(&self->stream, block, learn, errors);
  for (unsigned k = 0; k < block.count; k++)
    modes[k] = 0;
}

static void read_model(void *engine, si_model_buffers *model) {
  single *self = engine;
  model->modes = 1;
  si_estimator_read(&self->stream.estimator, &(si_estimate){model->coefficients, model->std_errors,
                                                            model->noise, model->covariance});
}

static void count(const void *engine, sysident_counts *counts) {
  const single *self = engine;
  counts->updates = self->stream.estimator.rls.updates + self->stream.held.count;
  counts->outliers = si_rls_outliers(&self->stream.estimator.rls);
}

static void archive_state(void *engine, si_archive *archive) {
  single *self = engine;
  si_estimator_archive(&self->stream.estimator, archive);
}

const si_engine_class si_single_engine = {.place = place,
                                          .reset = reset,
                                          .settle = settle,
                                          .process = process,
                                          .read = read_model,
                                          .count = count,
                                          .archive = archive_state};
