/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "logs/window.h"

#include "logs/merge.h"
#include "robust/scale.h"

enum {
  ROWS_PER_DEAD_ROW = 8,
  ROWS_PER_GUESSED_ROW = 3,
  MOST_GUESSES = 3000, /* so that their work grows only as the rows do */
};

/* Of a sine wave's power: noise at 30 dB leaves 0.006. */
#define IMPURE 0.01

static sysident_score describe(const sysident_log *log, unsigned channel) {
  return sysident_compare(log->values + channel, log->channels, &(double){0}, 0, log->rows);
}

/* The stretch in which the last channel, an output, moves most. */
static sysident_log liveliest(const sysident_log *log, size_t rows) {
  sysident_log best = *log;
  double most = -1;
  for (size_t first = 0; first + rows <= log->rows; first += rows / 2) {
    const sysident_log part = {log->values + first * log->channels, log->times + first, rows,
                               log->channels};
    const sysident_score score = describe(&part, log->channels - 1);
    const double energy = score.rows ? (double)score.rows * score.spread : 0;
    if (energy > most) {
      most = energy;
      best = part;
    }
  }
  return best;
}

si_log_window si_log_window_of(const sysident_log *log, size_t rows, unsigned inputs,
                               bool centred) {
  const sysident_log stretch = liveliest(log, rows);
  return (si_log_window){.log = stretch,
                         .filled = stretch,
                         .inputs = inputs,
                         .centred = centred,
                         .from_start = stretch.values == log->values};
}

void si_log_window_place(si_log_window *window, si_arena *arena) {
  const uint64_t cells = window->log.rows * window->log.channels;
  window->filled.values = si_arena_take(arena, cells, sizeof(double));
  window->origins = si_arena_take(arena, window->log.channels, sizeof(double));
  window->delayed = si_arena_take(arena, cells, sizeof(double));
  window->outliers = si_arena_take(arena, cells, sizeof(bool));
}

static si_form signals_of(const si_log_window *window) {
  return si_form_of(window->inputs, window->log.channels - window->inputs, 1, 0, false);
}

/* From the median, as the mean may be an outlier's. */
static void centre(si_log_window *window, unsigned channel) {
  const sysident_log *log = &window->filled;
  size_t count = 0;
  for (size_t at = channel; at < log->rows * log->channels; at += log->channels)
    if (!isnan(log->values[at]))
      window->delayed[count++] = log->values[at];
  const double median = count ? si_order_statistic(window->delayed, count, count / 2) : 0;
  for (size_t at = channel; at < log->rows * log->channels; at += log->channels)
    log->values[at] -= median;
  window->origins[channel] = median;
}

si_record si_log_window_whole(const si_log_window *window) {
  return (si_record){.values = window->filled.values, .rows = (unsigned)window->filled.rows};
}

size_t sysident_log_last_move(const sysident_log *log, unsigned inputs) {
  const si_form form = si_form_of(inputs, log->channels - inputs, 1, 0, false);
  return si_record_last_move(&form,
                             &(si_record){.values = log->values, .rows = (unsigned)log->rows});
}

static size_t count_breaks(const sysident_log *log, unsigned inputs) {
  size_t count = 0;
  for (size_t at = log->channels; at < log->rows * log->channels; at++)
    count += at % log->channels < inputs && isnan(log->values[at]) &&
             !isnan(log->values[at - log->channels]);
  return count;
}

void si_log_window_fill(si_log_window *window, bool interpolate) {
  sysident_log *log = &window->filled;
  for (size_t i = 0; i < log->rows * log->channels; i++) {
    const double value = window->log.values[i];
    const bool faulty =
        window->faults && si_excludes(window->faults, window->inputs, i % log->channels, value);
    log->values[i] = isfinite(value) && !faulty ? value : NAN;
  }
  sysident_log_fill_levels(log, window->inputs);
  bool smooth = false; /* a step at the wrong row would spoil the fit */
  for (unsigned input = 0; input < window->inputs; input++)
    smooth |= !si_log_is_staircase(log, input);
  window->guessed = sysident_log_fill(log, interpolate && smooth ? window->inputs : 0);
  window->breaks = count_breaks(log, window->inputs);
  for (unsigned channel = 0; channel < log->channels && window->centred; channel++)
    centre(window, channel);
  const si_form form = signals_of(window);
  const si_record whole = si_log_window_whole(window);
  const size_t last = sysident_log_last_move(log, window->inputs);
  window->at_rest =
      window->from_start && last > 0 &&
      last <= si_record_first_measured(&form, &whole) + 2 * si_log_window_longest_lag(window);
}

