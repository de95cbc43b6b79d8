/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/block-covariance.h"
#include "echo/frame-ring.h"
#include "echo/frame.h"

typedef struct {
  const si_echo_plan *plan;
  si_echo_covariance covariance;
  si_complexes *taps;   /* [vectors][bass_terms] */
  si_complexes *phasor; /* [vectors]: a phase common to a band's taps, which follows clock drift */
  si_complexes *gain;   /* [bass_terms], scratch */
  float *prior;         /* [bass_terms]: each tap's share of a typical room's energy */
  float *bass_prior;    /* [bass_terms]: the same in the bass */
  float *profile;       /* [bass_terms]: its share of this room's: the power delay profile */
  float decay;          /* of the prior, from tap to tap */
  float coupling;       /* the echo's expected power over the reference's */

  /* One value a band. */
  si_floats *energy;      /* of the taps */
  si_floats *uncertainty; /* residual echo over reference power, as the latest update found it */
  si_floats *by_prior;    /* process noise that the next update will add */
  si_floats *by_profile;
} si_echo_filter;

SI_ECHO_LOCAL void si_echo_filter_place(si_echo_filter *filter, const si_echo_plan *plan,
                                        si_arena *arena);
SI_ECHO_LOCAL void si_echo_filter_archive(si_echo_filter *filter, si_archive *archive);

SI_INLINE si_complexes *si_echo_filter_taps(const si_echo_filter *filter, size_t vector) {
  return filter->taps + vector * filter->plan->bass_terms;
}

/* One vector's echo of the regressor x. */
SI_ECHO_LOCAL si_complexes si_echo_filter_apply(const si_echo_filter *filter, size_t vector,
                                                const si_complexes *x);

/* Sets the frame's estimate, reference_power and residual_echo. The first tap is `offset` frames
 * into `reference`. */
SI_ECHO_LOCAL void si_echo_filter_predict(const si_echo_filter *filter,
                                          const si_echo_ring *reference, size_t offset,
                                          si_echo_frame *frame);

/* Learns from one vector of the frame. `variance` is the measurement variance, and `misalignment`
 * bounds the energy by which the taps may be wrong. */
SI_ECHO_LOCAL void si_echo_filter_update(si_echo_filter *filter, size_t vector,
                                         const si_complexes *x, const si_echo_frame *frame,
                                         si_floats variance, si_floats misalignment);

/* Adds process noise to one vector: an energy of which `prior_share` may fall anywhere in the
 * tail and the rest falls where the echo is now. */
SI_INLINE void si_echo_filter_add_noise(si_echo_filter *filter, size_t vector, si_floats energy,
                                        float prior_share) {
  filter->by_prior[vector] += prior_share * energy;
  filter->by_profile[vector] += (1 - prior_share) * energy;
  filter->uncertainty[vector] += energy;
}

SI_ECHO_LOCAL void si_echo_filter_measure_profile(si_echo_filter *filter);
SI_ECHO_LOCAL void si_echo_filter_scale_taps(si_echo_filter *filter, float factor);

/* Changes the prior after the fact. */
SI_ECHO_LOCAL void si_echo_filter_set_coupling(si_echo_filter *filter, float coupling);

/* Follows an offset that has grown by `frames`. */
SI_ECHO_LOCAL void si_echo_filter_shift(si_echo_filter *filter, int frames);
