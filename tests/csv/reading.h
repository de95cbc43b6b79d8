/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs the reader on bytes in memory and keeps all that it gave. */
#pragma once

#include "csvreader.h"

typedef struct {
  guint channels;
  GStrv names;
  GArray *values; /* of double */
  char *time_column;
  gboolean time_is_seconds;
  double period;
  GString *breaks; /* the rows that start a discontinuity, from 0, each after a space */
  GString *warnings;
  char *error; /* NULL if there was none */
} Reading;

/* csvparse's defaults, then `settings` such as "columns=u,y strict=false". In a column name, ~ is a
 * space. */
CsvOptions *options_new(const char *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CsvOptions, g_free)

/* Feeds `piece` bytes at a time. */
Reading *read_text(const CsvOptions *options, const char *text, gsize size, gsize piece);
void reading_free(Reading *reading);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reading, reading_free)

/* All of it on one line, such as "u,y|1,2|3,NaN", with "warning: " and "error: " last. */
char *reading_to_string(const Reading *reading);
