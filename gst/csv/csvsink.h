/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where a reader's results go. */
#pragma once

#include <glib.h>

typedef struct {
  /* Once, before any frame. `names` is NULL for a table without a header. */
  void (*begin)(guint channels, const char *const *names, gpointer user_data);
  /* Interleaved. FALSE stops the reading, without an error. */
  gboolean (*frames)(const double *values, gsize count, gpointer user_data);
  void (*warn)(const char *message, gpointer user_data);
  gpointer user_data;
} CsvSink;
