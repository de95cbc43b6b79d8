/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Chooses a model's order and dead times among the identifier's own fits, by
 *
 *   cost = ln(mean |error|) + penalty (coefficients + sum of ln(1 + dead time))
 *
 * The penalty is BIC's, ln N / 2N, but no less than a fixed share, since the errors of a free run
 * are far from independent. The error is that of a free run. Where no free run explains anything,
 * as for an unstable plant or with no inputs, it is that of one step ahead. For each order, each
 * dead time descends from the best so far; the first guess is where the input best explains the
 * output's changes. */
#include "logs/solve.h"
#include "sysident-log.h"
#include "util/arena.h"
#include "util/fail.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const unsigned ORDERS[] = {0, 1, 2, 3, 4, 6, 8};

enum {
  MOST_ROWS = 8192,      /* a longer log is searched in its liveliest stretch */
  MOST_DEAD_TIME = 1000, /* rows */
  ROWS_PER_DEAD_ROW = 8,
  NEAR_LAGS = 3,
  ROWS_PER_COEFFICIENT = 4,
};

#define LEAST_PENALTY 0.015
#define EXACT 1e-4 /* an error below this share of the output's spread is as good as none */
/* A free run whose mean error is above this share of the spread explains next to nothing. */
#define USELESS 0.7
/* With the one-step error below this share of the free run's, the sensor's noise is too small to
 * bias a fit, and what spoils the free run is the inputs that had to be guessed. */
#define QUIET_SENSOR 0.25

typedef struct {
  unsigned order;
  bool interpolate;
  double cost, error;
  unsigned *lags; /* [channel] */
} candidate;

typedef struct {
  sysident_log log, filled, inputs_filled; /* the stretch that is searched */
  sysident_log delayed;
  const sysident_structure *wanted;
  unsigned inputs, outputs, longest_lag;
  bool free_run;
  unsigned *channels; /* 0, 1, 2, ... */
  double *out;        /* [row][output] */
  candidate trial, present, best, best_run;
  sysident_status status;
  sysident_error *error;
} search;

static void place(void *object, si_arena *arena) {
  search *s = object;
  const size_t rows = s->log.rows, channels = s->log.channels;
  sysident_log *copies[] = {&s->filled, &s->inputs_filled, &s->delayed};
  for (size_t i = 0; i < sizeof copies / sizeof *copies; i++) {
    *copies[i] = s->log;
    copies[i]->values = si_arena_take(arena, rows * channels, sizeof(double));
  }
  s->out = si_arena_take(arena, rows * s->outputs, sizeof *s->out);
  s->channels = si_arena_take(arena, channels, sizeof(unsigned));
  s->trial.lags = si_arena_take(arena, channels, sizeof(unsigned));
  s->present.lags = si_arena_take(arena, channels, sizeof(unsigned));
  s->best_run.lags = si_arena_take(arena, channels, sizeof(unsigned));
  s->best.lags = si_arena_take(arena, channels, sizeof(unsigned));
}

static sysident_score describe(const sysident_log *log, unsigned channel) {
  return sysident_compare(log->values + channel, log->channels, &(double){0}, 0, log->rows);
}

