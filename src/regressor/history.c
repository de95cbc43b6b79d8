/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "regressor/history.h"

#include <math.h>
#include <string.h>

/* Instruments and broken drivers mark a lost sample with 1e30 or 9.9e37. Such a value is no more a
 * measurement than NaN is, and least squares would remember it for minutes. */
#define USUAL_LIMIT 1e20
/* A channel that is that large from its first value gets room above it, up to the markers. */
#define ROOM_ABOVE_FIRST 1e6
#define LARGEST_LIMIT 1e29
/* An origin this many times its signal costs four digits of P. */
#define FAR_ORIGIN 100.0

enum {
  /* Frames between two moves of the history to the start of its line; at least its depth. */
  LEAST_SLACK = 256,
  /* Kernels read this far past the last frame. */
  OVERRUN = SI_BLOCK,
};

/* An estimator may return to the start of an epoch, or read a tile back from that of a tile. */
unsigned si_history_kept(const si_history *history) {
  return history->depth + SI_BLOCK;
}

void si_source_copy(const si_source *source, unsigned channels, size_t first, size_t count,
                    double *to) {
  const size_t split = source->split, rest = channels - split;
  if (rest == 0) {
    memcpy(to, source->first + first * split, count * split * sizeof(double));
    return;
  }
  for (size_t k = first; k < first + count; k++, to += channels) {
    if (split)
      memcpy(to, source->first + k * split, split * sizeof(double));
    memcpy(to + split, source->second + k * rest, rest * sizeof(double));
  }
}

static unsigned read_inputs(const sysident_layout *layout) {
  return layout->taps ? layout->inputs.count : 0;
}

static unsigned parts_of(const si_history *history) {
  return sysident_layout_parts(history->layout);
}

static ptrdiff_t offset_of(const si_history *history, unsigned line, unsigned lag) {
  return (ptrdiff_t)(line * history->capacity) - (ptrdiff_t)lag;
}

/* Calls are made once to count and once to fill in; see arena.h. */
static void add_run(si_history *history, unsigned signal, unsigned count, unsigned *term) {
  const unsigned parts = parts_of(history), line = parts * signal, first = *term;
  const unsigned run = history->shape.run_count;
  if (count == 0)
    return;
  const unsigned lag = sysident_layout_regressor(history->layout, first / parts).lag;
  *term += parts * count;
  history->shape.run_count++;
  history->shape.longest_run = si_max(count, history->shape.longest_run);
  history->oldest_term = si_max(lag + count - 1, history->oldest_term);
  history->depth = si_max(history->oldest_term, history->depth);
  if (!history->runs)
    return;
  history->runs[run] = (si_run){first, parts * count};
  history->reaches[run] = (si_reach){line, lag, count};
  for (unsigned j = 0; j < parts * count; j++)
    history->term_at[first + j] = offset_of(history, line + j % parts, lag + j / parts);
}

static void add_runs(si_history *history) {
  const sysident_layout *layout = history->layout;
  unsigned line = 0;
  unsigned term = 0;
  history->shape.run_count = 0;
  for (unsigned i = 0; i < layout->states.count; i++)
    add_run(history, line++, 1, &term);
  for (unsigned i = 0; i < read_inputs(layout); i++)
    add_run(history, line++, layout->taps, &term);
  for (unsigned i = 0; i < layout->outputs.count; i++)
    add_run(history, line++, layout->feedback, &term);
  add_run(history, line, layout->intercept, &term);
}

/* Returns the next line. */
static si_line *add_lines(const si_history *history, si_line *line, const unsigned *signals,
                          unsigned count) {
  const unsigned parts = parts_of(history);
  for (unsigned i = 0; i < parts * count; i++)
    line++->channel = parts * signals[i / parts] + i % parts;
  return line;
}

