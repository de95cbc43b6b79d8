/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "rls/rejected.h"

#include <float.h>
#include <string.h>

/* Least squares must gain this share of what it leaves. Outliers that all lie at one offset give
 * less while they are under a quarter of the frames. */
#define MARGIN 0.4
/* And it must gain this many times what chance would give n + 3 degrees of freedom. */
#define CHANCE 2.5
/* Nearly a half, at which least squares would gain 3 dB on two clusters. */
#define LEAST_MAJORITY 0.47
/* Errors are unanswered if their product with the target is under this share of their square. */
#define UNANSWERED_SHARE 0.25
/* The next check waits until the rejected errors have grown by this factor. */
#define GROWTH_BETWEEN_CHECKS 1.2
/* What is this small beside the sums that it was found from is rounding. */
#define ROUNDING_SHARE 1e-13

enum {
  VECTORS = 6,
  MOST_ITERATIONS = 32,
  /* Rows that one epoch update restores cost about as much as this many terms, cubed. */
  RESTORED_AT_ONCE = 64,
};

void si_rejected_place(si_rejected *rejected, const si_shape *shape, const si_kernels *kernels,
                       si_arena *arena) {
  const size_t m = shape->targets;
  *rejected = (si_rejected){.shape = shape, .restored = shape->terms};
  si_symmetric_place(&rejected->negated, kernels, shape->terms, arena);
  rejected->negated.is_complex = shape->is_complex;
  rejected->cross = si_arena_take(arena, m * shape->padded, sizeof(double));
  rejected->energy = si_arena_take(arena, m, sizeof(double));
  rejected->floors = si_arena_take(arena, shape->terms, sizeof(double));
  rejected->vectors = si_arena_take(arena, (size_t)VECTORS * shape->padded, sizeof(double));
  rejected->errors = si_arena_take(arena, m, sizeof(double));
}

void si_rejected_clear(si_rejected *rejected) {
  const si_shape *shape = rejected->shape;
  if (rejected->weight != 0)
    si_symmetric_clear(&rejected->negated);
  memset(rejected->cross, 0, (size_t)shape->targets * shape->padded * sizeof(double));
  memset(rejected->energy, 0, shape->targets * sizeof(double));
  rejected->weight = rejected->surprise = rejected->checked = 0;

  rejected->restored = shape->terms;
}

void si_rejected_archive(si_rejected *rejected, si_archive *archive) {
  const si_shape *shape = rejected->shape;
  if (si_archive_loads(archive))
    si_rejected_clear(rejected);
  si_archive_real(archive, &rejected->weight);
  if (rejected->weight == 0)
    return;
  si_symmetric_archive(&rejected->negated, archive);
  for (size_t o = 0; o < shape->targets; o++)
    si_archive_reals(archive, rejected->cross + o * shape->padded, shape->terms);
  si_archive_reals(archive, rejected->energy, shape->targets);
  si_archive_real(archive, &rejected->surprise);
  si_archive_real(archive, &rejected->checked);

  si_archive_count(archive, &rejected->restored, shape->terms);
  si_archive_reals(archive, rejected->floors, rejected->restored < shape->terms ? shape->terms : 0);
}

void si_rejected_rescale(si_rejected *rejected, double factor) {
  const si_shape *shape = rejected->shape;
  if (rejected->weight == 0)
    return;
  si_symmetric_scale(&rejected->negated, 1 / factor);
  for (size_t i = 0; i < (size_t)shape->targets * shape->padded; i++)
    rejected->cross[i] /= factor;
  for (size_t o = 0; o < shape->targets; o++)
    rejected->energy[o] /= factor;
  for (size_t j = 0; j < shape->terms; j++)
    rejected->floors[j] /= factor;
  rejected->surprise /= factor;
  rejected->checked /= factor;
  rejected->weight = si_greater(rejected->weight / factor, DBL_MIN);
}

