/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One microphone's present frame, and the measures of it that several parts of the canceller use.
 * Every array has one value a band. */
#pragma once

#include "echo/packing.h"

typedef struct {
  const si_echo_plan *plan;
  si_complexes *microphone;
  si_complexes *estimate; /* of the echo, before learning from this frame */
  si_complexes *error;    /* microphone - estimate */
  si_floats *error_power;
  si_floats *reference_power; /* over the taps, weighted by their prior */
  si_floats *expected_echo;   /* its power, from that and the energy of the taps */
  si_floats *residual_echo;   /* its power, as the filter predicts it: x P conj(x) */
  si_floats *mean_microphone; /* mean power over half a second */
  si_floats *mean_error;

  /* Sums over all bands. */
  float microphone_energy;
  float estimate_energy;
  float error_energy;
  float reference_energy;

  /* Over the detector bands. Each band's part is bounded, so that a few loud ones decide nothing.
   */
  float improvement;              /* the mean of (|y|^2 - |e|^2) / (|y|^2 + |e|^2) */
  float narrow_improvement;       /* the same, with the bands weighted by the reference's power */
  float anticorrelation;          /* the weighted sum of -Re(e conj(estimate)) */
  float anticorrelation_scale;    /* the same sum of |estimate|^2 */
  float anticorrelation_variance; /* under the hypothesis of no change */
} si_echo_frame;

SI_ECHO_LOCAL void si_echo_frame_place(si_echo_frame *frame, const si_echo_plan *plan,
                                       si_arena *arena);
SI_ECHO_LOCAL void si_echo_frame_archive(si_echo_frame *frame, si_archive *archive);

/* Fills in the rest from microphone, estimate, reference_power and residual_echo. */
SI_ECHO_LOCAL void si_echo_frame_measure(si_echo_frame *frame);

/* Scales the estimate, and the error follows. The measures stay as they were. */
SI_ECHO_LOCAL void si_echo_frame_scale_estimate(si_echo_frame *frame, float factor);
