/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "api/process.h"

#include "api/output.h"

/* Frames that cannot be learnt from still go to the engine, which counts time in frames. */
static void run_engine(sysident *ident, si_block block, si_frame_state state,
                       const bool *predictable, double *out) {
  int modes[SI_BLOCK];
  const bool whole = state == SI_FRAME_WHOLE;
  ident->class->process(ident->engine, block, whole, ident->errors, modes);
  ident->had_whole_frame |= whole;
  if (ident->replays)
    si_output_errors(ident, block.count, whole, out);
  else if (whole)
    si_output_whole(ident, block, modes, out);
  else
    si_output_broken(ident, block, state, predictable, modes, out);
}

static void process_block(sysident *ident, si_source source, size_t first, unsigned count,
                          double *out) {
  si_frame_marks marks;
  const si_frame_state *states = marks.states;
  const si_block block = si_history_push(&ident->history, source, first, count, &marks);
  for (unsigned start = 0, end; start < count; start = end) {
    for (end = marks.mixed ? start + 1 : count; end < count && states[end] == states[start];)
      end++;
    run_engine(ident, si_block_part(block, start, end - start), states[start],
               marks.predictable + start, out + (size_t)start * si_output_width(ident));
  }
}

/* The first usable frame fixes the origins. False if this one is not usable. */
static bool start_at(sysident *ident, si_source source, size_t frame) {
  if (!si_history_start(&ident->history, source, frame))
    return false;

  if (ident->history.centred)
    ident->class->reset(ident->engine);
  ident->origins_open = ident->history.centred && si_params_weigh_by_noise(&ident->params);
  return true;
}

/* A glitch in the first frame would make origins that cost every later value its digits. So the
 * second frame may move them, and the first is then learnt again. */
static void confirm_origins(sysident *ident, si_source source, size_t frame) {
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

void si_process(sysident *ident, si_source source, size_t count, double *out) {
  const uint64_t mode = si_denormals_flush();
  for (size_t done = 0; done < count;) {
    if (ident->origins_open)
      confirm_origins(ident, source, done);
    const bool started = ident->history.started || start_at(ident, source, done);
    /* Blocks end where the engine's epochs do. */
    const size_t room = started && !ident->origins_open ? SI_BLOCK - ident->phase : 1;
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
  if (ident->history.depth > 0) { /* without lags, no frame depends on the one before */
    ident->origins_open = false;
    si_settle(ident);
    si_history_clear(&ident->history);
  }
  if (ident->class->interrupt)
    ident->class->interrupt(ident->engine);
}
