/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where rows are lost, a signal moves farther across a long step than across a short one. Where
 * they are written only on change, it moves by one deadband however long the step. */
#include "logs/deadband.h"

#include "robust/scale.h"

enum {
  SAMPLED_MOVES = 1024,
  FEWEST_LONG_STEPS = 16,
  LONG_STEP = 2,        /* is above so many periods */
  LONGEST_QUIET = 4096, /* periods */
};

/* The deadband is the lower quartile of the moves, with this margin. White noise stays within that
 * in 37% of its steps, and a log that is written on change in more than this share. */
#define MARGIN 1.5
#define QUIET_SHARE 0.8

/* Of the last channel, an output. */
static double move_to(const sysident_log *log, const si_entry *entry) {
  const double *values = log->values + log->channels - 1;
  return fabs(values[(size_t)entry->row * log->channels] -
              values[(size_t)entry[-1].row * log->channels]);
}

static double deadband(const sysident_log *log, const si_entry *entries, size_t count) {
  double moves[SAMPLED_MOVES];
  size_t kept = 0;
  for (size_t i = 1; i < count; i += count / SAMPLED_MOVES + 1) {
    moves[kept] = move_to(log, entries + i);
    kept += moves[kept] > 0;
  }
  return kept ? MARGIN * si_order_statistic(moves, kept, kept / 4) : NAN;
}

double si_longest_unchanged(const sysident_log *log, const si_entry *entries, size_t count,
                            double period) {
  const double limit = deadband(log, entries, count);
  double steps = 0, quiet = 0, unmoved = 0, longest = 0;
  for (size_t i = 1; i < count; i++) {
    const double step = entries[i].time - entries[i - 1].time, move = move_to(log, entries + i);
    if (entries[i].restarts || step <= LONG_STEP * period || step > LONGEST_QUIET * period)
      continue;
    steps++;
    quiet += move <= limit;
    unmoved += move == 0;
    longest = move <= limit ? fmax(step, longest) : longest;
  }
  /* A coarse sensor's value mostly outlasts a gap. */
  const bool on_change = quiet > QUIET_SHARE * steps && 2 * unmoved < steps;
  return on_change && steps >= FEWEST_LONG_STEPS ? longest : 0;
}
