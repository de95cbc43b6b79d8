/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/loop.h"

#include "robust/scale.h"

#include <string.h>

enum {
  OWN_LAGS = 17, /* enough to predict a smooth test signal, or the innovations would stand in */
  INNOVATION_LAGS = 5,
  FEW_JUMPS = 3,
  FIRST_OWN = 2, /* after the input and a constant */
  FIRST_INNOVATION = FIRST_OWN + OWN_LAGS,
  WIDTH = FIRST_INNOVATION + INNOVATION_LAGS,
};

_Static_assert(WIDTH == SI_LOOP_COLUMNS && WIDTH % SI_TILE == 0, "the kernel takes whole tiles");

/* Chi-squared with 5 degrees of freedom passes this once in 10,000 tests. */
#define CRITICAL_VALUE 25.7
/* An input that its own past predicts to this share of its variance is no controller's: in all
 * rows, and in those between its jumps. */
#define TEST_SIGNAL 1e-4
#define PREDICTABLE 1e-5

/* The input that was applied at a row, and what may explain it. False if any of that is missing.
 * If the input reaches the model at once, the same row's innovation is left out. */
static bool gather(const si_fitter *fitter, size_t row, size_t input, size_t output,
                   double *terms) {
  const si_form *form = fitter->form;
  const si_record *record = &fitter->record;
  const size_t delay = record->delays[input];
  const double *u = record->values + (row + delay) * form->channels + input;
  double sum = terms[0] = *u;
  terms[1] = 1;
  for (size_t back = 0; back < OWN_LAGS; back++)
    sum += terms[FIRST_OWN + back] = *(u - (back + 1) * form->channels);
  for (size_t back = 0; back < INNOVATION_LAGS; back++) {
    const size_t at = (row - back - (delay == 0)) * form->outputs + output;
    terms[FIRST_INNOVATION + back] =
        record->outliers[at] || isnan(fitter->trace[at]) ? 0 : fitter->trace[at];
  }
  return !isnan(sum);
}

/* A regression of the input on its own past, and the squared residual above which it has jumped. */
typedef struct {
  double coefficients[WIDTH];
  double limit;
  double jumps, missed; /* their energy: all, and those at which the output is an outlier */
  unsigned misses;
} own_fit;

/* Adds up the Gram matrix of the rows without a jump, each with the weight 1 or its squared
 * residual. Returns their count. */
static double add_rows(const si_fitter *fitter, size_t input, size_t output, own_fit *fit,
                       bool weighted, double *gram) {
  const si_record *record = &fitter->record;
  double rows[SI_BLOCK][WIDTH], weights[SI_BLOCK], total = 0;
  memset(gram, 0, sizeof(double[WIDTH][WIDTH]));
  for (size_t row = OWN_LAGS; row + record->delays[input] < record->rows;) {
    size_t count = 0;
    for (; count < SI_BLOCK && row + record->delays[input] < record->rows; row++) {
      if (!gather(fitter, row, input, output, rows[count]))
        continue;
      double residual = rows[count][0];
      for (size_t k = 1; k < FIRST_INNOVATION; k++)
        residual -= fit->coefficients[k] * rows[count][k];
      weights[count] = weighted ? residual * residual : 1;
      const bool jumps = residual * residual > fit->limit;
      count += !jumps;
      const bool missed = jumps && record->outliers[row * fitter->form->outputs + output];
      fit->jumps += jumps * residual * residual;
      fit->missed += missed * residual * residual;
      fit->misses += missed;
    }
    fitter->bench.kernels->add_gram(rows[0], weights, count, WIDTH, WIDTH, gram);
    total += (double)count;
  }
  return total;
}

/* Returns the energy that is left. */
static double regress(si_solver *solver, const double *gram, unsigned end) {
  solver->count = 0;
  si_solver_add(solver, 1, end);
  si_solver_solve(solver, gram, WIDTH, NULL);
  return gram[0] - si_solver_decrease(solver, 0, solver->count);
}

/* The score test, with the variance of the input's residual taken where the innovations are large.
 * The steps of a set point would hide the feedback, so their rows are left out. */
static bool feeds_back(si_fitter *fitter, size_t input, size_t output) {
  si_solver *solver = &fitter->solver;
  double gram[WIDTH][WIDTH], weighted[WIDTH][WIDTH], innovations = 0, variance = 0;
  own_fit fit = {.limit = INFINITY};
  double rows = add_rows(fitter, input, output, &fit, false, gram[0]);
  const double whole = regress(solver, gram[0], FIRST_OWN);
  const double unpredicted = regress(solver, gram[0], FIRST_INNOVATION);
  if (!(unpredicted > TEST_SIGNAL * whole))
    return false;
  fit.limit = SI_TRIM_LIMIT * unpredicted / rows;
  memcpy(fit.coefficients, solver->step, sizeof fit.coefficients);
  rows = add_rows(fitter, input, output, &fit, false, gram[0]);
  const double left = regress(solver, gram[0], FIRST_INNOVATION);
  if (!(left > PREDICTABLE * regress(solver, gram[0], FIRST_OWN)))
    return false;
  /* A direct term that fails at the steps of the set point is the controller's inverse. */
  if (fitter->record.delays[input] == 0 && fit.misses > FEW_JUMPS && 2 * fit.missed > fit.jumps)
    return true;
  add_rows(fitter, input, output, &fit, true, weighted[0]);
  for (size_t k = FIRST_INNOVATION; k < WIDTH; k++) {
    innovations += gram[k][k];
    variance += weighted[k][k];
  }
  return left - regress(solver, gram[0], WIDTH) >
         CRITICAL_VALUE * fmax(variance / innovations, left / rows);
}

bool si_loop_is_closed(si_fitter *fitter, const si_plant *plant) {
  si_fit_trace(fitter, plant, false);
  for (size_t input = 0; input < fitter->form->inputs; input++)
    for (size_t output = 0; output < fitter->form->outputs; output++)
      if (feeds_back(fitter, input, output))
        return true;
  return false;
}
