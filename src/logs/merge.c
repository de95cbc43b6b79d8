/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "logs/merge.h"

#include <math.h>
#include <string.h>

/* Staggered: even the sparsest channel has all the others beside it in under this share of its
 * rows. Cells that are lost at random leave more, and are holes. */
#define COMPLETE_SHARE 0.1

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

bool si_log_is_staggered(const sysident_log *log) {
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

size_t si_log_merge(const sysident_log *log, sysident_log *merged) {
  const size_t channels = log->channels, row_size = channels * sizeof *log->values;
  const unsigned last = log->channels - 1;
  memcpy(merged->values, log->values, log->rows * row_size);
  for (unsigned channel = 0; channel < last; channel++)
    interpolate(log, channel, merged->values);
  size_t copies = 0, source = next_value(log, 0, last);
  for (size_t row = 0; row < log->rows; row++) {
    source = isfinite(value_at(log, row, last)) ? row : source;
    merged->times[row] = log->times[source];
    memmove(merged->values + row * channels, merged->values + source * channels, row_size);
    copies += source != row;
  }
  return copies;
}
