/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/mirror.h"

#include "util/solve.h"

/* F is solved this near to a pole, where it is all but singular. */
#define BESIDE (1 + 1e-10)

static double complex *row_of(const si_dynamics *dynamics, size_t lag, size_t output) {
  const size_t m = dynamics->form->outputs;
  return dynamics->factor + (lag * m + output) * m;
}

/* One step of inverse iteration. */
static void find_null_vector(const si_dynamics *dynamics, double complex pole, double complex *w) {
  const unsigned m = dynamics->form->outputs;
  for (size_t i = 0; i < m; i++) {
    double complex *row = dynamics->system + i * (m + 1);
    for (size_t j = 0; j < m; j++) {
      row[j] = 0;
      for (size_t lag = 0; lag <= dynamics->form->order; lag++)
        row[j] = row[j] * pole * BESIDE + row_of(dynamics, lag, i)[j];
    }
    row[m] = cexp(I * (double)i);
  }
  si_solve(dynamics->system, m, 1);
  double length = 0;
  for (size_t i = 0; i < m; i++)
    length = hypot(length, cabs(dynamics->system[i * (m + 1) + m]));
  for (size_t i = 0; i < m; i++)
    w[i] = dynamics->system[i * (m + 1) + m] / length;
}

/* The division by 1 - p / z is stable from the last lag backwards. */
static void mirror(const si_dynamics *dynamics, double complex pole) {
  const size_t m = dynamics->form->outputs;
  double complex w[SYSIDENT_MAX_PLANT_COEFFICIENTS];
  find_null_vector(dynamics, pole, w);
  for (size_t i = 0; i < m; i++) {
    double complex quotient = 0;
    for (size_t lag = dynamics->form->order + 1; lag-- > 0;) {
      double complex *row = row_of(dynamics, lag, i), along = 0;
      for (size_t j = 0; j < m; j++)
        along += row[j] * w[j];
      const double complex earlier = lag ? (quotient - along) / pole : 0;
      const double complex mirrored = cabs(pole) * (quotient - earlier / conj(pole));
      for (size_t j = 0; j < m; j++)
        row[j] += (mirrored - along) * conj(w[j]);
      quotient = earlier;
    }
  }
}

/* Leaves in system[j][m + i] the entry i, j of a coefficient divided by the first. */
static void divide_by_first(const si_dynamics *dynamics, size_t lag) {
  const unsigned m = dynamics->form->outputs;
  for (size_t i = 0; i < m; i++) {
    for (size_t j = 0; j < m; j++) {
      dynamics->system[j * 2 * m + i] = row_of(dynamics, 0, i)[j];
      dynamics->system[j * 2 * m + m + i] = row_of(dynamics, lag, i)[j];
    }
  }
  si_solve(dynamics->system, m, m);
}

static double *term_of(const si_form *form, double *h, size_t lag, size_t output, size_t from) {
  return h + output * form->terms + si_feedback_term(form, from, lag - 1);
}

static double unit_of(const si_scales *scales, size_t output, size_t from) {
  return sqrt(scales[output].unit / scales[from].unit);
}

void si_mirror_poles(const si_dynamics *dynamics, const si_scales *scales, double *h) {
  const si_form *form = dynamics->form;
  const size_t m = form->outputs;
  for (size_t lag = 0; lag <= form->order; lag++)
    for (size_t i = 0; i < m; i++)
      for (size_t j = 0; j < m; j++)
        row_of(dynamics, lag, i)[j] =
            lag ? -*term_of(form, h, lag, i, j) / unit_of(scales, i, j) : i == j;
  si_dynamics_find_poles(dynamics, h);
  for (size_t i = 0; i < m * form->order && cabs(dynamics->poles[i]) > 1; i++)
    mirror(dynamics, dynamics->poles[i]);
  for (size_t lag = 1; lag <= form->order; lag++) {
    divide_by_first(dynamics, lag);
    for (size_t i = 0; i < m; i++)
      for (size_t j = 0; j < m; j++)
        *term_of(form, h, lag, i, j) =
            -creal(dynamics->system[j * 2 * m + m + i]) * unit_of(scales, i, j);
  }
}
