/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the cells of a log that are no measurements: a logger's code for a failed reading, rows of
 * zeros, and the repeats of a sensor that is read more often than it measures. */
#include "logs/sensors.h"

#include <math.h>

enum {
  FEWEST_READINGS = 16, /* that show a sensor's own rate */
  LONGEST_REPEAT = 255,
  /* A response is sought in means over spans of rows, and may begin up to two spans late. */
  SHORTEST_SPAN = 2,
  LONGEST_SPAN = 128,
  SPAN_RATIO = 4,
  RESPONSE_SPANS = 3,
  MOST_SWITCHED_ROWS = 1 << 17, /* that are searched for a switch, at each lag */
};

/* A code lies this many times the other values' range away from them. If it only opens the log it
 * may be the level before a step, so it must also be as many times their size. */
#define CODE_GAP 10.0
/* Of a brief code's runs, on average. A regime stays longer. */
#define BRIEF_ROWS 3.0
/* A response to a pulse is this many times the output's largest move elsewhere. */
#define RESPONSE_RATIO 2.0
/* A zero is suspect at this gap, in up to this share of the rows. */
#define ZERO_GAP 0.5
#define MOST_ZEROS 0.2
/* The share of a slow sensor's readings that last as long as the usual one, or a row longer. */
#define REGULAR 0.8
/* An input switches an output off if it tells that in this share of the zeros, and of the rest. */
#define SWITCHED 0.9
/* Counts that differ by this share are the same, but for a dead time. */
#define SAME_COUNT 0.05

typedef struct {
  double *values;
  size_t rows, stride;
} column;

typedef struct {
  double low, high;
} range;

static column column_of(const sysident_log *log, unsigned channel) {
  return (column){log->values + channel, log->rows, log->channels};
}

static double *cell(const column *c, size_t row) {
  return c->values + row * c->stride;
}

/* Of all values but two. */
static range range_without(const column *c, double one, double other) {
  range found = {INFINITY, -INFINITY};
  for (size_t row = 0; row < c->rows; row++) {
    const double value = *cell(c, row);
    if (!isfinite(value) || value == one || value == other)
      continue;
    found.low = value < found.low ? value : found.low;
    found.high = value > found.high ? value : found.high;
  }
  return found;
}

/* In widths of the range. 0 if that has none. */
static double gap_to(range rest, double value) {
  return rest.high > rest.low ? fmax(rest.low - value, value - rest.high) / (rest.high - rest.low)
                              : 0;
}

/* A value that lies far from all others in its column. */
typedef struct {
  const column *in;
  double value;
} suspect;

typedef struct {
  double sum, count;
} mean;

/* Rows with the suspect are left out, as the whole row may have failed. */
static void add_row(mean *m, const column *c, suspect s, size_t row, double weight) {
  if (!isfinite(*cell(c, row)) || *cell(s.in, row) == s.value)
    return;
  m->sum += weight * *cell(c, row);
  m->count += weight;
}

/* Whether a column's mean moves far more from one span to the next after the suspect than
 * elsewhere. */
static bool moves_after(const column *c, suspect s, size_t span) {
  mean later = {0}, earlier = {0};
  double after = 0, elsewhere = 0;
  size_t others = 0;
  for (size_t row = 0, response_end = 0; row < c->rows; row++) {
    response_end = *cell(s.in, row) == s.value ? row + RESPONSE_SPANS * span : response_end;
    add_row(&later, c, s, row, 1);
    if (row >= span) {
      add_row(&later, c, s, row - span, -1);
      add_row(&earlier, c, s, row - span, 1);
    }
    if (row >= 2 * span)
      add_row(&earlier, c, s, row - 2 * span, -1);
    if (2 * fmin(later.count, earlier.count) < (double)span)
      continue;
    double *largest = row < response_end ? &after : &elsewhere;
    *largest = fmax(*largest, fabs(later.sum / later.count - earlier.sum / earlier.count));
    others += row >= response_end;
  }
  return 2 * others > c->rows && after > RESPONSE_RATIO * elsewhere;
}

