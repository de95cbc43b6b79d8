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

gboolean csv_is_position(const char *item, guint *position) {
  guint64 number = 0;
  const gboolean is_position =
      item[0] == '#' && g_ascii_string_to_unsigned(item + 1, 10, 0, G_MAXUINT, &number, NULL);
  *position = (guint)number;
  return is_position;
}

const char *csv_item(char *const *list, guint index) {
  for (; list && *list && index > 0; index--)
    list++;
  return list && *list ? *list : "";
}

static char *comparable(const char *name) {
  g_autofree char *folded = g_utf8_casefold(name, -1);
  return g_strstrip(g_utf8_normalize(folded, -1, G_NORMALIZE_ALL));
}

int csv_find_name(char *const *names, const char *name, guint start) {
  g_autofree char *key = comparable(name);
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
  for (guint position; wanted && *wanted; wanted++) {
    if (csv_is_position(*wanted, &position))
      continue;
    if (csv_find_name(names, *wanted, 0) < 0)
      return FALSE;
    any = TRUE;
  }
  return any;
}

/* How a row compares with a typical one. */
typedef struct {
  guint numbers;   /* finite, where numbers belong */
  guint stamps;    /* where they belong */
  guint clashes;   /* words where numbers or stamps belong, or stamps where numbers do */
  guint damaged;   /* those of them that are meant as numbers */
  guint strays;    /* words where nothing belongs */
  gboolean sized;  /* neither too short nor too long */
  gboolean whole;  /* the numbers are written as integers */
  gboolean counts; /* and go up by one from 0 or 1 */
} Likeness;

static Likeness compare_row(const CsvGrid *grid, const CsvGridRow *row) {
  Likeness like = {.sized = row->count >= grid->extent && row->extent <= grid->cell_count,
                   .whole = TRUE,
                   .counts = TRUE};
  double previous = 0;
  for (guint column = 0; column < MIN(row->count, grid->cell_count); column++) {
    const CsvCell *cell = &row->cells[column];
    const CsvKind typical = grid->typical[column];
    const gboolean words = csv_kind_is_words(cell->kind);
    like.strays += words && typical == CSV_EMPTY;
    like.stamps += cell->kind == CSV_STAMP && typical == CSV_STAMP;
    like.clashes += typical == CSV_STAMP && words;
    if (typical != CSV_NUMBER)
      continue;
    like.clashes += words || cell->kind == CSV_STAMP;
    like.damaged += cell->kind == CSV_DAMAGED;
    if (cell->kind == CSV_NUMBER && isfinite(cell->value)) {
      like.whole &= !cell->mark;
      like.counts &=
          !cell->mark && (cell->value == previous + 1 || (!like.numbers && !cell->value));
      previous = cell->value;
      like.numbers++;
    }
  }
  return like;
}

static guint first_typical_row(const CsvGrid *grid, guint floor) {
  for (guint i = floor; i < grid->body_end; i++) {
    if (!grid->rows[i].sample)
      continue;
    const Likeness like = compare_row(grid, &grid->rows[i]);
    if (like.sized && !like.clashes && (i >= grid->body_start || (!like.strays && like.numbers)))
      return i;
  }
  return grid->body_start;
}

/* Whether the later samples have fractions in every column where `row` has a number. */
static gboolean stands_out_as_integers(const CsvGrid *grid, const CsvGridRow *row) {
  for (guint i = grid->body_middle; i < grid->body_end; i++) {
    const CsvGridRow *sample = &grid->rows[i];
    for (guint column = 0; column < MIN(row->count, sample->count); column++)
      if (row->cells[column].kind == CSV_NUMBER && sample->cells[column].kind == CSV_NUMBER &&
          !sample->cells[column].mark && !sample->comment)
        return FALSE;
  }
  return TRUE;
}

/* With blanks between the columns, a name may hold single spaces, and one name may stand over a
 * date and a time. NULL if the row cannot be matched to the columns. */