static void describe_lines(si_history *history) {
  const sysident_layout *layout = history->layout;
  const unsigned parts = parts_of(history);
  si_line *line = add_lines(history, history->lines, layout->states.index, layout->states.count);
  line = add_lines(history, line, layout->inputs.index, read_inputs(layout));
  add_lines(history, line, layout->outputs.index, layout->outputs.count);
  add_runs(history);
  for (unsigned o = 0; o < history->shape.targets; o++) {
    const unsigned from = o < layout->states.count ? o : o + parts * read_inputs(layout);
    const unsigned lag = sysident_layout_target(layout, o / parts).lag;
    history->target_at[o] = offset_of(history, from, lag);
    history->reaches[history->shape.run_count + o] = (si_reach){from, lag, 1};
  }
  for (size_t i = 0; i < history->capacity; i++)
    history->values[history->line_count * history->capacity + i] = 1;
}

void si_history_place(si_history *history, const sysident_layout *layout, bool centred,
                      const si_kernels *kernels, si_arena *arena) {
  const unsigned n = sysident_layout_parts(layout) * sysident_layout_regressors(layout);
  const unsigned m = sysident_layout_parts(layout) * sysident_layout_targets(layout);
  const unsigned padded = si_round_up(n, SI_TILE);
  *history = (si_history){.layout = layout, .kernels = kernels, .centred = centred};
  history->line_count = m + sysident_layout_parts(layout) * read_inputs(layout);
  history->depth = layout->target_delay;
  add_runs(history);
  const unsigned runs = history->shape.run_count;
  const unsigned slack = si_max(history->depth, LEAST_SLACK);
  /* An odd number of cache lines, so that many lines do not fight over the same cache sets. */
  history->capacity =
      si_round_up(si_history_kept(history) + slack + OVERRUN, 2 * SI_TILE) + SI_TILE;
  history->reach_count = runs + m;
  const uint64_t cells = (history->line_count + 1) * (uint64_t)history->capacity;
  history->values = si_arena_take(arena, cells, sizeof(double));
  history->missing = si_arena_take(arena, cells, sizeof(bool));
  history->lines = si_arena_take(arena, history->line_count, sizeof(si_line));
  history->reaches = si_arena_take(arena, history->reach_count, sizeof(si_reach));
  history->runs = si_arena_take(arena, runs, sizeof(si_run));
  history->term_at = si_arena_take(arena, n, sizeof(ptrdiff_t));
  history->target_at = si_arena_take(arena, m, sizeof(ptrdiff_t));
  history->term_origin = si_arena_take(arena, padded, sizeof(double));
  history->target_origin = si_arena_take(arena, m, sizeof(double));
  history->shape = (si_shape){.terms = n,
                              .padded = padded,
                              .targets = m,
                              .constant = layout->intercept,
                              .is_complex = layout->is_complex,
                              .runs = history->runs,
                              .run_count = runs,
                              .longest_run = history->shape.longest_run,
                              .term_at = history->term_at,
                              .target_at = history->target_at,
                              .term_origin = history->term_origin,
                              .target_origin = history->target_origin};
  if (!history->lines)
    return;
  describe_lines(history);
  si_history_forget(history);
}

void si_history_clear(si_history *history) {
  for (size_t i = 0; i < history->line_count; i++) {
    for (size_t lag = 0; lag < si_history_kept(history); lag++)
      history->values[i * history->capacity + lag] = -history->lines[i].origin;
    memset(history->missing + i * history->capacity, 0, history->capacity);
  }
  history->position = si_history_kept(history);
  history->wait = history->oldest_term;
  history->target_wait = history->layout->target_delay;
  history->mixed_for = history->depth;
}

/* Channel `channel` of frame 0; later frames follow *stride apart. */
static const double *locate(const si_history *history, const si_source *source, unsigned channel,
                            size_t *stride) {
  *stride = channel < source->split ? source->split : history->layout->channels - source->split;
  return channel < source->split ? source->first + channel
                                 : source->second + (channel - source->split);
}

static void share_origins(si_history *history) {
  const si_shape *shape = &history->shape;
  for (unsigned r = 0; r < shape->run_count - shape->constant; r++)
    for (unsigned j = 0; j < shape->runs[r].count; j++)
      history->term_origin[shape->runs[r].first + j] =
          history->lines[history->reaches[r].line].origin;
  for (unsigned o = 0; o < shape->targets; o++)
    history->target_origin[o] = history->lines[history->reaches[shape->run_count + o].line].origin;
}

