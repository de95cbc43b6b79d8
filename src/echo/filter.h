/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/covariance.h"
#include "echo/frame.h"
#include "echo/history.h"

typedef struct {
  const si_echo_plan *plan;
  si_echo_covariance covariance;
  si_complexes *taps; /* [vectors][terms] */
  si_complexes *turn; /* [vectors]: a phase common to a band's taps, which follows clock drift */
  si_complexes *gain; /* [terms], scratch */
  float *prior;       /* [terms]: each tap's share of a typical room's energy */
  float *shape;       /* [terms]: its share of this room's */
  float decay;        /* of the prior, from tap to tap */
  float coupling;     /* the echo's expected power over the reference's */

  /* One value a band. */
  si_floats *energy;      /* of the taps */
  si_floats *uncertainty; /* doubt over drive, as the latest update found it */
  si_floats *by_prior;    /* process noise that the next update will add */
  si_floats *by_shape;
} si_echo_filter;

void si_echo_filter_place(si_echo_filter *filter, const si_echo_plan *plan, si_arena *arena);

/* Sets the frame's estimate, drive and doubt. The first tap is `offset` frames into `reference`. */
void si_echo_filter_predict(const si_echo_filter *filter, const si_echo_history *reference,
                            size_t offset, si_echo_frame *frame);

/* Learns from one vector of the frame. `variance` is the inverse of its weight, and `miss` bounds
 * the energy by which the taps may be wrong. */
void si_echo_filter_update(si_echo_filter *filter, size_t vector, const si_complexes *x,
                           const si_echo_frame *frame, si_floats variance, si_floats miss);

/* Lets the taps of one vector move, by an energy of which `prior_share` may fall anywhere in the
 * tail and the rest falls where the echo is now. */
SI_INLINE void si_echo_filter_loosen(si_echo_filter *filter, size_t vector, si_floats energy,
                                     float prior_share) {
  filter->by_prior[vector] += prior_share * energy;
  filter->by_shape[vector] += (1 - prior_share) * energy;
  filter->uncertainty[vector] += energy;
}

void si_echo_filter_measure_shape(si_echo_filter *filter);
void si_echo_filter_scale_taps(si_echo_filter *filter, float factor);

/* Changes the prior after the fact. */
void si_echo_filter_set_coupling(si_echo_filter *filter, float coupling);

/* Follows an offset that has grown by `frames`. */
void si_echo_filter_shift(si_echo_filter *filter, int frames);
