/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The calls that native.py makes. They work at 16 kHz, with SI_ECHO_SPEECH_POOLS pools. */
#pragma once

#include "echo/network.h"

#include <stdbool.h>

/* A feature is stored in a byte, in steps of half a decibel. */
#define TRAINER_FEATURE_STEP 0.025F

enum {
  TRAINER_EXTRA_STEPS = 3, /* cover the canceller's latency and the last step's frames */
};

typedef int8_t trainer_features[SI_ECHO_FEATURES][SI_ECHO_SPEECH_POOLS];

/* What a gain will act on, summed over each pool's bands. */
typedef struct {
  float talker[SI_ECHO_SPEECH_POOLS], noise[SI_ECHO_SPEECH_POOLS], echo[SI_ECHO_SPEECH_POOLS];
} trainer_powers;

/* The microphone hears the talker, the noise and an echo of `far`, which is interleaved. */
typedef struct {
  const double *far, *microphone, *talker, *noise;
  size_t references, tail; /* as in the canceller's settings */
} trainer_call;

/* Runs the canceller for so many steps. The signals must last TRAINER_EXTRA_STEPS longer. */
bool trainer_observe(const trainer_call *call, size_t steps, trainer_features *features,
                     trainer_powers *powers);

typedef si_echo_row trainer_rows[SI_ECHO_SPEECH_POOLS];

/* All that the network computes in one step. */
typedef struct trainer_step trainer_step;

/* The network over a run of steps. */
typedef struct {
  const si_echo_weights *weights;
  size_t steps, pools; /* a multiple of SI_ECHO_ROW_GROUP */
  const trainer_features *features;
  trainer_rows *states; /* [layer], before the first step */
  trainer_step *tape;   /* [steps] */
} trainer_run;

extern const size_t trainer_weight_count, trainer_state_bytes, trainer_step_bytes;

void trainer_initialise(si_echo_weights *weights, uint64_t seed);

/* Writes the tape, and logits[steps][pools]. */
void trainer_forward(const trainer_run *run, float *logits);

/* From the loss's slope by each logit, adds its slope by each weight to `gradient`. It leaves
 * `states` as they are after the last step. */
void trainer_backward(const trainer_run *run, const float *slopes, si_echo_weights *gradient);
