/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The model and its layout in a report of rlsident, jmlsident or identtestsrc. Their fields are
 * those of the library's tables (sysident-fields.h). */
#pragma once

#include <gst/gst.h>
#include <sysident.h>

/* A model read back from a report. It owns all its arrays, and holds no arrays of booleans. */
typedef struct {
  sysident_layout layout; /* with its channel lists filled in */
  sysident_model model;   /* an array that the report lacks is NULL, but never the coefficients */
  gboolean switching;
  guint rate;     /* 0 if the report has none */
  gdouble period; /* seconds between frames, from sample-period; 0 if the report has none */
  gboolean timed; /* that came from a clock, and not from counting rows */
  gchar **names;  /* [layout.channels], or NULL */
} GstSysidentModel;

/* `names` may be NULL. A switching model has one more axis, and the fields of its chain. */
void gst_sysident_report_set_layout(GstStructure *report, const sysident_layout *layout,
                                    const gchar *const *names);
void gst_sysident_report_set_model(GstStructure *report, const sysident_model *model,
                                   gboolean switching);

/* NULL, with an error that names the field, unless the report holds a whole, finite model that
 * fits its layout. */
GstSysidentModel *gst_sysident_model_from_report(const GstStructure *report, GError **error);
void gst_sysident_model_free(GstSysidentModel *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstSysidentModel, gst_sysident_model_free)

/* "voltage", or "ch0" for a channel with no name. `names` may be NULL. Free with g_free(). */
gchar *gst_sysident_channel_name(const gchar *const *names, guint channel);

/* The same for an entry of a channel list, which may be an I/Q pair: "(i, q)" or "iq0". */
gchar *gst_sysident_signal_name(const sysident_layout *layout, const gchar *const *names,
                                guint signal);

/* "voltage[t-3]", "ch1[t]" or "constant". Free with g_free(). */
gchar *gst_sysident_model_regressor_name(const GstSysidentModel *model, guint index);
gchar *gst_sysident_model_target_name(const GstSysidentModel *model, guint index);
