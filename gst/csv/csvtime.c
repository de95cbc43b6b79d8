/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A column is plainly the time if its name says so. Dates and times of day also are if they come
 * first or are in order, and so are numbers headed "t" or "ms" if they do both. Of several, the one
 * with the most even steps is taken. */
#include "csvtime.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static gboolean add_step(CsvSteps *steps, double step) {
  if (!(fabs(step - steps->mean) <= steps->mean / 2) || step == 0)
    return FALSE;
  steps->mean += (step - steps->mean) / (double)++steps->count;
  return TRUE;
}

/* The rival is found by Boyer and Moore's majority vote. */
gboolean csv_time_follow(CsvTime *time, double step) {
  if (add_step(&time->period, fabs(step)))
    return step > 0;
  if (fabs(step) > 0 && !add_step(&time->rival, fabs(step)) && time->rival.count-- == 0)
    time->rival = (CsvSteps){fabs(step), 1};
  if (time->rival.count > time->period.count) {
    time->period = time->rival;
    time->rival = (CsvSteps){0};
  }
  return FALSE;
}

double csv_time_read(CsvTime *time, char *const *cells, guint count, double value) {
  if (!time->stamps)
    return time->unit > 0 ? value * time->unit : value;
  if (MAX(time->column, time->partner) >= count)
    return NAN;
  return csv_calendar_read(&time->calendar, cells[time->column],
                           time->partner == time->column ? "" : cells[time->partner]);
}

static int compare_doubles(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Sets the period from the first rows, and returns whether they are mostly in order, either way.
 * It starts from the lower quartile of the steps, since lost rows can make half of them long. */
static gboolean measure_period(CsvTime *time, const CsvGrid *grid, guint first_row) {
  g_autofree double *steps = g_new0(double, grid->count);
  guint count = 0;
  guint rising = 0;
  guint rows = 0;
  double previous = NAN;
  for (const CsvGridRow *row = grid->rows + first_row; row < grid->rows + grid->body_end; row++) {
    if (!row->sample || time->column >= row->count)
      continue;
    const double now = csv_time_read(time, row->text, row->count, row->cells[time->column].value);
    if (isfinite(now - previous) && now != previous)
      steps[count++] = fabs(now - previous);
    rising += now > previous;
    if (++rows > 1 && now == previous)
      time->starts_with_step = rows == 2 && strcmp(row[0].source->text, row[-1].source->text) != 0;
    previous = now;
  }
  qsort(steps, count, sizeof *steps, compare_doubles);
  time->period = (CsvSteps){steps[count / 4], 0};
  for (guint i = 0; i < count; i++)
    add_step(&time->period, steps[(i + count / 4) % count]);
  time->unclear = time->period.count + 1 < rows || time->calendar.ambiguous;
  time->calendar = (CsvCalendar){.ruled_out = time->calendar.ruled_out};
  return 4 * MIN(rising, count - rising) <= count;
}

/* Reads 01/02/2024 in whichever order makes the steps most even. */
static gboolean measure(CsvTime *time, const CsvGrid *grid, guint first_row) {
  const CsvTime unmeasured = *time;
  gboolean ordered = measure_period(time, grid, first_row);
  for (guint order = 0; time->stamps && order < CSV_DATE_ORDERS; order++) {
    CsvTime other = unmeasured;
    other.calendar.ruled_out = ~(1U << order);
    const gboolean other_ordered = measure_period(&other, grid, first_row);
    if (other.period.count > time->period.count) {
      *time = other;
      ordered = other_ordered;
    }
  }
  return ordered;
}

typedef enum {
  NOT_TIME,
  MAYBE_TIME,
  NAMED_TIME,
} Naming;

#define FILLER                                                                                     \
  "(?:\\W|elapsed|rel(?:ative)?|since|start|unix|epoch|utc|date|stamp|test|run|in|x|axis)*"

static Naming read_heading(const char *name, const char *units, double *unit) {
  static GRegex *pattern;
  if (g_once_init_enter(&pattern))
    g_once_init_leave(&pattern, g_regex_new("^" FILLER "(?:(time|uptime|elapsed|zeit|temps|tiempo)|"
                                            "(ts?\\b))?" FILLER "(\\pL*)\\W*$",
                                            G_REGEX_CASELESS, 0, NULL));
  g_autofree char *heading = g_strdelimit(g_strjoin(" ", name, units, NULL), "_", ' ');
  g_autoptr(GMatchInfo) match = NULL;
  g_auto(GStrv) parts =
      g_regex_match(pattern, heading, 0, &match) ? g_match_info_fetch_all(match) : NULL;
  /* The last word of any heading may be its unit, for a column that the user names. */
  *unit = csv_time_unit(heading);
  if (!parts || (*parts[3] && (*unit = csv_time_unit(parts[3])) == 0))
    return *units && read_heading(name, "", unit) == NAMED_TIME ? NAMED_TIME : NOT_TIME;
  if (*parts[1])
    return NAMED_TIME;
  /* T alone is a temperature, h a height, and "hour" starts again each day. */
  const gboolean plural = *units || (strlen(parts[3]) > 1 && g_str_has_suffix(parts[3], "s"));
  return *parts[2] == 't' || (*unit > 0 && (*parts[2] || plural)) ? MAYBE_TIME : NOT_TIME;
}

/* The neighbour that has the date to this column's time of day, or the other way round. */
static guint find_partner(const CsvGrid *grid, guint column) {
  const CsvGridRow *row = &grid->rows[grid->body_end - 1];
  for (guint other = column ? column - 1 : 0; other <= column + 1; other++)
    if (csv_grid_kind(row, column) == CSV_STAMP && csv_grid_kind(row, other) == CSV_STAMP &&
        !strchr(row->text[column], ':') != !strchr(row->text[other], ':'))
      return other;
  return column;
}

static gboolean counts_rows(const CsvGrid *grid, guint column) {
  const CsvGridRow *last = &grid->rows[grid->body_end - 1];
  return grid->body_rows > 1 && column < MIN(last[0].count, last[-1].count) &&
         fabs(last[0].cells[column].value - last[-1].cells[column].value) == 1;
}

CsvTime csv_time_find(const CsvGrid *grid, const CsvHeading *heading, int column) {
  CsvTime best = {0};
  gboolean first = TRUE; /* but for text and row numbers */
  for (guint i = 0; i < MAX(grid->cell_count, (guint)(column + 1)); i++) {
    const CsvKind kind = i < grid->cell_count ? grid->typical[i] : CSV_EMPTY;
    CsvTime time = {TRUE, i, find_partner(grid, i), .stamps = kind == CSV_STAMP};
    const Naming naming =
        read_heading(csv_item(heading->names, i), csv_item(heading->units, i), &time.unit);
    time.unit = time.stamps ? 1 : time.unit;
    if (column >= 0 ? i == (guint)column : time.stamps || (kind == CSV_NUMBER && naming)) {
      const gboolean ordered = measure(&time, grid, heading->first_row);
      const gboolean plain =
          naming == NAMED_TIME || (time.stamps ? first || ordered : first && ordered);
      best.unclear |= plain && time.period.count == 0;
      if (column >= 0 || (plain && time.period.count > best.period.count))
        best = time;
    }
    first &= kind != CSV_NUMBER || counts_rows(grid, i);
  }
  return best;
}
