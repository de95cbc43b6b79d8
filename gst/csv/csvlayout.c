/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "csvlayout.h"

#include "csvseparator.h"

#include <string.h>

/* Samples to see before deciding. Few, so that a slow pipe starts soon. */
enum {
  PLAIN_ROWS = 4,
  MIXED_ROWS = 48, /* with words beside them, which a list of settings has too */
  LISTED_COLUMNS = 64,
};

/* The samples among the first lines. */
typedef struct {
  const CsvGrid *grid;
  guint start;
  guint end;
  GStrv names;
  guint name_count;
} Table;

static const char *name_of(const Table *table, guint column) {
  return column < table->name_count ? table->names[column] : "";
}

static CsvTally tally_of(const Table *table, guint column) {
  return csv_grid_tally(table->grid, column, table->start, table->end);
}

/* Oscilloscopes write labels and values down the side of the samples, for a few rows only. */
static gboolean holds_settings(const Table *table, guint column) {
  CsvCell cell;
  const char *name = name_of(table, column);
  if (column == 0 || (*name && !csv_cell_read_plain(name, &cell)))
    return FALSE;
  guint unlabelled = 0;
  for (guint i = table->start; i < table->end; i++) {
    const CsvGridRow *row = &table->grid->rows[i];
    if (!row->sample || csv_grid_kind(row, column - 1) == CSV_TEXT)
      continue;
    if (csv_grid_kind(row, column - 1) != CSV_EMPTY || csv_grid_kind(row, column) != CSV_EMPTY)
      return FALSE;
    unlabelled++;
  }
  return unlabelled > 0 && tally_of(table, column - 1).of[CSV_TEXT] > 0;
}

/* A lone number beyond the named columns is no column: it shows that its row has slipped. */
static guint find_width(const Table *table) {
  guint width = table->grid->extent;
  for (guint column = width; column < MAX(table->name_count, table->grid->cell_count); column++) {
    const CsvTally tally = tally_of(table, column);
    const CsvKind kind = csv_tally_kind(&tally);
    if (*name_of(table, column) || kind == CSV_TEXT || holds_settings(table, column) ||
        (!table->names && tally.of[CSV_EMPTY] < tally.rows))
      width = column + 1;
  }
  return width;
}

static void describe_columns(CsvLayout *layout, const Table *table) {
  layout->width = find_width(table);
  layout->columns = g_new0(CsvColumn, layout->width);
  for (guint i = 0; i < layout->width; i++) {
    CsvColumn *column = &layout->columns[i];
    const CsvTally tally = tally_of(table, i);
    column->kind = holds_settings(table, i) ? CSV_TEXT : csv_tally_kind(&tally);
    /* Words in most rows do not hide a named channel that also has fractions. */
    for (guint r = table->start; column->kind == CSV_TEXT && r < table->end; r++) {
      const CsvGridRow *row = &table->grid->rows[r];
      if (*name_of(table, i) && row->sample && csv_grid_kind(row, i) == CSV_NUMBER &&
          row->cells[i].mark && !holds_settings(table, i))
        column->kind = CSV_NUMBER;
    }
    g_autofree char *name = csv_excerpt(name_of(table, i));
    column->label = *name ? g_strdup_printf("\"%s\"", name) : g_strdup_printf("#%u", i);
    if (column->kind == CSV_NUMBER && i < table->grid->cell_count)
      layout->least_cells = i + 1;
  }
}

static gboolean fail_unknown_column(const CsvLayout *layout, const Table *table, const char *item,
                                    GError **error) {
  g_autoptr(GString) known = g_string_new(NULL);
  for (guint i = 0; i < MIN(layout->width, LISTED_COLUMNS); i++) {
    g_string_append_printf(known, "%s#%u", i ? ", " : "", i);
    if (*name_of(table, i))
      g_string_append_printf(known, " %s", layout->columns[i].label);
  }
  if (layout->width > LISTED_COLUMNS)
    g_string_append_printf(known, " and so on to #%u", layout->width - 1);
  return csv_fail(error, layout->first_line,
                  "the table that starts here has no column \"%s\". Its columns are %s.%s", item,
                  known->str, table->names ? "" : " If a line has their names, set header-line.");
}

static gboolean find_column(const CsvLayout *layout, const Table *table, const char *item,
                            guint *column, GError **error) {
  if (!csv_is_position(item, column)) {
    const int found = csv_find_name(table->names, item, 0);
    *column = found < 0 ? layout->width : (guint)found;
    const int again = found < 0 ? -1 : csv_find_name(table->names, item, *column + 1);
    if (again >= 0)
      return csv_fail(error, layout->first_line,
                      "two columns of the table that starts here are named \"%s\". Pick one as "
                      "#%d or #%d.",
                      item, found, again);
  }
  return *column < layout->width || fail_unknown_column(layout, table, item, error);
}

