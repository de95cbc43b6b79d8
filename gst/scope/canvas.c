/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "canvas.h"

#include <math.h>

#define FONT_SIZE 11.0
#define BOLD_FONT_SIZE 12.0
/* From the middle of a digit down to its baseline, as a share of the font size. */
#define HALF_DIGIT_HEIGHT 0.36
/* More than fit any line; a column's name may be far longer. */
#define MAX_CHARACTERS 200

Colour canvas_palette(guint index) {
  /* Okabe and Ito's palette, with its yellow darkened for white paper. */
  static const Colour palette[] = {0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7,
                                   0xe69f00, 0x56b4e9, 0x333333, 0x9a9116};
  return palette[index % G_N_ELEMENTS(palette)];
}

void canvas_set_colour(cairo_t *cr, Colour colour, double opacity) {
  cairo_set_source_rgba(cr, (colour >> 16) / 255.0, (colour >> 8 & 0xff) / 255.0,
                        (colour & 0xff) / 255.0, opacity);
}

void canvas_fill(cairo_t *cr, Box box, Colour colour, double opacity) {
  canvas_set_colour(cr, colour, opacity);
  cairo_rectangle(cr, box.x, box.y, box.width, box.height);
  cairo_fill(cr);
}

void canvas_rule(cairo_t *cr, double x0, double y0, double x1, double y1, Colour colour) {
  cairo_save(cr);
  /* Whole pixels keep a level or upright line sharp. */
  cairo_set_antialias(cr, CAIRO_ANTIALIAS_NONE);
  double pixel = 1, unused = 0;
  cairo_device_to_user_distance(cr, &pixel, &unused);
  cairo_set_line_width(cr, pixel * fmax(1, floor(1 / pixel)));
  canvas_set_colour(cr, colour, 1);
  cairo_move_to(cr, x0, y0);
  cairo_line_to(cr, x1, y1);
  cairo_stroke(cr);
  cairo_restore(cr);
}

void canvas_dot(cairo_t *cr, double x, double y, double radius, Colour colour) {
  canvas_set_colour(cr, colour, 1);
  cairo_arc(cr, x, y, radius, 0, 2 * G_PI);
  cairo_fill(cr);
}

static void use_style(cairo_t *cr, TextStyle style) {
  static const Colour colours[] = {[TEXT_PLAIN] = COLOUR_INK,
                                   [TEXT_FAINT] = COLOUR_FAINT_INK,
                                   [TEXT_BOLD] = COLOUR_INK,
                                   [TEXT_ON_DARK] = COLOUR_PAPER};
  gboolean bold = style == TEXT_BOLD;
  cairo_select_font_face(cr, "sans-serif", CAIRO_FONT_SLANT_NORMAL,
                         bold ? CAIRO_FONT_WEIGHT_BOLD : CAIRO_FONT_WEIGHT_NORMAL);
  cairo_set_font_size(cr, bold ? BOLD_FONT_SIZE : FONT_SIZE);
  canvas_set_colour(cr, colours[style], 1);
}

static double advance_of(cairo_t *cr, const char *text) {
  cairo_text_extents_t extents;
  cairo_text_extents(cr, text, &extents);
  return extents.x_advance;
}

/* Cairo draws nothing more once it is given text that is not UTF-8. */
static char *shortened_to(cairo_t *cr, const char *text, double width) {
  g_autofree char *valid = g_utf8_make_valid(text, -1);
  glong length = g_utf8_strlen(valid, -1);
  for (glong kept = MIN(length, MAX_CHARACTERS); kept > 0; kept--) {
    g_autofree char *start = g_utf8_substring(valid, 0, kept);
    g_autofree char *shown = g_strconcat(start, kept < length ? "…" : "", NULL);
    if (advance_of(cr, shown) <= width)
      return g_steal_pointer(&shown);
  }
  return g_strdup("");
}

double canvas_text_width(cairo_t *cr, TextStyle style, const char *text) {
  use_style(cr, style);
  g_autofree char *shown = shortened_to(cr, text, INFINITY);
  return ceil(advance_of(cr, shown));
}

void canvas_text(cairo_t *cr, Box box, Alignment alignment, TextStyle style, const char *text) {
  use_style(cr, style);
  g_autofree char *shown = shortened_to(cr, text, box.width);
  double spare = box.width - advance_of(cr, shown);
  double indent = alignment == ALIGN_LEFT ? 0 : alignment == ALIGN_CENTRE ? spare / 2 : spare;
  cairo_move_to(cr, box.x + indent, box.y + box.height / 2 + HALF_DIGIT_HEIGHT * FONT_SIZE);
  cairo_show_text(cr, shown);
  cairo_new_path(cr);
}
