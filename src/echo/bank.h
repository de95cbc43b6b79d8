/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/bands.h"

#include <kiss_fft.h>

typedef struct {
  const si_echo_plan *plan;
  float *analysis;        /* [window] */
  float *synthesis;       /* [size] */
  float *cosine, *sine;   /* [bands], of the half-band shift */
  float *block;           /* [size], scratch */
  kiss_fft_cpx *in, *out; /* [bands], scratch; KISS FFT allocates if they are the same */
  kiss_fft_cfg transform;
} si_echo_bank;

SI_ECHO_LOCAL void si_echo_bank_place(si_echo_bank *bank, const si_echo_plan *plan,
                                      si_arena *arena);

/* The spectrum of samples[window], which has the newest last. */
SI_ECHO_LOCAL void si_echo_bank_analyse(const si_echo_bank *bank, const float *samples,
                                        si_complexes *spectrum);

/* Moves overlap[size] on by one hop and adds a frame. Its first hop is then complete. */
SI_ECHO_LOCAL void si_echo_bank_synthesise(const si_echo_bank *bank, const si_complexes *spectrum,
                                           float *overlap);
