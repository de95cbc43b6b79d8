/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/bank.h"
#include "echo/subband-kalman.h"

/* Scratch space. */
typedef struct {
  float *samples;        /* [window] */
  si_complexes *impulse; /* [frames that hold it][vectors] */
  si_complexes *echo;    /* [vectors] */
} si_echo_response;

SI_ECHO_LOCAL void si_echo_response_place(si_echo_response *response, const si_echo_plan *plan,
                                          si_arena *arena);

/* Writes out[reference][length] for a filter whose first tap is `lag` samples late, and whose
 * reference is turned by `rotation`. */
SI_ECHO_LOCAL void si_echo_response_read(si_echo_response *response, const si_echo_bank *bank,
                                         const si_echo_filter *filter, const si_complexes *rotation,
                                         size_t lag, size_t length, double *out);
