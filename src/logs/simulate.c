/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs a model y = B u + A y + c over a log.
 *
 * A free run is linear in its first outputs s, so it is run once from a guess, s is corrected by
 * least squares on the responses to each of its elements, and it is run again. */
#include "logs/memory.h"
#include "sysident-log.h"
#include "util/arena.h"
#include "util/fail.h"
#include "util/solve.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
  STATE_ROWS = 4096,      /* that the first state is fitted to */
  MOST_FITTED_STATES = 64 /* a larger state keeps its guess, as the cost grows with its cube */
};

#define DECAYED 1e-9 /* a response below this has ended */
#define RIDGE 1e-6   /* a state that the outputs show less than this keeps its guess */

typedef struct {
  const sysident_layout *layout;
  const double *coefficients;
  size_t targets, regressors, states;
  double *past;           /* [feedback + STATE_ROWS][target]: the outputs of a run */
  double *responses;      /* [feedback + 1][target][state], newest first */
  double *factor;         /* [state + 1][state + 1]: triangular, and then a row to take in */
  double complex *system; /* [target][target + 1] */
} runner;

size_t sysident_layout_history(const sysident_layout *layout) {
  const size_t inputs =
      layout->inputs.count && layout->taps ? (size_t)layout->delay + layout->taps - 1 : 0;
  return inputs > layout->feedback ? inputs : layout->feedback;
}

/* These calls get no imaginary parts, and keep each row in its place. */
static bool can_run(const sysident_layout *layout) {
  return !layout->is_complex && !layout->target_delay;
}

/* B u + c at a frame. */
static inline double forced(const sysident_layout *layout, const double *h, const double *frame) {
  const ptrdiff_t width = layout->channels, delay = layout->delay, taps = layout->taps;
  double sum = 0;
  for (unsigned i = 0; i < layout->inputs.count; i++)
    for (ptrdiff_t tap = 0; tap < taps; tap++)
      sum += *h++ * frame[(ptrdiff_t)layout->inputs.index[i] - (delay + tap) * width];
  return layout->intercept ? sum + h[(size_t)layout->outputs.count * layout->feedback] : sum;
}

/* A y, where output i lies at index[i], or at i if there is no index, in rows of `width`. */
static inline double fed_back(const sysident_layout *layout, const double *h, const double *row,
                              const unsigned *index, ptrdiff_t width) {
  const double *a = h + (size_t)layout->inputs.count * layout->taps;
  double sum = 0;
  for (unsigned i = 0; i < layout->outputs.count; i++, a += layout->feedback)
    for (ptrdiff_t lag = layout->feedback; lag > 0; lag--)
      sum += a[lag - 1] * row[(index ? index[i] : i) - lag * width];
  return sum;
}

static inline double one_step(const sysident_layout *layout, const double *h, const double *frame) {
  return forced(layout, h, frame) +
         fed_back(layout, h, frame, layout->outputs.index, layout->channels);
}

void sysident_simulate(const sysident_layout *layout, const double *coefficients, double *frames,
                       size_t count) {
  const size_t regressors = sysident_layout_regressors(layout);
  const unsigned parts = sysident_layout_parts(layout);
  for (double *frame = frames; count--; frame += layout->channels)
    for (unsigned i = 0; i < parts * layout->outputs.count; i++)
      frame[parts * layout->outputs.index[i / parts] + i % parts] =
          can_run(layout) ? one_step(layout, coefficients + i * regressors, frame) : NAN;
}

/* Writes a value for each target of each row whose `history` rows lie in its own stretch. */
static void each_row(const sysident_layout *layout, const double *coefficients,
                     const sysident_log *log, size_t history, bool feedback, double *out) {
  const size_t regressors = sysident_layout_regressors(layout), targets = layout->outputs.count;
  for (size_t row = 0, unbroken = 0; row < log->rows; row++) {
    unbroken = history && isnan(log->times[row]) ? row + 1 : unbroken;
    const double *frame = log->values + row * log->channels;
    for (size_t i = 0; i < targets; i++) {
      const double *h = coefficients + i * regressors;
      const double value = row < unbroken + history || !can_run(layout) ? NAN
                           : feedback                                   ? one_step(layout, h, frame)
                                                                        : forced(layout, h, frame);
      out[row * targets + i] = isfinite(value) ? value : NAN;
    }
  }
}

void sysident_predict(const sysident_layout *layout, const double *coefficients,
                      const sysident_log *log, double *out) {
  each_row(layout, coefficients, log, sysident_layout_history(layout), true, out);
}