static double value_at(const si_history *history, const si_source *source, size_t line,
                       size_t frame) {
  size_t stride;
  const double *values = locate(history, source, history->lines[line].channel, &stride);
  return values[frame * stride];
}

bool si_history_start(si_history *history, const si_source *source, size_t frame) {
  for (size_t i = 0; i < history->line_count; i++)
    if (!(fabs(value_at(history, source, i, frame)) < LARGEST_LIMIT))
      return false;
  for (size_t i = 0; i < history->line_count; i++) {
    si_line *line = &history->lines[i];
    const double value = value_at(history, source, i, frame);
    line->limit = fmin(fmax(USUAL_LIMIT, ROOM_ABOVE_FIRST * fabs(value)), LARGEST_LIMIT);
    line->origin = history->centred ? value : 0;
    for (size_t k = 0; k < history->position && history->centred; k++)
      history->values[i * history->capacity + k] -= line->origin;
  }
  share_origins(history);
  history->started = true;
  return true;
}

bool si_history_move_origins(si_history *history, const si_source *source, size_t frame) {
  bool moved = false;
  for (size_t i = 0; i < history->line_count; i++) {
    si_line *line = &history->lines[i];
    const double value = value_at(history, source, i, frame);
    if (!(FAR_ORIGIN * fabs(value) < fabs(line->origin)))
      continue;
    for (size_t k = 0; k < history->position; k++)
      history->values[i * history->capacity + k] =
          history->values[i * history->capacity + k] + line->origin - value;
    line->origin = value;
    moved = true;
  }
  share_origins(history);
  return moved;
}

static void move_to_start(si_history *history) {
  const size_t depth = si_history_kept(history);
  for (size_t i = 0; i < history->line_count; i++) {
    const size_t start = i * history->capacity;
    const size_t kept = start + history->position - depth;
    memmove(history->values + start, history->values + kept, depth * sizeof(double));
    if (history->marked) {
      memmove(history->missing + start, history->missing + kept, depth);
      memset(history->missing + start + depth, 0, history->capacity - depth);
    }
  }
  history->marked &= history->mixed_for > 0;
  history->position = depth;
}

static void mark_unusable(si_history *history, size_t index, const double *from, size_t stride,
                          unsigned count, si_frame_state *states) {
  const si_line *line = &history->lines[index];
  const size_t at = index * history->capacity + history->position;
  for (size_t k = 0; k < count; k++) {
    if (fabs(from[k * stride]) < line->limit)
      continue;
    history->values[at + k] = -line->origin;
    history->missing[at + k] = true;
    if (history->shape.is_complex)
      history->missing[(index ^ 1) * history->capacity + history->position + k] = true;
    states[k] = SI_FRAME_UNUSABLE;
  }
  history->marked = true;
  history->mixed_for = count + history->depth;
}

/* A missing value enters each reach at its shortest lag, and stays for its length. The reaches of
 * the regressor come first, and then the targets. */
static void mark_partial(si_history *history, unsigned count, si_frame_marks *marks) {
  for (unsigned k = 0; k < count; k++) {
    const bool *missing = history->missing + history->position + k;
    bool lacks_target = history->target_wait > 0;
    history->target_wait -= lacks_target;
    for (unsigned r = 0; r < history->reach_count && history->marked; r++) {
      const si_reach *reach = &history->reaches[r];
      if (!missing[offset_of(history, reach->line, reach->lag)])
        continue;
      if (r < history->shape.run_count)
        history->wait = si_max(reach->count, history->wait);
      else
        lacks_target = true;
    }
    marks->predictable[k] = history->wait == 0;
    if ((history->wait || lacks_target) && marks->states[k] == SI_FRAME_WHOLE)
      marks->states[k] = SI_FRAME_PARTIAL;
    history->wait -= history->wait > 0;
  }
  history->mixed_for -= si_min(history->mixed_for, count);
}

static void watch_line(si_line *line, const double *from, size_t stride, unsigned count) {
  for (size_t k = 0; k < count; k++) {
    const bool usable = fabs(from[k * stride]) < line->limit;
    line->seen |= usable;
    line->active |= usable && from[k * stride] != 0;
  }
}

