/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plot.h"

#define TITLE_HEIGHT 20.0
#define LEGEND_HEIGHT 16.0
#define X_AXIS_HEIGHT (2 * LINE_HEIGHT + 4)
#define GAP 6.0
/* Room for the numbers on the y axis. Panels that need no more line up with each other. */
#define MIN_TICK_WIDTH 36.0
#define MAX_NAME_SHARE 0.45
#define RIGHT_MARGIN 14.0
#define X_TICK_SPACING 62.0
#define Y_TICK_SPACING 26.0
#define TICKS_PER_DECADE 3
#define KILO 1000.0
#define PADDING_SHARE 0.06
#define CURVE_WIDTH 1.3
#define DOT_RADIUS 2.6
#define BAND_OPACITY 0.25
/* Keeps the span of a range, and the ratios taken with it, finite. */
#define MAX_VALUE 1e300
#define MIN_SPAN 1e-300
/* A narrower range, relative to its values, would need ticks with more digits than there is room.
 */
#define MIN_RELATIVE_SPAN 1e-4

void range_include(Range *range, double value) {
  if (!isfinite(value))
    return;
  value = CLAMP(value, -MAX_VALUE, MAX_VALUE);
  range->low = fmin(range->low, value);
  range->high = fmax(range->high, value);
}

void range_include_all(Range *range, const double *values, gsize count) {
  for (gsize i = 0; i < count; i++)
    range_include(range, values[i]);
}

static Range shown_range(const Axis *axis) {
  if (axis->names)
    return (Range){axis->names->len - 0.5, -0.5};
  Range range = axis->range.low <= axis->range.high ? axis->range : (Range){0, 0};
  double span = range.high - range.low;
  double least = fmax(MIN_RELATIVE_SPAN * fabs(range.high), axis->least_span);
  if (fmax(span, least) < MIN_SPAN)
    least = 2;
  double margin = fmax((least - span) / 2, 0);
  if (axis->padded)
    margin += PADDING_SHARE * fmax(span, least);
  return (Range){range.low - margin, range.high + margin};
}

typedef struct {
  double first; /* in steps from zero */
  double step;
  int count;
  gboolean logarithmic; /* the steps are 1, 2, 5, 10 ... instead */
} Ticks;

/* Multiples of 1, 2 or 5 times a power of ten, no more than about `most` and at least two. */
static Ticks choose_ticks(Range range, double most, double finest_step) {
  double rough = fmax((range.high - range.low) / fmax(most, 6), finest_step);
  double decade = pow(10, floor(log10(rough)));
  double ratio = rough / decade;
  double step = decade * (ratio <= 1 ? 1 : ratio <= 2 ? 2 : ratio <= 5 ? 5 : 10);
  double first = ceil(range.low / step);
  return (Ticks){first, step, (int)(floor(range.high / step) - first) + 1, FALSE};
}

static double logarithmic_tick(double number) {
  static const double multiples[TICKS_PER_DECADE] = {1, 2, 5};
  const double decade = floor(number / TICKS_PER_DECADE);
  return decade + log10(multiples[(int)(number - TICKS_PER_DECADE * decade)]);
}

static Ticks choose_logarithmic_ticks(Range range) {
  Ticks ticks = {.first = TICKS_PER_DECADE * floor(range.low), .logarithmic = TRUE};
  while (logarithmic_tick(ticks.first) < range.low - MIN_RELATIVE_SPAN)
    ticks.first++;
  while (logarithmic_tick(ticks.first + ticks.count) <= range.high)
    ticks.count++;
  return ticks;
}

static double tick_value(Ticks ticks, int index) {
  if (ticks.logarithmic)
    return logarithmic_tick(ticks.first + index);
  return (ticks.first + index) * ticks.step;
}

static char *tick_text(Ticks ticks, int index) {
  char text[G_ASCII_DTOSTR_BUF_SIZE];
  if (ticks.logarithmic) {
    const double value = pow(10, tick_value(ticks, index));
    const gboolean thousands = round(value) >= KILO;
    return g_strconcat(g_ascii_formatd(text, sizeof text, "%.6g", thousands ? value / KILO : value),
                       thousands ? "k" : "", NULL);
  }
  g_ascii_formatd(text, sizeof text, "%.6g", fabs(tick_value(ticks, index)));
  return g_strconcat(tick_value(ticks, index) < 0 ? "−" : "", text, NULL);
}

static double share_of(Range range, double value) {
  return fmin(fmax((value - range.low) / (range.high - range.low), 0), 1);
}

double plot_x(const Plot *plot, double value) {
  return plot->area.x + share_of(plot->x, value) * plot->area.width;
}