void si_log_window_skip(si_log_window *window, unsigned lag) {
  window->skipped = window->at_rest || window->inputs == 0 ? 0 : lag;
  sysident_log left = window->filled;
  left.values += (size_t)window->skipped * left.channels;
  left.rows -= window->skipped;
  window->frames = fmax((double)describe(&left, left.channels - 1).rows, M_E);
}

double si_log_window_outlier_share(const si_log_window *window) {
  const size_t outputs = window->log.channels - window->inputs;
  double count = 0;
  for (size_t i = window->skipped * outputs; i < window->log.rows * outputs; i++)
    count += window->outliers[i];
  return count / (window->frames * (double)outputs);
}

unsigned si_log_window_longest_lag(const si_log_window *window) {
  return (unsigned)window->log.rows / ROWS_PER_DEAD_ROW;
}

unsigned si_log_window_guess_lag(const si_log_window *window, unsigned input) {
  const sysident_log *log = &window->filled;
  const size_t width = log->channels, rows = log->rows;
  const unsigned longest = (unsigned)rows / ROWS_PER_GUESSED_ROW;
  const double *u = log->values + input;
  double *deviations = window->delayed, *changes = deviations + rows;
  double mean = 0, known = 0, peak = 0;
  for (size_t row = 0; row < rows; row++) {
    mean += si_finite_or_zero(u[row * width]);
    known += isfinite(u[row * width]);
  }
  for (size_t row = 0; row < rows; row++)
    deviations[row] = si_finite_or_zero(u[row * width] - mean / known);
  unsigned best = 0;
  for (unsigned output = window->inputs; output < width; output++) {
    const double *y = log->values + output, spread = describe(log, output).spread;
    for (size_t row = 1; row < rows; row++)
      changes[row] = si_finite_or_zero((y[row * width] - y[(row - 1) * width]) / spread);
    for (unsigned lag = 0; lag <= longest; lag += 1 + longest / MOST_GUESSES) {
      double sum = 0;
      for (size_t row = lag + 1; row < rows; row++)
        sum += changes[row] * deviations[row - lag];
      best = fabs(sum) > peak ? lag : best;
      peak = fmax(fabs(sum), peak);
    }
  }
  return best;
}

/* Regresses u(t - lag) + u(t + lag) on u(t). Returns the slope, or NaN if that leaves much. */
static double recurrence(const sysident_log *log, unsigned input, size_t lag) {
  const double *u = log->values + input;
  double n = 0, x = 0, y = 0, xx = 0, xy = 0, yy = 0;
  for (size_t row = lag; row + lag < log->rows; row++) {
    const double middle = u[row * log->channels];
    const double ends = u[(row - lag) * log->channels] + u[(row + lag) * log->channels];
    if (isnan(middle + ends))
      continue;
    n++;
    x += middle;
    y += ends;
    xx += middle * middle;
    xy += middle * ends;
    yy += ends * ends;
  }
  xx -= x * x / n;
  xy -= x * y / n;
  return yy - y * y / n - xy * xy / xx < IMPURE * xx ? xy / xx : NAN;
}

/* For a sine wave the slope is 2 cos(w lag) at every lag. A ramp's is always 2. */
bool si_log_window_is_tone(const si_log_window *window, unsigned input) {
  bool turns = false;
  for (size_t lag = 1; lag <= window->log.rows / 4; lag = 2 * lag + 1) {
    const double slope = recurrence(&window->filled, input, lag);
    if (isnan(slope))
      return false;
    turns |= slope < 1;
  }
  return turns;
}

static sysident_score steps_of(const sysident_log *log, unsigned input) {
  const double *u = log->values + input;
  return sysident_compare(u + log->channels, log->channels, u, log->channels, log->rows - 1);
}

bool si_log_window_wanders(const si_log_window *window, unsigned input) {
  const sysident_score steps = steps_of(&window->filled, input);
  return 2 * steps.error_rms < steps.spread;
}

bool si_log_window_is_rough(const si_log_window *window) {
  bool rough = true;
  for (unsigned input = 0; input < window->inputs; input++) {
    const sysident_score steps = steps_of(&window->filled, input);
    rough &= steps.error_rms > steps.spread;
  }
  return rough;
}

si_record si_log_window_record(const si_log_window *window, const unsigned *lags) {
  const sysident_log *log = &window->filled;
  const size_t rows = log->rows - window->skipped;
  sysident_log_delay(log, lags, window->skipped, rows, window->delayed);
  for (size_t input = 0; input < window->inputs && window->at_rest; input++)
    for (size_t row = 0; row < lags[input] && row < rows; row++)
      window->delayed[row * log->channels + input] = log->values[input];
  return (si_record){.values = window->delayed,
                     .outliers = window->outliers +
                                 (size_t)window->skipped * (log->channels - window->inputs),
                     .rows = (unsigned)rows,
                     .from_start = window->at_rest,
                     .delays = lags,
                     .lambda = 1};
}
