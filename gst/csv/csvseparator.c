/* The right separator leaves the most digits in cells that are numbers, dates or times. That does
 * not settle blanks against the others, because text and decimal commas also split at blanks, so
 * there the header and the shape of the rows decide. */
#include "csvseparator.h"

#include <string.h>

/* Only the later lines count, since the first may be settings in another style. */
static guint64 readable_digits(const CsvGrid *grid, guint64 from_line) {
  guint64 digits = 0;
  for (guint i = 0; i < grid->count; i++) {
    const CsvGridRow *row = &grid->rows[i];
    if (row->comment || row->source->number < from_line)
      continue;
    for (guint column = 0; column < row->count; column++)
      if (row->cells[column].kind == CSV_NUMBER || row->cells[column].kind == CSV_STAMP)
        for (const char *c = row->text[column]; *c; c++)
          digits += g_ascii_isdigit(*c);
  }
  return digits;
}

static guint64 middle_line(const CsvGrid *grid) {
  return grid->rows[grid->body_middle].source->number;
}

/* Over the same lines, which hold the second half of both bodies. */
static int compare_digits(const CsvGrid *a, const CsvGrid *b) {
  const guint64 from_line = MIN(middle_line(a), middle_line(b));
  const guint64 in_a = readable_digits(a, from_line);
  const guint64 in_b = readable_digits(b, from_line);
  return (in_a > in_b) - (in_a < in_b);
}

/* The row of words just above the body, or NULL. */
static const CsvGridRow *heading(const CsvGrid *grid) {
  for (guint i = grid->body_start; i-- > 0;)
    if (grid->rows[i].words > 0)
      return &grid->rows[i];
  return grid->rows[grid->body_start].words > 0 && grid->typical[0] == CSV_NUMBER
             ? &grid->rows[grid->body_start]
             : NULL;
}

static gboolean heading_fits(const CsvGrid *grid) {
  const CsvGridRow *row = heading(grid);
  return row && row->count >= grid->extent && row->extent <= grid->cell_count;
}

typedef gboolean (*RowTest)(const CsvGrid *grid, const CsvGridRow *row);

static const CsvGridRow *find_sample(const CsvGrid *grid, RowTest test) {
  for (guint i = grid->body_start; i < grid->body_end; i++)
    if (csv_grid_row_is_sample(&grid->rows[i]) && test(grid, &grid->rows[i]))
      return &grid->rows[i];
  return NULL;
}

static gboolean is_ragged(const CsvGrid *grid, const CsvGridRow *row) {
  return row->count != grid->cell_count;
}

static gboolean has_decimal_comma(const CsvGrid *grid G_GNUC_UNUSED, const CsvGridRow *row) {
  for (guint column = 0; column < row->count; column++)
    if (row->cells[column].kind == CSV_NUMBER && strchr(row->text[column], ','))
      return TRUE;
  return FALSE;
}

/* Nobody writes two integers as "3,05" or "-0,5". */
static gboolean is_split_fraction(const CsvGrid *grid G_GNUC_UNUSED, const CsvGridRow *row) {
  return row->count == 2 &&
         (strcmp(row->text[0], "-0") == 0 || (row->text[1][0] == '0' && row->text[1][1] &&
                                              (row->text[0][0] != '0' || !row->text[0][1])));
}

/* Whether most rows have a cell like "5  2", which is numbers that were not split. */
static gboolean leaves_numbers_joined(const CsvGrid *grid) {
  guint joined = 0;
  for (guint i = grid->body_start; i < grid->body_end; i++) {
    const CsvGridRow *row = &grid->rows[i];
    gboolean found = FALSE;
    for (guint column = 0; column < row->count && !found; column++) {
      const char *text = row->text[column];
      found = csv_kind_is_words(row->cells[column].kind) && strpbrk(text, " \t") &&
              !text[strspn(text, "0123456789+-.,:/eE \t")];
    }
    joined += found;
  }
  return 2 * joined > grid->body_rows;
}