/* The stretch in which the last channel, an output, moves most. */
static sysident_log liveliest(const sysident_log *log) {
  sysident_log best = *log;
  double most = -1;
  for (size_t first = 0; first + MOST_ROWS <= log->rows; first += MOST_ROWS) {
    const sysident_log part = {log->values + first * log->channels, log->times + first, MOST_ROWS,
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

static unsigned guess_lag(const search *s, unsigned input) {
  const size_t width = s->log.channels;
  const double *u = s->filled.values + input;
  double mean = 0, known = 0, peak = 0;
  for (size_t row = 0; row < s->log.rows; row++) {
    mean += isfinite(u[row * width]) ? u[row * width] : 0;
    known += isfinite(u[row * width]);
  }
  mean /= known;
  unsigned best = 0;
  for (unsigned output = s->inputs; output < width; output++) {
    const double *y = s->filled.values + output, spread = describe(&s->log, output).spread;
    for (unsigned lag = 0; lag <= s->longest_lag; lag++) {
      double sum = 0;
      for (size_t row = lag + 1; row < s->log.rows; row++) {
        const double term =
            (y[row * width] - y[(row - 1) * width]) * (u[(row - lag) * width] - mean);
        sum += isfinite(term) ? term : 0;
      }
      if (fabs(sum) / spread > peak) {
        peak = fabs(sum) / spread;
        best = lag;
      }
    }
  }
  return best;
}

static sysident_settings settings_for(const search *s, unsigned order) {
  sysident_settings settings = sysident_default_settings();
  settings.layout = (sysident_layout){.channels = s->log.channels,
                                      .inputs = {s->channels, s->inputs},
                                      .outputs = {s->channels + s->inputs, s->outputs},
                                      .taps = s->inputs ? (order ? order : 1) : 0,
                                      .feedback = order,
                                      .intercept = s->wanted->intercept};
  settings.tuning.lambda = 1;
  settings.robust = s->wanted->robust;
  return settings;
}

/* The geometric mean over the outputs, as a share of their spread. Every candidate is scored on the
 * rows that the longest dead time would leave. */
static double run_error(search *s, const sysident_layout *layout, const double *coefficients) {
  const size_t width = s->log.channels, first = s->longest_lag;
  sysident_log_delay(s->free_run ? &s->inputs_filled : &s->log, s->trial.lags, 0, s->log.rows,
                     s->delayed.values);
  if (s->free_run)
    s->status = sysident_free_run(layout, coefficients, &s->delayed, s->out, s->error);
  else
    sysident_predict(layout, coefficients, &s->delayed, s->out);
  double logs = 0;
  for (size_t i = 0; i < s->outputs; i++) {
    const sysident_score score =
        sysident_compare(s->log.values + first * width + s->inputs + i, width,
                         s->out + first * s->outputs + i, s->outputs, s->log.rows - first);
    logs += score.spread > 0 ? log(fmax(score.error_mean_size / score.spread, EXACT)) : 0;
  }
  return exp(logs / s->outputs);
}

static void evaluate(search *s) {
  candidate *trial = &s->trial;
  trial->cost = INFINITY;
  const sysident_settings settings = settings_for(s, trial->order);
  const unsigned regressors = sysident_layout_regressors(&settings.layout);
  sysident *ident = NULL;
  if (s->status || regressors == 0 || ((size_t)regressors * ROWS_PER_COEFFICIENT > s->log.rows) ||
      (s->status = sysident_create(&settings, &ident, s->error)))
    return;
  sysident_log_delay(trial->interpolate ? &s->filled : &s->log, trial->lags, 0, s->log.rows,
                     s->delayed.values);
  sysident_process(ident, s->delayed.values, s->log.rows, s->out);
  const double rows = (double)sysident_read_counts(ident).updates;
  if (rows >= regressors * ROWS_PER_COEFFICIENT) {
    trial->error = run_error(s, &settings.layout, sysident_read_model(ident)->coefficients);
    double size = regressors + trial->interpolate;
    for (unsigned input = 0; input < s->inputs; input++)
      size += log1p(trial->lags[input]);
    /* The spare rows, since an error that was fitted to few of them flatters. */
    const double bic = log(rows) / (2 * (rows - ROWS_PER_COEFFICIENT * regressors + 1));
    trial->cost = log(trial->error) + size * (s->free_run ? fmax(bic, LEAST_PENALTY) : bic);
  }
  sysident_destroy(ident);
}

static void copy(const search *s, const candidate *from, candidate *to) {
  unsigned *lags = memcpy(to->lags, from->lags, s->log.channels * sizeof *lags);
  *to = *from;
  to->lags = lags;
}

/* Keeps the present candidate with one dead time changed, if that is better. */
static bool try_lag(search *s, unsigned input, int64_t lag) {
  if (lag < 0 || lag > s->longest_lag || lag == s->present.lags[input])
    return false;
  copy(s, &s->present, &s->trial);
  s->trial.lags[input] = (unsigned)lag;
  evaluate(s);
  if (!(s->trial.cost < s->present.cost))
    return false;
  copy(s, &s->trial, &s->present);
  return true;
}

static void descend(search *s, unsigned input) {
  for (int64_t direction = -1; direction <= 1; direction += 2) {
    int64_t step = 1;
    while (step > 0)
      step = try_lag(s, input, s->present.lags[input] + direction * step) ? 2 * step : step / 2;
  }
}

static void try_order(search *s, unsigned order, bool interpolate, const unsigned *guesses) {
  copy(s, &s->best, &s->trial);
  s->trial.order = order;
  s->trial.interpolate = interpolate;
  evaluate(s);
  copy(s, &s->trial, &s->present);
  for (unsigned input = 0; input < s->inputs && s->wanted->dead_time == SYSIDENT_FIND; input++) {
    try_lag(s, input, guesses[input]);
    try_lag(s, input, 1);
    descend(s, input);
    /* Holes make the cost rough. */
    const int64_t found = s->present.lags[input];
    for (int64_t lag = found - NEAR_LAGS; lag <= found + NEAR_LAGS; lag++)
      if (llabs(lag - found) > 1)
        try_lag(s, input, lag);
  }
  if (s->present.cost < s->best.cost)
    copy(s, &s->present, &s->best);
}

/* A first tap that is next to nothing belongs to the dead time. */
static void drop_leading_taps(search *s) {
  const double tolerated = s->best.error * (1 + LEAST_PENALTY / 2);
  for (unsigned input = 0; input < s->inputs && s->wanted->dead_time == SYSIDENT_FIND; input++) {
    for (unsigned tap = 1; tap < s->best.order && s->best.lags[input] < s->longest_lag; tap++) {
      copy(s, &s->best, &s->trial);
      s->trial.lags[input]++;
      evaluate(s);
      if (!(s->trial.cost < INFINITY && s->trial.error <= tolerated))
        break;
      copy(s, &s->trial, &s->best);
    }
  }
}

static void try_orders(search *s, bool has_holes, const unsigned *guesses) {
  const int given = s->wanted->order;
  s->best = (candidate){
      .order = given > 0 ? given : 0, .cost = INFINITY, .error = INFINITY, .lags = s->best.lags};
  for (unsigned input = 0; input < s->inputs; input++)
    s->best.lags[input] = guesses[input];
  const size_t count = given == SYSIDENT_FIND ? sizeof ORDERS / sizeof *ORDERS : 1;
  for (size_t i = 0; i < count; i++)
    for (unsigned interpolate = 0; interpolate <= has_holes; interpolate++)
      try_order(s, given == SYSIDENT_FIND ? ORDERS[i] : (unsigned)given, interpolate, guesses);
  /* Spare taps may have stood in for a dead time that was too short. */
  for (unsigned tried = UINT_MAX;
       given == SYSIDENT_FIND && s->best.order > 0 && s->best.order < tried;) {
    tried = s->best.order;
    try_order(s, tried - 1, s->best.interpolate, guesses);
  }
  drop_leading_taps(s);
}

static void choose(search *s, bool has_holes, bool guessed_inputs, const unsigned *guesses) {
  try_orders(s, has_holes, guesses);
  if (!s->free_run || (s->best.error <= USELESS && !guessed_inputs))
    return;
  copy(s, &s->best, &s->best_run);
  s->free_run = false;
  try_orders(s, false, guesses);
  const double run_error = s->best_run.error;
  if (isinf(s->best.cost) || (run_error <= USELESS && s->best.error > QUIET_SENSOR * run_error))
    copy(s, &s->best_run, &s->best);
}

sysident_status sysident_find_structure(const sysident_log *log, unsigned inputs,
                                        sysident_structure *structure, sysident_error *error) {
  if (inputs >= log->channels || log->rows == 0)
    return si_fail(error, SYSIDENT_ERROR_SETTINGS, "The log has no rows, or no output.");
  search s = {.log = liveliest(log),
              .wanted = structure,
              .inputs = inputs,
              .outputs = log->channels - inputs,
              .free_run = inputs > 0,
              .error = error};
  const bool find_lags = structure->dead_time == SYSIDENT_FIND;
  const size_t longest = inputs && find_lags ? s.log.rows / ROWS_PER_DEAD_ROW : 0;
  s.longest_lag = longest < MOST_DEAD_TIME ? (unsigned)longest : MOST_DEAD_TIME;
  void *memory = NULL;
  if ((s.status = si_arena_build(place, &s, &memory, error)))
    return s.status;

  for (unsigned channel = 0; channel < log->channels; channel++)
    s.channels[channel] = channel;
  const size_t size = s.log.rows * log->channels * sizeof *log->values;
  memcpy(s.filled.values, s.log.values, size);
  memcpy(s.inputs_filled.values, s.log.values, size);
  const bool guessed_inputs = sysident_log_fill(&s.inputs_filled, inputs) > 0;
  const bool has_holes = sysident_log_fill(&s.filled, log->channels) > 0;
  for (unsigned input = 0; input < inputs; input++)
    structure->dead_times[input] =
        find_lags ? guess_lag(&s, input) : (unsigned)structure->dead_time;

  choose(&s, has_holes, guessed_inputs, structure->dead_times);
  structure->order = (int)s.best.order;
  structure->interpolate = s.best.interpolate;
  for (unsigned input = 0; input < inputs; input++)
    structure->dead_times[input] = find_lags && isinf(s.best.cost) ? 0 : s.best.lags[input];
  free(memory);
  return s.status;
}
