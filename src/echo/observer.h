/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/network-weights.h"
#include "echo/path.h"
#include "echo/pools.h"

enum {
  SI_ECHO_LEAKS = 4,
  SI_ECHO_ENVELOPES = 2,
};

/* Running means of two levels, and of the products of what is left of them. */
typedef struct {
  si_echo_pooled a, b, aa, bb, ab;
} si_echo_moments;

/* A low quantile of a ratio's logarithm, over the steps at which its divisor is loud. */
typedef struct {
  si_echo_pooled quantile, mean_divisor, steps;
} si_echo_leak;

/* Nothing but pooled values, so that it is archived as a list of them. */
typedef struct {
  si_echo_pooled usual_y, usual_x;                      /* means over seconds */
  si_echo_pooled recent_e, recent_y;                    /* over a word */
  si_echo_pooled smooth_e, smooth_d, in_phase, crossed; /* over a few steps */
  si_echo_pooled ripple_d, ripple_x, ripple_e;          /* likewise */
  si_echo_pooled held_d, held_x, ringing_d, ringing_x;  /* peaks that fade fast, and slowly */
  si_echo_pooled quiet, least, earlier_least, noise;    /* minimum statistics */
  si_echo_leak leaks[SI_ECHO_LEAKS];
  si_echo_moments envelopes[SI_ECHO_ENVELOPES];
} si_echo_history;

typedef struct {
  const si_echo_pools *pools;
  float period;    /* seconds between steps */
  uint64_t steps;  /* so far */
  bool heard;      /* an echo has been found */
  si_floats *sums; /* [measure][bands], over the frames of this step */
  float *padded;   /* [bands + 2 * reach], scratch */
  si_echo_history *history;
  si_echo_pooled *features; /* [SI_ECHO_FEATURES], of the latest step */
} si_echo_observer;

SI_ECHO_LOCAL void si_echo_observer_place(si_echo_observer *observer, const si_echo_pools *pools,
                                          float period, si_arena *arena);
SI_ECHO_LOCAL void si_echo_observer_archive(si_echo_observer *observer, const si_echo_plan *plan,
                                            si_archive *archive);

/* Takes one of a step's frames, of which it is this share. */
SI_ECHO_LOCAL void si_echo_observer_add(si_echo_observer *observer, const si_echo_path *path,
                                        const si_echo_ring *reference, float share);

/* Ends the step, and sets `features`, `heard` and the history's `noise`. */
SI_ECHO_LOCAL void si_echo_observer_step(si_echo_observer *observer, const si_echo_path *path);
