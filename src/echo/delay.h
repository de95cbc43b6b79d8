/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/correlator.h"

enum {
  /* The most frames by which the offset moves while the echo stays. More mean that it has jumped.
   */
  SI_ECHO_LONGEST_SHIFT = 4,
};

/* Watches one correlator for a peak that stays. */
typedef struct {
  si_echo_correlator correlator;
  size_t lag;         /* of the highest score */
  unsigned held;      /* searches in a row at which it stood out */
  float height, mean; /* of the scores */
} si_echo_peak;

typedef struct {
  const si_echo_plan *plan;
  si_echo_peak causal;     /* the microphone follows the reference, as it should */
  si_echo_peak acausal;    /* the reference follows the microphone */
  si_echo_ring microphone; /* phases */
  float *chance;           /* [lags]: what each causal lag would score without an echo */
  uint64_t frames;
  unsigned offset;    /* frames of reference before the filter's first tap */
  unsigned arrival;   /* the lag of the first arrival, when last locked */
  unsigned misfits;   /* searches in a row that have found it out of place */
  float milliseconds; /* the latest delay found */
  bool confirmed;     /* set while the filter is known to cancel an echo at the offset */
  float peak_height;  /* its peak's height */
} si_echo_delay;

SI_ECHO_LOCAL void si_echo_delay_place(si_echo_delay *delay, const si_echo_plan *plan,
                                       si_arena *arena);
SI_ECHO_LOCAL void si_echo_delay_archive(si_echo_delay *delay, si_archive *archive);

/* Takes a frame. Returns the frames by which it has just moved the offset, which is mostly 0, and
 * always unless it `may_move`. */
SI_ECHO_LOCAL int si_echo_delay_track(si_echo_delay *delay, const si_complexes *microphone,
                                      const si_echo_ring *reference_phases, bool may_move);

/* Keeps only this share of the evidence, because the path has changed. */
SI_ECHO_LOCAL void si_echo_delay_discount(si_echo_delay *delay, float factor);

/* Follows an echo that is known to come `frames` later. Returns how far the offset could move. */
SI_ECHO_LOCAL int si_echo_delay_shift(si_echo_delay *delay, int frames);

/* Frames by which the reference could be delayed before the filter misses the start of the echo.
 * It is negative if the filter already does. */
SI_ECHO_LOCAL int si_echo_delay_headroom(const si_echo_delay *delay);

/* True while the microphone clearly follows the reference. */
SI_ECHO_LOCAL bool si_echo_delay_is_locked(const si_echo_delay *delay);
