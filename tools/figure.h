/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The pictures of --plot, drawn with identscope's code. */
#pragma once

#include "files.h"
#include "scope/plot.h"
#include "scope/scene.h"

/* Adds a report to identscope's picture, and saves that picture. */
void scene_take(Scene *scene, const GstStructure *report);
void scene_save(const Scene *scene, const Output *output);

/* Panels one above another, each with its own scale, over one axis of time. */
typedef struct Figure Figure;

/* Values that lie `stride` apart, against rising times. A NaN in either leaves a gap. */
typedef struct {
  const double *times, *values;
  gsize count, stride;
  const double *errors; /* standard errors, with the same stride; may be NULL */
  const char *label;    /* may be NULL */
  Colour colour;
  gboolean unsettled; /* its wild first values may run off the scale */
  gboolean measured;  /* and so may its outliers */
} Curve;

Figure *figure_new(const char *time_label);
/* Its curves give the log10 of their places on the axis. */
Figure *figure_new_logarithmic(const char *label);
void figure_free(Figure *figure);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Figure, figure_free)

/* Curves go to the latest panel. Both copy what they are given. */
void figure_add_panel(Figure *figure, const char *title);
void figure_add_curve(Figure *figure, Curve curve);

/* Moves another figure's panels below this one's. They keep their own axis of time. */
void figure_append(Figure *figure, Figure *other);

void figure_save(const Figure *figure, const Output *output);
