/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Takes the DC offset off one channel, a hop at a time. All zeros is a fresh start. */
#pragma once

#include "echo/plan.h"
#include "util/archive.h"

typedef struct {
  float whole; /* what is taken off a sample */
  float swing; /* that less its steady value */
} si_echo_offset;

typedef struct {
  double smoothed, offset; /* the signal after each pole */
  double power;            /* the recent peak of its hops' variance */
  double steady, weight;   /* its weighted mean, and the sum of the weights; 0 before any sound */
} si_echo_dc;

/* The samples must be finite. Returns what it took off the last. If the channel `may_be_muted`, a
 * constant hop becomes exactly silent. */
si_echo_offset si_echo_dc_remove(si_echo_dc *dc, const si_echo_plan *plan, float *hop,
                                 size_t length, bool may_be_muted);
