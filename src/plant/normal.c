/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/normal.h"

#include <string.h>

/* A pivot below this share of its diagonal is rounding. */
#define LEAST_PIVOT 1e-13

void si_gram_shift(const si_form *form, double *gram, const double *step) {
  const size_t stride = form->stride;
  double moved[SI_TILE];
  for (size_t first = 0; first < stride; first += SI_TILE) {
    memset(moved, 0, sizeof moved);
    for (size_t j = SI_PLANT_COLUMN; j < stride;
         j++) /* G is symmetric, so rows stand for columns */
      for (size_t k = 0; k < SI_TILE; k++)
        moved[k] += gram[j * stride + first + k] * step[j];
    for (size_t i = si_max(first, SI_PLANT_COLUMN); i < first + SI_TILE; i++) {
      gram[0] += step[i] * (moved[i - first] - 2 * gram[i * stride]);
      gram[i] = gram[i * stride] -= moved[i - first];
    }
  }
}

static void clear_column(double *matrix, size_t stride, size_t column) {
  for (size_t i = 0; i < stride; i++)
    matrix[i * stride + column] = matrix[column * stride + i] = 0;
}

/* Takes from each other row and column of `matrix` the multiple of `column` that G regresses it on.
 */
static void eliminate(const double *gram, size_t stride, size_t column, double *matrix) {
  const double *own = gram + column * stride, *pivots = matrix + column * stride;
  const double inverse = 1 / own[column];
  for (size_t i = 0; i < stride; i++) {
    if (i == column || (own[i] == 0 && pivots[i] == 0))
      continue;
    const double share = own[i] * inverse;
    const double left = (pivots[i] - share * pivots[column]) * inverse;
    for (size_t j = 0; j < stride; j++)
      matrix[i * stride + j] -= share * pivots[j] + left * own[j];
  }
}

unsigned si_gram_drop_state(const si_form *form, double *gram, double *meat) {
  const size_t stride = form->stride;
  double diagonals[SYSIDENT_MAX_PLANT_COEFFICIENTS];
  unsigned used = 0;
  for (size_t column = form->state_at; column < form->noise_at; column++)
    diagonals[column - form->state_at] = gram[column * (stride + 1)];
  for (size_t column = form->state_at; column < form->noise_at; column++) {
    if (gram[column * (stride + 1)] > LEAST_PIVOT * diagonals[column - form->state_at]) {
      if (meat)
        eliminate(gram, stride, column, meat);
      eliminate(gram, stride, column, gram);
      used++;
    }
    clear_column(gram, stride, column);
    if (meat)
      clear_column(meat, stride, column);
  }
  return used;
}

void si_solver_place(si_solver *solver, unsigned stride, const si_plant_kernels *kernels,
                     si_arena *arena) {
  solver->kernels = kernels;
  solver->columns = si_arena_take(arena, stride, sizeof(unsigned));
  solver->factor =
      si_arena_take(arena, (uint64_t)stride * si_round_up(stride + 1, SI_TILE), sizeof(double));
  solver->reduced = si_arena_take(arena, stride, sizeof(double));
  solver->scratch = si_arena_take(arena, stride, sizeof(double));
  solver->step = si_arena_take(arena, stride, sizeof(double));
}

void si_solver_add(si_solver *solver, unsigned first, unsigned end) {
  for (unsigned column = first; column < end; column++)
    solver->columns[solver->count++] = column;
}

void si_solver_add_terms(si_solver *solver, const si_form *form) {
  for (unsigned column = SI_PLANT_COLUMN; column < form->state_at; column++)
    if (!(solver->holds_direct && si_is_first_tap(form, column)))
      solver->columns[solver->count++] = column;
}

void si_solver_free_state(si_solver *solver, const si_form *form) {
  solver->count = 0;
  si_solver_add(solver, form->state_at, form->noise_at);
}

void si_solver_free_all(si_solver *solver, const si_form *form, const si_plant *plant) {
  si_solver_free_state(solver, form);
  si_solver_add_terms(solver, form);
  si_solver_add(solver, form->noise_at, si_plant_columns(form, plant));
}

/* Divides `scratch` by the factor, into the free columns of vector[stride]. */
static void backward(const si_solver *solver, size_t stride, double *vector) {
  double *left = solver->scratch;
  memset(vector, 0, stride * sizeof *vector);
  for (size_t i = solver->count; i-- > 0;) {
    const double *column = solver->factor + i;
    const double value = vector[solver->columns[i]] = left[i] * column[i * solver->width];
    for (size_t k = 0; k < i; k++)
      left[k] -= column[k * solver->width] * value;
  }
}

void si_solver_factor(si_solver *solver, const double *gram, size_t stride, const double *damping) {
  const size_t count = solver->count, width = si_round_up(solver->count + 1, SI_TILE);
  solver->width = width;
  memset(solver->factor, 0, count * width * sizeof(double));
  for (size_t i = 0; i < count; i++) {
    const double *from = gram + solver->columns[i] * stride;
    double *row = solver->factor + i * width;
    for (size_t j = i; j < count; j++)
      row[j] = from[solver->columns[j]];
    row[count] = gram[solver->columns[i]];
    solver->scratch[i] = LEAST_PIVOT * row[i];
    row[i] += damping ? damping[solver->columns[i]] : 0;
  }
  solver->kernels->factor(solver->factor, count, width, solver->scratch);
  for (size_t i = 0; i < count; i++)
    solver->reduced[i] = solver->factor[i * width + count];
}

void si_solver_solve(si_solver *solver, const double *gram, size_t stride, const double *damping) {
  si_solver_factor(solver, gram, stride, damping);
  memcpy(solver->scratch, solver->reduced, solver->count * sizeof(double));
  backward(solver, stride, solver->step);
}

double si_solver_decrease(const si_solver *solver, unsigned first, unsigned end) {
  double sum = 0;
  for (size_t i = first; i < end; i++)
    sum += solver->reduced[i] * solver->reduced[i];
  return sum;
}

unsigned si_solver_rank(const si_solver *solver) {
  unsigned rank = 0;
  for (size_t i = 0; i < solver->count; i++)
    rank += solver->factor[i * (solver->width + 1)] > 0;
  return rank;
}

bool si_solver_left_out(const si_solver *solver, unsigned column) {
  for (size_t i = 0; i < solver->count; i++)
    if (solver->columns[i] == column)
      return solver->factor[i * (solver->width + 1)] == 0;
  return true;
}

void si_solver_divide(const si_solver *solver, size_t stride, double *vector) {
  double *left = solver->scratch;
  for (size_t i = 0; i < solver->count; i++)
    left[i] = vector[solver->columns[i]];
  for (size_t i = 0; i < solver->count; i++) {
    const double *row = solver->factor + i * solver->width;
    const double value = left[i] *= row[i];
    for (size_t j = i + 1; j < solver->count; j++)
      left[j] -= row[j] * value;
  }
  backward(solver, stride, vector);
}
