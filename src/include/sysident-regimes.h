/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Fits a Markov-switching regression to a whole log by maximum likelihood, with no start values.
 *
 *   sysident_regimes *found;
 *   if (sysident_fit_regimes(&layout, &log, NULL, &found, &error) != SYSIDENT_OK)
 *     return fail(error.message);
 *   const double *of_row = found->probabilities + row * found->model.modes;
 *   sysident_regimes_free(found); */
#pragma once

#include "sysident-log.h"

typedef enum {
  SYSIDENT_VARIANCE_AUTO,     /* as the evidence says */
  SYSIDENT_VARIANCE_SHARED,   /* one for all the modes */
  SYSIDENT_VARIANCE_SEPARATE, /* each mode has its own */
} sysident_variance;

/* All zeros are the defaults. */
typedef struct {
  unsigned modes;     /* 0: find the count */
  unsigned max_modes; /* most that are found; 0: as in sysident_default_settings() */
  sysident_variance variance;
  bool no_outliers; /* every row belongs to a mode, however far off it is */
  sysident_isa isa;
  uint64_t reserved[8];
} sysident_regime_settings;

/* The modes are numbered as they first appear. There are fewer than were asked for only if the log
 * cannot carry more. */
typedef struct {
  sysident_model model;        /* its arrays up to `transition`, and `mode`; no layout */
  const double *probabilities; /* [row][mode], given the whole log */
  const double *dwell;         /* [mode]: the mean rows in a visit */
  double log_likelihood;       /* of the rows that were fitted, from the chain's stationary law */
  bool shared_variance;
  size_t fitted;   /* rows that have all their values and history, with no outlier in it */
  size_t outliers; /* among those */
  size_t skipped;  /* rows that lack a value, beyond the first few that lack their history */
  uint64_t reserved[8];
} sysident_regimes;

/* The log is tidy if the layout reaches back. `settings` may be NULL. On failure *found is NULL. */
SYSIDENT_API sysident_status sysident_fit_regimes(const sysident_layout *layout,
                                                  const sysident_log *log,
                                                  const sysident_regime_settings *settings,
                                                  sysident_regimes **found, sysident_error *error);
SYSIDENT_API void sysident_regimes_free(sysident_regimes *found);
