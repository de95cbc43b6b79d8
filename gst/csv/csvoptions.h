/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the user may say about a table, the limits of the reader, and its messages. */
#pragma once

#include <glib.h>

enum {
  CSV_MAX_LINE_BYTES = 1 << 20,
  CSV_MAX_COLUMNS = 16384, /* as in a spreadsheet */
  CSV_MAX_ROW_LINES = 100, /* that one row may span, through line breaks inside quotes */
  CSV_EXCERPT_CHARACTERS = 60,
  CSV_AUTO_HEADER = -1,
  CSV_BLANKS = ' ', /* as a separator: any run of spaces and tabs */
};

/* The properties of csvparse. Zero and NULL mean that the file decides. */
typedef struct {
  const char *columns;
  const char *time_column;
  const char *separator;
  const char *encoding;
  const char *missing;
  char decimal;
  gint64 header_line; /* or CSV_AUTO_HEADER, or 0 for none */
  guint64 first_line;
  guint64 last_line;
  gboolean strict;
  gboolean emit_time;
  /* The reader fills these in. */
  char separator_character;
  GStrv wanted;
  GStrv missing_cells;
} CsvOptions;

#define CSV_ERROR g_quark_from_static_string("gst-sysident-csv-error")

typedef enum {
  CSV_ERROR_OPTION, /* a property makes no sense */
  CSV_ERROR_TEXT,   /* the file cannot be read without a guess */
} CsvError;

/* Sets "Line N: ..." as a CSV_ERROR_TEXT, and returns FALSE. */
gboolean csv_fail(GError **error, guint64 line, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Blanks out, in place, the characters that could steer a terminal. */
char *csv_make_harmless(char *text);

typedef struct {
  char text[4 * CSV_EXCERPT_CHARACTERS + 8];
} CsvExcerpt;

/* The harmless start of `text`, in quotes, for a message. */
CsvExcerpt csv_quote(const char *text);
