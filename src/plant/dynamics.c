/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/dynamics.h"

#include "plant/mirror.h"
#include "util/solve.h"

#include <string.h>

enum {
  MOST_SWEEPS = 200,
  SMALLEST_SHARE_BITS = 20,
};

/* The iteration is quadratic, so the error is far below its last step. */
#define CONVERGED 1e-9
/* Keeps the first guesses off the real axis, which they could not leave. */
#define START_ANGLE 0.4

void si_dynamics_place(si_dynamics *dynamics, const si_form *form, si_arena *arena) {
  const uint64_t m = form->outputs, n = m * form->order;
  dynamics->form = form;
  dynamics->system = si_arena_take(arena, 2 * m * m, sizeof(double complex));
  dynamics->inverse = si_arena_take(arena, m * m, sizeof(double));
  if (n > SYSIDENT_MAX_PLANT_COEFFICIENTS)
    return;
  dynamics->poles = si_arena_take(arena, n, sizeof(double complex));
  dynamics->factor = si_arena_take(arena, m * (n + m), sizeof(double complex));
  dynamics->scratch = si_arena_take(arena, n + (m > 1 ? 2 * n * n : 0), sizeof(double));
}

static const double *feedback_of(const si_form *form, const double *h, size_t output) {
  return h + output * form->terms + si_feedback_term(form, 0, 0);
}

/* product = the companion matrix times `matrix` */
static void multiply(const si_form *form, const double *h, const double *matrix, double *product) {
  const size_t order = form->order, n = form->outputs * order;
  for (size_t o = 0; o < form->outputs; o++) {
    double *row = product + o * order * n;
    memset(row, 0, n * sizeof *row);
    for (size_t k = 0; k < n; k++)
      for (size_t j = 0; j < n; j++)
        row[j] += feedback_of(form, h, o)[k] * matrix[k * n + j];
    memcpy(row + n, matrix + o * order * n, (order - 1) * n * sizeof *row);
  }
}

/* det F(z) = 1 - the sum of a[k] z^-(k + 1), by the recursion of Faddeev and LeVerrier. */
static void characteristic(const si_form *form, const double *h, double *a) {
  const size_t n = (size_t)form->outputs * form->order;
  if (form->outputs == 1) {
    memcpy(a, feedback_of(form, h, 0), n * sizeof *a);
    return;
  }
  double *matrix = a + n, *product = matrix + n * n;
  for (size_t i = 0; i < n * n; i++)
    matrix[i] = i % (n + 1) == 0;
  for (size_t k = 0; k < n; k++) {
    multiply(form, h, matrix, product);
    a[k] = 0;
    for (size_t i = 0; i < n; i++)
      a[k] += product[i * (n + 1)] / (double)(k + 1);
    memcpy(matrix, product, n * n * sizeof *a);
    for (size_t i = 0; i < n; i++)
      matrix[i * (n + 1)] -= a[k];
  }
}

/* The Schur-Cohn test. */
bool si_dynamics_is_stable(const si_dynamics *dynamics, const double *h) {
  size_t n = (size_t)dynamics->form->outputs * dynamics->form->order;
  double *a = dynamics->scratch;
  characteristic(dynamics->form, h, a);
  while (n-- > 0) {
    const double reflection = a[n], scale = 1 / (1 - reflection * reflection);
    if (!(fabs(reflection) < 1))
      return false;
    for (size_t i = 0; 2 * i < n; i++) {
      const double low = a[i], high = a[n - 1 - i];
      a[i] = (low + reflection * high) * scale;
      a[n - 1 - i] = (high + reflection * low) * scale;
    }
  }
  return true;
}

/* Fills the first columns of system[output][width] with z^n F(z). */
static void denominator(const si_dynamics *dynamics, const double *h, double complex z,
                        size_t width) {
  const si_form *form = dynamics->form;
  for (size_t i = 0; i < form->outputs; i++) {
    const double *a = feedback_of(form, h, i);
    for (size_t j = 0; j < form->outputs; j++) {
      double complex value = i == j;
      for (unsigned lag = 0; lag < form->order; lag++)
        value = value * z - *a++;
      dynamics->system[i * width + j] = value;
    }
  }
}

