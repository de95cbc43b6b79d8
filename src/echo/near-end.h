/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/frame.h"

typedef struct {
  si_floats *smooth;   /* the near end's power over a few frames */
  float *local;        /* [bands + 2]: its present power, with the end bands repeated */
  si_floats *variance; /* the result */
} si_echo_near_end;

SI_ECHO_LOCAL void si_echo_near_end_place(si_echo_near_end *near_end, const si_echo_plan *plan,
                                          si_arena *arena);
SI_ECHO_LOCAL void si_echo_near_end_archive(si_echo_near_end *near_end, const si_echo_plan *plan,
                                            si_archive *archive);

/* `nonlinearity`, from 0 to 1, is the share of the mean error that even a quiet frame is taken to
 * hold. `path_changed` says that the error is an echo that has just changed. */
SI_ECHO_LOCAL void si_echo_near_end_estimate(si_echo_near_end *near_end, const si_echo_frame *frame,
                                             float nonlinearity, bool path_changed);

/* The weight 1 / (|e| + eta) of Chen, Bako and Lecoeuche. */
SI_ECHO_LOCAL void si_echo_near_end_from_eta(si_echo_near_end *near_end, const si_echo_frame *frame,
                                             float eta);
