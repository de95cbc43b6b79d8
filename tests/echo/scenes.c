/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "scenes.h"

#include "expect.h"
#include "recordings.h"

#include <kiss_fft.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  FORMANTS = 3,
};

static double between(si_random *random, double low, double high) {
  return low + (high - low) * si_random_uniform(random);
}

static void resonate(stream part, double frequency, double width, unsigned rate) {
  const double radius = exp(-M_PI * width / rate);
  const double pull = 2 * radius * cos(2 * M_PI * frequency / rate);
  double last = 0;
  double before = 0;
  for (size_t i = 0; i < part.length; i++) {
    const double ringing = (1 - radius) * part.frames[i] + pull * last - radius * radius * before;
    before = last;
    last = ringing;
    part.frames[i] += 3 * ringing * sin(2 * M_PI * frequency / rate);
  }
}

static void say_syllable(stream part, unsigned rate, double pitch, si_random *random) {
  const bool voiced = si_random_uniform(random) < 0.8;
  const double first = pitch * between(random, 0.8, 1.25);
  const double glide = between(random, -0.2, 0.2);
  double phase = 0;
  double slope = 0;
  for (size_t i = 0; i < part.length; i++) {
    const double progress = (double)i / (double)part.length;
    phase += first * (1 + glide * progress) / rate;
    const double pulse = voiced && phase >= 1;
    phase -= floor(phase);
    const double breath = si_random_normal(random) * (voiced ? 0.005 : 0.1);
    slope += (pulse - slope) * fmin(1, 3000.0 / rate);
    part.frames[i] = (slope - (voiced ? first / rate : 0) + breath) * sin(M_PI * progress);
  }
  for (int formant = 0; formant < FORMANTS; formant++)
    resonate(part, between(random, 300, 900) + 900 * formant, 120, rate);
  scale_to(part, between(random, 0.3, 1) * (voiced ? 1 : 0.2));
}

stream synthetic_talker(unsigned rate, double seconds, uint64_t seed) {
  si_random random = {seed};
  const stream talker = stream_new((size_t)(seconds * rate), 1);
  const double pitch = between(&random, 100, 220);
  for (size_t at = rate / 50; at + rate / 10 < talker.length;) {
    const size_t end =
        (size_t)fmin((double)at + between(&random, 0.1, 0.3) * rate, (double)talker.length);
    say_syllable(stream_part(talker, at, end), rate, pitch, &random);
    at = end + (size_t)(si_random_uniform(&random) < 0.25 ? between(&random, 0.1, 0.4) * rate : 0);
  }
  scale_to(talker, SPEECH_LEVEL);
  return talker;
}

static void normalise_room(stream room) {
  scale_to(room, 1 / sqrt((double)room.length));
}

stream synthetic_room(unsigned rate, double decay, uint64_t seed) {
  si_random random = {seed};
  const size_t direct = (size_t)lround(DIRECT_PATH_SECONDS * rate);
  const stream room = stream_new(direct + (size_t)(decay * rate), 1);
  for (size_t i = direct + 1; i < room.length; i++)
    room.frames[i] = si_random_normal(&random) * pow(10, -3 * (double)(i - direct) / rate / decay);
  normalise_room(room);
  room.frames[direct] = 1;
  normalise_room(room);
  return room;
}

/* A recording from `lead` seconds before it first reaches `share` of its peak. */
static stream load_from_onset(const char *folder, const char *name, unsigned rate, double share,
                              double lead) {
  char path[FILENAME_MAX];
  snprintf(path, sizeof path, "%s/%s.wav", folder, name);
  const recording whole = load_wav(path, rate);
  double peak = 0;
  for (size_t i = 0; i < whole.length; i++)
    peak = fmax(peak, fabs(whole.samples[i]));
  size_t onset = 0;
  while (fabs(whole.samples[onset]) <= share * peak)
    onset++;
  const size_t before = (size_t)lround(lead * rate);
  const stream part = stream_new(before + whole.length - onset, 1);
  for (size_t i = onset < before ? before - onset : 0; i < part.length; i++)
    part.frames[i] = whole.samples[onset + i - before];
  free(whole.samples);
  return part;
}

stream recorded_talker(const char *name, unsigned rate, double seconds) {
  const stream speech = load_from_onset("speech", name, rate, 0.05, 0.05);
  const stream talker = stream_new((size_t)(seconds * rate), 1);
  mix_into(talker, speech);
  free(speech.frames);
  scale_to(talker, SPEECH_LEVEL);
  return talker;
}

stream recorded_room(const char *name, unsigned rate) {
  const stream room = load_from_onset("rooms", name, rate, 0.5, DIRECT_PATH_SECONDS);
  normalise_room(room);
  return room;
}

stream white_noise(size_t length, double deviation, uint64_t seed) {
  si_random random = {seed};
  const stream noise = stream_new(length, 1);
  add_noise(noise, 0, deviation, 0, &random);
  return noise;
}

