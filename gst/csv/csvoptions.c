/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "csvoptions.h"

#include <string.h>

gboolean csv_fail(GError **error, guint64 line, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *cause = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  g_set_error(error, CSV_ERROR, CSV_ERROR_TEXT, "Line %" G_GUINT64_FORMAT ": %s", line, cause);
  return FALSE;
}

char *csv_make_harmless(char *text) {
  for (char *at = text; *at; at = g_utf8_next_char(at)) {
    const gunichar c = g_utf8_get_char(at);
    /* The ranges are Unicode's line breaks and its controls of the writing direction. */
    if (g_unichar_iscntrl(c) || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069))
      memset(at, ' ', (gsize)(g_utf8_next_char(at) - at));
  }
  return text;
}

CsvExcerpt csv_quote(const char *text) {
  CsvExcerpt excerpt = {"\""};
  const char *start = g_utf8_strncpy(excerpt.text + 1, text, CSV_EXCERPT_CHARACTERS);
  g_strlcat(excerpt.text, text[strlen(start)] ? "...\"" : "\"", sizeof excerpt.text);
  csv_make_harmless(excerpt.text);
  return excerpt;
}
