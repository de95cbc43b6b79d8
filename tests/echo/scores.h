/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The figures by which cancellers are compared, on the public recordings. All are in dB. */
#pragma once

#include "cancellers.h"

#define SCORING_RATE 16000
#define SCORING_SECONDS 20

typedef enum {
  /* True echo attenuation. */
  FIRST_2S,
  STEADY,
  TALK_FIRST_5S,
  TALK_STEADY,
  CHANGE_2S,
  CHANGE_2_TO_4S,
  DRIFT,
  DELAY,
  /* A talker over the harm done to them, with no echo or with one 26 dB down. */
  NO_ECHO_2S,
  NO_ECHO_LATER,
  WEAK_ECHO_2S,
  WEAK_ECHO_LATER,
  FIGURES,
} figure;

typedef struct {
  const char *far, *near, *room, *moved;
} cast;

enum {
  CASTS = 3,
  DEVICES = 6,
};

/* The constants were chosen on the first. Only those of the bass's tail were chosen on both. */
extern const cast tuning_casts[CASTS], held_out_casts[CASTS];
extern const char *const figure_names[FIGURES];
extern const char *const device_names[DEVICES];

/* Each canceller's mean over the casts, as scores[canceller][figure]. */
void score_casts(const cast casts[CASTS], const canceller *cancellers, size_t count,
                 double (*scores)[FIGURES]);

/* Microphone over output on a whole recording of a real device, both without their rumble. */
double score_device(const char *name, canceller cancel);
