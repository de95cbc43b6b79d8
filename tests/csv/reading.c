/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "reading.h"

#include "csvwrite.h"

#include <string.h>

static const char *keep(const char *value) {
  g_autofree char *spaced = g_strdelimit(g_strdup(value), "~", ' ');
  return g_intern_string(spaced);
}

static void set_option(CsvOptions *options, const char *name, const char *value) {
  if (g_str_equal(name, "columns"))
    options->columns = keep(value);
  else if (g_str_equal(name, "time-column"))
    options->time_column = keep(value);
  else if (g_str_equal(name, "emit-time"))
    options->emit_time = g_str_equal(value, "true");
  else if (g_str_equal(name, "separator"))
    options->separator = keep(value);
  else if (g_str_equal(name, "encoding"))
    options->encoding = keep(value);
  else if (g_str_equal(name, "missing"))
    options->missing = keep(value);
  else if (g_str_equal(name, "decimal"))
    options->decimal = g_str_equal(value, "comma") ? ',' : '.';
  else if (g_str_equal(name, "header-line"))
    options->header_line = g_ascii_strtoll(value, NULL, 10);
  else if (g_str_equal(name, "first-line"))
    options->first_line = g_ascii_strtoull(value, NULL, 10);
  else if (g_str_equal(name, "last-line"))
    options->last_line = g_ascii_strtoull(value, NULL, 10);
  else if (g_str_equal(name, "strict"))
    options->strict = g_str_equal(value, "true");
  else
    g_error("There is no option %s", name);
}

CsvOptions *options_new(const char *settings) {
  CsvOptions *options = g_new(CsvOptions, 1);
  *options = (CsvOptions){.header_line = CSV_AUTO_HEADER, .strict = TRUE};
  g_auto(GStrv) words = g_strsplit_set(settings ? settings : "", " =", -1);
  for (char **word = words; *word; word += 2)
    set_option(options, word[0], word[1]);
  return options;
}

static void keep_format(const CsvFormat *format, gpointer user_data) {
  Reading *reading = user_data;
  g_assert_cmpuint(format->channels, >, 0);
  reading->period = format->period;
  if (reading->channels) {
    g_assert_cmpuint(reading->channels, ==, format->channels);
    return;
  }
  reading->channels = format->channels;
  reading->names = *format->names ? g_strdupv((GStrv)format->names) : NULL;
  reading->time_column = g_strdup(format->time_column);
  reading->time_is_seconds = format->time_is_seconds;
}

static gboolean keep_frames(const double *values, gsize count, gboolean discont,
                            gpointer user_data) {
  Reading *reading = user_data;
  if (discont)
    g_string_append_printf(reading->breaks, " %u", reading->values->len / reading->channels);
  g_array_append_vals(reading->values, values, (guint)count * reading->channels);
  return TRUE;
}

static void keep_warning(const char *message, gpointer user_data) {
  g_string_append_printf(((Reading *)user_data)->warnings, "warning: %s\n", message);
}

Reading *read_text(const CsvOptions *options, const char *text, gsize size, gsize piece) {
  Reading *reading = g_new0(Reading, 1);
  reading->values = g_array_new(FALSE, FALSE, sizeof(double));
  reading->breaks = g_string_new(NULL);
  reading->warnings = g_string_new(NULL);
  const CsvSink sink = {keep_format, keep_frames, keep_warning, reading};
  g_autoptr(GError) error = NULL;
  g_autoptr(CsvReader) reader = csv_reader_new(options, &sink, &error);
  gboolean going = reader != NULL;
  for (gsize done = 0; going && done < size; done += MIN(piece, size - done))
    going = csv_reader_feed(reader, text + done, MIN(piece, size - done), &error);
  if (going)
    csv_reader_finish(reader, &error);
  reading->error = error ? g_strdup(error->message) : NULL;
  return reading;
}

void reading_free(Reading *reading) {
  g_strfreev(reading->names);
  g_array_unref(reading->values);
  g_string_free(reading->warnings, TRUE);
  g_string_free(reading->breaks, TRUE);
  g_free(reading->time_column);
  g_free(reading->error);
  g_free(reading);
}

char *reading_to_string(const Reading *reading) {
  GString *text = g_string_new(NULL);
  for (char **name = reading->names; name && *name; name++)
    g_string_append_printf(text, "%s%c", *name, name[1] ? ',' : '\n');
  for (guint i = 0; i < reading->values->len; i += reading->channels)
    csv_append_row(text, &g_array_index(reading->values, double, i), reading->channels);
  g_string_append(text, reading->warnings->str);
  if (reading->error)
    g_string_append_printf(text, "error: %s", reading->error);
  return g_strdelimit(g_strchomp(g_string_free(text, FALSE)), "\n", '|');
}
