/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Everything that must be known before the first sample can be read, found from the first lines. */
#pragma once

#include "csvtime.h"

#define CSV_MARK_UNKNOWN '?'

typedef struct {
  CsvKind kind;  /* CSV_NUMBER, CSV_STAMP, CSV_TEXT or CSV_EMPTY */
  char *name;    /* or its position, such as #3 */
  guint32 affix; /* that its numbers have, or 0 */
  /* Its decimal mark; 0 until a number shows one; CSV_MARK_UNKNOWN if 1,234 could be either. */
  char mark;
  gboolean watched;  /* left out only for want of numbers, so one that turns up must be reported */
  gboolean readable; /* left out, although naming it would give a channel */
} CsvColumn;

typedef struct {
  char separator;
  guint64 first_line;
  guint64 cut_line;   /* one before it that is only the end of a row, or 0 */
  guint width;        /* a value beyond it has no column */
  guint least_cells;  /* a shorter row has lost a value */
  CsvColumn *columns; /* [width] */
  guint channels;
  guint *picks;    /* [channels]: the column of each */
  gboolean named;  /* the file has names for its columns */
  char usual_mark; /* for 1,234 in a column that has shown no mark yet, or 0 */
  gboolean groups; /* the mark that is not a column's decimal mark groups thousands */
  CsvTime time;
} CsvLayout;

/* `lines` holds CsvLine. Unless `final`, this returns NULL without an error when more lines could
 * change the answer. */
CsvLayout *csv_layout_find(const GArray *lines, const CsvOptions *options, gboolean final,
                           GError **error);
void csv_layout_free(CsvLayout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CsvLayout, csv_layout_free)
