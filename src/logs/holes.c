/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reading a tidy log across its holes, but never across its breaks. */
#include "logs/merge.h"

#include <math.h>

static size_t fill_channel(sysident_log *log, unsigned channel, bool across_steps) {
  double *values = log->values + channel;
  const size_t stride = log->channels;
  size_t filled = 0, known = SIZE_MAX;
  for (size_t row = 0; row < log->rows; row++) {
    if (!isfinite(values[row * stride])) {
      known = isnan(log->times[row]) ? SIZE_MAX : known;
      continue;
    }
    const size_t steps =
        known != SIZE_MAX && (across_steps || values[known * stride] == values[row * stride])
            ? row - known
            : 0;
    for (size_t i = 1; i < steps && steps <= SYSIDENT_LONGEST_HOLE + 1; i++, filled++) {
      const double along = (double)i / (double)steps;
      values[(known + i) * stride] =
          values[known * stride] + along * (values[row * stride] - values[known * stride]);
    }
    known = row;
  }
  return filled;
}

size_t sysident_log_fill(sysident_log *log, unsigned channels) {
  size_t filled = 0;
  for (unsigned channel = 0; channel < channels; channel++)
    filled += fill_channel(log, channel, true);
  return filled;
}

size_t sysident_log_fill_levels(sysident_log *log, unsigned channels) {
  size_t filled = 0;
  for (unsigned channel = 0; channel < channels; channel++)
    filled += si_log_is_staircase(log, channel) ? fill_channel(log, channel, false) : 0;
  return filled;
}

void sysident_log_delay(const sysident_log *log, const unsigned *lags, size_t first, size_t count,
                        double *frames) {
  const size_t channels = log->channels;
  for (size_t channel = 0; channel < channels; channel++) {
    const size_t lag = lags[channel];
    size_t unbroken = first; /* where the present stretch starts, as far as it matters */
    while (unbroken > 0 && first - unbroken < lag && !isnan(log->times[unbroken - 1]))
      unbroken--;
    for (size_t row = first; row < first + count; row++) {
      unbroken = isnan(log->times[row]) ? row + 1 : unbroken;
      frames[(row - first) * channels + channel] =
          row >= unbroken + lag ? log->values[(row - lag) * channels + channel] : NAN;
    }
  }
}
