/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The probability of each mode at each row, by the forward-backward recursion (Rabiner, 1989):
 *
 *   a[t] = b[t] (T' a[t-1])        c[t] = T (b[t+1] c[t+1])        p[t] = a[t] c[t], each scaled to
 * sum 1
 *
 * b is the Gaussian likelihood of a mode's residual, plus a floor that all modes share. So a row
 * that no mode explains says nothing, like one with a missing value, and stays with its neighbours.
 */
#include "logs/memory.h"
#include "sysident-log.h"
#include "util/fail.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#define OUTLIER_DEVIATIONS 5.0 /* the floor is the noisiest mode's likelihood there */
#define LEAST_TRANSITION 1e-6  /* a jump that was never counted may still have happened */
#define LEAST_NOISE_SHARE 1e-6 /* of the noisiest mode's, for a mode that fits exactly */

static bool is_live(const sysident_model *model, size_t mode) {
  return model->occupancy[mode] > 0;
}

static double widest_noise(const sysident_model *model, size_t target) {
  double widest = sqrt(DBL_MIN);
  for (size_t mode = 0; mode < model->modes; mode++)
    widest = fmax(widest, is_live(model, mode) ? model->noise[mode * model->targets + target] : 0);
  return widest;
}

/* Fills a mode's column of b[row][mode]. */
static void weigh_mode(const sysident_layout *layout, const sysident_model *model, size_t mode,
                       const sysident_log *log, double *predicted, double *b) {
  const size_t targets = model->targets, modes = model->modes;
  sysident_predict(layout, model->coefficients + mode * targets * model->regressors, log,
                   predicted);
  for (size_t row = 0; row < log->rows; row++)
    b[row * modes + mode] = 1;
  for (size_t i = 0; i < targets; i++) {
    const double widest = widest_noise(model, i);
    const double noise = fmax(model->noise[mode * targets + i], LEAST_NOISE_SHARE * widest);
    const double floor = exp(-0.5 * OUTLIER_DEVIATIONS * OUTLIER_DEVIATIONS);
    for (size_t row = 0; row < log->rows; row++) {
      const double y = log->values[row * log->channels + layout->outputs.index[i]];
      const double z = (y - predicted[row * targets + i]) / noise;
      if (isfinite(z))
        b[row * modes + mode] *= floor + widest / noise * exp(-0.5 * z * z);
    }
  }
}

static void normalise(double *values, size_t count) {
  double sum = 0;
  for (size_t i = 0; i < count; i++)
    sum += values[i];
  for (size_t i = 0; i < count; i++)
    values[i] = sum > 0 ? values[i] / sum : 1 / (double)count;
}

static double transition(const sysident_model *model, size_t from, size_t to) {
  return model->transition[from * model->modes + to] + LEAST_TRANSITION;
}

static void forward(const sysident_model *model, const double *b, size_t rows, double *p) {
  const size_t modes = model->modes;
  for (size_t row = 0; row < rows; row++) {
    for (size_t to = 0; to < modes; to++) {
      double prior = row ? 0 : model->occupancy[to];
      for (size_t from = 0; row && from < modes; from++)
        prior += p[(row - 1) * modes + from] * transition(model, from, to);
      p[row * modes + to] = prior * b[row * modes + to];
    }
    normalise(p + row * modes, modes);
  }
}

static void backward(const sysident_model *model, const double *b, size_t rows, double *p) {
  const size_t modes = model->modes;
  double c[SYSIDENT_MAX_MODES], later[SYSIDENT_MAX_MODES];
  for (size_t mode = 0; mode < modes; mode++)
    c[mode] = 1;
  for (size_t row = rows; row-- > 0;) {
    for (size_t mode = 0; mode < modes; mode++) {
      p[row * modes + mode] *= c[mode];
      later[mode] = b[row * modes + mode] * c[mode];
    }
    normalise(p + row * modes, modes);
    for (size_t from = 0; from < modes; from++) {
      c[from] = 0;
      for (size_t to = 0; to < modes; to++)
        c[from] += transition(model, from, to) * later[to];
    }
    normalise(c, modes);
  }
}

sysident_status sysident_smooth_modes(const sysident_layout *layout, const sysident_model *model,
                                      const sysident_log *log, double *probabilities,
                                      sysident_error *error) {
  if (!model->noise || !model->occupancy || !model->transition || model->modes > SYSIDENT_MAX_MODES)
    return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                   "The model lacks the noise, the occupancy or the transitions of its modes.");
  double *b =
      si_log_memory((uint64_t)log->rows * (model->modes + model->targets), sizeof *b, error);
  if (!b)
    return SYSIDENT_ERROR_MEMORY;
  for (size_t mode = 0; mode < model->modes; mode++)
    if (is_live(model, mode))
      weigh_mode(layout, model, mode, log, b + log->rows * model->modes, b);
  forward(model, b, log->rows, probabilities);
  backward(model, b, log->rows, probabilities);
  free(b);
  return SYSIDENT_OK;
}
