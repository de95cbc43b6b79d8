/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/em-kernels.h"

#include "jmls/chain.h"
#include "kernels/lanes.h"

#include <math.h>
#include <string.h>

enum {
  SUBTRACTED_VECTORS = 8
};

/* Frames with less weight than this are left out of a Gram matrix. */
#define NEGLIGIBLE_WEIGHT 1e-3
/* Pivots under this share of their column's energy are rounding. */
#define RANK_TOLERANCE 1e-12

SI_INLINE double dot(const double *a, const double *b, size_t count) {
  si_doubles partial = {0};
  size_t i = 0;
  for (; i + LANES <= count; i += LANES)
    partial += load(a + i) * load(b + i);
  double sum = sum_lanes(partial);
  for (; i < count; i++)
    sum += a[i] * b[i];
  return sum;
}

/* For `vectors` of frames from `first`, which stay in registers while the terms go by. */
SI_INLINE void subtract_frames(si_sample *sample, const double *h, size_t target, size_t first,
                               size_t vectors) {
  const size_t n = sample->regressors, stride = sample->stride;
  const double *x = sample->columns + first;
  si_doubles errors[SUBTRACTED_VECTORS];
  SI_UNROLL for (size_t v = 0; v < vectors; v++) {
    errors[v] = load(x + (n + target) * stride + v * LANES);
  }
  for (size_t i = 0; i < n; i++, x += stride) {
    SI_UNROLL for (size_t v = 0; v < vectors; v++) {
      errors[v] -= h[i] * load(x + v * LANES);
    }
  }
  SI_UNROLL for (size_t v = 0; v < vectors; v++) {
    store(sample->errors + target * stride + first + v * LANES, errors[v]);
  }
}

static void subtract(si_sample *sample, const double *coefficients) {
  const size_t frames = si_round_up(sample->frames, SI_TILE);
  const size_t many = (size_t)SUBTRACTED_VECTORS * LANES;
  for (size_t a = 0; a < sample->targets; a++) {
    const double *h = coefficients + a * sample->regressors;
    size_t t = 0;
    for (; t + many <= frames; t += many)
      subtract_frames(sample, h, a, t, SUBTRACTED_VECTORS);
    for (; t < frames; t += LANES)
      subtract_frames(sample, h, a, t, 1);
  }
}

static double squares(const si_sample *sample, size_t target, const double *weights) {
  const double *errors = sample->errors + target * sample->stride;
  si_doubles partial = {0};
  for (size_t t = 0; t < sample->frames; t += LANES)
    partial += load(weights + t) * load(errors + t) * load(errors + t);
  return sum_lanes(partial);
}

/* From the errors of a state's mode: fills its distances, and puts its costs where its likelihoods
 * will be. */
static void measure(si_sample *sample, const si_mixture *mixture, size_t state) {
  const size_t stride = sample->stride, frames = sample->frames;
  const double *variance = si_mixture_variance(mixture, state), *errors = sample->errors;
  double *distance = sample->distance + state * stride, *cost = sample->likelihood + state * stride;
  memset(distance, 0, si_round_up(frames, SI_TILE) * sizeof(double));
  for (size_t a = 0; a < sample->targets; a++, errors += stride) {
    const double precision = 1 / variance[a];
    for (size_t t = 0; t < frames; t += LANES)
      store(distance + t, load(distance + t) + load(errors + t) * precision * load(errors + t));
  }
  const double normaliser = si_mixture_normaliser(mixture, variance);
  const double slope = normaliser / si_mixture_freedom(mixture);
  for (size_t t = 0; t < frames; t += LANES)
    store(cost + t, normaliser + slope * load(distance + t));
}

