/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The public identifier: frames go through the history to an engine, and its errors come out. */
#include "api/settings.h"
#include "engine/engine.h"
#include "regressor/history.h"
#include "regressor/layout.h"
#include "robust/opening.h"
#include "util/fail.h"

#include <stdlib.h>
#include <string.h>

/* Squares up to this can be summed for ever. */
#define LARGEST_SQUARE 1e280

typedef struct {
  double residual_energy, energy; /* since the levels were last taken */
  double peak;                    /* the largest square ever, measured from the origin */
} target_levels;

struct sysident {
  void *memory;
  sysident_layout layout;
  sysident_output output;
  si_params params;
  si_job job;
  si_history history;
  si_opening opening;
  const si_engine_class *class;
  void *engine;
  si_model_buffers buffers;
  sysident_model model;
  double *errors;        /* [m][SI_ERROR_STRIDE] */
  target_levels *levels; /* [m] */
  uint64_t level_frames;
  uint64_t frames, skipped;
  unsigned phase;     /* frames that the engine has seen, modulo SI_BLOCK */
  unsigned indices[]; /* behind the layout */
};

/* Creation */

static const double *keep_copy(const double *values, size_t count, si_arena *arena) {
  double *copy = values ? si_arena_take(arena, count, sizeof(double)) : NULL;
  return copy ? memcpy(copy, values, count * sizeof(double)) : values;
}

static void place_models(sysident *ident, si_arena *arena) {
  const size_t m = ident->history.shape.targets;
  const size_t each = m * ident->history.shape.terms;
  sysident_model *start = &ident->job.start;
  size_t modes = start->modes;
  start->coefficients = keep_copy(start->coefficients, modes * each, arena);
  start->std_errors = keep_copy(start->std_errors, modes * each, arena);
  start->noise = keep_copy(start->noise, modes * m, arena);
  start->occupancy = keep_copy(start->occupancy, modes, arena);
  start->transition = keep_copy(start->transition, modes * modes, arena);

  si_model_buffers *buffers = &ident->buffers;
  modes = si_most_modes(&ident->job.switching, start);
  buffers->coefficients = si_arena_take(arena, modes * each, sizeof(double));
  buffers->std_errors = si_arena_take(arena, modes * each, sizeof(double));
  buffers->noise = si_arena_take(arena, modes * m, sizeof(double));
  if (ident->job.switching.enabled) {
    buffers->occupancy = si_arena_take(arena, modes, sizeof(double));
    buffers->transition = si_arena_take(arena, modes * modes, sizeof(double));
  }
}

static void place(void *object, si_arena *arena) {
  sysident *ident = object;
  /* A given P(0) is meant in the user's coordinates, so they are kept. */
  const bool centred = ident->layout.intercept && ident->params.initial_covariance == 0;
  si_history_place(&ident->history, &ident->layout, centred, ident->job.kernels, arena);
  si_opening_place(&ident->opening, &ident->history, arena);
  const size_t m = ident->history.shape.targets;
  ident->errors = si_arena_take(arena, m * SI_ERROR_STRIDE, sizeof(double));
  ident->levels = si_arena_take(arena, m, sizeof(target_levels));
  place_models(ident, arena);
  ident->engine = ident->class->place(&ident->job, arena);
}

