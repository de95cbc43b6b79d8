/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "levels.h"

#include "figure.h"

#define LEVEL_FRAMES 256

Levels levels_new(const Options *options) {
  return options->plot ? (Levels){{history_new(), history_new()}} : (Levels){0};
}

void levels_follow(Levels *levels, guint side, const double *values, gsize frames, guint channels,
                   guint64 done, guint rate) {
  History *history = levels->sides[side];
  for (gsize first = 0; history && first < frames; first += LEVEL_FRAMES) {
    const gsize count = MIN(LEVEL_FRAMES, frames - first);
    const double rms =
        sysident_compare(values + first * channels, 1, &(double){0}, 0, count * channels).error_rms;
    history_advance(history, (double)(done + first + count) / rate);
    history_put(history, 0, rms * rms);
  }
}

void levels_save(Levels *levels, const Options *options) {
  if (!options->plot)
    return;
  g_autoptr(Figure) figure = figure_new("time (s)");
  figure_add_panel(figure, "Level (dB below full scale)");
  for (guint i = 0; i < 2; i++) {
    double decibels[HISTORY_ROWS];
    for (guint row = 0; row < levels->sides[i]->rows; row++)
      decibels[row] = 10 * log10(history_series(levels->sides[i], 0)[row]);
    figure_add_curve(figure, (Curve){.times = levels->sides[i]->time,
                                     .values = decibels,
                                     .count = levels->sides[i]->rows,
                                     .stride = 1,
                                     .label = i ? "output" : "input",
                                     .colour = i ? canvas_palette(0) : COLOUR_RULE});
    history_free(levels->sides[i]);
  }
  figure_save(figure, options->plot);
}
