/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "csvlines.h"

#include "csvoptions.h"

#include <errno.h>
#include <string.h>

enum {
  SLICE_BYTES = 1 << 16, /* taken at a time, so that a huge buffer is never copied whole */
  DOS_END_OF_FILE = 0x1a,
};

static const char byte_order_mark[] = "\xef\xbb\xbf";

struct CsvLines {
  CsvLineFunc deliver;
  gpointer user_data;
  char *encoding;
  GIConv converter;   /* NULL for UTF-8, which only needs checking */
  GString *undecoded; /* the first bytes of a character */
  GString *text;      /* starts with the unfinished line */
  gsize searched;     /* bytes of `text` that are known to hold no line end */
  gboolean clean;     /* all of `text` is plain ASCII */
  guint64 number;     /* of the unfinished line, but for `returns` */
  guint64 returns;    /* CRs since the last text: one line end if an LF follows, else one each */
};

CsvLines *csv_lines_new(const char *encoding, CsvLineFunc deliver, gpointer user_data,
                        GError **error) {
  if (!encoding || !*encoding)
    encoding = "UTF-8";
  GIConv converter = NULL;
  if (g_ascii_strcasecmp(encoding, "UTF-8") != 0)
    converter = g_iconv_open("UTF-8", encoding);
  if (converter == (GIConv)-1) {
    g_set_error(error, CSV_ERROR, CSV_ERROR_OPTION,
                "The encoding \"%s\" is unknown. `iconv -l` lists those that exist.", encoding);
    return NULL;
  }
  CsvLines *lines = g_new(CsvLines, 1);
  *lines = (CsvLines){.deliver = deliver,
                      .user_data = user_data,
                      .encoding = g_strdup(encoding),
                      .converter = converter,
                      .undecoded = g_string_new(NULL),
                      .text = g_string_new(NULL),
                      .number = 1};
  return lines;
}

void csv_lines_free(CsvLines *lines) {
  if (lines->converter)
    g_iconv_close(lines->converter);
  g_string_free(lines->undecoded, TRUE);
  g_string_free(lines->text, TRUE);
  g_free(lines->encoding);
  g_free(lines);
}

static guint64 current_line(const CsvLines *lines) {
  return lines->number + lines->returns;
}

static gboolean fail_encoding(const CsvLines *lines, GError **error) {
  return csv_fail(error, current_line(lines),
                  "this is not %s text. Set encoding to the one that the file was saved in, such "
                  "as encoding=WINDOWS-1252 or encoding=UTF-16.",
                  lines->encoding);
}

static gboolean fail_length(const CsvLines *lines, GError **error) {
  return csv_fail(error, current_line(lines),
                  "the line is longer than the limit of %d bytes. Is this a text table?",
                  CSV_MAX_LINE_BYTES);
}

static gboolean is_in_word(char c) {
  return g_ascii_isalnum(c) || c == '.';
}

/* Loggers pad with NULs, which count as spaces. TRUE if some are inside a word: bytes were lost. */
static gboolean blank_out_padding(const CsvLine *line) {
  const char *const end = line->text + line->length;
  gboolean inside_word = FALSE;
  for (char *run = line->text + strlen(line->text); run < end; run += strlen(run)) {
    const gboolean after_word = run > line->text && is_in_word(run[-1]);
    while (run < end && !*run)
      *run++ = ' ';
    inside_word |= after_word && is_in_word(*run);
  }
  return inside_word;
}

/* Checks the encoding, and takes out what is no part of the text. */
static gboolean clean_line(const CsvLines *lines, CsvLine *line, GError **error) {
  if (line->text[line->length - 1] == DOS_END_OF_FILE)
    line->text[--line->length] = '\0';
  const gboolean damaged = blank_out_padding(line);
  if (!g_utf8_validate_len(line->text, line->length, NULL))
    return fail_encoding(lines, error);
  if (damaged)
    return csv_fail(error, line->number,
                    "there are NUL bytes inside a value. Mend the line if the file is damaged, or "
                    "set encoding=UTF-16LE if it was saved so.");
  if (g_str_has_prefix(line->text, byte_order_mark)) {
    line->text += strlen(byte_order_mark);
    line->length -= strlen(byte_order_mark);
  }
  return TRUE;
}

