/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads a table of numbers from bytes that arrive in pieces, in constant memory. The result does
 * not depend on where the pieces are cut.
 *
 *   bytes -> csvlines -> the first lines -> csvlayout (csvgrid, csvseparator, csvheading, csvtime)
 *                     -> every line      -> csvrows (csvsplit, csvcell) -> CsvSink
 */
#pragma once

#include "csvrows.h"

typedef struct CsvReader CsvReader;

/* The strings of `options` must outlive the reader. */
CsvReader *csv_reader_new(const CsvOptions *options, const CsvSink *sink, GError **error);
void csv_reader_free(CsvReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CsvReader, csv_reader_free)

/* Both hand the sink every complete frame, also before an error, and need an `error`. After FALSE
 * the reader may only be freed; without an error, the sink or `last_line` ended the reading. */
gboolean csv_reader_feed(CsvReader *reader, const char *bytes, gsize size, GError **error);
gboolean csv_reader_finish(CsvReader *reader, GError **error);
