/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/network.h"
#include "echo/observer.h"

/* One microphone's. It outlasts the restarts of the linear stage. */
typedef struct {
  const si_echo_plan *plan;
  const si_echo_pools *pools;
  si_echo_observer observer;
  unsigned frames;      /* of this step so far */
  float suspicion;      /* seconds for which an echo that is not yet certain is taken to be there */
  float loudest;        /* the reference's power in a band at its latest onset */
  float playing;        /* seconds for which the reference's latest sound may yet be heard */
  unsigned draws;       /* of comfort noise */
  si_echo_row *states;  /* [layer][pools] */
  si_echo_row *scratch; /* [4][pools] */
  si_echo_pooled *floor; /* the noise that comfort noise imitates */
  si_floats *cut;        /* [bands]: 1 - gain */
  si_floats *fill;       /* [bands]: the comfort noise's amplitude */
  si_arena memory;       /* as it was before the arrays were taken */
  uint64_t memory_end;
} si_echo_postfilter;

SI_ECHO_LOCAL void si_echo_postfilter_place(si_echo_postfilter *post, const si_echo_plan *plan,
                                            const si_echo_pools *pools, si_arena *arena);
SI_ECHO_LOCAL void si_echo_postfilter_archive(si_echo_postfilter *post, si_archive *archive);
SI_ECHO_LOCAL void si_echo_postfilter_forget(si_echo_postfilter *post);

/* Takes the frame that the path has just cancelled, and at the end of a step sets new gains. */
SI_ECHO_LOCAL void si_echo_postfilter_observe(si_echo_postfilter *post, const si_echo_path *path,
                                              const si_echo_ring *reference, float strength);

/* Adds to the frame's estimate the part of its error that is to go, less the comfort noise. Each
 * microphone gets noise of its own. */
SI_ECHO_LOCAL void si_echo_postfilter_apply(si_echo_postfilter *post, si_echo_frame *frame,
                                            size_t microphone);
