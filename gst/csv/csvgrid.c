/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "csvgrid.h"

enum {
  /* Settings such as "Gain,2" start with a word, and must not outweigh a short table. */
  UNLABELLED_WEIGHT = 16,
  SHORT_BODY_ROWS = 6,
};

/* Splits the row that starts at lines[*next]. A quote that never closes, as in a title, is taken
 * as a character here; among the samples it is an error when they are read. */
static CsvSplit split_row(CsvSplitter *splitter, const GArray *lines, guint *next, CsvRow *row,
                          GError **error) {
  const guint first = *next;
  CsvSplit split = CSV_SPLIT_OPEN;
  while (split == CSV_SPLIT_OPEN && *next < lines->len)
    split = csv_splitter_feed(splitter, &g_array_index(lines, CsvLine, (*next)++), row, NULL);
  if (split == CSV_SPLIT_ROW || split == CSV_SPLIT_COMMENT)
    return split;
  csv_splitter_finish(splitter, NULL);
  *next = first + 1;
  return csv_splitter_feed_alone(splitter, &g_array_index(lines, CsvLine, first), row, error);
}

/* `affixes` has the one that makes a number in each column. It is one that two rows running share
 * in the last third of the lines, which is clear of settings such as "Range,10 V". */
static void classify_row(const CsvGrid *grid, CsvGridRow *row, guint32 *affixes) {
  const gboolean late = row > grid->rows && 3 * (grid->end - row - 1) < grid->end - grid->rows;
  for (guint i = 0; i < row->count; i++) {
    CsvCell *cell = &row->cells[i];
    if (late && !affixes[i] && csv_grid_cell(row - 1, i).affix == cell->affix)
      affixes[i] = cell->affix;
    cell->kind = cell->affix && cell->affix == affixes[i] ? CSV_NUMBER : cell->kind;
    row->numbers += cell->kind == CSV_NUMBER;
    row->words += cell->kind >= CSV_DAMAGED;
    row->extent = cell->kind == CSV_EMPTY ? row->extent : i + 1;
  }
  row->sample = !row->comment && row->numbers > 0;
}

static void classify_rows(CsvGrid *grid) {
  g_autofree guint32 *affixes = g_new0(guint32, CSV_MAX_COLUMNS);
  /* Where most rows start like a summary, "min" and "max" are the labels of samples. */
  gint summaries_over_others = 0;
  for (CsvGridRow *row = grid->end; row > grid->rows;) {
    classify_row(grid, --row, affixes);
    if (row->sample)
      summaries_over_others += csv_is_summary_label(row->text[0]) ? 1 : -1;
  }
  for (CsvGridRow *row = grid->rows; row < grid->end && summaries_over_others <= 0; row++)
    row->sample &= !csv_is_summary_label(row->text[0]);
}

static void find_body(CsvGrid *grid) {
  guint64 best = 0;
  guint64 weight = 0;
  guint samples = 0;
  for (const CsvGridRow *row = grid->floor, *start = row; row < grid->end; row++) {
    if (!row->comment && row->numbers == 0 && row->words > 0)
      weight = samples = 0;
    if (!row->sample)
      continue;
    start = samples++ ? start : row;
    weight += (guint64)row->numbers * (row->cells[0].kind == CSV_TEXT ? 1 : UNLABELLED_WEIGHT);
    if (weight >= best) {
      best = weight;
      grid->body = start;
      grid->middle = start + (row + 1 - start) / 2;
      grid->last = row;
      grid->body_rows = samples;
    }
  }
  /* In half of a short body one odd row would be the majority. Its first row may be a heading. */
  if (grid->body && grid->body_rows > 2 && grid->body_rows < SHORT_BODY_ROWS)
    grid->middle = grid->body + (grid->body->words > grid->last->words);
}