/* Turns B u + c into y, in rows that have their past before them. An unstable run is held finite,
 * so that it is scored as wrong rather than as missing. */
static void recur(const runner *r, double *rows, size_t count) {
  const double most = 1e150;
  for (double *row = rows; count--; row += r->targets) {
    for (size_t i = 0; i < r->targets; i++) {
      const double y = row[i] + fed_back(r->layout, r->coefficients + i * r->regressors, row, NULL,
                                         (ptrdiff_t)r->targets);
      row[i] = y > most ? most : y < -most ? -most : y;
    }
  }
}

static const double *feedback_of(const runner *r, size_t target) {
  return r->coefficients + target * r->regressors +
         (size_t)r->layout->inputs.count * r->layout->taps;
}

/* Every past output is the first measured one, or else the level at which the model would rest. */
static void guess_state(const runner *r, const double *drive, const double *frames, size_t count) {
  const size_t n = r->targets, feedback = r->layout->feedback;
  for (size_t i = 0; i < n; i++) {
    for (size_t j = 0; j < n; j++) {
      r->system[i * (n + 1) + j] = i == j;
      for (size_t lag = 0; lag < feedback; lag++)
        r->system[i * (n + 1) + j] -= feedback_of(r, i)[j * feedback + lag];
    }
    r->system[i * (n + 1) + n] = drive[i];
  }
  si_solve(r->system, n, 1);
  for (size_t i = 0; i < n; i++) {
    double level = NAN;
    for (size_t row = 0; row < count && !isfinite(level); row++)
      level = frames[row * r->layout->channels + r->layout->outputs.index[i]];
    level = isfinite(level) ? level : creal(r->system[i * (n + 1) + n]);
    for (size_t lag = 0; lag < feedback; lag++)
      r->past[lag * n + i] = isfinite(level) ? level : 0;
  }
}

/* Moves the responses on by a row, and returns the size of the largest. */
static double advance_responses(const runner *r) {
  const size_t n = r->states, feedback = r->layout->feedback, row_size = r->targets * n;
  memmove(r->responses + row_size, r->responses, feedback * row_size * sizeof *r->responses);
  memset(r->responses, 0, row_size * sizeof *r->responses);
  double largest = 0;
  for (size_t i = 0; i < r->targets; i++) {
    for (size_t term = 0; term < n; term++) {
      const double *older = r->responses + (term % feedback + 1) * row_size + term / feedback * n;
      for (size_t k = 0; k < n; k++) {
        r->responses[i * n + k] += feedback_of(r, i)[term] * older[k];
        largest = fabs(older[k]) > largest ? fabs(older[k]) : largest;
      }
    }
  }
  return largest;
}

/* By Givens rotations: the responses of a high order are too alike for normal equations. */
static void take_in_row(double *factor, size_t n) {
  double *x = factor + n * (n + 1);
  for (size_t j = 0; j < n; j++) {
    double *row = factor + j * (n + 1);
    const double length = sqrt(row[j] * row[j] + x[j] * x[j]);
    const double cosine = row[j] / length, sine = x[j] / length;
    for (size_t k = j; k <= n; k++) {
      const double kept = cosine * row[k] + sine * x[k];
      x[k] = cosine * x[k] - sine * row[k];
      row[k] = kept;
    }
  }
}

static void correct_state(const runner *r, const double *frames, size_t count) {
  const size_t n = r->states, feedback = r->layout->feedback;
  double *x = r->factor + n * (n + 1);
  for (size_t i = 0; i < n * (n + 1); i++)
    r->factor[i] = i % (n + 2) ? 0 : RIDGE;
  memset(r->responses, 0, n * n * sizeof *r->responses);
  for (size_t k = 0; k < n; k++)
    r->responses[((feedback - 1 - k / r->targets) * r->targets + k % r->targets) * n + k] = 1;

  for (size_t row = 0; row < count; row++) {
    const double largest = advance_responses(r);
    if (largest < DECAYED || largest > 1 / DECAYED)
      break;
    for (size_t i = 0; i < r->targets; i++) {
      memcpy(x, r->responses + i * n, n * sizeof *x);
      x[n] = frames[row * r->layout->channels + r->layout->outputs.index[i]] -
             r->past[n + row * r->targets + i];
      if (isfinite(x[n]))
        take_in_row(r->factor, n);
    }
  }
  for (size_t j = n; j-- > 0;) {
    const double *row = r->factor + j * (n + 1);
    x[j] = row[n];
    for (size_t k = j + 1; k < n; k++)
      x[j] -= row[k] * x[k];
    r->past[j] += x[j] /= row[j];
  }
}

