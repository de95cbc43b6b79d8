/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Puts a log on an even clock. Rows whose steps are whole numbers of periods keep their values, and
 * holes stand where rows are missing. Other logs are interpolated linearly. */
#include "logs/chronology.h"
#include "logs/deadband.h"
#include "logs/memory.h"
#include "logs/merge.h"
#include "util/fail.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A log is on a grid if this share of its steps is within so many periods of it. The slack is for
 * time stamps that jitter or are rounded. */
#define ON_GRID_SHARE 0.9
#define ON_GRID_SLACK 0.25
/* Where most rows are missing, the period shows only in the shortest steps. */
#define SHORT_STEP_SHARE 0.1
/* A log that is written on change has few of those, and grows by this factor at most. */
#define SHORTEST_STEP_SHARE 0.02
#define MOST_GROWTH 64.0
/* A wanted period this near to the log's own is the same. */
#define SAME_PERIOD 0.01

typedef struct {
  const sysident_log *log;
  const si_entry *entries;
  size_t count;
  double period; /* 0: the rows keep their steps */
  double quiet;  /* rows are written on change, so values last through steps up to this long */
  bool resample;
  sysident_log *tidy; /* only counts rows while it has no arrays */
  size_t *places;
  sysident_tidying *tidying;
} grid;

static double step_to(const si_entry *entry) {
  return entry->restarts ? INFINITY : entry->time - entry[-1].time;
}

/* The mean of the steps from `shortest` to `longest`, both ends included despite rounding. */
static double mean_step(const grid *g, double shortest, double longest) {
  double sum = 0, steps = 0;
  for (size_t i = 1; i < g->count; i++) {
    const double step = step_to(g->entries + i);
    if (step > shortest * (1 - SAME_PERIOD) && step < longest * (1 + SAME_PERIOD)) {
      sum += step;
      steps++;
    }
  }
  return sum / steps;
}

static bool is_on_grid(const grid *g, double period) {
  size_t steps = 0, on = 0;
  for (size_t i = 1; i < g->count; i++) {
    const double periods = step_to(g->entries + i) / period;
    if (periods > 0 && periods <= SYSIDENT_LONGEST_HOLE) {
      steps++;
      on += fabs(periods - fmax(1, rint(periods))) <= ON_GRID_SLACK;
    }
  }
  return (double)on >= ON_GRID_SHARE * (double)steps;
}

static void choose_period_on_change(grid *g, double shortest) {
  const double least = mean_step(g, 0, g->quiet) / MOST_GROWTH;
  g->period = mean_step(g, 0.5 * shortest, 1.5 * shortest);
  g->resample = g->period < least || !is_on_grid(g, g->period);
  g->period = fmax(g->period, least);
}

static void choose_period(grid *g, double median) {
  const double guesses[] = {median, si_step_quantile(g->entries, g->count, SHORT_STEP_SHARE)};
  for (size_t i = 0; i < sizeof guesses / sizeof *guesses; i++) {
    g->period = mean_step(g, 0.5 * guesses[i], 1.5 * guesses[i]);
    if (is_on_grid(g, g->period) && median <= SYSIDENT_LONGEST_HOLE * g->period)
      return;
  }
  g->period = mean_step(g, 0, SYSIDENT_LONGEST_HOLE * median);
  g->resample = true;
}

/* A row between two entries' rows, or of missing values if there are none. */
static void add_row(grid *g, double time, const si_entry *from, const si_entry *to) {
  sysident_log *tidy = g->tidy;
  const size_t row = tidy->rows++, channels = tidy->channels;
  if (!tidy->values)
    return;
  tidy->times[row] = time;
  double *values = tidy->values + row * channels;
  const double along = from == to ? 1 : (time - from->time) / (to->time - from->time);
  for (size_t c = 0; c < channels; c++) {
    values[c] = to ? g->log->values[to->row * channels + c] : NAN;
    if (from != to && along < 1)
      values[c] = along * values[c] + (1 - along) * g->log->values[from->row * channels + c];
  }
}

static bool is_quiet(const grid *g, const si_entry *from, const si_entry *to) {
  return to->time - from->time <= g->quiet;
}

static void add_step(grid *g, const si_entry *from, const si_entry *to, double *last_time) {
  const bool quiet = is_quiet(g, from, to);
  if (g->resample) {
    for (; quiet && *last_time + g->period < to->time; g->tidying->unchanged++)
      add_row(g, *last_time += g->period, from, from);
    while (*last_time + g->period <= to->time)
      add_row(g, *last_time += g->period, from, to);
    return;
  }
  const double periods = g->period > 0 ? rint((to->time - from->time) / g->period) : 1;
  const si_entry *source = quiet ? from : NULL;
  size_t *count = quiet ? &g->tidying->unchanged : &g->tidying->missing;
  for (unsigned hole = 1; hole < periods; hole++, ++*count)
    add_row(g, from->time + hole * g->period, source, source);
  add_row(g, to->time, to, to);
}

