/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The reference's latest frames, which all the microphones share. */
#pragma once

#include "echo/dc.h"
#include "echo/frame-ring.h"

typedef struct {
  const si_echo_plan *plan;
  si_echo_ring spectra;
  si_echo_ring phases;     /* of the detector bands */
  si_echo_offset *offsets; /* [frames][references]: what dc.c took off, newest first */
  si_complexes *turn;      /* [vectors]: the phase of one sample's delay */
  si_complexes *rotation;  /* [vectors]: that of all the slips so far */
} si_echo_reference;

SI_ECHO_LOCAL void si_echo_reference_place(si_echo_reference *reference, const si_echo_plan *plan,
                                           si_arena *arena);
SI_ECHO_LOCAL void si_echo_reference_archive(si_echo_reference *reference, si_archive *archive);

/* Takes the channels of a frame from the last to the first. It overwrites `spectrum`. */
SI_ECHO_LOCAL void si_echo_reference_push(si_echo_reference *reference, si_complexes *spectrum,
                                          si_echo_offset offset);
SI_ECHO_LOCAL void si_echo_reference_clear(si_echo_reference *reference);

/* Says that the next frame is taken a sample later (1) or sooner (-1) than is regular. */
SI_ECHO_LOCAL void si_echo_reference_slip(si_echo_reference *reference, int slip);
