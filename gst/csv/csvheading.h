/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds where the samples start, and the column names above them. */
#pragma once

#include "csvgrid.h"

typedef struct {
  guint first_row; /* index into the grid's rows */
  GStrv names;     /* by column, "" for an unnamed one; NULL without a header */
  GStrv units;     /* likewise, from a row under the names */
} CsvHeading;

/* The item of a list that may be NULL or too short, and then "". */
const char *csv_item(char *const *list, guint index);

/* `wanted` is NULL or the items of the `columns` property, which point out the header among
 * several rows of words. The caller frees the names and units. */
gboolean csv_find_heading(const CsvGrid *grid, const CsvOptions *options, char *const *wanted,
                          CsvHeading *heading, GError **error);

GStrv csv_find_units(const CsvGrid *grid, const CsvHeading *heading);

/* The first column from `start` on with this name, case and outer spaces ignored, or -1. */
int csv_find_name(char *const *names, const char *name, guint start);

/* Whether an item of `columns` is a position such as #3. */
gboolean csv_is_position(const char *item, guint *position);
