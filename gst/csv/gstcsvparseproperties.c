/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstcsvparseproperties.h"

#include <gst/gst.h>

enum {
  PROP_COLUMNS = 1,
  PROP_RATE,
  PROP_SEPARATOR,
  PROP_ENCODING,
  PROP_DECIMAL,
  PROP_MISSING,
  PROP_HEADER_LINE,
  PROP_FIRST_LINE,
  PROP_LAST_LINE,
  PROP_STRICT,
  PROP_COUNT,
};

static GType register_decimal_type(void) {
  static const GEnumValue values[] = {
      {0, "What the numbers show", "auto"},
      {'.', "1,234.5", "point"},
      {',', "1.234,5", "comma"},
      {0, NULL, NULL},
  };
  return g_enum_register_static("GstCsvParseDecimal", values);
}

void gst_csv_settings_install(GObjectClass *object_class) {
  const GParamFlags flags =
      G_PARAM_READWRITE | G_PARAM_CONSTRUCT | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY;
  GParamSpec *specs[PROP_COUNT] = {
      [PROP_COLUMNS] = g_param_spec_string(
          "columns", "Columns",
          "The columns to read, in order, by name (case and outer spaces ignored) or by position "
          "from 0: \"u,y\" or \"#0,#3\". Unset: every numeric column",
          NULL, flags),
      [PROP_RATE] =
          g_param_spec_uint("rate", "Rate", "Rows per second (Hz)", 1, G_MAXINT, 1, flags),
      [PROP_SEPARATOR] = g_param_spec_string(
          "separator", "Separator",
          "What stands between cells: comma, semicolon, tab, space (any run of blanks) or one "
          "character. Unset: what the first lines show",
          NULL, flags),
      [PROP_ENCODING] = g_param_spec_string(
          "encoding", "Encoding", "The text's encoding, as iconv names it: WINDOWS-1252, UTF-16",
          "UTF-8", flags),
      [PROP_DECIMAL] = g_param_spec_enum("decimal", "Decimal mark",
                                         "The decimal mark; the other one then groups thousands",
                                         register_decimal_type(), 0, flags),
      [PROP_MISSING] = g_param_spec_string(
          "missing", "Missing values",
          "Cells to read as NaN besides empty ones, NA, N/A, null and None: \"-9999,OVER\"", NULL,
          flags),
      [PROP_HEADER_LINE] = g_param_spec_int64(
          "header-line", "Header line",
          "The line with the column names, from 1. 0: there is none. -1: find it", CSV_AUTO_HEADER,
          G_MAXINT64, CSV_AUTO_HEADER, flags),
      [PROP_FIRST_LINE] = g_param_spec_uint64("first-line", "First line",
                                              "The line of the first sample, from 1. 0: find it", 0,
                                              G_MAXINT64, 0, flags),
      [PROP_LAST_LINE] = g_param_spec_uint64("last-line", "Last line",
                                             "The last line to read, from 1. 0: read to the end", 0,
                                             G_MAXINT64, 0, flags),
      [PROP_STRICT] = g_param_spec_boolean(
          "strict", "Strict",
          "Stop at a cell or row that cannot be read. false: warn once and read it as NaN", TRUE,
          flags),
  };
  g_object_class_install_properties(object_class, PROP_COUNT, specs);
}

static void replace_string(char **field, const GValue *value) {
  g_free(*field);
  *field = g_value_dup_string(value);
}

void gst_csv_settings_set(GstCsvSettings *settings, guint id, const GValue *value) {
  CsvOptions *options = &settings->options;
  switch (id) {
  case PROP_COLUMNS:
    replace_string(&options->columns, value);
    break;
  case PROP_RATE:
    settings->rate = g_value_get_uint(value);
    break;
  case PROP_SEPARATOR:
    replace_string(&options->separator, value);
    break;
  case PROP_ENCODING:
    replace_string(&options->encoding, value);
    break;
  case PROP_DECIMAL:
    options->decimal = (char)g_value_get_enum(value);
    break;
  case PROP_MISSING:
    replace_string(&options->missing, value);
    break;
  case PROP_HEADER_LINE:
    options->header_line = g_value_get_int64(value);
    break;
  case PROP_FIRST_LINE:
    options->first_line = g_value_get_uint64(value);
    break;
  case PROP_LAST_LINE:
    options->last_line = g_value_get_uint64(value);
    break;
  case PROP_STRICT:
    options->strict = g_value_get_boolean(value);
    break;
  default:
    g_return_if_reached();
  }
}

void gst_csv_settings_get(const GstCsvSettings *settings, guint id, GValue *value) {
  const CsvOptions *options = &settings->options;
  switch (id) {
  case PROP_COLUMNS:
    g_value_set_string(value, options->columns);
    break;
  case PROP_RATE:
    g_value_set_uint(value, settings->rate);
    break;
  case PROP_SEPARATOR:
    g_value_set_string(value, options->separator);
    break;
  case PROP_ENCODING:
    g_value_set_string(value, options->encoding);
    break;
  case PROP_DECIMAL:
    g_value_set_enum(value, options->decimal);
    break;
  case PROP_MISSING:
    g_value_set_string(value, options->missing);
    break;
  case PROP_HEADER_LINE:
    g_value_set_int64(value, options->header_line);
    break;
  case PROP_FIRST_LINE:
    g_value_set_uint64(value, options->first_line);
    break;
  case PROP_LAST_LINE:
    g_value_set_uint64(value, options->last_line);
    break;
  case PROP_STRICT:
    g_value_set_boolean(value, options->strict);
    break;
  default:
    g_return_if_reached();
  }
}

void gst_csv_settings_copy(GstCsvSettings *copy, const GstCsvSettings *settings) {
  *copy = *settings;
  copy->options.columns = g_strdup(settings->options.columns);
  copy->options.separator = g_strdup(settings->options.separator);
  copy->options.encoding = g_strdup(settings->options.encoding);
  copy->options.missing = g_strdup(settings->options.missing);
}

void gst_csv_settings_clear(GstCsvSettings *settings) {
  csv_options_clear(&settings->options);
  *settings = (GstCsvSettings){0};
}
