/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "trials.h"

#include "expect.h"
#include "literal.h"

#include <stdlib.h>

sysident_settings pruned_settings(unsigned taps, double lambda) {
  sysident_settings settings = settings_for(2, taps);
  settings.tuning.lambda = lambda;
  settings.prune = true;
  return settings;
}

enum {
  MOMENTS = 16
};

static size_t moment(stream s, size_t index) {
  return s.length - (MOMENTS - 1 - index) * (s.length / 4 / MOMENTS);
}

static double library_misfit(const sysident_settings *settings, stream s, const double *response) {
  sysident *ident = create(settings);
  double sum = 0;
  for (size_t i = 0; i < MOMENTS; i++) {
    learn(ident, stream_part(s, i ? moment(s, i - 1) : 0, moment(s, i)));
    const double *h = sysident_read_model(ident)->coefficients;
    for (size_t j = 0; j < settings->layout.taps; j++)
      sum += (h[j] - response[j]) * (h[j] - response[j]);
  }
  sysident_destroy(ident);
  return sum;
}

static double told_misfit(const sysident_settings *settings, stream s, const double *response) {
  const size_t taps = settings->layout.taps;
  const size_t active = count_nonzero(response, taps);
  sysident_tuning tuning = settings->tuning;
  if (tuning.lambda == 0)
    tuning.lambda = 1 - 1 / fmax(fmax(1000, 32.0 * (double)taps), tuning.rate);
  literal filter = literal_new(active, 1, tuning, 1e6);
  double *x = allocate(active, sizeof(double));
  double sum = 0;
  for (size_t i = 0, t = taps - 1; i < MOMENTS; i++) {
    for (; t < moment(s, i); t++) {
      for (size_t j = 0, k = 0; j < taps; j++)
        if (response[j] != 0)
          x[k++] = *stream_at(s, t - j, 0);
      double error;
      literal_step(&filter, x, stream_at(s, t, 1), &error);
    }
    for (size_t j = 0, k = 0; j < taps; j++)
      if (response[j] != 0)
        sum += pow(filter.h[k++] - response[j], 2);
  }
  free(x);
  literal_free(&filter);
  return sum;
}

void add_misfits(misfits *sums, sysident_settings settings, stream s, const double *response) {
  sums->pruned += library_misfit(&settings, s, response);
  settings.prune = false;
  sums->dense += library_misfit(&settings, s, response);
  if (count_nonzero(response, settings.layout.taps) < settings.layout.taps)
    sums->told += told_misfit(&settings, s, response);
}
