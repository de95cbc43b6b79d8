/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds where the samples start, and the column names above them. */
#pragma once

#include "csvgrid.h"

gboolean csv_find_heading(CsvGrid *grid, const CsvOptions *options, GError **error);

/* The first column from `start` on that `item` stands for, or -1. It is a position such as #3, or
 * a name, case and outer spaces ignored. */
int csv_find_column(char *const *names, const char *item, guint start);
