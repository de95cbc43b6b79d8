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
  double input;                 /* the energy of the inputs' first taps */
  unsigned inputs;
  unsigned count; /* of whole frames */
} si_phase_detector;

typedef struct {
  double phase;
  double precision; /* 0 if the block says nothing */
  double received,
      misfit;      /* energies: of the predictions at their best gain, and of what that adds */
  double noise;    /* summed over the outputs */
  bool is_tone;    /* the predictions are, as in a slow sweep */
  double input;    /* energy */
  bool has_frames; /* whole ones, which a frozen model never has */
  double place;    /* that the phase is for, in blocks from the middle */
  double slope, slope_precision; /* radians a block */
} si_phase_error;

/* Noise alone gives a block this precision less than once in a thousand. It is an SNR of -6 dB. */
#define SI_LEAST_PRECISION 16.0

static inline bool si_phase_error_counts(si_phase_error error) {
  return error.precision > SI_LEAST_PRECISION;
}

void si_phase_detector_place(si_phase_detector *detector, const si_shape *shape, unsigned inputs,
                             const si_kernels *kernels, si_arena *arena);
void si_phase_detector_reset(si_phase_detector *detector);
void si_phase_detector_archive(si_phase_detector *detector, si_archive *archive);

/* Takes whole frames from place `at` of the block, with their errors[m][SI_ERROR_STRIDE]. */
void si_phase_detector_add(si_phase_detector *detector, si_block frames, unsigned at,
                           const double *errors);

/* Of the block so far, outliers and all. */
si_phase_error si_phase_detector_peek(si_phase_detector *detector);

/* Turns the targets so far back by this angle. */
void si_phase_detector_turn(si_phase_detector *detector, double angle);

/* Ends the block. Place and slope are 0 unless they are wanted. */
si_phase_error si_phase_detector_take(si_phase_detector *detector, bool wants_slope);
