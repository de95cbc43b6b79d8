/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "csvwrite.h"

#include "csvcell.h"
#include "csvoptions.h"

#include <csv.h>
#include <math.h>
#include <string.h>

static void append_name(GString *text, const char *name) {
  const gboolean stays_text = csv_cell_read(name, NULL).kind == CSV_TEXT && !strchr("=+-@'", *name);
  /* A leading apostrophe tells a spreadsheet, and csvheading, that text follows. */
  g_autofree char *cell = g_strconcat(stays_text ? "" : "'", name, NULL);

  const gsize room = 2 * strlen(cell) + 2; /* every byte doubled, and two quotes */
  g_autofree char *quoted = g_malloc0(room + 1);
  csv_write(quoted, room, cell, strlen(cell));
  g_string_append(text, strpbrk(cell, "\",;| #%/`") ? quoted : cell);
}

void csv_append_header(GString *text, const char *const *names) {
  for (; *names; names++) {
    g_autofree char *name = g_strstrip(csv_make_harmless(g_utf8_make_valid(*names, -1)));
    append_name(text, name);
    g_string_append_c(text, names[1] ? ',' : '\n');
  }
}

/* 15 digits keep a logger's 0.1 as it was; 17 are enough for any double. */
static void append_number(GString *text, double value) {
  char digits[G_ASCII_DTOSTR_BUF_SIZE] = "NaN";
  if (!isnan(value) &&
      g_ascii_strtod(g_ascii_formatd(digits, sizeof digits, "%.15g", value), NULL) != value)
    g_ascii_dtostr(digits, sizeof digits, value);
  g_string_append(text, digits);
}

void csv_append_row(GString *text, const double *values, guint count) {
  for (guint i = 0; i < count; i++) {
    append_number(text, values[i]);
    g_string_append_c(text, i + 1 < count ? ',' : '\n');
  }
}
