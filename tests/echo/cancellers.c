/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cancellers.h"

#include "expect.h"
#include "stopwatch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef HAVE_SPEEX
#include <speex/speex_echo.h>
#endif

static double cpu_seconds;

double latest_cpu_seconds(void) {
  return cpu_seconds;
}

sysident_echo_settings echo_settings_for(unsigned rate, stream far, stream microphone) {
  sysident_echo_settings settings = sysident_echo_default_settings();
  settings.rate = rate;
  settings.microphones = microphone.channels;
  settings.references = far.channels;
  return settings;
}

sysident_echo *create_echo(const sysident_echo_settings *settings) {
  sysident_echo *echo = NULL;
  sysident_error error;
  if (sysident_echo_create(settings, &echo, &error) != SYSIDENT_OK) {
    printf("Bail out! %s\n", error.message);
    exit(EXIT_FAILURE);
  }
  return echo;
}

stream cancel_with(sysident_echo *echo, stream far, stream microphone, size_t buffer) {
  const size_t latency = sysident_echo_latency(echo);
  const size_t length = microphone.length;
  stream output = stream_new(length + latency, microphone.channels);
  mix_into(output, microphone);
  const double start = thread_seconds();
  for (size_t at = 0; at < length; at += buffer) {
    double *frames = stream_at(output, at, 0);
    sysident_echo_process(echo, frames, stream_at(far, at, 0),
                          length - at < buffer ? length - at : buffer, frames);
  }
  cpu_seconds = thread_seconds() - start;
  sysident_echo_drain(echo, latency, stream_at(output, length, 0));
  sysident_echo_interrupt(echo);
  memmove(output.frames, stream_at(output, latency, 0), length * output.channels * sizeof(double));
  output.length = length;
  return output;
}

stream cancel_with_settings(const sysident_echo_settings *settings, stream far, stream microphone) {
  sysident_echo *echo = create_echo(settings);
  const stream output = cancel_with(echo, far, microphone, settings->rate / 100);
  sysident_echo_destroy(echo);
  return output;
}

stream cancel_by_default(unsigned rate, stream far, stream microphone) {
  const sysident_echo_settings settings = echo_settings_for(rate, far, microphone);
  return cancel_with_settings(&settings, far, microphone);
}

stream cancel_and_suppress(unsigned rate, stream far, stream microphone) {
  sysident_echo_settings settings = echo_settings_for(rate, far, microphone);
  settings.tuning.suppression = 1;
  return cancel_with_settings(&settings, far, microphone);
}

#ifdef HAVE_SPEEX
static int16_t *to_integers(stream signal, size_t length) {
  int16_t *samples = allocate(length, sizeof *samples);
  for (size_t i = 0; i < signal.length; i++)
    samples[i] = (int16_t)lrint(fmin(fmax(signal.frames[i] * -INT16_MIN, INT16_MIN), INT16_MAX));
  return samples;
}

stream cancel_with_speex(unsigned rate, stream far, stream microphone) {
  const size_t frame = 8 * rate / 1000;
  int16_t *played = to_integers(far, microphone.length + frame);
  int16_t *heard = to_integers(microphone, microphone.length + frame);
  int16_t *clean = to_integers(microphone, microphone.length + frame);
  SpeexEchoState *speex = speex_echo_state_init((int)frame, (int)(256 * rate / 1000));
  speex_echo_ctl(speex, SPEEX_ECHO_SET_SAMPLING_RATE, &rate);
  const double start = thread_seconds();
  for (size_t at = 0; at < microphone.length; at += frame)
    speex_echo_cancellation(speex, heard + at, played + at, clean + at);
  cpu_seconds = thread_seconds() - start;
  speex_echo_state_destroy(speex);

  const stream output = stream_new(microphone.length, 1);
  for (size_t i = 0; i < output.length; i++)
    output.frames[i] = clean[i] / -(double)INT16_MIN;
  free(played);
  free(heard);
  free(clean);
  return output;
}
#endif
