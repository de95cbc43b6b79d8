/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/excitation.h"

#include "jmls/errors-in-variables.h"
#include "jmls/quantiles.h"

#include <string.h>

/* A frame is constant when it moves 40 dB less than is usual. */
#define CONSTANT_SHARE 1e-4
/* Constant frames that still count as excited: inputs that step, or repeat by chance, are not
 * pauses. */
#define HANGOVER_FRAMES 32
/* A signal that stays quieter for good becomes the usual one, at 4 dB a million frames. */
#define USUAL_STEP_DECAY (1 - 1e-6)

static size_t row_width(const si_excitation *detector) {
  return detector->shape->terms + detector->shape->targets;
}

void si_excitation_place(si_excitation *detector, const si_shape *shape, si_arena *arena) {
  detector->shape = shape;
  detector->row = si_arena_take(arena, row_width(detector), sizeof(double));
}

void si_excitation_reset(si_excitation *detector) {
  memset(detector->row, 0, row_width(detector) * sizeof(double));
  detector->usual_step = 0;
  detector->constant_frames = 0;
  detector->noisy_rests = false;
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

/* Of the regressor, from a frame of the window to the next. */
static double step_after(const si_excitation *detector, const si_window *window, unsigned frame) {
  return squared_step(si_window_row(window, frame), si_window_row(window, frame + 1),
                      signal_terms(detector->shape));
}

/* The median, so that a wild value does not make all later frames look constant. */
static double median_step(const si_excitation *detector, const si_window *window) {
  si_quantiles steps = {0};
  for (unsigned i = 0; i < SI_QUANTILE_VALUES; i++)
    si_quantiles_add(&steps,
                     step_after(detector, window, i * (window->count - 1) / SI_QUANTILE_VALUES));
  return steps.sorted[steps.count / 2];
}

bool si_excitation_calibrate(si_excitation *detector, const si_window *window) {
  const double before = detector->usual_step;
  detector->usual_step = si_greater(median_step(detector, window), before);
  return before > 0 && before < CONSTANT_SHARE * detector->usual_step;
}

bool si_excitation_find_rests(si_excitation *detector, const si_window *window) {
  const double noise = median_step(detector, window);
  double largest = 0;
  for (unsigned t = 0; t + 1 < window->count; t++)
    largest = si_greater(step_after(detector, window, t), largest);
  if (noise == 0 || largest < SI_EVENT_VARIANCES * noise)
    return false;
  detector->usual_step = si_greater(sqrt(largest * noise) / CONSTANT_SHARE, detector->usual_step);
  detector->noisy_rests = true;
  return true;
}

void si_excitation_drop_pauses(const si_excitation *detector, si_window *window, unsigned kept) {
  unsigned first = window->count - kept;
  for (unsigned t = first; t-- > 1;)
    if (step_after(detector, window, t - 1) > CONSTANT_SHARE * detector->usual_step)
      si_window_move(window, t, --first);
  window->count -= first;
}

si_frame_kind si_excitation_classify(si_excitation *detector, const double *x, const double *y) {
  const si_shape *shape = detector->shape;
  const unsigned n = shape->terms, m = shape->targets, signals = signal_terms(shape);
  double *row = detector->row;
  /* With only a constant to regress on, the targets are all that can move. */
  const double step = signals ? squared_step(row, x, signals) : squared_step(row + n, y, m);
  memcpy(row, x, n * sizeof(double));
  memcpy(row + n, y, m * sizeof(double));

  detector->usual_step *= USUAL_STEP_DECAY;
  const double bound = CONSTANT_SHARE * detector->usual_step;
  if (step > bound) {
    detector->constant_frames = 0;
    return SI_FRAME_EXCITED;
  }
  const bool quiet = energy(x, shape->term_origin, signals) <= bound;
  if (detector->noisy_rests || (quiet && energy(y, shape->target_origin, m) == 0))
    return SI_FRAME_SILENT;
  if (detector->constant_frames < HANGOVER_FRAMES) {
    detector->constant_frames++;
    return SI_FRAME_EXCITED;
  }
  /* A quiet frame still shows the constant term. */
  return quiet && !shape->constant ? SI_FRAME_SILENT : SI_FRAME_CONSTANT;
}

void si_excitation_archive(si_excitation *detector, si_archive *archive) {
  si_archive_reals(archive, detector->row, row_width(detector));
  si_archive_real(archive, &detector->usual_step);
  si_archive_count(archive, &detector->constant_frames, HANGOVER_FRAMES);
  si_archive_flag(archive, &detector->noisy_rests);
}
