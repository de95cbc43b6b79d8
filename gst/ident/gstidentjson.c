/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstidentjson.h"

#include "gstsysidentvalues.h"

#include <json-glib/json-glib.h>
#include <math.h>
#include <string.h>
#include <sysident.h>

/* json-glib 1.6 recurses without a limit. Reports nest four deep; the rest is room for brackets in
 * channel names, which this count does not tell apart. */
#define MAX_NESTING 2048

static void append_string(GString *text, const gchar *string) {
  g_autoptr(JsonNode) node = json_node_init_string(json_node_alloc(), string);
  g_autofree gchar *quoted = json_to_string(node, FALSE);
  g_string_append(text, quoted);
}

/* Not left to json-glib, whose version 1.6 writes 1e-8 as "1e-08.0", which is not JSON. */
static void append_double(GString *text, gdouble number) {
  gchar digits[G_ASCII_DTOSTR_BUF_SIZE];
  g_string_append(text, isfinite(number) ? g_ascii_dtostr(digits, sizeof digits, number) : "null");
  if (isfinite(number) && !strpbrk(digits, ".e"))
    g_string_append(text, ".0");
}

static void append_base64(GString *text, GBytes *bytes) {
  g_autofree gchar *encoded =
      g_base64_encode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
  g_string_append_printf(text, "\"%s\"", encoded);
}

/* NOLINTNEXTLINE(misc-no-recursion): one level for each axis */
static void append_value(GString *text, const GValue *value) {
  gdouble number = 0;
  if (G_VALUE_HOLDS_DOUBLE(value) || G_VALUE_HOLDS_FLOAT(value)) {
    gst_sysident_value_get_number(value, &number);
    append_double(text, number);
  } else if (GST_VALUE_HOLDS_ARRAY(value)) {
    g_string_append_c(text, '[');
    for (guint i = 0; i < gst_value_array_get_size(value); i++) {
      if (i > 0)
        g_string_append_c(text, ',');
      append_value(text, gst_value_array_get_value(value, i));
    }
    g_string_append_c(text, ']');
  } else if (G_VALUE_HOLDS_STRING(value) && g_value_get_string(value)) {
    append_string(text, g_value_get_string(value));
  } else if (G_VALUE_HOLDS(value, G_TYPE_BYTES) && g_value_get_boxed(value)) {
    append_base64(text, g_value_get_boxed(value));
  } else if (G_VALUE_HOLDS_BOOLEAN(value)) {
    g_string_append(text, g_value_get_boolean(value) ? "true" : "false");
  } else if (gst_sysident_value_get_number(value, &number) &&
             !(G_VALUE_HOLDS_UINT64(value) && g_value_get_uint64(value) == GST_CLOCK_TIME_NONE)) {
    g_autofree gchar *digits = gst_value_serialize(value);
    g_string_append(text, digits);
  } else {
    g_string_append(text, "null");
  }
}

/* Returns the first value that was not used. */
/* NOLINTNEXTLINE(misc-no-recursion): one level for each axis */
static const gdouble *append_packed(GString *text, const gdouble *values, guint rank,
                                    const guint *shape) {
  g_string_append_c(text, '[');
  for (guint i = 0; i < shape[0]; i++) {
    if (i > 0)
      g_string_append_c(text, ',');
    if (rank == 1)
      append_double(text, *values++);
    else
      values = append_packed(text, values, rank - 1, shape + 1);
  }
  g_string_append_c(text, ']');
  return values;
}

static void append_field(GString *text, const GstStructure *report, const gchar *name) {
  guint rank = 0;
  guint shape[SYSIDENT_MAX_RANK];
  const gdouble *packed = gst_sysident_peek_packed(report, name, SYSIDENT_MAX_RANK, &rank, shape);
  append_string(text, name);
  g_string_append_c(text, ':');
  if (packed)
    append_packed(text, packed, rank, shape);
  else
    append_value(text, gst_structure_get_value(report, name));
}

