/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads the lines of a table whose layout is known, and checks each against it. */
#pragma once

#include "csvlayout.h"

typedef struct {
  guint channels;
  const char *const *names; /* an empty list for a table without a header */
  const char *time_column;  /* its name or position, or NULL */
  gboolean time_is_seconds;
  double period; /* 0 if it is unknown */
} CsvFormat;

/* Where the results go. */
typedef struct {
  /* Before any frame, and again when the period is known better. */
  void (*describe)(const CsvFormat *format, gpointer user_data);
  /* Interleaved. FALSE stops the reading, without an error. */
  gboolean (*frames)(const double *values, gsize count, gboolean discont, gpointer user_data);
  void (*warn)(const char *message, gpointer user_data);
  gpointer user_data;
} CsvSink;

typedef struct CsvRows CsvRows;

/* Takes over `layout`. The other arguments must outlive the result. */
CsvRows *csv_rows_new(CsvLayout *layout, const CsvOptions *options, const CsvSink *sink);
void csv_rows_free(CsvRows *rows);

/* These return FALSE without an error if the sink asked to stop. */
gboolean csv_rows_read(CsvRows *rows, const CsvLine *line, GError **error);
gboolean csv_rows_flush(CsvRows *rows);
gboolean csv_rows_finish(CsvRows *rows, GError **error);
