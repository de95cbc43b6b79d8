/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/frame.h"

typedef struct {
  si_floats *smooth;   /* the local signal's power over a few frames */
  float *local;        /* [bands + 2]: its present power, with the end bands repeated */
  si_floats *variance; /* the result: 1 / weight */
} si_echo_weights;

void si_echo_weights_place(si_echo_weights *weights, const si_echo_plan *plan, si_arena *arena);

/* `distrust`, from 0 to 1, is the share of the usual error that even a quiet frame is taken to
 * hold. `collapsed` says that the error is an echo that has just changed. */
void si_echo_weights_estimate(si_echo_weights *weights, const si_echo_frame *frame, float distrust,
                              bool collapsed);

/* The weight 1 / (|e| + eta) of Chen, Bako and Lecoeuche. */
void si_echo_weights_from_eta(si_echo_weights *weights, const si_echo_frame *frame, float eta);
