/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/excitation.h"

#include "jmls/quantiles.h"

#include <string.h>

/* A frame is constant when it moves 40 dB less than is usual. */
#define CONSTANT_SHARE 1e-4
/* Constant frames that still count as excited: inputs that step, or repeat by chance, are not
 * pauses. */
#define HANGOVER_FRAMES 32
/* A signal that stays quieter for good becomes the usual one, at 4 dB a million frames. */
#define USUAL_STEP_DECAY (1 - 1e-6)
/* A step of the targets is predicted if the error is 40 dB smaller. */
#define PREDICTED_SHARE 1e-4

static size_t row_width(const si_excitation *detector) {
  return detector->shape->terms + detector->shape->targets;
}

void si_excitation_place(si_excitation *detector, const si_shape *shape, si_arena *arena) {
  detector->shape = shape;
  detector->row = si_arena_take(arena, row_width(detector), sizeof(double));
}

void si_excitation_reset(si_excitation *detector) {
  memset(detector->row, 0, row_width(detector) * sizeof(double));
  detector->usual_step = detector->usual_target_step = detector->squared_error = 0;
  detector->constant_frames = 0;
  detector->hangover = HANGOVER_FRAMES;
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

/* Of `count` columns from `first`. The median, so that a wild value does not make all later frames
 * look constant. */
static double median_step(const si_window *window, unsigned first, unsigned count) {
  si_quantiles steps = {0};
  for (unsigned i = 0; i < SI_QUANTILE_VALUES; i++) {
    const unsigned t = i * (window->count - 1) / SI_QUANTILE_VALUES;
    si_quantiles_add(&steps, squared_step(si_window_row(window, t) + first,
                                          si_window_row(window, t + 1) + first, count));
  }
  return steps.sorted[steps.count / 2];
}

void si_excitation_calibrate(si_excitation *detector, const si_window *window) {
  detector->usual_step =
      si_greater(median_step(window, 0, signal_terms(detector->shape)), detector->usual_step);
  detector->usual_target_step = median_step(window, window->regressors, window->targets);
}

/* Between rare clicks or edges the median is only noise. A leap shows the real size of a step if
 * the targets leap too, and a mode predicts them at both its ends. The return from a wild value is
 * predicted only at its end. */
static bool shows_usual_step(const si_excitation *detector, double step, const double *y,
                             double squared_error) {
  const si_shape *shape = detector->shape;
  if (!(detector->usual_step > 0 && CONSTANT_SHARE * step > detector->usual_step))
    return false;
  const double bound =
      PREDICTED_SHARE * squared_step(detector->row + shape->terms, y, shape->targets);
  return squared_error < bound && detector->squared_error < bound &&
         detector->usual_target_step < bound;
}

si_frame_kind si_excitation_classify(si_excitation *detector, const double *x, const double *y,
                                     double squared_error) {
  const si_shape *shape = detector->shape;
  const unsigned n = shape->terms, m = shape->targets, signals = signal_terms(shape);
  double *row = detector->row;
  /* With only a constant to regress on, the targets are all that can move. */
  const double step = signals ? squared_step(row, x, signals) : squared_step(row + n, y, m);
  if (shows_usual_step(detector, step, y, squared_error)) {
    detector->usual_step = step;
    detector->hangover = 0; /* the frames between events would outnumber them */
  }
  detector->squared_error = squared_error;
  memcpy(row, x, n * sizeof(double));
  memcpy(row + n, y, m * sizeof(double));

  detector->usual_step *= USUAL_STEP_DECAY;
  const double bound = CONSTANT_SHARE * detector->usual_step;
  if (step > bound) {
    detector->constant_frames = 0;
    return SI_FRAME_EXCITED;
  }
  const bool quiet = energy(x, shape->term_origin, signals) <= bound;
  if (quiet && energy(y, shape->target_origin, m) == 0)
    return SI_FRAME_SILENT;
  if (detector->constant_frames < detector->hangover) {
    detector->constant_frames++;
    return SI_FRAME_EXCITED;
  }
  /* A quiet frame still shows the constant term. */
  return quiet && !shape->constant ? SI_FRAME_SILENT : SI_FRAME_CONSTANT;
}

void si_excitation_archive(si_excitation *detector, si_archive *archive) {
  si_archive_reals(archive, detector->row, row_width(detector));
  si_archive_real(archive, &detector->usual_step);
  si_archive_real(archive, &detector->usual_target_step);
  si_archive_real(archive, &detector->squared_error);
  si_archive_count(archive, &detector->constant_frames, HANGOVER_FRAMES);
  si_archive_count(archive, &detector->hangover, HANGOVER_FRAMES);
}