static void lay_rows(grid *g, double own_period) {
  g->tidy->rows = g->tidying->missing = g->tidying->unchanged = g->tidying->breaks = 0;
  const double longest = own_period > 0 ? (SYSIDENT_LONGEST_HOLE + 1.5) * own_period : INFINITY;
  double last_time = 0;
  const si_entry *from = NULL;
  for (const si_entry *to = g->entries; to < g->entries + g->count; to++) {
    const bool breaks =
        from && (to->restarts || (to->time - from->time >= longest && !is_quiet(g, from, to)));
    if (breaks) {
      g->tidying->breaks++;
      add_row(g, NAN, NULL, NULL);
    }
    if (!from || breaks)
      add_row(g, last_time = to->time, to, to);
    else if (!to->repeat)
      add_step(g, from, to, &last_time);
    from = to->repeat ? from : to;
    if (g->places)
      g->places[to->row] = g->tidy->rows - 1;
  }
}

static sysident_status make_rows(grid *g, double own_period, sysident_error *error) {
  sysident_log *tidy = g->tidy;
  lay_rows(g, own_period);
  tidy->times = si_log_memory(tidy->rows, sizeof *tidy->times, error);
  tidy->values = si_log_memory((uint64_t)tidy->rows * tidy->channels, sizeof *tidy->values, error);
  if (!tidy->times || !tidy->values) {
    free(tidy->times);
    free(tidy->values);
    *tidy = (sysident_log){0};
    return SYSIDENT_ERROR_MEMORY;
  }
  lay_rows(g, own_period);
  return SYSIDENT_OK;
}

/* The period of a log that needs nothing done to it, or 0. */
static double even_period(const sysident_log *log) {
  if (log->rows < 2)
    return 0;
  const double period = (log->times[log->rows - 1] - log->times[0]) / (double)(log->rows - 1);
  for (size_t row = 1; row < log->rows; row++)
    if (!(fabs(log->times[row] - log->times[row - 1] - period) <= ON_GRID_SLACK * period))
      return 0;
  return period;
}

static bool differs(double wanted, double own) {
  return wanted > 0 && fabs(wanted - own) > SAME_PERIOD * own;
}

static sysident_status rebuild(grid *g, double wanted, sysident_error *error) {
  const double median = si_step_quantile(g->entries, g->count, 0.5);
  if (median == 0)
    return SYSIDENT_OK;
  const double shortest = si_step_quantile(g->entries, g->count, SHORTEST_STEP_SHARE);
  g->quiet = si_longest_unchanged(g->log, g->entries, g->count, shortest);
  if (g->quiet > 0)
    choose_period_on_change(g, shortest);
  else
    choose_period(g, median);
  const double own = g->period;
  g->tidying->period = differs(wanted, own) ? wanted : own;
  g->resample = g->tidying->resampled = wanted >= 0 && (g->resample || differs(wanted, own));
  g->period = wanted < 0 ? 0 : g->tidying->period;
  if ((double)g->count * own > (double)SYSIDENT_MAX_MEMORY / sizeof(double) * g->tidying->period)
    return si_fail(error, SYSIDENT_ERROR_LIMIT,
                   "The log has a row every %g, which is too far from the wanted %g.", own, wanted);
  if (g->places)
    memset(g->places, 0xff, g->log->rows * sizeof *g->places);
  return make_rows(g, wanted < 0 ? 0 : own, error);
}

static sysident_status tidy_rows(const sysident_log *log, double period, sysident_log *tidy,
                                 size_t *places, sysident_tidying *tidying, sysident_error *error) {
  *tidy = (sysident_log){.channels = log->channels};
  *tidying = (sysident_tidying){.period = even_period(log)};
  for (size_t row = 0; places && row < log->rows; row++)
    places[row] = row;
  if (tidying->period > 0 && !differs(period, tidying->period))
    return SYSIDENT_OK;

  si_entry *entries = si_log_memory(log->rows, sizeof *entries, error);
  if (!entries)
    return SYSIDENT_ERROR_MEMORY;
  grid g = {.log = log, .entries = entries, .tidy = tidy, .places = places, .tidying = tidying};
  g.count = si_chronology(log, entries, tidying);
  const sysident_status status = rebuild(&g, period, error);
  free(entries);
  return status;
}

sysident_status sysident_log_tidy(const sysident_log *log, unsigned inputs, double period,
                                  sysident_log *tidy, size_t *places, sysident_tidying *tidying,
                                  sysident_error *error) {
  if (!si_log_needs_merging(log, inputs))
    return tidy_rows(log, period, tidy, places, tidying, error);
  sysident_log merged = *log;
  merged.times = si_log_memory(log->rows, sizeof(double), error);
  merged.values = si_log_memory((uint64_t)log->rows * log->channels, sizeof(double), error);
  sysident_status status = SYSIDENT_ERROR_MEMORY;
  if (merged.times && merged.values) {
    sysident_tidying did = {0};
    si_log_merge(log, inputs, &merged, &did);
    status = tidy_rows(&merged, period, tidy, places, tidying, error);
    tidying->merged = did.merged;
    tidying->interpolated = did.interpolated;
    tidying->held = did.held;
    tidying->repeats -= did.merged < tidying->repeats ? did.merged : tidying->repeats;
  }
  if (status == SYSIDENT_OK && !tidy->values) {
    *tidy = merged;
    return status;
  }
  free(merged.times);
  free(merged.values);
  return status;
}
