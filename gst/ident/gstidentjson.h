/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reports as JSON objects, with the same names and shapes. */
#pragma once

#include <gst/gst.h>

/* Appends the report and a newline. An unknown time, or a number that is not finite, is null.
 * Packed arrays are nested like the others, and other bytes are in base64. */
void gst_ident_json_append(GString *text, const GstStructure *report);

/* The reverse, with every number as a double. NULL if the text is not a
 * JSON object. */
GstStructure *gst_ident_json_parse(const gchar *text, GError **error);
