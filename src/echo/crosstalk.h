/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/correlator.h"
#include "echo/frame.h"

typedef struct {
  si_echo_ring past; /* the microphone's phases */
  si_echo_correlator following;
  si_echo_correlator leading[SYSIDENT_ECHO_MAX_REFERENCES];
  float chance; /* the score of a lag between unrelated signals */
  float hold;   /* seconds for which the talker is still taken to be in the reference */
  float total;  /* seconds for which they have lately been seen there */
  float lead;   /* -1 to 1: by how much the microphone leads more than it follows */
} si_echo_crosstalk;

SI_ECHO_LOCAL void si_echo_crosstalk_place(si_echo_crosstalk *crosstalk, const si_echo_plan *plan,
                                           si_arena *arena);
SI_ECHO_LOCAL void si_echo_crosstalk_archive(si_echo_crosstalk *crosstalk, const si_echo_plan *plan,
                                             si_archive *archive);

/* `detected` says that the frame's estimate is known to be of an echo. */
SI_ECHO_LOCAL void si_echo_crosstalk_observe(si_echo_crosstalk *crosstalk,
                                             const si_echo_frame *frame,
                                             const si_echo_ring *reference_phases, bool detected);

/* True while the reference is taken to hear the microphone's own talker. */
SI_INLINE bool si_echo_crosstalk_is_present(const si_echo_crosstalk *crosstalk) {
  return crosstalk->hold > 0;
}

/* True also while it may do so, under the other talker. */
SI_ECHO_LOCAL bool si_echo_crosstalk_is_possible(const si_echo_crosstalk *crosstalk);

/* 0 to 1: the share of an estimate that may be subtracted before it is known to be an echo. */
SI_ECHO_LOCAL float si_echo_crosstalk_allowance(const si_echo_crosstalk *crosstalk);
