/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "logs/merge.h"

#include <math.h>
#include <string.h>

/* Staggered: even the sparsest channel has all the others beside it in under this share of its
 * rows. Cells that are lost at random leave more, and are holes. */
#define COMPLETE_SHARE 0.1
/* An input with under this share of the outputs' values is sparse by design. */
#define SPARSE_SHARE 0.6
/* A sampled signal has steps with less than this share of its variance, at intervals whose own
 * variance is less than this share of their square. Any other was logged when it changed. */
#define SMOOTH 0.25
#define REGULAR 0.05

static double value_at(const sysident_log *log, size_t row, unsigned channel) {
  return isfinite(log->times[row]) ? log->values[row * log->channels + channel] : NAN;
}

/* The first row from `row` on that has the channel, or log->rows. */
static size_t next_value(const sysident_log *log, size_t row, unsigned channel) {
  while (row < log->rows && !isfinite(value_at(log, row, channel)))
    row++;
  return row;
}

static size_t count_values(const sysident_log *log, unsigned channel) {
  size_t count = 0;
  for (size_t row = 0; row < log->rows; row++)
    count += isfinite(value_at(log, row, channel)) != 0;
  return count;
}

static bool is_staggered(const sysident_log *log) {
  size_t sparsest = log->rows, complete = 0;
  for (size_t row = 0; row < log->rows; row++) {
    unsigned channel = 0;
    while (channel < log->channels && isfinite(value_at(log, row, channel)))
      channel++;
    complete += channel == log->channels;
  }
  if ((double)complete >= COMPLETE_SHARE * (double)log->rows)
    return false;
  for (unsigned channel = 0; channel < log->channels; channel++) {
    const size_t count = count_values(log, channel);
    sparsest = count < sparsest ? count : sparsest;
  }
  return (double)complete < COMPLETE_SHARE * (double)sparsest;
}

/* The values of the last output, or 0 if there is none. */
static size_t count_measured(const sysident_log *log, unsigned inputs) {
  return inputs < log->channels ? count_values(log, log->channels - 1) : 0;
}

static bool is_sparse(const sysident_log *log, unsigned inputs, unsigned input) {
  const double count = (double)count_values(log, input);
  if (count == 0 || count >= SPARSE_SHARE * (double)log->rows)
    return false;
  const size_t measured = count_measured(log, inputs);
  return measured == 0 || count < SPARSE_SHARE * (double)measured;
}

bool si_log_needs_merging(const sysident_log *log, unsigned inputs) {
  for (unsigned input = 0; input < inputs; input++)
    if (is_sparse(log, inputs, input))
      return true;
  return is_staggered(log);
}

static bool is_sampled(const sysident_log *log, unsigned channel) {
  double count = 0, steps = 0, intervals = 0, squares = 0;
  size_t from = next_value(log, 0, channel);
  for (size_t to; (to = next_value(log, from + 1, channel)) < log->rows; from = to, count++) {
    steps += pow(value_at(log, to, channel) - value_at(log, from, channel), 2);
    intervals += fabs(log->times[to] - log->times[from]);
    squares += pow(log->times[to] - log->times[from], 2);
  }
  const double spread =
      sysident_compare(log->values + channel, log->channels, &(double){0}, 0, log->rows).spread;
  return steps < SMOOTH * count * spread * spread &&
         squares * count < (1 + REGULAR) * intervals * intervals;
}

bool si_log_is_staircase(const sysident_log *log, unsigned channel) {
  size_t repeats = 0, from = next_value(log, 0, channel);
  for (size_t to; (to = next_value(log, from + 1, channel)) < log->rows; from = to)
    repeats += value_at(log, to, channel) == value_at(log, from, channel);
  return 2 * repeats > count_values(log, channel);
}

/* A value is put only between two that are near in the file and that enclose its time. */
static void interpolate(const sysident_log *log, unsigned channel, double *values) {
  const double *times = log->times;
  const size_t known = count_values(log, channel);
  size_t from = next_value(log, 0, channel);
  for (size_t to; (to = next_value(log, from + 1, channel)) < log->rows; from = to) {
    const bool near = (to - from) * known <= (SYSIDENT_LONGEST_HOLE + 1) * log->rows;
    for (size_t row = from + 1; near && row < to; row++) {
      const double along = (times[row] - times[from]) / (times[to] - times[from]);
      if (along >= 0 && along <= 1)
        values[row * log->channels + channel] =
            (1 - along) * value_at(log, from, channel) + along * value_at(log, to, channel);
    }
  }
}

/* Each row gets the latest value that is not after it, of its two neighbours in the file. */
static void hold(const sysident_log *log, unsigned channel, double *values) {
  size_t near[2] = {log->rows, next_value(log, 0, channel)};
  for (size_t row = 0; row < log->rows; row++) {
    if (row == near[1]) {
      near[0] = row;
      near[1] = next_value(log, row + 1, channel);
      continue;
    }
    double latest = -INFINITY;
    for (const size_t *at = near; at < near + 2; at++) {
      if (*at < log->rows && log->times[*at] <= log->times[row] && log->times[*at] > latest) {
        latest = log->times[*at];
        values[row * log->channels + channel] = value_at(log, *at, channel);
      }
    }
  }
}

static bool has_value(const sysident_log *log, size_t row, unsigned first_channel) {
  bool found = false;
  for (unsigned channel = first_channel; channel < log->channels; channel++)
    found |= isfinite(value_at(log, row, channel)) != 0;
  return found;
}

/* Rows with none of the channels from `first_channel` on. Returns their count. */
static size_t make_copies(const sysident_log *log, unsigned first_channel, sysident_log *merged) {
  const size_t channels = log->channels, row_size = channels * sizeof *log->values;
  size_t copies = 0, source = next_value(log, 0, log->channels - 1);
  for (size_t row = 0; row < log->rows; row++) {
    source = has_value(log, row, first_channel) ? row : source;
    merged->times[row] = log->times[source];
    memmove(merged->values + row * channels, merged->values + source * channels, row_size);
    copies += source != row;
  }
  return copies;
}

void si_log_merge(const sysident_log *log, unsigned inputs, sysident_log *merged,
                  sysident_tidying *tidying) {
  const bool staggered = is_staggered(log);
  const unsigned last = log->channels - 1;
  memcpy(merged->values, log->values, log->rows * log->channels * sizeof *log->values);
  for (unsigned channel = 0; channel < log->channels; channel++) {
    const bool sparse = channel < inputs && is_sparse(log, inputs, channel);
    if (!sparse && !(staggered && channel < last))
      continue;
    if (channel < inputs &&
        (si_log_is_staircase(log, channel) || (sparse && !is_sampled(log, channel)))) {
      hold(log, channel, merged->values);
      tidying->held++;
    } else {
      interpolate(log, channel, merged->values);
      tidying->interpolated++;
    }
  }
  memcpy(merged->times, log->times, log->rows * sizeof *log->times);
  if (staggered || count_measured(log, inputs))
    tidying->merged = make_copies(log, staggered ? last : inputs, merged);
}
