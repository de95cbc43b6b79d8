/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/frame.h"

/* The arrays are for the highest group of bands. */
typedef struct {
  float mean_re, mean_im; /* of the carrier */
  si_complexes *gain;
  si_floats *variance;     /* of the gain */
  si_complexes *regressor; /* of the present frame */
} si_echo_image;

SI_ECHO_LOCAL void si_echo_image_place(si_echo_image *image, si_arena *arena);
SI_ECHO_LOCAL void si_echo_image_archive(si_echo_image *image, si_archive *archive);

/* Adds the image to the frame's estimate. The echo has drifted by `delay` samples. */
SI_ECHO_LOCAL void si_echo_image_predict(si_echo_image *image, float delay, si_echo_frame *frame);

/* Learns from the frame's error, of which `variance` is not echo. */
SI_ECHO_LOCAL void si_echo_image_update(si_echo_image *image, const si_echo_frame *frame,
                                        const si_floats *variance);
