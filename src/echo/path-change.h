/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/correlator.h"
#include "echo/frame.h"

typedef struct {
  /* The fast test: the frames' measures of the same names, summed over a few frames. */
  float anticorrelation, anticorrelation_scale, anticorrelation_variance;

  /* The slow test. */
  si_echo_correlator correlator;
  float *null_scores; /* [lags]: the score that unrelated signals would get */
  float
      *active_bands; /* [lags + max_offset]: how many of the reference's bands held sound, by lag */
  uint64_t frames;
  float alarm;      /* 0 to 1: the error follows the reference */
  float mean_alarm; /* the alarm's mean over a second */

  /* For the misalignment: the energy of the error in the taps. */
  si_floats *recent_error, *recent_reference;
  float broadband_misalignment; /* over all bands */
  float peak_reference;
  float activity; /* 0 to 1: the reference's level against its recent peak */
} si_echo_change;

SI_ECHO_LOCAL void si_echo_change_place(si_echo_change *change, const si_echo_plan *plan,
                                        si_arena *arena);
SI_ECHO_LOCAL void si_echo_change_archive(si_echo_change *change, const si_echo_plan *plan,
                                          si_archive *archive);

/* The fast test. Returns the share of the estimate that is still in the microphone if that has
 * just dropped, and otherwise 1. */
SI_ECHO_LOCAL float si_echo_change_retained(si_echo_change *change, const si_echo_frame *frame);

/* The slow test, and the measures behind si_echo_change_misalignment(). While `deaf`, the test
 * takes no evidence and raises no alarm. */
SI_ECHO_LOCAL void si_echo_change_observe(si_echo_change *change, const si_echo_frame *frame,
                                          const si_echo_ring *reference_phases, size_t offset,
                                          bool deaf);

/* Drops what it has gathered by lag, when the offset moves. */
SI_ECHO_LOCAL void si_echo_change_restart(si_echo_change *change);

/* The misalignment, if all of the recent error is echo. A talker in a band that
 * the reference hardly reaches would make that huge, so the taps' own energy bounds it. */
SI_INLINE si_floats si_echo_change_misalignment(const si_echo_change *change, size_t vector,
                                                si_floats tap_energy) {
  return si_smaller(change->recent_error[vector] /
                        (change->recent_reference[vector] + SI_ECHO_FLOOR),
                    4 * tap_energy + change->broadband_misalignment);
}
