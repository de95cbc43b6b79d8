/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "csvgrid.h"

enum {
  /* Settings such as "Gain,2" start with a word, and must not outweigh a short table. */
  UNLABELLED_WEIGHT = 16,
  SHORT_BODY_ROWS = 6,
};

static CsvGridRow classify_row(const CsvRow *split, const CsvLine *source, gboolean comment,
                               char *const *missing) {
  CsvGridRow row = {.source = source,
                    .comment = comment,
                    .count = split->count,
                    .text = g_new0(char *, split->count + 1),
                    .cells = g_new(CsvCell, split->count)};
  for (guint i = 0; i < row.count; i++) {
    row.text[i] = g_strdup(split->cells[i]);
    row.cells[i] = csv_cell_read(row.text[i], missing);
    row.numbers += row.cells[i].kind == CSV_NUMBER;
    row.words += csv_kind_is_words(row.cells[i].kind);
    if (row.cells[i].kind != CSV_EMPTY)
      row.extent = i + 1;
  }
  return row;
}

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

/* Where most rows start like a summary, "min" and "max" are the labels of samples. */
static void mark_samples(CsvGrid *grid) {
  gint summaries_over_others = 0;
  for (guint i = 0; i < grid->count; i++) {
    CsvGridRow *row = &grid->rows[i];
    row->sample = !row->comment && row->numbers > 0;
    if (row->sample)
      summaries_over_others += csv_is_summary_label(row->text[0]) ? 1 : -1;
  }
  for (guint i = 0; i < grid->count && summaries_over_others <= 0; i++)
    grid->rows[i].sample &= !csv_is_summary_label(grid->rows[i].text[0]);
}

static void find_body(CsvGrid *grid, guint64 first_line) {
  guint64 best = 0;
  guint64 weight = 0;
  guint start = 0;
  guint samples = 0;
  for (guint i = 0; i < grid->count; i++) {
    const CsvGridRow *row = &grid->rows[i];
    if (row->comment || row->source->number < first_line)
      continue;
    if (row->numbers == 0 && row->words > 0)
      weight = samples = 0;
    if (!row->sample)
      continue;
    if (samples++ == 0)
      start = i;
    weight += (guint64)row->numbers * (row->cells[0].kind == CSV_TEXT ? 1 : UNLABELLED_WEIGHT);
    if (weight >= best) {
      best = weight;
      grid->body_start = start;
      grid->body_end = i + 1;
      grid->body_rows = samples;
    }
  }
  grid->body_middle = (grid->body_start + grid->body_end) / 2;
  /* In half of a short body one odd row would be the majority. Its first row may be a heading. */
  if (grid->body_rows > 2 && grid->body_rows < SHORT_BODY_ROWS)
    grid->body_middle = grid->body_start +
                        (grid->rows[grid->body_start].words > grid->rows[grid->body_end - 1].words);
}

CsvTally csv_grid_tally(const CsvGrid *grid, guint column, guint start, guint end) {
  CsvTally tally = {0};
  for (guint i = start; i < end; i++) {
    if (grid->rows[i].sample) {
      tally.of[csv_grid_kind(&grid->rows[i], column)]++;
      tally.rows++;
    }
  }
  return tally;
}

CsvKind csv_tally_kind(const CsvTally *tally) {
  const guint numbers = tally->of[CSV_NUMBER] + tally->of[CSV_DAMAGED];
  const guint others = tally->of[CSV_TEXT] + tally->of[CSV_STAMP];
  if (numbers > others || (numbers == others && tally->of[CSV_NUMBER] > 0))
    return CSV_NUMBER;
  if (tally->of[CSV_STAMP] > tally->of[CSV_TEXT])
    return CSV_STAMP;
  return tally->of[CSV_TEXT] > 0 ? CSV_TEXT : CSV_EMPTY;
}

/* A tie goes to the count that came first, so that the later row is the one reported, unless that
 * is 1, which would hide the separator. */
static guint commonest_cell_count(const CsvGrid *grid) {
  g_autofree guint *votes = g_new0(guint, CSV_MAX_COLUMNS + 1);
  guint commonest = 0;
  const guint start = grid->body_rows > 2 ? grid->body_middle : grid->body_start;
  for (guint i = start; i < grid->body_end; i++) {
    const CsvGridRow *row = &grid->rows[i];
    if (row->sample && ++votes[row->count] + (commonest == 1) > votes[commonest])
      commonest = row->count;
  }
  return commonest;
}

static void describe_typical_row(CsvGrid *grid) {
  grid->cell_count = commonest_cell_count(grid);
  grid->typical = g_new(CsvKind, grid->cell_count);
  for (guint column = 0; column < grid->cell_count; column++) {
    const CsvTally tally = csv_grid_tally(grid, column, grid->body_middle, grid->body_end);
    grid->typical[column] = csv_tally_kind(&tally);
    if (2 * tally.of[CSV_EMPTY] < tally.rows)
      grid->extent = column + 1;
  }
}

CsvGrid *csv_grid_new(const GArray *lines, char separator, const CsvOptions *options,
                      char *const *missing, GError **error) {
  g_autoptr(CsvSplitter) splitter = csv_splitter_new(separator);
  CsvGrid *grid = g_new0(CsvGrid, 1);
  grid->separator = separator;
  grid->rows = g_new0(CsvGridRow, lines->len);
  for (guint next = 0; next < lines->len;) {
    const CsvLine *source = &g_array_index(lines, CsvLine, next);
    CsvRow row = {0};
    const CsvSplit split = split_row(splitter, lines, &next, &row, error);
    if (split == CSV_SPLIT_FAILED) {
      csv_grid_free(grid);
      return NULL;
    }
    if (row.count > 0)
      grid->rows[grid->count++] = classify_row(&row, source, split == CSV_SPLIT_COMMENT, missing);
  }
  mark_samples(grid);
  find_body(grid, MAX(options->first_line, (guint64)MAX(options->header_line, 0) + 1));
  describe_typical_row(grid);
  return grid;
}

void csv_grid_free(CsvGrid *grid) {
  for (guint i = 0; i < grid->count; i++) {
    g_strfreev(grid->rows[i].text);
    g_free(grid->rows[i].cells);
  }
  g_free(grid->rows);
  g_free(grid->typical);
  g_free(grid);
}