static gboolean fail_comma(const CsvGridRow *row, GError **error) {
  g_autofree char *excerpt = csv_excerpt(row->source->text);
  return csv_fail(error, row->source->number,
                  "in \"%s\" a comma may separate columns or be a decimal mark. Set "
                  "separator=comma or decimal=comma.",
                  excerpt);
}

/* For rows like "12,5": two integers, or one number? */
static gboolean judge_lone_comma(const CsvGrid *commas, gboolean *separates, GError **error) {
  const CsvGridRow *fraction = find_sample(commas, is_split_fraction);
  if (heading_fits(commas)) {
    *separates = TRUE;
    return !fraction || fail_comma(fraction, error);
  }
  if (!fraction)
    fraction = find_sample(commas, is_ragged);
  const CsvGridRow *name = heading(commas);
  const gboolean one_name = name && !name->comment && name->count == 1;
  *separates = !fraction;
  if ((fraction != NULL) == one_name)
    return TRUE;
  return fail_comma(fraction ? fraction : &commas->rows[commas->body_start], error);
}

static gboolean judge_comma(const CsvGrid *commas, const CsvGrid *blanks, char decimal,
                            gboolean *separates, GError **error) {
  const CsvGridRow *example = find_sample(blanks, has_decimal_comma);
  *separates = TRUE;
  if (!example)
    return TRUE;
  if (decimal) {
    *separates = decimal == '.';
    return TRUE;
  }
  if (blanks->cell_count == 1)
    return judge_lone_comma(commas, separates, error);
  if (heading_fits(commas) || compare_digits(blanks, commas) == 0)
    return TRUE;
  *separates = FALSE;
  return heading_fits(blanks) || fail_comma(example, error);
}

/* Tabs that only align the columns come in runs of any length. */
static gboolean tabs_align(const CsvGrid *tabs, const CsvGrid *blanks) {
  if (find_sample(blanks, is_ragged))
    return FALSE;
  return find_sample(tabs, is_ragged) ||
         (heading_fits(blanks) && heading(tabs) && heading(tabs)->count < tabs->extent);
}

static gboolean judge_against_blanks(const CsvGrid *grid, const CsvGrid *blanks, char decimal,
                                     gboolean *separates, gboolean *close_call, GError **error) {
  *separates = TRUE;
  if (blanks->body_end == 0 || compare_digits(blanks, grid) < 0)
    return TRUE;
  const gboolean above_table = grid->rows[grid->body_end - 1].source->number < middle_line(blanks);
  if (above_table || leaves_numbers_joined(grid)) {
    *separates = FALSE;
  } else if (grid->separator == '\t') {
    *separates = !tabs_align(grid, blanks);
  } else if (grid->separator == ',') {
    *close_call = !heading_fits(grid);
    return judge_comma(grid, blanks, decimal, separates, error);
  }
  return TRUE;
}

static gboolean occurs(const GArray *lines, char separator) {
  for (guint i = 0; i < lines->len; i++)
    if (strchr(g_array_index(lines, CsvLine, i).text, separator))
      return TRUE;
  return FALSE;
}

CsvGrid *csv_find_separator(const GArray *lines, const CsvOptions *options, char *const *missing,
                            gboolean *close_call, GError **error) {
  g_autoptr(CsvGrid) best = NULL;
  for (const char *separator = "\t;|,"; *separator; separator++) {
    if (!occurs(lines, *separator))
      continue;
    g_autoptr(CsvGrid) grid = csv_grid_new(lines, *separator, options, missing, error);
    if (!grid)
      return NULL;
    if (grid->cell_count > 1 && (!best || compare_digits(grid, best) > 0)) {
      g_clear_pointer(&best, csv_grid_free);
      best = g_steal_pointer(&grid);
    }
  }
  /* This also stands for a single column. */
  g_autoptr(CsvGrid) blanks =
      csv_grid_new(lines, CSV_BLANKS, options, missing, best ? NULL : error);
  gboolean separates = best != NULL;
  if (best && blanks &&
      !judge_against_blanks(best, blanks, options->decimal, &separates, close_call, error))
    return NULL;
  return separates ? g_steal_pointer(&best) : g_steal_pointer(&blanks);
}
