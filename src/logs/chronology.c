/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "logs/chronology.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
  SAMPLED_STEPS = 4096,
  /* Sorting a late row or a misplaced block in leaves at most two rows beside none of their run. */
  STRAYS_PER_DESCENT = 4,
  LEAST_SHARED_STAMPS = 3,
};

/* From this share of the stamps on, rows with other values but one stamp are the rule. */
#define COARSE_SHARE 0.1

static int by_value(const void *a, const void *b) {
  const double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

static int by_time(const void *a, const void *b) {
  const si_entry *x = a, *y = b;
  return x->time != y->time ? by_value(&x->time, &y->time) : (x->row > y->row) - (x->row < y->row);
}

static int by_time_reversed(const void *a, const void *b) {
  const si_entry *x = a, *y = b;
  return x->time != y->time ? by_time(a, b) : by_time(b, a);
}

double si_step_quantile(const si_entry *entries, size_t count, double share) {
  double steps[SAMPLED_STEPS];
  size_t seen = 0, kept = 0;
  const size_t stride = count / SAMPLED_STEPS + 1;
  for (size_t i = 1; i < count; i++)
    if (entries[i].time > entries[i - 1].time && !entries[i].restarts && seen++ % stride == 0)
      steps[kept++] = entries[i].time - entries[i - 1].time;
  qsort(steps, kept, sizeof *steps, by_value);
  return kept ? steps[(size_t)(share * (double)kept)] : 0;
}

static bool is_newest_first(const sysident_log *log) {
  int64_t balance = 0;
  double before = NAN;
  for (size_t row = 0; row < log->rows; row++) {
    balance += (log->times[row] < before) - (log->times[row] > before);
    before = isfinite(log->times[row]) ? log->times[row] : before;
  }
  return balance > 0;
}

static size_t list_entries(const sysident_log *log, bool reversed, si_entry *entries) {
  size_t count = 0;
  uint32_t run = 0;
  for (size_t i = 0; i < log->rows; i++) {
    const uint32_t row = (uint32_t)(reversed ? log->rows - 1 - i : i);
    if (!isfinite(log->times[row]))
      continue;
    run += count > 0 && log->times[row] < entries[count - 1].time;
    entries[count++] = (si_entry){.time = log->times[row], .row = row, .run = run};
  }
  return count;
}

static bool same_values(const sysident_log *log, const si_entry *one, const si_entry *other) {
  return memcmp(log->values + (size_t)one->row * log->channels,
                log->values + (size_t)other->row * log->channels,
                log->channels * sizeof *log->values) == 0;
}

static bool is_copy(const sysident_log *log, const si_entry *one, const si_entry *other) {
  return one->time == other->time && same_values(log, one, other);
}

/* Sorted rows that lie between other runs' rows, and are no copies of them. */
static size_t count_strays(const sysident_log *log, const si_entry *entries, size_t count) {
  size_t strays = 0;
  for (const si_entry *at = entries + 1; at + 1 < entries + count; at++)
    strays += at->run != at[-1].run && at->run != at[1].run && !is_copy(log, at, at - 1) &&
              !is_copy(log, at, at + 1);
  return strays;
}

/* Lays the runs end to end. */
static void chain_runs(si_entry *entries, size_t count) {
  const double step = si_step_quantile(entries, count, 0.5);
  double shift = 0;
  for (size_t i = 1; i < count; i++) {
    entries[i].restarts = entries[i].run != entries[i - 1].run;
    if (entries[i].restarts)
      shift = entries[i - 1].time + step - entries[i].time;
    entries[i].time += shift;
  }
}

/* A clock that was set back gives runs over the same times, which sorting would shuffle together.
 */
static void put_in_order(const sysident_log *log, si_entry *entries, size_t count,
                         sysident_tidying *tidying) {
  const size_t descents = count ? entries[count - 1].run : 0;
  if (descents == 0)
    return;
  qsort(entries, count, sizeof *entries, tidying->reversed ? by_time_reversed : by_time);
  if (count_strays(log, entries, count) <= STRAYS_PER_DESCENT * descents) {
    tidying->out_of_order = descents;
    return;
  }
  list_entries(log, tidying->reversed, entries);
  chain_runs(entries, count);
  tidying->restarts = descents;
}

static size_t end_of_stamp(const si_entry *entries, size_t first, size_t count) {
  size_t end = first + 1;
  while (end < count && entries[end].time == entries[first].time)
    end++;
  return end;
}

static bool is_coarse(const sysident_log *log, const si_entry *entries, size_t count) {
  size_t stamps = 0, shared = 0;
  for (size_t first = 0, end = 0; first < count; first = end, stamps++) {
    end = end_of_stamp(entries, first, count);
    shared += end > first + 1 && !same_values(log, entries + first, entries + end - 1);
  }
  return shared >= LEAST_SHARED_STAMPS && (double)shared > COARSE_SHARE * (double)stamps;
}

/* The first and the last stamp may have fewer rows than the others, so they do not count. */
static void spread(si_entry *entries, size_t count, double tick) {
  size_t stamps = 0, rows = 0;
  for (size_t first = end_of_stamp(entries, 0, count), end = 0;
       (end = end_of_stamp(entries, first, count)) < count; first = end) {
    stamps++;
    rows += end - first;
  }
  const double period = tick * (double)stamps / (double)rows;
  double stamp = entries[0].time;
  for (size_t i = 1; i < count; i++) {
    const double skipped = fmax(0, round((entries[i].time - stamp) / tick) - 1);
    stamp = entries[i].time;
    entries[i].time = entries[i - 1].time + period + skipped * tick;
  }
}

/* The last row of a stamp stands for it. But a step test logs the state before its step under the
 * step's own time, so at the very start an earlier row that differs moves back. */
static size_t mark_repeats(const sysident_log *log, si_entry *entries, size_t count, double step) {
  size_t repeats = 0, first = 0;
  const size_t leading = end_of_stamp(entries, 0, count);
  if (!same_values(log, entries, entries + leading - 1))
    entries[0].time -= step;
  for (size_t end = 0; first < count; first = end) {
    end = end_of_stamp(entries, first, count);
    const uint32_t last = entries[end - 1].row;
    entries[end - 1].row = entries[first].row;
    entries[first].row = last;
    for (size_t i = first + 1; i < end; i++, repeats++)
      entries[i].repeat = true;
  }
  return repeats;
}

size_t si_chronology(const sysident_log *log, si_entry *entries, sysident_tidying *tidying) {
  tidying->reversed = is_newest_first(log);
  const size_t count = list_entries(log, tidying->reversed, entries);
  tidying->untimed = log->rows - count;
  put_in_order(log, entries, count, tidying);
  const double step = si_step_quantile(entries, count, 0.5);
  if (step == 0)
    return count;
  tidying->coarse = is_coarse(log, entries, count);
  if (tidying->coarse)
    spread(entries, count, step);
  else
    tidying->repeats = mark_repeats(log, entries, count, step);
  return count;
}