CsvTally csv_grid_tally(const CsvGrid *grid, const CsvGridRow *row, guint column) {
  CsvTally tally = {0};
  guint affixes = 0;
  for (; row <= grid->last; row++) {
    const CsvCell cell = csv_grid_cell(row, column);
    tally.of[cell.kind] += row->sample;
    tally.rows += row->sample;
    if (!row->sample || cell.kind != CSV_NUMBER)
      continue;
    if (cell.affix && affixes++ == 0)
      tally.affixed = row->text[column];
    tally.integers |= !cell.mark;
    tally.grouped |= cell.grouped;
    char *mark = cell.doubtful ? &tally.doubtful : &tally.sure;
    *mark = (char)(*mark ? *mark : cell.mark);
  }
  tally.affixed = 2 * affixes > tally.of[CSV_NUMBER] ? tally.affixed : NULL;
  const guint numbers = tally.of[CSV_NUMBER] + tally.of[CSV_DAMAGED];
  const guint others = tally.of[CSV_TEXT] + tally.of[CSV_STAMP];
  if (numbers > others || (numbers == others && tally.of[CSV_NUMBER] > 0))
    tally.kind = CSV_NUMBER;
  else if (others > 0)
    tally.kind = tally.of[CSV_STAMP] > tally.of[CSV_TEXT] ? CSV_STAMP : CSV_TEXT;
  return tally;
}

/* A tie goes to the count of cells that came first, so that the later row is the one reported,
 * unless that is 1, which would hide the separator. */
static void describe_typical_row(CsvGrid *grid) {
  g_autofree guint *votes = g_new0(guint, CSV_MAX_COLUMNS + 1);
  for (const CsvGridRow *row = grid->body_rows > 2 ? grid->middle : grid->body; row <= grid->last;
       row++)
    if (row->sample && ++votes[row->count] + (grid->cell_count == 1) > votes[grid->cell_count])
      grid->cell_count = row->count;
  grid->typical = g_new(CsvKind, grid->cell_count);
  for (guint column = 0; column < grid->cell_count; column++) {
    const CsvTally tally = csv_grid_tally(grid, grid->middle, column);
    grid->typical[column] = tally.kind;
    grid->extent = 2 * tally.of[CSV_EMPTY] < tally.rows ? column + 1 : grid->extent;
  }
}

CsvGrid *csv_grid_new(const GArray *lines, char separator, const CsvOptions *options,
                      GError **error) {
  g_autoptr(CsvSplitter) splitter = csv_splitter_new(separator);
  g_autoptr(CsvGrid) grid = g_new0(CsvGrid, 1);
  grid->separator = separator;
  grid->floor = grid->end = grid->rows = g_new0(CsvGridRow, lines->len + 1);
  for (guint next = 0; next < lines->len;) {
    const CsvLine *line = &g_array_index(lines, CsvLine, next);
    CsvRow row = {0};
    const CsvSplit split = split_row(splitter, lines, &next, &row, error);
    if (split == CSV_SPLIT_FAILED)
      return NULL;
    CsvCell *cells = g_new(CsvCell, row.count);
    for (guint i = 0; i < row.count; i++)
      cells[i] = csv_cell_read(row.cells[i], options->missing_cells);
    if (row.count > 0)
      *grid->end++ = (CsvGridRow){line->number,
                                  line->text,
                                  split == CSV_SPLIT_COMMENT,
                                  .count = row.count,
                                  .text = csv_row_copy(&row),
                                  .cells = cells};
  }
  while (grid->floor < grid->end && (grid->floor->line < options->first_line ||
                                     (gint64)grid->floor->line <= options->header_line))
    grid->floor++;
  classify_rows(grid);
  find_body(grid);
  if (grid->body)
    describe_typical_row(grid);
  return g_steal_pointer(&grid);
}

void csv_grid_free(CsvGrid *grid) {
  for (const CsvGridRow *row = grid->rows; row < grid->end; row++) {
    g_strfreev(row->text);
    g_free(row->cells);
  }
  g_free(grid->rows);
  g_free(grid->typical);
  g_strfreev(grid->names);
  g_strfreev(grid->units);
  g_free(grid);
}
