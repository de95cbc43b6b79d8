/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "refit/residuals.h"

#include <string.h>

/* Weights were wrong if the residuals' weighted mean square is this many times what the right ones
 * give (with no weights at all, Gaussian noise gives 1.2), or if they add up to this share. */
#define OVERTRUSTED 1.5
#define UNDERTRUSTED 0.5

void si_residuals_place(si_residuals *residuals, const si_store *store, const si_kernels *kernels,
                        si_arena *arena) {
  const size_t m = store->shape.targets;
  *residuals = (si_residuals){.store = store, .kernels = kernels};
  residuals->squares = si_arena_take(arena, m * store->capacity + SI_TILE, sizeof(double));
  residuals->scratch = si_arena_take(arena, store->capacity + SI_TILE, sizeof(double));
  residuals->errors = si_arena_take(arena, m * SI_ERROR_STRIDE, sizeof(double));
  residuals->scales = si_arena_take(arena, m, sizeof(double));
}

static double *squares_of(const si_residuals *residuals, size_t target) {
  return residuals->squares + target * residuals->store->capacity;
}

/* Leaves the residuals themselves in `squares`. */
static void find_residuals(si_residuals *residuals, si_range range, const double *coefficients) {
  const si_store *store = residuals->store;
  residuals->count = 0;
  for (unsigned place = range.from; place < range.end;) {
    const si_block block = si_store_next(store, &place, range.end);
    residuals->kernels->block_errors(&store->shape, coefficients, block, residuals->errors);
    for (size_t o = 0; o < store->shape.targets; o++)
      for (size_t k = 0; k < block.count; k++)
        squares_of(residuals, o)[residuals->count + k] = residuals->errors[o * SI_ERROR_STRIDE + k];
    residuals->count += block.count;
    place += block.count;
  }
}

/* The first residual has none before it to be whitened by, so the second stands in. */
static void square(double *values, size_t count, double correlation) {
  const double precision = 1 / (1 - correlation * correlation);
  for (size_t k = count; k-- > 1;) {
    const double white = values[k] - correlation * values[k - 1];
    values[k] = si_lesser(precision * white * white, SI_LARGEST_SQUARE);
  }
  values[0] = correlation != 0 ? values[1] : si_lesser(values[0] * values[0], SI_LARGEST_SQUARE);
}

static void find_scales(si_residuals *residuals, const si_noise *noise, bool fitted) {
  const si_shape *shape = &residuals->store->shape;
  for (size_t o = 0; o < shape->targets; o++) {
    const si_target_noise *target = &noise->targets[o];
    double *squares = squares_of(residuals, o);
    square(squares, residuals->count, fitted ? 0 : si_whiteness_correlation(&target->whiteness));
    const double scale = si_robust_variance(residuals->kernels, squares, residuals->count,
                                            fitted ? si_unknowns(shape) : 0,
                                            fitted ? 0 : target->usual, residuals->scratch);
    residuals->scales[o] = si_greater(scale, target->least + SI_SMALLEST_SCALE);
  }
}

void si_residuals_of_fit(si_residuals *residuals, si_range range, const double *coefficients,
                         const si_noise *noise) {
  find_residuals(residuals, range, coefficients);
  find_scales(residuals, noise, true);
}

void si_residuals_of_prediction(si_residuals *residuals, si_range range, const double *coefficients,
                                const si_noise *noise) {
  find_residuals(residuals, range, coefficients);
  find_scales(residuals, noise, false);
}

double si_residuals_share_of(const si_residuals *residuals, const double *scales) {
  const unsigned m = residuals->store->shape.targets;
  double least = INFINITY;
  for (size_t o = 0; o < m; o++) {
    size_t kept;
    const double sum = residuals->kernels->sum_within(squares_of(residuals, o), residuals->count,
                                                      SI_TRIM_LIMIT * scales[o], &kept);
    least = si_lesser(sum / (double)kept / scales[o], least);
  }
  return least;
}

static double relative_square(const si_residuals *residuals, size_t frame) {
  const unsigned m = residuals->store->shape.targets;
  double sum = 0;
  for (size_t o = 0; o < m; o++)
    sum += squares_of(residuals, o)[frame] / residuals->scales[o];
  return si_lesser(sum / m, SI_LARGEST_SQUARE);
}

bool si_residuals_confirm(const si_residuals *residuals, si_range range, const double *used) {
  double used_weight = 0, used_square = 0, right_weight = 0, right_square = 0;
  for (size_t place = range.from, frame = 0; place < range.end; place++) {
    if (residuals->store->variances[place] == 0)
      continue;
    const double square = relative_square(residuals, frame++);
    const double weight = 1 / used[place], right = 1 / (1 + square / SI_TRIM_LIMIT);
    used_weight += weight;
    used_square += weight * square;
    right_weight += right;
    right_square += right * square;
  }
  return used_square * right_weight <= OVERTRUSTED * right_square * used_weight &&
         used_weight >= UNDERTRUSTED * right_weight;
}

void si_residuals_reweight(const si_residuals *residuals, si_range range, double *variances) {
  for (size_t place = range.from, frame = 0; place < range.end; place++)
    variances[place] = residuals->store->variances[place] == 0
                           ? 0
                           : 1 + relative_square(residuals, frame++) / SI_TRIM_LIMIT;
}
