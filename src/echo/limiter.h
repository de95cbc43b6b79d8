/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/frame.h"

typedef struct {
  float peak_energy; /* the microphone's, held for a few frames */
} si_echo_limiter;

/* The factor by which this frame's estimate is best scaled: `confidence`, unless it is plainly
 * wrong. */
SI_ECHO_LOCAL float si_echo_limit(si_echo_limiter *limiter, const si_echo_frame *frame,
                                  float confidence);
