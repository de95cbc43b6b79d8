/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The public identifier: its creation, and the calls on it. */
#include "api/complex.h"
#include "api/diagnosis.h"
#include "api/engines.h"
#include "api/fields.h"
#include "api/join.h"
#include "api/output.h"
#include "api/process.h"
#include "api/settings.h"
#include "api/state.h"
#include "regressor/layout.h"
#include "util/fail.h"

#include <stdlib.h>

/* Creation */

static void place_models(sysident *ident, si_arena *arena) {
  si_job *job = &ident->job;
  ident->model = (sysident_model){.modes = si_most_modes(&job->switching, &ident->start),
                                  .targets = sysident_layout_targets(&ident->layout),
                                  .regressors = sysident_layout_regressors(&ident->layout),
                                  .layout = &ident->layout};
  si_model_keep(&ident->start, arena);
  si_model_place(&ident->buffers, &ident->model, job->switching.enabled, arena);
  job->start = ident->start;
  if (!ident->layout.is_complex)
    return;
  si_complex_place(ident, arena);
  si_carrier_place(&ident->carrier, &ident->history, arena);
}

static void place(void *object, si_arena *arena) {
  sysident *ident = object;
  /* A given P(0) is meant in the user's coordinates, so they are kept. */
  const bool centred = ident->layout.intercept && ident->params.initial_covariance == 0;
  si_history_place(&ident->history, &ident->layout, centred, ident->job.kernels, arena);

  const size_t m = ident->history.shape.targets;
  ident->errors = si_arena_take(arena, m * SI_ERROR_STRIDE, sizeof(double));
  ident->levels = si_arena_take(arena, m, sizeof(si_target_levels));
  place_models(ident, arena);
  si_join_place(ident, arena);
  ident->engine = ident->class->place(&ident->job, arena);
}

static sysident_status configure(sysident *ident, const sysident_settings *settings,
                                 sysident_error *error) {
  sysident_isa isa = settings->isa;
  ident->output = settings->output;
  ident->missing_as_nan = settings->missing_as_nan;
  ident->params = (si_params){.initial_covariance = settings->initial_covariance,
                              .noise_model = settings->noise_model,
                              .robust = settings->robust,
                              .prune = settings->prune,
                              .switching = settings->switching.enabled};
  ident->job = (si_job){.layout = &ident->layout,
                        .shape = &ident->history.shape,
                        .history = &ident->history,
                        .params = &ident->params,
                        .output = settings->output,
                        .switching = settings->switching};
  sysident_status status =
      si_layout_resolve(&settings->layout, &ident->layout, ident->indices, error);
  if (status == SYSIDENT_OK)
    status = si_settings_check(settings, &ident->layout, &ident->start, error);
  if (status == SYSIDENT_OK)
    status = si_params_tune(&ident->params, &settings->tuning,
                            sysident_layout_regressors(&ident->layout), error);
  if (status == SYSIDENT_OK)
    status = si_engine_choose(&ident->job, settings->engine, &ident->class, error);
  if (status == SYSIDENT_OK)
    status = si_isa_resolve(&isa, error);
  ident->job.isa = isa;
  ident->job.kernels = SI_PICK_KERNELS(si_kernels, isa);
  return status == SYSIDENT_OK ? si_arena_build(place, ident, &ident->memory, error) : status;
}

sysident_status sysident_create(const sysident_settings *settings, sysident **ident,
                                sysident_error *error) {
  const size_t channels = si_min(settings->layout.channels, SYSIDENT_MAX_CHANNELS);
  *ident = calloc(1, sizeof(sysident) + channels * sizeof(unsigned));
  if (!*ident)
    return si_fail(error, SYSIDENT_ERROR_MEMORY, "Could not allocate an identifier.");
  const sysident_status status = configure(*ident, settings, error);
  if (status == SYSIDENT_OK) {
    si_join_begin(*ident);
  } else {
    sysident_destroy(*ident);
    *ident = NULL;
  }
  return status;
}

void sysident_destroy(sysident *ident) {
  if (ident)
    free(ident->memory);
  free(ident);
}

/* Processing */

static void process(sysident *ident, const si_source *source, size_t count, double *out) {
  const size_t taken = si_join_process(ident, source, count, out);
  ident->frames += count;
  ident->was_frozen |= count > 0 && !ident->params.adapt;
  if (taken < count)
    si_process(ident, source, taken, count, out);
}

void sysident_process(sysident *ident, const double *frames, size_t count, double *out) {
  process(ident, &(si_source){frames, frames, ident->layout.channels}, count, out);
}

void sysident_process_rows(sysident *ident, const double *rows, const double *targets, size_t count,
                           double *out) {
  process(ident, &(si_source){rows, targets, ident->layout.inputs.count}, count, out);
}

