/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Splits lines into cells with libcsv, and tells comments from rows. */
#pragma once

#include "csvlines.h"

typedef struct {
  guint64 line; /* where it starts */
  guint count;
  char **cells;
} CsvRow;

typedef enum {
  CSV_SPLIT_ROW,
  CSV_SPLIT_COMMENT, /* its cells are those after the comment sign */
  CSV_SPLIT_OPEN,    /* inside quotes: the row goes on in the next line */
  CSV_SPLIT_FAILED,
} CsvSplit;

typedef struct CsvSplitter CsvSplitter;

CsvSplitter *csv_splitter_new(char separator);
void csv_splitter_free(CsvSplitter *splitter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CsvSplitter, csv_splitter_free)

/* `row` is valid until the next call. */
CsvSplit csv_splitter_feed(CsvSplitter *splitter, const CsvLine *line, CsvRow *row, GError **error);

/* The same for a line whose quotes must not reach into the next one. Never CSV_SPLIT_OPEN. */
CsvSplit csv_splitter_feed_alone(CsvSplitter *splitter, const CsvLine *line, CsvRow *row,
                                 GError **error);

/* Fails if a quote is still open. */
gboolean csv_splitter_finish(CsvSplitter *splitter, GError **error);

/* The cells of a row, and the items of a list such as a,"b,c". The caller frees them. */
GStrv csv_row_copy(const CsvRow *row);
GStrv csv_split_list(const char *text);