static sysident_status configure(sysident *ident, const sysident_settings *settings,
                                 sysident_error *error) {
  sysident_isa isa = settings->isa;
  ident->output = settings->output;
  ident->class = settings->switching.enabled ? &si_switching_engine : &si_single_engine;
  ident->params = (si_params){.initial_covariance = settings->initial_covariance,
                              .robust = settings->robust,
                              .prune = settings->prune};
  ident->job = (si_job){.layout = &ident->layout,
                        .shape = &ident->history.shape,
                        .params = &ident->params,
                        .switching = settings->switching};
  sysident_status status =
      si_layout_resolve(&settings->layout, &ident->layout, ident->indices, error);
  if (status == SYSIDENT_OK)
    status = si_settings_check(settings, &ident->layout, &ident->job.start, error);
  if (status == SYSIDENT_OK)
    status = si_params_tune(&ident->params, &settings->tuning,
                            sysident_layout_regressors(&ident->layout), error);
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
    sysident_reset(*ident);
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

static void write_skipped(sysident *ident, size_t count, double *out) {
  const double value = ident->output == SYSIDENT_OUTPUT_MODE ? -1 : 0;
  for (size_t i = 0; i < count * sysident_output_width(ident); i++)
    out[i] = value;
  ident->skipped += count;
}

/* A model that has seen few or faint frames can predict anything, and would send a click far above
 * the signal downstream. So by default a prediction beyond twice the largest value yet measured is
 * dropped. Otherwise only one that overflows is. Learning is not affected. */
static void drop_absurd_predictions(const sysident *ident, double *errors, const double *y,
                                    unsigned count, double peak) {
  const bool literal = !si_params_weigh_by_noise(&ident->params) ||
                       ident->params.initial_covariance > 0 || ident->job.start.modes > 0;
  for (unsigned k = 0; k < count; k++) {
    const double prediction = y[k] - errors[k];
    peak = si_greater(peak, y[k] * y[k]);
    if (!(prediction * prediction <= (literal ? LARGEST_SQUARE : 4 * peak)))
      errors[k] = y[k];
  }
}

static void measure_target(sysident *ident, size_t o, double *errors, const double *y,
                           unsigned count) {
  const si_kernels *kernels = ident->job.kernels;
  const double origin = ident->history.shape.target_origin[o];
  target_levels *total = &ident->levels[o];
  si_levels levels = kernels->levels(errors, y, count, origin);
  if (levels.error_peak > total->peak || !isfinite(levels.error_energy)) {
    drop_absurd_predictions(ident, errors, y, count, total->peak);
    levels = kernels->levels(errors, y, count, origin);
  }
  total->residual_energy += levels.error_energy;
  total->energy += levels.energy;
  total->peak = si_greater(total->peak, levels.peak);
}

static void run_engine(sysident *ident, si_block block, bool learn, double *out) {
  const si_shape *shape = &ident->history.shape;
  const size_t m = shape->targets;
  int modes[SI_BLOCK];
  ident->class->process(ident->engine, block, learn, ident->errors, modes);
  for (size_t o = 0; o < m; o++) {
    double *errors = ident->errors + o * SI_ERROR_STRIDE;
    const double *y = block.base + shape->target_at[o];
    const double origin = shape->target_origin[o];
    measure_target(ident, o, errors, y, block.count);
    if (ident->output == SYSIDENT_OUTPUT_RESIDUAL)
      for (size_t k = 0; k < block.count; k++)
        out[k * m + o] = errors[k];
    else if (ident->output == SYSIDENT_OUTPUT_PREDICTION)
      for (size_t k = 0; k < block.count; k++)
        out[k * m + o] = y[k] + origin - errors[k];
  }
  if (ident->output == SYSIDENT_OUTPUT_MODE)
    for (size_t k = 0; k < block.count; k++)
      out[k] = modes[k];
  ident->level_frames += block.count;
}

/* Frames that are skipped still go to the engine, which counts time in frames. */
static void skip_frames(sysident *ident, si_block block, double *out) {
  int modes[SI_BLOCK];
  ident->class->process(ident->engine, block, false, ident->errors, modes);
  write_skipped(ident, block.count, out);
}

/* The next frame becomes the first. Published recursions and switching models are left as they are.
 */
static void undo_false_start(sysident *ident) {
  const si_params *params = &ident->params;
  if (!si_params_weigh_by_noise(params) || params->initial_covariance > 0 || !params->adapt ||
      ident->job.switching.enabled)
    return;
  ident->class->reset(ident->engine);
  ident->history.started = false;
  for (unsigned o = 0; o < ident->history.shape.targets; o++)
    ident->levels[o].peak = 0;
}

static void process_block(sysident *ident, si_source source, size_t first, unsigned count,
                          double *out) {
  si_frame_state states[SI_BLOCK] = {SI_FRAME_WHOLE};
  bool mixed;
  const si_block block = si_history_push(&ident->history, source, first, count, states, &mixed);
  for (unsigned start = 0, end; start < count; start = end) {
    for (end = mixed ? start + 1 : count; end < count && states[end] == states[start];)
      end++;
    const si_block part = si_block_part(block, start, end - start);
    double *to = out + (size_t)start * sysident_output_width(ident);
    if (states[start] == SI_FRAME_UNUSABLE)
      skip_frames(ident, part, to);
    else
      run_engine(ident, part, states[start] == SI_FRAME_WHOLE, to);
  }
  if (si_opening_watch(&ident->opening, block, states))
    undo_false_start(ident);
}

/* The first usable frame fixes the origins. False if this one is not usable. */
static bool start_at(sysident *ident, si_source source, size_t frame) {
  if (!si_history_start(&ident->history, source, frame))
    return false;
  if (ident->history.centred)
    ident->class->reset(ident->engine);
  return true;
}

static void process(sysident *ident, si_source source, size_t count, double *out) {
  const uint64_t mode = si_denormals_flush();
  for (size_t done = 0; done < count;) {
    if (!ident->history.started && !start_at(ident, source, done)) {
      write_skipped(ident, 1, out + done++ * sysident_output_width(ident));
      continue;
    }
    /* Blocks end where the engine's housekeeping falls. */
    const size_t room = SI_BLOCK - ident->phase;
    const unsigned frames = (unsigned)(count - done < room ? count - done : room);
    process_block(ident, source, done, frames, out + done * sysident_output_width(ident));
    ident->phase = (ident->phase + frames) % SI_BLOCK;
    done += frames;
  }
  ident->frames += count;
  si_denormals_restore(mode);
}

void sysident_process(sysident *ident, const double *frames, size_t count, double *out) {
  process(ident, (si_source){frames, frames, ident->layout.channels}, count, out);
}

void sysident_process_rows(sysident *ident, const double *rows, const double *targets, size_t count,
                           double *out) {
  process(ident, (si_source){rows, targets, ident->layout.inputs.count}, count, out);
}

static void settle(sysident *ident) {
  if (!ident->class->settle)
    return;
  const uint64_t mode = si_denormals_flush();
  ident->class->settle(ident->engine);
  si_denormals_restore(mode);
}

sysident_status sysident_tune(sysident *ident, const sysident_tuning *tuning,
                              sysident_error *error) {
  si_params params = ident->params;
  const sysident_status status = si_params_tune(&params, tuning, ident->job.shape->terms, error);
  if (status == SYSIDENT_OK && !si_params_agree(&params, &ident->params)) {
    settle(ident);
    ident->params = params;
  }
  return status;
}

void sysident_interrupt(sysident *ident) {
  settle(ident);
  si_history_clear(&ident->history);
  if (ident->class->interrupt)
    ident->class->interrupt(ident->engine);
}

void sysident_reset(sysident *ident) {
  ident->class->reset(ident->engine);
}

/* Reading */

const sysident_model *sysident_read_model(sysident *ident) {
  si_model_buffers *buffers = &ident->buffers;
  settle(ident);
  ident->class->read(ident->engine, buffers);
  ident->model = (sysident_model){.modes = buffers->modes,
                                  .targets = ident->history.shape.targets,
                                  .regressors = ident->history.shape.terms,
                                  .coefficients = buffers->coefficients,
                                  .std_errors = buffers->std_errors,
                                  .noise = buffers->noise,
                                  .occupancy = buffers->occupancy,
                                  .transition = buffers->transition,
                                  .mode = buffers->mode};
  return &ident->model;
}

sysident_counts sysident_read_counts(const sysident *ident) {
  sysident_counts counts = {.frames = ident->frames, .skipped = ident->skipped};
  ident->class->count(ident->engine, &counts);
  return counts;
}

void sysident_take_levels(sysident *ident, double *residual_rms, double *output_rms) {
  const double frames = ident->level_frames ? (double)ident->level_frames : 1;
  for (unsigned o = 0; o < ident->history.shape.targets; o++) {
    target_levels *levels = &ident->levels[o];
    residual_rms[o] = sqrt(levels->residual_energy / frames);
    output_rms[o] = sqrt(levels->energy / frames);
    levels->residual_energy = levels->energy = 0;
  }
  ident->level_frames = 0;
}

const sysident_layout *sysident_get_layout(const sysident *ident) {
  return &ident->layout;
}

unsigned sysident_output_width(const sysident *ident) {
  return ident->output == SYSIDENT_OUTPUT_MODE ? 1 : ident->history.shape.targets;
}
