/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The samples start at the first row that is shaped like a typical one. Whatever might be a damaged
 * sample just above it is taken in too, so that reading it reports the damage: only rows that are
 * plainly titles, settings, names or units are passed over. */
#include "csvheading.h"

#include <math.h>
#include <string.h>

enum {
  MAX_HEADING_ROWS = 6, /* groups, names, units and the like, counted up from the samples */
  SMALLEST_TABLE_NUMBERS = 4,
  TELLING_ROWS = 8, /* so many rows of fractions make a row of integers stand out */
};

static char *comparable(const char *name) {
  g_autofree char *folded = g_utf8_casefold(name, -1);
  return g_strstrip(g_utf8_normalize(folded, -1, G_NORMALIZE_ALL));
}

int csv_find_column(char *const *names, const char *item, guint start) {
  guint64 position;
  if (item[0] == '#' && g_ascii_string_to_unsigned(item + 1, 10, 0, G_MAXINT, &position, NULL))
    return position >= start ? (int)position : -1;
  g_autofree char *key = comparable(item);
  for (guint i = start; names && names[i]; i++) {
    g_autofree char *candidate = comparable(names[i]);
    if (*key && strcmp(candidate, key) == 0)
      return (int)i;
  }
  return -1;
}

/* Whether `wanted` has names at all, and `names` has each of them. */
static gboolean has_wanted_names(char *const *names, char *const *wanted) {
  gboolean any = FALSE;
  for (; wanted && *wanted; wanted++) {
    if (csv_find_column(names, *wanted, 0) < 0)
      return FALSE;
    any |= csv_find_column(NULL, *wanted, 0) < 0;
  }
  return any;
}

/* How a row compares with a typical one. */
typedef struct {
  guint numbers;      /* finite, where numbers belong */
  guint stamps;       /* where they belong */
  guint clashes;      /* words where numbers or stamps belong, or stamps where numbers do */
  guint damaged;      /* those of them that are meant as numbers */
  guint strays;       /* words where nothing belongs */
  gboolean sized;     /* neither too short nor too long */
  gboolean fractions; /* some number is not written as an integer */
  gboolean uncounted; /* or they do not go up by one from 0 or 1 */
} Likeness;

static Likeness compare_row(const CsvGrid *grid, const CsvGridRow *row) {
  Likeness like = {.sized = row->count >= grid->extent && row->extent <= grid->cell_count};
  double previous = 0;
  for (guint column = 0; column < MIN(row->count, grid->cell_count); column++) {
    const CsvCell *cell = &row->cells[column];
    const CsvKind typical = grid->typical[column];
    like.strays += cell->kind >= CSV_DAMAGED && typical == CSV_EMPTY;
    like.stamps += cell->kind == CSV_STAMP && typical == CSV_STAMP;
    like.clashes += (typical == CSV_NUMBER || typical == CSV_STAMP) && cell->kind > typical;
    like.damaged += typical == CSV_NUMBER && cell->kind == CSV_DAMAGED;
    if (typical == CSV_NUMBER && cell->kind == CSV_NUMBER && isfinite(cell->value)) {
      like.fractions |= cell->mark;
      like.uncounted |=
          cell->mark || (cell->value != previous + 1 && (like.numbers || cell->value));
      previous = cell->value;
      like.numbers++;
    }
  }
  return like;
}

/* With blanks between the columns, a name may hold single spaces. NULL if the row cannot be matched
 * to the columns. */
static GStrv aligned_names(const CsvGrid *grid, const CsvGridRow *row, guint unnamed) {
  if (row->count == grid->cell_count)
    return g_strdupv(row->text);
  g_autofree char *line =
      g_strdup(row->source + strspn(row->source, row->comment ? " \t#%/" : " \t"));
  g_auto(GStrv) spaced = g_regex_split_simple("\t[ \t]*| [ \t]+", g_strchomp(line), 0, 0);
  if (g_strv_length(spaced) != grid->cell_count && row->count + unnamed == grid->cell_count)
    return g_strdupv(row->text);
  return grid->cell_count - g_strv_length(spaced) <= unnamed ? g_steal_pointer(&spaced) : NULL;
}

