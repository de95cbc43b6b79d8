/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns bytes, cut anywhere, into numbered lines of UTF-8. Blank lines are only counted. */
#pragma once

#include <glib.h>

typedef struct {
  guint64 number; /* from 1, as an editor shows it */
  char *text;     /* ends in NUL, without its line end */
  gsize length;
} CsvLine;

/* FALSE stops the reading, with or without an error. */
typedef gboolean (*CsvLineFunc)(const CsvLine *line, gpointer user_data, GError **error);

typedef struct CsvLines CsvLines;

CsvLines *csv_lines_new(const char *encoding, CsvLineFunc deliver, gpointer user_data,
                        GError **error);
void csv_lines_free(CsvLines *lines);
gboolean csv_lines_feed(CsvLines *lines, const char *bytes, gsize size, GError **error);

/* Delivers a last line that has no line end. */
gboolean csv_lines_finish(CsvLines *lines, GError **error);
