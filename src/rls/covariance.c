/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "rls/covariance.h"

#include "rls/recursion.h"

#include <string.h>

enum {
  /* The factored form is several times slower. Long runs of lags do without it: their scale is
   * known from many samples, so a milder start is close enough. */
  MOST_FACTORED_LAGS = 32,
  MOST_FACTORED_TERMS = 256,
  /* Updates after the first 2n, by which the problem is as well conditioned as it will be. */
  FACTORED_MARGIN = 64,
};

/* x'Px of the first frame, for each form. */
#define FACTORED_DIFFUSENESS 1e14
#define PLAIN_DIFFUSENESS 1e8

/* Collinear terms leave the factored form with a variance of at most this over their information.
 */
#define LARGEST_INFLATION 1e10
/* Smaller values excite nothing: products of their inverse squares could overflow. */
#define SMALLEST_VALUE 1e-40

static bool starts_factored(const si_shape *shape) {
  return shape->longest_run <= MOST_FACTORED_LAGS && shape->terms <= MOST_FACTORED_TERMS;
}

void si_covariance_place(si_covariance *p, const si_shape *shape, const si_kernels *kernels,
                         si_arena *arena) {
  const size_t n = shape->terms;
  *p = (si_covariance){.shape = shape};
  si_symmetric_place(&p->matrix, kernels, shape->terms, arena);
  p->matrix.is_complex = shape->is_complex;
  p->excited = si_arena_take(arena, n, sizeof(bool));
  p->prior = si_arena_take(arena, n, sizeof(double));
  if (!starts_factored(shape))
    return;
  p->unit = si_arena_take(arena, n * n, sizeof(double));
  p->diagonal = si_arena_take(arena, n, sizeof(double));
  p->projected = si_arena_take(arena, n, sizeof(double));
  p->information = si_arena_take(arena, n, sizeof(double));
  p->twin = si_arena_take(arena, shape->is_complex ? 2 * shape->padded : 0, sizeof(double));
}

void si_covariance_reset(si_covariance *p) {
  const size_t n = p->shape->terms;
  si_symmetric_clear(&p->matrix);
  memset(p->excited, 0, n * sizeof(bool));
  memset(p->prior, 0, n * sizeof(double));
  p->unexcited = p->shape->terms;
  p->decay = 1;
  p->factored_left = p->unit ? 2 * si_unknowns(p->shape) + FACTORED_MARGIN : 0;
  if (!p->unit)
    return;
  memset(p->unit, 0, n * n * sizeof(double));
  memset(p->diagonal, 0, n * sizeof(double));
  memset(p->information, 0, n * sizeof(double));
  for (size_t j = 0; j < n; j++)
    p->unit[j * n + j] = 1;
}

void si_covariance_archive(si_covariance *p, si_archive *archive) {
  const size_t n = p->shape->terms;
  si_symmetric_archive(&p->matrix, archive);
  si_archive_real(archive, &p->decay);
  si_archive_flags(archive, p->excited, n);
  si_archive_reals(archive, p->prior, n);
  p->unexcited = 0;
  for (size_t j = 0; j < n; j++)
    p->unexcited += !p->excited[j];
  si_archive_count(archive, &p->factored_left, p->unit ? 2 * n + FACTORED_MARGIN : 0);
  if (!p->factored_left)
    return;
  si_archive_reals(archive, p->unit, n * n);
  si_archive_reals(archive, p->diagonal, n);
  si_archive_reals(archive, p->information, n);
}

static void set_term_prior(si_covariance *p, unsigned term, double variance) {
  if (p->factored_left)
    p->diagonal[term] = variance * p->decay;
  else
    si_symmetric_set(&p->matrix, term, term, variance * p->decay);
  p->excited[term] = true;
  p->unexcited--;
}

void si_covariance_set_prior(si_covariance *p, unsigned term, double variance) {
  p->factored_left = 0;
  set_term_prior(p, term, variance);
}

void si_covariance_excite(si_covariance *p, const double *x) {
  const si_shape *shape = p->shape;
  const double diffuseness =
      p->factored_left ? FACTORED_DIFFUSENESS : PLAIN_DIFFUSENESS / shape->terms;
  for (const si_run *run = shape->runs; p->unexcited && run < shape->runs + shape->run_count;
       run++) {
    const unsigned end = run->first + run->count;
    double peak = 0;
    for (unsigned j = run->first; j < end; j++)
      peak = si_greater(peak, fabs(x[j]));
    for (unsigned j = run->first; j < end && peak > SMALLEST_VALUE; j++)
      if (!p->excited[j])
        set_term_prior(p, j, p->prior[j] = diffuseness / (peak * peak));
  }
}

bool si_covariance_takes_block(const si_covariance *p, si_block block) {
  if (p->factored_left && p->unexcited < p->shape->terms)
    return false;
  const si_shape *shape = p->shape;
  for (const si_run *run = shape->runs; p->unexcited && run < shape->runs + shape->run_count;
       run++) {
    if (memchr(p->excited + run->first, false, run->count) &&
        si_run_energy(p->matrix.kernels, shape, *run, block) > SMALLEST_VALUE * SMALLEST_VALUE)
      return false;
  }
  return true;
}

