/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The engine for long responses: least squares by conjugate gradients, in O(log n) a frame.
 *
 * Frames are filtered by the model in use, and recorded. While the next block goes by, the agenda
 * learns the recorded one, and its model comes into use when that block ends. A reading works on a
 * copy, so it changes nothing. docs/long.md has the method. */
#include "long/coherence.h"
#include "long/filter.h"
#include "long/recorder.h"
#include "long/tracker.h"

#include <string.h>

/* Work is paced to end within its block if each fit takes a quarter more than the most it lately
 * has, as it does when the variances are due. */
#define PACE_MARGIN 1.25
#define PACE_KEPT 0.9
/* What a fit's first block takes, in elements for each bin and response. */
#define FIRST_WORK 1200.0

/* What a report says of a fit, besides its taps. */
typedef struct {
  si_fit_target *targets;
  double lambda;
  uint64_t changes, outliers;
} summary;

typedef struct {
  si_workspace work;
  si_recorder recorder;
  si_tracker tracker;
  si_long_filter filter;
  si_fit reading;
  bool read; /* `reading` has all the frames */
  summary in_use, prepared;
  double *coherence;  /* [target][band] */
  bool pending;       /* a block's work has been started, and its model is not in use yet */
  double work_before; /* the agenda's count at the start of that work */
  double fit_work;    /* that is expected for each of */
  unsigned fits;      /* these */
  uint64_t updates;
} long_engine;

static void *place(const si_job *job, si_arena *arena) {
  long_engine counted;
  long_engine *engine = si_arena_take(arena, 1, sizeof(long_engine));
  long_engine *self = engine ? engine : &counted;
  const si_long_plan *plan = &self->work.plan;
  si_workspace_place(&self->work, job, arena);
  si_recorder_start(&self->recorder, &self->work);
  si_tracker_place(&self->tracker, &self->work, arena);
  si_long_filter_place(&self->filter, plan, job->shape, &self->work.agenda, arena);
  si_fit_place(&self->reading, plan, arena);
  self->in_use.targets = si_arena_take(arena, plan->targets, sizeof(si_fit_target));
  self->prepared.targets = si_arena_take(arena, plan->targets, sizeof(si_fit_target));
  self->coherence = si_arena_take(arena, plan->targets, sizeof(double[SYSIDENT_COHERENCE_BANDS]));
  self->fit_work = FIRST_WORK * (double)(plan->bins * plan->inputs * plan->targets);
  return engine;
}

static void prepare_model(void *context, unsigned unused) {
  long_engine *self = context;
  const si_fit *best = si_tracker_best(&self->tracker);
  (void)unused;
  memcpy(self->prepared.targets, best->targets, self->work.plan.targets * sizeof(si_fit_target));
  self->prepared.lambda = si_tracker_lambda(&self->tracker);
  self->prepared.changes = self->tracker.changes;
  self->prepared.outliers = self->tracker.outliers;
  si_long_filter_prepare(&self->filter, best->taps);
}

static void use_model(long_engine *self) {
  const summary spare = self->in_use;
  si_agenda_finish(&self->work.agenda);
  self->in_use = self->prepared;
  self->prepared = spare;
  self->pending = false;
  si_long_filter_switch(&self->filter);
  si_recorder_guard(&self->recorder, self->tracker.model);
}

static void reset(void *engine) {
  long_engine *self = engine;
  const si_recorder *recorder = &self->recorder;
  const uint64_t whole =
      recorder->whole_from > recorder->count ? recorder->whole_from : recorder->count;
  si_agenda_finish(&self->work.agenda);
  si_add_bands(&self->work);
  si_agenda_finish(&self->work.agenda);
  si_tracker_reset(&self->tracker, recorder->count, whole);
  prepare_model(self, 0);
  use_model(self);
  self->read = false;
}

/* The work in hand must not see a change of the settings. */
static void settle(void *engine) {
  long_engine *self = engine;
  si_agenda_finish(&self->work.agenda);
}

static void interrupt(void *engine) {
  long_engine *self = engine;
  si_long_filter_clear(&self->filter);
  si_recorder_interrupt(&self->recorder);
}

static void end_block(long_engine *self) {
  si_agenda *agenda = &self->work.agenda;
  if (self->pending) {
    use_model(self);
    self->fit_work =
        fmax((agenda->spent - self->work_before) / self->fits, PACE_KEPT * self->fit_work);
  }
  self->work_before = agenda->spent;
  self->pending = true;
  si_recorder_remove_glitches(&self->recorder);
  const uint64_t spike = si_recorder_spike(&self->recorder);
  if (spike)
    si_tracker_doubt(&self->tracker, spike);
  self->fits = si_tracker_learn(&self->tracker, self->recorder.count);
  si_add_step(agenda, prepare_model, self, 0);
}

