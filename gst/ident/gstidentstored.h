/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* model-location: reading a model from an identlog file, and checking it against a stream. */
#pragma once

#include "gstsysidentmodel.h"

/* The model in the file's last whole report. `element` posts a warning if one was cut off. */
GstSysidentModel *gst_ident_stored_load(GstElement *element, const gchar *location, GError **error);

/* Warns if a model with lags is run at another rate than it was fitted at. */
void gst_ident_stored_check_rate(GstElement *element, const GstSysidentModel *stored, guint rate);

/* Fails if a channel that the model knows by name is elsewhere than `layout` takes it from. */
gboolean gst_ident_stored_check_names(const GstSysidentModel *stored, const sysident_layout *layout,
                                      const gchar *const *names, GError **error);
