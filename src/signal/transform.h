/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A real Fourier transform, with the array that holds its time side. */
#pragma once

#include "sysident-signal.h"
#include "util/arena.h"

#include <complex.h>
#include <kiss_fftr.h>

enum {
  SI_HOPS = 3 /* in a segment: the squares of Hann's window then add up to a constant */
};

typedef struct {
  size_t size, bins;
  float *time; /* [size] */
  kiss_fftr_cfg forward, inverse;
} si_transform;

/* For a `place` function. The size is the first fast one from `least` up. */
void si_transform_place(si_transform *transform, size_t least, si_arena *arena);

/* Fills the time side with one channel, times `gain`, and zeros after it. */
void si_transform_load(si_transform *transform, sysident_excerpt signal, unsigned channel,
                       double gain);

/* Neither scales, so the two in turn multiply by the size. */
void si_transform_forward(si_transform *transform, float complex *spectrum);
void si_transform_inverse(si_transform *transform, const float complex *spectrum);

/* The spectrum of `length` frames from `first` under Hann's window. They may lie outside. */
void si_transform_segment(si_transform *transform, sysident_excerpt signal, unsigned channel,
                          double gain, int64_t first, size_t length, float complex *spectrum);

/* The time side at a lag of either sign. */
static inline float si_transform_at(const si_transform *transform, int64_t lag) {
  return transform->time[lag < 0 ? lag + (int64_t)transform->size : lag];
}

static inline float si_power(float complex value) {
  return crealf(value) * crealf(value) + cimagf(value) * cimagf(value);
}

/* The gain that brings the largest sample to 1, so that single precision holds any scale. */
double si_excerpt_gain(sysident_excerpt signal);

sysident_status si_excerpt_check(sysident_excerpt signal, sysident_error *error);

/* Sorts the values. */
float si_median(float *values, size_t count);
