/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "csvreader.h"

#include <string.h>

/* The layout is tried on FIRST_TRY_LINES, then on twice as many each time, up to the look-ahead. */
enum {
  FIRST_TRY_LINES = 8,
  LOOK_AHEAD_LINES = 4096,
  LOOK_AHEAD_BYTES = 1 << 20,
  LINES_ABOVE_FIRST = 16, /* kept above `first_line`, for the header */
};

struct CsvReader {
  CsvOptions options;
  CsvSink sink;
  CsvLines *lines;
  GArray *ahead; /* of CsvLine, until the layout is known */
  gsize ahead_bytes;
  guint next_try;
  CsvRows *rows; /* from then on */
};

static void clear_line(gpointer line) {
  g_free(((CsvLine *)line)->text);
}

static gboolean try_layout(CsvReader *reader, gboolean final, GError **error) {
  CsvLayout *layout = csv_layout_find(reader->ahead, &reader->options, final, error);
  if (!layout)
    return !*error;
  reader->rows = csv_rows_new(layout, &reader->options, &reader->sink);
  for (guint i = 0; i < reader->ahead->len; i++) {
    const CsvLine *line = &g_array_index(reader->ahead, CsvLine, i);
    if (line->number >= layout->first_line && !csv_rows_read(reader->rows, line, error))
      return FALSE;
  }
  g_array_set_size(reader->ahead, 0);
  return TRUE;
}

static gboolean is_above_table(const CsvOptions *options, guint64 line) {
  return (gint64)line <= options->header_line ? (gint64)line < options->header_line
                                              : line + LINES_ABOVE_FIRST < options->first_line;
}

static gboolean look_ahead(CsvReader *reader, const CsvLine *line, GError **error) {
  if (is_above_table(&reader->options, line->number))
    return TRUE;
  const CsvLine copy = {line->number, g_strdup(line->text), line->length};
  g_array_append_val(reader->ahead, copy);
  reader->ahead_bytes += line->length;
  const guint count = reader->ahead->len;
  const gboolean full = count == LOOK_AHEAD_LINES ||
                        (reader->ahead_bytes >= LOOK_AHEAD_BYTES && count >= FIRST_TRY_LINES);
  if (!full && count < reader->next_try)
    return TRUE;
  reader->next_try *= 2;
  return try_layout(reader, full, error);
}

static gboolean end_table(CsvReader *reader, GError **error) {
  return (reader->rows || try_layout(reader, TRUE, error)) && csv_rows_finish(reader->rows, error);
}

static gboolean take_line(const CsvLine *line, gpointer user_data, GError **error) {
  CsvReader *reader = user_data;
  const guint64 last = reader->options.last_line ? reader->options.last_line : G_MAXUINT64;
  if (line->number <= last &&
      !(reader->rows ? csv_rows_read(reader->rows, line, error) : look_ahead(reader, line, error)))
    return FALSE;
  if (line->number < last)
    return TRUE;
  end_table(reader, error);
  return FALSE;
}

/* The character that a `separator` property stands for, or 0 for none. */
static gboolean read_separator(const char *name, char *separator, GError **error) {
  static const char *const names[] = {"", "auto", "comma", "semicolon", "tab", "\\t", "space"};
  static const char characters[] = {0, 0, ',', ';', '\t', '\t', CSV_BLANKS};
  for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
    *separator = characters[i];
    if (!name || g_ascii_strcasecmp(name, names[i]) == 0)
      return TRUE;
  }
  *separator = name[0];
  if (!name[1] && strchr(",;\t |:/!&~^*=@", name[0]))
    return TRUE;
  g_set_error(error, CSV_ERROR, CSV_ERROR_OPTION,
              "\"%s\" cannot be the separator. Use comma, semicolon, tab, space, or one "
              "character such as | that is no part of a number.",
              name);
  return FALSE;
}

CsvReader *csv_reader_new(const CsvOptions *options, const CsvSink *sink, GError **error) {
  g_autoptr(CsvReader) reader = g_new(CsvReader, 1);
  *reader = (CsvReader){*options, *sink, .next_try = FIRST_TRY_LINES};
  reader->options.wanted = options->columns ? csv_split_list(options->columns) : NULL;
  reader->options.missing_cells = options->missing ? csv_split_list(options->missing) : NULL;
  reader->ahead = g_array_new(FALSE, FALSE, sizeof(CsvLine));
  g_array_set_clear_func(reader->ahead, clear_line);
  if (read_separator(options->separator, &reader->options.separator_character, error))
    reader->lines = csv_lines_new(options->encoding, take_line, reader, error);
  return reader->lines ? g_steal_pointer(&reader) : NULL;
}

void csv_reader_free(CsvReader *reader) {
  g_clear_pointer(&reader->rows, csv_rows_free);
  g_clear_pointer(&reader->lines, csv_lines_free);
  g_array_unref(reader->ahead);
  g_strfreev(reader->options.wanted);
  g_strfreev(reader->options.missing_cells);
  g_free(reader);
}

static gboolean flush_after(CsvReader *reader, gboolean going_on) {
  return (!reader->rows || csv_rows_flush(reader->rows)) && going_on;
}

gboolean csv_reader_feed(CsvReader *reader, const char *bytes, gsize size, GError **error) {
  return flush_after(reader, csv_lines_feed(reader->lines, bytes, size, error));
}

gboolean csv_reader_finish(CsvReader *reader, GError **error) {
  return flush_after(reader, csv_lines_finish(reader->lines, error) && end_table(reader, error));
}