static GStrv aligned_names(const CsvGrid *grid, const CsvGridRow *row) {
  if (row->count == grid->cell_count)
    return g_strdupv(row->text);
  g_autoptr(GRegex) gap = g_regex_new("[ \t]{2,}", 0, 0, NULL);
  const char *line = row->source->text + strspn(row->source->text, row->comment ? " \t#%/" : " \t");
  g_autofree char *tabbed = g_regex_replace_literal(gap, line, -1, 0, "\t", 0, NULL);
  g_auto(GStrv) spaced = csv_split_list(g_strchomp(tabbed), '\t');
  if (g_strv_length(spaced) == grid->cell_count)
    return g_steal_pointer(&spaced);
  if (grid->cell_count < 3 || grid->typical[0] != CSV_STAMP || grid->typical[1] != CSV_STAMP)
    return NULL;
  char **words = row->count + 1 == grid->cell_count ? row->text : spaced;
  if (g_strv_length(words) + 1 != grid->cell_count)
    return NULL;
  GStrv names = g_new0(char *, grid->cell_count + 1);
  for (guint column = 0; column < grid->cell_count; column++)
    names[column] = g_strdup(column == 1 ? "" : words[column - (column > 0)]);
  return names;
}

static GStrv names_in(const CsvGrid *grid, const CsvGridRow *row) {
  GStrv names = grid->separator == CSV_BLANKS ? aligned_names(grid, row) : g_strdupv(row->text);
  for (guint i = 0; names && names[i]; i++) {
    g_strstrip(g_strdelimit(names[i], "\n\t", ' '));
    /* A spreadsheet's sign that what follows is text. */
    if (names[i][0] == '\'' && !g_str_has_suffix(names[i], "'"))
      memmove(names[i], names[i] + 1, strlen(names[i]));
  }
  return names;
}

/* Whether it names enough of the columns to be more than a title. */
static gboolean covers_columns(const CsvGrid *grid, char *const *names) {
  if (!names || g_strv_length((GStrv)names) < grid->extent)
    return FALSE;
  guint used = 0;
  guint named = 0;
  for (guint column = 0; column < grid->extent; column++) {
    used += grid->typical[column] != CSV_EMPTY;
    named += grid->typical[column] != CSV_EMPTY && names[column][0];
  }
  return 2 * named > used || (2 * named == used && names[0] && !names[0][0]);
}

static gboolean is_header(const CsvGrid *grid, const CsvGridRow *row) {
  g_auto(GStrv) names = names_in(grid, row);
  return !row->comment && !compare_row(grid, row).numbers && covers_columns(grid, names);
}

static gboolean looks_like_units(char *const *names, guint count) {
  static const char *const units[] = {
      "s",  "ms",  "us",   "µs",    "ns", "sec", "second", "seconds", "sekunden", "min", "h",
      "v",  "mv",  "volt", "volts", "a",  "ma",  "w",      "kw",      "hz",       "m",   "mm",
      "kg", "n",   "nm",   "pa",    "k",  "c",   "°c",     "degc",    "deg",      "rad", "bar",
      "%",  "rpm", "m/s",  "db",    "ts", "rn",  "avg",    "smp",     NULL};
  guint filled = 0;
  guint found = 0;
  for (guint i = 0; i < count; i++) {
    if (!names[i][0])
      continue;
    filled++;
    found += strchr("([", names[i][0]) || csv_is_one_of(names[i], units) ||
             !names[i][strspn(names[i], "-=")] || (i > 0 && strcmp(names[i], names[i - 1]) == 0);
  }
  return 2 * found > filled;
}

static gboolean may_hold_names(const CsvGrid *grid, const CsvGridRow *row, char *const *names) {
  if (row->comment && (row->words == 0 || row->extent > grid->cell_count))
    return FALSE;
  return row->words + row->numbers > 0 && covers_columns(grid, names);
}

/* Whether neither a blank line nor the end of the comments parts `row` from the next. */
static gboolean joins_next_row(const CsvGridRow *row) {
  return row->source->number + 1 == row[1].source->number && (!row->comment || row[1].comment);
}

static GStrv find_wanted_names(const CsvGrid *grid, guint first_row, char *const *wanted) {
  for (guint i = first_row; i-- > 0 && first_row - i <= MAX_HEADING_ROWS;) {
    g_auto(GStrv) names = names_in(grid, &grid->rows[i]);
    if (names && g_strv_length(names) >= grid->extent && has_wanted_names(names, wanted))
      return g_steal_pointer(&names);
  }
  return NULL;
}

