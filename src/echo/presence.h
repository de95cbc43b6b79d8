/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/frame.h"

typedef struct {
  float benefit; /* the frames' benefit, smoothed */
  float proof;   /* seconds of benefit beyond what chance gives */
  float trust;   /* 0 to 1: the share of the estimate that may be subtracted */
  bool proven;
  float echo_energy, drive_energy; /* of the frames that gave the proof */
  float quiet;                     /* seconds for which the microphone has been far too quiet */
  float quiet_coupling;            /* the most that it has allowed in that time */
} si_echo_presence;

/* `locked` says that the delay finder sees an echo. */
void si_echo_presence_observe(si_echo_presence *presence, const si_echo_frame *frame, bool locked);

/* The coupling that the filter should assume from now on, which is mostly its present one. */
float si_echo_presence_coupling(si_echo_presence *presence, const si_echo_frame *frame,
                                float assumed);
