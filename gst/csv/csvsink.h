/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where a reader's results go. */
#pragma once

#include <glib.h>

typedef struct {
  guint channels;
  const char *const *names; /* NULL for a table without a header */
  const char *time_column;  /* its name or position, or NULL */
  gboolean time_is_seconds;
  double period; /* 0 if it is unknown */
} CsvFormat;

typedef struct {
  /* Before any frame, and again when the period is known better. */
  void (*describe)(const CsvFormat *format, gpointer user_data);
  /* Interleaved. FALSE stops the reading, without an error. */
  gboolean (*frames)(const double *values, gsize count, gboolean discont, gpointer user_data);
  void (*warn)(const char *message, gpointer user_data);
  gpointer user_data;
} CsvSink;