/* Of the rows just above the samples, the lowest that is not units, or else the highest. A plain
 * row goes before a comment under it. */
static GStrv choose_names(const CsvGrid *grid, guint first_row) {
  GStrv chosen = NULL;
  gboolean in_comment = FALSE;
  gboolean units = TRUE;
  for (guint i = first_row; i-- > 0 && first_row - i <= MAX_HEADING_ROWS;) {
    const CsvGridRow *row = &grid->rows[i];
    g_auto(GStrv) names = names_in(grid, row);
    const gboolean candidate = may_hold_names(grid, row, names);
    if (chosen && !(candidate && joins_next_row(row) && (units || (in_comment && !row->comment))))
      break;
    if (candidate) {
      g_strfreev(chosen);
      chosen = g_steal_pointer(&names);
      in_comment = row->comment;
      units = row->words == 0 || looks_like_units(chosen, grid->extent);
    }
  }
  return chosen;
}

/* The nearest row above that is neither a comment nor empty, or NULL. */
static const CsvGridRow *row_above(const CsvGrid *grid, guint index) {
  while (index-- > 0)
    if (!grid->rows[index].comment && grid->rows[index].extent > 0)
      return &grid->rows[index];
  return NULL;
}

static gboolean fail_names_or_sample(const CsvGridRow *row, GError **error) {
  g_autofree char *excerpt = csv_excerpt(row->source->text);
  const guint64 line = row->source->number;
  return csv_fail(error, line,
                  "\"%s\" may be column names or a sample. Set header-line=%" G_GUINT64_FORMAT
                  " for names, or first-line=%" G_GUINT64_FORMAT " for a sample.",
                  excerpt, line, line);
}

/* A sample with every number damaged, which could pass for names or units. */
static gboolean is_wholly_damaged(const CsvGrid *grid, guint index) {
  const CsvGridRow *row = &grid->rows[index];
  const CsvGridRow *above = row_above(grid, index);
  const Likeness like = compare_row(grid, row);
  if (csv_is_spreadsheet_error(row->text[0]))
    return TRUE;
  if (!above || !is_header(grid, above))
    return grid->cell_count == 1 && like.damaged && row->text[0][0] != '\'';
  if (grid->cell_count == 1 && row->count == 2)
    return row->cells[1].kind == CSV_NUMBER;
  return like.damaged > 0 && like.damaged == like.clashes;
}

/* Moves `first_row` up over the rows that are samples although they are not typical. */
static void take_in_odd_samples(const CsvGrid *grid, guint floor, guint *first_row) {
  for (guint i = *first_row; i-- > floor;) {
    const CsvGridRow *row = &grid->rows[i];
    if (row->comment)
      continue;
    const Likeness like = compare_row(grid, row);
    const CsvGridRow *above = row_above(grid, i);
    const gboolean hollow = !like.clashes && like.sized;
    if (like.numbers || (hollow && (like.stamps || (!row->words && row->extent))) ||
        is_wholly_damaged(grid, i)) {
      /* A sentence that happens to hold a number has another length. */
      if (like.clashes && !like.sized && !(above && is_header(grid, above)))
        return;
      *first_row = i;
    } else if (!hollow) {
      if (is_header(grid, row) || (above && is_header(grid, above)))
        *first_row = i + 1;
      return;
    } else if (!above && !row->words) {
      *first_row = i;
    }
  }
}

/* Passes over a first row such as "x-axis,1,2", whose numbers are names. */
static gboolean skip_numbered_header(const CsvGrid *grid, char *const *wanted, guint *first_row,
                                     GError **error) {
  const CsvGridRow *row = &grid->rows[*first_row];
  const CsvGridRow *above = row_above(grid, *first_row);
  const Likeness like = compare_row(grid, row);
  if (!like.numbers || *first_row + 1 >= grid->body_end || (above && is_header(grid, above)))
    return TRUE;
  const gboolean stands_out = like.whole && stands_out_as_integers(grid, row);
  const gboolean over_units = like.counts && is_header(grid, row + 1);
  const gboolean over_index = like.counts && like.numbers > 1 && row->cells[0].kind == CSV_EMPTY &&
                              strcmp(row[1].text[0], "0") == 0;
  const gboolean after_label =
      like.clashes && row->cells[0].kind == CSV_TEXT && like.whole &&
      (stands_out || (like.counts && like.numbers > 1) || like.clashes > like.numbers);
  if (has_wanted_names(row->text, wanted) || over_index || (over_units && stands_out) ||
      after_label) {
    *first_row += 1;
    while (over_units && *first_row < grid->body_start && is_header(grid, &grid->rows[*first_row]))
      *first_row += 1;
    return TRUE;
  }
  if (like.clashes ||
      (like.counts && like.numbers > 2 && stands_out && grid->body_rows > TELLING_ROWS))
    return fail_names_or_sample(row, error);
  return TRUE;
}

