/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstsysidentvalues.h"

#include <string.h>

gboolean gst_sysident_value_get_number(const GValue *value, gdouble *number) {
  switch (G_VALUE_TYPE(value)) {
  case G_TYPE_DOUBLE:
    *number = g_value_get_double(value);
    return TRUE;
  case G_TYPE_FLOAT:
  case G_TYPE_INT:
  case G_TYPE_UINT:
  case G_TYPE_INT64:
  case G_TYPE_UINT64: {
    GValue converted = G_VALUE_INIT;
    g_value_transform(value, g_value_init(&converted, G_TYPE_DOUBLE));
    *number = g_value_get_double(&converted);
    return TRUE;
  }
  default:
    return FALSE;
  }
}

void gst_sysident_value_append_double(GValue *array, gdouble number) {
  GValue item = G_VALUE_INIT;
  g_value_set_double(g_value_init(&item, G_TYPE_DOUBLE), number);
  gst_value_array_append_and_take_value(array, &item);
}

void gst_sysident_value_append_int(GValue *array, gint number) {
  GValue item = G_VALUE_INIT;
  g_value_set_int(g_value_init(&item, G_TYPE_INT), number);
  gst_value_array_append_and_take_value(array, &item);
}

gdouble gst_sysident_get_number(const GstStructure *fields, const gchar *name, gdouble fallback) {
  const GValue *value = gst_structure_get_value(fields, name);
  gdouble number = 0;
  return value && gst_sysident_value_get_number(value, &number) ? number : fallback;
}

/* Returns the first value that was not used. */
/* NOLINTNEXTLINE(misc-no-recursion): one level for each axis */
static const gdouble *nest(GValue *array, const gdouble *values, guint rank, const guint *shape) {
  gst_value_array_init(array, shape[0]);
  for (guint i = 0; i < shape[0]; i++) {
    if (rank == 1) {
      gst_sysident_value_append_double(array, *values++);
    } else {
      GValue row = G_VALUE_INIT;
      values = nest(&row, values, rank - 1, shape + 1);
      gst_value_array_append_and_take_value(array, &row);
    }
  }
  return values;
}

void gst_sysident_set_array(GstStructure *fields, const gchar *name, const gdouble *values,
                            guint rank, const guint *shape) {
  GValue array = G_VALUE_INIT;
  nest(&array, values, rank, shape);
  gst_structure_take_value(fields, name, &array);
}

void gst_sysident_set_indices(GstStructure *fields, const gchar *name, const guint *indices,
                              guint count) {
  GValue array = G_VALUE_INIT;
  gst_value_array_init(&array, count);
  for (guint i = 0; i < count; i++)
    gst_sysident_value_append_int(&array, (gint)indices[i]);
  gst_structure_take_value(fields, name, &array);
}

/* G_MAXSIZE if it overflows. */
static gsize packed_size(guint rank, const guint *shape) {
  gsize size = sizeof(gdouble);
  for (guint axis = 0; axis < rank; axis++)
    if (!g_size_checked_mul(&size, size, shape[axis]))
      return G_MAXSIZE;
  return size;
}

void gst_sysident_set_packed(GstStructure *fields, const gchar *name, const gdouble *values,
                             guint rank, const guint *shape) {
  g_autoptr(GBytes) bytes = g_bytes_new(values, packed_size(rank, shape));
  g_autofree gchar *shape_name = g_strconcat(name, GST_SYSIDENT_SHAPE_SUFFIX, NULL);
  gst_structure_set(fields, name, G_TYPE_BYTES, bytes, NULL);
  gst_sysident_set_indices(fields, shape_name, shape, rank);
}

const gdouble *gst_sysident_peek_packed(const GstStructure *fields, const gchar *name, guint most,
                                        guint *rank, guint *shape) {
  if (!gst_structure_has_field_typed(fields, name, G_TYPE_BYTES))
    return NULL;
  g_autofree gchar *shape_name = g_strconcat(name, GST_SYSIDENT_SHAPE_SUFFIX, NULL);
  g_autofree guint *lengths = NULL;
  if (!gst_sysident_get_indices(fields, shape_name, &lengths, rank) || *rank == 0 || *rank > most)
    return NULL;
  memcpy(shape, lengths, *rank * sizeof *shape);
  GBytes *bytes = g_value_get_boxed(gst_structure_get_value(fields, name));
  return bytes && g_bytes_get_size(bytes) == packed_size(*rank, shape)
             ? g_bytes_get_data(bytes, NULL)
             : NULL;
}

