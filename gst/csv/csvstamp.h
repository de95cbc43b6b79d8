/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns the dates and times of day of one column into seconds since its first row. */
#pragma once

#include <glib.h>

typedef enum {
  CSV_YEAR_FIRST,
  CSV_DAY_FIRST,
  CSV_MONTH_FIRST,
  CSV_DATE_ORDERS,
} CsvDateOrder;

/* It starts zeroed. */
typedef struct {
  guint ruled_out;    /* a bit for each CsvDateOrder that the column cannot have */
  gboolean ambiguous; /* two of the others gave different times */
  gboolean started;
  double origin[CSV_DATE_ORDERS];
  double latest;
} CsvCalendar;

/* `more` is "", or a second cell where the date and the time of day stand apart. Of the times that
 * they may mean, returns the nearest to the row before, or NaN if there is none. */
double csv_calendar_read(CsvCalendar *calendar, const char *text, const char *more);
