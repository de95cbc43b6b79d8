/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/stillness.h"

#include "jmls/quantiles.h"

#include <string.h>

/* A frame is still when it moves 40 dB less than the level. */
#define STILL_SHARE 1e-4
/* A hold is this many still frames: inputs that step, or repeat by chance, are not pauses. */
#define HOLD_FRAMES 32
/* A signal that stays quieter for good becomes the usual one, at 4 dB a million frames. */
#define LEVEL_DECAY (1 - 1e-6)
/* A step of the targets is foretold if the error is 40 dB smaller. */
#define FORETOLD_SHARE 1e-4

static size_t row_width(const si_stillness *stillness) {
  return stillness->shape->terms + stillness->shape->targets;
}

void si_stillness_place(si_stillness *stillness, const si_shape *shape, si_arena *arena) {
  stillness->shape = shape;
  stillness->row = si_arena_take(arena, row_width(stillness), sizeof(double));
}

void si_stillness_reset(si_stillness *stillness) {
  memset(stillness->row, 0, row_width(stillness) * sizeof(double));
  stillness->level = 0;
  stillness->still = 0;
  stillness->hold = HOLD_FRAMES;
}

static double squared_step(const double *from, const double *to, unsigned count) {
  double sum = 0;
  for (unsigned i = 0; i < count; i++)
    sum += (to[i] - from[i]) * (to[i] - from[i]);
  return sum;
}

/* Of the values as they were before their origin was subtracted. */
static double energy(const double *values, const double *origin, unsigned count) {
  double sum = 0;
  for (unsigned i = 0; i < count; i++)
    sum += (values[i] + origin[i]) * (values[i] + origin[i]);
  return sum;
}

static unsigned signal_terms(const si_shape *shape) {
  return shape->terms - shape->constant;
}

/* The median, so that a wild value does not make all later frames look still. */
void si_stillness_calibrate(si_stillness *stillness, const si_window *window) {
  si_quantiles steps = {0};
  for (unsigned i = 0; i < SI_QUANTILE_VALUES; i++) {
    const unsigned t = i * (window->count - 1) / SI_QUANTILE_VALUES;
    si_quantiles_add(&steps, squared_step(si_window_row(window, t), si_window_row(window, t + 1),
                                          signal_terms(stillness->shape)));
  }
  stillness->level = si_greater(steps.sorted[steps.count / 2], stillness->level);
}

/* Between rare clicks or edges the median is only noise. A leap that a mode foretells is no wild
 * value, and shows the real level. */
static bool shows_level(const si_stillness *stillness, double step, const double *y,
                        double squared_error) {
  const si_shape *shape = stillness->shape;
  return stillness->level > 0 && STILL_SHARE * step > stillness->level &&
         squared_error <
             FORETOLD_SHARE * squared_step(stillness->row + shape->terms, y, shape->targets);
}

si_motion si_stillness_judge(si_stillness *stillness, const double *x, const double *y,
                             double squared_error) {
  const si_shape *shape = stillness->shape;
  const unsigned n = shape->terms, m = shape->targets, signals = signal_terms(shape);
  double *row = stillness->row;
  /* With only a constant to regress on, the targets are all that can move. */
  const double step = signals ? squared_step(row, x, signals) : squared_step(row + n, y, m);
  if (shows_level(stillness, step, y, squared_error)) {
    stillness->level = step;
    stillness->hold = 0; /* the lulls would outnumber the events */
  }
  memcpy(row, x, n * sizeof(double));
  memcpy(row + n, y, m * sizeof(double));

  stillness->level *= LEVEL_DECAY;
  const double bound = STILL_SHARE * stillness->level;
  if (step > bound) {
    stillness->still = 0;
    return SI_FRAME_MOVING;
  }
  const bool quiet = energy(x, shape->term_origin, signals) <= bound;
  if (quiet && energy(y, shape->target_origin, m) == 0)
    return SI_FRAME_SILENT;
  if (stillness->still < stillness->hold) {
    stillness->still++;
    return SI_FRAME_MOVING;
  }
  /* A quiet frame still shows the constant term. */
  return quiet && !shape->constant ? SI_FRAME_SILENT : SI_FRAME_HELD;
}