/* `out` holds B u + c for a stretch, and gets y. */
static void run_stretch(const runner *r, const double *frames, size_t count, double *out) {
  const size_t opening = count < STATE_ROWS ? count : STATE_ROWS;
  const size_t size = opening * r->targets * sizeof *out;
  double *run = r->past + r->states;
  guess_state(r, out, frames, opening);
  if (r->states <= MOST_FITTED_STATES) {
    recur(r, memcpy(run, out, size), opening);
    correct_state(r, frames, opening);
  }
  recur(r, memcpy(run, out, size), opening);
  memcpy(out, run, size);
  recur(r, out + opening * r->targets, count - opening);
}

static void place(void *object, si_arena *arena) {
  runner *r = object;
  const uint64_t n = r->states <= MOST_FITTED_STATES ? r->states : r->targets;
  r->past = si_arena_take(arena, r->states + STATE_ROWS * r->targets, sizeof *r->past);
  r->responses = si_arena_take(arena, (n + r->targets) * n, sizeof *r->responses);
  r->factor = si_arena_take(arena, (n + 1) * (n + 1), sizeof *r->factor);
  r->system = si_arena_take(arena, r->targets * (r->targets + 1), sizeof *r->system);
}

sysident_status sysident_free_run(const sysident_layout *layout, const double *coefficients,
                                  const sysident_log *log, double *out, sysident_error *error) {
  if (!can_run(layout))
    return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                   "A free run over a log cannot take %s. Give the model to sysident_create().",
                   layout->is_complex ? "a complex model" : "a target-delay");
  sysident_layout inputs_alone = *layout;
  inputs_alone.feedback = 0;
  each_row(layout, coefficients, log, sysident_layout_history(&inputs_alone), false, out);
  runner r = {.layout = layout,
              .coefficients = coefficients,
              .targets = layout->outputs.count,
              .regressors = sysident_layout_regressors(layout),
              .states = (size_t)layout->outputs.count * layout->feedback};
  void *memory = NULL;
  const sysident_status status = r.states ? si_arena_build(place, &r, &memory, error) : SYSIDENT_OK;
  for (size_t first = 0, end = 0; memory && first < log->rows; first = end + 1) {
    for (end = first; end < log->rows && !isnan(out[end * r.targets]);)
      end++;
    if (end > first)
      run_stretch(&r, log->values + first * log->channels, end - first, out + first * r.targets);
  }
  free(memory);
  return status;
}

void sysident_predict_noise(const sysident_layout *layout, const double *noise_coefficients,
                            const sysident_log *log, double *run) {
  const size_t targets = layout->outputs.count;
  for (size_t i = 0; i < targets; i++) {
    double past[SYSIDENT_NOISE_LAGS] = {0};
    for (size_t row = 0; row < log->rows; row++) {
      double *value = run + row * targets + i, expected = 0;
      for (size_t lag = 0; lag < SYSIDENT_NOISE_LAGS; lag++)
        expected += noise_coefficients[i * SYSIDENT_NOISE_LAGS + lag] * past[lag];
      const double noise = log->values[row * log->channels + layout->outputs.index[i]] - *value;
      memmove(past + 1, past, sizeof past - sizeof *past);
      past[0] = isfinite(noise) ? noise : expected;
      *value += expected;
    }
  }
}

sysident_score sysident_compare(const double *measured, size_t measured_stride,
                                const double *modelled, size_t modelled_stride, size_t rows) {
  sysident_score score = {0};
  /* Sums are taken about the first value, which keeps their digits under a large offset. */
  double origin = 0, sum = 0, squares = 0, errors = 0, error_squares = 0, error_sizes = 0;
  for (size_t row = 0; row < rows; row++) {
    const double y = measured[row * measured_stride], e = y - modelled[row * modelled_stride];
    if (!isfinite(y) || isnan(e))
      continue;
    origin = score.rows++ ? origin : y;
    sum += y - origin;
    squares += (y - origin) * (y - origin);
    errors += e;
    error_squares += e * e;
    error_sizes += fabs(e);
  }
  const double n = (double)score.rows;
  score.spread = sqrt(fmax(0, squares - sum * sum / n) / n);
  score.error_rms = sqrt(error_squares / n);
  score.error_spread = sqrt(fmax(0, error_squares - errors * errors / n) / n);
  score.error_mean_size = error_sizes / n;
  score.fit = score.spread > 0 ? 100 * (1 - score.error_rms / score.spread) : NAN;
  return score;
}
