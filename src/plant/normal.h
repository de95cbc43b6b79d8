/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Normal equations, as the Gram matrix G[stride][stride] of rows (residual, sensitivities). The
 * cost of a step d from where they were formed is (1, -d)' G (1, -d). */
#pragma once

#include "plant/kernels.h"

/* Makes G that of the parameters after the step. */
void si_gram_shift(const si_form *form, double *gram, const double *step);

/* Minimises over the state, whose columns are left zero. `meat` may be NULL; it is the covariance
 * of G's first column, and follows. Returns the degrees of freedom that this has used. */
unsigned si_gram_drop_state(const si_form *form, double *gram, double *meat);

/* A Cholesky factor, which leaves out the columns that those before them explain. */
typedef struct {
  unsigned count;
  unsigned *columns;
  const si_plant_kernels *kernels;
  double *factor; /* [count][width], as that kernel leaves it */
  size_t width;
  double *reduced; /* [count]: the square of each is what its column takes off the cost */
  double *scratch;
  double *step;      /* [stride] */
  bool holds_direct; /* each input's first tap is never free */
} si_solver;

void si_solver_place(si_solver *solver, unsigned stride, const si_plant_kernels *kernels,
                     si_arena *arena);

/* Adds columns first ... end - 1 to the free ones. */
void si_solver_add(si_solver *solver, unsigned first, unsigned end);

/* Adds the columns of H. */
void si_solver_add_terms(si_solver *solver, const si_form *form);

/* Frees the state alone, or the state and then all that the plant's criterion depends on. */
void si_solver_free_state(si_solver *solver, const si_form *form);
void si_solver_free_all(si_solver *solver, const si_form *form, const si_plant *plant);

/* Fills in all but `step`, with damping[stride] added to the diagonal unless it is NULL. */
void si_solver_factor(si_solver *solver, const double *gram, size_t stride, const double *damping);

/* The same, and finds the best step. */
void si_solver_solve(si_solver *solver, const double *gram, size_t stride, const double *damping);

/* What the free columns number `first` to `end` - 1 take off the cost. */
double si_solver_decrease(const si_solver *solver, unsigned first, unsigned end);

unsigned si_solver_rank(const si_solver *solver);
bool si_solver_left_out(const si_solver *solver, unsigned column);

/* Replaces vector[stride] by the inverse of the factored matrix times it. */
void si_solver_divide(const si_solver *solver, size_t stride, double *vector);
