/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The right separator leaves the most digits in cells that are numbers, dates or times. That does
 * not settle blanks against the others, because text and decimal commas also split at blanks, so
 * there the header and the shape of the rows decide. */
#include "csvseparator.h"

#include <string.h>

static int readable_digits(const CsvGrid *grid, guint64 from_line) {
  int digits = 0;
  for (const CsvGridRow *row = grid->rows; row < grid->end; row++)
    for (guint i = 0; i < row->count && !row->comment && row->line >= from_line; i++)
      if (row->cells[i].kind == CSV_NUMBER || row->cells[i].kind == CSV_STAMP)
        for (const char *c = row->text[i]; *c; c++)
          digits += g_ascii_isdigit(*c);
  return digits;
}

/* Lines above the middle of both bodies do not count: they may be settings in another style. */
static int compare_digits(const CsvGrid *a, const CsvGrid *b) {
  const guint64 from_line = MIN(a->middle->line, b->middle->line);
  return readable_digits(a, from_line) - readable_digits(b, from_line);
}

static gboolean reads_better(const CsvGrid *a, const CsvGrid *b) {
  const int more = compare_digits(a, b);
  /* In a tie, `b` may owe its columns to a line of words alone. */
  return more ? more > 0 : a->last->line > b->last->line || b->last->count == 1;
}

/* What a body looks like. Each row is the first of its kind, or NULL. */
typedef struct {
  const CsvGridRow *heading; /* the words just above the first sample that looks like the last */
  gboolean heading_fits;
  const CsvGridRow *ragged;
  const CsvGridRow *decimal_comma;
  const CsvGridRow *split_fraction; /* nobody writes two integers as "3,05" or "-0,5" */
  guint joined;                     /* cells like "5  2", which are numbers that were not split */
} Shape;

static gboolean is_split_fraction(const CsvGridRow *row) {
  if (row->count != 2 || row->numbers != 2 || row->cells[0].mark || row->cells[1].mark)
    return FALSE;
  const char *whole = row->text[0];
  const char *fraction = row->text[1];
  const gboolean both_padded = whole[0] == '0' && whole[1];
  return strcmp(whole, "-0") == 0 || (fraction[0] == '0' && fraction[1] && !both_padded);
}

static Shape shape_of(const CsvGrid *grid) {
  Shape shape = {0};
  for (const CsvGridRow *row = grid->rows; row < grid->last; row++) {
    if (row->sample && row->count == grid->cell_count && row->words <= grid->last->words)
      break;
    if (row->words > (row->sample ? grid->last->words : 0))
      shape.heading = row;
  }
  shape.heading_fits = shape.heading && shape.heading->count >= grid->extent &&
                       shape.heading->extent <= grid->cell_count;
  for (const CsvGridRow *row = grid->last + 1; row-- > grid->body;) {
    shape.ragged = row->sample && row->count != grid->cell_count ? row : shape.ragged;
    shape.split_fraction = row->sample && is_split_fraction(row) ? row : shape.split_fraction;
    for (guint i = 0; i < row->count && row->sample; i++) {
      const char *text = row->text[i];
      if (row->cells[i].kind == CSV_NUMBER && !row->cells[i].affix && strchr(text, ','))
        shape.decimal_comma = row;
      shape.joined += row->cells[i].kind >= CSV_DAMAGED && strpbrk(text, " \t") &&
                      !text[strspn(text, "0123456789+-.,:/eE \t")];
    }
  }
  return shape;
}

/* Whether commas part the columns although they could be decimal marks. Sets `doubt` to a row that
 * leaves it open. */
static gboolean commas_separate(const CsvGrid *grid, const CsvGrid *blanks, char decimal,
                                const CsvGridRow **doubt) {
  const Shape commas = shape_of(grid);
  const Shape spaced = shape_of(blanks);
  /* "Level, mm" may be one name. */
  const gboolean parted_names = commas.heading_fits && !strstr(commas.heading->source, ", ");
  if (!spaced.decimal_comma || decimal || parted_names)
    return !spaced.decimal_comma || decimal == '.' || parted_names;
  if (blanks->cell_count > 1) {
    const gboolean separate = commas.heading_fits || compare_digits(blanks, grid) == 0;
    *doubt = separate || spaced.heading_fits ? NULL : spaced.decimal_comma;
    return separate;
  }
  /* Rows like "12,5": two integers, or one number? */
  const CsvGridRow *fraction =
      commas.split_fraction || commas.heading_fits ? commas.split_fraction : commas.ragged;
  const gboolean one_name =
      commas.heading && !commas.heading->comment && commas.heading->count == 1;
  if ((fraction != NULL) != one_name)
    *doubt = fraction ? fraction : grid->body;
  return !fraction;
}

static gboolean beats_blanks(const CsvGrid *grid, const CsvGrid *blanks, char decimal,
                             gboolean *close_call, const CsvGridRow **doubt) {
  if (!blanks || !blanks->body || compare_digits(blanks, grid) < 0)
    return TRUE;
  const Shape shape = shape_of(grid);
  if (grid->last->line < blanks->middle->line || 2 * shape.joined > grid->body_rows)
    return FALSE;
  *close_call = grid->separator == ',' && !shape.heading_fits;
  if (grid->separator != '\t')
    return grid->separator != ',' || commas_separate(grid, blanks, decimal, doubt);
  /* Tabs that only align the columns come in runs of any length. */
  const Shape spaced = shape_of(blanks);
  const gboolean few_names = shape.heading && shape.heading->count < grid->extent;
  return spaced.ragged || !(shape.ragged || (spaced.heading_fits && few_names));
}

CsvGrid *csv_find_separator(const GArray *lines, const CsvOptions *options, gboolean *close_call,
                            GError **error) {
  if (options->separator_character)
    return csv_grid_new(lines, options->separator_character, options, error);
  g_autoptr(CsvGrid) best = NULL;
  for (const char *separator = "\t;|,"; *separator; separator++) {
    guint first = 0; /* line that has it */
    while (first < lines->len && !strchr(g_array_index(lines, CsvLine, first).text, *separator))
      first++;
    if (first == lines->len)
      continue;
    g_autoptr(CsvGrid) grid = csv_grid_new(lines, *separator, options, error);
    if (!grid)
      return NULL;
    if (grid->cell_count > 1 && (!best || reads_better(grid, best))) {
      g_clear_pointer(&best, csv_grid_free);
      best = g_steal_pointer(&grid);
    }
  }
  /* This also stands for a single column. */
  g_autoptr(CsvGrid) blanks = csv_grid_new(lines, CSV_BLANKS, options, best ? NULL : error);
  const CsvGridRow *doubt = NULL;
  const gboolean separates =
      best && beats_blanks(best, blanks, options->decimal, close_call, &doubt);
  if (!doubt)
    return separates ? g_steal_pointer(&best) : g_steal_pointer(&blanks);
  csv_fail(error, doubt->line,
           "in %s a comma may separate columns or be a decimal mark. Set "
           "separator=comma or decimal=comma.",
           csv_quote(doubt->source).text);
  return NULL;
}
