/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "picture.h"

#include "gstsysidentvalues.h"
#include "panels.h"

/* Below this, text cannot be read, so panels are left out instead. */
#define MIN_SCALE 0.8
#define MARGIN 12.0
#define HEADER_HEIGHT 26.0
#define PANEL_GAP 8.0
#define MIN_PANEL_WIDTH 300.0
#define MIN_PANEL_HEIGHT 135.0
/* A plot with less room than this has nothing left between its axes. */
#define MIN_PLOT_SIZE 90.0
#define MAX_PANELS 6

/* The most telling come first. */
typedef struct {
  Panel panel[MAX_PANELS];
  guint count;
} Column;

static void add_panel(Column *column, Panel panel) {
  column->panel[column->count++] = panel;
}

static Column model_column(const Scene *scene) {
  Column column = {0};
  if (scene->model)
    add_panel(&column, panel_coefficients);
  else if (has_impulse_response(scene))
    add_panel(&column, panel_impulse_response);
  if (scene->model && scene->model->switching)
    add_panel(&column, panel_transitions);
  if (has_frequency_response(scene))
    add_panel(&column, panel_frequency_response);
  if (has_frequency_response(scene) && scene->sizes)
    add_panel(&column, panel_phase_response);
  return column;
}

static Column time_column(const Scene *scene) {
  if (!scene->model)
    return (Column){{panel_erle, panel_delay, panel_drift}, 3};
  if (scene->model->switching)
    return (Column){{panel_mode_timeline, panel_levels, panel_coefficient_course}, 3};
  return (Column){{panel_levels, panel_coefficient_course}, 2};
}

static Column interleave(const Column *first, const Column *second) {
  Column column = {0};
  for (guint i = 0; i < MAX(first->count, second->count); i++) {
    if (i < first->count)
      add_panel(&column, first->panel[i]);
    if (i < second->count)
      add_panel(&column, second->panel[i]);
  }
  return column;
}

static void draw_column(cairo_t *cr, Box box, const Column *column, const Scene *scene) {
  guint room = (guint)fmax(1, box.height / MIN_PANEL_HEIGHT);
  guint count = MIN(column->count, room);
  double pitch = (box.height + PANEL_GAP) / count;
  for (guint i = 0; i < count; i++)
    column->panel[i](cr, (Box){box.x, box.y + i * pitch, box.width, pitch - PANEL_GAP}, scene);
}

static void append_figure(GString *text, const char *format, double figure, const char *meaning) {
  char digits[G_ASCII_DTOSTR_BUF_SIZE];
  if (isfinite(figure))
    g_string_append_printf(text, "  ·  %s%s",
                           g_ascii_formatd(digits, sizeof digits, format, figure), meaning);
}

static void draw_header(cairo_t *cr, Box box, const Scene *scene) {
  const GstStructure *report = scene->report;
  const double frames = (double)scene->offset;
  g_autoptr(GString) text = g_string_new(NULL);
  if (gst_structure_get_string(report, "state"))
    g_string_append_printf(text, "  ·  %s", gst_structure_get_string(report, "state"));
  append_figure(text, "%.1f", gst_sysident_get_number(report, "erle-total", NAN),
                " dB removed in all");
  append_figure(text, "%.6g", gst_sysident_get_number(report, "carrier-offset", NAN),
                " Hz carrier offset");
  append_figure(text, "%.0f", frames, " frames");
  append_figure(text, scene->seconds < 1 ? "%.2g" : "%.1f",
                scene_has_clock(scene) ? scene->seconds : NAN, " s");
  append_figure(text, "%.1f", 100 * gst_sysident_get_number(report, "outliers", NAN) / frames,
                "% outliers");
  append_figure(text, "%.0f", gst_sysident_get_number(report, "skipped", NAN), " skipped");
  append_figure(text, "%.1f", gst_sysident_get_number(report, "erle", NAN), " dB ERLE now");
  append_figure(text, "%.0f", gst_sysident_get_number(report, "reference-missing", NAN),
                " frames without reference");

  const char *element = gst_structure_get_string(report, "element");
  element = element ? element : "";
  double name_width = canvas_text_width(cr, TEXT_BOLD, element);
  canvas_text(cr, box, ALIGN_LEFT, TEXT_BOLD, element);
  canvas_text(cr, (Box){box.x + name_width, box.y, box.width - name_width, box.height}, ALIGN_LEFT,
              TEXT_FAINT, text->str);
  canvas_rule(cr, box.x, box.y + box.height, box.x + box.width, box.y + box.height, COLOUR_GRID);
}

static void draw_panels(cairo_t *cr, Box box, const Scene *scene) {
  Column left = model_column(scene), right = time_column(scene);
  if (is_room(scene)) {
    left = (Column){{panel_impulse_response, panel_decay}, 2};
    right = (Column){
        {panel_room_gain, panel_room_phase, has_coherence(scene) ? panel_coherence : panel_levels},
        3};
  }
  if (left.count == 0 || box.width < fmax(2 * MIN_PANEL_WIDTH, box.height)) {
    Column only = interleave(&left, &right);
    draw_column(cr, box, &only, scene);
    return;
  }
  box.width = (box.width - MARGIN) / 2;
  draw_column(cr, box, &left, scene);
  box.x += box.width + MARGIN;
  draw_column(cr, box, &right, scene);
}

void picture_draw(cairo_surface_t *surface, const Scene *scene) {
  double width = cairo_image_surface_get_width(surface);
  double height = cairo_image_surface_get_height(surface);
  double scale =
      fmax(MIN_SCALE, fmin(width / PICTURE_DEFAULT_WIDTH, height / PICTURE_DEFAULT_HEIGHT));

  cairo_t *cr = cairo_create(surface);
  cairo_scale(cr, scale, scale);
  /* Coloured fringes would suit one screen only, and unhinted widths scale with the picture. */
  cairo_font_options_t *options = cairo_font_options_create();
  cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
  cairo_font_options_set_hint_metrics(options, CAIRO_HINT_METRICS_OFF);
  cairo_set_font_options(cr, options);
  cairo_font_options_destroy(options);
  canvas_set_colour(cr, COLOUR_PAPER, 1);
  cairo_paint(cr);

  Box header = {MARGIN, 0, width / scale - 2 * MARGIN, HEADER_HEIGHT};
  double top = HEADER_HEIGHT + PANEL_GAP / 2;
  Box body = {MARGIN, top, header.width, height / scale - top - PANEL_GAP};
  draw_header(cr, header, scene);
  if (fmin(body.width, body.height) >= MIN_PLOT_SIZE)
    draw_panels(cr, body, scene);
  cairo_destroy(cr);
  cairo_surface_flush(surface);
}
