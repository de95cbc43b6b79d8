/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "history.h"

#include <math.h>

History *history_new(void) {
  History *history = g_new0(History, 1);
  history->reports_per_row = 1;
  history->series = g_ptr_array_new_with_free_func(g_free);
  return history;
}

void history_free(History *history) {
  g_ptr_array_unref(history->series);
  g_free(history);
}

/* Moves a mean towards a value by the given share. Either may be missing. */
static double blend(double mean, double value, double share) {
  if (!isfinite(value))
    return mean;
  return isfinite(mean) ? (1 - share) * mean + share * value : value;
}

static void blank_from(double *values, guint first_row) {
  for (guint row = first_row; row < HISTORY_ROWS; row++)
    values[row] = NAN;
}

static void halve(History *history) {
  history->rows /= 2;
  history->reports_per_row *= 2;
  for (gsize row = 0; row < history->rows; row++)
    history->time[row] = history->time[2 * row + 1];
  for (guint series = 0; series < history->series->len; series++) {
    double *values = g_ptr_array_index(history->series, series);
    for (gsize row = 0; row < history->rows; row++)
      values[row] = blend(values[2 * row], values[2 * row + 1], 0.5);
    blank_from(values, history->rows);
  }
}

void history_advance(History *history, double time) {
  if (history->rows == 0 || history->reports_in_last_row == history->reports_per_row) {
    if (history->rows == HISTORY_ROWS)
      halve(history);
    history->rows++;
    history->reports_in_last_row = 0;
  }
  history->reports_in_last_row++;
  history->time[history->rows - 1] = time;
}

void history_put(History *history, guint series, double value) {
  while (history->series->len <= series) {
    double *values = g_new(double, HISTORY_ROWS);
    blank_from(values, 0);
    g_ptr_array_add(history->series, values);
  }
  double *mean = (double *)g_ptr_array_index(history->series, series) + history->rows - 1;
  *mean = blend(*mean, value, 1 / (double)history->reports_in_last_row);
}

const double *history_series(const History *history, guint series) {
  return series < history->series->len ? g_ptr_array_index(history->series, series) : NULL;
}
