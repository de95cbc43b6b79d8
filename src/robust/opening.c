/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "robust/opening.h"

#include <limits.h>

/* Enough frames that Gaussian noise never has a sample as large as all the others together. */
#define SHORTEST_OPENING 128U
/* Once the history is whole and every term has had a frame, the weights need this many more. */
#define UNGUARDED_FRAMES 48U
/* An output answers an impulse if some part of it is this much livelier than the calmest. */
#define ANSWER_RATIO 16.0

void si_opening_place(si_opening *opening, const si_history *history, si_arena *arena) {
  /* A response to an impulse must fill only a few parts. */
  const unsigned length = si_max(SHORTEST_OPENING, 4 * history->depth);
  *opening = (si_opening){.history = history, .length = si_round_up(length, SI_BLOCK)};
  opening->lines = si_arena_take(arena, history->line_count, sizeof(si_opening_line));
}

static void merge(si_moments *total, si_moments part) {
  const double count = total->count + part.count;
  const double step = part.mean - total->mean;
  if (part.count == 0)
    return;
  total->squares += part.squares + step * step * total->count * part.count / count;
  total->mean += step * part.count / count;
  total->count = count;
}

static si_moments one(double value) {
  return (si_moments){1, value, 0};
}

static si_moments *part_of(const si_opening *opening, si_opening_line *line, unsigned frame) {
  return &line->parts[frame / (opening->length / SI_OPENING_PARTS)];
}

/* A new extreme takes the place of the old one, which joins its part. */
static void take_value(const si_opening *opening, si_opening_line *line, unsigned frame,
                       double value) {
  for (int side = 0; side < 2; side++) {
    const double old = line->extremes[side];
    const unsigned old_at = line->extreme_at[side];
    if (old_at && (side ? value <= old : value >= old))
      continue;
    line->extremes[side] = value;
    line->extreme_at[side] = frame + 1;
    if (!old_at)
      return;
    value = old;
    frame = old_at - 1;
  }
  merge(part_of(opening, line, frame), one(value));
}

/* Whether one extreme, up to this frame, outweighs all other values, and those are not all equal.
 */
static bool has_lone_spike(const si_opening_line *line, unsigned latest) {
  for (int side = 0; side < 2; side++) {
    si_moments others = one(line->extremes[!side]);
    for (int i = 0; i < SI_OPENING_PARTS; i++)
      merge(&others, line->parts[i]);
    const double size = line->extremes[side] - others.mean;
    if (line->extreme_at[side] <= latest && others.count > SHORTEST_OPENING / 2.0 &&
        others.squares > 0 && size * size > others.squares)
      return true;
  }
  return false;
}

static bool answers(const si_opening_line *line) {
  double calmest = INFINITY;
  double liveliest = 0;
  for (int i = 0; i < SI_OPENING_PARTS; i++) {
    calmest = si_lesser(line->parts[i].squares, calmest);
    liveliest = si_greater(line->parts[i].squares, liveliest);
  }
  return liveliest > ANSWER_RATIO * calmest || has_lone_spike(line, UINT_MAX);
}

/* An impulse that the outputs answer is a measurement. A spike in an output alone matters only if
 * it is fed back or has become the origin: otherwise the weights shed it. */
static bool started_falsely(const si_opening *opening) {
  const si_history *history = opening->history;
  const sysident_layout *layout = history->layout;
  const unsigned first_output = history->line_count - layout->outputs.count;
  const unsigned unguarded = history->depth + history->shape.terms + UNGUARDED_FRAMES;
  bool cause = false;
  bool answer = false;
  bool output_spike = false;
  for (unsigned i = 0; i < history->line_count; i++) {
    const si_opening_line *line = &opening->lines[i];
    const bool spike = has_lone_spike(line, unguarded);
    const bool is_origin =
        history->centred && (line->extreme_at[0] == 1 || line->extreme_at[1] == 1);
    cause |= i < first_output && spike;
    answer |= i >= first_output && answers(line);
    output_spike |= i >= first_output && spike && (layout->feedback || is_origin);
  }
  return cause ? !answer : output_spike;
}

bool si_opening_watch(si_opening *opening, si_block block, const si_frame_state *states) {
  const si_history *history = opening->history;
  if (opening->seen == opening->length)
    return false;
  for (size_t i = 0; i < history->line_count; i++)
    for (unsigned k = 0; k < block.count; k++)
      if (states[k] != SI_FRAME_UNUSABLE)
        take_value(opening, &opening->lines[i], opening->seen + k,
                   block.base[i * history->capacity + k]);
  opening->seen += block.count;
  return opening->seen == opening->length && started_falsely(opening);
}
