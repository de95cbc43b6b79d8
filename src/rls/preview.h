/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Errors for the first frames of a tile, before the rest of it has arrived.
 *
 * The block kernel learns only from whole tiles of frames at fixed places in the stream, so that
 * what is learnt is the same to the last bit however the stream is cut. A preview runs the same
 * recursion frame by frame on a scratch copy of H. It borrows P's free columns, and changes
 * nothing. */
#pragma once

#include "kernels/symmetric.h"

typedef struct {
  si_symmetric p;
  double decay;
  double *coefficients; /* [m][padded] */
  double *gain;         /* [padded] */
  double *tiles;        /* for a copy of a small P */
} si_preview;

void si_preview_place(si_preview *preview, size_t targets, size_t padded, si_arena *arena);

void si_preview_begin(si_preview *preview, const si_shape *shape, const si_symmetric *p,
                      const double *coefficients, double decay);

/* Takes up to SI_TILE frames after a beginning. Writes errors[m], and returns 1 / weight, or 0 if
 * the frame is not block-safe. */
double si_preview_step(si_preview *preview, const si_shape *shape, const si_weights *weights,
                       double lambda, const double *x, const double *y, double *errors);
