/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A log, read whole by csvparse and put on an even clock. */
#pragma once

#include "options.h"

#include <sysident.h>

/* Rows times columns, the time included. With the work on them, that is about 1 GiB. */
#define LOG_MOST_VALUES 50000000

typedef struct {
  const char *file;
  sysident_log rows; /* the inputs, then the outputs; without a time column, times count from 0 */
  GStrv names;
  guint inputs, outputs;
  guint rate;               /* csvparse's */
  char *time_column;        /* NULL if there is none */
  const char *assumed_unit; /* NULL if the time column names its own */
  gboolean has_clock;       /* a time column or a rate gives the times */
  double period;
  gsize rest; /* rows at the start that are not the file's, but were assumed */
} Log;

/* The columns are as in csvparse. Either list may be NULL; if both are, every numeric column is an
 * input. With `optional`, a log that cannot be read so gives NULL. */
Log *log_read(const Options *options, const char *file, const char *inputs, const char *outputs,
              gboolean optional);
void log_free(Log *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Log, log_free)

/* The unit of a time, for people: "s", "row" or "rows". */
const char *log_unit(const Log *log, double time);

/* As sysident_log_screen(), and says what was done. */
void log_screen(Log *log, sysident_screening (*screen)(sysident_log *, unsigned));

/* As sysident_log_tidy(), and says what was done. `places` may be NULL. */
void log_tidy(Log *log, double period, size_t *places);

/* Tidies only a log whose columns have clocks of their own, and keeps its steps. */
void log_merge(Log *log);

/* A copy with the inputs and one output. */
Log *log_of_output(const Log *log, guint output);

/* Takes the rows as they come, at csvparse's rate. */
void log_ignore_time(Log *log);

/* Makes room for outputs that the log lacks. They are not counted in `outputs`. */
void log_add_empty_outputs(Log *log, guint outputs);

/* Puts rows before it that have its first inputs, and no outputs. */
void log_start_at_rest(Log *log, gsize rows);

/* The rows with the short holes of the first `channels` filled. They last as long as the log does,
 * and as *storage, which is to be freed with g_free(). */
sysident_log log_filled(const Log *log, guint channels, double **storage);

gboolean log_has_holes(const Log *log);
