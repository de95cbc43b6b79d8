/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What one cell holds, judged by itself and whatever the locale. */
#pragma once

#include <glib.h>

typedef enum {
  CSV_EMPTY,
  CSV_MISSING, /* NA, null, or a word that the user named */
  CSV_NUMBER,  /* NaN and the infinities too */
  CSV_STAMP,   /* a date or a time of day */
  CSV_DAMAGED, /* meant as a number, but not one by itself: "12 V", "(3.5)", "#DIV/0!" */
  CSV_TEXT,
} CsvKind;

typedef struct {
  double value; /* NaN unless it is a number or has an affix */
  /* A hash of the label and unit around the value, as in "volts: 1.5 V", or 0. TRUE and FALSE share
   * one. The cell counts as a number if its column has the same. */
  guint32 affix;
  guint8 kind;
  char mark;       /* the decimal mark that it shows or implies, or 0 */
  guint8 doubtful; /* like 1,234: `value` takes the mark as decimal, but it may group thousands */
  guint8 grouped;  /* like 1,234.5 or 1,234,567: it surely groups thousands */
} CsvCell;

/* `missing` is NULL, or more words that stand for no value. */
CsvCell csv_cell_read(const char *text, char *const *missing);

/* The quick parts of csv_cell_read(): digits with at most a sign, a mark and an exponent; and a
 * value with an affix. */
gboolean csv_cell_read_plain(const char *text, CsvCell *cell);
gboolean csv_cell_read_affixed(const char *text, CsvCell *cell);

/* What follows the "12:00:00.123 -> " of a serial monitor, or else `text`. */
const char *csv_after_arrow(const char *text);

/* "#N/A", "#DIV/0!" and their like, which are cells although they start like comments. */
gboolean csv_is_spreadsheet_error(const char *text);

/* "Total", "Mean" and their like, which head a row that is no sample. */
gboolean csv_is_summary_label(const char *text);

/* The seconds in a unit of time such as "ms", or 0. */
double csv_time_unit(const char *word);

/* Whether `text` is in `words`, ASCII case ignored. */
gboolean csv_is_one_of(const char *text, const char *const *words);

/* Whether `pattern` matches, case ignored. It is compiled once, into the static `*regex`. */
gboolean csv_matches(GRegex **regex, const char *pattern, const char *text, GMatchInfo **match);
