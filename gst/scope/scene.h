/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* All that a picture shows: the latest report, and the course of those before it. */
#pragma once

#include "gstsysidentmodel.h"
#include "history.h"

/* The series in Scene.levels. For an identifier they repeat for each target. */
enum {
  LEVEL_RESIDUAL,
  LEVEL_OUTPUT,
  LEVELS_PER_TARGET,
};
enum {
  ECHO_ERLE,
  ECHO_DELAY,
  ECHO_DRIFT,
};

typedef struct {
  GstStructure *report;
  GstSysidentModel *model; /* NULL for an echo canceller */
  double *sizes;           /* of a complex model's coefficients; otherwise NULL */
  guint rate;
  guint64 offset;
  double seconds; /* of stream consumed */

  History *levels;
  History *coefficients; /* in the model's order, as far as they are followed */
  History *modes;        /* share of reports that named an outlier, mode 0, mode 1, ... */
} Scene;

/* It starts zeroed. A report on another kind of model than the last starts the course anew.
 * FALSE, with the scene untouched, if the report cannot be read. */
gboolean scene_add(Scene *scene, const GstStructure *report, guint rate, GError **error);
void scene_clear(Scene *scene);

/* The coefficients as they are drawn: complex ones by their magnitudes. */
const double *scene_coefficients(const Scene *scene);

/* False for an index that is free, or whose mode has not been seen yet. */
gboolean scene_mode_is_live(const Scene *scene, guint mode);

/* A stream of one frame a second is taken for a table with no clock, and measured in frames. */
gboolean scene_has_clock(const Scene *scene);