static guint array_size(const GValue *value) {
  return value && GST_VALUE_HOLDS_ARRAY(value) ? gst_value_array_get_size(value) : 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): one level for each axis */
static gboolean flatten(const GValue *value, guint rank, const guint *shape, GArray *numbers) {
  if (rank == 0) {
    gdouble number = 0;
    const gboolean is_number = gst_sysident_value_get_number(value, &number);
    g_array_append_val(numbers, number);
    return is_number;
  }
  if (array_size(value) != shape[0])
    return FALSE;
  for (guint i = 0; i < shape[0]; i++)
    if (!flatten(gst_value_array_get_value(value, i), rank - 1, shape + 1, numbers))
      return FALSE;
  return TRUE;
}

gdouble *gst_sysident_get_array(const GstStructure *fields, const gchar *name, guint rank,
                                guint *shape) {
  guint packed_rank = 0;
  const gdouble *packed = gst_sysident_peek_packed(fields, name, rank, &packed_rank, shape);
  if (packed && packed_rank == rank)
    return g_memdup2(packed, packed_size(rank, shape));

  const GValue *array = gst_structure_get_value(fields, name);
  const GValue *first = array;
  for (guint axis = 0; axis < rank; axis++) {
    shape[axis] = array_size(first);
    if (shape[axis] == 0)
      return NULL;
    first = gst_value_array_get_value(first, 0);
  }
  GArray *numbers = g_array_new(FALSE, FALSE, sizeof(gdouble));
  const gboolean regular = flatten(array, rank, shape, numbers);
  return (gpointer)g_array_free(numbers, !regular);
}

static gboolean value_get_index(const GValue *value, guint *index) {
  gdouble number = 0;
  if (!value || !gst_sysident_value_get_number(value, &number) ||
      !(number >= 0 && number <= G_MAXINT))
    return FALSE;
  *index = (guint)number;
  return *index == number;
}

gboolean gst_sysident_get_index(const GstStructure *fields, const gchar *name, guint *index) {
  return value_get_index(gst_structure_get_value(fields, name), index);
}

gboolean gst_sysident_get_indices(const GstStructure *fields, const gchar *name, guint **indices,
                                  guint *count) {
  const GValue *array = gst_structure_get_value(fields, name);
  *count = array_size(array);
  *indices = g_new0(guint, *count);
  for (guint i = 0; i < *count; i++)
    if (!value_get_index(gst_value_array_get_value(array, i), *indices + i))
      return FALSE;
  return array && GST_VALUE_HOLDS_ARRAY(array);
}

void gst_sysident_set_strings(GstStructure *fields, const gchar *name,
                              const gchar *const *strings) {
  GValue array = G_VALUE_INIT;
  g_value_init(&array, GST_TYPE_ARRAY);
  for (; *strings; strings++) {
    GValue item = G_VALUE_INIT;
    g_value_take_string(g_value_init(&item, G_TYPE_STRING), g_utf8_make_valid(*strings, -1));
    gst_value_array_append_and_take_value(&array, &item);
  }
  gst_structure_take_value(fields, name, &array);
}

gchar **gst_sysident_get_strings(const GstStructure *fields, const gchar *name, guint count) {
  const GValue *array = gst_structure_get_value(fields, name);
  if (count == 0 || array_size(array) != count)
    return NULL;
  gchar **strings = g_new0(gchar *, count + 1);
  for (guint i = 0; strings && i < count; i++) {
    const GValue *item = gst_value_array_get_value(array, i);
    strings[i] = G_VALUE_HOLDS_STRING(item) ? g_value_dup_string(item) : NULL;
    if (!strings[i])
      g_strfreev(g_steal_pointer(&strings));
  }
  return strings;
}

gboolean gst_sysident_get_flag(const GstStructure *structure, const gchar *name, guint index) {
  const GValue *list = gst_structure_get_value(structure, name);
  if (!list || !GST_VALUE_HOLDS_ARRAY(list) || index >= gst_value_array_get_size(list))
    return FALSE;
  const GValue *item = gst_value_array_get_value(list, index);
  return G_VALUE_HOLDS_BOOLEAN(item) && g_value_get_boolean(item);
}