/* Turns costs into relative likelihoods. Returns the log of the factor taken out. */
static double relate(si_sample *sample, const si_mixture *mixture) {
  const size_t stride = sample->stride, frames = sample->frames;
  const size_t padded = si_round_up(frames, SI_TILE);
  const unsigned power = si_mixture_power(mixture);
  double *restrict least = sample->scaling;
  memcpy(least, sample->likelihood, padded * sizeof(double));
  for (size_t state = 1; state < (size_t)2 * mixture->count; state++) {
    const double *cost = sample->likelihood + state * stride;
    for (size_t t = 0; t < padded; t++)
      least[t] = cost[t] < least[t] ? cost[t] : least[t];
  }
  for (size_t state = 0; state < (size_t)2 * mixture->count; state++) {
    double *cost = sample->likelihood + state * stride;
    for (size_t t = 0; t < frames; t += LANES) {
      si_doubles ratio = load(least + t) / load(cost + t);
      SI_RAISE(ratio, power);
      store(cost + t, ratio);
    }
  }
  return -(double)power * si_sum_of_logs(least, frames);
}

SI_INLINE void run_forward(si_sample *sample, const si_mixture *mixture, size_t count) {
  double *restrict beliefs = sample->beliefs, *restrict scaling = sample->scaling;
  double belief[2 * SYSIDENT_MAX_MODES];
  si_mixture_start(mixture, beliefs);
  memcpy(belief, beliefs, 2 * count * sizeof(double));
  for (size_t t = 0; t < sample->frames; t++) {
    scaling[t] =
        si_mixture_filter(mixture, count, sample->likelihood + t, sample->stride, belief, belief);
    for (size_t state = 0; state < 2 * count; state++)
      beliefs[(t + 1) * 2 * count + state] = belief[state];
  }
}

SI_INLINE void run_backward(si_sample *sample, const si_mixture *mixture, size_t count) {
  const size_t stride = sample->stride;
  const double onset = mixture->outlier_onset, persist = mixture->outlier_persist;
  /* The likelihood of the later frames, given this frame's mode and its being clean or gross. */
  double later_clean[SYSIDENT_MAX_MODES], later_gross[SYSIDENT_MAX_MODES];
  double jumps[SYSIDENT_MAX_MODES * SYSIDENT_MAX_MODES], pairs = 0;
  for (size_t k = 0; k < count; k++)
    later_clean[k] = later_gross[k] = 1;
  for (size_t k = 0; k < count * count; k++)
    jumps[k] = 0;
  for (size_t t = sample->frames; t-- > 0;) {
    const double *before = sample->beliefs + t * 2 * count, *now = before + 2 * count;
    const double *likelihood = sample->likelihood + t, scale = sample->scaling[t];
    double after_clean[SYSIDENT_MAX_MODES], after_gross[SYSIDENT_MAX_MODES];
    double gross[SYSIDENT_MAX_MODES];
    for (size_t k = 0; k < count; k++) {
      sample->membership[k * stride + t] = now[k] * later_clean[k];
      sample->membership[(count + k) * stride + t] = now[count + k] * later_gross[k];
      const double clean = later_clean[k] * (likelihood[k * stride] * scale);
      gross[k] = later_gross[k] * (likelihood[(count + k) * stride] * scale);
      after_clean[k] = (1 - onset) * clean + onset * gross[k];
      after_gross[k] = (1 - persist) * clean + persist * gross[k];
    }
    for (size_t from = 0; from < count; from++) {
      double from_clean = 0, from_gross = 0, repeated = 0;
      for (size_t to = 0; to < count; to++) {
        const double chance = mixture->transition[from][to];
        from_clean += chance * after_clean[to];
        from_gross += chance * after_gross[to];
        repeated += chance * gross[to];
        jumps[from * count + to] +=
            before[from] * after_clean[to] + before[count + from] * after_gross[to];
      }
      pairs += before[count + from] * repeated;
      later_clean[from] = from_clean;
      later_gross[from] = from_gross;
    }
  }
  sample->outlier_pairs = pairs * persist;
  for (size_t from = 0; from < count; from++)
    for (size_t to = 0; to < count; to++)
      sample->jumps[from][to] = jumps[from * count + to] * mixture->transition[from][to];
}

SI_INLINE void smooth(si_sample *sample, const si_mixture *mixture, size_t count) {
  run_forward(sample, mixture, count);
  run_backward(sample, mixture, count);
}

