/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/simulator.h"

#include <string.h>

/* An unstable run is held finite. */
#define LARGEST_OUTPUT 1e100
#define RUNAWAY_RATIO 4.0

void si_simulator_place(si_simulator *simulator, const si_form *form, si_arena *arena) {
  simulator->form = form;
  si_dynamics_place(&simulator->dynamics, form, arena);
  simulator->h = si_arena_take(arena, (uint64_t)form->outputs * form->terms, sizeof(double));
  simulator->x = si_arena_take(arena, form->terms, sizeof(double));
  simulator->outputs = si_arena_take(arena, form->outputs, sizeof(double));
  simulator->reach = si_arena_take(arena, form->outputs, sizeof(double));
}

void si_simulator_reset(si_simulator *simulator) {
  memset(simulator->reach, 0, simulator->form->outputs * sizeof(double));
  simulator->running = false;
}

static void fill(double *values, size_t count, double value) {
  for (size_t i = 0; i < count; i++)
    values[i] = value;
}

static void begin(si_simulator *simulator, const double *row) {
  const si_form *form = simulator->form;
  const bool rests = form->constant && si_dynamics_invert(&simulator->dynamics, simulator->h);
  for (size_t input = 0; input < form->inputs; input++)
    fill(simulator->x + input * form->taps, form->taps,
         form->constant ? si_finite_or_zero(row[input]) : 0);
  for (size_t o = 0; o < form->outputs; o++) {
    const double level = rests ? si_dynamics_level(&simulator->dynamics, simulator->h, row, o) : 0;
    simulator->outputs[o] = si_finite_or_zero(level);
    fill(simulator->x + si_feedback_term(form, o, 0), form->order, simulator->outputs[o]);
  }
  if (form->constant)
    simulator->x[form->terms - 1] = 1;
  simulator->running = true;
}

static void push(double *lags, size_t count, double newest) {
  if (count == 0)
    return;
  memmove(lags + 1, lags, (count - 1) * sizeof *lags);
  lags[0] = newest;
}

void si_simulator_step(si_simulator *simulator, const double *row, bool known, bool learning) {
  const si_form *form = simulator->form;
  double *x = simulator->x;
  if (!simulator->running)
    begin(simulator, row);
  for (size_t input = 0; input < form->inputs; input++)
    push(x + input * form->taps, form->taps,
         known && !isnan(row[input]) ? row[input] : x[input * form->taps]);
  for (size_t o = 0; o < form->outputs; o++)
    push(x + si_feedback_term(form, o, 0), form->order, simulator->outputs[o]);
  for (size_t o = 0; o < form->outputs; o++) {
    const double measured = si_finite_or_zero(row[form->inputs + o]);
    double sum = 0;
    for (size_t term = 0; term < form->terms; term++)
      sum += simulator->h[o * form->terms + term] * x[term];
    simulator->reach[o] = si_greater(fabs(measured), simulator->reach[o]);
    if (learning && !(fabs(sum) <= RUNAWAY_RATIO * simulator->reach[o]))
      sum = measured;
    simulator->outputs[o] = si_lesser(si_greater(sum, -LARGEST_OUTPUT), LARGEST_OUTPUT);
  }
}