/* gain = U D U'x. Returns x'Px as a sum of squares, which cannot cancel. */
static double factored_gain(si_covariance *p, const double *x, double *restrict gain) {
  const size_t n = p->shape->terms;
  double leverage = 0;
  memset(gain, 0, p->shape->padded * sizeof(double));
  for (size_t j = 0; j < n; j++) {
    const double *column = p->unit + j * n;
    double projected = 0;
    for (size_t i = 0; i <= j; i++)
      projected += column[i] * x[i];
    const double scaled = p->diagonal[j] * projected;
    for (size_t i = 0; i <= j; i++)
      gain[i] += scaled * column[i];
    p->projected[j] = projected;
    leverage += scaled * projected;
  }
  return leverage;
}

double si_covariance_gain(si_covariance *p, const double *vectors, unsigned count, double *gains) {
  const size_t padded = p->shape->padded;
  if (!p->factored_left)
    return si_symmetric_multiply(&p->matrix, vectors, count, gains);
  for (size_t v = 1; v < count; v++)
    factored_gain(p, vectors + v * padded, gains + v * padded);
  return factored_gain(p, vectors, gains);
}

/* Bierman's measurement update. `projected` becomes the running gain as it is used up. */
static void factored_update(si_covariance *p, const double *x, double variance) {
  const size_t n = p->shape->terms;
  double *restrict gain = p->projected;
  double pivot = variance;
  for (size_t j = 0; j < n; j++) {
    double *restrict column = p->unit + j * n;
    const double projected = gain[j];
    const double scaled = p->diagonal[j] * projected;
    const double shear = projected / pivot;
    const double grown = pivot + scaled * projected;
    for (size_t i = 0; i < j; i++) {
      const double entry = column[i];
      column[i] -= shear * gain[i];
      gain[i] += scaled * entry;
    }
    gain[j] = scaled;
    p->diagonal[j] *= pivot / grown;
    p->information[j] += x[j] * x[j] / variance;
    pivot = grown;
  }
}

static void factored_update_by_twin(si_covariance *p, const double *x, double variance) {
  for (size_t j = 0; j < p->shape->terms; j++)
    p->twin[j] = si_turn_sign(j) * x[j ^ 1];
  factored_gain(p, p->twin, p->twin + p->shape->padded);
  factored_update(p, p->twin, variance);
}

double si_covariance_update(si_covariance *p, const double *x, const double *gain, double leverage,
                            double variance) {
  if (!p->factored_left)
    return si_update_covariance(&p->matrix, gain, leverage, variance);
  factored_update(p, x, variance);
  if (p->shape->is_complex)
    factored_update_by_twin(p, x, variance);
  p->factored_left -= p->factored_left > 1 && p->unexcited < p->shape->terms;
  return 1 / (leverage + variance);
}

/* For row >= column. */
static double factored_entry(const si_covariance *p, size_t row, size_t column) {
  const size_t n = p->shape->terms;
  double entry = 0;
  for (size_t j = row; j < n; j++)
    entry += p->unit[j * n + row] * p->diagonal[j] * p->unit[j * n + column];
  return entry;
}

double si_covariance_get(const si_covariance *p, unsigned row, unsigned column) {
  return p->factored_left ? factored_entry(p, si_max(row, column), si_min(row, column))
                          : si_symmetric_get(&p->matrix, row, column);
}

void si_covariance_export_diagonal(si_covariance *p, double *diagonal, double *column) {
  const si_shape *shape = p->shape;
  double constant = 0;
  if (shape->constant) {
    for (size_t j = 0; j < shape->padded; j++)
      diagonal[j] = j + 1 == shape->terms ? 1 : -shape->term_origin[j];
    constant = si_covariance_gain(p, diagonal, 1, column);
  }
  for (unsigned j = 0; j < shape->terms; j++)
    diagonal[j] = shape->constant && j + 1 == shape->terms ? constant : si_covariance_get(p, j, j);
}

static void multiply_factors(const si_covariance *p, si_symmetric *product) {
  for (unsigned row = 0; row < p->shape->terms; row++)
    for (unsigned column = 0; column <= row; column++)
      si_symmetric_set(product, row, column, factored_entry(p, row, column));
}

void si_covariance_copy(si_covariance *p, si_symmetric *copy) {
  si_symmetric_flush(&p->matrix);
  si_symmetric_blend(copy, 1 / p->decay, &p->matrix, 0, &p->matrix);
  if (p->factored_left) {
    multiply_factors(p, copy);
    si_symmetric_scale(copy, 1 / p->decay);
  }
}

double si_covariance_start_limit(const si_covariance *p, unsigned term) {
  return LARGEST_INFLATION / p->information[term];
}

void si_covariance_unfactor(si_covariance *p) {
  if (!p->factored_left)
    return;
  const unsigned n = p->shape->terms;
  for (unsigned j = 0; j < n; j++)
    p->diagonal[j] = si_lesser(p->diagonal[j], si_covariance_start_limit(p, j));
  multiply_factors(p, &p->matrix);
  p->factored_left = 0;
}
