/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "signal/transform.h"

#include "util/fail.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
  LEAST_SIZE = 16
};

static kiss_fftr_cfg place_plan(size_t size, bool inverse, si_arena *arena) {
  size_t bytes = 0;
  kiss_fftr_alloc((int)size, inverse, NULL, &bytes);
  void *memory = si_arena_take(arena, bytes, 1);
  return memory ? kiss_fftr_alloc((int)size, inverse, memory, &bytes) : NULL;
}

void si_transform_place(si_transform *transform, size_t least, si_arena *arena) {
  const int wanted = least < LEAST_SIZE ? LEAST_SIZE : (int)least;
  transform->size = 2 * (size_t)kiss_fft_next_fast_size((wanted + 1) / 2);
  transform->bins = transform->size / 2 + 1;
  transform->time = si_arena_take(arena, transform->size, sizeof(float));
  transform->forward = place_plan(transform->size, false, arena);
  transform->inverse = place_plan(transform->size, true, arena);
}

void si_transform_load(si_transform *transform, sysident_excerpt signal, unsigned channel,
                       double gain) {
  for (size_t t = 0; t < signal.frames; t++) {
    const float value = (float)(gain * signal.values[t * signal.channels + channel]);
    transform->time[t] = isfinite(value) ? value : 0;
  }
  memset(transform->time + signal.frames, 0, (transform->size - signal.frames) * sizeof(float));
}

void si_transform_forward(si_transform *transform, float complex *spectrum) {
  kiss_fftr(transform->forward, transform->time, (kiss_fft_cpx *)spectrum);
}

void si_transform_inverse(si_transform *transform, const float complex *spectrum) {
  kiss_fftri(transform->inverse, (const kiss_fft_cpx *)spectrum, transform->time);
}

void si_transform_segment(si_transform *transform, sysident_excerpt signal, unsigned channel,
                          double gain, int64_t first, size_t length, float complex *spectrum) {
  const double step = M_PI / (double)length, twice_cosine = 2 * cos(step);
  double root = sin(step / 2), before = -root; /* of the window, by the recurrence of sines */
  memset(transform->time, 0, transform->size * sizeof(float));
  for (size_t k = 0, t = (size_t)first; k < length; k++, t++) {
    const double value = t < signal.frames ? signal.values[t * signal.channels + channel] : 0;
    const double next = twice_cosine * root - before;
    transform->time[k] = isfinite(value) ? (float)(gain * value * root * root) : 0;
    before = root;
    root = next;
  }
  si_transform_forward(transform, spectrum);
}

double si_excerpt_gain(sysident_excerpt signal) {
  double largest = 0;
  for (size_t i = 0; i < signal.frames * signal.channels; i++)
    if (fabs(signal.values[i]) > largest && isfinite(signal.values[i]))
      largest = fabs(signal.values[i]);
  return largest > 0 ? 1 / largest : 1;
}

sysident_status si_excerpt_check(sysident_excerpt signal, sysident_error *error) {
  if (signal.channels == 0 || signal.frames == 0)
    return si_fail(error, SYSIDENT_ERROR_SETTINGS, "A signal has no channels or no frames.");
  if (signal.frames > SYSIDENT_MAX_EXCERPT)
    return si_fail(error, SYSIDENT_ERROR_LIMIT, "A signal has %zu frames, and the limit is %d.",
                   signal.frames, SYSIDENT_MAX_EXCERPT);
  return SYSIDENT_OK;
}

static int compare(const void *a, const void *b) {
  const float x = *(const float *)a, y = *(const float *)b;
  return (x > y) - (x < y);
}

float si_median(float *values, size_t count) {
  qsort(values, count, sizeof *values, compare);
  return values[count / 2];
}
