/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/frame.h"

typedef struct {
  float improvement;  /* the frames' improvement, smoothed */
  float cusum;        /* seconds of improvement beyond what chance gives */
  float narrow_cusum; /* the same in the bands that the reference fills */
  float confidence;   /* 0 to 1: the share of the estimate that may be subtracted */
  bool detected;
  float echo_energy, reference_energy; /* of the frames that raised the CUSUM */
  float quiet;                         /* seconds for which the microphone has been far too quiet */
  float quiet_coupling;                /* the most that it has allowed in that time */
} si_echo_detector;

SI_ECHO_LOCAL void si_echo_detector_archive(si_echo_detector *detector, si_archive *archive);

/* `locked` says that the delay finder sees an echo. */
SI_ECHO_LOCAL void si_echo_detector_observe(si_echo_detector *detector, const si_echo_frame *frame,
                                            bool locked);

/* The coupling that the filter should assume from now on, which is mostly its present one. */
SI_ECHO_LOCAL float si_echo_detector_coupling(si_echo_detector *detector,
                                              const si_echo_frame *frame, float assumed);