/* A complex frame's twin brings each target the other part's square. */
static double square_with_twin(const si_shape *shape, const double *y, size_t o) {
  return y[o] * y[o] + (shape->is_complex ? y[o ^ 1] * y[o ^ 1] : 0);
}

void si_rejected_add(si_rejected *rejected, const si_weighted_fit *fit, double lost,
                     const double *x, const double *y, const double *errors, size_t stride) {
  si_symmetric_defer(&rejected->negated, x, sqrt(lost));
  rejected->negated.kernels->add_outer(rejected->shape, rejected->cross, y, lost, x);
  for (size_t o = 0; o < rejected->shape->targets; o++) {
    const double error = errors[o * stride];
    rejected->energy[o] += lost * square_with_twin(rejected->shape, y, o);
    rejected->surprise += lost * fit->noise->gains[o] * error * error;
  }
  rejected->weight += lost;
}

static void add_scaled(const si_rejected *rejected, double *to, double kept, double factor,
                       const double *from) {
  rejected->negated.kernels->combine(to, kept, to, factor, from, rejected->shape->padded);
}

/* g'(P^-1 + D)^-1 g, for the g in the first scratch vector, with the move in the last; or 0 once it
 * is known to be under `needed`. P^-1 is never formed: its product with the direction has a
 * recurrence of its own. */
static double gain_of_least_squares(si_rejected *rejected, si_covariance *p, double needed) {
  const unsigned padded = rejected->shape->padded;
  double *residual = rejected->vectors, *preconditioned = residual + padded;
  double *direction = preconditioned + padded, *inverse = direction + padded,
         *product = inverse + padded, *move = product + padded;
  double gain = 0, previous = INFINITY;
  memset(move, 0, padded * sizeof(double));
  memset(direction, 0, 2 * (size_t)padded * sizeof(double));
  for (unsigned i = 0; i < MOST_ITERATIONS; i++) {
    const double remaining = si_covariance_gain(p, residual, 1, preconditioned); /* at most */
    if (!(gain + remaining > needed))
      return 0;
    if (remaining <= ROUNDING_SHARE * gain)
      break;
    add_scaled(rejected, direction, remaining / previous, 1, preconditioned);
    add_scaled(rejected, inverse, remaining / previous, 1, residual);
    si_symmetric_multiply(&rejected->negated, direction, 1, product);
    add_scaled(rejected, product, -1, 1, inverse);
    const double step = remaining / p->matrix.kernels->dot(direction, product, padded);
    if (!(step > 0 && step < INFINITY))
      break;
    gain += step * remaining;
    add_scaled(rejected, move, 1, step, direction);
    add_scaled(rejected, residual, 1, -step, product);
    previous = remaining;
  }
  return gain;
}

static double freedom_of(const si_rejected *rejected, const si_weighted_fit *fit) {
  const si_shape *shape = rejected->shape;
  return si_parts(shape) * (fit->noise->weight + rejected->weight) * fit->p->decay - shape->terms;
}

/* Leaves g in the first scratch vector, and returns the sum of (1 - w) e^2. */
static double find_gradient(si_rejected *rejected, const si_weighted_fit *fit, size_t o) {
  const si_kernels *kernels = rejected->negated.kernels;
  const unsigned padded = rejected->shape->padded;
  const double *h = fit->coefficients + o * padded, *cross = rejected->cross + o * padded;
  double *gradient = rejected->vectors;
  si_symmetric_multiply(&rejected->negated, h, 1, gradient);
  add_scaled(rejected, gradient, 1, 1, cross);
  return si_greater(
      rejected->energy[o] - kernels->dot(h, cross, padded) - kernels->dot(h, gradient, padded), 0);
}

/* After gain_of_least_squares(): whether the frames that kept their weight know better. They do if
 * they hold most of the information along the move, as among dropouts. They also do if it would
 * spoil their fit for errors that the target has no part in, as from glitches of the input. */
