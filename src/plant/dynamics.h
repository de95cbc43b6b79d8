/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the coefficients h[output][term] of s = B u + A s + c say of the plant. With
 * F(z) = I - the sum of A_k z^-k:
 *
 *   gain = F(1)^-1 B(1)        poles: the roots of det(z^n F(z)) */
#pragma once

#include "plant/form.h"

#include <complex.h>

typedef struct {
  const si_form *form;
  double complex *system; /* [output][2 outputs] */
  double complex *poles;  /* [outputs x order], slowest first */
  double complex *factor; /* [order + 1][output][output]: see mirror.h */
  double *inverse;        /* [output][output]: F(1)^-1 */
  double *scratch;
} si_dynamics;

/* With more poles than SYSIDENT_MAX_PLANT_COEFFICIENTS, only the steady state can be found. */
void si_dynamics_place(si_dynamics *dynamics, const si_form *form, si_arena *arena);

bool si_dynamics_is_stable(const si_dynamics *dynamics, const double *h);

void si_dynamics_find_poles(const si_dynamics *dynamics, const double *h);

/* Brings the poles inside the unit circle, if they are not. False if that has failed. */
bool si_dynamics_stabilise(const si_dynamics *dynamics, const si_scales *scales, double *h);

/* Fills in `inverse`. False if the plant has no steady state. */
bool si_dynamics_invert(const si_dynamics *dynamics, const double *h);

/* After that: an output's steady level under constant inputs. */
double si_dynamics_level(const si_dynamics *dynamics, const double *h, const double *inputs,
                         size_t output);

double si_dynamics_gain(const si_dynamics *dynamics, const double *h, size_t output, size_t input);
