/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Streams for the library's tests, and ways to run and score them. */
#pragma once

#include "sysident.h"
#include "util/random.h"

typedef struct {
  double *frames; /* interleaved; the caller frees it */
  size_t length;
  unsigned channels;
} stream;

/* `usual`, unless SYSIDENT_SEED in the environment asks for fresh seeds. */
uint64_t varied_seed(uint64_t usual);

/* The seed of a test's run: varied_seed(run), well mixed. */
uint64_t test_seed(uint64_t run);

/* How many random trials to make: `usual`, or SYSIDENT_RUNS from the environment. */
unsigned test_runs(unsigned usual);

stream stream_new(size_t length, unsigned channels);

static inline double *stream_at(stream s, size_t frame, unsigned channel) {
  return s.frames + frame * s.channels + channel;
}

static inline stream stream_part(stream s, size_t first, size_t end) {
  return (stream){stream_at(s, first, 0), end - first, s.channels};
}

/* Adds an AR(1) signal with this deviation to a channel. A pole of 0 is white noise. */
void add_noise(stream s, unsigned channel, double deviation, double pole, si_random *random);

/* Adds channel `from`, filtered by the response, to channel `to` in frames first ... end - 1. */
void add_filtered(stream s, unsigned from, unsigned to, const double *response, size_t taps,
                  size_t first, size_t end);

/* A random response of unit energy. The caller frees it. */
double *random_response(size_t taps, si_random *random);

/* The same in the caller's array. */
void draw_response(double *response, size_t taps, si_random *random);

/* `active` taps of like size at random lags, with unit energy. The caller frees it. */
double *sparse_response(size_t taps, size_t active, si_random *random);

/* A random response of unit energy that falls by `fall_db` along its length. The caller frees it.
 */
double *fading_response(size_t taps, double fall_db, si_random *random);

/* White input on channel 0 through the response, plus white noise, on channel 1. */
stream fir_stream(size_t length, const double *response, size_t taps, double noise,
                  si_random *random);

/* AR(1) input of unit power through the response, plus white noise of this deviation. */
stream coloured_stream(size_t length, const double *response, size_t taps, double pole,
                       double noise, si_random *random);

/* Default settings for a stream with this many channels and taps. */
sysident_settings settings_for(unsigned channels, unsigned taps);

/* Ends the program if the settings are refused. */
sysident *create(const sysident_settings *settings) __attribute__((returns_nonnull));

/* Processes the stream `buffer` frames at a time. The caller frees the result. */
double *process_in_buffers(sysident *ident, stream s, size_t buffer);

/* The same in one call, with the result thrown away. */
void learn(sysident *ident, stream s);

/* process_in_buffers() on an identifier made for the purpose. */
double *process_afresh(const sysident_settings *settings, stream s, size_t buffer);

/* |a - b| / |b| */
double relative_error(const double *a, const double *b, size_t count);

/* The largest |a - b|; infinite if there is a NaN. */
double largest_difference(const double *a, const double *b, size_t count);

/* The mean square of `count` values that lie `stride` apart, in dB. */
double power_db(const double *values, size_t count, size_t stride);

static inline double ratio_db(double a, double b) {
  return 10 * log10(a / b);
}

/* The power of the stream's last channel over the residual's, in `count` frames, in dB. */
double attenuation_over(stream s, const double *residual, size_t first, size_t count);

size_t count_nonzero(const double *values, size_t count);

bool all_finite(const double *values, size_t count);
