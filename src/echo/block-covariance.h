/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/packing.h"

/* P for every band: Hermitian blocks along the diagonal, each stored as its lower triangle. */
typedef struct {
  const si_echo_plan *plan;
  unsigned *first;              /* [bass_terms]: the column at which each row starts */
  size_t *row;                  /* [bass_terms]: where it is stored */
  size_t bass_entries, entries; /* of one vector's P */
  si_complexes *values;         /* each vector's entries in turn */
  si_complexes
      *pending; /* [vectors][bass_terms]: u, where u u^H is yet to be taken from the values */
} si_echo_covariance;

/* What an update adds to the variance of term i: by_prior prior[i] + by_profile profile[i], but not
 * beyond max(least_cap prior[i], cap (prior[i] + profile[i])). */
typedef struct {
  const float *prior, *profile;
  si_floats by_prior, by_profile;
  si_floats cap;
  float least_cap;
} si_echo_process_noise;

/* P starts as 0. */
SI_ECHO_LOCAL void si_echo_covariance_place(si_echo_covariance *covariance,
                                            const si_echo_plan *plan, si_arena *arena);
SI_ECHO_LOCAL void si_echo_covariance_archive(si_echo_covariance *covariance, si_archive *archive);

/* P = P - u u^H + noise, and gain = P conj(x). The caller then sets the next u. */
SI_ECHO_LOCAL void si_echo_covariance_update(si_echo_covariance *covariance, size_t vector,
                                             const si_complexes *x,
                                             const si_echo_process_noise *noise,
                                             si_complexes *gain);

SI_ECHO_LOCAL void si_echo_covariance_scale(si_echo_covariance *covariance, float factor);

/* Term i takes the place of term i + by. */
SI_ECHO_LOCAL void si_echo_covariance_shift(si_echo_covariance *covariance, int by);