static gboolean pick_wanted(CsvLayout *layout, const Table *table, GStrv wanted, GError **error) {
  layout->picks = g_new(guint, g_strv_length(wanted));
  for (; *wanted; wanted++)
    if (!find_column(layout, table, *wanted, &layout->picks[layout->channels++], error))
      return FALSE;
  return TRUE;
}

static gboolean pick_numeric(CsvLayout *layout, const Table *table, GError **error) {
  layout->picks = g_new(guint, layout->width);
  for (guint i = 0; i < layout->width; i++) {
    if (layout->columns[i].kind == CSV_NUMBER)
      layout->picks[layout->channels++] = i;
    else
      layout->columns[i].watched =
          layout->columns[i].kind != CSV_STAMP && !holds_settings(table, i);
  }
  return layout->channels > 0 ||
         csv_fail(error, layout->first_line,
                  "no column of the table that starts here is mostly numbers. Set columns, or "
                  "separator if it was mistaken.");
}

static char *name_or_position(const Table *table, guint column) {
  const char *name = name_of(table, column);
  return *name ? g_strdup(name) : g_strdup_printf("#%u", column);
}

static void name_channels(CsvLayout *layout, const Table *table, gboolean with_time) {
  if (!table->names && !with_time)
    return;
  layout->names = g_new0(char *, layout->channels + 2);
  for (guint i = 0; i < layout->channels; i++)
    layout->names[i] = table->names ? name_or_position(table, layout->picks[i]) : g_strdup("");
  layout->names[layout->channels] = with_time ? g_strdup("time") : NULL;
}

static gboolean find_time(CsvLayout *layout, const Table *table, const CsvHeading *heading,
                          const char *given, GError **error) {
  guint column = 0;
  const gboolean named = given && *given;
  if (named && g_ascii_strcasecmp(given, "none") == 0)
    return TRUE;
  if (named && !find_column(layout, table, given, &column, error))
    return FALSE;
  layout->time = csv_time_find(table->grid, heading, named ? (int)column : -1);
  if (layout->time.found)
    layout->time_name = name_or_position(table, layout->time.column);
  return !named || layout->columns[column].kind != CSV_TEXT ||
         csv_fail(error, layout->first_line,
                  "column %s holds no numbers, dates or times of day. "
                  "Set time-column to another, or to none.",
                  layout->columns[column].label);
}

/* What the numbers of a column say about its decimal mark. */
typedef struct {
  char sure;     /* the first mark that can only be decimal */
  char doubtful; /* the first in a number like 1,234 */
  gboolean integers;
  gboolean grouped;
} Marks;

static Marks marks_of(const Table *table, guint column) {
  Marks marks = {0};
  for (guint i = table->end; i-- > table->start;) {
    const CsvGridRow *row = &table->grid->rows[i];
    if (row->comment || csv_grid_kind(row, column) != CSV_NUMBER)
      continue;
    const CsvCell *cell = &row->cells[column];
    marks.integers |= !cell->mark;
    marks.grouped |= cell->grouped;
    if (cell->mark)
      *(cell->doubtful ? &marks.doubtful : &marks.sure) = cell->mark;
  }
  return marks;
}

/* The mark that every column with a sure one has; 0 if none has; else CSV_MARK_UNKNOWN. */
static char shared_mark(CsvLayout *layout, const Table *table) {
  char shared = 0;
  for (guint i = 0; i < layout->width; i++) {
    const Marks marks = marks_of(table, i);
    if (layout->columns[i].kind != CSV_NUMBER || !marks.sure)
      continue;
    layout->groups |= marks.grouped;
    if (shared && shared != marks.sure)
      return CSV_MARK_UNKNOWN;
    shared = marks.sure;
  }
  return shared;
}

/* The mark of a column in which every number with a mark is like 1,234. */
static char settle_doubt(const CsvLayout *layout, const Marks *marks, char shared) {
  if (shared)
    return shared;
  /* Spreadsheets write these separators, and there 963 beside 1.120 is likely a thousand. */
  if (marks->integers && (layout->separator == ';' || layout->separator == '\t'))
    return CSV_MARK_UNKNOWN;
  if (marks->doubtful == ',' && layout->separator != ';')
    return CSV_MARK_UNKNOWN;
  return marks->doubtful;
}

static void find_marks(CsvLayout *layout, const Table *table, char decimal) {
  const char shared = shared_mark(layout, table);
  layout->usual_mark = shared;
  if (!shared && layout->separator != ';')
    layout->usual_mark = '.';
  if (shared == CSV_MARK_UNKNOWN)
    layout->groups = FALSE;
  layout->groups |= decimal || (layout->separator == ',' && shared == '.');
  for (guint i = 0; i < layout->width; i++) {
    const Marks marks = marks_of(table, i);
    char *mark = &layout->columns[i].mark;
    if (decimal)
      *mark = decimal;
    else if (marks.sure)
      *mark = marks.sure;
    else if (marks.doubtful)
      *mark = settle_doubt(layout, &marks, shared);
  }
}

