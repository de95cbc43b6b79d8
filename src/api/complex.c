/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "api/complex.h"

/* The I part of a term in an engine's model. The long engine keeps each part's taps together. */
static size_t part_distance(const sysident *ident) {
  return ident->class == &si_long_engine ? ident->layout.taps : 1;
}

static size_t real_term(const sysident *ident, size_t term) {
  return 2 * term - term % part_distance(ident);
}

static double *take(si_arena *arena, bool wanted, uint64_t count) {
  return wanted ? si_arena_take(arena, count, sizeof(double)) : NULL;
}

/* Each entry a + ib becomes the block [a, -sign b; sign b, a]. `imag` may be NULL. */
static void unfold(const sysident *ident, size_t rows, const double *real, const double *imag,
                   double sign, double *to) {
  const size_t n = ident->model.regressors, apart = part_distance(ident);
  for (size_t row = 0; row < rows && to; row++) {
    for (size_t j = 0; j < n; j++) {
      double *upper = to + 4 * row * n + real_term(ident, j), *lower = upper + 2 * n;
      upper[0] = lower[apart] = real[row * n + j];
      lower[0] = imag ? sign * imag[row * n + j] : 0;
      upper[apart] = -lower[0];
    }
  }
}

static void place_start(sysident *ident, si_arena *arena) {
  const sysident_model *given = &ident->start;
  const size_t m = given->targets, n = given->regressors;
  const bool has_covariance =
      given->covariance && given->covariance_imag && part_distance(ident) == 1;
  double *coefficients = take(arena, given->coefficients, 4 * m * n);
  double *errors = take(arena, given->std_errors, 4 * m * n);
  double *noise = take(arena, given->noise, 2 * m);
  double *covariance = take(arena, has_covariance, 4 * (uint64_t)n * n);
  unfold(ident, m, given->coefficients, given->coefficients_imag, 1, coefficients);
  unfold(ident, m, given->std_errors, given->std_errors, 1, errors);
  unfold(ident, n, given->covariance, given->covariance_imag, -1, covariance);
  for (size_t i = 0; errors && i < 4 * m * n; i++)
    errors[i] = fabs(errors[i]);
  for (size_t o = 0; noise && o < 2 * m; o++)
    noise[o] = given->noise[o / 2] / sqrt(2);
  ident->job.start = (sysident_model){.modes = given->modes,
                                      .targets = 2 * given->targets,
                                      .regressors = 2 * given->regressors,
                                      .coefficients = coefficients,
                                      .std_errors = errors,
                                      .noise = noise,
                                      .covariance = covariance,
                                      .state = given->state};
}

void si_complex_place(sysident *ident, si_arena *arena) {
  const size_t m = ident->job.shape->targets, n = ident->job.shape->terms;
  si_model_buffers *real = &ident->real_buffers;
  real->coefficients = take(arena, true, m * n);
  real->std_errors = take(arena, true, m * n);
  real->noise = take(arena, true, m);
  real->covariance = take(arena, n / 2 <= SYSIDENT_MAX_COVARIANCE_REGRESSORS, n * n);
  real->residual_white = si_arena_take(arena, m, sizeof(bool));
  real->undetermined = si_arena_take(arena, n, sizeof(bool));
  ident->coherence = take(arena, ident->class == &si_long_engine, m / 2 * SYSIDENT_COHERENCE_BANDS);
  place_start(ident, arena);
}

/* The carrier turns what the inputs make, and leaves the feedback as it is. */
static void fold_target(const sysident *ident, const si_model_buffers *real, size_t o,
                        si_model_buffers *model) {
  const size_t n = ident->model.regressors, apart = part_distance(ident);
  const size_t taps = (size_t)ident->layout.inputs.count * ident->layout.taps;
  const si_phasor turn = ident->carrier.turns[ident->phase];
  const double phase_error = si_carrier_phase_error(&ident->carrier);
  for (size_t j = 0; j < n; j++) {
    const size_t upper = 4 * o * n + real_term(ident, j), lower = upper + 2 * n;
    const si_phasor h = {real->coefficients[upper], real->coefficients[lower]};
    const si_phasor turned = j < taps ? si_times(h, turn) : h;
    const double *errors = real->std_errors;
    model->coefficients[o * n + j] = turned.re + 0.0; /* which drops the sign of a zero */
    model->coefficients_imag[o * n + j] = turned.im + 0.0;
    model->std_errors[o * n + j] = hypot(hypot(errors[upper], errors[lower + apart]) / sqrt(2),
                                         j < taps ? phase_error * hypot(h.re, h.im) : 0);
  }
  model->noise[o] = hypot(real->noise[2 * o], real->noise[2 * o + 1]);
  model->residual_white[o] = real->residual_white[2 * o] && real->residual_white[2 * o + 1];
  for (size_t band = 0; real->coherence && band < SYSIDENT_COHERENCE_BANDS; band++) {
    const double *parts = real->coherence + 2 * o * SYSIDENT_COHERENCE_BANDS + band;
    model->coherence[o * SYSIDENT_COHERENCE_BANDS + band] =
        (parts[0] + parts[SYSIDENT_COHERENCE_BANDS]) / 2;
  }
}

/* P is that of the coefficients' conjugates. */
static void fold_covariance(size_t n, const double *real, si_model_buffers *model) {
  for (size_t i = 0; i < n; i++) {
    for (size_t j = 0; j < n; j++) {
      model->covariance[i * n + j] = real[4 * i * n + 2 * j];
      model->covariance_imag[i * n + j] = real[4 * i * n + 2 * j + 1];
    }
  }
}

void si_complex_fold(const sysident *ident, const si_model_buffers *real, si_model_buffers *model) {
  const size_t n = ident->model.regressors;
  model->modes = 1;
  model->memory = real->memory;
  model->coherence = ident->coherence;
  *model->carrier_offset =
      si_carrier_frequency(&ident->carrier, ident->phase) / model->sample_period;
  for (size_t o = 0; o < ident->model.targets; o++)
    fold_target(ident, real, o, model);
  for (size_t j = 0; real->undetermined && j < n; j++)
    model->undetermined[j] = real->undetermined[2 * j] || real->undetermined[2 * j + 1];
  if (!real->undetermined)
    model->undetermined = NULL;
  if (real->covariance)
    fold_covariance(n, real->covariance, model);
  else
    model->covariance = model->covariance_imag = NULL;
}
