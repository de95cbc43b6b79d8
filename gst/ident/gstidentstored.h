/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* model-location: reading a model from an identlog file, and checking it against a stream. */
#pragma once

#include "gstsysidentmodel.h"

/* Takes a model out of a report, or fails with a reason that reads well after "and". */
typedef gpointer (*GstIdentStoredParser)(const GstStructure *report, GError **error);

/* What `parse` makes of the file's last whole report. `element` posts a warning if one was cut off.
 * `writers` names the elements whose reports will do. */
gpointer gst_ident_stored_read(GstElement *element, const gchar *location,
                               GstIdentStoredParser parse, const gchar *writers, GError **error);

/* The same for the model of an identifier. */
GstSysidentModel *gst_ident_stored_load(GstElement *element, const gchar *location, GError **error);

/* Warns if a model with lags is run at another rate than it was fitted at. */
void gst_ident_stored_check_rate(GstElement *element, const GstSysidentModel *stored, guint rate);

/* Fails if a channel that the model knows by name is elsewhere than `layout` takes it from. */
gboolean gst_ident_stored_check_names(const GstSysidentModel *stored, const sysident_layout *layout,
                                      const gchar *const *names, GError **error);
