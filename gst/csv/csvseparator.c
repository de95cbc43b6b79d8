/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The right separator leaves the most digits in cells that are numbers, dates or times. That does
 * not settle blanks against the others, because text and decimal commas also split at blanks, so
 * there the header and the shape of the rows decide. */
#include "csvseparator.h"

#include <string.h>

static guint readable_digits(const CsvGridRow *row) {
  guint digits = 0;
  for (guint column = 0; column < row->count && !row->comment; column++)
    if (row->cells[column].kind == CSV_NUMBER || row->cells[column].kind == CSV_STAMP)
      for (const char *c = row->text[column]; *c; c++)
        digits += g_ascii_isdigit(*c);
  return digits;
}

static guint64 middle_line(const CsvGrid *grid) {
  return grid->rows[grid->body_middle].source->number;
}

static guint64 last_line(const CsvGrid *grid) {
  return grid->rows[grid->body_end - 1].source->number;
}

/* The lines that `a` reads better, less those that `b` does. Lines above the middle of both bodies
 * have no vote, since they may be settings in another style. */
static int compare_digits(const CsvGrid *a, const CsvGrid *b) {
  const guint64 from_line = MIN(middle_line(a), middle_line(b));
  int votes = 0;
  for (guint i = 0, j = 0; i < a->count && j < b->count;) {
    const guint64 line_a = a->rows[i].source->number;
    const guint64 line_b = b->rows[j].source->number;
    if (line_a == line_b && line_a >= from_line) {
      const guint in_a = readable_digits(&a->rows[i]);
      const guint in_b = readable_digits(&b->rows[j]);
      votes += (in_a > in_b) - (in_a < in_b);
    }
    i += line_a <= line_b;
    j += line_b <= line_a;
  }
  return votes;
}

static gboolean reads_better(const CsvGrid *a, const CsvGrid *b) {
  const int votes = compare_digits(a, b);
  if (votes != 0)
    return votes > 0;
  /* Then `b` may owe its columns to a line of words alone. */
  return last_line(a) > last_line(b) || b->rows[b->body_end - 1].count == 1;
}

/* The row of words just above the first sample that looks like the last, or NULL. */
static const CsvGridRow *heading(const CsvGrid *grid) {
  const CsvGridRow *last = &grid->rows[grid->body_end - 1];
  const CsvGridRow *words = NULL;
  for (const CsvGridRow *row = grid->rows; row < last; row++) {
    if (row->sample && row->count == grid->cell_count && row->words <= last->words)
      break;
    if (row->words > 0 && (!row->sample || row->words > last->words))
      words = row;
  }
  return words;
}

static gboolean heading_fits(const CsvGrid *grid) {
  const CsvGridRow *row = heading(grid);
  return row && row->count >= grid->extent && row->extent <= grid->cell_count;
}

typedef gboolean (*RowTest)(const CsvGrid *grid, const CsvGridRow *row);

static const CsvGridRow *find_sample(const CsvGrid *grid, RowTest test) {
  for (guint i = grid->body_start; i < grid->body_end; i++)
    if (grid->rows[i].sample && test(grid, &grid->rows[i]))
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
  if (row->count != 2 || row->numbers != 2 || row->cells[0].mark || row->cells[1].mark)
    return FALSE;
  const char *whole = row->text[0];
  const char *fraction = row->text[1];
  const gboolean both_padded = whole[0] == '0' && whole[1];
  return strcmp(whole, "-0") == 0 || (fraction[0] == '0' && fraction[1] && !both_padded);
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

/* Whether commas surely separate the names, which "Level, mm" leaves open. */
static gboolean heading_has_commas(const CsvGrid *commas) {
  return heading_fits(commas) && !strstr(heading(commas)->source->text, ", ");
}

/* For rows like "12,5": two integers, or one number? */
static gboolean judge_lone_comma(const CsvGrid *commas, gboolean *separates, GError **error) {
  const CsvGridRow *fraction = find_sample(commas, is_split_fraction);
  if (heading_fits(commas)) {
    *separates = TRUE;
    return !fraction || heading_has_commas(commas) || fail_comma(fraction, error);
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
    *separates = decimal == '.' || heading_has_commas(commas);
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
  if (last_line(grid) < middle_line(blanks) || leaves_numbers_joined(grid)) {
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
    if (grid->cell_count > 1 && (!best || reads_better(grid, best))) {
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
