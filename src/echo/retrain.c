/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Starts a canceller from impulse responses alone, by letting it hear white noise through them.
 * That sets the taps, their covariance, the delay and the detectors to values that agree with each
 * other, and it needs to know nothing of any of them. */
#include "echo/retrain.h"

#include "echo/echo.h"
#include "util/random.h"

#include <kiss_fftr.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* RMS: speech at its usual level. */
#define PLAYED_LEVEL 0.05
/* Over the echo's RMS. Without noise the filter would trust the response more than it deserves. */
#define NOISE_SHARE 0.01

enum {
  /* To find the delay, and then to converge. */
  FIXED_SECONDS = 2,
  TAILS_PER_REFERENCE = 3,
};

typedef struct {
  const si_echo_plan *plan;
  size_t frames; /* of each signal */
  size_t size;   /* of the transform: enough that the convolution does not wrap */
  kiss_fftr_cfg forward, inverse;
  float *samples;                 /* [size], scratch */
  kiss_fft_cpx *played;           /* [reference][bins] */
  kiss_fft_cpx *path, *heard;     /* [bins], scratch */
  double *reference, *microphone; /* [frames][channel] */
  si_random random;
} training;

static size_t bins(const training *t) {
  return t->size / 2 + 1;
}

static kiss_fftr_cfg take_transform(size_t size, bool inverse, si_arena *arena) {
  size_t bytes = 0;
  kiss_fftr_alloc((int)size, inverse, NULL, &bytes);
  void *memory = si_arena_take(arena, bytes, 1);
  return memory ? kiss_fftr_alloc((int)size, inverse, memory, &bytes) : NULL;
}

static void place(void *object, si_arena *arena) {
  training *t = object;
  t->forward = take_transform(t->size, false, arena);
  t->inverse = take_transform(t->size, true, arena);
  t->samples = si_arena_take(arena, t->size, sizeof(float));
  t->played = si_arena_take(arena, t->plan->references * bins(t), sizeof(kiss_fft_cpx));
  t->path = si_arena_take(arena, bins(t), sizeof(kiss_fft_cpx));
  t->heard = si_arena_take(arena, bins(t), sizeof(kiss_fft_cpx));
  t->reference = si_arena_take(arena, t->frames * t->plan->references, sizeof(double));
  t->microphone = si_arena_take(arena, t->frames * t->plan->microphones, sizeof(double));
}

static void transform(training *t, const double *values, size_t count, size_t stride,
                      kiss_fft_cpx *spectrum) {
  for (size_t n = 0; n < t->size; n++)
    t->samples[n] = n < count ? (float)values[n * stride] : 0;
  kiss_fftr(t->forward, t->samples, spectrum);
}

static void make_reference(training *t) {
  const size_t channels = t->plan->references;
  for (size_t i = 0; i < t->frames * channels; i++)
    t->reference[i] = PLAYED_LEVEL * si_random_normal(&t->random);
  for (size_t channel = 0; channel < channels; channel++)
    transform(t, t->reference + channel, t->frames, channels, t->played + channel * bins(t));
}

static void make_microphone(training *t, size_t microphone, const double *response, size_t length) {
  const size_t references = t->plan->references;
  memset(t->heard, 0, bins(t) * sizeof *t->heard);
  for (size_t channel = 0; channel < references; channel++) {
    const kiss_fft_cpx *played = t->played + channel * bins(t);
    transform(t, response + channel * length, length, 1, t->path);
    for (size_t k = 0; k < bins(t); k++) {
      t->heard[k].r += played[k].r * t->path[k].r - played[k].i * t->path[k].i;
      t->heard[k].i += played[k].r * t->path[k].i + played[k].i * t->path[k].r;
    }
  }
  kiss_fftri(t->inverse, t->heard, t->samples);

  double coupling = 0;
  for (size_t i = 0; i < references * length; i++)
    coupling += response[i] * response[i];
  const double noise = NOISE_SHARE * PLAYED_LEVEL * sqrt(coupling);
  for (size_t n = 0; n < t->frames; n++)
    t->microphone[n * t->plan->microphones + microphone] =
        t->samples[n] / (double)t->size + noise * si_random_normal(&t->random);
}

sysident_status si_echo_retrain(sysident_echo *echo, const double *response, size_t length,
                                sysident_error *error) {
  const si_echo_plan *plan = &echo->plan;
  training t = {.plan = plan};
  t.frames = (size_t)FIXED_SECONDS * plan->rate + length +
             (size_t)TAILS_PER_REFERENCE * plan->terms * plan->hop;
  t.size = (size_t)kiss_fftr_next_fast_size_real((int)(t.frames + length));
  void *memory = NULL;
  const sysident_status status = si_arena_build(place, &t, &memory, error);
  if (status != SYSIDENT_OK)
    return status;
  make_reference(&t);
  for (size_t i = 0; i < plan->microphones; i++)
    make_microphone(&t, i, response + i * plan->references * length, length);

  const sysident_echo_tuning tuning = echo->tuning;
  echo->tuning = sysident_echo_default_settings().tuning;
  sysident_echo_reset(echo);
  sysident_echo_interrupt(echo);
  sysident_echo_process(echo, t.microphone, t.reference, t.frames, t.microphone);
  sysident_echo_interrupt(echo);
  sysident_echo_take_erle(echo);
  echo->tuning = tuning;
  free(memory);
  return SYSIDENT_OK;
}
