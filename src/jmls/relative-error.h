/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The selection rule of Chen, Bako and Lecoeuche (IFAC 2011), equation 22:
 *
 *   mode = argmin |y - H_k x| / |[I H_k]|,   where |[I H]|^2 = 1 + (largest singular value of H)^2
 *
 * The result is the literal one, but the singular value is rarely worked out: its square lies
 * between F / rank and F, the sum of the squared coefficients, and that nearly always decides. */
#pragma once

#include "jmls/modes.h"

typedef struct {
  si_modes *modes;
  /* [index]: bounds on |[I H]|^2, equal once it has been worked out */
  double least[SYSIDENT_MAX_MODES], most[SYSIDENT_MAX_MODES];
  double *left, *right; /* singular vectors: [target] and [padded regressor] */
  int previous;         /* the last frame's mode, if it was learnt from */
} si_relative_error;

void si_relative_error_place(si_relative_error *rule, const si_shape *shape, si_arena *arena);

/* The estimators must have been reset. */
void si_relative_error_reset(si_relative_error *rule, si_modes *modes);

si_decision si_relative_error_classify(si_relative_error *rule, const double *x, const double *y);

/* Learns from the frame that was just classified. */
void si_relative_error_learn(si_relative_error *rule, const double *x, const double *y,
                             si_decision decision);

void si_relative_error_archive(si_relative_error *rule, si_archive *archive);