static double expect(si_sample *sample, const si_mixture *mixture) {
  for (size_t k = 0; k < mixture->count; k++) {
    subtract(sample, mixture->modes[k].coefficients);
    measure(sample, mixture, k);
    measure(sample, mixture, mixture->count + k);
  }
  const double factored = relate(sample, mixture);
  /* With a constant count the chains stay in registers. */
  switch (mixture->count) {
  case 1:
    smooth(sample, mixture, 1);
    break;
  case 2:
    smooth(sample, mixture, 2);
    break;
  case 3:
    smooth(sample, mixture, 3);
    break;
  case 4:
    smooth(sample, mixture, 4);
    break;
  default:
    smooth(sample, mixture, mixture->count);
  }
  return factored - si_sum_of_logs(sample->scaling, sample->frames);
}

/* Copies the groups of frames that have weight, times its root. Returns their length. */
static size_t pack(si_sample *sample, const double *weights) {
  const size_t n = sample->regressors, stride = sample->stride;
  size_t length = 0;
  for (size_t t = 0; t < sample->frames; t += SI_TILE) {
    double roots[SI_TILE], total = 0;
    for (size_t j = 0; j < SI_TILE; j++) {
      total += weights[t + j];
      roots[j] = sqrt(weights[t + j]);
    }
    if (total < NEGLIGIBLE_WEIGHT)
      continue;
    for (size_t c = 0; c < n + sample->targets; c++) {
      const double *from = c < n ? sample->columns + c * stride : sample->errors + (c - n) * stride;
      for (size_t j = 0; j < SI_TILE; j += LANES)
        store(sample->packed + c * stride + length + j, load(roots + j) * load(from + t + j));
    }
    length += SI_TILE;
  }
  return length;
}

static void multiply_tile(si_sample *sample, size_t row, size_t column, size_t length) {
  const size_t stride = sample->stride;
  const double *left = sample->packed + row * stride, *right = sample->packed + column * stride;
  si_doubles partial[SI_GRAM_TILE][SI_GRAM_TILE] = {0};
  for (size_t t = 0; t < length; t += LANES) {
    SI_UNROLL
    for (size_t i = 0; i < SI_GRAM_TILE; i++) {
      SI_UNROLL
      for (size_t j = 0; j < SI_GRAM_TILE; j++)
        partial[i][j] += load(left + i * stride + t) * load(right + j * stride + t);
    }
  }
  for (size_t i = 0; i < SI_GRAM_TILE; i++)
    for (size_t j = 0; j < SI_GRAM_TILE; j++)
      sample->gram[(row + i) * si_gram_stride(sample) + column + j] = sum_lanes(partial[i][j]);
}

/* Cholesky by rows. The diagonal of x's part holds reciprocals, 0 for a column that adds nothing;
 * that of a target holds its sum of squares after the regression. */
static unsigned factor(si_sample *sample, const double *weights) {
  const size_t n = sample->regressors, width = n + sample->targets, stride = si_gram_stride(sample);
  const size_t length = pack(sample, weights);
  for (size_t row = 0; row < width; row += SI_GRAM_TILE)
    for (size_t column = 0; column <= row; column += SI_GRAM_TILE)
      if (column < n || column == row)
        multiply_tile(sample, row, column, length);

  unsigned rank = 0;
  for (size_t i = 0; i < width; i++) {
    double *row = sample->gram + i * stride;
    const size_t known = i < n ? i : n;
    for (size_t j = 0; j < known; j++) {
      const double *earlier = sample->gram + j * stride;
      row[j] = (row[j] - dot(row, earlier, j)) * earlier[j];
    }
    const double pivot = row[i] - dot(row, row, known);
    const bool independent = i < n && pivot > RANK_TOLERANCE * row[i];
    rank += independent;
    row[i] = i >= n ? fmax(pivot, 0) : independent ? 1 / sqrt(pivot) : 0;
  }
  return rank;
}

static double solve(si_sample *sample, unsigned target, double *coefficients) {
  const size_t n = sample->regressors, stride = si_gram_stride(sample);
  double *restrict right = sample->gram + (n + target) * stride;
  for (size_t i = n; i-- > 0;) {
    const double *row = sample->gram + i * stride, step = right[i] * row[i];
    coefficients[i] += step;
    for (size_t j = 0; j < i; j++)
      right[j] -= step * row[j];
  }
  return right[n + target];
}

const si_em_kernels SI_KERNEL(si_em_kernels) = {subtract, squares, expect, factor, solve};
