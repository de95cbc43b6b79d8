/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/frame-ring.h"

enum {
  /* Neighbouring frames overlap so much that every other one says nearly as much as all. */
  SI_ECHO_CORRELATOR_STRIDE = 2,
};

/* A band of the microphone below this power has no phase worth having. */
#define SI_ECHO_MICROPHONE_FLOOR 1e-9F

typedef struct {
  si_complexes *sums; /* [detector vectors][lags * channels] */
  float *scores;      /* [lags], as of the latest si_echo_correlator_score() */
  size_t lags;
  size_t channels;
  float forgetting; /* at each addition */
} si_echo_correlator;

SI_ECHO_LOCAL void si_echo_correlator_place(si_echo_correlator *correlator,
                                            const si_echo_plan *plan, size_t lags, size_t channels,
                                            float seconds, si_arena *arena);
SI_ECHO_LOCAL void si_echo_correlator_archive(si_echo_correlator *correlator, si_archive *archive);

/* The detector bands of a spectrum at unit modulus, or less where they are below `floor`. */
SI_ECHO_LOCAL void si_echo_keep_phases(const si_complexes *spectrum, float floor,
                                       si_complexes *phases);

/* Call it once in SI_ECHO_CORRELATOR_STRIDE frames. Lag 0 is `offset` frames into `past`. */
SI_ECHO_LOCAL void si_echo_correlator_add(si_echo_correlator *correlator,
                                          const si_complexes *present, const si_echo_ring *past,
                                          size_t offset);

/* What lag 0 would score if the signals were unrelated, given that figure `before` this frame. */
SI_ECHO_LOCAL float si_echo_correlator_chance(const si_echo_correlator *correlator, float before,
                                              const si_complexes *present,
                                              const si_echo_ring *past);

SI_ECHO_LOCAL void si_echo_correlator_score(si_echo_correlator *correlator);
SI_ECHO_LOCAL void si_echo_correlator_scale(si_echo_correlator *correlator, float factor);

/* Moves what is known of each lag to one that is `lags` longer. */
SI_ECHO_LOCAL void si_echo_correlator_shift(si_echo_correlator *correlator, int lags);
