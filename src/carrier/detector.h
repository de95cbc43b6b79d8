/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A phase detector. For a block of targets y and their a priori predictions p,
 *
 *   C = sum of y conj(p)      phase = arg C      1 / its variance = 2 |C|^2 / (noise sum of |p|^2),
 *
 * where the noise is what the best complex gain on p leaves of y. Outputs are combined by their
 * noise, and outliers are left out. */
#pragma once

#include "kernels/kernels.h"
#include "util/archive.h"
#include "util/arena.h"

typedef struct {
  const si_shape *shape;
  const si_kernels *kernels;
  double *errors, *predictions; /* [m][SI_BLOCK]; both 0 for a frame that is not whole */
  double *scales;               /* [m / 2]: the last block's mean |e|^2 */
  unsigned count;               /* of whole frames */
} si_phase_detector;

typedef struct {
  double phase;
  double precision; /* 0 if the block says nothing */
  double noise;     /* summed over the outputs */
  bool is_tone;     /* the predictions are, as in a slow sweep */
} si_phase_error;

void si_phase_detector_place(si_phase_detector *detector, const si_shape *shape,
                             const si_kernels *kernels, si_arena *arena);
void si_phase_detector_reset(si_phase_detector *detector);
void si_phase_detector_archive(si_phase_detector *detector, si_archive *archive);

/* Takes whole frames from place `at` of the block, with their errors[m][SI_ERROR_STRIDE]. */
void si_phase_detector_add(si_phase_detector *detector, si_block frames, unsigned at,
                           const double *errors);

/* Ends the block. */
si_phase_error si_phase_detector_take(si_phase_detector *detector);
