/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Vectors and matrices of numbers in a GstStructure. An array is nested GstValueArrays, or it is
 * packed: a GBytes of native doubles, with its lengths in the field "NAME-shape". */
#pragma once

#include <gst/gst.h>

#define GST_SYSIDENT_SHAPE_SUFFIX "-shape"

/* Reads any of the number types that a launch line, a binding or JSON may give. */
gboolean gst_sysident_value_get_number(const GValue *value, gdouble *number);

/* Appends a number to a GstValueArray. */
void gst_sysident_value_append_double(GValue *array, gdouble number);
void gst_sysident_value_append_int(GValue *array, gint number);

/* The number in a field, or `fallback` if there is none. */
gdouble gst_sysident_get_number(const GstStructure *fields, const gchar *name, gdouble fallback);

/* Sets a field to the row-major array values[shape[0]]...[shape[rank - 1]]. */
void gst_sysident_set_array(GstStructure *fields, const gchar *name, const gdouble *values,
                            guint rank, const guint *shape);

/* The same, packed. */
void gst_sysident_set_packed(GstStructure *fields, const gchar *name, const gdouble *values,
                             guint rank, const guint *shape);

/* The values of a packed array of any rank up to `most`, which belong to `fields`. Fills *rank and
 * shape[*rank]. NULL if the field is anything else. */
const gdouble *gst_sysident_peek_packed(const GstStructure *fields, const gchar *name, guint most,
                                        guint *rank, guint *shape);

/* Reads either form, and fills shape[rank]. Free the result with g_free(). NULL if the field is
 * missing, empty, ragged, of another rank or holds anything but numbers. */
gdouble *gst_sysident_get_array(const GstStructure *fields, const gchar *name, guint rank,
                                guint *shape);

/* A whole number from 0 to G_MAXINT, or a list of them. Free *indices with g_free(), after a
 * failure too. */
gboolean gst_sysident_get_index(const GstStructure *fields, const gchar *name, guint *index);
gboolean gst_sysident_get_indices(const GstStructure *fields, const gchar *name, guint **indices,
                                  guint *count);

void gst_sysident_set_indices(GstStructure *fields, const gchar *name, const guint *indices,
                              guint count);

/* Sets a field to an array of the NULL-terminated strings. */
void gst_sysident_set_strings(GstStructure *fields, const gchar *name, const gchar *const *strings);

/* The reverse; free with g_strfreev(). NULL unless the field holds exactly `count` strings. */
gchar **gst_sysident_get_strings(const GstStructure *fields, const gchar *name, guint count);

/* An item of a flat list of booleans; FALSE if there is none. */
gboolean gst_sysident_get_flag(const GstStructure *structure, const gchar *name, guint index);
