/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads the lines of a table whose layout is known, and checks each against it. */
#pragma once

#include "csvlayout.h"
#include "csvlines.h"
#include "csvsink.h"

typedef struct CsvRows CsvRows;

/* Takes over `layout`. The other arguments must outlive the result. */
CsvRows *csv_rows_new(CsvLayout *layout, const CsvOptions *options, char *const *missing,
                      const CsvSink *sink);
void csv_rows_free(CsvRows *rows);

/* These return FALSE without an error if the sink asked to stop. */
gboolean csv_rows_read(CsvRows *rows, const CsvLine *line, GError **error);
gboolean csv_rows_flush(CsvRows *rows);
gboolean csv_rows_finish(CsvRows *rows, GError **error);
