/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The course of levels, coefficients, modes and echo figures over the whole run. */
#include "panels.h"

#define COURSES_SHOWN 6
#define MIN_LEVEL_SPAN_DB 10.0
/* Silence is cut off this far below the loudest level. */
#define LEVEL_RANGE_DB 120.0
#define MIN_DELAY_SPAN_MS 2.0
#define MIN_DRIFT_SPAN_PPM 10.0
#define LANE_HEIGHT 0.8

typedef struct {
  Axis axis;
  guint rows;
  double end[HISTORY_ROWS]; /* of each row, in the axis's unit */
} Timeline;

static Timeline timeline_of(const Scene *scene) {
  static const struct {
    double from, seconds;
    const char *label;
  } units[] = {{0, 1, "time (s)"}, {600, 60, "time (min)"}, {5 * 3600, 3600, "time (h)"}};
  gsize unit = 0;
  while (scene_has_clock(scene) && unit + 1 < G_N_ELEMENTS(units) &&
         scene->seconds >= units[unit + 1].from)
    unit++;

  Timeline timeline = {.axis = {.label = scene_has_clock(scene) ? units[unit].label : "frame",
                                .range = {0, scene->seconds / units[unit].seconds}},
                       .rows = scene->levels->rows};
  for (guint row = 0; row < timeline.rows; row++)
    timeline.end[row] = scene->levels->time[row] / units[unit].seconds;
  return timeline;
}

static char *level_label(const Scene *scene, guint series) {
  gboolean residual = series % LEVELS_PER_TARGET == LEVEL_RESIDUAL;
  if (scene->model->model.targets == 1)
    return g_strdup(residual ? "residual" : "measured");
  if (!residual)
    return series < LEVELS_PER_TARGET ? g_strdup("measured") : NULL;
  g_autofree char *target =
      gst_sysident_model_target_name(scene->model, series / LEVELS_PER_TARGET);
  return g_strdup_printf("residual of %s", target);
}

void panel_levels(cairo_t *cr, Box box, const Scene *scene) {
  Timeline timeline = timeline_of(scene);
  guint count = scene->levels->series->len, rows = timeline.rows;
  g_autofree double *levels = g_new(double, (gsize)count *rows);
  for (guint i = 0; i < count * rows; i++)
    levels[i] = 20 * log10(history_series(scene->levels, i / rows)[i % rows]);
  Range range = EMPTY_RANGE;
  range_include_all(&range, levels, (gsize)count * rows);
  range.low = fmax(range.low, range.high - LEVEL_RANGE_DB);

  Plot plot = plot_begin(
      cr, box, "Residual level", timeline.axis,
      (Axis){.label = "RMS (dB)", .range = range, .least_span = MIN_LEVEL_SPAN_DB, .padded = TRUE});
  const guint back_to_front[] = {LEVEL_OUTPUT, LEVEL_RESIDUAL};
  for (guint layer = 0; layer < LEVELS_PER_TARGET; layer++) {
    for (guint series = back_to_front[layer]; series < count; series += LEVELS_PER_TARGET) {
      Colour colour = layer == 0 ? COLOUR_RULE : canvas_palette(series / LEVELS_PER_TARGET);
      plot_curve(&plot, timeline.end, levels + (gsize)series * rows, rows, colour);
      g_autofree char *label = level_label(scene, series);
      if (label)
        plot_legend(&plot, colour, label);
    }
  }
}

/* Fills `largest`, in falling order, with the followed coefficients of live modes. */
static guint find_largest(const Scene *scene, guint largest[COURSES_SHOWN]) {
  const sysident_model *model = &scene->model->model;
  const double *values = scene_coefficients(scene);
  guint per_mode = model->targets * model->regressors, found = 0;
  for (guint i = 0; i < MIN(model->modes * per_mode, scene->coefficients->series->len); i++) {
    if (!scene_mode_is_live(scene, i / per_mode))
      continue;
    guint place = found < COURSES_SHOWN ? found++ : COURSES_SHOWN;
    for (; place > 0 && fabs(values[i]) > fabs(values[largest[place - 1]]); place--)
      if (place < COURSES_SHOWN)
        largest[place] = largest[place - 1];
    if (place < COURSES_SHOWN)
      largest[place] = i;
  }
  return found;
}