sysident_status sysident_tune(sysident *ident, const sysident_tuning *tuning,
                              sysident_error *error) {
  si_params params = ident->params;
  sysident_status status = si_params_tune(&params, tuning, ident->model.regressors, error);
  if (status == SYSIDENT_OK)
    status = si_engine_accepts(ident->class, &ident->layout, &params, error);
  if (status != SYSIDENT_OK)
    return status;
  if (!si_params_agree(&params, &ident->params)) {
    if (ident->join.count > 0)
      si_join_conclude(ident);
    si_settle(ident);
    if (ident->layout.is_complex)
      si_carrier_drop_window(&ident->carrier);
  }
  ident->params = params;
  return status;
}

void sysident_interrupt(sysident *ident) {
  si_join_conclude(ident);
  si_interrupt(ident);
}

void sysident_continue(sysident *ident) {
  si_join_accept(ident);
}

void sysident_refit(sysident *ident) {
  if (ident->class->refit)
    ident->class->refit(ident->engine);
}

void sysident_reset(sysident *ident) {
  if (ident->join.count > 0)
    si_join_conclude(ident);
  if (ident->resumed)
    si_state_reload_engine(ident);
  else
    si_state_reset_engine(ident);
}

/* Reading */

static si_model_buffers buffers_for(const sysident *ident, si_model_buffers buffers,
                                    bool with_covariance) {
  if (ident->class != &si_plant_engine)
    buffers.noise_coefficients = NULL;
  if (!with_covariance)
    buffers.covariance = NULL;
  buffers.sample_period = ident->params.period;
  return buffers;
}

static sysident_model *view_model(sysident *ident, void (*read)(void *, si_model_buffers *),
                                  bool with_covariance) {
  si_model_buffers buffers = buffers_for(ident, ident->buffers, with_covariance);
  if (ident->layout.is_complex) {
    si_model_buffers real = buffers_for(ident, ident->real_buffers, with_covariance);
    read(ident->engine, &real);
    si_complex_fold(ident, &real, &buffers);
  } else {
    read(ident->engine, &buffers);
  }
  si_model_view(&ident->model, &buffers);
  ident->model.state = (sysident_bytes){0};
  return &ident->model;
}

static sysident_model *read_model(sysident *ident, bool with_covariance) {
  si_join_preview(ident);
  si_settle(ident);
  return view_model(ident, ident->class->read, with_covariance);
}

const sysident_model *sysident_read_model(sysident *ident) {
  return read_model(ident, false);
}

const sysident_model *sysident_peek_model(sysident *ident) {
  return ident->class->peek ? view_model(ident, ident->class->peek, false)
                            : read_model(ident, false);
}

size_t sysident_state_size(sysident *ident) {
  read_model(ident, false);
  return si_state_size(ident);
}

const sysident_model *sysident_read_state(sysident *ident, void *room, size_t size) {
  sysident_model *model = read_model(ident, true);
  const size_t needed = si_state_size(ident);
  if (needed > 0 && needed <= size) {
    si_state_save(ident, room, needed);
    model->state = (sysident_bytes){room, needed};
  }
  return model;
}

sysident_counts sysident_read_counts(const sysident *ident) {
  sysident_counts counts = si_state_counts(ident);
  counts.frames = ident->frames;
  counts.skipped = ident->skipped;
  return counts;
}

void sysident_take_levels(sysident *ident, double *residual_rms, double *output_rms) {
  si_target_levels *levels = ident->levels;
  for (unsigned o = 0; o < ident->model.targets; o++) {
    double residual_power = 0, power = 0;
    for (unsigned part = 0; part < si_parts(ident->job.shape); part++, levels++) {
      const double frames = levels->frames ? (double)levels->frames : 1;
      residual_power += levels->residual_energy / frames;
      power += levels->energy / frames;
      *levels = (si_target_levels){.peak = levels->peak};
    }
    residual_rms[o] = sqrt(residual_power);
    output_rms[o] = sqrt(power);
  }
}

uint64_t sysident_scored_frames(const sysident *ident, unsigned target) {
  return ident->levels[(size_t)si_parts(ident->job.shape) * target].frames;
}

sysident_status sysident_check_stream(sysident *ident, sysident_error *error) {
  si_join_preview(ident);
  return ident->was_frozen || !ident->params.adapt ? SYSIDENT_OK : si_diagnose(ident, error);
}

const sysident_layout *sysident_get_layout(const sysident *ident) {
  return &ident->layout;
}

sysident_engine sysident_get_engine(const sysident *ident) {
  return ident->class == &si_long_engine ? SYSIDENT_ENGINE_LONG : SYSIDENT_ENGINE_EXACT;
}

unsigned sysident_output_width(const sysident *ident) {
  return si_output_width(ident);
}