double plot_y(const Plot *plot, double value) {
  return plot->area.y + (1 - share_of(plot->y, value)) * plot->area.height;
}

double plot_inner_height(Box box) {
  return box.height - TITLE_HEIGHT - LEGEND_HEIGHT - X_AXIS_HEIGHT;
}

static void draw_x_axis(const Plot *plot, const Axis *axis) {
  Box area = plot->area;
  double bottom = area.y + area.height;
  Ticks ticks = axis->logarithmic
                    ? choose_logarithmic_ticks(plot->x)
                    : choose_ticks(plot->x, area.width / X_TICK_SPACING, axis->finest_step);
  double written_to = -INFINITY;
  for (int i = 0; i < ticks.count; i++) {
    double value = tick_value(ticks, i), x = plot_x(plot, value);
    canvas_rule(plot->cr, x, area.y, x, bottom + 3, value == 0 ? COLOUR_RULE : COLOUR_GRID);
    g_autofree char *text = tick_text(ticks, i);
    double width = canvas_text_width(plot->cr, TEXT_FAINT, text);
    double left = fmin(x - width / 2, area.x + area.width + RIGHT_MARGIN - width);
    if (left < written_to + GAP)
      continue;
    canvas_text(plot->cr, (Box){left, bottom + 3, width, LINE_HEIGHT}, ALIGN_CENTRE, TEXT_FAINT,
                text);
    written_to = left + width;
  }
  canvas_text(plot->cr, (Box){area.x, bottom + 3 + LINE_HEIGHT, area.width, LINE_HEIGHT},
              ALIGN_CENTRE, TEXT_PLAIN, axis->label);
}

/* Places the left edge of the axes after the widest of the texts, and writes them at the values
 * that the ticks give. Where they would overlap, some are left out. */
static void draw_y_axis(Plot *plot, const Axis *axis, const GPtrArray *texts, Ticks ticks) {
  Box *area = &plot->area;
  if (axis->label) {
    cairo_save(plot->cr);
    cairo_translate(plot->cr, area->x, area->y + area->height + LINE_HEIGHT);
    cairo_rotate(plot->cr, -G_PI / 2);
    canvas_text(plot->cr, (Box){0, 0, area->height + 2 * LINE_HEIGHT, LINE_HEIGHT}, ALIGN_CENTRE,
                TEXT_PLAIN, axis->label);
    cairo_restore(plot->cr);
  }
  double left = area->x + (axis->label ? LINE_HEIGHT : 0), width = MIN_TICK_WIDTH;
  for (guint i = 0; i < texts->len; i++)
    width = fmax(width, canvas_text_width(plot->cr, TEXT_FAINT, g_ptr_array_index(texts, i)));
  width = fmin(width, MAX_NAME_SHARE * area->width);
  area->width -= left + width + GAP - area->x;
  area->x = left + width + GAP;

  double written_at = INFINITY;
  for (int i = 0; i < ticks.count; i++) {
    double value = tick_value(ticks, i), y = plot_y(plot, value);
    double top = plot_y(plot, value - 0.5);
    if (!axis->names)
      canvas_rule(plot->cr, area->x - 3, y, area->x + area->width, y,
                  value == 0 ? COLOUR_RULE : COLOUR_GRID);
    else if (i % 2 == 0)
      canvas_fill(plot->cr, (Box){area->x, top, area->width, 2 * (y - top)}, COLOUR_GRID, 0.45);
    if (fabs(y - written_at) < LINE_HEIGHT - 4)
      continue;
    canvas_text(plot->cr, (Box){left, y, width, 0}, ALIGN_RIGHT,
                axis->names ? TEXT_PLAIN : TEXT_FAINT, g_ptr_array_index(texts, i));
    written_at = y;
  }
}

Plot plot_begin(cairo_t *cr, Box box, const char *title, Axis x, Axis y) {
  canvas_text(cr, (Box){box.x, box.y, box.width, TITLE_HEIGHT}, ALIGN_LEFT, TEXT_BOLD, title);
  Plot plot = {
      .cr = cr,
      .area = {box.x, box.y + TITLE_HEIGHT + LEGEND_HEIGHT, box.width - RIGHT_MARGIN,
               plot_inner_height(box)},
      .x = shown_range(&x),
      .y = shown_range(&y),
      .legend = {box.x, box.y + TITLE_HEIGHT - 2, box.width, LEGEND_HEIGHT},
  };
  if (y.names) {
    draw_y_axis(&plot, &y, y.names, (Ticks){0, 1, (int)y.names->len, FALSE});
  } else {
    Ticks ticks = choose_ticks(plot.y, plot.area.height / Y_TICK_SPACING, y.finest_step);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < ticks.count; i++)
      g_ptr_array_add(texts, tick_text(ticks, i));
    draw_y_axis(&plot, &y, texts, ticks);
  }
  draw_x_axis(&plot, &x);

  Box area = plot.area;
  double bottom = area.y + area.height;
  canvas_rule(cr, area.x, area.y, area.x, bottom, COLOUR_RULE);
  canvas_rule(cr, area.x, bottom, area.x + area.width, bottom, COLOUR_RULE);
  return plot;
}