/* Copies SI_TILE lines at once. False if their channels are not neighbours, or need a closer look.
 */
static bool push_neighbours(si_history *history, size_t index, const si_source *source,
                            size_t first, unsigned count) {
  const si_line *lines = history->lines + index;
  double origins[SI_TILE];
  if (index + SI_TILE > history->line_count ||
      (lines[0].channel < source->split && lines[0].channel + SI_TILE > source->split))
    return false;
  for (unsigned i = 0; i < SI_TILE; i++) {
    if (lines[i].channel != lines[0].channel + i || !lines[i].active)
      return false;
    origins[i] = lines[i].origin;
  }
  size_t stride;
  const double *from = locate(history, source, lines[0].channel, &stride);
  return history->kernels->copy_channels(
      history->values + index * history->capacity + history->position, history->capacity,
      from + first * stride, stride, count, origins, USUAL_LIMIT);
}

static void push_line(si_history *history, size_t index, const si_source *source, size_t first,
                      unsigned count, si_frame_state *states) {
  si_line *line = &history->lines[index];
  size_t stride;
  const double *from = locate(history, source, line->channel, &stride);
  from += first * stride;
  double *to = history->values + index * history->capacity + history->position;
  if (!history->kernels->copy_channel(to, from, stride, count, line->origin, line->limit))
    mark_unusable(history, index, from, stride, count, states);
  if (!line->active)
    watch_line(line, from, stride, count);
}

si_block si_history_push(si_history *history, const si_source *source, size_t first, unsigned count,
                         si_frame_marks *marks) {
  memset(marks->states, SI_FRAME_WHOLE, sizeof marks->states);
  if (history->position + count + OVERRUN > history->capacity)
    move_to_start(history);
  for (size_t i = 0; i < history->line_count; i++) {
    if (push_neighbours(history, i, source, first, count))
      i += SI_TILE - 1;
    else
      push_line(history, i, source, first, count, marks->states);
  }
  marks->mixed = history->mixed_for > 0;
  if (marks->mixed)
    mark_partial(history, count, marks);
  const si_block block = {history->values + history->position, count};
  history->position += count;
  return block;
}

void si_history_archive(si_history *history, si_archive *archive) {
  const size_t kept = si_history_kept(history);
  if (si_archive_loads(archive)) {
    si_history_clear(history);
    history->started = history->marked = true;
  }
  for (size_t i = 0; i < history->line_count; i++) {
    const size_t oldest = i * history->capacity + history->position - kept;
    si_archive_real(archive, &history->lines[i].origin);
    si_archive_real(archive, &history->lines[i].limit);
    si_archive_reals(archive, history->values + oldest, kept);
    si_archive_flags(archive, history->missing + oldest, kept);
  }
  si_archive_count(archive, &history->wait, history->depth);
  si_archive_count(archive, &history->target_wait, history->depth);
  share_origins(history);
}

void si_history_forget(si_history *history) {
  for (size_t i = 0; i < history->line_count; i++) {
    history->lines[i].origin = 0;
    history->lines[i].limit = USUAL_LIMIT;
  }
  share_origins(history);
  si_history_clear(history);
  history->started = false;
}

bool si_history_ends_with(const si_history *history, const si_source *source, unsigned count) {
  for (size_t i = 0; i < history->line_count; i++) {
    const si_line *line = &history->lines[i];
    const double *kept = history->values + i * history->capacity + history->position - count;
    size_t stride;
    const double *values = locate(history, source, line->channel, &stride);
    for (size_t k = 0; k < count; k++) {
      const double value = fabs(values[k * stride]) < line->limit ? values[k * stride] : 0;
      if (value - line->origin != kept[k])
        return false;
    }
  }
  return true;
}

bool si_history_is_excited(const si_history *history) {
  const unsigned signals = history->shape.run_count - history->shape.constant;
  for (unsigned r = 0; r < signals; r++)
    for (unsigned part = 0; part < si_parts(&history->shape); part++)
      if (history->lines[history->reaches[r].line + part].active)
        return true;
  return signals == 0;
}