/* An output responds to a test pulse, while the inputs do nothing else that would explain it. */
static bool is_pulse(const sysident_log *log, unsigned inputs, suspect s) {
  bool responds = false;
  for (size_t span = SHORTEST_SPAN; span <= LONGEST_SPAN && !responds; span *= SPAN_RATIO) {
    for (unsigned channel = 0; channel < log->channels; channel++) {
      const column c = column_of(log, channel);
      const bool moves = moves_after(&c, s, span);
      if (moves && channel < inputs)
        return false;
      responds |= moves;
    }
  }
  return responds;
}

static bool switches_off(const column *input, const column *output) {
  const range levels = range_without(input, NAN, NAN);
  const size_t rows = output->rows < MOST_SWITCHED_ROWS ? output->rows : MOST_SWITCHED_ROWS;
  for (size_t lag = 0; lag <= LONGEST_SPAN; lag++) {
    mean low[2] = {0}; /* how often the input was, before other values and before zeros */
    for (size_t row = lag; row < rows; row++) {
      mean *m = &low[*cell(output, row) == 0];
      m->sum += 2 * *cell(input, row - lag) < levels.low + levels.high;
      m->count++;
    }
    if (fabs(low[1].sum / low[1].count - low[0].sum / low[0].count) > 2 * SWITCHED - 1)
      return true;
  }
  return false;
}

/* A flow is exactly 0 while its pump is off. */
static bool is_switched_off(const sysident_log *log, unsigned inputs, const column *output) {
  for (unsigned input = 0; input < inputs; input++) {
    const column c = column_of(log, input);
    if (switches_off(&c, output))
      return true;
  }
  return false;
}

/* An output's lone wild value is left to the fit, which knows whether the inputs explain it. */
static size_t drop_code(const sysident_log *log, unsigned inputs, unsigned channel, double value,
                        range rest, double longest) {
  const column own = column_of(log, channel), *c = &own;
  const bool is_input = channel < inputs;
  if (!(gap_to(rest, value) > CODE_GAP))
    return 0;
  size_t count = 0, runs = 0, last = 0;
  for (size_t row = 0; row < c->rows; row++) {
    count += *cell(c, row) == value;
    runs += *cell(c, row) == value && (row == 0 || *cell(c, row - 1) != value);
    last = *cell(c, row) == value ? row : last;
  }
  if (2 * count > c->rows || (double)count > longest * (double)runs || (count == 1 && !is_input) ||
      (value == 0 && (is_input || is_switched_off(log, inputs, c))) ||
      (last + 1 == count && fabs(value) < CODE_GAP * fmax(-rest.low, rest.high)) ||
      (is_input && is_pulse(log, inputs, (suspect){c, value})))
    return 0;
  for (size_t row = 0; row <= last; row++)
    *cell(c, row) = *cell(c, row) == value ? NAN : *cell(c, row);
  return count;
}

/* Those whose mean run is no longer than `longest`. */
static size_t drop_codes(const sysident_log *log, unsigned inputs, unsigned channel,
                         double longest) {
  const column own = column_of(log, channel), *c = &own;
  const range all = range_without(c, NAN, NAN), inner = range_without(c, all.low, all.high);
  const bool both = fmin(gap_to(inner, all.low), gap_to(inner, all.high)) > CODE_GAP;
  const range above = both ? inner : range_without(c, all.low, NAN);
  const range below = both ? inner : range_without(c, all.high, NAN);
  return drop_code(log, inputs, channel, all.low, above, longest) +
         drop_code(log, inputs, channel, all.high, below, longest);
}

