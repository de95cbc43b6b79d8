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
  if (time->rows <= (time->starts_with_step ? 2 : 1))
    return TRUE;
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
  const double before = time->rows++ ? time->now : NAN;
  time->now = time->unit > 0 ? value * time->unit : value;
  const char *more =
      time->partner != time->column && time->partner < count ? cells[time->partner] : "";
  if (time->stamps)
    time->now =
        csv_calendar_read(&time->calendar, time->column < count ? cells[time->column] : "", more);
  return time->now - before;
}

static int compare_doubles(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Sets the period from the first rows, and returns whether they are mostly in order, either way.
 * It starts from the lower quartile of the steps, since lost rows can make half of them long. */
static gboolean measure_period(CsvTime *time, const CsvGrid *grid) {
  g_autofree double *steps = g_new0(double, grid->end - grid->rows);
  guint count = 0;
  guint rising = 0;
  CsvTime trial = *time;
  for (const CsvGridRow *row = grid->first; row <= grid->last; row++) {
    if (!row->sample || time->column >= row->count)
      continue;
    const double step =
        csv_time_read(&trial, row->text, row->count, row->cells[time->column].value);
    if (isnormal(step))
      steps[count++] = fabs(step);
    rising += step > 0;
    if (step == 0)
      time->starts_with_step = trial.rows == 2 && !g_str_equal(row->source, row[-1].source);
  }
  qsort(steps, count, sizeof *steps, compare_doubles);
  time->period = (CsvSteps){steps[count / 4], 0};
  for (guint i = 0; i < count; i++)
    add_step(&time->period, steps[(i + count / 4) % count]);
  time->unclear = time->period.count + 1 < trial.rows || trial.calendar.ambiguous;
  time->calendar.ruled_out = trial.calendar.ruled_out;
  return 4 * MIN(rising, count - rising) <= count;
}

typedef enum {
  NOT_TIME,
  MAYBE_TIME,
  NAMED_TIME,
} Naming;

#define FILLER                                                                                     \
  "(?:\\W|elapsed|rel(?:ative)?|since|start|unix|epoch|utc|date|stamp|test|run|in|x|axis)*"
#define HEADING                                                                                    \
  "^(?:" FILLER "(?:(time|uptime|elapsed|zeit|temps|tiempo)|(ts?\\b))?" FILLER                     \
  "|(.*?\\W))(\\pL*)\\W*$"

/* `units` is from the row under the names or from the cells. The last word may be the unit. */
static Naming read_heading(const char *name, const char *units, double *unit) {
  static GRegex *regex;
  g_autofree char *heading =
      g_strdelimit(g_strdup_printf("%s %s", csv_quote(name).text, csv_quote(units).text), "_", ' ');
  g_autoptr(GMatchInfo) match = NULL;
  if (!csv_matches(&regex, HEADING, heading, &match))
    return NOT_TIME;
  g_auto(GStrv) parts = g_match_info_fetch_all(match);
  *unit = *unit > 0 ? *unit : csv_time_unit(parts[4]);
  if (*parts[3] || (*parts[4] && csv_time_unit(parts[4]) == 0))
    return NOT_TIME;
  /* T alone is a temperature, h a height, and "hour" starts again each day. */
  const gboolean plural = *units || (strlen(parts[4]) > 1 && g_str_has_suffix(parts[4], "s"));
  const gboolean hinted = *parts[2] == 't' || (*unit > 0 && (*parts[2] || plural));
  return *parts[1] ? NAMED_TIME : hinted;
}

/* A column as the time, with the neighbour that has the date to its time of day, or the reverse. */
static CsvTime take_column(const CsvGrid *grid, guint column, Naming *naming) {
  const CsvGridRow *row = grid->last;
  const char *text = column < row->count ? row->text[column] : "";
  CsvTime time = {.found = TRUE, .column = column, .partner = column};
  time.stamps = grid->typical[column] == CSV_STAMP || csv_after_arrow(text) != text;
  for (guint other = column ? column - 1 : 0; time.stamps && other <= column + 1; other++)
    if (csv_grid_cell(row, other).kind == CSV_STAMP &&
        !strchr(text, ':') != !strchr(row->text[other], ':'))
      time.partner = other;
  const char *units = grid->units && column < g_strv_length(grid->units) ? grid->units[column] : "";
  for (const char *c = text; csv_grid_cell(row, column).affix && *c; c++)
    units = g_ascii_isdigit(*c) ? c + 1 : units;
  const char *name = grid->names && column < g_strv_length(grid->names) ? grid->names[column] : "";
  const gboolean named = read_heading(name, "", &time.unit) == NAMED_TIME;
  const Naming with_units = read_heading(name, units, &time.unit);
  *naming = named ? NAMED_TIME : with_units;
  time.unit = time.stamps ? 1 : time.unit;
  return time;
}

CsvTime csv_time_find(const CsvGrid *grid, guint column) {
  CsvTime best = {0};
  gboolean first = TRUE; /* but for text and row numbers */
  for (guint i = 0; i < grid->cell_count; i++) {
    if ((column != G_MAXUINT && i != column) || grid->typical[i] == CSV_TEXT)
      continue;
    Naming naming;
    const CsvTime candidate = take_column(grid, i, &naming);
    /* 01/02/2024 is tried in any order, and then in each, which may make the steps more even. */
    const guint trials = candidate.stamps ? 1 + CSV_DATE_ORDERS : naming || i == column;
    for (guint trial = 0; trial < trials; trial++) {
      CsvTime time = candidate;
      time.calendar.ruled_out = trial ? ~(1U << (trial - 1)) : 0;
      const gboolean ordered = measure_period(&time, grid);
      const gboolean plain = i == column || naming == NAMED_TIME ||
                             (time.stamps ? first || ordered : first && ordered);
      best.unclear |= plain && !best.found;
      if (plain && (time.period.count > best.period.count || (i == column && !best.found)))
        best = time;
    }
    const double step = csv_grid_cell(grid->last, i).value -
                        csv_grid_cell(grid->last - (grid->last > grid->first), i).value;
    first &= grid->typical[i] != CSV_NUMBER || fabs(step) == 1;
  }
  return best;
}
