/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The frequency response of y = B u + A y from one input to one output, G = F^-1 B, and with a
 * single output its standard errors by the delta method:
 *
 *   d ln G = dB / B + dA / F        magnitude: its real part; phase: its imaginary part */
#include "logs/memory.h"
#include "plant/estimate.h"
#include "sysident-log.h"
#include "util/solve.h"

#include <math.h>
#include <stdlib.h>

#define DECIBELS_PER_NEPER (20 / M_LN10)
#define DEGREES_PER_RADIAN (180 / M_PI)

static double complex delay_of(double angle, size_t lag) {
  return cexp(-I * angle * (double)lag);
}

static double complex coefficient(const sysident_model *model, size_t index) {
  return model->coefficients[index] +
         I * (model->layout->is_complex ? model->coefficients_imag[index] : 0);
}

/* Fills system[output][outputs + 1] with F and the input's column of B, less the common delay. */
static void fill_system(const sysident_model *model, unsigned input, double angle,
                        double complex *system) {
  const sysident_layout *layout = model->layout;
  const size_t m = model->targets, taps = (size_t)layout->inputs.count * layout->taps;
  for (size_t i = 0; i < m; i++) {
    const size_t h = i * model->regressors;
    double complex *row = system + i * (m + 1);
    for (size_t j = 0; j <= m; j++)
      row[j] = i == j;
    for (size_t k = 0; k < m * layout->feedback; k++)
      row[k / layout->feedback] -=
          coefficient(model, h + taps + k) * delay_of(angle, k % layout->feedback + 1);
    for (size_t tap = 0; tap < layout->taps; tap++)
      row[m] += coefficient(model, h + (size_t)input * layout->taps + tap) * delay_of(angle, tap);
  }
}

/* `slopes` is room for a value for each regressor. */
static void find_errors(const sysident_model *model, unsigned input, double angle,
                        const double complex *system, double complex *slopes,
                        sysident_response *response) {
  const sysident_layout *layout = model->layout;
  const size_t n = model->regressors;
  const double scale = sqrt(si_covariance_scale(model->std_errors, model->covariance, n));
  double magnitude = 0, phase = 0;
  for (unsigned i = 0; i < n; i++) {
    const sysident_term term = sysident_layout_regressor(layout, i);
    slopes[i] = 0;
    if (term.kind == SYSIDENT_TERM_OUTPUT)
      slopes[i] = scale * delay_of(angle, term.lag) / system[0];
    else if (term.kind == SYSIDENT_TERM_INPUT && i / layout->taps == input)
      slopes[i] = scale * delay_of(angle, i % layout->taps) / system[1];
  }
  for (size_t i = 0; i < n * n; i++) {
    magnitude += creal(slopes[i / n]) * model->covariance[i] * creal(slopes[i % n]);
    phase += cimag(slopes[i / n]) * model->covariance[i] * cimag(slopes[i % n]);
  }
  response->decibels_error = DECIBELS_PER_NEPER * sqrt(fmax(magnitude, 0));
  response->degrees_error = DEGREES_PER_RADIAN * sqrt(fmax(phase, 0));
}

sysident_status sysident_frequency_response(const sysident_model *model, unsigned target,
                                            unsigned input, const double *frequencies, size_t count,
                                            sysident_response *responses, sysident_error *error) {
  const size_t m = model->targets, cells = m * (m + 1);
  double complex *system = si_log_memory(cells + model->regressors, sizeof *system, error);
  if (!system)
    return SYSIDENT_ERROR_MEMORY;
  size_t first = 0; /* leading taps of zero are dead time, whose phase needs no unwrapping */
  const size_t taps = (size_t)target * model->regressors + (size_t)input * model->layout->taps;
  while (first + 1 < model->layout->taps && coefficient(model, taps + first) == 0)
    first++;
  double phase = 0;
  for (size_t k = 0; k < count; k++) {
    const double angle = 2 * M_PI * frequencies[k];
    responses[k] = (sysident_response){0};
    fill_system(model, input, angle, system);
    if (m == 1 && model->covariance && model->std_errors && !model->layout->is_complex)
      find_errors(model, input, angle, system, system + cells, &responses[k]);
    si_solve(system, (unsigned)m, 1);
    const double complex gain = system[target * (m + 1) + m] / delay_of(angle, first);
    phase += remainder(carg(gain) - phase, 2 * M_PI);
    responses[k].decibels = DECIBELS_PER_NEPER * log(cabs(gain));
    responses[k].degrees =
        DEGREES_PER_RADIAN *
        (phase - angle * ((double)(model->layout->delay + first) - model->layout->target_delay));
  }
  free(system);
  return SYSIDENT_OK;
}
