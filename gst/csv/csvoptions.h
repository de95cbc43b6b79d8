/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the user may say about a table, the limits of the reader, and its errors. */
#pragma once

#include <glib.h>

enum {
  CSV_MAX_LINE_BYTES = 1 << 20,
  CSV_MAX_COLUMNS = 16384, /* as in a spreadsheet */
  CSV_MAX_ROW_LINES = 100, /* that one row may span, through line breaks inside quotes */
  CSV_AUTO_HEADER = -1,
  CSV_NO_HEADER = 0,
};

/* As a separator: any run of spaces and tabs. */
#define CSV_BLANKS ' '

/* The properties of csvparse. Zero and NULL mean that the file decides. */
typedef struct {
  const char *columns;
  const char *time_column;
  const char *separator;
  const char *encoding;
  const char *missing;
  char decimal;
  gint64 header_line; /* or CSV_AUTO_HEADER, or CSV_NO_HEADER */
  guint64 first_line;
  guint64 last_line;
  gboolean strict;
  gboolean emit_time;
} CsvOptions;

#define CSV_ERROR (csv_error_quark())
GQuark csv_error_quark(void);

typedef enum {
  CSV_ERROR_OPTION, /* a property makes no sense */
  CSV_ERROR_TEXT,   /* the file cannot be read without a guess */
} CsvError;

/* Sets "Line N: ..." as a CSV_ERROR_TEXT, and returns FALSE. */
gboolean csv_fail(GError **error, guint64 line, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* The start of `text` without control characters, for a message. The caller frees it. */
char *csv_excerpt(const char *text);

/* The character that a `separator` property stands for, or 0 for none. */
gboolean csv_separator_from_name(const char *name, char *separator, GError **error);
