/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Mirrors a plant's unstable poles in the unit circle, and keeps the spectrum of F(z) v for white
 * sensor noise v: a spectral factorisation, by the all-pass factors of Blaschke and Potapov. With
 * the outputs in units of their noise, a pole p, and a unit vector w for which F(p) w = 0,
 *
 *   F(z) <- F(z) (I + (b(z) - 1) w w^H),     b(z) = |p| (1 - 1 / (conj(p) z)) / (1 - p / z).
 *
 * F stays a polynomial. At the end it is divided on the right by its first coefficient. */
#pragma once

#include "plant/dynamics.h"

void si_mirror_poles(const si_dynamics *dynamics, const si_scales *scales, double *h);
