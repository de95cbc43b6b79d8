#include "change.h"

/* Steady noise never reaches this excess, so it costs nothing here. */
#define ALARMING_EXCESS 4.0
/* A window is long enough for D to be mostly signal, and for two talkers not to stay in step. */
#define SHORTEST_WINDOW 64.0
#define WINDOW_PER_TERM 4.0
#define WINDOWS_PER_MEMORY 8.0
/* The share of the errors that must be predictable, in this many windows in a row. */
#define PREDICTABLE_SHARE 0.25
#define CONVINCING_STREAK 2

void si_change_place(si_change *change, const si_shape *shape, const si_kernels *kernels,
                     si_arena *arena) {
  const size_t m = shape->targets;
  *change = (si_change){.shape = shape, .kernels = kernels};
  change->origin = si_arena_take(arena, m * shape->padded, sizeof(double));
  change->move = si_arena_take(arena, m * shape->padded, sizeof(double));
  change->moved = si_arena_take(arena, m * SI_JOURNAL_STRIDE, sizeof(double));
}

void si_change_reset(si_change *change) {
  change->windows = 0;
  change->streak = 0;
}

static bool has_move(const si_change *change) {
  return change->windows > 1;
}

static void add_frame(si_change *change, const si_journal *journal, size_t frame, size_t target,
                      double prediction, double gain) {
  const double weight = gain * journal->decay[frame] / journal->cost[frame];
  const double error = journal->errors[target * SI_JOURNAL_STRIDE + frame];
  change->cross += weight * prediction * error;
  change->predicted += weight * prediction * prediction;
  change->actual += weight * error * error;
}

void si_change_observe_block(si_change *change, si_block block, const si_journal *journal,
                             const double *gains) {
  const si_shape *shape = change->shape;
  change->frames += block.count;
  if (!has_move(change))
    return;
  change->kernels->block_errors(shape, change->move, block, change->moved);
  for (size_t o = 0; o < shape->targets; o++) {
    const double *y = block.base + shape->target_at[o];
    for (size_t k = 0; k < block.count; k++)
      add_frame(change, journal, journal->count - block.count + k, o,
                y[k] - change->moved[o * SI_JOURNAL_STRIDE + k], gains[o]);
  }
}

void si_change_observe_row(si_change *change, const double *x, const double *y,
                           const si_journal *journal, const double *gains) {
  change->frames++;
  if (!has_move(change))
    return;
  change->kernels->row_errors(change->shape, change->move, x, y, change->moved);
  for (size_t o = 0; o < change->shape->targets; o++)
    add_frame(change, journal, journal->count - 1, o, y[o] - change->moved[o], gains[o]);
}

static void begin_window(si_change *change, const double *coefficients) {
  const size_t count = (size_t)change->shape->targets * change->shape->padded;
  for (size_t i = 0; i < count; i++) {
    change->move[i] = coefficients[i] - change->origin[i];
    change->origin[i] = coefficients[i];
  }
  change->cross = change->predicted = change->actual = 0;
  change->frames = 0;
  change->windows++;
}

static bool was_predictable(const si_change *change) {
  return change->cross > sqrt(PREDICTABLE_SHARE * change->predicted) * sqrt(change->actual);
}

bool si_change_detect(si_change *change, const double *coefficients, double excess,
                      const si_rules *rules) {
  if (change->windows == 0) {
    if (excess > ALARMING_EXCESS)
      begin_window(change, coefficients);
    return false;
  }
  const double window =
      si_greater(rules->memory / WINDOWS_PER_MEMORY,
                 si_greater(WINDOW_PER_TERM * change->shape->terms, SHORTEST_WINDOW));
  if (change->frames < window)
    return false;
  change->streak = was_predictable(change) ? change->streak + 1 : 0;
  const bool changed = change->streak >= CONVINCING_STREAK && excess > ALARMING_EXCESS;
  if (changed || (excess <= ALARMING_EXCESS && change->streak == 0))
    si_change_reset(change);
  else
    begin_window(change, coefficients);
  return changed;
}
