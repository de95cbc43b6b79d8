/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/subband-kalman.h"
#include "util/random.h"

/* All of it is for the first vector of bands. */
typedef struct {
  float re, im; /* the lowest band, through a low-pass filter */
  float power;
} si_echo_infrasound;

typedef struct {
  /* Burg's lattice, on the lowest band's error. */
  double backward[SI_ECHO_RUMBLE_ORDER][2]; /* re, im */
  double cross[SI_ECHO_RUMBLE_ORDER], power[SI_ECHO_RUMBLE_ORDER];
  float present, mean; /* the error's power */

  si_echo_infrasound microphone, error;
  float lasted; /* seconds for which the rumble has not been cancelled */
  si_random random;

  si_complexes *heard;     /* [order + 1]: the microphone as it is, newest first */
  si_complexes *regressor; /* [bass_terms], whitened */
  si_complexes *estimate;  /* [1]: of the echo as it is */
} si_echo_rumble;

SI_ECHO_LOCAL void si_echo_rumble_place(si_echo_rumble *rumble, const si_echo_plan *plan,
                                        si_arena *arena);
SI_ECHO_LOCAL void si_echo_rumble_archive(si_echo_rumble *rumble, si_archive *archive);

/* Whitens the frame's microphone and estimate, and sets `regressor` from x. */
SI_ECHO_LOCAL void si_echo_rumble_whiten(si_echo_rumble *rumble, const si_echo_filter *filter,
                                         const si_complexes *x, si_echo_frame *frame);

/* Puts back the frame's microphone, its estimate times `factor`, and their difference. */
SI_ECHO_LOCAL void si_echo_rumble_restore(const si_echo_rumble *rumble, si_echo_frame *frame,
                                          float factor);
