/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Seeded property tests, and files that are longer than the look-ahead or past a limit. */
#include "csvcell.h"
#include "csvwrite.h"
#include "reading.h"
#include "util/random.h"

#include <math.h>
#include <string.h>

enum {
  LONG_ROWS = 6000, /* more than the look-ahead */
  MAX_WIDTH = 6,
};

#define PICK(random, array) ((array)[si_random_below(random, G_N_ELEMENTS(array))])

static guint64 bits_of(double value) {
  guint64 bits;
  memcpy(&bits, &value, sizeof bits);
  return isnan(value) ? G_MAXUINT64 : bits;
}

static double any_double(si_random *random) {
  static const double edges[] = {0,      -0.0,        NAN, INFINITY, -INFINITY,
                                 5e-324, G_MAXDOUBLE, 0.1, 1.234};
  const guint64 bits = si_random_bits(random);
  double value;
  memcpy(&value, &bits, sizeof value);
  switch (si_random_below(random, 4)) {
  case 0:
    return PICK(random, edges);
  case 1:
    return value;
  case 2:
    return round(1e4 * si_random_normal(random)) / pow(10, si_random_below(random, 5));
  default:
    return si_random_normal(random);
  }
}

static void assert_reads_as(const GString *text, const GArray *values, const char *const *names,
                            gsize piece) {
  g_autoptr(CsvOptions) options = options_new(NULL);
  g_autoptr(Reading) reading = read_text(options, text->str, text->len, piece);
  gboolean same = !reading->error && reading->values->len == values->len;
  for (guint i = 0; same && i < values->len; i++)
    same = bits_of(g_array_index(reading->values, double, i)) ==
           bits_of(g_array_index(values, double, i));
  if (same && names)
    same = reading->names && g_strv_equal(names, (const char *const *)reading->names);
  if (!same)
    g_error("%.600s\nwas read as\n%.600s", text->str, reading_to_string(reading));
}

static void what_is_written_reads_back(void) {
  static const char *const awkward[] = {"u",   "=1+1", "a,b", "5\" disk", "#3",
                                        "1",   "-2.5", "NA",  "°C",       "a b",
                                        "a;b", "'x",   "inf", "% wet",    "Total"};
  si_random random = {1};
  for (int round = 0; round < 3000; round++) {
    const guint width = 1 + si_random_below(&random, MAX_WIDTH);
    const char *names[MAX_WIDTH + 1] = {NULL};
    for (guint i = 0; i < width; i++)
      names[i] = PICK(&random, awkward);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(double));
    csv_append_header(text, names);
    for (guint rows = 1 + si_random_below(&random, 20); rows > 0; rows--) {
      double row[MAX_WIDTH];
      for (guint i = 0; i < width; i++)
        row[i] = any_double(&random);
      g_array_append_vals(values, row, width);
      csv_append_row(text, row, width);
    }
    assert_reads_as(text, values, names, 1 + si_random_below(&random, 200));
  }
}

typedef struct {
  const char *separator;
  char mark;
  const char *line_end;
  const char *format;
  const char *first_cell; /* of each sample, where there is a column that is not numbers */
  gboolean quoted;
  gboolean trailing;
} Dialect;

static Dialect any_dialect(si_random *random) {
  static const char *const separators[] = {",", ", ", ";", "; ", "\t", "   ", "|"};
  static const char *const line_ends[] = {"\n", "\r\n", "\r", "\r\r\n"};
  static const char *const formats[] = {"%.2f", "%+.6E", "%.17g", "%.5f"};
  static const char *const first_cells[] = {NULL, NULL, "2024-01-15", "12:30:01", "ok"};
  Dialect dialect = {.separator = PICK(random, separators)};
  dialect.line_end = PICK(random, line_ends);
  dialect.format = PICK(random, formats);
  dialect.first_cell = PICK(random, first_cells);
  dialect.quoted = si_random_below(random, 4) == 0;
  dialect.trailing = si_random_below(random, 4) == 0;
  const gboolean comma_is_free = dialect.quoted || dialect.separator[0] != ',';
  dialect.mark = comma_is_free && si_random_below(random, 2) ? ',' : '.';
  return dialect;
}

