/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How a fitted model does on a log. */
#pragma once

#include "figure.h"
#include "gstsysidentmodel.h"
#include "log.h"

typedef struct {
  const Log *log;
  double *simulated;        /* [row][target] */
  sysident_score *free_run; /* [target] */
  sysident_score *one_step;
} Scores;

/* Runs the model from the log's inputs, whose short holes are filled. Free with g_free(). */
double *simulate_log(const GstSysidentModel *model, const Log *log);

/* The same one row ahead, from the measured outputs too. */
double *predict_log(const GstSysidentModel *model, const Log *log);

/* The log must outlast the scores. */
Scores *scores_new(const GstSysidentModel *model, const Log *log);
void scores_free(Scores *scores);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scores, scores_free)

/* Sets two fields, each [target]: the fit of the free run, and the RMS error one step ahead. */
void scores_report(const Scores *scores, GstStructure *report, const char *fit, const char *rms);

void scores_say(const Scores *scores, const GstSysidentModel *model);

/* A panel for each output, measured and simulated. */
void scores_draw(const Scores *scores, Figure *figure);

/* Over the log's time. */
Figure *figure_for_log(const Log *log);

/* Adds a curve of one of the log's channels, or of values[row][stride]. */
Curve curve_of_rows(const Log *log, const double *values, gsize stride, const char *label,
                    Colour colour);
void draw_channel(Figure *figure, const Log *log, guint channel, const char *label, Colour colour);
void draw_rows(Figure *figure, const Log *log, const double *values, gsize stride,
               const char *label, Colour colour);

/* Its name, or "ch0". Free with g_free(). */
char *log_channel_name(const Log *log, guint channel);
