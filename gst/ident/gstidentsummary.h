/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* identlog's readable account of a stream's reports. */
#pragma once

#include <gst/gst.h>

/* Sums of squares over a stretch of the stream. */
typedef struct {
  guint64 frames;
  gdouble *scored; /* [target]: how many of them had a residual */
  gdouble *residual;
  gdouble *output;
} GstIdentEnergy;

enum {
  GST_IDENT_WHOLE, /* the stream after its first report */
  GST_IDENT_LATE,  /* its last half or somewhat more, when the estimator has settled */
  GST_IDENT_LATEST,
  GST_IDENT_STRETCHES,
};

/* Start it zeroed. */
typedef struct {
  GstStructure *last;
  guint64 reports;
  guint targets;
  GstIdentEnergy energy[GST_IDENT_STRETCHES];
} GstIdentSummary;

void gst_ident_summary_add(GstIdentSummary *summary, const GstStructure *report);
void gst_ident_summary_clear(GstIdentSummary *summary);

/* These need a report to have been added. One line on the latest, or the whole account. */
void gst_ident_summary_append_progress(const GstIdentSummary *summary, GString *text);
void gst_ident_summary_append(const GstIdentSummary *summary, GString *text);
