/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/frame.h"

typedef struct {
  float *reduction;         /* [vectors]: of the error by an update, summed since the last one */
  unsigned *waited;         /* [vectors]: frames since then */
  float mean_residual_echo; /* summed over the bands */
  float tokens;             /* updates that may be made at once, in groups of bands */
  float threshold;          /* the reduction at which one is made */
} si_echo_schedule;

SI_ECHO_LOCAL void si_echo_schedule_place(si_echo_schedule *schedule, const si_echo_plan *plan,
                                          si_arena *arena);
SI_ECHO_LOCAL void si_echo_schedule_archive(si_echo_schedule *schedule, const si_echo_plan *plan,
                                            si_archive *archive);

/* Call it once a frame, before asking about the vectors. */
SI_ECHO_LOCAL void si_echo_schedule_begin(si_echo_schedule *schedule, const si_echo_frame *frame);

/* True if this vector is to learn from this frame. */
SI_ECHO_LOCAL bool si_echo_schedule_selects(si_echo_schedule *schedule, size_t vector,
                                            si_floats residual_echo, si_floats variance);
