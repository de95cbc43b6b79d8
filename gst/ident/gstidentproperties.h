/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The properties of rlsident and jmlsident.
 *
 * Those that the user has set are kept by name in a GstStructure. So the others take the library's
 * defaults, a clash with a stored model can be told from a default, and a copy freezes them all. */
#pragma once

#include <gst/gst.h>

#define GST_IDENT_PARAM (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS)
#define GST_IDENT_PARAM_READY (GST_IDENT_PARAM | GST_PARAM_MUTABLE_READY)
#define GST_IDENT_PARAM_PLAYING (GST_IDENT_PARAM | GST_PARAM_MUTABLE_PLAYING)

/* Installs a NULL-terminated list on a subclass of GstIdentBase, which then stores them. */
void gst_ident_install_properties(GObjectClass *klass, GParamSpec *const *specs);

/* Installs those that both elements have. */
void gst_ident_install_shared_properties(GObjectClass *klass);

/* Registers an enum type on the first call; `type` is the caller's static, zeroed at first. */
GType gst_ident_enum_type(gsize *type, const gchar *name, const GEnumValue *values);

/* The output property, for an enum that starts with these values. */
GParamSpec *gst_ident_output_spec(GType type);
#define GST_IDENT_OUTPUT_VALUES                                                                    \
  {SYSIDENT_OUTPUT_RESIDUAL, "The a priori residual, y - H x", "residual"}, {                      \
    SYSIDENT_OUTPUT_PREDICTION, "The a priori prediction, H x", "prediction"                       \
  }