/* One name may stand over a date and a time, and R writes none over the names of its rows. */
static GStrv names_in(const CsvGrid *grid, const CsvGridRow *row) {
  const gboolean dated = grid->separator == CSV_BLANKS && grid->cell_count > 2 &&
                         grid->typical[0] == CSV_STAMP && grid->typical[1] == CSV_STAMP;
  const gboolean row_names =
      grid->last->source[0] == '"' && row->source[0] == '"' && row->words == row->count;
  g_auto(GStrv) cells = grid->separator == CSV_BLANKS ? aligned_names(grid, row, dated || row_names)
                                                      : g_strdupv(row->text);
  const gboolean one_short =
      cells && g_strv_length(cells) + 1 == MAX(grid->extent, grid->last->extent);
  g_autoptr(GStrvBuilder) names = g_strv_builder_new();
  for (guint i = 0; cells && cells[i]; i++) {
    if (one_short && (dated ? i == 1 : row_names && i == 0))
      g_strv_builder_add(names, "");
    const char *name = csv_after_arrow(g_strstrip(csv_make_harmless(cells[i])));
    /* An apostrophe is a spreadsheet's sign that what follows is text. */
    g_strv_builder_add(names, name + (name[0] == '\'' && !g_str_has_suffix(name, "'")));
  }
  return g_strv_builder_end(names);
}

/* Whether it names enough of the columns to be more than a title. */
static gboolean covers_columns(const CsvGrid *grid, GStrv names) {
  if (!*names || g_strv_length(names) < grid->extent)
    return FALSE;
  guint used = 0;
  guint named = 0;
  for (guint column = 0; column < grid->extent; column++) {
    used += grid->typical[column] != CSV_EMPTY;
    named += grid->typical[column] != CSV_EMPTY && names[column][0];
  }
  return 2 * named > used || (2 * named == used && !names[0][0]);
}

static gboolean is_header(const CsvGrid *grid, const CsvGridRow *row) {
  g_auto(GStrv) names = row && !row->comment ? names_in(grid, row) : NULL;
  return names && !compare_row(grid, row).numbers && covers_columns(grid, names);
}

/* How many columns a row tells apart: none if it holds units, and few if it repeats itself. */
static guint distinct_names(char *const *names, guint count) {
  static const char *const units[] = {"v",   "mv", "volt", "volts", "a",   "ma",  "w",  "kw",
                                      "hz",  "m",  "mm",   "kg",    "n",   "nm",  "pa", "k",
                                      "c",   "°c", "degc", "deg",   "rad", "bar", "%",  "rpm",
                                      "m/s", "db", "avg",  "smp",   NULL};
  g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
  int units_over_others = 0;
  for (guint i = 0; i < count; i++) {
    if (!names[i][0])
      continue;
    const gboolean unit = strchr("([", names[i][0]) || !names[i][strspn(names[i], "-=")] ||
                          csv_is_one_of(names[i], units) || csv_time_unit(names[i]) > 0;
    units_over_others += !g_hash_table_add(seen, names[i]) || unit ? 1 : -1;
  }
  /* Campbell's loggers start their units with TS, for a timestamp. */
  return units_over_others > 0 || g_str_equal(names[0], "TS") ? 0 : g_hash_table_size(seen);
}

/* The nearest row above that is neither a comment nor empty, or NULL. */
static const CsvGridRow *row_above(const CsvGrid *grid, const CsvGridRow *row) {
  while (row > grid->rows)
    if (!(--row)->comment && row->extent > 0)
      return row;
  return NULL;
}

/* Of the rows just above the samples: one with the wanted names, else the lowest that tells all
 * columns apart, else the one that tells most. A plain row goes before a comment under it. */
