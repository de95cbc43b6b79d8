/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "csvlayout.h"

#include "csvheading.h"
#include "csvseparator.h"

/* Samples to see before deciding. Few, so that a slow pipe starts soon. */
enum {
  PLAIN_ROWS = 4,
  MIXED_ROWS = 48, /* with words beside them, which a list of settings has too, or uneven times */
  LISTED_COLUMNS = 64,
};

/* Oscilloscopes write labels and values down the side of the samples, for a few rows only. */
static gboolean holds_settings(const CsvGrid *grid, guint column, const char *name) {
  CsvCell cell;
  if (column == 0 || (*name && !csv_cell_read_plain(name, &cell)))
    return FALSE;
  gboolean labelled = FALSE;
  gboolean unlabelled = FALSE;
  for (const CsvGridRow *row = grid->first; row <= grid->last; row++) {
    const CsvKind label = csv_grid_cell(row, column - 1).kind;
    if (!row->sample || row->count < grid->extent)
      continue;
    if (label != CSV_TEXT && (label != CSV_EMPTY || csv_grid_cell(row, column).kind != CSV_EMPTY))
      return FALSE;
    *(label == CSV_TEXT ? &labelled : &unlabelled) = TRUE;
  }
  return labelled && unlabelled;
}

/* Describes every column that there may be, and sets the width. A lone number beyond the named
 * columns is no column: it shows that its row has slipped. */
static void describe_columns(CsvLayout *layout, const CsvGrid *grid) {
  const guint name_count = grid->names ? g_strv_length(grid->names) : 0;
  const guint most = MAX(name_count, grid->cell_count);
  layout->columns = g_new0(CsvColumn, most + 1);
  for (guint i = 0; i < most; i++) {
    CsvColumn *column = &layout->columns[i];
    const char *name = i < name_count ? grid->names[i] : "";
    const CsvTally tally = csv_grid_tally(grid, grid->first, i);
    const gboolean settings = holds_settings(grid, i, name);
    const CsvCell affixed = csv_cell_read(tally.affixed ? tally.affixed : "", NULL);
    /* Words in most rows do not hide a named channel that also has fractions. */
    const gboolean fractions = *name && tally.kind == CSV_TEXT && (tally.sure || tally.doubtful);
    column->kind = settings ? CSV_TEXT : (fractions ? CSV_NUMBER : tally.kind);
    const gboolean emptied = tally.kind == CSV_EMPTY && (tally.of[CSV_MISSING] || *name);
    column->readable = emptied || (column->kind == CSV_NUMBER && affixed.kind == CSV_TEXT);
    column->name = *name ? g_strdup(name) : g_strdup_printf("#%u", i);
    column->affix = affixed.affix;
    column->watched = !settings && (column->kind == CSV_TEXT || column->kind == CSV_EMPTY);
    if (i < grid->extent || *name || column->kind == CSV_TEXT ||
        (!grid->names && tally.of[CSV_EMPTY] < tally.rows))
      layout->width = i + 1;
    if (column->kind == CSV_NUMBER && !column->readable && i < MIN(layout->width, grid->cell_count))
      layout->least_cells = i + 1;
  }
}

static gboolean find_column(const CsvLayout *layout, const CsvGrid *grid, const char *item,
                            guint *column, GError **error) {
  *column = (guint)csv_find_column(grid->names, item, 0);
  const int again = *column < layout->width ? csv_find_column(grid->names, item, *column + 1) : -1;
  if (again >= 0)
    return csv_fail(error, layout->first_line,
                    "two columns of the table that starts here are named \"%s\". Pick one as "
                    "#%u or #%d.",
                    item, *column, again);
  if (*column < layout->width)
    return TRUE;
  g_autoptr(GString) known = g_string_new(NULL);
  for (guint i = 0; i < MIN(layout->width, LISTED_COLUMNS); i++) {
    g_string_append_printf(known, "%s#%u", i ? ", " : "", i);
    if (csv_find_column(NULL, layout->columns[i].name, 0) != (int)i)
      g_string_append_printf(known, " %s", csv_quote(layout->columns[i].name).text);
  }
  if (layout->width > LISTED_COLUMNS)
    g_string_append_printf(known, " and so on to #%u", layout->width - 1);
  return csv_fail(error, layout->first_line,
                  "the table that starts here has no column \"%s\". Its columns are %s.%s", item,
                  known->str, grid->names ? "" : " If a line has their names, set header-line.");
}

/* Unasked, labelled numbers and truth values are read only where there are no other numbers. */
static gboolean pick_columns(CsvLayout *layout, const CsvGrid *grid, GStrv wanted, GError **error) {
  const guint asked = wanted ? g_strv_length(wanted) : 0;
  layout->picks = g_new(guint, MAX(asked, layout->width));
  for (guint i = 0; i < asked; i++)
    if (!find_column(layout, grid, wanted[i], &layout->picks[layout->channels++], error))
      return FALSE;
  for (guint i = 0; i < layout->width; i++) {
    CsvColumn *column = &layout->columns[i];
    column->watched &= !asked;
    column->readable &= !asked && (layout->least_cells > 0 || column->kind != CSV_NUMBER);
    if (!asked && column->kind == CSV_NUMBER && !column->readable)
      layout->picks[layout->channels++] = i;
  }
  for (guint i = 0; i < layout->channels; i++)
    if (layout->columns[layout->picks[i]].affix)
      layout->least_cells = MAX(layout->least_cells, MIN(layout->picks[i] + 1, grid->cell_count));
  return layout->channels > 0 ||
         csv_fail(error, layout->first_line,
                  "no column of the table that starts here is mostly numbers. Set columns, or "
                  "separator if it was mistaken.");
}

