/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "csvlines.h"

#include "csvoptions.h"

#include <gio/gio.h>
#include <string.h>

enum {
  SLICE_BYTES = 1 << 16, /* taken at a time, so that a huge buffer is never copied whole */
  PADDING = 0x1a,        /* DOS ends a file with it. It also stands in for a logger's NULs. */
};

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct CsvLines {
  CsvLineFunc deliver;
  gpointer user_data;
  const char *encoding;
  GOutputStream *decoder; /* NULL for UTF-8, which only needs checking */
  GOutputStream *decoded; /* the memory that it writes to */
  GString *text;          /* starts with the unfinished line */
  gsize searched;         /* bytes of `text` that are known to hold no line end */
  gboolean odd;           /* those are not all plain ASCII */
  guint64 number;         /* of the unfinished line, but for `returns` */
  guint64 returns; /* CRs since the last text: one line end if an LF follows, else one each */
};

CsvLines *csv_lines_new(const char *encoding, CsvLineFunc deliver, gpointer user_data,
                        GError **error) {
  encoding = encoding && *encoding ? encoding : "UTF-8";
  g_autoptr(GCharsetConverter) converter = g_charset_converter_new("UTF-8", encoding, NULL);
  if (!converter) {
    g_set_error(error, CSV_ERROR, CSV_ERROR_OPTION,
                "The encoding \"%s\" is unknown. `iconv -l` lists those that exist.", encoding);
    return NULL;
  }
  CsvLines *lines = g_new(CsvLines, 1);
  *lines = (CsvLines){deliver, user_data, encoding, .text = g_string_new(NULL), .number = 1};
  lines->decoded = g_memory_output_stream_new_resizable();
  if (g_ascii_strcasecmp(encoding, "UTF-8") != 0)
    lines->decoder = g_converter_output_stream_new(lines->decoded, G_CONVERTER(converter));
  return lines;
}

void csv_lines_free(CsvLines *lines) {
  g_clear_object(&lines->decoder);
  g_object_unref(lines->decoded);
  g_string_free(lines->text, TRUE);
  g_free(lines);
}

static gboolean fail_encoding(const CsvLines *lines, GError **error) {
  return csv_fail(error, lines->number + lines->returns,
                  "this is not %s text. Set encoding to the one that the file was saved in, such "
                  "as encoding=WINDOWS-1252 or encoding=UTF-16.",
                  lines->encoding);
}

static gboolean is_in_word(char c) {
  return g_ascii_isalnum(c) || c == '.';
}

/* Checks the encoding. Padding counts as spaces, but inside a word it means lost bytes. */
static gboolean clean_line(const CsvLines *lines, CsvLine *line, GError **error) {
  if (!g_utf8_validate_len(line->text, line->length, NULL))
    return fail_encoding(lines, error);
  for (char *run = line->text; (run = strchr(run, PADDING));) {
    const gboolean after_word = run > line->text && is_in_word(run[-1]);
    while (*run == PADDING)
      *run++ = ' ';
    if (after_word && is_in_word(*run))
      return csv_fail(error, line->number,
                      "there are NUL bytes inside a value. Mend the line if the file is damaged, "
                      "or set encoding=UTF-16LE if it was saved so.");
  }
  const gsize mark = g_str_has_prefix(line->text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
  line->text += mark;
  line->length -= mark;
  return TRUE;
}

static gboolean deliver_line(CsvLines *lines, char *text, gsize length, GError **error) {
  lines->number += lines->returns;
  lines->returns = 0;
  text[length] = '\0';
  CsvLine line = {lines->number, text, length};
  if (lines->odd && !clean_line(lines, &line, error))
    return FALSE;
  const gsize indent = *line.text == ' ' ? strspn(line.text, " ") : 0;
  return !line.text[indent] || lines->deliver(&line, lines->user_data, error);
}

/* Replaces NULs, and tells whether clean_line() has work. With no branch, it is vectorised. */
static gboolean mark_padding(char *text, gsize size) {
  guint8 odd = 0;
  for (gsize i = 0; i < size; i++) {
    text[i] = (char)(text[i] ? text[i] : PADDING);
    odd |= ((gint8)text[i] < 0) | (text[i] == PADDING);
  }
  return odd;
}

static gboolean deliver_whole_lines(CsvLines *lines, GError **error) {
  char *start = lines->text->str;
  lines->odd |= mark_padding(start + lines->searched, lines->text->len - lines->searched);
  for (char *stop = start + lines->searched;; start = ++stop) {
    stop += strcspn(stop, "\r\n");
    if (stop - start > CSV_MAX_LINE_BYTES)
      return csv_fail(error, lines->number + lines->returns,
                      "the line is longer than the limit of %d bytes. Is this a text table?",
                      CSV_MAX_LINE_BYTES);
    const char line_end = *stop;
    if (!line_end)
      break;
    if (stop > start && !deliver_line(lines, start, (gsize)(stop - start), error))
      return FALSE;
    lines->returns = line_end == '\r' ? lines->returns + 1 : 0;
    lines->number += line_end == '\n';
  }
  lines->searched = start > lines->text->str ? 0 : lines->text->len;
  lines->odd &= lines->searched > 0;
  g_string_erase(lines->text, 0, start - lines->text->str);
  return TRUE;
}

/* NULL is the end of the input. */
static gboolean take_slice(CsvLines *lines, const char *bytes, gsize size, GError **error) {
  gboolean valid = TRUE;
  if (lines->decoder) {
    g_seekable_seek(G_SEEKABLE(lines->decoded), 0, G_SEEK_SET, NULL, NULL);
    valid = bytes ? g_output_stream_write_all(lines->decoder, bytes, size, NULL, NULL, NULL)
                  : g_output_stream_close(lines->decoder, NULL, NULL);
    bytes = g_memory_output_stream_get_data(G_MEMORY_OUTPUT_STREAM(lines->decoded));
    size = (gsize)g_seekable_tell(G_SEEKABLE(lines->decoded));
  }
  g_string_append_len(lines->text, bytes, (gssize)size);
  return deliver_whole_lines(lines, error) && (valid || fail_encoding(lines, error));
}

gboolean csv_lines_feed(CsvLines *lines, const char *bytes, gsize size, GError **error) {
  for (gsize done = 0; done < size; done += SLICE_BYTES)
    if (!take_slice(lines, bytes + done, MIN(size - done, SLICE_BYTES), error))
      return FALSE;
  return TRUE;
}

gboolean csv_lines_finish(CsvLines *lines, GError **error) {
  return take_slice(lines, NULL, 0, error) &&
         deliver_line(lines, lines->text->str, lines->text->len, error);
}
