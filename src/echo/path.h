/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Everything that is known about the echo at one microphone. */
#pragma once

#include "echo/crosstalk.h"
#include "echo/dc-echo.h"
#include "echo/delay.h"
#include "echo/detector.h"
#include "echo/drift.h"
#include "echo/image.h"
#include "echo/limiter.h"
#include "echo/near-end.h"
#include "echo/path-change.h"
#include "echo/reference.h"
#include "echo/rumble.h"
#include "echo/selective-update.h"
#include "echo/subband-kalman.h"

typedef struct {
  const si_echo_plan *plan;
  si_echo_frame frame;
  si_echo_delay delay;
  si_echo_crosstalk crosstalk;
  si_echo_filter filter;
  si_echo_rumble rumble;
  si_echo_dc_echo dc;
  si_echo_detector detector;
  si_echo_change change;
  si_echo_near_end near_end;
  si_echo_schedule schedule;
  si_echo_drift drift;
  si_echo_image image;
  si_echo_limiter limiter;
  float diverged;                 /* seconds of alarm since the estimate last helped */
  float factor;                   /* by which the latest estimate was scaled */
  si_arena memory;                /* as it was before the arrays above were taken */
  uint64_t delay_end, memory_end; /* places in it */
} si_echo_path;

SI_ECHO_LOCAL void si_echo_path_place(si_echo_path *path, const si_echo_plan *plan,
                                      si_arena *arena);
SI_ECHO_LOCAL void si_echo_path_archive(si_echo_path *path, si_archive *archive);
SI_ECHO_LOCAL void si_echo_path_forget(si_echo_path *path);

/* The echo now comes `frames` later, because the reference has been moved. */
SI_ECHO_LOCAL void si_echo_path_shift(si_echo_path *path, int frames);

/* The same, but it forgets all unless there is an echo to keep. */
SI_ECHO_LOCAL void si_echo_path_realign(si_echo_path *path, int frames);

/* Takes frame.microphone, and leaves what is to be subtracted from it in frame.estimate. */
SI_ECHO_LOCAL void si_echo_path_cancel(si_echo_path *path, const si_echo_reference *reference,
                                       const sysident_echo_tuning *tuning);

/* The same once the microphone has ended, when there is nothing to judge the estimate by. */
SI_ECHO_LOCAL void si_echo_path_extrapolate(si_echo_path *path, const si_echo_reference *reference);
