/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The rows of coefficients that a panel draws as curves. */
#pragma once

#include "panels.h"

/* More could not be told apart. */
#define MAX_CURVES 8
#define HALF_TURN 180.0

typedef struct {
  char *label;
  Colour colour;
  const double *values;
  const double *std_errors; /* or NULL */
  gsize first, feedback;    /* in the model: these terms, and those in its own past output */
} Curve;

typedef struct {
  Curve curve[MAX_CURVES];
  guint count;
  guint offered; /* including those that there was no room for */
  guint length;
  guint first_lag;
  guint feedback_length;
  double *storage;
} Curves;

/* One curve for each mode and target: its whole row of coefficients, or one for each input. */
Curves model_curves(const Scene *scene, gboolean by_input);

/* The impulse responses of a model or of an echo canceller. */
Curves response_curves(const Scene *scene);

void curves_clear(Curves *curves);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Curves, curves_clear)

/* The index of the largest value. */
guint curve_peak(const Curve *curve, guint length);

/* Leaves a gap where a phase wraps round, which is no slope. */
void break_at_wraps(double *degrees, gsize count);

/* Draws the frame and the legend. */
Plot begin_curves(cairo_t *cr, Box box, const char *title, const Curves *curves, Axis x, Axis y);

/* Free with g_free(). */
double *evenly_spaced(guint count, double first, double step);
