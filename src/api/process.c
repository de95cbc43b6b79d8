/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "api/process.h"

/* Squares up to this can be summed for ever. */
#define LARGEST_SQUARE 1e280

unsigned si_output_width(const sysident *ident) {
  const bool labels = ident->output == SYSIDENT_OUTPUT_MODE && !ident->replays;
  return labels ? 1 : ident->history.shape.targets;
}

static void write_skipped(sysident *ident, size_t count, double *out) {
  const double value = ident->output == SYSIDENT_OUTPUT_MODE ? -1 : 0;
  for (size_t i = 0; i < count * si_output_width(ident); i++)
    out[i] = value;
  ident->skipped += count;
}

/* A model that has seen few or faint frames can predict anything, and would send a click far above
 * the signal downstream. So by default a prediction beyond twice the largest value yet measured is
 * dropped. Otherwise only one that overflows is. Learning is not affected. */
static void drop_absurd_predictions(const sysident *ident, double *errors, const double *y,
                                    unsigned count, double peak) {
  const bool literal = !si_params_weigh_by_noise(&ident->params) ||
                       ident->params.policy == SI_POLICY_LITERAL ||
                       (ident->job.start.modes > 0 && !(ident->resumed && ident->params.adapt));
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
  si_target_levels *total = &ident->levels[o];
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

static void replay_frames(sysident *ident, si_block block, bool whole, double *errors) {
  const size_t m = ident->history.shape.targets;
  int modes[SI_BLOCK];
  ident->class->process(ident->engine, block, whole, ident->errors, modes);
  for (size_t k = 0; k < block.count; k++)
    for (size_t o = 0; o < m; o++)
      errors[k * m + o] = whole ? ident->errors[o * SI_ERROR_STRIDE + k] : NAN;
}

/* The next frame becomes the first. Published recursions and switching models are left as they are.
 */
static void undo_false_start(sysident *ident) {
  const si_params *params = &ident->params;
  if (!si_params_weigh_by_noise(params) || params->policy == SI_POLICY_LITERAL || !params->adapt ||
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
    double *to = out + (size_t)start * si_output_width(ident);
    if (ident->replays)
      replay_frames(ident, part, states[start] == SI_FRAME_WHOLE, to);
    else if (states[start] == SI_FRAME_UNUSABLE)
      skip_frames(ident, part, to);
    else
      run_engine(ident, part, states[start] == SI_FRAME_WHOLE, to);
  }
  if (!ident->resumed && si_opening_watch(&ident->opening, block, states))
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

void si_process(sysident *ident, si_source source, size_t count, double *out) {
  const uint64_t mode = si_denormals_flush();
  for (size_t done = 0; done < count;) {
    if (!ident->history.started && !start_at(ident, source, done)) {
      write_skipped(ident, 1, out + done++ * si_output_width(ident));
      continue;
    }
    /* Blocks end where the engine's housekeeping falls. */
    const size_t room = SI_BLOCK - ident->phase;
    const unsigned frames = (unsigned)(count - done < room ? count - done : room);
    process_block(ident, source, done, frames, out + done * si_output_width(ident));
    ident->phase = (ident->phase + frames) % SI_BLOCK;
    done += frames;
  }
  si_denormals_restore(mode);
}

void si_replay(sysident *ident, si_source source, size_t count, double *errors) {
  ident->replays = true;
  si_process(ident, source, count, errors);
  ident->replays = false;
}

void si_settle(sysident *ident) {
  if (!ident->class->settle)
    return;
  const uint64_t mode = si_denormals_flush();
  ident->class->settle(ident->engine);
  si_denormals_restore(mode);
}

void si_interrupt(sysident *ident) {
  si_settle(ident);
  si_history_clear(&ident->history);
  if (ident->class->interrupt)
    ident->class->interrupt(ident->engine);
}