static bool is_overruled(si_rejected *rejected, const si_weighted_fit *fit, size_t o, double errors,
                         double gain) {
  const si_kernels *kernels = rejected->negated.kernels;
  const unsigned padded = rejected->shape->padded;
  const double *move = rejected->vectors + (size_t)(VECTORS - 1) * padded;
  si_symmetric_multiply(&rejected->negated, move, 1, rejected->vectors);
  const double cost = gain + kernels->dot(move, rejected->vectors, padded); /* move' P^-1 move */
  const double answered = rejected->energy[o] - kernels->dot(fit->coefficients + o * padded,
                                                             rejected->cross + o * padded, padded);
  return !(cost < (1 - LEAST_MAJORITY) * gain) ||
         (fabs(answered) < UNANSWERED_SHARE * errors &&
          cost > (SI_RAISED - 1) * fit->noise->targets[o].residual);
}

/* Also writes the sum of squares that least squares would leave. */
static bool wins_target(si_rejected *rejected, const si_weighted_fit *fit, size_t o, double *left) {
  const double margin =
      si_greater(MARGIN, CHANCE * (rejected->shape->terms + CHANCE) / freedom_of(rejected, fit));
  const double errors = find_gradient(rejected, fit, o);
  const si_target_noise *targets = fit->noise->targets;
  *left =
      targets[o].residual + (rejected->shape->is_complex ? targets[o ^ 1].residual : 0) + errors;
  const double needed = *left * margin / (1 + margin);
  const double gain = errors > needed ? gain_of_least_squares(rejected, fit->p, needed) : 0;
  *left = si_greater(*left - gain, ROUNDING_SHARE * rejected->energy[o]);
  return gain > needed && !is_overruled(rejected, fit, o, errors, gain);
}

static bool least_squares_wins(si_rejected *rejected, const si_weighted_fit *fit) {
  bool wins = false;
  for (size_t o = 0; o < rejected->shape->targets; o++)
    wins |= wins_target(rejected, fit, o, &rejected->errors[o]);
  return wins;
}

/* The noise becomes that of least squares, from the sums that the check left. */
static void begin_restoring(si_rejected *rejected, const si_weighted_fit *fit, double freedom) {
  for (unsigned o = 0; o < rejected->shape->targets; o++) {
    si_target_noise *target = &fit->noise->targets[o];
    const double left = rejected->errors[o];
    target->score_squares =
        si_greater(left / si_parts(rejected->shape) / fit->p->decay, target->score_squares);

    si_noise_assume(fit->noise, o, left * fit->p->decay / freedom);
  }
  fit->noise->weight += rejected->weight;

  rejected->weight = DBL_MIN;
  rejected->surprise = rejected->checked = 0;
  for (unsigned j = 0; j < rejected->shape->terms; j++)
    rejected->floors[j] = -ROUNDING_SHARE * si_symmetric_get(&rejected->negated, j, j);
  rejected->restored = 0;
}

/* Takes one row of the Cholesky factor out of D and d, and learns it as a frame of variance 1. What
 * stays behind is still a sum of squares, so frames may be added meanwhile. */
