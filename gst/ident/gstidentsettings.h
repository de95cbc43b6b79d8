/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* From the properties that the user has set (gstidentproperties.h) to the library's settings. */
#pragma once

#include "gstsysidentmodel.h"

/* The library's settings and the arrays that they point to. Start it zeroed. */
typedef struct {
  sysident_settings core;
  GSList *arrays;
} GstIdentSettings;

/* Settings for a stream of `channels`. They point into `stored`, which may be NULL. Clear them
 * after a failure too. */
gboolean gst_ident_settings_fill(GstIdentSettings *settings, const GstStructure *given,
                                 const GstSysidentModel *stored, gboolean switching, guint channels,
                                 GError **error);
void gst_ident_settings_clear(GstIdentSettings *settings);

/* The channels that would come out, or 0 if the layout is refused. */
guint gst_ident_settings_width(const GstIdentSettings *settings);

/* The part that may change while playing. */
sysident_tuning gst_ident_settings_tuning(const GstStructure *given, guint rate);
