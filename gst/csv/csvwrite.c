/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "csvwrite.h"

#include "csvcell.h"
#include "csvoptions.h"

#include <csv.h>
#include <float.h>
#include <math.h>
#include <string.h>

#define LEAST_PLAIN 1e-4 /* %g gives anything smaller an exponent */
#define LEAST_OF_15_DIGITS 1e14
#define ROUNDED_PLACES 9
#define ROUNDED_STEPS 1e9 /* in a unit */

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

/* Writes digits / 10^places, with no zeros at its end. */
static void append_decimal(GString *text, gboolean negative, gint64 digits, int places) {
  char room[G_ASCII_DTOSTR_BUF_SIZE], *const end = room + sizeof room, *at = end;
  for (int place = 0; digits > 0 || place <= places; place++, digits /= 10) {
    if (place == places && at < end)
      *--at = '.';
    if (place >= places || at < end || digits % 10)
      *--at = (char)('0' + digits % 10);
  }
  if (negative)
    *--at = '-';
  g_string_append_len(text, at, end - at);
}

/* What append_number() would write, many times as fast, if that has no exponent. The powers of ten
 * are exact, so the quotient is what a reader gets, and fma() gives all that a product loses. */
static gboolean append_plain(GString *text, double value) {
  const double size = fabs(value);
  if (FLT_EVAL_METHOD != 0 || (size != 0 && !(size >= LEAST_PLAIN && size < LEAST_OF_15_DIGITS)))
    return FALSE;
  double power = 1;
  int places = 0;
  for (; size != 0 && size * power < LEAST_OF_15_DIGITS; places++)
    power *= 10;
  const double digits = rint(size * power), more = size * (100 * power);
  if (digits / power == size)
    append_decimal(text, signbit(value), (gint64)digits, places);
  else if (more > 100 * LEAST_OF_15_DIGITS)
    append_decimal(text, signbit(value), (gint64)more + llrint(fma(size, 100 * power, -more)),
                   places + 2);
  else
    return FALSE;
  return TRUE;
}

/* 15 digits keep a logger's 0.1 as it was; 17 are enough for any double. */
static void append_number(GString *text, double value) {
  if (append_plain(text, value))
    return;
  char digits[G_ASCII_DTOSTR_BUF_SIZE] = "NaN";
  if (!isnan(value) &&
      g_ascii_strtod(g_ascii_formatd(digits, sizeof digits, "%.15g", value), NULL) != value)
    g_ascii_dtostr(digits, sizeof digits, value);
  g_string_append(text, digits);
}

void csv_append_rounded(GString *text, double value) {
  if (isnan(value))
    append_number(text, value);
  else
    append_decimal(text, value < 0, llrint(fabs(value) * ROUNDED_STEPS), ROUNDED_PLACES);
}

void csv_append_row(GString *text, const double *values, guint count) {
  for (guint i = 0; i < count; i++) {
    append_number(text, values[i]);
    g_string_append_c(text, i + 1 < count ? ',' : '\n');
  }
}
