/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "signals.h"

#include "expect.h"

#include <stdio.h>
#include <stdlib.h>

uint64_t varied_seed(uint64_t usual) {
  const char *chosen = getenv("SYSIDENT_SEED");
  return usual + (chosen ? strtoull(chosen, NULL, 0) << 32 : 0);
}

uint64_t test_seed(uint64_t run) {
  return si_random_bits(&(si_random){varied_seed(run)});
}

unsigned test_runs(unsigned usual) {
  const char *asked = getenv("SYSIDENT_RUNS");
  return asked ? (unsigned)strtoul(asked, NULL, 10) : usual;
}

stream stream_new(size_t length, unsigned channels) {
  return (stream){allocate(length * channels, sizeof(double)), length, channels};
}

void add_noise(stream s, unsigned channel, double deviation, double pole, si_random *random) {
  double value = si_random_normal(random);
  for (size_t t = 0; t < s.length; t++) {
    value = pole * value + sqrt(1 - pole * pole) * si_random_normal(random);
    *stream_at(s, t, channel) += deviation * value;
  }
}

void add_filtered(stream s, unsigned from, unsigned to, const double *response, size_t taps,
                  size_t first, size_t end) {
  for (size_t t = first; t < end; t++) {
    double sum = 0;
    for (size_t lag = 0; lag < taps && lag <= t; lag++)
      sum += response[lag] * *stream_at(s, t - lag, from);
    *stream_at(s, t, to) += sum;
  }
}

static void normalise(double *response, size_t taps) {
  double energy = 0;
  for (size_t i = 0; i < taps; i++)
    energy += response[i] * response[i];
  for (size_t i = 0; i < taps; i++)
    response[i] /= sqrt(energy);
}

void draw_response(double *response, size_t taps, si_random *random) {
  for (size_t i = 0; i < taps; i++)
    response[i] = si_random_normal(random);
  normalise(response, taps);
}

double *random_response(size_t taps, si_random *random) {
  double *response = allocate(taps, sizeof(double));
  draw_response(response, taps, random);
  return response;
}

double *sparse_response(size_t taps, size_t active, si_random *random) {
  double *response = allocate(taps, sizeof(double));
  while (count_nonzero(response, taps) < active) {
    const unsigned lag = si_random_below(random, taps);
    const double size = 0.3 + si_random_uniform(random);
    response[lag] = si_random_below(random, 2) ? size : -size;
  }
  normalise(response, taps);
  return response;
}

double *fading_response(size_t taps, double fall_db, si_random *random) {
  double *response = random_response(taps, random);
  for (size_t j = 0; j < taps; j++)
    response[j] *= pow(10, -fall_db / 20 * (double)j / (double)taps);
  normalise(response, taps);
  return response;
}

stream coloured_stream(size_t length, const double *response, size_t taps, double pole,
                       double noise, si_random *random) {
  const stream s = stream_new(length, 2);
  add_noise(s, 0, 1, pole, random);
  add_noise(s, 1, noise, 0, random);
  add_filtered(s, 0, 1, response, taps, 0, length);
  return s;
}

stream fir_stream(size_t length, const double *response, size_t taps, double noise,
                  si_random *random) {
  return coloured_stream(length, response, taps, 0, noise, random);
}

sysident_settings settings_for(unsigned channels, unsigned taps) {
  sysident_settings settings = sysident_default_settings();
  settings.layout.channels = channels;
  settings.layout.taps = taps;
  return settings;
}

sysident *create(const sysident_settings *settings) {
  sysident *ident;
  sysident_error error;
  if (sysident_create(settings, &ident, &error) != SYSIDENT_OK) {
    printf("Bail out! %s\n", error.message);
    exit(EXIT_FAILURE);
  }
  return ident;
}

double *process_in_buffers(sysident *ident, stream s, size_t buffer) {
  const size_t width = sysident_output_width(ident);
  double *out = allocate(s.length * width, sizeof(double));
  for (size_t t = 0; t < s.length; t += buffer)
    sysident_process(ident, stream_at(s, t, 0), buffer < s.length - t ? buffer : s.length - t,
                     out + t * width);
  return out;
}

void learn(sysident *ident, stream s) {
  free(process_in_buffers(ident, s, s.length));
}

double *process_afresh(const sysident_settings *settings, stream s, size_t buffer) {
  sysident *ident = create(settings);
  double *out = process_in_buffers(ident, s, buffer);
  sysident_destroy(ident);
  return out;
}

double relative_error(const double *a, const double *b, size_t count) {
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < count; i++) {
    error += (a[i] - b[i]) * (a[i] - b[i]);
    size += b[i] * b[i];
  }
  return sqrt(error / size);
}

double largest_difference(const double *a, const double *b, size_t count) {
  double largest = 0;
  for (size_t i = 0; i < count; i++)
    largest = isnan(a[i] - b[i]) ? INFINITY : fmax(largest, fabs(a[i] - b[i]));
  return largest;
}

double power_db(const double *values, size_t count, size_t stride) {
  double energy = 0;
  for (size_t i = 0; i < count; i++)
    energy += values[i * stride] * values[i * stride];
  return 10 * log10(energy / (double)count);
}

double attenuation_over(stream s, const double *residual, size_t first, size_t count) {
  return power_db(stream_at(s, first, s.channels - 1), count, s.channels) -
         power_db(residual + first, count, 1);
}

size_t count_nonzero(const double *values, size_t count) {
  size_t nonzero = 0;
  for (size_t i = 0; i < count; i++)
    nonzero += values[i] != 0;
  return nonzero;
}

bool all_finite(const double *values, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (!isfinite(values[i]))
      return false;
  return true;
}