static void append_cell(GString *text, const Dialect *dialect, const char *cell, gboolean last) {
  const char *quote = dialect->quoted ? "\"" : "";
  g_string_append_printf(text, "%s%s%s%s%s", quote, cell, quote,
                         last && !dialect->trailing ? "" : dialect->separator,
                         last ? dialect->line_end : "");
}

static void append_words(GString *text, const Dialect *dialect, const char *const *words,
                         guint width) {
  if (dialect->first_cell)
    append_cell(text, dialect, "when", FALSE);
  for (guint i = 0; i < width; i++)
    append_cell(text, dialect, words[i], i + 1 == width);
}

static void append_sample(GString *text, GArray *values, const Dialect *dialect, guint width,
                          si_random *random) {
  if (dialect->first_cell)
    append_cell(text, dialect, dialect->first_cell, FALSE);
  for (guint i = 0; i < width; i++) {
    char cell[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(cell, sizeof cell, dialect->format, 100 * si_random_normal(random));
    const double value = g_ascii_strtod(cell, NULL);
    g_array_append_val(values, value);
    append_cell(text, dialect, g_strdelimit(cell, ".", dialect->mark), i + 1 == width);
  }
}

static void every_dialect_gives_the_same(void) {
  static const char *const preambles[] = {"",
                                          "",
                                          "\xef\xbb\xbf",
                                          "Bench log\n\n",
                                          "# made on 2024-01-15, 12:00\n",
                                          "Model,X1\nRate,1000\nGain;2,5\n\n"};
  static const char *const units[MAX_WIDTH] = {"s", "V", "V", "(mA)", "%", "Hz"};
  si_random random = {2};
  for (int round = 0; round < 3000; round++) {
    const Dialect dialect = any_dialect(&random);
    const guint width = 2 + si_random_below(&random, MAX_WIDTH - 1);
    const char *names[MAX_WIDTH + 1] = {"time", "u", "y", "load", "wet", "speed"};
    names[width] = NULL;
    g_autoptr(GString) text = g_string_new(PICK(&random, preambles));
    g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(double));
    append_words(text, &dialect, names, width);
    if (si_random_below(&random, 3) == 0)
      append_words(text, &dialect, units, width);
    for (guint rows = 2 + si_random_below(&random, round % 20 ? 12 : 200); rows > 0; rows--)
      append_sample(text, values, &dialect, width, &random);
    assert_reads_as(text, values, names, 1 + si_random_below(&random, 200));
  }
}

static void numbers_are_those_of_glib(void) {
  si_random random = {3};
  for (int round = 0; round < 500000; round++) {
    char text[64];
    char *end = text;
    const guint digits = 1 + si_random_below(&random, 21);
    const guint point = si_random_below(&random, digits + 2);
    *end++ = "+-0"[si_random_below(&random, 3)];
    for (guint i = 0; i < digits; i++) {
      if (i == point)
        *end++ = '.';
      *end++ = (char)('0' + si_random_below(&random, 10));
    }
    *end = '\0';
    if (round % 2)
      g_snprintf(end, 8, "e%d", (int)si_random_below(&random, 61) - 30);
    g_assert_cmphex(bits_of(csv_cell_read(text, NULL).value), ==,
                    bits_of(g_ascii_strtod(text, NULL)));
  }
}

/* `row` stands `count` times between `head` and `tail`. */
static void assert_long(const char *head, const char *row, guint count, const char *tail,
                        const char *settings, guint frames, const char *expected) {
  g_autoptr(GString) text = g_string_new(head);
  for (guint i = 0; i < count; i++)
    g_string_append(text, row);
  g_string_append(text, tail);
  g_autoptr(CsvOptions) options = options_new(settings);
  g_autoptr(Reading) reading = read_text(options, text->str, text->len, 4096);
  g_autofree char *found = reading_to_string(reading);
  if (!g_pattern_match_simple(expected, found))
    g_error("...%s\nis not\n%s", found + MAX(strlen(found), 300) - 300, expected);
  g_assert_cmpuint(reading->values->len, ==, (guint64)frames * reading->channels);
}

