/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Everything that is known about the echo at one microphone. */
#pragma once

#include "echo/change.h"
#include "echo/delay.h"
#include "echo/drift.h"
#include "echo/filter.h"
#include "echo/presence.h"
#include "echo/schedule.h"
#include "echo/suppressor.h"
#include "echo/weights.h"

/* What all the microphones share. */
typedef struct {
  si_echo_history spectra;
  si_echo_history phases; /* of the detector bands */
} si_echo_reference;

typedef struct {
  const si_echo_plan *plan;
  si_echo_frame frame;
  si_echo_delay delay;
  si_echo_filter filter;
  si_echo_presence presence;
  si_echo_change change;
  si_echo_weights weights;
  si_echo_schedule schedule;
  si_echo_drift drift;
  si_echo_suppressor suppressor;
  float stuck;                    /* seconds of alarm since the estimate last helped */
  float factor;                   /* by which the latest estimate was scaled */
  si_arena memory;                /* as it was before the arrays above were taken */
  uint64_t delay_end, memory_end; /* places in it */
} si_echo_path;

void si_echo_path_place(si_echo_path *path, const si_echo_plan *plan, si_arena *arena);
void si_echo_path_forget(si_echo_path *path);

/* Takes frame.microphone, and leaves what is to be subtracted from it in frame.estimate. */
void si_echo_path_cancel(si_echo_path *path, const si_echo_reference *reference,
                         const sysident_echo_tuning *tuning);

/* The same once the microphone has ended, when there is nothing to judge the estimate by. */
void si_echo_path_coast(si_echo_path *path, const si_echo_reference *reference);
