/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One microphone's present frame, and the measures of it that several parts of the canceller use.
 * Every array has one value a band. */
#pragma once

#include "echo/lanes.h"

typedef struct {
  const si_echo_plan *plan;
  si_complexes *microphone;
  si_complexes *estimate; /* of the echo, before learning from this frame */
  si_complexes *error;    /* microphone - estimate */
  si_floats *error_power;
  si_floats *drive;            /* the reference's power over the taps, weighted by their prior */
  si_floats *doubt;            /* the power of the estimate's own error, as the filter expects it */
  si_floats *usual_microphone; /* mean power over half a second */
  si_floats *usual_error;

  /* Sums over all bands. */
  float microphone_energy;
  float estimate_energy;
  float error_energy;
  float drive_energy;

  /* Over the detector bands. Each band's part is bounded, so that a few loud ones decide nothing.
   */
  float benefit;      /* -1 to 1: how much quieter the error is than the microphone */
  float excess;       /* the part of the estimate that comes back, inverted, in the error ... */
  float excess_scale; /* ... out of this much */
  float excess_noise; /* the variance that chance gives `excess` */
} si_echo_frame;

void si_echo_frame_place(si_echo_frame *frame, const si_echo_plan *plan, si_arena *arena);

/* Fills in the rest from microphone, estimate, drive and doubt. */
void si_echo_frame_measure(si_echo_frame *frame);

/* Scales the estimate, and the error follows. The measures stay as they were. */
void si_echo_frame_scale_estimate(si_echo_frame *frame, float factor);
