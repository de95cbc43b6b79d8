/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "figure.h"

#include "console.h"
#include "scope/panels.h"
#include "scope/picture.h"

#include <stdlib.h>

#define MARGIN 12.0
#define LEAST_PANEL_HEIGHT 150.0
#define MOST_PANELS 24
/* The first values of an estimate that are left out of its scale. */
#define UNSETTLED_SHARE 0.1
/* Hampel's test: among so many values, an outlier lies this many median deviations from the median.
 * That is over five deviations of normal noise. */
#define NEIGHBOURS 15
#define OUTLIER_DEVIATIONS 8.0
/* An outlier is still shown if it widens the scale by no more than this share. */
#define OUTLIER_ROOM 0.5

typedef struct {
  double *times, *values, *spreads; /* the last may be NULL */
  gsize count;
  char *label;
  Colour colour;
  gboolean measured;
} Line;

typedef struct {
  char *title;
  Range range; /* without outliers */
  GArray *lines;
  char *time_label; /* NULL if it shares the figure's axis */
  Range times;
  gboolean logarithmic;
} Chart;

struct Figure {
  char *time_label;
  Range times;
  GArray *charts;
  gboolean logarithmic;
};

static void save_surface(cairo_surface_t *surface, const Output *output) {
  const cairo_status_t status = cairo_surface_write_to_png(surface, output->scratch);
  if (status != CAIRO_STATUS_SUCCESS)
    fail("Cannot write \"%s\": %s.", output->name, cairo_status_to_string(status));
  cairo_surface_destroy(surface);
}

void scene_take(Scene *scene, const GstStructure *report) {
  g_autoptr(GError) error = NULL;
  if (!scene_add(scene, report, 1, &error))
    fail("A report cannot be drawn: %s.", error->message);
}

void scene_save(const Scene *scene, const Output *output) {
  cairo_surface_t *surface =
      cairo_image_surface_create(CAIRO_FORMAT_RGB24, PICTURE_DEFAULT_WIDTH, PICTURE_DEFAULT_HEIGHT);
  picture_draw(surface, scene);
  save_surface(surface, output);
}

static void clear_line(gpointer data) {
  Line *line = data;
  g_free(line->times);
  g_free(line->values);
  g_free(line->spreads);
  g_free(line->label);
}

static void clear_chart(gpointer data) {
  Chart *chart = data;
  g_free(chart->title);
  g_free(chart->time_label);
  g_array_unref(chart->lines);
}

Figure *figure_new(const char *time_label) {
  Figure *figure = g_new(Figure, 1);
  *figure =
      (Figure){g_strdup(time_label), EMPTY_RANGE, g_array_new(FALSE, FALSE, sizeof(Chart)), FALSE};
  g_array_set_clear_func(figure->charts, clear_chart);
  return figure;
}

Figure *figure_new_logarithmic(const char *label) {
  Figure *figure = figure_new(label);
  figure->logarithmic = TRUE;
  return figure;
}

void figure_free(Figure *figure) {
  g_free(figure->time_label);
  g_array_unref(figure->charts);
  g_free(figure);
}

void figure_add_panel(Figure *figure, const char *title) {
  const Chart chart = {.title = g_utf8_make_valid(title, -1),
                       .range = EMPTY_RANGE,
                       .lines = g_array_new(FALSE, FALSE, sizeof(Line))};
  g_array_set_clear_func(chart.lines, clear_line);
  g_array_append_val(figure->charts, chart);
}

