/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "csvsplit.h"

#include "csvcell.h"
#include "csvoptions.h"

#include <csv.h>
#include <string.h>

enum {
  NO_QUOTE = 0xff,        /* UTF-8 never holds this byte */
  GROWTH_BYTES = 1 << 16, /* libcsv grows its buffer by a fixed step */
  /* Strict, because otherwise a stray quote takes in the cells and rows that follow. */
  PARSER_OPTIONS = CSV_STRICT | CSV_EMPTY_IS_NULL,
};

struct CsvSplitter {
  struct csv_parser parser;
  char separator;
  guint open_lines;
  gboolean row_ended;
  guint64 line;
  guint count; /* may pass CSV_MAX_COLUMNS; only so many are kept */
  gsize used;  /* of `text` */
  gsize row_bytes;
  /* Sized for the limits, so that adding a cell checks nothing else. Untouched pages are free. */
  char *cells[CSV_MAX_COLUMNS];
  char text[CSV_MAX_LINE_BYTES + CSV_MAX_COLUMNS];
};

CsvSplitter *csv_splitter_new(char separator) {
  CsvSplitter *splitter = g_new(CsvSplitter, 1);
  csv_init(&splitter->parser, PARSER_OPTIONS);
  csv_set_delim(&splitter->parser, (guchar)separator);
  csv_set_blk_size(&splitter->parser, GROWTH_BYTES);
  /* With GLib's allocator a parse can fail only on quotes. */
  csv_set_realloc_func(&splitter->parser, g_realloc);
  csv_set_free_func(&splitter->parser, g_free);
  splitter->separator = separator;
  splitter->open_lines = 0;
  return splitter;
}

void csv_splitter_free(CsvSplitter *splitter) {
  csv_free(&splitter->parser);
  g_free(splitter);
}

static void add_cell(void *text, size_t length, void *user_data) {
  CsvSplitter *splitter = user_data;
  if ((!text && splitter->separator == CSV_BLANKS) || splitter->count++ >= CSV_MAX_COLUMNS)
    return;
  char *cell = splitter->cells[splitter->count - 1] = splitter->text + splitter->used;
  if (text)
    memcpy(cell, text, length);
  cell[length] = '\0';
  splitter->used += length + 1;
}

static void end_row(int line_end G_GNUC_UNUSED, void *user_data) {
  ((CsvSplitter *)user_data)->row_ended = TRUE;
}

static void begin_row(CsvSplitter *splitter, guint64 line) {
  splitter->line = line;
  splitter->used = splitter->row_bytes = splitter->count = 0;
  splitter->row_ended = FALSE;
}

static void abandon_row(CsvSplitter *splitter) {
  csv_fini(&splitter->parser, NULL, NULL, NULL);
  splitter->open_lines = 0;
}

static gboolean parse(CsvSplitter *splitter, const char *text, gsize length) {
  return csv_parse(&splitter->parser, text, length, add_cell, end_row, splitter) == length;
}

/* libcsv knows no runs of separators. It gets the words, each with one space, if a quote may join
 * some of them; otherwise they are the cells. */
static gboolean parse_words(CsvSplitter *splitter, const char *text) {
  const gboolean quoted = splitter->open_lines > 0 || strchr(text, '"');
  for (gsize length; *(text += strspn(text, " \t")); text += length) {
    length = strcspn(text, " \t");
    if (!quoted)
      add_cell((char *)text, length, splitter);
    else if (!parse(splitter, text, length) || !parse(splitter, " ", 1))
      return FALSE;
  }
  splitter->row_ended = !quoted;
  return TRUE;
}

/* FALSE at a quote that CSV does not allow there. Borrowing the NUL for an LF saves a call. */
static gboolean parse_line(CsvSplitter *splitter, char *text, gsize length) {
  splitter->row_bytes += length + 1;
  if (splitter->separator == CSV_BLANKS)
    return parse_words(splitter, text) && (splitter->row_ended || parse(splitter, "\n", 1));
  text[length] = '\n';
  const gboolean parsed = parse(splitter, text, length + 1);
  text[length] = '\0';
  return parsed;
}

/* For lines such as `"Path" s / m` or `5" disk`, whose quotes are only characters. */
static void parse_without_quoting(CsvSplitter *splitter, char *text, gsize length) {
  abandon_row(splitter);
  begin_row(splitter, splitter->line);
  csv_set_quote(&splitter->parser, NO_QUOTE);
  parse_line(splitter, text, length);
  csv_set_quote(&splitter->parser, CSV_QUOTE);
  for (guint i = 0; i < MIN(splitter->count, CSV_MAX_COLUMNS); i++) {
    char *cell = splitter->cells[i];
    char *closing = cell[0] == '"' ? strchr(cell + 1, '"') : NULL;
    if (closing && !closing[1]) {
      *closing = '\0';
      splitter->cells[i]++;
    }
  }
}