static const CsvGridRow *choose_header(const CsvGrid *grid, char *const *wanted,
                                       const CsvGridRow *numbered) {
  const CsvGridRow *chosen = NULL;
  guint best = 0;
  gboolean settled = FALSE;
  guint tried = 0;
  for (const CsvGridRow *row = grid->first; row > grid->rows && tried < MAX_HEADING_ROWS;) {
    g_auto(GStrv) names = names_in(grid, --row);
    if (g_strv_length(names) >= grid->extent && has_wanted_names(names, wanted))
      return row;
    /* Samples that first-line leaves out are no names, nor is a comment with too many cells. */
    const Likeness like = compare_row(grid, row);
    const gboolean sample = row != numbered && !row->comment && like.numbers && !like.clashes;
    const gboolean candidate = !sample && (row->words || row == numbered) &&
                               covers_columns(grid, names) &&
                               !(row->comment && row->extent > grid->cell_count);
    const gboolean joined = row->line + 1 == row[1].line && (!row->comment || row[1].comment);
    tried += !sample;
    settled |= chosen && !(candidate && joined);
    if (settled || !candidate)
      continue;
    const guint distinct = distinct_names(names, MAX(grid->extent, 1));
    const gboolean complete = best > 0 && best + (grid->extent > 2) >= grid->extent;
    if (!chosen || (chosen->comment && !row->comment) ||
        (!complete && (distinct > best || !best))) {
      chosen = row;
      best = distinct;
    }
  }
  return chosen;
}

/* A sample with every number damaged, which could pass for names or units. */
static gboolean is_wholly_damaged(const CsvGrid *grid, const CsvGridRow *row,
                                  const Likeness *like) {
  if (csv_is_spreadsheet_error(row->text[0]))
    return TRUE;
  if (!is_header(grid, row_above(grid, row)))
    return grid->cell_count == 1 && like->damaged && row->text[0][0] != '\'';
  return (like->stamps && like->sized) || (like->damaged > 0 && like->damaged == like->clashes);
}

static const CsvGridRow *find_first_sample(const CsvGrid *grid) {
  const CsvGridRow *first = grid->floor;
  for (; first <= grid->last; first++) {
    const Likeness like = compare_row(grid, first);
    if (first->sample && like.sized && !like.clashes &&
        (first >= grid->body || (!like.strays && like.numbers)))
      break;
  }
  first = first > grid->last ? grid->body : first;
  /* Up over the rows that are samples although they are not typical. */
  for (const CsvGridRow *row = first; row > grid->floor;) {
    if ((--row)->comment)
      continue;
    const Likeness like = compare_row(grid, row);
    const CsvGridRow *above = row_above(grid, row);
    const gboolean hollow = !like.clashes && like.sized;
    /* A sentence that happens to hold a number has another length. */
    const gboolean sentence = like.clashes && !like.sized && !is_header(grid, above);
    if (like.numbers || (hollow && (like.stamps || (!row->words && (row->extent || !above)))) ||
        is_wholly_damaged(grid, row, &like)) {
      if (sentence)
        break;
      first = row;
    } else if (!hollow) {
      return is_header(grid, row) || is_header(grid, above) ? row + 1 : first;
    }
  }
  return first;
}

/* Whether the later samples have fractions in every column where `row` has a number. */
static gboolean later_rows_have_fractions(const CsvGrid *grid, const CsvGridRow *row) {
  for (guint column = 0; column < row->count; column++)
    if (row->cells[column].kind == CSV_NUMBER &&
        csv_grid_tally(grid, grid->middle, column).integers)
      return FALSE;
  return TRUE;
}

/* Passes over a first row such as "x-axis,1,2", whose numbers are names. */
static gboolean skip_numbered_header(CsvGrid *grid, char *const *wanted, GError **error) {
  const CsvGridRow *row = grid->first;
  const Likeness like = compare_row(grid, row);
  if (!like.numbers || row >= grid->last || is_header(grid, row_above(grid, row)))
    return TRUE;
  const gboolean counts = !like.uncounted && like.numbers > 1;
  const gboolean stands_out = !like.fractions && later_rows_have_fractions(grid, row);
  const gboolean over_units = !like.uncounted && is_header(grid, row + 1);
  const gboolean over_index = counts && !row->text[0][0] && g_str_equal(row[1].text[0], "0");
  const gboolean after_label = like.clashes && row->cells[0].kind == CSV_TEXT && !like.fractions &&
                               (stands_out || counts || like.clashes > like.numbers);
  if (has_wanted_names(row->text, wanted) || over_index || (over_units && stands_out) ||
      after_label) {
    do
      grid->first++;
    while (over_units && grid->first < grid->body && is_header(grid, grid->first));
  } else if (like.clashes ||
             (counts && like.numbers > 2 && stands_out && grid->body_rows > TELLING_ROWS)) {
    return csv_fail(error, row->line,
                    "%s may be column names or a sample. Set header-line=%" G_GUINT64_FORMAT
                    " for names, or first-line=%" G_GUINT64_FORMAT " for a sample.",
                    csv_quote(row->source).text, row->line, row->line);
  }
  return TRUE;
}

