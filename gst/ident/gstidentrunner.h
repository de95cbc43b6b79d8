/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs the library's identifier on raw samples, through changes of caps. */
#pragma once

#include "gstsysidentsamples.h"

#include <sysident.h>

/* Start it zeroed. */
typedef struct {
  sysident *core; /* NULL until the first caps */
  GstSysidentStream stream;
  guint width; /* output channels */
  sysident_output output;
  gboolean switching;
  gboolean marks_missing;  /* with NaN */
  gboolean learnt;         /* one of the identifiers that other caps had could learn */
  gsize report_values;     /* about the most numbers that one report holds */
  sysident_counts retired; /* of the identifiers that other caps had */

  guint chunk;       /* frames that fit in each array below */
  gdouble *frames;   /* [chunk][stream.channels] */
  gdouble *restride; /* [chunk][the core's channels] */
  gdouble *results;  /* [chunk][width] */
  gdouble *levels;   /* [2][targets]: of the residual, then of the output */
  guint *scored;     /* [targets]: the frames behind them */
} GstIdentRunner;

/* Keeps the model if the settings pick the same channels as before. After a failure the runner can
 * only be cleared. */
gboolean gst_ident_runner_configure(GstIdentRunner *runner, const sysident_settings *settings,
                                    const GstSysidentStream *stream, GError **error);
void gst_ident_runner_clear(GstIdentRunner *runner);

/* Turns `count` frames into as many output frames. `in` is NULL for frames that are missing. */
void gst_ident_runner_process(GstIdentRunner *runner, const guint8 *in, guint8 *out, gsize count);

/* Takes the levels since the previous call, for the reports until the next. */
void gst_ident_runner_take_levels(GstIdentRunner *runner);

/* Fails if the frames so far held nothing to learn from. */
gboolean gst_ident_runner_check(GstIdentRunner *runner, GError **error);

/* Whether the model is small enough for its last report to carry the covariance and the state. */
gboolean gst_ident_runner_can_resume(const GstIdentRunner *runner);

/* Adds the model, the levels, the counts and the layout. */
void gst_ident_runner_describe(GstIdentRunner *runner, GstStructure *report,
                               const gchar *const *names, gboolean last);

/* Names for the output channels, given those of the input. Free them with g_strfreev(). */
gchar **gst_ident_runner_output_names(const GstIdentRunner *runner, const gchar *const *names);

/* Whether the reports before the last hold a model that is some frames old. */
gboolean gst_ident_runner_lags(const GstIdentRunner *runner);

/* Frames between reports, given the property. */
guint64 gst_ident_runner_report_interval(const GstIdentRunner *runner, guint report_every);

/* The stream's channels, and any outputs that a simulation adds to them. */
guint gst_ident_runner_channels(const GstIdentRunner *runner);
