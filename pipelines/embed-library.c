/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* libsysident alone: finds a three-tap filter from its input and its noisy output.
 *
 *   cc embed-library.c $(pkg-config --cflags --libs sysident) */
#include <stdio.h>
#include <stdlib.h>
#include <sysident.h>

enum {
  TAPS = 3,
  BLOCK = 100,
  BLOCKS = 20
};

static double noise(void) {
  return 2.0 * rand() / RAND_MAX - 1;
}

/* Stands in for a measurement. Each frame is an input and then an output. */
static void measure(double frames[BLOCK][2]) {
  static double before, before_that;
  for (int t = 0; t < BLOCK; t++) {
    double input = noise();
    frames[t][0] = input;
    frames[t][1] = 0.8 * input - 0.4 * before + 0.2 * before_that + 0.01 * noise();
    before_that = before;
    before = input;
  }
}

int main(void) {
  sysident_settings settings = sysident_default_settings();
  settings.layout.channels = 2;
  settings.layout.taps = TAPS;

  sysident *ident;
  sysident_error error;
  if (sysident_create(&settings, &ident, &error) != SYSIDENT_OK) {
    fprintf(stderr, "%s\n", error.message);
    return EXIT_FAILURE;
  }

  for (int block = 0; block < BLOCKS; block++) {
    double frames[BLOCK][2], residual[BLOCK];
    measure(frames);
    sysident_process(ident, frames[0], BLOCK, residual);
  }

  const sysident_model *model = sysident_read_model(ident);
  for (unsigned tap = 0; tap < model->regressors; tap++)
    printf("h[%u] = %7.4f +/- %.4f\n", tap, model->coefficients[tap], model->std_errors[tap]);
  sysident_destroy(ident);
  return EXIT_SUCCESS;
}