/* Whether more rows could show a number in an empty column, or a column's decimal mark. */
static gboolean has_open_questions(const CsvLayout *layout) {
  for (guint i = 0; i < layout->width; i++)
    if (layout->columns[i].watched && layout->columns[i].kind == CSV_EMPTY)
      return TRUE;
  for (guint i = 0; i < layout->channels; i++)
    if (layout->columns[layout->picks[i]].mark == CSV_MARK_UNKNOWN)
      return TRUE;
  return FALSE;
}

static gboolean is_plain(const CsvGrid *grid) {
  for (guint i = grid->body_middle; i < grid->body_end; i++)
    if (grid->rows[i].words > 0)
      return FALSE;
  /* Without a header, an empty last cell may be a column that fills later. */
  if (grid->body_start == 0 && grid->extent < grid->cell_count)
    return FALSE;
  /* Counting from 0 or 1 may be a header, which only a longer run of fractions shows. */
  const CsvGridRow *first = &grid->rows[grid->body_start];
  return grid->body_start > 0 || first->count < 3 || first->cells[1].mark ||
         first->cells[2].value != first->cells[1].value + 1;
}

static CsvLayout *lay_out(const CsvGrid *grid, const CsvOptions *options, GError **error) {
  g_auto(GStrv) wanted = options->columns ? csv_split_list(options->columns, ',') : NULL;
  CsvHeading heading;
  if (!csv_find_heading(grid, options, wanted, &heading, error))
    return NULL;
  g_auto(GStrv) names = heading.names;
  g_auto(GStrv) units = heading.units = csv_find_units(grid, &heading);
  const Table table = {grid, heading.first_row, grid->body_end, names,
                       names ? g_strv_length(names) : 0};
  g_autoptr(CsvLayout) layout = g_new0(CsvLayout, 1);
  layout->separator = grid->separator;
  layout->first_line = grid->rows[table.start].source->number;
  describe_columns(layout, &table);
  if (!(wanted && *wanted ? pick_wanted(layout, &table, wanted, error)
                          : pick_numeric(layout, &table, error)))
    return NULL;
  if (!find_time(layout, &table, &heading, options->time_column, error))
    return NULL;
  name_channels(layout, &table, options->emit_time);
  find_marks(layout, &table, options->decimal);
  return g_steal_pointer(&layout);
}

static void fail_no_numbers(const GArray *lines, GError **error) {
  if (lines->len == 0) {
    g_set_error(error, CSV_ERROR, CSV_ERROR_TEXT, "The input is empty: there is no row to read.");
    return;
  }
  const CsvLine *last = &g_array_index(lines, CsvLine, lines->len - 1);
  g_autofree char *excerpt = csv_excerpt(last->text);
  csv_fail(error, last->number,
           "there is no row of numbers up to here (\"%s\"). Set first-line if they start later, "
           "or separator if it is an unusual one.",
           excerpt);
}

CsvLayout *csv_layout_find(const GArray *lines, const CsvOptions *options, char *const *missing,
                           gboolean final, GError **error) {
  char separator;
  if (!csv_separator_from_name(options->separator, &separator, error))
    return NULL;
  gboolean close_call = FALSE;
  g_autoptr(GError) problem = NULL;
  g_autoptr(CsvGrid) grid =
      separator ? csv_grid_new(lines, separator, options, missing, &problem)
                : csv_find_separator(lines, options, missing, &close_call, &problem);
  if (!grid) {
    if (final || !close_call)
      g_propagate_error(error, g_steal_pointer(&problem));
    return NULL;
  }
  if (!final &&
      grid->body_rows < (!close_call && grid->body_end && is_plain(grid) ? PLAIN_ROWS : MIXED_ROWS))
    return NULL;
  if (grid->body_end == 0) {
    fail_no_numbers(lines, error);
    return NULL;
  }
  g_autoptr(CsvLayout) layout = lay_out(grid, options, error);
  if (layout && !final && layout->time.unclear && grid->body_rows < MIXED_ROWS)
    return NULL;
  return layout && (final || !has_open_questions(layout)) ? g_steal_pointer(&layout) : NULL;
}

void csv_layout_free(CsvLayout *layout) {
  for (guint i = 0; i < layout->width; i++)
    g_free(layout->columns[i].label);
  g_free(layout->columns);
  g_free(layout->picks);
  g_strfreev(layout->names);
  g_free(layout->time_name);
  g_free(layout);
}
