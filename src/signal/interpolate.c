/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Band-limited interpolation by a Blackman-windowed sinc, tabulated between whole frames. */
#include "signal/transform.h"

#include "util/fail.h"

#include <math.h>
#include <stdlib.h>

enum {
  REACH = SYSIDENT_INTERPOLATOR_REACH, /* errors are below -70 dB up to 97% of the band */
  LENGTH = 2 * REACH,
  PHASES = 256, /* with straight lines between them, which adds -90 dB */
  CHAINS = 8,
};

struct sysident_interpolator {
  double kernels[PHASES + 1][LENGTH];
};

sysident_status sysident_interpolator_create(sysident_interpolator **interpolator,
                                             sysident_error *error) {
  sysident_interpolator *self = *interpolator = malloc(sizeof *self);
  if (!self)
    return si_fail(error, SYSIDENT_ERROR_MEMORY, "Could not allocate an interpolator.");
  for (int phase = 0; phase <= PHASES; phase++)
    for (int k = 0; k < LENGTH; k++) {
      const double x = M_PI * (k + 1 - REACH - (double)phase / PHASES);
      const double window = 0.42 + 0.5 * cos(x / REACH) + 0.08 * cos(2 * x / REACH);
      self->kernels[phase][k] = x == 0 ? 1 : window * sin(x) / x;
    }
  return SYSIDENT_OK;
}

void sysident_interpolator_destroy(sysident_interpolator *interpolator) {
  free(interpolator);
}

void sysident_interpolate(const sysident_interpolator *interpolator, const double *values,
                          unsigned channels, double position, double *out) {
  const double whole = floor(position), phase = (position - whole) * PHASES;
  const size_t row = phase < PHASES ? (size_t)phase : PHASES - 1;
  const double *below = interpolator->kernels[row], *above = interpolator->kernels[row + 1];
  const double along = phase - (double)row;
  values += ((ptrdiff_t)whole + 1 - REACH) * channels;
  for (size_t channel = 0; channel < channels; channel++) {
    double sums[CHAINS] = {0};
    for (size_t first = 0; first < LENGTH; first += CHAINS)
      for (size_t k = first; k < first + CHAINS; k++)
        sums[k - first] +=
            values[k * channels + channel] * (below[k] + along * (above[k] - below[k]));
    out[channel] = 0;
    for (size_t chain = 0; chain < CHAINS; chain++)
      out[channel] += sums[chain];
  }
}
