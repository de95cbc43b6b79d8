/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstidentstored.h"

#include "gstidentjson.h"
#include "gstsysidentreport.h"
#include "gstsysidentvalues.h"

#include <string.h>

#define UTF8_BOM "\xef\xbb\xbf"

/* Reports hold no inner objects, so one runs from a line that starts with '{' to a line that ends
 * with '}'. That is one line as identlog writes it, and many after a trip through jq. */
typedef struct {
  GString *whole; /* the latest complete report */
  GString *open;  /* one that has begun */
  guint64 line;
  guint64 whole_line; /* where each began */
  guint64 open_line;
} Scan;

static gboolean refuse(GError **error, const gchar *reason) {
  g_set_error_literal(error, GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT, reason);
  return FALSE;
}

static gboolean scan_line(Scan *scan, gchar *line, GError **error) {
  scan->line++;
  line = g_strstrip(g_str_has_prefix(line, UTF8_BOM) ? line + strlen(UTF8_BOM) : line);
  if (*line == '{') {
    g_string_truncate(scan->open, 0);
    scan->open_line = scan->line;
  } else if (*line && scan->open->len == 0) {
    g_set_error(error, GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT,
                "line %" G_GUINT64_FORMAT " is not a JSON object in UTF-8", scan->line);
    return FALSE;
  }
  g_string_append(scan->open, line);
  if (g_str_has_suffix(line, "}")) {
    g_string_assign(scan->whole, scan->open->str);
    g_string_truncate(scan->open, 0);
    scan->whole_line = scan->open_line;
  }
  return TRUE;
}

static gboolean scan_file(Scan *scan, const gchar *location, GError **error) {
  g_autoptr(GIOChannel) file = g_io_channel_new_file(location, "r", error);
  if (!file || g_io_channel_set_encoding(file, NULL, error) != G_IO_STATUS_NORMAL)
    return FALSE;
  g_autoptr(GString) line = g_string_new(NULL);
  GIOStatus status = G_IO_STATUS_NORMAL;
  while ((status = g_io_channel_read_line_string(file, line, NULL, error)) == G_IO_STATUS_NORMAL) {
    /* A power cut can leave zeros where the end of a file should be. */
    const gboolean zeros = strlen(line->str) < line->len;
    if (!scan_line(scan, line->str, error))
      return FALSE;
    if (zeros)
      break;
  }
  return status != G_IO_STATUS_ERROR &&
         (scan->whole->len > 0 ||
          refuse(error, scan->open->len ? "it is cut off before the end of its first report"
                                        : "it holds no report"));
}

static gboolean check_version(const GstStructure *report, GError **error) {
  guint version = 0;
  if (!gst_sysident_get_index(report, "format-version", &version))
    return refuse(error, "it has no format-version that is a number");
  return version == GST_SYSIDENT_FORMAT_VERSION ||
         refuse(error, "its format-version is not 1, the only one that this release reads");
}

static gpointer parse_model(const Scan *scan, GstIdentStoredParser parse, GError **error) {
  g_autoptr(GstStructure) report = gst_ident_json_parse(scan->whole->str, error);
  gpointer model = report && check_version(report, error) ? parse(report, error) : NULL;
  if (!model)
    g_prefix_error(error, "the last report is at line %" G_GUINT64_FORMAT ", and ",
                   scan->whole_line);
  return model;
}

gpointer gst_ident_stored_read(GstElement *element, const gchar *location,
                               GstIdentStoredParser parse, const gchar *writers, GError **error) {
  g_autoptr(GString) whole = g_string_new(NULL);
  g_autoptr(GString) open = g_string_new(NULL);
  g_autoptr(GError) cause = NULL;
  g_autofree gchar *shown = g_filename_display_name(location);
  Scan scan = {.whole = whole, .open = open};
  gpointer model = scan_file(&scan, location, &cause) ? parse_model(&scan, parse, &cause) : NULL;
  if (!model)
    g_set_error(error, GST_RESOURCE_ERROR,
                cause->domain == G_FILE_ERROR ? GST_RESOURCE_ERROR_OPEN_READ
                                              : GST_RESOURCE_ERROR_READ,
                "Cannot load a model from \"%s\": %s. It must be a file that identlog "
                "wrote after %s.",
                shown, cause->message, writers);
  else if (open->len > 0)
    GST_ELEMENT_WARNING(element, RESOURCE, READ,
                        ("\"%s\" is cut off in line %" G_GUINT64_FORMAT
                         ", so the model comes from the report before it.",
                         shown, scan.line),
                        (NULL));
  return model;
}

static gpointer parse_identifier(const GstStructure *report, GError **error) {
  return gst_sysident_model_from_report(report, error);
}

GstSysidentModel *gst_ident_stored_load(GstElement *element, const gchar *location,
                                        GError **error) {
  return gst_ident_stored_read(element, location, parse_identifier, "rlsident or jmlsident", error);
}

void gst_ident_stored_check_rate(GstElement *element, const GstSysidentModel *stored, guint rate) {
  const sysident_layout *layout = &stored->layout;
  const gboolean has_lags = layout->taps > 1 || layout->delay || layout->target_delay ||
                            layout->feedback || layout->states.count;
  if (has_lags && stored->rate && stored->rate != rate)
    GST_ELEMENT_WARNING(element, STREAM, FORMAT,
                        ("The model in model-location was fitted at %u Hz, but the stream is at %u "
                         "Hz, so its lags mean other times. Give the stream the model's rate.",
                         stored->rate, rate),
                        (NULL));
}

static gboolean check_role(const GstSysidentModel *stored, sysident_channels then,
                           sysident_channels now, const gchar *const *names, GError **error) {
  const guint parts = sysident_layout_parts(&stored->layout);
  for (guint i = 0; i < parts * MIN(then.count, now.count); i++) {
    const guint channel = parts * now.index[i / parts] + i % parts;
    const gchar *wanted = stored->names[parts * then.index[i / parts] + i % parts];
    const gchar *found = names[channel];
    if (*wanted && strcmp(wanted, found) != 0 && g_strv_contains(names, wanted)) {
      g_set_error(error, GST_LIBRARY_ERROR, GST_LIBRARY_ERROR_SETTINGS,
                  "The model in model-location takes \"%s\" from channel %u, but that is \"%s\" "
                  "here. Put the channels in the order that it was fitted with, for instance with "
                  "csvparse's columns.",
                  wanted, channel, found);
      return FALSE;
    }
  }
  return TRUE;
}

gboolean gst_ident_stored_check_names(const GstSysidentModel *stored, const sysident_layout *layout,
                                      const gchar *const *names, GError **error) {
  const sysident_layout *then = &stored->layout;
  return !stored->names || (check_role(stored, then->inputs, layout->inputs, names, error) &&
                            check_role(stored, then->outputs, layout->outputs, names, error) &&
                            check_role(stored, then->states, layout->states, names, error));
}