static void learn(long_engine *self, si_block frames, bool whole) {
  const size_t block = self->work.plan.block;
  si_recorder_write(&self->recorder, frames, whole);
  self->read = false;
  self->updates += whole ? frames.count : 0;
  const size_t phase = (size_t)(self->recorder.count & (block - 1));
  if (phase == 0)
    end_block(self);
  else
    si_agenda_run(&self->work.agenda, self->work_before + PACE_MARGIN * self->fits *
                                                              self->fit_work * (double)phase /
                                                              (double)block);
}

static void process(void *engine, si_block block, bool whole, double *errors, int *modes) {
  long_engine *self = engine;
  const bool adapts = self->work.job->params->adapt;
  for (unsigned done = 0; done < block.count;) {
    /* After a freeze or a dropout, learning waits until the filter is where it was in its block. */
    const size_t clock = self->filter.clock;
    const size_t wait = (size_t)((self->recorder.count - clock) & (self->work.plan.block - 1));
    const size_t room = si_fewer(SI_CELL - clock % SI_CELL, wait ? wait : SI_CELL);
    const si_block frames = si_block_part(block, done, si_min(block.count - done, (unsigned)room));
    si_long_filter_process(&self->filter, frames, errors + done);
    if (adapts && si_recorder_wants(&self->recorder, whole) && wait == 0)
      learn(self, frames, whole);
    else
      self->recorder.void_until = self->recorder.count + self->work.plan.taps - 1;
    done += frames.count;
  }
  memset(modes, 0, block.count * sizeof(int));
}

static void take_reading(long_engine *self) {
  if (self->read)
    return;
  const uint64_t mode = si_denormals_flush();
  si_agenda_finish(&self->work.agenda);
  const double spent = self->work.agenda.spent;
  si_recorder_remove_glitches(&self->recorder);
  si_tracker_read(&self->tracker, &self->reading, self->recorder.count);
  self->work.agenda.spent = spent;
  self->read = true;
  si_denormals_restore(mode);
}

static void describe(const long_engine *self, const double *taps, const si_fit_target *targets,
                     si_model_buffers *model) {
  const si_long_plan *plan = &self->work.plan;
  const double *stored_errors = self->work.job->start.std_errors;
  for (size_t o = 0, at = 0; o < plan->targets; o++) {
    model->noise[o] = si_finite_or_zero(sqrt(targets[o].sums.variance));
    model->residual_white[o] = si_whiteness_passes(&targets[o].whiteness);
    si_coherence(&targets[o], self->coherence + o * SYSIDENT_COHERENCE_BANDS);
    for (size_t i = 0; i < plan->inputs; i++) {
      const double error = si_finite_or_zero(sqrt(targets[o].sums.tap_variance[i]));
      for (size_t k = 0; k < plan->taps; k++, at++) {
        model->coefficients[at] = si_finite_or_zero(taps[at]);
        model->std_errors[at] = error == 0 && stored_errors ? stored_errors[at] : error;
      }
    }
  }
  model->modes = 1;
  model->coherence = self->coherence;
  model->undetermined = NULL;
  model->covariance = NULL;
}

static double memory_of(double lambda) {
  return lambda < 1 ? 1 / (1 - lambda) : 0;
}

static void read_model(void *engine, si_model_buffers *model) {
  long_engine *self = engine;
  take_reading(self);
  describe(self, self->reading.taps, self->reading.targets, model);
  model->memory = memory_of(si_tracker_lambda(&self->tracker));
}

static void peek(void *engine, si_model_buffers *model) {
  const long_engine *self = engine;
  describe(self, self->filter.taps[self->filter.bank], self->in_use.targets, model);
  model->memory = memory_of(self->in_use.lambda);
}

static void count(const void *engine, sysident_counts *counts) {
  const long_engine *self = engine;
  counts->updates = self->updates;
  counts->outliers = self->in_use.outliers / self->work.plan.targets;
  counts->changes = self->in_use.changes;
}

/* The taps are not listed: a state is only ever loaded with the model that it was read with. */
static void archive_state(void *engine, si_archive *archive) {
  long_engine *self = engine;
  if (!si_archive_loads(archive)) {
    take_reading(self);
    si_fit_archive(&self->reading, &self->work.plan, archive);
    return;
  }
  si_fit_archive(self->tracker.model, &self->work.plan, archive);
  prepare_model(self, 0);
  use_model(self);
}

const si_engine_class si_long_engine = {.place = place,
                                        .reset = reset,
                                        .settle = settle,
                                        .interrupt = interrupt,
                                        .process = process,
                                        .read = read_model,
                                        .peek = peek,
                                        .count = count,
                                        .archive = archive_state,
                                        .resumes_without_history = true};
