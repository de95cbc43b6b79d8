/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Some cancellers high-pass the microphone. So that a fixed filter is not scored, what a canceller
 * should give is taken to be its own output for the local signal with a silent far end. */
#include "scores.h"

#include "expect.h"
#include "recordings.h"

#include <stdio.h>
#include <stdlib.h>

#define RUMBLE_HZ 150

const cast tuning_casts[CASTS] = {
    {"libri_2033", "libri_3080", "stl_seabp01", "stl_seabp02"},
    {"libri_533", "libri_2414", "stl_leabp01", "stl_leabp02"},
    {"studio_acclivity", "libri_2414", "stl_visio", "stl_seabp02"},
};

const cast held_out_casts[CASTS] = {
    {"studio_blaukreuz", "studio_mix_48k", "stl_leabp02", "stl_leabp01"},
    {"studio_mix_48k", "studio_blaukreuz", "stl_seabp02", "stl_visio"},
    {"vibe_ace_16k", "studio_blaukreuz", "stl_seabp01", "stl_leabp02"},
};

const char *const device_names[DEVICES] = {"0BYT", "1Ne5", "5Glx", "6Sl3", "9mkQ", "IA1B"};

const char *const figure_names[FIGURES] = {
    "First 2 s",          "Steady",
    "Double talk, 0-5 s", "Double talk, steady",
    "Path change, 0-2 s", "Path change, 2-4 s",
    "Drift of 100 ppm",   "Delay of 200 ms",
    "No echo, 0-2 s",     "No echo, 2-20 s",
    "Weak echo, 0-2 s",   "Weak echo, 2-20 s",
};

typedef enum {
  SINGLE_TALK,
  DOUBLE_TALK,
  CHANGING,
  DRIFTING,
  DELAYED,
  NO_ECHO,
  WEAK_ECHO,
  VARIANTS,
} variant;

static const struct {
  variant variant;
  double from, to;
} spans[FIGURES] = {
    {SINGLE_TALK, 0, 2}, {SINGLE_TALK, 10, 20}, {DOUBLE_TALK, 0, 5}, {DOUBLE_TALK, 10, 20},
    {CHANGING, 10, 12},  {CHANGING, 12, 14},    {DRIFTING, 10, 20},  {DELAYED, 10, 20},
    {NO_ECHO, 0, 2},     {NO_ECHO, 2, 20},      {WEAK_ECHO, 0, 2},   {WEAK_ECHO, 2, 20},
};

static scene build(variant kind, stream far, stream near, stream room, stream moved) {
  scene s = scene_new(SCORING_RATE, far, room);
  if (kind == DOUBLE_TALK || kind >= NO_ECHO)
    mix_into(s.local, near);
  if (kind >= NO_ECHO)
    scale_by(s.echo, kind == WEAK_ECHO ? 0.05 : 0);
  if (kind == DRIFTING)
    add_drift(&s, 100);
  if (kind == DELAYED)
    delay_by(s.echo, SCORING_RATE / 5);
  if (kind == CHANGING) {
    const stream other = convolved(far, moved);
    scale_to(other, SPEECH_LEVEL);
    switch_echo(&s, 10, other);
  }
  return s;
}

static stream pass_through(canceller cancel, stream signal) {
  const stream silence = stream_new(signal.length, 1);
  const stream passed = cancel(SCORING_RATE, silence, signal);
  free(silence.frames);
  return passed;
}

static void add_scores(const scene *s, variant kind, canceller cancel, double *scores) {
  const stream microphone = microphone_of(s);
  const stream output = cancel(s->rate, s->far, microphone);
  const stream wanted = pass_through(cancel, s->local);
  for (figure f = 0; f < FIGURES; f++)
    if (spans[f].variant == kind) {
      const double score = ratio_to_error(kind >= NO_ECHO ? s->local : s->echo, output, wanted,
                                          s->rate, spans[f].from, spans[f].to);
      /* An untouched talker scores without limit, which would swamp the mean. */
      scores[f] += fmin(score, 60) / CASTS;
    }
  free(microphone.frames);
  free(output.frames);
  free(wanted.frames);
}

void score_casts(const cast casts[CASTS], const canceller *cancellers, size_t count,
                 double (*scores)[FIGURES]) {
  for (const cast *c = casts; c < casts + CASTS; c++) {
    const stream parts[] = {recorded_talker(c->far, SCORING_RATE, SCORING_SECONDS),
                            recorded_talker(c->near, SCORING_RATE, SCORING_SECONDS),
                            recorded_room(c->room, SCORING_RATE),
                            recorded_room(c->moved, SCORING_RATE)};
    for (variant kind = 0; kind < VARIANTS; kind++) {
      scene s = build(kind, parts[0], parts[1], parts[2], parts[3]);
      for (size_t i = 0; i < count; i++)
        add_scores(&s, kind, cancellers[i], scores[i]);
      scene_free(&s);
    }
    for (size_t i = 0; i < COUNT_OF(parts); i++)
      free(parts[i].frames);
  }
}

/* A fourth-order Butterworth high-pass, as two sections. */
static void remove_rumble(stream signal) {
  const double k = tan(M_PI * RUMBLE_HZ / SCORING_RATE);
  for (int section = 0; section < 2; section++) {
    const double damping = 2 * cos(M_PI * (2 * section + 1) / 8);
    const double gain = 1 / (1 + damping * k + k * k);
    double first = 0;
    double second = 0;
    for (size_t i = 0; i < signal.length; i++) {
      const double in = gain * signal.frames[i];
      const double out = signal.frames[i] = in + first;
      first = second - 2 * in - 2 * (k * k - 1) * gain * out;
      second = in - (1 - damping * k + k * k) * gain * out;
    }
  }
}

static stream load_device(const char *name, const char *part) {
  char path[FILENAME_MAX];
  snprintf(path, sizeof path, "echo/fst_%s_%s.wav", name, part);
  const recording wav = load_wav(path, SCORING_RATE);
  const stream signal = {wav.samples, wav.length, 1};
  remove_rumble(signal);
  return signal;
}

double score_device(const char *name, canceller cancel) {
  const stream microphone = load_device(name, "mic");
  const stream played = load_device(name, "far");
  const stream far = stream_new(microphone.length, 1);
  mix_into(far, played);
  const stream signals[] = {pass_through(cancel, microphone), cancel(SCORING_RATE, far, microphone),
                            microphone, played, far};
  const double erle = power_db(signals[0].frames, microphone.length, 1) -
                      power_db(signals[1].frames, microphone.length, 1);
  for (size_t i = 0; i < COUNT_OF(signals); i++)
    free(signals[i].frames);
  return erle;
}