stream copy_of(stream signal) {
  const stream copy = stream_new(signal.length, signal.channels);
  mix_into(copy, signal);
  return copy;
}

static void transform(kiss_fft_cpx *values, size_t size, bool inverse) {
  kiss_fft_cfg plan = kiss_fft_alloc((int)size, inverse, NULL, NULL);
  kiss_fft(plan, values, values);
  kiss_fft_free(plan);
}

static kiss_fft_cpx *spectrum_of(stream signal, size_t size) {
  kiss_fft_cpx *values = allocate(size, sizeof *values);
  for (size_t i = 0; i < signal.length; i++)
    values[i].r = (float)signal.frames[i];
  transform(values, size, false);
  return values;
}

stream convolved(stream signal, stream response) {
  const size_t size = (size_t)kiss_fft_next_fast_size((int)(signal.length + response.length));
  kiss_fft_cpx *a = spectrum_of(signal, size);
  kiss_fft_cpx *b = spectrum_of(response, size);
  for (size_t i = 0; i < size; i++)
    a[i] = (kiss_fft_cpx){a[i].r * b[i].r - a[i].i * b[i].i, a[i].r * b[i].i + a[i].i * b[i].r};
  transform(a, size, true);
  const stream result = stream_new(signal.length, 1);
  for (size_t i = 0; i < result.length; i++)
    result.frames[i] = a[i].r / (double)size;
  free(a);
  free(b);
  return result;
}

void scale_by(stream signal, double factor) {
  for (size_t i = 0; i < signal.length * signal.channels; i++)
    signal.frames[i] *= factor;
}

static double energy_of(stream signal) {
  double energy = 0;
  for (size_t i = 0; i < signal.length * signal.channels; i++)
    energy += signal.frames[i] * signal.frames[i];
  return energy;
}

void scale_to(stream signal, double rms) {
  scale_by(signal, rms / sqrt(energy_of(signal) / (double)(signal.length * signal.channels)));
}

void mix_into(stream sum, stream part) {
  const size_t length = sum.length < part.length ? sum.length : part.length;
  for (size_t i = 0; i < length * sum.channels; i++)
    sum.frames[i] += part.frames[i];
}

void delay_by(stream signal, size_t frames) {
  const size_t frame_size = signal.channels * sizeof(double);
  memmove(stream_at(signal, frames, 0), signal.frames, (signal.length - frames) * frame_size);
  memset(signal.frames, 0, frames * frame_size);
}

stream merged(stream first, stream second) {
  const stream both = stream_new(first.length, first.channels + second.channels);
  for (size_t i = 0; i < both.length; i++) {
    memcpy(stream_at(both, i, 0), stream_at(first, i, 0), first.channels * sizeof(double));
    memcpy(stream_at(both, i, first.channels), stream_at(second, i, 0),
           second.channels * sizeof(double));
  }
  free(first.frames);
  free(second.frames);
  return both;
}

scene scene_new(unsigned rate, stream far, stream room) {
  const scene s = {rate, copy_of(far), convolved(far, room),
                   white_noise(far.length, NOISE_LEVEL, 0)};
  scale_to(s.echo, SPEECH_LEVEL);
  return s;
}

scene synthetic_scene(unsigned rate, double seconds, uint64_t seed) {
  const stream far = synthetic_talker(rate, seconds, seed);
  const stream room = synthetic_room(rate, 0.25, seed);
  const scene s = scene_new(rate, far, room);
  free(far.frames);
  free(room.frames);
  return s;
}

void scene_free(scene *s) {
  free(s->far.frames);
  free(s->echo.frames);
  free(s->local.frames);
}

stream microphone_of(const scene *s) {
  const stream microphone = copy_of(s->echo);
  mix_into(microphone, s->local);
  return microphone;
}

void add_drift(scene *s, double ppm) {
  const recording echo = {s->echo.frames, s->echo.length, s->rate};
  const recording drifted = resample(&echo, 1 / (1 + ppm * 1e-6));
  scale_by(s->echo, 0);
  mix_into(s->echo, (stream){drifted.samples, drifted.length, 1});
  free(drifted.samples);
}

void switch_echo(scene *s, double seconds, stream other) {
  const size_t first = (size_t)(seconds * s->rate);
  const stream rest = stream_part(s->echo, first, s->echo.length);
  scale_by(rest, 0);
  mix_into(rest, stream_part(other, first, other.length));
  free(other.frames);
}

double ratio_to_error(stream signal, stream output, stream wanted, unsigned rate, double from,
                      double to) {
  const size_t first = (size_t)(from * rate);
  const size_t end = (size_t)fmin(to * rate, (double)signal.length);
  double error = 1e-20;
  for (size_t i = first * output.channels; i < end * output.channels; i++)
    error += (output.frames[i] - wanted.frames[i]) * (output.frames[i] - wanted.frames[i]);
  return 10 * log10(energy_of(stream_part(signal, first, end)) / error);
}
