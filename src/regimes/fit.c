/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The whole-log fit. The modes are searched for on an excerpt if the log is long, and then fitted
 * to all of it. What that fit shows leads a second search: the rows that it fits worst join the
 * excerpt, and with feedback the rows after its outliers are set aside. */
#include "logs/memory.h"
#include "regimes/count.h"
#include "regimes/result.h"
#include "regressor/layout.h"
#include "util/fail.h"

#include <stdlib.h>

/* An excerpt has this many rows, and these more for each regressor. A log that is not twice as long
 * is searched whole. */
#define EXCERPT_ROWS 8192
#define EXCERPT_ROWS_PER_TERM 256
/* The last fit ends with this much left to gain, and a share more for each row. */
#define LAST_NATS 2e-3
#define LAST_NATS_PER_ROW 1e-6
#define LAST_PASSES 500
/* A burst of outliers has this many times the usual variance, and seldom more of them than this. */
#define BURST_VARIANCE_RATIO 9
#define BURST_OUTLIERS 4

typedef struct {
  sysident_layout layout;
  unsigned indices[SYSIDENT_MAX_CHANNELS];
  sysident_regime_settings settings;
  unsigned rows, excerpt_rows; /* 0 without an excerpt */
  si_table whole, excerpt;
  si_count count;
} fit;

static si_table *searched(fit *self) {
  return self->excerpt_rows ? &self->excerpt : &self->whole;
}

static void place(void *object, si_arena *arena) {
  fit *self = object;
  const sysident_regime_settings *settings = &self->settings;
  const unsigned modes = settings->modes ? settings->modes : settings->max_modes;
  si_window sizes = {.regressors = sysident_layout_regressors(&self->layout),
                     .targets = sysident_layout_targets(&self->layout),
                     .capacity = self->rows};
  si_table_place(&self->whole, &sizes, modes, settings->isa, arena);
  sizes.capacity = EXCERPT_ROWS + EXCERPT_ROWS_PER_TERM * sizes.regressors;
  self->excerpt_rows = self->rows > 2 * sizes.capacity ? sizes.capacity : 0;
  if (self->excerpt_rows)
    si_table_place(&self->excerpt, &sizes, modes, settings->isa, arena);
  self->count.settings = settings;
  si_count_place(&self->count, searched(self), modes, arena);
}

/* Fits one mode afresh. */
static void start(fit *self, bool with_worst) {
  if (self->excerpt_rows)
    si_table_excerpt(&self->excerpt, &self->whole, self->excerpt_rows, with_worst);
  si_count_start(&self->count, searched(self));
}

static unsigned feedback_lags(const fit *self) {
  return self->layout.feedback ? self->layout.feedback : self->layout.states.count > 0;
}

/* Outliers that come close together, with the rows after them, pose as a brief and noisy mode. */
static void remove_bursts(si_mixture *mixture, unsigned lags) {
  for (unsigned k = mixture->count; k-- > 0;) {
    const si_component *mode = &mixture->modes[k], *commonest = mode;
    for (unsigned j = 0; j < mixture->count; j++)
      commonest = mixture->modes[j].frames > commonest->frames ? &mixture->modes[j] : commonest;
    bool noisy = false;
    for (unsigned a = 0; a < mixture->targets; a++)
      noisy |= mode->variance[a] > BURST_VARIANCE_RATIO * commonest->variance[a];
    if (noisy && BURST_OUTLIERS * (lags + 1) * (1 - mixture->transition[k][k]) > 1)
      si_mixture_remove(mixture, k);
  }
}

/* Judges every row by the best model, and sets aside those after outliers. Returns whether any rows
 * were or are set aside. */
static bool review(fit *self, bool runs) {
  const unsigned lags = feedback_lags(self);
  const double before = self->whole.rows;
  si_candidate *trial = &self->count.trial;
  si_candidate_copy(trial, &self->count.best);
  if (lags > 0 && trial->robust && !self->settings.modes)
    remove_bursts(&trial->mixture, lags);
  si_table_use_all(&self->whole);
  si_baum_welch_expect(&self->whole, trial);
  return si_table_skip_aftermath(&self->whole, lags, runs) > 0 || self->whole.rows != before;
}

