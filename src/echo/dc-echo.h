/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/reference.h"
#include "echo/subband-kalman.h"

typedef struct {
  float heard, left; /* mean squares of a signal, alone and less its estimate */
} si_echo_fit;

typedef struct {
  si_echo_fit whole, swing;
  float removed; /* from the newest sample */
} si_echo_dc_echo;

/* Adds the echo of the reference's offsets, times `factor`, to the newest `hop` of what is to be
 * subtracted. The first tap is `delay` frames into the reference. `heard` is the microphone's
 * offset. */
SI_ECHO_LOCAL void si_echo_dc_echo_cancel(si_echo_dc_echo *dc, const si_echo_filter *filter,
                                          const si_echo_reference *reference, size_t delay,
                                          si_echo_offset heard, float factor, float *hop);