void panel_coefficient_course(cairo_t *cr, Box box, const Scene *scene) {
  const sysident_model *model = &scene->model->model;
  Timeline timeline = timeline_of(scene);
  guint shown[COURSES_SHOWN], count = find_largest(scene, shown);
  Range range = {0, 0};
  for (guint i = 0; i < count; i++)
    range_include_all(&range, history_series(scene->coefficients, shown[i]), timeline.rows);

  guint per_mode = model->targets * model->regressors;
  Plot plot = plot_begin(
      cr, box, count < model->modes * per_mode ? "Largest coefficients" : "Coefficients over time",
      timeline.axis,
      (Axis){.label = scene->sizes ? "magnitude" : "coefficient", .range = range, .padded = TRUE});
  add_mode_legend(&plot, scene);
  for (guint i = 0; i < count; i++) {
    Colour colour = canvas_palette(scene->model->switching ? shown[i] / per_mode : i);
    g_autofree char *name = coefficient_name(scene->model, shown[i] % per_mode);
    if (scene->model->switching || plot_legend(&plot, colour, name))
      plot_curve(&plot, timeline.end, history_series(scene->coefficients, shown[i]), timeline.rows,
                 colour);
  }
}

/* A bar for each row of the history, as high as the share of its reports that named the mode. */
static void draw_lane(const Plot *plot, const Timeline *timeline, const double *shares, guint lane,
                      Colour colour) {
  for (guint row = 0; row < timeline->rows; row++) {
    if (!(shares[row] > 0))
      continue;
    double left = plot_x(plot, row ? timeline->end[row - 1] : 0);
    double top = plot_y(plot, lane - LANE_HEIGHT * shares[row] / 2);
    cairo_rectangle(plot->cr, left, top, plot_x(plot, timeline->end[row]) - left,
                    2 * (plot_y(plot, lane) - top));
  }
  canvas_set_colour(plot->cr, colour, 1);
  cairo_fill(plot->cr);
}

void panel_mode_timeline(cairo_t *cr, Box box, const Scene *scene) {
  const sysident_model *model = &scene->model->model;
  Timeline timeline = timeline_of(scene);
  guint modes = scene->modes->series->len - 1;
  g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
  for (guint mode = 0; mode < modes; mode++) {
    double share = model->occupancy && mode < model->modes ? model->occupancy[mode] : 0;
    g_ptr_array_add(names, g_strdup_printf("%u (%.0f%%)", mode, 100 * share));
  }
  g_ptr_array_add(names, g_strdup("outlier"));

  Plot plot = plot_begin(cr, box, "Mode at each report, with its occupancy", timeline.axis,
                         (Axis){.names = names});
  for (guint mode = 0; mode < modes; mode++)
    draw_lane(&plot, &timeline, history_series(scene->modes, mode + 1), mode, canvas_palette(mode));
  draw_lane(&plot, &timeline, history_series(scene->modes, 0), modes, COLOUR_RULE);
}

static void draw_echo_figure(cairo_t *cr, Box box, const Scene *scene, guint series,
                             const char *title, Axis axis) {
  Timeline timeline = timeline_of(scene);
  const double *values = history_series(scene->levels, series);
  axis.padded = TRUE;
  range_include_all(&axis.range, values, timeline.rows);
  Plot plot = plot_begin(cr, box, title, timeline.axis, axis);
  plot_curve(&plot, timeline.end, values, timeline.rows, canvas_palette(series));
}

void panel_erle(cairo_t *cr, Box box, const Scene *scene) {
  draw_echo_figure(cr, box, scene, ECHO_ERLE, "Echo return loss enhancement",
                   (Axis){.label = "ERLE (dB)", .least_span = MIN_LEVEL_SPAN_DB});
}

void panel_delay(cairo_t *cr, Box box, const Scene *scene) {
  draw_echo_figure(cr, box, scene, ECHO_DELAY, "Delay of the echo",
                   (Axis){.label = "delay (ms)", .least_span = MIN_DELAY_SPAN_MS});
}

void panel_drift(cairo_t *cr, Box box, const Scene *scene) {
  draw_echo_figure(cr, box, scene, ECHO_DRIFT, "Drift between the clocks",
                   (Axis){.label = "drift (ppm)", .least_span = MIN_DRIFT_SPAN_PPM});
}