static void search(fit *self) {
  si_count_search(&self->count, searched(self));
  /* Rows that an excerpt lacks may be outliers, whatever it shows. */
  if (!self->excerpt_rows)
    si_count_try_without_outliers(&self->count, &self->whole);
}

static void find_modes(fit *self) {
  start(self, false);
  if (feedback_lags(self) > 0 && review(self, false))
    start(self, false);
  search(self);
  if ((feedback_lags(self) > 0 || self->excerpt_rows) &&
      (review(self, true) || self->excerpt_rows)) {
    start(self, true);
    search(self);
  }
  si_baum_welch_fit(&self->whole, &self->count.best, LAST_PASSES,
                    LAST_NATS + LAST_NATS_PER_ROW * self->rows);
}

static sysident_status take_settings(fit *self, const sysident_layout *layout,
                                     const sysident_log *log, sysident_error *error) {
  sysident_regime_settings *settings = &self->settings;
  if (!settings->max_modes)
    settings->max_modes = sysident_default_settings().switching.max_modes;
  if (settings->modes > SYSIDENT_MAX_MODES || settings->max_modes > SYSIDENT_MAX_MODES)
    return si_fail(error, SYSIDENT_ERROR_LIMIT, "A log can have at most %d modes.",
                   SYSIDENT_MAX_MODES);
  if (settings->variance > SYSIDENT_VARIANCE_SEPARATE)
    return si_fail(error, SYSIDENT_ERROR_SETTINGS, "The variance is not auto, shared or separate.");
  if (layout->channels != log->channels)
    return si_fail(error, SYSIDENT_ERROR_SETTINGS, "The layout has %u channels, and the log %u.",
                   layout->channels, log->channels);
  if (log->rows > SYSIDENT_MAX_MEMORY / sizeof(double))
    return si_fail(error, SYSIDENT_ERROR_LIMIT, "The log has too many rows to be held whole.");
  self->rows = (unsigned)log->rows;
  const sysident_status status = si_layout_resolve(layout, &self->layout, self->indices, error);
  if (status == SYSIDENT_OK && sysident_layout_regressors(&self->layout) > SYSIDENT_MAX_REGRESSORS)
    return si_fail(error, SYSIDENT_ERROR_LIMIT, "A mode can have at most %d terms.",
                   SYSIDENT_MAX_REGRESSORS);
  return status == SYSIDENT_OK ? si_isa_resolve(&settings->isa, error) : status;
}

static sysident_status run(fit *self, const sysident_log *log, sysident_regimes **found,
                           sysident_error *error) {
  const unsigned needed = sysident_layout_regressors(&self->layout) + SI_SPARE_FRAMES;
  si_table_fill(&self->whole, &self->layout, log);
  if (self->whole.rows < needed)
    return si_fail(error, SYSIDENT_ERROR_DATA,
                   "Only %.0f rows have all their values and history, and this model needs %u.",
                   self->whole.rows, needed);
  find_modes(self);
  *found = si_regimes_result(&self->whole, &self->count.best, self->layout.intercept, error);
  if (!*found)
    return SYSIDENT_ERROR_MEMORY;
  const size_t lacking = log->rows - (size_t)si_total(self->whole.complete, log->rows);
  const size_t history = sysident_layout_history(&self->layout);
  (*found)->skipped = lacking > history ? lacking - history : 0;
  return SYSIDENT_OK;
}

sysident_status sysident_fit_regimes(const sysident_layout *layout, const sysident_log *log,
                                     const sysident_regime_settings *settings,
                                     sysident_regimes **found, sysident_error *error) {
  *found = NULL;
  fit *self = si_log_memory(1, sizeof *self, error);
  if (!self)
    return SYSIDENT_ERROR_MEMORY;
  if (settings)
    self->settings = *settings;
  void *memory = NULL;
  sysident_status status = take_settings(self, layout, log, error);
  if (status == SYSIDENT_OK)
    status = si_arena_build(place, self, &memory, error);
  if (status == SYSIDENT_OK) {
    const uint64_t mode = si_denormals_flush();
    status = run(self, log, found, error);
    si_denormals_restore(mode);
  }
  free(memory);
  free(self);
  return status;
}
