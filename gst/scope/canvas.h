/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Text, colours and boxes on a cairo context. Lengths are pixels of a picture of the default size.
 */
#pragma once

#include <cairo.h>
#include <glib.h>

#define LINE_HEIGHT 15.0

typedef struct {
  double x, y, width, height;
} Box;

typedef guint32 Colour; /* 0xRRGGBB */

#define COLOUR_PAPER 0xffffff
#define COLOUR_INK 0x1f2933
#define COLOUR_FAINT_INK 0x5f6b76
#define COLOUR_RULE 0xaab2ba
#define COLOUR_GRID 0xe8ebee

typedef enum {
  TEXT_PLAIN,
  TEXT_FAINT,
  TEXT_BOLD,
  TEXT_ON_DARK,
} TextStyle;

typedef enum {
  ALIGN_LEFT,
  ALIGN_CENTRE,
  ALIGN_RIGHT,
} Alignment;

/* A colour for each of several things, told apart also by the colour-blind. */
Colour canvas_palette(guint index);
void canvas_set_colour(cairo_t *cr, Colour colour, double opacity);

void canvas_fill(cairo_t *cr, Box box, Colour colour, double opacity);
void canvas_rule(cairo_t *cr, double x0, double y0, double x1, double y1, Colour colour);
void canvas_dot(cairo_t *cr, double x, double y, double radius, Colour colour);

double canvas_text_width(cairo_t *cr, TextStyle style, const char *text);

/* One line, centred in the height of the box, and cut short with an ellipsis if it is too wide. */
void canvas_text(cairo_t *cr, Box box, Alignment alignment, TextStyle style, const char *text);