/* Rows in which every channel is 0, if none comes near 0 otherwise. */
static size_t drop_zero_rows(const sysident_log *log) {
  size_t count = 0;
  for (size_t row = 0; row < log->rows; row++) {
    unsigned zeros = 0;
    for (unsigned channel = 0; channel < log->channels; channel++)
      zeros += log->values[row * log->channels + channel] == 0;
    if (zeros > 0 && zeros < log->channels)
      return 0;
    count += zeros > 0;
  }
  if (count == 0 || (double)count > MOST_ZEROS * (double)log->rows)
    return 0;
  for (unsigned channel = 0; channel < log->channels; channel++) {
    const column c = column_of(log, channel);
    if (!(gap_to(range_without(&c, 0, NAN), 0) > ZERO_GAP))
      return 0;
  }
  for (size_t i = 0; i < log->rows * log->channels; i++)
    log->values[i] = log->values[i] == 0 ? NAN : log->values[i];
  return count * log->channels;
}

/* Rows that were written twice are not repeated readings. */
static bool has_own_times(const sysident_log *log) {
  size_t shared = 0;
  for (size_t row = 1; row < log->rows; row++)
    shared += log->times[row] == log->times[row - 1];
  return (double)shared < SAME_COUNT * (double)log->rows;
}

/* Counts the runs of equal values by their length, and returns how many there are. */
static double count_runs(const column *c, double *lengths) {
  double runs = 0;
  for (size_t row = 1, first = 0; row < c->rows; row++) {
    if (*cell(c, row) == *cell(c, first))
      continue;
    lengths[row - first <= LONGEST_REPEAT ? row - first : 0]++;
    runs++;
    first = row;
  }
  return runs;
}

/* Whether the output changes as often as the input, but in other rows. */
static bool is_delayed_copy(const column *input, const column *output) {
  double own = 0, other = 0, both = 0;
  for (size_t row = 1; row < input->rows; row++) {
    const bool moves = *cell(output, row) != *cell(output, row - 1);
    const bool leads = *cell(input, row) != *cell(input, row - 1);
    own += moves;
    other += leads;
    both += moves && leads;
  }
  return fabs(own - other) <= 2 + SAME_COUNT * own && 2 * both < own;
}

/* A coarse sensor repeats itself too, but not at a steady rate. */
static bool is_slow_sensor(const sysident_log *log, unsigned inputs, const column *output) {
  double lengths[LONGEST_REPEAT + 1] = {0};
  const double runs = count_runs(output, lengths);
  bool regular = false;
  for (size_t length = 2; length < LONGEST_REPEAT; length++)
    regular |= lengths[length] + lengths[length + 1] > REGULAR * runs;
  for (unsigned input = 0; input < inputs && regular; input++) {
    const column c = column_of(log, input);
    regular = !is_delayed_copy(&c, output);
  }
  return regular && runs >= FEWEST_READINGS && has_own_times(log);
}

static size_t drop_repeats(const column *c) {
  size_t count = 0;
  for (size_t row = c->rows; row-- > 1;) {
    if (*cell(c, row) == *cell(c, row - 1)) {
      *cell(c, row) = NAN;
      count++;
    }
  }
  return count;
}

sysident_screening sysident_log_screen(sysident_log *log, unsigned inputs) {
  sysident_screening found = {.codes = drop_zero_rows(log)};
  /* The outputs go first, or their codes would pass for responses. */
  for (unsigned channel = log->channels; channel-- > 0;) {
    const column c = column_of(log, channel);
    if (inputs > 0 && channel >= inputs && is_slow_sensor(log, inputs, &c))
      found.repeats += drop_repeats(&c);
    found.codes += drop_codes(log, inputs, channel, INFINITY);
  }
  found.codes += si_sensors_screen(log, inputs);
  return found;
}

sysident_screening sysident_log_screen_brief_codes(sysident_log *log, unsigned inputs) {
  sysident_screening found = {0};
  for (unsigned channel = log->channels; channel-- > 0;)
    found.codes += drop_codes(log, inputs, channel, BRIEF_ROWS);
  return found;
}
