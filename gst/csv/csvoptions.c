/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "csvoptions.h"

#include <string.h>

enum {
  EXCERPT_CHARACTERS = 60,
};

GQuark csv_error_quark(void) {
  return g_quark_from_static_string("gst-sysident-csv-error");
}

gboolean csv_fail(GError **error, guint64 line, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *cause = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  g_set_error(error, CSV_ERROR, CSV_ERROR_TEXT, "Line %" G_GUINT64_FORMAT ": %s", line, cause);
  return FALSE;
}

char *csv_excerpt(const char *text) {
  GString *excerpt = g_string_new(NULL);
  for (guint i = 0; *text && i < EXCERPT_CHARACTERS; i++, text = g_utf8_next_char(text)) {
    const gunichar character = g_utf8_get_char(text);
    g_string_append_unichar(excerpt, g_unichar_iscntrl(character) ? ' ' : character);
  }
  if (*text)
    g_string_append(excerpt, "...");
  return g_string_free(excerpt, FALSE);
}

gboolean csv_separator_from_name(const char *name, char *separator, GError **error) {
  static const struct {
    const char *name;
    char separator;
  } names[] = {{"", 0},       {"auto", 0},   {"comma", ','},       {"semicolon", ';'},
               {"tab", '\t'}, {"\\t", '\t'}, {"space", CSV_BLANKS}};
  if (!name)
    name = "";
  for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
    if (g_ascii_strcasecmp(name, names[i].name) == 0) {
      *separator = names[i].separator;
      return TRUE;
    }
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