static gboolean find_time(CsvLayout *layout, const CsvGrid *grid, const char *given,
                          GError **error) {
  guint column = G_MAXUINT;
  if (given && *given && g_ascii_strcasecmp(given, "none") == 0)
    return TRUE;
  if (given && *given && !find_column(layout, grid, given, &column, error))
    return FALSE;
  layout->time = csv_time_find(grid, column);
  return column == G_MAXUINT || layout->time.found ||
         csv_fail(error, layout->first_line,
                  "column %s holds no numbers, dates or times of day. Set time-column to another, "
                  "or to none.",
                  csv_quote(layout->columns[column].name).text);
}

/* The mark of a column in which every number with a mark is like 1,234. */
static char settle_doubt(const CsvLayout *layout, const CsvTally *tally) {
  /* Spreadsheets write these separators, and there 963 beside 1.120 is likely a thousand. */
  if ((tally->integers && (layout->separator == ';' || layout->separator == '\t')) ||
      (tally->doubtful == ',' && layout->separator != ';'))
    return CSV_MARK_UNKNOWN;
  return tally->doubtful;
}

static void find_marks(CsvLayout *layout, const CsvGrid *grid, char decimal) {
  char shared = 0; /* by every column with a sure mark; CSV_MARK_UNKNOWN if they differ */
  for (guint i = 0; i < layout->width; i++) {
    const CsvTally tally = csv_grid_tally(grid, grid->first, i);
    if (layout->columns[i].kind == CSV_NUMBER && tally.sure)
      shared = (char)(shared && shared != tally.sure ? CSV_MARK_UNKNOWN : tally.sure);
    layout->groups |= tally.grouped;
  }
  layout->usual_mark = (char)(shared || layout->separator == ';' ? shared : '.');
  layout->groups = decimal || (layout->groups && shared != CSV_MARK_UNKNOWN) ||
                   (layout->separator == ',' && shared == '.');
  for (guint i = 0; i < layout->width; i++) {
    const CsvTally tally = csv_grid_tally(grid, grid->first, i);
    if (decimal || tally.sure)
      layout->columns[i].mark = (char)(decimal ? decimal : tally.sure);
    else if (tally.doubtful)
      layout->columns[i].mark = (char)(shared ? shared : settle_doubt(layout, &tally));
  }
}

/* Whether more rows could show a number in an empty column, a decimal mark, or the period. */
static gboolean has_open_questions(const CsvLayout *layout, const CsvGrid *grid) {
  gboolean open = layout->time.unclear && grid->body_rows < MIXED_ROWS;
  for (guint i = 0; i < layout->width; i++)
    open |= layout->columns[i].watched && layout->columns[i].kind == CSV_EMPTY;
  for (guint i = 0; i < layout->channels; i++)
    open |= layout->columns[layout->picks[i]].mark == CSV_MARK_UNKNOWN;
  return open;
}

static gboolean is_plain(const CsvGrid *grid) {
  for (const CsvGridRow *row = grid->middle; row <= grid->last; row++)
    if (row->words > 0 || row->cells[0].affix)
      return FALSE;
  /* Without a header, an empty last cell may be a column that fills later. Counting from 0 or 1
   * may be a header, which only a longer run of fractions shows. */
  const CsvCell *cells = grid->body->cells;
  const gboolean counts =
      grid->body->count > 2 && !cells[1].mark && cells[2].value == cells[1].value + 1;
  return grid->body > grid->rows || (grid->extent == grid->cell_count && !counts);
}

static void fail_no_numbers(const GArray *lines, GError **error) {
  const CsvLine *last = lines->len ? &g_array_index(lines, CsvLine, lines->len - 1) : NULL;
  if (!last)
    g_set_error(error, CSV_ERROR, CSV_ERROR_TEXT, "The input is empty: there is no row to read.");
  else
    csv_fail(error, last->number,
             "there is no row of numbers up to here (%s). Set first-line if they start later, "
             "or separator if it is an unusual one.",
             csv_quote(last->text).text);
}

CsvLayout *csv_layout_find(const GArray *lines, const CsvOptions *options, gboolean final,
                           GError **error) {
  gboolean close_call = FALSE;
  g_autoptr(CsvGrid) grid = csv_find_separator(lines, options, &close_call, error);
  if (!final && close_call)
    g_clear_error(error);
  if (grid && !grid->body && final)
    fail_no_numbers(lines, error);
  if (!grid || !grid->body ||
      (!final && grid->body_rows < (!close_call && is_plain(grid) ? PLAIN_ROWS : MIXED_ROWS)) ||
      !csv_find_heading(grid, options, error))
    return NULL;
  g_autoptr(CsvLayout) layout = g_new(CsvLayout, 1);
  *layout = (CsvLayout){grid->separator, grid->first->line, grid->cut ? grid->cut->line : 0,
                        .named = grid->names != NULL};
  describe_columns(layout, grid);
  find_marks(layout, grid, options->decimal);
  if (!pick_columns(layout, grid, options->wanted, error) ||
      !find_time(layout, grid, options->time_column, error))
    return NULL;
  return final || !has_open_questions(layout, grid) ? g_steal_pointer(&layout) : NULL;
}

void csv_layout_free(CsvLayout *layout) {
  for (const CsvColumn *column = layout->columns; column->name; column++)
    g_free(column->name);
  g_free(layout->columns);
  g_free(layout->picks);
  g_free(layout);
}
