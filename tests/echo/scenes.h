/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Talkers, rooms and the echo between them. Every signal is the caller's to free. */
#pragma once

#include "signals.h"

#define SPEECH_LEVEL 0.0501187 /* RMS: -26 dB of full scale */
#define NOISE_LEVEL (SPEECH_LEVEL / 100)
#define DIRECT_PATH_SECONDS 0.005

/* The microphone hears echo + local. */
typedef struct {
  unsigned rate;
  stream far, echo, local;
} scene;

/* Syllables of gliding harmonics under moving formants, with hisses and pauses between them. */
stream synthetic_talker(unsigned rate, double seconds, uint64_t seed);

/* A direct path, and as much energy again in noise that falls 60 dB in `decay` seconds. */
stream synthetic_room(unsigned rate, double decay, uint64_t seed);

/* From the public recordings: "libri_533" without its leading silence, or "stl_visio". */
stream recorded_talker(const char *name, unsigned rate, double seconds);
stream recorded_room(const char *name, unsigned rate);

stream white_noise(size_t length, double deviation, uint64_t seed);
stream copy_of(stream signal);
stream convolved(stream signal, stream response);
void scale_by(stream signal, double factor);
void scale_to(stream signal, double rms);
void mix_into(stream sum, stream part);
void delay_by(stream signal, size_t frames);

/* Takes both, which are mono or already merged. */
stream merged(stream first, stream second);

/* `far` heard through `room` over faint noise. It copies them. */
scene scene_new(unsigned rate, stream far, stream room);
scene synthetic_scene(unsigned rate, double seconds, uint64_t seed);
void scene_free(scene *s);
stream microphone_of(const scene *s);

/* The echo is sampled by a clock that runs this much faster. */
void add_drift(scene *s, double ppm);

/* From `seconds` on, the echo is `other`, which this frees. */
void switch_echo(scene *s, double seconds, stream other);

/* The energy of `signal` over that of `output - wanted`, in dB, between two times. With the echo as
 * the signal that is the true echo attenuation, in which harm to a talker counts as echo. */
double ratio_to_error(stream signal, stream output, stream wanted, unsigned rate, double from,
                      double to);
