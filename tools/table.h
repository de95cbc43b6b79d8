/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes a CSV file, as csvenc does. */
#pragma once

#include "files.h"

typedef struct Table Table;

/* Takes the names, which are of char *. */
Table *table_create(const Output *output, GPtrArray *names);
void table_add_row(Table *table, const double *values);

/* Many times faster, for values from -1e9 to 1e9 or NaN, which it rounds to nine decimals. */
void table_add_rounded_row(Table *table, const double *values);

/* Frees the table. */
void table_finish(Table *table);
