/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A model's free run over a stream, for output=simulation. A missing input is held. With a constant
 * term a segment starts at rest, and without one from zero. */
#pragma once

#include "plant/dynamics.h"

typedef struct {
  const si_form *form;
  si_dynamics dynamics;
  double *h;       /* [output][term], in the delay lines' coordinates */
  double *x;       /* [term]: the next frame's regressor, but for its newest inputs */
  double *outputs; /* [output]: the latest */
  double *reach;   /* [output]: the largest size that has been measured */
  bool running;
} si_simulator;

void si_simulator_place(si_simulator *simulator, const si_form *form, si_arena *arena);
void si_simulator_reset(si_simulator *simulator);

/* Fills in `outputs` for a row (form.h); they may be changed before the next. `known` is as from
 * si_intake_read(). While a model is `learning` it may be unstable, so an output that has run away
 * returns to the measured one. */
void si_simulator_step(si_simulator *simulator, const double *row, bool known, bool learning);