static void surprises_after_the_look_ahead(void) {
  const guint n = LONG_ROWS;
  assert_long("u;y\n", "1;2\n", n, "3;4,5\n6;7,125\n", NULL, n + 2, "*|3,4.5|6,7.125");
  assert_long("u;y\n", "1;2\n", n, "3;4,125\n", NULL, n, "*error: Line 6002: the mark in*");
  assert_long("u,y\n", "1,2\n", n, "3,4.125\n", NULL, n + 1, "*|3,4.125");
  assert_long("u,y\n", "1,2\n", n, "3,x\n", NULL, n, "*error: Line 6002: \"x\" in column \"y\"*");
  assert_long("u,y\n", "1,\n", n, "3,4\n", NULL, n, "*error: Line 6002: column \"y\" has*columns.");
  assert_long("u,y\n", "1,\n", n, "3,4\n", "columns=u,y", n + 1, "*|1,NaN|3,4");
  assert_long("u,y\n", "1,\n", 1000, "3,4\n", NULL, 1001, "*|1,NaN|3,4");
  assert_long("u,y\n", "1,OVER\n", n, "3,4.5\n", NULL, n, "*error: Line 6002: column \"y\" has*");
  assert_long("u,y\n1,2\n", ",\n", n, "3,4\n", NULL, n + 2, "*|NaN,NaN|3,4");
  assert_long("v\n", "1\n", n, "2,5\n", NULL, n + 1, "*|1|2.5");
  assert_long("", "1 2\n", n, "3\n4 5\n", NULL, n, "*error: Line 6001: the row has 1 cell*");
  assert_long("u,y\n1,2\n", "lost\n", 1000, "", NULL, 1, "*error: Line 3: there is text*");
}

static void long_preambles(void) {
  assert_long("", "Gain,2\nMode,fast\n", 1000, "u,y\n1,2\n3,4\n", NULL, 2, "u,y|1,2|3,4");
  assert_long("", "Gain,2\n", 50, "u,y\n1,2\n3,4\n5,6\n7,8\n", NULL, 4, "u,y|1,2|3,4|5,6|7,8");
  assert_long("", "words\n", LONG_ROWS, "u,y\n1,2\n", NULL, 0, "error: Line 4096: *first-line*");
  assert_long("", "words\n", LONG_ROWS, "u,y\n1,2\n", "first-line=6002", 1, "u,y|1,2");
  assert_long("", "words\n", LONG_ROWS, "u,y\n1,2\n", "header-line=6001", 1, "u,y|1,2");
}

static void limits(void) {
  assert_long("", "1.5,", CSV_MAX_COLUMNS - 1, "2\n", NULL, 1, "*,1.5,2");
  assert_long("", "1.5,", CSV_MAX_COLUMNS, "2\n", NULL, 0, "error: Line 1: *16385 columns*16384.");
  assert_long("1,2\n", " ", CSV_MAX_LINE_BYTES - 3, "3,4\n", NULL, 2, "1,2|3,4");
  assert_long("1,2\n", " ", CSV_MAX_LINE_BYTES - 2, "3,4\n", NULL, 0, "error: Line 2: *longer*");
  assert_long("u,n\n1,a\n2,\"", "b\n", CSV_MAX_ROW_LINES + 1, "\"\n", NULL, 1, "*Line 3: a quote*");
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/what-is-written-reads-back", what_is_written_reads_back);
  g_test_add_func("/every-dialect-gives-the-same", every_dialect_gives_the_same);
  g_test_add_func("/numbers-are-those-of-glib", numbers_are_those_of_glib);
  g_test_add_func("/surprises-after-the-look-ahead", surprises_after_the_look_ahead);
  g_test_add_func("/long-preambles", long_preambles);
  g_test_add_func("/limits", limits);
  return g_test_run();
}
