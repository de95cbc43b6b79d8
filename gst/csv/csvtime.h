/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the column that is plainly the time, and tells whether a row follows the one before. */
#pragma once

#include "csvgrid.h"
#include "csvstamp.h"

/* Time steps of one size, give or take half. */
typedef struct {
  double mean;
  guint64 count;
} CsvSteps;

typedef struct {
  gboolean found;
  guint column;
  guint partner;   /* the column with the other half of the date and time, or `column` again */
  gboolean stamps; /* dates or times of day, and not numbers */
  double unit;     /* in seconds; 0 if it is unknown */
  CsvCalendar calendar;
  guint64 rows; /* read so far */
  double now;   /* the time of the last */
  CsvSteps period;
  CsvSteps rival;   /* the commonest other step, which takes over once it is the commoner */
  gboolean unclear; /* more rows could change the period */
  /* Only the second row repeats a time, with other values: the first is the state before a step. */
  gboolean starts_with_step;
} CsvTime;

/* `column` is the one that the user named, or G_MAXUINT to look for one. */
CsvTime csv_time_find(const CsvGrid *grid, guint column);

/* Takes the next row, with the value of its time column if that holds numbers. Returns the step. */
double csv_time_read(CsvTime *time, char *const *cells, guint count, double value);

/* Whether that step is one period. Either way it refines the period. */
gboolean csv_time_follow(CsvTime *time, double step);
