/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/correlator.h"
#include "echo/frame.h"

typedef struct {
  /* The quick test: the frames' measures of the same names, summed over a few frames. */
  float excess, excess_scale, excess_noise;

  /* The slow test. */
  si_echo_correlator correlator;
  float *chance; /* [lags]: the score that unrelated signals would get */
  float *played; /* [lags + max_offset]: how many of the reference's bands were live, by lag */
  uint64_t frames;
  float alarm;  /* 0 to 1: the error follows the reference */
  float unrest; /* the alarm's mean over a second */

  /* How wrong the taps could be. */
  si_floats *recent_error, *recent_drive;
  float broad_miss; /* over all bands */
  float peak_drive;
  float activity; /* 0 to 1: the reference's level against its recent peak */
} si_echo_change;

void si_echo_change_place(si_echo_change *change, const si_echo_plan *plan, si_arena *arena);

/* The quick test. Returns the share of the estimate that is still in the microphone if that has
 * just dropped, and otherwise 1. */
float si_echo_change_survival(si_echo_change *change, const si_echo_frame *frame);

/* The slow test, and the measures behind si_echo_change_miss(). */
void si_echo_change_observe(si_echo_change *change, const si_echo_frame *frame,
                            const si_echo_history *reference_phases, size_t offset);

/* Drops what it has gathered by lag, when the offset moves. */
void si_echo_change_restart(si_echo_change *change);

/* The energy by which taps are wrong if all of the recent error is echo. A talker in a band that
 * the reference hardly reaches would make that huge, so the taps' own energy bounds it. */
SI_INLINE si_floats si_echo_change_miss(const si_echo_change *change, size_t vector,
                                        si_floats tap_energy) {
  return si_smaller(change->recent_error[vector] / (change->recent_drive[vector] + SI_ECHO_FLOOR),
                    4 * tap_energy + change->broad_miss);
}
