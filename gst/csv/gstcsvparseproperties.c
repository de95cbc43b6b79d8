/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstcsvparseproperties.h"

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
  GParamSpec *specs[] = {
      NULL,
      g_param_spec_string(
          "columns", "Columns",
          "The columns to read, in order, by name (case and outer spaces ignored) or by position "
          "from 0: \"u,y\" or \"#0,#3\". Unset: every numeric column",
          NULL, flags),
      g_param_spec_string("time-column", "Time column",
                          "The column with each row's time, by name or position, or \"none\". "
                          "Unset: the one that is plainly the time",
                          NULL, flags),
      g_param_spec_boolean("emit-time", "Emit time",
                           "Add each row's time as a last channel, and mark no gaps", FALSE, flags),
      g_param_spec_uint("rate", "Rate", "Rows per second (Hz)", 1, G_MAXINT, 1, flags),
      g_param_spec_string(
          "separator", "Separator",
          "What stands between cells: comma, semicolon, tab, space (any run of blanks) or one "
          "character. Unset: what the first lines show",
          NULL, flags),
      g_param_spec_string("encoding", "Encoding",
                          "The text's encoding, as iconv names it: WINDOWS-1252, UTF-16", "UTF-8",
                          flags),
      g_param_spec_enum("decimal", "Decimal mark",
                        "The decimal mark; the other one then groups thousands",
                        register_decimal_type(), 0, flags),
      g_param_spec_string(
          "missing", "Missing values",
          "Cells to read as NaN besides empty ones, NA, N/A, null and None: \"-9999,OVER\"", NULL,
          flags),
      g_param_spec_int64("header-line", "Header line",
                         "The line with the column names, from 1. 0: there is none. -1: find it",
                         CSV_AUTO_HEADER, G_MAXINT64, CSV_AUTO_HEADER, flags),
      g_param_spec_uint64("first-line", "First line",
                          "The line of the first sample, from 1. 0: find it", 0, G_MAXINT64, 0,
                          flags),
      g_param_spec_uint64("last-line", "Last line",
                          "The last line to read, from 1. 0: read to the end", 0, G_MAXINT64, 0,
                          flags),
      g_param_spec_boolean("strict", "Strict",
                           "Stop at an unreadable cell or row. false: warn once, and give NaN",
                           TRUE, flags),
  };
  g_object_class_install_properties(object_class, G_N_ELEMENTS(specs), specs);
}

CsvOptions gst_csv_settings_options(const GstStructure *settings) {
  CsvOptions options = {
      .columns = gst_structure_get_string(settings, "columns"),
      .time_column = gst_structure_get_string(settings, "time-column"),
      .separator = gst_structure_get_string(settings, "separator"),
      .encoding = gst_structure_get_string(settings, "encoding"),
      .missing = gst_structure_get_string(settings, "missing"),
      .decimal = (char)g_value_get_enum(gst_structure_get_value(settings, "decimal")),
  };
  gst_structure_get(settings, "header-line", G_TYPE_INT64, &options.header_line, "first-line",
                    G_TYPE_UINT64, &options.first_line, "last-line", G_TYPE_UINT64,
                    &options.last_line, "strict", G_TYPE_BOOLEAN, &options.strict, "emit-time",
                    G_TYPE_BOOLEAN, &options.emit_time, NULL);
  return options;
}