/* Settings have labels. Several rows of nothing but numbers are a table of their own. */
static gboolean check_no_table_above(const CsvGrid *grid, GError **error) {
  guint numbers = 0;
  for (const CsvGridRow *row = grid->floor, *start = row; row < grid->first; row++) {
    start = numbers ? start : row;
    numbers = row->sample && row->words == 0 ? numbers + row->numbers : 0;
    if (row > start && numbers >= SMALLEST_TABLE_NUMBERS)
      return csv_fail(error, start->line,
                      "one table starts here and another at line %" G_GUINT64_FORMAT ". Set "
                      "first-line or last-line to choose.",
                      grid->first->line);
  }
  return TRUE;
}

/* Without a header, the labels in cells such as "volts:1.5" are the names. */
static GStrv labels_in(const CsvGridRow *row) {
  g_auto(GStrv) labels = g_new0(char *, row->count + 1);
  gboolean any = FALSE;
  for (guint i = 0; i < row->count; i++) {
    const char *label = csv_after_arrow(row->text[i]);
    const char *colon = row->cells[i].affix ? strpbrk(label, ":=") : NULL;
    labels[i] = g_strstrip(csv_make_harmless(g_strndup(label, colon ? (gsize)(colon - label) : 0)));
    any |= colon != NULL;
  }
  return any ? g_steal_pointer(&labels) : NULL;
}

/* Too few names may mean row labels, or decimal commas among separating ones. */
static gboolean check_short_header(const CsvGrid *grid, GError **error) {
  const CsvGridRow *row = row_above(grid, grid->first);
  if (!row || grid->separator == CSV_BLANKS || row->count < 2 || row->count >= grid->extent ||
      row->words < row->count || row->line + 1 < grid->first->line)
    return TRUE;
  return csv_fail(error, row->line,
                  "there are %u names, but the rows from line %" G_GUINT64_FORMAT " have %u cells. "
                  "Mend the header, or set header-line=0 and pick columns by position (#0,#1).",
                  row->count, grid->first->line, grid->extent);
}

gboolean csv_find_heading(CsvGrid *grid, const CsvOptions *options, GError **error) {
  const CsvGridRow *first = grid->first =
      options->first_line ? grid->floor : find_first_sample(grid);
  const gboolean automatic = options->header_line == CSV_AUTO_HEADER;
  /* A capture from a serial port may start in the middle of a row. */
  if (!options->first_line && first == grid->rows && first < grid->last &&
      first->count < grid->extent)
    grid->cut = grid->first++;
  else if (!check_no_table_above(grid, error) ||
           (automatic && !options->first_line &&
            !skip_numbered_header(grid, options->wanted, error)))
    return FALSE;
  const CsvGridRow *header =
      automatic ? choose_header(grid, options->wanted, first < grid->first ? first : NULL) : NULL;
  for (const CsvGridRow *row = grid->rows; row < grid->floor; row++)
    header = (gint64)row->line == options->header_line ? row : header;
  grid->names = header ? names_in(grid, header) : labels_in(grid->last);
  if (options->header_line > 0 && !(header && *grid->names))
    return csv_fail(error, (guint64)options->header_line,
                    "header-line points here, but there is no name for each column.");
  if (header && header + 1 < grid->first && !header[1].sample)
    grid->units = names_in(grid, header + 1);
  return grid->names || !automatic || check_short_header(grid, error);
}