void gst_ident_json_append(GString *text, const GstStructure *report) {
  g_string_append_c(text, '{');
  for (gint i = 0; i < gst_structure_n_fields(report); i++) {
    const gchar *name = gst_structure_nth_field_name(report, i);
    if (g_str_has_suffix(name, GST_SYSIDENT_SHAPE_SUFFIX))
      continue;
    if (i > 0)
      g_string_append_c(text, ',');
    append_field(text, report, name);
  }
  g_string_append(text, "}\n");
}

static gboolean holds(JsonNode *node, GType type) {
  return JSON_NODE_HOLDS_VALUE(node) && json_node_get_value_type(node) == type;
}

/* A GstValueArray takes one kind of item, so in these anything but a number becomes NaN. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING */
static void read_numbers(JsonNode *node, GValue *value) {
  if (!JSON_NODE_HOLDS_ARRAY(node)) {
    const gboolean is_number = holds(node, G_TYPE_DOUBLE) || holds(node, G_TYPE_INT64);
    g_value_set_double(g_value_init(value, G_TYPE_DOUBLE),
                       is_number ? json_node_get_double(node) : NAN);
    return;
  }
  JsonArray *array = json_node_get_array(node);
  gst_value_array_init(value, json_array_get_length(array));
  for (guint i = 0; i < json_array_get_length(array); i++) {
    GValue item = G_VALUE_INIT;
    read_numbers(json_array_get_element(array, i), &item);
    gst_value_array_append_and_take_value(value, &item);
  }
}

/* NULL unless the node is an array of strings. Free the list, but not the strings. */
static const gchar **list_strings(JsonNode *node) {
  JsonArray *array = JSON_NODE_HOLDS_ARRAY(node) ? json_node_get_array(node) : NULL;
  const guint count = array ? json_array_get_length(array) : 0;
  for (guint i = 0; i < count; i++)
    if (!holds(json_array_get_element(array, i), G_TYPE_STRING))
      return NULL;
  const gchar **strings = count ? g_new0(const gchar *, count + 1) : NULL;
  for (guint i = 0; i < count; i++)
    strings[i] = json_array_get_string_element(array, i);
  return strings;
}

static void read_member(JsonObject *object G_GNUC_UNUSED, const gchar *name, JsonNode *node,
                        gpointer report) {
  const gchar **strings = list_strings(node);
  if (strings) {
    gst_sysident_set_strings(report, name, strings);
  } else if (holds(node, G_TYPE_BOOLEAN)) {
    gst_structure_set(report, name, G_TYPE_BOOLEAN, json_node_get_boolean(node), NULL);
  } else if (holds(node, G_TYPE_STRING)) {
    gst_structure_set(report, name, G_TYPE_STRING, json_node_get_string(node), NULL);
  } else {
    GValue value = G_VALUE_INIT;
    read_numbers(node, &value);
    gst_structure_take_value(report, name, &value);
  }
  g_free(strings);
}

static gboolean nests_too_deep(const gchar *text) {
  for (guint depth = 0; *text; text++) {
    if (*text == '[' || *text == '{')
      depth++;
    else if ((*text == ']' || *text == '}') && depth > 0)
      depth--;
    if (depth > MAX_NESTING)
      return TRUE;
  }
  return FALSE;
}

GstStructure *gst_ident_json_parse(const gchar *text, GError **error) {
  g_autoptr(GError) cause = NULL;
  g_autoptr(JsonNode) root = nests_too_deep(text) ? NULL : json_from_string(text, &cause);
  if (!root || !JSON_NODE_HOLDS_OBJECT(root)) {
    g_set_error(error, GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT, "it is not a JSON object (%s)",
                cause ? cause->message : "wrongly nested");
    return NULL;
  }
  GstStructure *report = gst_structure_new_empty("report");
  json_object_foreach_member(json_node_get_object(root), read_member, report);
  return report;
}
