/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "long/recorder.h"

/* A model has to explain this share of its targets before an input is doubted for its sake. */
#define EXPLAINED_SHARE 0.5

/* In chunks. A pause costs one of the good frames after it, and one bad input spoils one. */
#define FIRST_PATIENCE 2

/* A target that keeps its value for this many frames has dropped out, if chance stops fewer than
 * one in so many of its moves, and the input has been busy for the length of the model, */
#define SHORTEST_DROPOUT 4
#define MOVES_PER_STOP 16
/* unless it does so for longer than this, and than the model: then it is muted. */
#define LONGEST_DROPOUT 4096

/* The rings are zero before the first frame, for as far as a window reaches. */
static uint64_t first_frame(const si_workspace *work) {
  return 2 * work->plan.bins;
}

static void put_off_pause(si_recorder *recorder) {
  recorder->pause_at = (recorder->count + recorder->patience) / SI_CELL * SI_CELL;
}

void si_recorder_start(si_recorder *recorder, si_workspace *work) {
  const uint64_t first = first_frame(work), delay = work->job->layout->delay;
  *recorder =
      (si_recorder){work, first, .whole_from = first + delay + work->plan.taps - 1,
                    .patience = delay / SI_CELL * SI_CELL + FIRST_PATIENCE * work->plan.bins};
  put_off_pause(recorder);
}

bool si_recorder_wants(si_recorder *recorder, bool whole) {
  if (whole)
    put_off_pause(recorder);
  return recorder->count < recorder->pause_at;
}

void si_recorder_guard(si_recorder *recorder, const si_fit *fit) {
  const si_long_plan *plan = &recorder->work->plan;
  const si_input_sums *inputs = &fit->at.sums;
  const si_workspace *work = recorder->work;
  /* A fit that is catching up knows too little, and frequent glitches have a better remedy. */
  const bool applies =
      fit->at.end + plan->bins >= recorder->count && work->inputs == work->recorded;
  bool explains = applies && work->job->params->robust && inputs->frames > 2.0 * (double)plan->bins;
  for (const si_fit_target *t = fit->targets; t < fit->targets + plan->targets; t++)
    explains &= t->sums.variance * inputs->frames < (1 - EXPLAINED_SHARE) * t->sums.energy;
  for (size_t i = 0; i < plan->inputs; i++)
    recorder->limit[i] = explains && inputs->peak[i] > 0 ? inputs->peak[i] : INFINITY;
}

void si_recorder_interrupt(si_recorder *recorder) {
  if (recorder->count > first_frame(recorder->work))
    recorder->void_until = recorder->count + recorder->work->plan.taps - 1;
}

static void suspect(si_recorder *recorder, size_t input, uint64_t frame) {
  const bool follows = frame < recorder->glitch_at + recorder->work->plan.taps;
  recorder->glitches = follows ? si_min(recorder->glitches, SI_MOST_GLITCHES) + 1 : 1;
  recorder->glitch_at = frame;
  if (recorder->glitches > SI_MOST_GLITCHES)
    recorder->suspects = 0;
  else if (recorder->suspects < SI_MOST_GLITCHES)
    recorder->suspect[recorder->suspects++] = (si_suspect){frame, input};
}

/* The peak of a word's onset can also outweigh all that the fit has had, but not its neighbours.
 * Emptying it would leave a click whose frames hold the weak bands where they were. */
static bool stands_alone(const si_recorder *recorder, const si_suspect *s) {
  const size_t stored = recorder->work->plan.stored;
  const double *ring = recorder->work->recorded + s->input * stored;
  const double x = ring[s->frame & (stored - 1)];
  double around = 0;
  for (uint64_t frame = s->frame - SI_CELL; frame < recorder->count && frame < s->frame + SI_CELL;
       frame++) {
    const double square = ring[frame & (stored - 1)] * ring[frame & (stored - 1)];
    around += square > recorder->limit[s->input] ? 0 : square;
  }
  return x * x > around;
}

