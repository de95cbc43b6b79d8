/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes comma-separated rows that csvreader, and any other reader, gets back exactly. */
#pragma once

#include <glib.h>

/* Every name stays text: none becomes a formula, a number or a second cell. */
void csv_append_header(GString *text, const char *const *names);

void csv_append_row(GString *text, const double *values, guint count);

/* One cell, to nine decimals. For values below 10^9. */
void csv_append_rounded(GString *text, double value);
