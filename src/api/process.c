/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "api/process.h"

#include "api/output.h"
#include "api/state.h"

/* The papers' recursions and plain least squares know of no carrier. */
static bool follows_carrier(const sysident *ident) {
  const sysident_layout *layout = &ident->layout;
  return layout->is_complex && layout->inputs.count && layout->taps && ident->params.adapt &&
         si_params_weigh_by_noise(&ident->params);
}

/* Frames that cannot be learnt from still go to the engine, which counts time in frames. */
static void run_engine(sysident *ident, si_block block, si_frame_state state,
                       const bool *predictable, double *out) {
  int modes[SI_BLOCK];
  const bool whole = state == SI_FRAME_WHOLE;
  ident->class->process(ident->engine, block, whole && !ident->holds_model, ident->errors, modes);
  ident->had_whole_frame |= whole;
  if (whole && follows_carrier(ident))
    si_phase_detector_add(&ident->carrier.detector, block, ident->phase, ident->errors);
  ident->phase = (ident->phase + block.count) % SI_BLOCK;
  if (!out)
    return;
  if (ident->replays)
    si_output_errors(ident, block.count, whole, out);
  else if (whole)
    si_output_whole(ident, block, modes, out);
  else
    si_output_broken(ident, block, state, predictable, modes, out);
}

/* `out` may be NULL for frames that have had their output. */
static void process_part(sysident *ident, const si_source *source, size_t first, unsigned count,
                         double *out) {
  si_frame_marks marks;
  const si_frame_state *states = marks.states;
  const si_block block = si_history_push(&ident->history, source, first, count, &marks);
  const unsigned at = ident->phase;
  if (ident->layout.is_complex)
    si_carrier_remove(&ident->carrier, at, count);
  for (unsigned start = 0, end; start < count; start = end) {
    for (end = marks.mixed ? start + 1 : count; end < count && states[end] == states[start];)
      end++;
    run_engine(ident, si_block_part(block, start, end - start), states[start],
               marks.predictable + start,
               out ? out + (size_t)start * si_output_width(ident) : NULL);
  }
  if (ident->layout.is_complex && out)
    si_carrier_restore(&ident->carrier, at, count, out);
  if (ident->layout.is_complex && ident->phase == 0)
    si_carrier_advance(&ident->carrier, ident->class->gain && !ident->holds_model
                                            ? ident->class->gain(ident->engine)
                                            : 0);
  else if (ident->layout.is_complex)
    si_carrier_align(&ident->carrier, ident->phase);
}

static void process_block(sysident *ident, const si_source *source, size_t first, unsigned count,
                          double *out) {
  for (unsigned done = 0, part; done < count; done += part) {
    part = follows_carrier(ident)
               ? si_min(si_carrier_room(&ident->carrier, ident->phase), count - done)
               : count;
    process_part(ident, source, first + done, part,
                 out ? out + (size_t)done * si_output_width(ident) : NULL);
  }
}

static void clear_history(sysident *ident) {
  if (ident->history.depth > 0) { /* without lags, no frame depends on the one before */
    ident->origins_open = false;
    si_settle(ident);
    si_history_clear(&ident->history);
  }
  if (ident->class->interrupt)
    ident->class->interrupt(ident->engine);
}

static void replay_window(void *context, const double *frames, unsigned count, bool learns) {
  sysident *ident = context;
  const sysident_counts counts = si_state_counts(ident);
  clear_history(ident);
  if (learns)
    ident->class->reset(ident->engine);
  ident->holds_model = !learns;
  for (unsigned done = 0; done < count; done += SI_BLOCK)
    process_block(ident, &(si_source){frames, frames, ident->layout.channels}, done, SI_BLOCK,
                  NULL);
  ident->holds_model = false;
  si_state_keep_counts(ident, counts);
}

/* The first usable frame fixes the origins. False if this one is not usable. */
static bool start_at(sysident *ident, const si_source *source, size_t frame) {
  if (!si_history_start(&ident->history, source, frame))
    return false;

  if (ident->history.centred)
    ident->class->reset(ident->engine);
  ident->origins_open = ident->history.centred && si_params_weigh_by_noise(&ident->params);
  return true;
}

/* A glitch in the first frame would make origins that cost every later value its digits. So the
 * second frame may move them, and the first is then learnt again. */
static void confirm_origins(sysident *ident, const si_source *source, size_t frame) {
  ident->origins_open = false;
  si_settle(ident);
  if (!si_history_move_origins(&ident->history, source, frame))
    return;
  int mode;
  sysident_counts before = {0}, after = {0};
  ident->class->count(ident->engine, &before);
  ident->class->reset(ident->engine);
  ident->class->process(ident->engine, si_history_latest(&ident->history), ident->had_whole_frame,
                        ident->errors, &mode);
  ident->class->count(ident->engine, &after);
  ident->inherited.updates += after.updates - before.updates;
  ident->phase = (ident->phase + 1) % SI_BLOCK;
}

void si_process(sysident *ident, const si_source *source, size_t first, size_t end, double *out) {
  const uint64_t mode = si_denormals_flush();
  for (size_t done = first; done < end;) {
    if (ident->origins_open)
      confirm_origins(ident, source, done);
    const bool started = ident->history.started || start_at(ident, source, done);
    /* Blocks end where the engine's epochs do. */
    const size_t room = started && !ident->origins_open ? SI_BLOCK - ident->phase : 1;
    const unsigned frames = (unsigned)(end - done < room ? end - done : room);
    const bool follows = follows_carrier(ident);
    ident->params.is_swept = follows && si_sweep_is_on(&ident->carrier.sweep);
    if (follows)
      si_carrier_keep(&ident->carrier, source, done, ident->phase, frames);
    process_block(ident, source, done, frames, out + done * si_output_width(ident));
    if (follows && ident->phase == 0)
      si_carrier_review(&ident->carrier, &(si_replayer){replay_window, ident});
    done += frames;
  }
  si_denormals_restore(mode);
}

void si_replay(sysident *ident, const si_source *source, size_t count, double *errors) {
  ident->replays = true;
  si_process(ident, source, 0, count, errors);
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
  clear_history(ident);
  if (ident->layout.is_complex)
    si_carrier_interrupt(&ident->carrier);
}