static void restore_row(si_rejected *rejected, const si_weighted_fit *fit, unsigned term) {
  const si_shape *shape = rejected->shape;
  const si_kernels *kernels = rejected->negated.kernels;
  double *row = rejected->vectors, *gain = row + shape->padded;
  si_symmetric_column(&rejected->negated, term, gain);
  const double scale = 1 / sqrt(-gain[term]);
  for (size_t j = 0; j < shape->padded; j++)
    row[j] = -scale * gain[j];
  for (size_t o = 0; o < shape->targets; o++)
    rejected->errors[o] = scale * rejected->cross[o * shape->padded + term];
  for (size_t o = 0; o < shape->targets; o++)
    rejected->energy[o] -= square_with_twin(shape, rejected->errors, o);
  kernels->add_outer(shape, rejected->cross, rejected->errors, -1, row);
  si_symmetric_scale(&rejected->negated, -1);
  si_symmetric_downdate(&rejected->negated, row, 1);
  si_symmetric_scale(&rejected->negated, -1);
  kernels->row_errors(shape, fit->coefficients, row, rejected->errors, rejected->errors);
  const double leverage = si_greater(si_covariance_gain(fit->p, row, 1, gain), 0);
  const double inverse = si_covariance_update(fit->p, row, gain, leverage, 1);
  kernels->add_outer(shape, fit->coefficients, rejected->errors, inverse, gain);
  for (size_t o = 0; o < shape->targets; o++)
    fit->noise->targets[o].residual += inverse * rejected->errors[o] * rejected->errors[o];
}

/* The term with most left of it, or n if all that is left is rounding. Without this choice, the
 * factor of a singular D, such as a tone's, would be wrong in its first digit. */
static unsigned next_pivot(const si_rejected *rejected) {
  unsigned best = rejected->shape->terms;
  double most = 1;
  for (unsigned j = 0; j < rejected->shape->terms; j++) {
    const double left = rejected->floors[j] > 0
                            ? -si_symmetric_get(&rejected->negated, j, j) / rejected->floors[j]
                            : 0;
    best = left > most ? j : best;
    most = si_greater(left, most);
  }
  return best;
}

static void restore_some(si_rejected *rejected, const si_weighted_fit *fit) {
  const unsigned n = rejected->shape->terms;
  const unsigned rows = si_max(RESTORED_AT_ONCE * RESTORED_AT_ONCE * RESTORED_AT_ONCE / (n * n), 2);
  for (const unsigned end = si_min(rejected->restored + rows, n); rejected->restored < end;
       rejected->restored++) {
    const unsigned term = next_pivot(rejected);
    if (term == n) {
      rejected->restored = n;
      return;
    }
    restore_row(rejected, fit, term);
  }
}

bool si_rejected_check(si_rejected *rejected, const si_weighted_fit *fit) {
  const unsigned n = rejected->shape->terms;
  const double freedom = freedom_of(rejected, fit);
  if (rejected->restored == n && rejected->surprise > GROWTH_BETWEEN_CHECKS * rejected->checked &&
      freedom >= n) {
    rejected->checked = rejected->surprise;
    if (least_squares_wins(rejected, fit))
      begin_restoring(rejected, fit, freedom);
  }
  if (rejected->restored == n)
    return false;
  restore_some(rejected, fit);
  return true;
}

/* After gain_of_least_squares(). */
static const double *moved_coefficients(si_rejected *rejected, const si_weighted_fit *fit,
                                        size_t target) {
  const size_t padded = rejected->shape->padded;
  double *move = rejected->vectors + (VECTORS - 1) * padded;
  add_scaled(rejected, move, 1, 1, fit->coefficients + target * padded);
  return move;
}

void si_rejected_least_squares(si_rejected *rejected, const si_weighted_fit *fit,
                               double *coefficients) {
  const size_t padded = rejected->shape->padded;
  for (size_t o = 0; o < rejected->shape->targets; o++) {
    find_gradient(rejected, fit, o);
    gain_of_least_squares(rejected, fit->p, 0);
    memcpy(coefficients + o * padded, moved_coefficients(rejected, fit, o),
           padded * sizeof(double));
  }
}

const double *si_rejected_correction(si_rejected *rejected, const si_weighted_fit *fit,
                                     size_t target, double *variance) {
  const si_shape *shape = rejected->shape;
  const double freedom = freedom_of(rejected, fit);
  double left;
  if (rejected->weight == 0 || freedom < shape->terms || !wins_target(rejected, fit, target, &left))
    return NULL;

  *variance = left * fit->p->decay / freedom;
  return moved_coefficients(rejected, fit, target);
}
