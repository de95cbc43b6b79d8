/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A titled pair of labelled axes, and marks on them. */
#pragma once

#include "canvas.h"

#include <math.h>

typedef struct {
  double low, high;
} Range;

#define EMPTY_RANGE ((Range){INFINITY, -INFINITY})

/* Widens the range to hold a value, unless that is not finite. */
void range_include(Range *range, double value);
void range_include_all(Range *range, const double *values, gsize count);

typedef struct {
  const char *label;
  Range range;
  gboolean padded;      /* leave some room beyond the range */
  gboolean logarithmic; /* for the x axis only: its range and its values are powers of ten */
  double least_span;    /* keeps a steady value from being magnified into noise */
  double finest_step;   /* 1 for counts; 0 if any step between ticks will do */
  const GPtrArray
      *names; /* of char *, for the y axis only: rows from the top, in place of a range */
} Axis;

typedef struct {
  cairo_t *cr;
  Box area; /* inside the axes */
  Range x, y;
  Box legend; /* the room left in it */
} Plot;

/* Draws the frame. With names on the y axis, row r lies at y = r. */
Plot plot_begin(cairo_t *cr, Box box, const char *title, Axis x, Axis y);

/* The height that plot_begin() leaves between the axes. */
double plot_inner_height(Box box);

/* The position of a value, held within the axes. */
double plot_x(const Plot *plot, double value);
double plot_y(const Plot *plot, double value);

/* Adds an entry to the legend. FALSE if there is no room for it. */
gboolean plot_legend(Plot *plot, Colour colour, const char *label);

/* Joins the points, in rising order of x, and leaves a gap where y is not finite. */
void plot_curve(const Plot *plot, const double *x, const double *y, gsize count, Colour colour);

/* Shades y ± spread. */
void plot_band(const Plot *plot, const double *x, const double *y, const double *spread,
               gsize count, Colour colour);

/* A dot on a bar from (x - x_spread, y - y_spread) to (x + x_spread, y + y_spread). */
void plot_estimate(const Plot *plot, double x, double y, double x_spread, double y_spread,
                   Colour colour);