void si_recorder_remove_glitches(si_recorder *recorder) {
  const si_workspace *work = recorder->work;
  const size_t stored = work->plan.stored;
  for (const si_suspect *s = recorder->suspect; s < recorder->suspect + recorder->suspects; s++) {
    const uint64_t end = s->frame + work->plan.taps;
    if (!stands_alone(recorder, s))
      continue;
    work->recorded[s->input * stored + (s->frame & (stored - 1))] = 0;
    for (size_t o = 0; o < work->plan.targets; o++)
      for (uint64_t frame = s->frame; frame < end && frame < recorder->count; frame++)
        work->measured[o * stored + (frame & (stored - 1))] = NAN;
    recorder->void_until = end > recorder->void_until ? end : recorder->void_until;
  }
  recorder->suspects = 0;
}

uint64_t si_recorder_spike(si_recorder *recorder) {
  uint64_t frame = 0;
  for (size_t i = 0; i < recorder->work->plan.inputs; i++) {
    /* One of the latest frames may be the start of a sound. */
    if (recorder->count - recorder->largest_at[i] < SI_CELL)
      continue;
    if (2 * recorder->largest[i] > recorder->energy[i] && recorder->largest_at[i] > frame)
      frame = recorder->largest_at[i];
    recorder->largest[i] = 0;
  }
  return frame;
}

static double admit(si_recorder *recorder, size_t input, double x, uint64_t frame) {
  if (x * x > recorder->limit[input]) {
    suspect(recorder, input, frame);
    if (recorder->suspects > 0)
      return x;
  }
  recorder->energy[input] += x * x;
  if (x * x > recorder->largest[input]) {
    recorder->largest[input] = x * x;
    recorder->largest_at[input] = frame;
  }
  return x;
}

static bool keeps_value(const double *value, ptrdiff_t frames) {
  for (ptrdiff_t back = 1; back < frames; back++)
    if (value[-back] != *value)
      return false;
  return true;
}

static bool is_busy(const si_workspace *work, const double *frame) {
  for (size_t i = 0; i < work->plan.inputs; i++)
    if (!keeps_value(frame + work->job->shape->term_at[si_first_term(&work->plan, i)],
                     SHORTEST_DROPOUT))
      return true;
  return false;
}

static bool drops_out(si_recorder *recorder, const double *y) {
  const si_workspace *work = recorder->work;
  recorder->moves += y[-1] != y[-2];
  recorder->stops += y[-1] != y[-2] && y[0] == y[-1];
  return keeps_value(y, SHORTEST_DROPOUT) && work->job->params->robust &&
         recorder->busy > work->plan.taps && recorder->moves > MOVES_PER_STOP * recorder->stops;
}

void si_recorder_write(si_recorder *recorder, si_block frames, bool whole) {
  const si_workspace *work = recorder->work;
  const si_shape *shape = work->job->shape;
  const size_t stored = work->plan.stored;
  for (size_t k = 0; k < frames.count; k++) {
    const uint64_t frame = recorder->count++;
    const size_t at = (size_t)(frame & (stored - 1));
    for (size_t i = 0; i < work->plan.inputs; i++)
      work->recorded[i * stored + at] = admit(
          recorder, i, (frames.base + k)[shape->term_at[si_first_term(&work->plan, i)]], frame);
    recorder->busy = is_busy(work, frames.base + k) ? recorder->busy + 1 : 0;
    bool stuck = false;
    for (size_t o = 0; o < work->plan.targets; o++) {
      const double *y = frames.base + k + shape->target_at[o];
      bool usable = whole || (frame < recorder->whole_from &&
                              !si_history_lacks(work->job->history, frames.base + k, o));
      if (drops_out(recorder, y)) {
        stuck = true;
        usable &= recorder->stuck > si_more(work->plan.taps, LONGEST_DROPOUT);
      }
      work->measured[o * stored + at] = usable && frame >= recorder->void_until ? *y : NAN;
    }
    recorder->stuck = stuck ? recorder->stuck + 1 : 0;
  }
  /* If the last pause has cost all the good frames since, the next must not. */
  if (recorder->count == recorder->pause_at &&
      recorder->pause_at < recorder->void_until + recorder->patience)
    recorder->patience *= 2;
}