gboolean plot_legend(Plot *plot, Colour colour, const char *label) {
  const double swatch = 10;
  Box *room = &plot->legend;
  double width = swatch + GAP / 2 + canvas_text_width(plot->cr, TEXT_FAINT, label);
  if (room->width < fmin(width, 2 * MIN_TICK_WIDTH))
    return FALSE;
  canvas_fill(plot->cr, (Box){room->x, room->y + room->height / 2 - 2, swatch, 4}, colour, 1);
  Box text = {room->x + swatch + GAP / 2, room->y, room->width - swatch - GAP / 2, room->height};
  canvas_text(plot->cr, text, ALIGN_LEFT, TEXT_FAINT, label);
  room->x += width + 2 * GAP;
  room->width -= width + 2 * GAP;
  return TRUE;
}

/* Takes the points from `first` on that share its column of the picture, and returns the next.
 * A long response is drawn by its extremes in each column, which is faster and looks the same. */
static gsize take_column(const Plot *plot, const double *x, const double *y, const double *spread,
                         gsize first, gsize count, Range *extremes) {
  double end = plot_x(plot, x[first]) + 0.5;
  *extremes = EMPTY_RANGE;
  gsize i = first;
  do {
    range_include(extremes, y[i] - (spread ? spread[i] : 0));
    range_include(extremes, y[i] + (spread ? spread[i] : 0));
  } while (++i < count && plot_x(plot, x[i]) < end);
  return i;
}

void plot_curve(const Plot *plot, const double *x, const double *y, gsize count, Colour colour) {
  cairo_t *cr = plot->cr;
  gboolean joined = FALSE;
  for (gsize i = 0, next; i < count; i = next) {
    Range column;
    next = take_column(plot, x, y, NULL, i, count, &column);
    if (column.low <= column.high) {
      gboolean rising = y[i] < y[next - 1];
      double at = plot_x(plot, x[i]), from = plot_y(plot, rising ? column.low : column.high);
      (joined ? cairo_line_to : cairo_move_to)(cr, at, from);
      cairo_line_to(cr, at, plot_y(plot, rising ? column.high : column.low));
    }
    joined = column.low <= column.high;
  }
  canvas_set_colour(cr, colour, 1);
  cairo_set_line_width(cr, count == 1 ? 2 * DOT_RADIUS : CURVE_WIDTH);
  cairo_set_line_join(cr, CAIRO_LINE_JOIN_BEVEL);
  cairo_save(cr);
  cairo_set_line_cap(cr, CAIRO_LINE_CAP_ROUND);
  cairo_stroke(cr);
  cairo_restore(cr);
}

void plot_band(const Plot *plot, const double *x, const double *y, const double *spread,
               gsize count, Colour colour) {
  double left = plot_x(plot, x[0]);
  for (gsize i = 0, next; i < count; i = next) {
    Range column;
    next = take_column(plot, x, y, spread, i, count, &column);
    double right = plot_x(plot, (x[next - 1] + x[MIN(next, count - 1)]) / 2);
    double top = plot_y(plot, column.high);
    if (column.low <= column.high)
      cairo_rectangle(plot->cr, left, top, right - left, plot_y(plot, column.low) - top);
    left = right;
  }
  canvas_set_colour(plot->cr, colour, BAND_OPACITY);
  cairo_fill(plot->cr);
}

void plot_estimate(const Plot *plot, double x, double y, double x_spread, double y_spread,
                   Colour colour) {
  cairo_t *cr = plot->cr;
  canvas_set_colour(cr, colour, 1);
  cairo_set_line_width(cr, CURVE_WIDTH);
  cairo_move_to(cr, plot_x(plot, x - x_spread), plot_y(plot, y - y_spread));
  cairo_line_to(cr, plot_x(plot, x + x_spread), plot_y(plot, y + y_spread));
  cairo_stroke(cr);
  canvas_dot(cr, plot_x(plot, x), plot_y(plot, y), DOT_RADIUS, colour);
}