static void parse_alone(CsvSplitter *splitter, guint64 line, char *text, gsize length) {
  begin_row(splitter, line);
  if (!parse_line(splitter, text, length) || !splitter->row_ended)
    parse_without_quoting(splitter, text, length);
}

static CsvSplit take_row(CsvSplitter *splitter, CsvRow *row, GError **error) {
  splitter->open_lines = 0;
  if (splitter->count > CSV_MAX_COLUMNS) {
    csv_fail(error, splitter->line, "there are %u columns, and the limit is %d.", splitter->count,
             CSV_MAX_COLUMNS);
    return CSV_SPLIT_FAILED;
  }
  *row = (CsvRow){splitter->line, splitter->count, splitter->cells};
  return CSV_SPLIT_ROW;
}

/* What follows the sign that may make the line a comment, or NULL. */
static char *after_comment_sign(char *text) {
  text += *text == ' ' ? strspn(text, " ") : 0;
  if (*text == '#' || *text == '%')
    return text + 1;
  if (text[0] == '/' && text[1] == '/')
    return text + 2;
  return text[0] == '`' && g_str_has_prefix(text, "```") ? text + strlen(text) : NULL;
}

/* "#DIV/0!,2" and "#7,1.5,2" are rows; "#note" and "#0.5,1.5,2" are comments. */
static gboolean is_row_despite_sign(const CsvRow *row) {
  CsvCell cell;
  if (csv_is_spreadsheet_error(row->cells[0]))
    return TRUE;
  if (row->cells[0][0] && csv_cell_read_plain(row->cells[0] + 1, &cell) && cell.mark)
    return FALSE;
  guint numbers = 0;
  for (guint i = 1; i < row->count; i++)
    numbers += csv_cell_read_plain(row->cells[i], &cell);
  return numbers > 0 && 2 * numbers >= row->count - 1;
}

CsvSplit csv_splitter_feed_alone(CsvSplitter *splitter, const CsvLine *line, CsvRow *row,
                                 GError **error) {
  char *comment = after_comment_sign(line->text);
  if (!comment || (*comment && *comment != ' ')) {
    parse_alone(splitter, line->number, line->text, line->length);
    const CsvSplit split = take_row(splitter, row, error);
    if (!comment || split == CSV_SPLIT_FAILED || is_row_despite_sign(row))
      return split;
  }
  parse_alone(splitter, line->number, comment, strlen(comment));
  *row = (CsvRow){line->number, MIN(splitter->count, CSV_MAX_COLUMNS), splitter->cells};
  return CSV_SPLIT_COMMENT;
}

gboolean csv_splitter_finish(CsvSplitter *splitter, GError **error) {
  if (splitter->open_lines == 0)
    return TRUE;
  abandon_row(splitter);
  return csv_fail(error, splitter->line,
                  "a quote opens here and is not closed properly within %d lines and %d bytes. "
                  "Close or remove it.",
                  CSV_MAX_ROW_LINES, CSV_MAX_LINE_BYTES);
}

CsvSplit csv_splitter_feed(CsvSplitter *splitter, const CsvLine *line, CsvRow *row,
                           GError **error) {
  if (splitter->open_lines > 0) {
    if (splitter->open_lines == CSV_MAX_ROW_LINES ||
        splitter->row_bytes + line->length > CSV_MAX_LINE_BYTES ||
        !parse_line(splitter, line->text, line->length)) {
      csv_splitter_finish(splitter, error);
      return CSV_SPLIT_FAILED;
    }
  } else if (after_comment_sign(line->text)) {
    return csv_splitter_feed_alone(splitter, line, row, error);
  } else {
    begin_row(splitter, line->number);
    if (!parse_line(splitter, line->text, line->length))
      parse_without_quoting(splitter, line->text, line->length);
  }
  /* libcsv reports no row for a line of blanks. */
  if (splitter->row_ended || (splitter->open_lines == 0 && !line->text[strspn(line->text, " \t")]))
    return take_row(splitter, row, error);
  splitter->open_lines++;
  return CSV_SPLIT_OPEN;
}

GStrv csv_row_copy(const CsvRow *row) {
  GStrv items = g_new0(char *, row->count + 1);
  for (guint i = 0; i < row->count; i++)
    items[i] = g_strdup(row->cells[i]);
  return items;
}

GStrv csv_split_list(const char *text) {
  g_autoptr(CsvSplitter) splitter = csv_splitter_new(',');
  g_autofree char *valid =
      g_utf8_make_valid(text, (gssize)MIN(strlen(text), CSV_MAX_LINE_BYTES / 4));
  parse_alone(splitter, 0, valid, strlen(valid));
  return csv_row_copy(&(CsvRow){0, MIN(splitter->count, CSV_MAX_COLUMNS), splitter->cells});
}