static int compare(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_distance(const double *values, gsize count, double from, gboolean signs) {
  double distances[2 * NEIGHBOURS];
  for (gsize i = 0; i < count; i++)
    distances[i] = signs ? values[i] - from : fabs(values[i] - from);
  qsort(distances, count, sizeof(double), compare);
  return distances[count / 2];
}

static void include_inliers(Range *range, const Line *line) {
  g_autofree double *known = g_new(double, line->count);
  gsize left = 0;
  for (gsize i = 0; i < line->count; i++)
    if (isfinite(line->values[i]))
      known[left++] = line->values[i];
  for (const double *group = known; left > 0;) {
    const gsize count = left < (gsize)2 * NEIGHBOURS ? left : NEIGHBOURS;
    const double median = median_distance(group, count, 0, TRUE);
    const double limit = OUTLIER_DEVIATIONS * median_distance(group, count, median, FALSE);
    for (const double *end = group + count; group < end; group++, left--)
      if (count < NEIGHBOURS || fabs(*group - median) <= limit)
        range_include(range, *group);
  }
}

/* Where all else is constant, the outliers are what there is to see. */
static Range scale_of(const Chart *chart) {
  Range range = chart->range;
  const double room = range.high > range.low ? OUTLIER_ROOM * (range.high - range.low) : INFINITY;
  for (guint i = 0; i < chart->lines->len; i++) {
    const Line *line = &g_array_index(chart->lines, Line, i);
    for (gsize k = 0; k < line->count && line->measured; k++)
      if (line->values[k] > chart->range.low - room && line->values[k] < chart->range.high + room)
        range_include(&range, line->values[k]);
  }
  return range;
}

void figure_add_curve(Figure *figure, Curve curve) {
  Chart *chart = &g_array_index(figure->charts, Chart, figure->charts->len - 1);
  if (curve.count == 0 || figure->charts->len > MOST_PANELS)
    return;
  const Line line = {g_new(double, curve.count),
                     g_new(double, curve.count),
                     curve.errors ? g_new(double, curve.count) : NULL,
                     curve.count,
                     g_strdup(curve.label),
                     curve.colour,
                     curve.measured};
  const gsize settled = curve.unsettled ? (gsize)(UNSETTLED_SHARE * (double)curve.count) : 0;
  for (gsize i = 0; i < curve.count; i++) {
    const gboolean timed = isfinite(curve.times[i]);
    line.times[i] = timed || i == 0 ? curve.times[i] : line.times[i - 1];
    line.values[i] = timed ? curve.values[i * curve.stride] : NAN;
    const double spread = curve.errors ? INTERVAL_95 * curve.errors[i * curve.stride] : 0;
    if (line.spreads)
      line.spreads[i] = spread;
    range_include(&figure->times, line.times[i]);
    if (i >= settled && !curve.measured) {
      range_include(&chart->range, line.values[i] - spread);
      range_include(&chart->range, line.values[i] + spread);
    }
  }
  if (curve.measured)
    include_inliers(&chart->range, &line);
  g_array_append_val(chart->lines, line);
}

void figure_append(Figure *figure, Figure *other) {
  gsize count = 0;
  g_autofree Chart *charts = g_array_steal(other->charts, &count);
  for (gsize i = 0; i < count; i++) {
    charts[i].time_label = g_strdup(other->time_label);
    charts[i].times = other->times;
    charts[i].logarithmic = other->logarithmic;
  }
  g_array_append_vals(figure->charts, charts, count);
}

static void draw_chart(cairo_t *cr, Box box, const Figure *figure, const Chart *chart) {
  const Axis time = chart->time_label ? (Axis){.label = chart->time_label,
                                               .range = chart->times,
                                               .logarithmic = chart->logarithmic}
                                      : (Axis){.label = figure->time_label,
                                               .range = figure->times,
                                               .logarithmic = figure->logarithmic};
  Plot plot = plot_begin(cr, box, chart->title, time,
                         (Axis){.label = "", .range = scale_of(chart), .padded = TRUE});
  for (guint i = 0; i < chart->lines->len; i++) {
    const Line *line = &g_array_index(chart->lines, Line, i);
    if (line->spreads)
      plot_band(&plot, line->times, line->values, line->spreads, line->count, line->colour);
    plot_curve(&plot, line->times, line->values, line->count, line->colour);
    if (line->label)
      plot_legend(&plot, line->colour, line->label);
  }
}

void figure_save(const Figure *figure, const Output *output) {
  const guint count = MIN(figure->charts->len, MOST_PANELS);
  if (count < figure->charts->len)
    note("The picture has room for the first %u of its %u panels.", count, figure->charts->len);
  const double height = fmax(LEAST_PANEL_HEIGHT, (PICTURE_DEFAULT_HEIGHT - MARGIN) / count);
  cairo_surface_t *surface = cairo_image_surface_create(CAIRO_FORMAT_RGB24, PICTURE_DEFAULT_WIDTH,
                                                        (int)(count * height + MARGIN));
  cairo_t *cr = cairo_create(surface);
  canvas_set_colour(cr, COLOUR_PAPER, 1);
  cairo_paint(cr);
  for (guint i = 0; i < count; i++) {
    const Box box = {MARGIN, MARGIN / 2 + i * height, PICTURE_DEFAULT_WIDTH - 2 * MARGIN, height};
    draw_chart(cr, box, figure, &g_array_index(figure->charts, Chart, i));
  }
  cairo_destroy(cr);
  save_surface(surface, output);
}
