/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The first lines of a file as one separator splits them, and where the numbers lie in them. */
#pragma once

#include "csvcell.h"
#include "csvoptions.h"
#include "csvsplit.h"

typedef struct {
  guint64 line;
  const char *source; /* the text of that line */
  gboolean comment;
  gboolean sample; /* it has numbers, and is neither a comment nor a sum of others */
  guint count;
  GStrv text;
  CsvCell *cells;
  guint numbers; /* how many of the cells are such */
  guint words;   /* or are text, or damaged */
  guint extent;  /* one past the last cell that is not empty */
} CsvGridRow;

/* The body is the weightiest run of rows with numbers that no row of words interrupts. Its second
 * half, which is clear of any heading, shows what a typical row looks like. */
typedef struct {
  char separator;
  CsvGridRow *rows;
  CsvGridRow *end;
  const CsvGridRow *floor; /* the first row that the options allow to be a sample */
  const CsvGridRow *body;  /* NULL if there is no number */
  const CsvGridRow *middle;
  const CsvGridRow *last;
  guint body_rows;  /* that have numbers */
  guint cell_count; /* of a typical row */
  guint extent;     /* one past the last column that most rows fill */
  CsvKind *typical; /* [cell_count] */
  /* csvheading fills these in. */
  const CsvGridRow *first; /* of the samples */
  const CsvGridRow *cut;   /* the rest of a row that began before the file did, or NULL */
  GStrv names;             /* by column, "" for an unnamed one; NULL without a header */
  GStrv units;             /* likewise, from a row under the names */
} CsvGrid;

/* `lines` holds CsvLine and must outlive the grid. */
CsvGrid *csv_grid_new(const GArray *lines, char separator, const CsvOptions *options,
                      GError **error);
void csv_grid_free(CsvGrid *grid);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CsvGrid, csv_grid_free)

static inline CsvCell csv_grid_cell(const CsvGridRow *row, guint column) {
  return column < row->count ? row->cells[column] : (CsvCell){.kind = CSV_EMPTY};
}

/* What a column holds in the samples from `row` on. */
typedef struct {
  CsvKind kind; /* CSV_NUMBER, CSV_STAMP, CSV_TEXT or CSV_EMPTY */
  guint of[CSV_TEXT + 1];
  guint rows;
  const char *affixed; /* a number with an affix, if most have one */
  gboolean integers;
  gboolean grouped;
  char sure;     /* the first mark that can only be decimal */
  char doubtful; /* the first in a number like 1,234 */
} CsvTally;

CsvTally csv_grid_tally(const CsvGrid *grid, const CsvGridRow *row, guint column);
