/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/intake.h"

#include "sysident-log.h"

#define FADING_FRAMES 1024.0
/* Holding an input is wrong by its step. That is less harm than a new segment if the steps have
 * less than this share of its power. */
#define SMOOTH 0.25
/* A step across a hole that is this many times the one before was an edge, whose time is unknown.
 */
#define EDGE_RATIO 10.0
/* A value is wild at this many times the peak before it; or at six deviations, and twice any pulse
 * that has proved real. */
#define GLITCH_RATIO 20.0
#define GLITCH_VARIANCES 36.0
#define REAL_RATIO 2.0

void si_intake_place(si_intake *intake, const si_form *form, const si_history *history,
                     si_arena *arena) {
  *intake = (si_intake){.form = form, .history = history};
  intake->inputs = si_arena_take(arena, form->inputs, sizeof(si_input));
}

void si_intake_reset(si_intake *intake) {
  for (size_t i = 0; i < intake->form->inputs; i++)
    intake->inputs[i] = (si_input){.level.limit = INFINITY};
  intake->frames = 0;
  si_intake_interrupt(intake);
}

void si_intake_interrupt(si_intake *intake) {
  for (size_t i = 0; i < intake->form->inputs; i++)
    intake->inputs[i].latest = intake->inputs[i].withheld = NAN;
  intake->unbroken = 0;
}

void si_intake_archive(si_intake *intake, si_archive *archive) {
  for (size_t i = 0; i < intake->form->inputs; i++)
    SI_ARCHIVE_STRUCT(archive, &intake->inputs[i]);
  si_archive_count(archive, &intake->unbroken, intake->history->layout->delay);
  si_archive_real(archive, &intake->frames);
}

static double read_value(const si_history *history, const double *at) {
  return history->missing[at - history->values] ? NAN : *at;
}

static double take_input(si_input *input, double value, double share) {
  if (isnan(value))
    return ++input->hole <= SYSIDENT_LONGEST_HOLE &&
                   input->level.roughness <= SMOOTH * input->level.spread
               ? input->latest
               : NAN;
  const double step = si_finite_or_zero(value - input->latest);
  input->level.mean += share * (value - input->level.mean);
  input->level.spread +=
      share * ((value - input->level.mean) * (value - input->level.mean) - input->level.spread);
  input->level.roughness += share * (step * step - input->level.roughness);
  const double expected = EDGE_RATIO * (input->hole + 1) * input->step;
  const bool missed_edge = input->hole > 0 && fabs(step) > expected;
  input->step = fabs(step);
  input->hole = 0;
  input->latest = value;
  return missed_edge ? NAN : value;
}

static bool is_absurd(const si_input *input, double size) {
  return size > si_lesser(GLITCH_RATIO * input->peak, input->level.limit);
}

/* A peak alone would be raised by one small glitch after another. */
static bool is_wild(const si_input *input, double size, double frames) {
  return input->peak > 0 &&
         (is_absurd(input, size) ||
          (frames > SI_BLOCK && size * size > GLITCH_VARIANCES * input->level.spread &&
           size > REAL_RATIO * input->real));
}

/* A lone wild value may be a glitch, and is held over (pulses.h). If the next is alike it was a
 * step, and if the next two are wild, a louder signal. It is then put back. */
static double without_glitch(si_input *input, double value, double frames, double *before) {
  const double size = fabs(value - input->level.mean);
  const bool wild = is_wild(input, size, frames);
  const bool lasts =
      2 * fabs(value - input->withheld) < fabs(input->withheld - input->level.mean) ||
      (wild && input->wild_frames > 1);
  if (before && !isnan(input->withheld) && (lasts || !(wild || isnan(value + input->latest))))
    *before = lasts ? input->withheld : si_level_bridge(&input->level, input->latest, value);
  if (wild && lasts)
    input->departed = si_greater(size, input->departed);
  input->wild_frames = wild ? input->wild_frames + 1 : 0;
  input->withheld = wild && !lasts ? value : NAN;
  if (wild && !lasts)
    return input->latest;
  input->peak = isnan(input->latest) ? input->peak : si_greater(size, input->peak);
  return value;
}

bool si_intake_is_absurd(const si_intake *intake, size_t input, double value) {
  return is_absurd(&intake->inputs[input], fabs(value - intake->inputs[input].level.mean));
}

static void admit(si_input *input, double size) {
  input->peak = si_greater(size, input->peak);
  input->level.limit = size > input->level.limit ? INFINITY : input->level.limit;
}

void si_intake_admit(si_intake *intake, size_t input, double value) {
  si_input *admitted = &intake->inputs[input];
  admitted->real = si_greater(fabs(value - admitted->level.mean), admitted->real);
  admit(admitted, admitted->real);
}

bool si_intake_has_left_level(const si_intake *intake) {
  bool left = false;
  for (size_t i = 0; i < intake->form->inputs; i++)
    left |= intake->inputs[i].departed > 0;
  return left;
}

void si_intake_believe(si_intake *intake) {
  for (si_input *input = intake->inputs; input < intake->inputs + intake->form->inputs; input++) {
    admit(input, input->departed);
    input->departed = 0;
  }
}

void si_intake_set_level(si_intake *intake, size_t input, const si_level *level) {
  si_input *set = &intake->inputs[input];
  set->level = *level;
  set->peak = si_lesser(set->peak, level->limit);
  set->real = set->real > level->limit ? 0 : set->real;
  set->latest = si_level_excludes(level, set->latest) ? NAN : set->latest;
  set->departed = 0;
}

bool si_intake_read(si_intake *intake, const double *frame, double *row, double *before) {
  const si_form *form = intake->form;
  const si_history *history = intake->history;
  const unsigned lacking = history->layout->delay - intake->unbroken;
  intake->frames = si_lesser(intake->frames + 1, FADING_FRAMES);
  for (size_t i = 0; i < form->inputs; i++) {
    const double *at = frame + history->shape.term_at[i * form->taps] + lacking;
    si_input *input = &intake->inputs[i];
    const double value =
        without_glitch(input, read_value(history, at), intake->frames, before ? before + i : NULL);
    row[i] = take_input(input, value, 1 / intake->frames);
  }
  for (size_t o = 0; o < form->outputs; o++)
    row[form->inputs + o] = read_value(history, frame + history->shape.target_at[o]);
  intake->unbroken += lacking > 0;
  return lacking == 0;
}
