/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Everything that must be known before the first sample can be read, found from the first lines. */
#pragma once

#include "csvtime.h"

typedef struct {
  CsvKind kind; /* CSV_NUMBER, CSV_STAMP, CSV_TEXT or CSV_EMPTY */
  char *label;  /* for messages: its name in quotes, or its position */
  /* Its decimal mark; 0 until a number shows one; CSV_MARK_UNKNOWN if 1,234 could be either. */
  char mark;
  gboolean watched; /* left out only for want of numbers, so one that turns up must be reported */
} CsvColumn;

#define CSV_MARK_UNKNOWN '?'

typedef struct {
  char separator;
  guint64 first_line;
  guint width;        /* a value beyond it has no column */
  guint least_cells;  /* a shorter row has lost a value */
  CsvColumn *columns; /* [width] */
  guint channels;
  guint *picks;    /* [channels]: the column of each */
  GStrv names;     /* [channels], or NULL without a header */
  char usual_mark; /* for 1,234 in a column that has shown no mark yet, or 0 */
  gboolean groups; /* the mark that is not a column's decimal mark groups thousands */
  CsvTime time;
  char *time_name; /* NULL without a time column */
} CsvLayout;

/* `lines` holds CsvLine. Unless `final`, this returns NULL without an error when more lines could
 * change the answer. */
CsvLayout *csv_layout_find(const GArray *lines, const CsvOptions *options, char *const *missing,
                           gboolean final, GError **error);
void csv_layout_free(CsvLayout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CsvLayout, csv_layout_free)
