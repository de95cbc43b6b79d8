/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The named coefficients, and the chain between modes. */
#include "panels.h"

#define MIN_ROW_HEIGHT 11.0
/* From this many taps on, the shape of a response says more than its numbers. */
#define LONG_FILTER_TAPS 12
/* A plot that is narrower leaves out the column of numbers. */
#define MIN_WIDTH_FOR_NUMBERS 380.0
#define NUMBERS_WIDTH 150.0
/* The share of a row over which its modes are spread. */
#define ROW_SPREAD 0.6
/* No mode has this colour. */
#define COLOUR_CHAIN 0x43388c
#define FAINTEST_CELL 0.05

char *coefficient_name(const GstSysidentModel *model, guint index) {
  guint regressors = model->model.regressors;
  g_autofree char *regressor = gst_sysident_model_regressor_name(model, index % regressors);
  if (model->model.targets == 1)
    return g_steal_pointer(&regressor);
  g_autofree char *target = gst_sysident_model_target_name(model, index / regressors);
  return g_strdup_printf("%s → %s", regressor, target);
}

void add_mode_legend(Plot *plot, const Scene *scene) {
  for (guint mode = 0; scene->model->switching && mode < scene->model->model.modes; mode++) {
    g_autofree char *label = g_strdup_printf("mode %u", mode);
    if (scene_mode_is_live(scene, mode))
      plot_legend(plot, canvas_palette(mode), label);
  }
}

static double interval_of(const sysident_model *model, gsize index) {
  return model->std_errors ? INTERVAL_95 * model->std_errors[index] : 0;
}

static void write_numbers(const Plot *plot, Box column, const sysident_model *model, guint rows) {
  for (guint row = 0; row < rows; row++) {
    char value[G_ASCII_DTOSTR_BUF_SIZE], interval[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(value, sizeof value, "%.4g", model->coefficients[row]);
    g_ascii_formatd(interval, sizeof interval, "%.2g", interval_of(model, row));
    g_autofree char *spread = g_strconcat(" ± ", interval, NULL);
    Box half = {column.x, plot_y(plot, row), column.width / 2, 0};
    canvas_text(plot->cr, half, ALIGN_RIGHT, TEXT_PLAIN, value);
    half.x += half.width;
    canvas_text(plot->cr, half, ALIGN_LEFT, TEXT_FAINT, spread);
  }
}

static void draw_named_coefficients(cairo_t *cr, Box box, const Scene *scene, guint rows) {
  const sysident_model *model = &scene->model->model;
  g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
  for (guint row = 0; row < rows; row++)
    g_ptr_array_add(names, coefficient_name(scene->model, row));
  Range range = {0, 0};
  for (guint i = 0; i < model->modes * rows; i++) {
    if (scene_mode_is_live(scene, i / rows)) {
      range_include(&range, model->coefficients[i] - interval_of(model, i));
      range_include(&range, model->coefficients[i] + interval_of(model, i));
    }
  }

  gboolean numbered = model->modes == 1 && box.width >= MIN_WIDTH_FOR_NUMBERS;
  box.width -= numbered ? NUMBERS_WIDTH : 0;
  Plot plot =
      plot_begin(cr, box, "Coefficients, with 95% intervals",
                 (Axis){.label = "value", .range = range, .padded = TRUE}, (Axis){.names = names});
  if (numbered)
    write_numbers(&plot, (Box){box.x + box.width, 0, NUMBERS_WIDTH, 0}, model, rows);
  for (guint mode = 0; mode < model->modes; mode++) {
    if (!scene_mode_is_live(scene, mode))
      continue;
    double shift = ROW_SPREAD * ((mode + 0.5) / model->modes - 0.5);
    for (guint row = 0, i = mode * rows; row < rows; row++, i++)
      plot_estimate(&plot, model->coefficients[i], row + shift, interval_of(model, i), 0,
                    canvas_palette(mode));
  }
  add_mode_legend(&plot, scene);
}

void panel_coefficients(cairo_t *cr, Box box, const Scene *scene) {
  guint rows = scene->model->model.targets * scene->model->model.regressors;
  /* Complex coefficients are drawn as curves of their magnitudes. */
  gboolean names_fit = !scene->sizes && rows * MIN_ROW_HEIGHT <= plot_inner_height(box);
  if (has_impulse_response(scene) && (!names_fit || scene->model->layout.taps >= LONG_FILTER_TAPS))
    panel_impulse_response(cr, box, scene);
  else if (names_fit)
    draw_named_coefficients(cr, box, scene, rows);
  else
    panel_numbered_coefficients(cr, box, scene);
}

static void draw_transition(const Plot *plot, guint from, guint to, double probability) {
  double left = plot_x(plot, to - 0.5), top = plot_y(plot, from - 0.5);
  Box cell = {left + 1, top + 1, plot_x(plot, to + 0.5) - left - 1,
              plot_y(plot, from + 0.5) - top - 1};
  canvas_fill(plot->cr, cell, COLOUR_CHAIN, FAINTEST_CELL + (1 - FAINTEST_CELL) * probability);

  char text[G_ASCII_DTOSTR_BUF_SIZE];
  g_ascii_formatd(text, sizeof text, "%.3f", probability);
  if (cell.height >= MIN_ROW_HEIGHT && cell.width >= canvas_text_width(plot->cr, TEXT_PLAIN, text))
    canvas_text(plot->cr, cell, ALIGN_CENTRE, probability > 0.55 ? TEXT_ON_DARK : TEXT_PLAIN, text);
}

void panel_transitions(cairo_t *cr, Box box, const Scene *scene) {
  const sysident_model *model = &scene->model->model;
  g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
  for (guint mode = 0; mode < model->modes; mode++)
    g_ptr_array_add(names, g_strdup_printf("%u", mode));
  Plot plot =
      plot_begin(cr, box, "Transition probabilities",
                 (Axis){.label = "to mode", .range = {-0.5, model->modes - 0.5}, .finest_step = 1},
                 (Axis){.label = "from mode", .names = names});
  canvas_fill(cr, plot.area, COLOUR_PAPER, 1); /* in place of the grid */
  for (guint from = 0; from < model->modes; from++)
    for (guint to = 0; to < model->modes; to++)
      draw_transition(&plot, from, to, model->transition[from * model->modes + to]);
}
