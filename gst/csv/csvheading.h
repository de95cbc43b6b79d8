/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds where the samples start, and the column names above them. */
#pragma once

#include "csvgrid.h"

typedef struct {
  guint first_row; /* index into the grid's rows */
  GStrv names;     /* by column, "" for an unnamed one; NULL without a header */
} CsvHeading;

/* `wanted` is NULL or the items of the `columns` property, which point out the header among
 * several rows of words. The caller frees the names. */
gboolean csv_find_heading(const CsvGrid *grid, const CsvOptions *options, char *const *wanted,
                          CsvHeading *heading, GError **error);

/* The first column from `start` on with this name, case and outer spaces ignored, or -1. */
int csv_find_name(char *const *names, const char *name, guint start);

/* Whether an item of `columns` is a position such as #3. */
gboolean csv_is_position(const char *item, guint *position);