static gboolean deliver_line(CsvLines *lines, char *text, gsize length, GError **error) {
  if (length > CSV_MAX_LINE_BYTES)
    return fail_length(lines, error);
  lines->number += lines->returns;
  lines->returns = 0;
  text[length] = '\0';
  CsvLine line = {lines->number, text, length};
  if (!lines->clean && !clean_line(lines, &line, error))
    return FALSE;
  const char *first = line.text;
  while (*first == ' ')
    first++;
  return !*first || lines->deliver(&line, lines->user_data, error);
}

/* Whether clean_line() would have nothing to do. It has no branch, so that it is vectorised. */
static gboolean is_plain_ascii(const char *text, gsize size) {
  guint8 odd = 0;
  for (gsize i = 0; i < size; i++)
    odd |= ((gint8)text[i] <= 0) | (text[i] == DOS_END_OF_FILE);
  return !odd;
}

/* The first CR or LF, or `end`, where there is a NUL. */
static char *find_line_end(char *text, const char *end) {
  text += strcspn(text, "\r\n");
  while (text < end && !*text)
    text += 1 + strcspn(text + 1, "\r\n");
  return text;
}

static gboolean deliver_whole_lines(CsvLines *lines, GError **error) {
  char *start = lines->text->str;
  const char *const end = start + lines->text->len;
  lines->clean &= is_plain_ascii(start + lines->searched, lines->text->len - lines->searched);
  for (char *stop = find_line_end(start + lines->searched, end); stop < end;
       stop = find_line_end(start, end)) {
    const char line_end = *stop;
    if (stop > start && !deliver_line(lines, start, (gsize)(stop - start), error))
      return FALSE;
    lines->returns = line_end == '\r' ? lines->returns + 1 : 0;
    lines->number += line_end == '\n';
    start = stop + 1;
  }
  if (start > lines->text->str) {
    g_string_erase(lines->text, 0, start - lines->text->str);
    lines->clean = is_plain_ascii(lines->text->str, lines->text->len);
  }
  lines->searched = lines->text->len;
  return lines->text->len <= CSV_MAX_LINE_BYTES || fail_length(lines, error);
}

/* Appends to `text` what can be converted. FALSE at a byte that the encoding does not allow. */
static gboolean convert(CsvLines *lines, const char *bytes, gsize size) {
  g_string_append_len(lines->undecoded, bytes, (gssize)size);
  char *in = lines->undecoded->str;
  gsize in_left = lines->undecoded->len;
  int problem = E2BIG;
  while (problem == E2BIG) {
    char converted[4096];
    char *out = converted;
    gsize out_left = sizeof converted;
    problem = g_iconv(lines->converter, &in, &in_left, &out, &out_left) == (gsize)-1 ? errno : 0;
    g_string_append_len(lines->text, converted, out - converted);
  }
  g_string_erase(lines->undecoded, 0, in - lines->undecoded->str);
  return problem != EILSEQ;
}

gboolean csv_lines_feed(CsvLines *lines, const char *bytes, gsize size, GError **error) {
  for (gsize done = 0; done < size; done += SLICE_BYTES) {
    const gsize slice = MIN(size - done, SLICE_BYTES);
    gboolean converted = TRUE;
    if (lines->converter)
      converted = convert(lines, bytes + done, slice);
    else
      g_string_append_len(lines->text, bytes + done, (gssize)slice);
    if (!deliver_whole_lines(lines, error))
      return FALSE;
    if (!converted)
      return fail_encoding(lines, error);
  }
  return TRUE;
}

gboolean csv_lines_finish(CsvLines *lines, GError **error) {
  if (lines->undecoded->len > 0)
    return fail_encoding(lines, error);
  return lines->text->len == 0 || deliver_line(lines, lines->text->str, lines->text->len, error);
}