/* The determinant is a monic polynomial, so the Weierstrass (Durand-Kerner) iteration finds its
 * roots from its values alone. Returns the longest step. */
static double sweep(const si_dynamics *dynamics, const double *h, size_t count) {
  const unsigned m = dynamics->form->outputs;
  double complex *poles = dynamics->poles;
  double longest = 0;
  for (size_t i = 0; i < count; i++) {
    denominator(dynamics, h, poles[i], m);
    double complex others = 1;
    for (size_t j = 0; j < count; j++)
      others *= j == i ? 1 : poles[i] - poles[j];
    const double complex step = si_solve(dynamics->system, m, 0) / others;
    const double length = fabs(creal(step)) + fabs(cimag(step));
    if (isfinite(length)) {
      poles[i] -= step;
      longest = fmax(longest, length);
    }
  }
  return longest;
}

void si_dynamics_find_poles(const si_dynamics *dynamics, const double *h) {
  const size_t count = (size_t)dynamics->form->outputs * dynamics->form->order;
  double complex *poles = dynamics->poles;
  for (size_t i = 0; i < count; i++)
    poles[i] = cexp(I * (2 * M_PI * (double)i + START_ANGLE) / (double)count);
  for (unsigned i = 0; i < MOST_SWEEPS; i++)
    if (sweep(dynamics, h, count) < CONVERGED)
      break;
  /* By insertion, as qsort() may allocate. */
  for (size_t i = 1; i < count; i++) {
    const double complex pole = poles[i];
    size_t place = i;
    for (; place > 0 && cabs(poles[place - 1]) < cabs(pole); place--)
      poles[place] = poles[place - 1];
    poles[place] = pole;
  }
}

/* With a pole on the circle, all are drawn in by a share that doubles. */
bool si_dynamics_stabilise(const si_dynamics *dynamics, const si_scales *scales, double *h) {
  const si_form *form = dynamics->form;
  if (!si_dynamics_is_stable(dynamics, h))
    si_mirror_poles(dynamics, scales, h);
  for (int power = -SMALLEST_SHARE_BITS; power < 0; power++) {
    if (si_dynamics_is_stable(dynamics, h))
      return true;
    for (size_t o = 0; o < form->outputs; o++)
      for (size_t k = 0; k < (size_t)form->outputs * form->order; k++)
        h[o * form->terms + si_feedback_term(form, 0, k)] *=
            pow(1 - ldexp(1, power), (double)(k % form->order + 1));
  }
  return false;
}

bool si_dynamics_invert(const si_dynamics *dynamics, const double *h) {
  const size_t m = dynamics->form->outputs;
  bool finite = true;
  denominator(dynamics, h, 1, 2 * m);
  for (size_t i = 0; i < m * m; i++)
    dynamics->system[i / m * 2 * m + m + i % m] = i / m == i % m;
  si_solve(dynamics->system, (unsigned)m, (unsigned)m);
  for (size_t i = 0; i < m * m; i++) {
    dynamics->inverse[i] = creal(dynamics->system[i / m * 2 * m + m + i % m]);
    finite &= isfinite(dynamics->inverse[i]);
  }
  return finite;
}

double si_dynamics_gain(const si_dynamics *dynamics, const double *h, size_t output, size_t input) {
  const si_form *form = dynamics->form;
  double gain = 0;
  for (size_t j = 0; j < form->outputs; j++)
    for (size_t tap = 0; tap < form->taps; tap++)
      gain += dynamics->inverse[output * form->outputs + j] *
              h[j * form->terms + input * form->taps + tap];
  return gain;
}

double si_dynamics_level(const si_dynamics *dynamics, const double *h, const double *inputs,
                         size_t output) {
  const si_form *form = dynamics->form;
  double level = 0;
  for (size_t input = 0; input < form->inputs; input++)
    level += si_dynamics_gain(dynamics, h, output, input) * inputs[input];
  for (size_t j = 0; form->constant && j < form->outputs; j++)
    level += dynamics->inverse[output * form->outputs + j] * h[(j + 1) * form->terms - 1];
  return level;
}