/* Too few names may mean row labels, or decimal commas among separating ones. */
static gboolean check_short_header(const CsvGrid *grid, const CsvGridRow *row, guint64 first_line,
                                   GError **error) {
  if (!row || grid->separator == CSV_BLANKS || row->count < 2 || row->count >= grid->extent ||
      row->words < row->count || row->source->number + 1 < first_line)
    return TRUE;
  return csv_fail(error, row->source->number,
                  "there are %u names, but the rows from line %" G_GUINT64_FORMAT " have %u cells. "
                  "Mend the header, or set header-line=0 and pick columns by position (#0,#1).",
                  row->count, first_line, grid->extent);
}

/* Settings have labels. Several rows of nothing but numbers are a table of their own. */
static gboolean check_no_table_above(const CsvGrid *grid, guint floor, guint first_row,
                                     GError **error) {
  guint rows = 0;
  guint numbers = 0;
  for (guint i = floor; i < first_row; i++) {
    const CsvGridRow *row = &grid->rows[i];
    const gboolean bare = row->sample && row->words == 0;
    rows = bare ? rows + 1 : 0;
    numbers = bare ? numbers + row->numbers : 0;
    if (rows > 1 && numbers >= SMALLEST_TABLE_NUMBERS)
      return csv_fail(error, grid->rows[i + 1 - rows].source->number,
                      "one table starts here and another at line %" G_GUINT64_FORMAT ". Set "
                      "first-line or last-line to choose.",
                      grid->rows[first_row].source->number);
  }
  return TRUE;
}

static guint first_row_from_line(const CsvGrid *grid, guint64 line) {
  guint index = 0;
  while (index < grid->count && grid->rows[index].source->number < line)
    index++;
  return index;
}

static gboolean read_given_header(const CsvGrid *grid, guint64 line, CsvHeading *heading,
                                  GError **error) {
  const guint index = first_row_from_line(grid, line);
  if (index < grid->count && grid->rows[index].source->number == line)
    heading->names = names_in(grid, &grid->rows[index]);
  return heading->names ||
         csv_fail(error, line, "header-line points here, but there is no name for each column.");
}

GStrv csv_find_units(const CsvGrid *grid, const CsvHeading *heading) {
  const CsvGridRow *row = row_above(grid, heading->first_row);
  g_auto(GStrv) units = row && row->words && heading->names ? names_in(grid, row) : NULL;
  return units && !g_strv_equal((const char *const *)units, (const char *const *)heading->names)
             ? g_steal_pointer(&units)
             : NULL;
}

gboolean csv_find_heading(const CsvGrid *grid, const CsvOptions *options, char *const *wanted,
                          CsvHeading *heading, GError **error) {
  const guint64 header_line = (guint64)MAX(options->header_line, 0);
  const guint floor = first_row_from_line(grid, MAX(options->first_line, header_line + 1));
  *heading = (CsvHeading){.first_row = floor};
  if (!options->first_line) {
    heading->first_row = first_typical_row(grid, floor);
    take_in_odd_samples(grid, floor, &heading->first_row);
    if (!check_no_table_above(grid, floor, heading->first_row, error))
      return FALSE;
  }
  if (options->header_line != CSV_AUTO_HEADER)
    return !header_line || read_given_header(grid, header_line, heading, error);
  if (!options->first_line && !skip_numbered_header(grid, wanted, &heading->first_row, error))
    return FALSE;
  heading->names = find_wanted_names(grid, heading->first_row, wanted);
  if (!heading->names)
    heading->names = choose_names(grid, heading->first_row);
  return heading->names || check_short_header(grid, row_above(grid, heading->first_row),
                                              grid->rows[heading->first_row].source->number, error);
}
