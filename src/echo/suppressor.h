/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/frame.h"

typedef struct {
  float peak_energy; /* the microphone's, held for a few frames */
  si_floats *echo;   /* the estimate's power, held likewise */
  si_floats *error;  /* the error's power, smoothed */
  si_floats *leak;   /* the power of the echo that is left, over `echo` */
} si_echo_suppressor;

SI_ECHO_LOCAL void si_echo_suppressor_place(si_echo_suppressor *suppressor,
                                            const si_echo_plan *plan, si_arena *arena);
SI_ECHO_LOCAL void si_echo_suppressor_archive(si_echo_suppressor *suppressor,
                                              const si_echo_plan *plan, si_archive *archive);

/* The factor by which this frame's estimate is best scaled: `confidence`, unless it is plainly
 * wrong. */
SI_ECHO_LOCAL float si_echo_suppressor_limit(si_echo_suppressor *suppressor,
                                             const si_echo_frame *frame, float confidence);

/* Adds to the frame's estimate the part of its error that is probably echo. */
SI_ECHO_LOCAL void si_echo_suppressor_apply(si_echo_suppressor *suppressor, si_echo_frame *frame,
                                            float strength);
