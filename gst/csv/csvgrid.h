/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The first lines of a file as one separator splits them, and where the numbers lie in them. */
#pragma once

#include "csvcell.h"
#include "csvoptions.h"
#include "csvsplit.h"

typedef struct {
  const CsvLine *source; /* its first line */
  gboolean comment;
  gboolean sample; /* it has numbers, and is neither a comment nor a sum of others */
  guint count;
  GStrv text;
  CsvCell *cells;
  guint numbers; /* how many of the cells are such */
  guint words;
  guint extent; /* one past the last cell that is not empty */
} CsvGridRow;

/* The body is the weightiest run of rows with numbers that no row of words interrupts. Its second
 * half, which is clear of any heading, shows what a typical row looks like. */
typedef struct {
  char separator;
  guint count;
  CsvGridRow *rows;
  guint body_start; /* indices into `rows`; the end is exclusive, and 0 if there is no number */
  guint body_middle;
  guint body_end;
  guint body_rows;  /* that have numbers */
  guint cell_count; /* of a typical row */
  CsvKind *typical; /* [cell_count]: CSV_NUMBER, CSV_STAMP, CSV_TEXT or CSV_EMPTY */
  guint extent;     /* one past the last column that most rows fill */
} CsvGrid;

/* `lines` holds CsvLine and must outlive the grid. */
CsvGrid *csv_grid_new(const GArray *lines, char separator, const CsvOptions *options,
                      char *const *missing, GError **error);
void csv_grid_free(CsvGrid *grid);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CsvGrid, csv_grid_free)

static inline CsvKind csv_grid_kind(const CsvGridRow *row, guint column) {
  return column < row->count ? row->cells[column].kind : CSV_EMPTY;
}

/* How often each kind occurs in a column, over the samples among rows [start, end). */
typedef struct {
  guint of[CSV_TEXT + 1];
  guint rows;
} CsvTally;

CsvTally csv_grid_tally(const CsvGrid *grid, guint column, guint start, guint end);

/* What the column is: CSV_NUMBER, CSV_STAMP, CSV_TEXT or CSV_EMPTY. */
CsvKind csv_tally_kind(const CsvTally *tally);
