/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The course of many numbers over a run of any length, in a fixed number of rows. When the rows are
 * full, neighbours are averaged, so that each row then stands for twice as many reports. */
#pragma once

#include <glib.h>

/* About one for each pixel of a panel. */
#define HISTORY_ROWS 512

typedef struct {
  guint rows;
  guint64 reports_per_row;
  guint64 reports_in_last_row;
  double time[HISTORY_ROWS]; /* seconds, at the end of each row */
  GPtrArray *series;         /* of double[HISTORY_ROWS]; NaN where nothing was put */
} History;

History *history_new(void);
void history_free(History *history);

/* Begins the next report. */
void history_advance(History *history, double time);

/* Gives a series its value in the present report. Series are numbered densely from 0. */
void history_put(History *history, guint series, double value);

/* NULL for a series that does not exist yet. */
const double *history_series(const History *history, guint series);
