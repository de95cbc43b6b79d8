/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the separator, by splitting the first lines with each that occurs in them. */
#pragma once

#include "csvgrid.h"

/* The grid of the separator that makes a table of `lines`. It has no body if none does. Sets
 * `close_call` if more lines might show that it is another. */
CsvGrid *csv_find_separator(const GArray *lines, const CsvOptions *options, gboolean *close_call,
                            GError **error);
