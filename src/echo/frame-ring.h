/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The latest frames of a signal, newest first and with the channels of a frame side by side, so
 * that a filter's regressor is one run of memory for each vector of bands. */
#pragma once

#include "echo/packing.h"

typedef struct {
  si_complexes *values; /* [vectors][2 * length]; stored twice, so that no run wraps */
  size_t vectors;
  size_t length; /* frames * channels */
  size_t channels;
  size_t newest;
} si_echo_ring;

SI_ECHO_LOCAL void si_echo_ring_place(si_echo_ring *ring, size_t vectors, size_t frames,
                                      size_t channels, si_arena *arena);
SI_ECHO_LOCAL void si_echo_ring_archive(si_echo_ring *ring, si_archive *archive);
SI_ECHO_LOCAL void si_echo_ring_clear(si_echo_ring *ring);

/* Push the channels of a frame from the last to the first. */
SI_ECHO_LOCAL void si_echo_ring_push(si_echo_ring *ring, const si_complexes *spectrum);

/* The values from `lag` frames ago and before. */
SI_INLINE const si_complexes *si_echo_ring_at(const si_echo_ring *ring, size_t vector, size_t lag) {
  return ring->values + 2 * ring->length * vector + ring->newest + lag * ring->channels;
}
