/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/frame.h"

typedef struct {
  float *need;       /* [vectors]: the gain from an update, summed since the last one */
  unsigned *waited;  /* [vectors]: frames since then */
  float usual_doubt; /* summed over the bands */
  float credit;      /* updates that may be made at once, in groups of bands */
  float price;       /* the need at which one is made */
} si_echo_schedule;

void si_echo_schedule_place(si_echo_schedule *schedule, const si_echo_plan *plan, si_arena *arena);

/* Call it once a frame, before asking about the vectors. */
void si_echo_schedule_begin(si_echo_schedule *schedule, const si_echo_frame *frame);

/* True if this vector is to learn from this frame. */
bool si_echo_schedule_grants(si_echo_schedule *schedule, size_t vector, si_floats doubt,
                             si_floats variance);
