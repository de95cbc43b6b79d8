/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What regimes.py calls, so that it need not know the library's structs. */
#include "sysident.h"

int fit_two_modes(double *frames, size_t rows, int arx, double *second);

/* Takes frames of (u, y), and writes each row's probability of the second mode. */
int fit_two_modes(double *frames, size_t rows, int arx, double *second) {
  const sysident_layout layout = {.channels = 2, .taps = arx, .feedback = arx, .intercept = true};
  sysident_log log = {.rows = rows, .channels = 2};
  log.values = frames;
  sysident_regimes *found;
  if (sysident_fit_regimes(&layout, &log, &(sysident_regime_settings){.modes = 2}, &found, NULL))
    return 1;
  for (size_t row = 0; row < rows; row++)
    second[row] = 1 - found->probabilities[row * found->model.modes];
  sysident_regimes_free(found);
  return 0;
}
