/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Complex streams for the tests, and complex RLS as the textbooks print it. */
#pragma once

#include "expect.h"
#include "signals.h"

#include <complex.h>
#include <stdlib.h>
#include <string.h>

#define TWO_PI 6.283185307179586

enum {
  SENT,
  RECEIVED
};

static inline double complex *signal_at(stream s, size_t frame, unsigned signal) {
  return (double complex *)stream_at(s, frame, 2 * signal);
}

static inline double squared(double complex z) {
  return creal(z) * creal(z) + cimag(z) * cimag(z);
}

/* Of unit power. */
double complex complex_noise(si_random *random);
double complex qpsk_symbol(si_random *random);

/* Rayleigh taps of unit energy in all. The caller frees them. */
double complex *random_channel(size_t taps, si_random *random);

typedef struct {
  size_t length;
  const double complex *channel;
  size_t taps;
  double noise;   /* rms */
  double offset;  /* cycles a frame, at the start */
  double drift;   /* what it has gained by the end */
  double pole;    /* of a filter on the symbols; 0 leaves them white */
  size_t silence; /* frames before the first symbol */
} link;

/* QPSK on the first signal, and what is received of it on the second. */
stream transmit(const link *setup, si_random *random);

/* Default settings for two complex signals. */
sysident_settings complex_settings(unsigned taps);

/* |taps - channel|^2 for the first target, after the best common phase if `any_phase`. */
double tap_error(const sysident_model *model, const double complex *channel, bool any_phase);

/* Of out[frame][2], over the noise's power, in dB. */
double excess_db(const double *out, size_t first, size_t end, double noise);

typedef struct {
  size_t n;
  double lambda, eta, gamma_bar;
  double complex *h, *p, *gain;
} complex_rls;

complex_rls complex_rls_new(size_t n, double lambda, double p0);
void complex_rls_free(complex_rls *rls);

/* Learns y = h'x, and returns the a priori error. */
double complex complex_rls_step(complex_rls *rls, const double complex *x, double complex y);

/* Runs it on the taps of a stream's first signal. The caller frees the residual. */
double *complex_rls_run(complex_rls *rls, stream s);
