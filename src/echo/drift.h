/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/frame.h"

typedef struct {
  si_floats *frequency; /* of each band, in radians a millisecond */
  double rate;          /* ms/s by which the echo comes earlier */
  double delay_variance, covariance, rate_variance;
  float fraction; /* samples by which the echo has come later, modulo 1 */
  float lead;    /* samples by which the echo has come earlier, and the reference has not slipped */
  float sliding; /* ms/s at which it moves along the taps, where no slip makes up for that */
} si_echo_drift;

SI_ECHO_LOCAL void si_echo_drift_place(si_echo_drift *drift, const si_echo_plan *plan,
                                       si_arena *arena);
SI_ECHO_LOCAL void si_echo_drift_archive(si_echo_drift *drift, si_archive *archive);

/* Learns from a frame, and moves each band's `phasor` on to the next one. */
SI_ECHO_LOCAL void si_echo_drift_track(si_echo_drift *drift, const si_echo_frame *frame,
                                       const si_floats *variance, si_complexes *phasor);

/* Moves them on without learning. */
SI_ECHO_LOCAL void si_echo_drift_coast(si_echo_drift *drift, const si_echo_plan *plan,
                                       si_complexes *phasor);

/* The slip of the reference (reference.c) that would keep the echo in place: -1, 0 or 1. */
SI_INLINE int si_echo_drift_slip(const si_echo_drift *drift) {
  return (drift->lead >= 1) - (drift->lead <= -1);
}

/* Takes a drift as its best guess, and is as unsure of it as at the start. */
SI_ECHO_LOCAL void si_echo_drift_assume(si_echo_drift *drift, double ppm);

SI_INLINE double si_echo_drift_ppm(const si_echo_drift *drift) {
  return 0 - 1000 * drift->rate;
}
