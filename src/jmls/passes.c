#include "passes.h"

#include <math.h>
#include <string.h>

#define AT(pointer) (*(si_doubles *)(pointer))

/* Frames with less weight than this are left out of a Gram matrix. */
#define NEGLIGIBLE_WEIGHT 1e-3

SI_INLINE double sum_lanes(si_doubles vector) {
  double sum = 0;
  SI_UNROLL
  for (int lane = 0; lane < SI_DOUBLE_LANES; lane++)
    sum += vector[lane];
  return sum;
}

SI_INLINE double dot(const double *a, const double *b, size_t count) {
  si_doubles sums = {0};
  size_t i = 0;
  for (; i + SI_DOUBLE_LANES <= count; i += SI_DOUBLE_LANES)
    sums += AT(a + i) * AT(b + i);
  double sum = sum_lanes(sums);
  for (; i < count; i++)
    sum += a[i] * b[i];
  return sum;
}

static void subtract(si_sample *sample, const double *coefficients) {
  const size_t n = sample->regressors, stride = sample->stride, frames = sample->frames;
  for (size_t a = 0; a < sample->targets; a++) {
    const double *h = coefficients + a * n;
    double *restrict errors = sample->errors + a * stride;
    memcpy(errors, sample->columns + (n + a) * stride,
           si_round_up(frames, SI_FRAME_GROUP) * sizeof(double));
    for (size_t i = 0; i < n; i++) {
      const double *x = sample->columns + i * stride, gain = h[i];
      for (size_t t = 0; t < frames; t += SI_DOUBLE_LANES)
        AT(errors + t) -= gain * AT(x + t);
    }
  }
}

/* Fills the distances of one class, and puts its costs where its likelihoods will be. */
static void measure(si_sample *sample, const si_mixture *mixture, unsigned class) {
  const size_t stride = sample->stride, frames = sample->frames;
  const bool is_mode = class < mixture->count;
  const double *variance = is_mode ? mixture->modes[class].variance : mixture->spread;
  const double *values = is_mode ? sample->errors : sample->columns + sample->regressors * stride;
  double *distance = sample->distance + class * stride, *cost = sample->likelihood + class * stride;
  if (is_mode)
    subtract(sample, mixture->modes[class].coefficients);
  memset(distance, 0, si_round_up(frames, SI_FRAME_GROUP) * sizeof(double));
  for (size_t a = 0; a < sample->targets; a++) {
    const double centre = is_mode ? 0 : mixture->centre[a], precision = 1 / variance[a];
    for (size_t t = 0; t < frames; t += SI_DOUBLE_LANES) {
      const si_doubles error = AT(values + a * stride + t) - centre;
      AT(distance + t) += error * precision * error;
    }
  }
  const double gauge = si_mixture_gauge(mixture, variance);
  const double slope = gauge / si_mixture_freedom(mixture);
  for (size_t t = 0; t < frames; t += SI_DOUBLE_LANES)
    AT(cost + t) = gauge + slope * AT(distance + t);
}

/* Takes a logarithm only when the running product is about to leave the range of doubles. */
static double sum_of_logs(const double *values, size_t count) {
  double sum = 0, product = 1;
  for (size_t t = 0; t < count; t++) {
    product *= values[t];
    if (product > 1e50 || product < 1e-50) {
      sum += log(product);
      product = 1;
    }
  }
  return sum + log(product);
}

/* Turns costs into relative likelihoods. Returns the log of the factor taken out. */
static double relate(si_sample *sample, const si_mixture *mixture) {
  const size_t stride = sample->stride, frames = sample->frames;
  const size_t padded = si_round_up(frames, SI_FRAME_GROUP);
  const unsigned power = si_mixture_power(mixture);
  double *restrict least = sample->evidence;
  memcpy(least, sample->likelihood, padded * sizeof(double));
  for (size_t class = 1; class <= mixture->count; class ++) {
    const double *cost = sample->likelihood + class * stride;
    for (size_t t = 0; t < padded; t++)
      least[t] = cost[t] < least[t] ? cost[t] : least[t];
  }
  for (size_t class = 0; class <= mixture->count; class ++) {
    double *cost = sample->likelihood + class * stride;
    for (size_t t = 0; t < frames; t += SI_DOUBLE_LANES) {
      si_doubles ratio = AT(least + t) / AT(cost + t);
      SI_RAISE(ratio, power);
      AT(cost + t) = ratio;
    }
  }
  return -(double)power * sum_of_logs(least, frames);
}

SI_INLINE void run_forward(si_sample *sample, const si_mixture *mixture, unsigned count) {
  si_mixture_start(mixture, si_sample_belief(sample, count, 0));
  for (size_t t = 0; t < sample->frames; t++)
    sample->evidence[t] = 1 / si_mixture_filter(mixture, count, sample->likelihood + t,
                                                sample->stride, si_sample_belief(sample, count, t),
                                                si_sample_belief(sample, count, t + 1));
}

SI_INLINE void run_backward(si_sample *sample, const si_mixture *mixture, unsigned count) {
  const size_t stride = sample->stride;
  const double onset = mixture->outlier_onset, persist = mixture->outlier_persist;
  /* The likelihood of the later frames, given this frame's mode and its being clean or gross. */
  double later_clean[SYSIDENT_MAX_MODES], later_gross[SYSIDENT_MAX_MODES];
  double jumps[SYSIDENT_MAX_MODES * SYSIDENT_MAX_MODES], pairs = 0;
  for (unsigned k = 0; k < count; k++)
    later_clean[k] = later_gross[k] = 1;
  for (unsigned k = 0; k < count * count; k++)
    jumps[k] = 0;
  for (size_t t = sample->frames; t-- > 0;) {
    const si_belief before = si_sample_belief(sample, count, t);
    const si_belief now = si_sample_belief(sample, count, t + 1);
    const double *likelihood = sample->likelihood + t, scale = sample->evidence[t];
    double after_clean[SYSIDENT_MAX_MODES], after_gross[SYSIDENT_MAX_MODES];
    double gross[SYSIDENT_MAX_MODES], outlier = 0;
    for (unsigned k = 0; k < count; k++) {
      sample->membership[k * stride + t] = now.inlier[k] * later_clean[k];
      outlier += now.outlier[k] * later_gross[k];
      const double clean = later_clean[k] * (likelihood[k * stride] * scale);
      gross[k] = later_gross[k] * (likelihood[count * stride] * scale);
      after_clean[k] = (1 - onset) * clean + onset * gross[k];
      after_gross[k] = (1 - persist) * clean + persist * gross[k];
    }
    sample->membership[count * stride + t] = outlier;
    for (unsigned from = 0; from < count; from++) {
      double from_clean = 0, from_gross = 0, repeated = 0;
      for (unsigned to = 0; to < count; to++) {
        const double chance = mixture->transition[from][to];
        from_clean += chance * after_clean[to];
        from_gross += chance * after_gross[to];
        repeated += chance * gross[to];
        jumps[from * count + to] +=
            before.inlier[from] * after_clean[to] + before.outlier[from] * after_gross[to];
      }
      pairs += before.outlier[from] * repeated;
      later_clean[from] = from_clean;
      later_gross[from] = from_gross;
    }
  }
  sample->outlier_pairs = pairs * persist;
  for (unsigned from = 0; from < count; from++)
    for (unsigned to = 0; to < count; to++)
      sample->jumps[from][to] = jumps[from * count + to] * mixture->transition[from][to];
}

SI_INLINE void smooth(si_sample *sample, const si_mixture *mixture, unsigned count) {
  run_forward(sample, mixture, count);
  run_backward(sample, mixture, count);
}

static double expect(si_sample *sample, const si_mixture *mixture) {
  for (unsigned class = 0; class <= mixture->count; class ++)
    measure(sample, mixture, class);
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
  return factored - sum_of_logs(sample->evidence, sample->frames);
}

static size_t gram_stride(const si_sample *sample) {
  return si_round_up(sample->regressors + sample->targets, SI_GRAM_TILE);
}

/* Copies the groups of frames that have weight, times its root. Returns their length. */
static size_t pack(si_sample *sample, const double *weights) {
  const size_t n = sample->regressors, stride = sample->stride;
  size_t length = 0;
  for (size_t t = 0; t < sample->frames; t += SI_FRAME_GROUP) {
    double roots[SI_FRAME_GROUP], total = 0;
    for (size_t j = 0; j < SI_FRAME_GROUP; j++) {
      total += weights[t + j];
      roots[j] = sqrt(weights[t + j]);
    }
    if (total < NEGLIGIBLE_WEIGHT)
      continue;
    for (size_t c = 0; c < n + sample->targets; c++) {
      const double *from = c < n ? sample->columns + c * stride : sample->errors + (c - n) * stride;
      for (size_t j = 0; j < SI_FRAME_GROUP; j += SI_DOUBLE_LANES)
        AT(sample->packed + c * stride + length + j) = AT(roots + j) * AT(from + t + j);
    }
    length += SI_FRAME_GROUP;
  }
  return length;
}

static void multiply_tile(si_sample *sample, size_t row, size_t column, size_t length) {
  const size_t stride = sample->stride;
  const double *left = sample->packed + row * stride, *right = sample->packed + column * stride;
  si_doubles sums[SI_GRAM_TILE][SI_GRAM_TILE] = {0};
  for (size_t t = 0; t < length; t += SI_DOUBLE_LANES) {
    SI_UNROLL
    for (size_t i = 0; i < SI_GRAM_TILE; i++) {
      SI_UNROLL
      for (size_t j = 0; j < SI_GRAM_TILE; j++)
        sums[i][j] += AT(left + i * stride + t) * AT(right + j * stride + t);
    }
  }
  for (size_t i = 0; i < SI_GRAM_TILE; i++)
    for (size_t j = 0; j < SI_GRAM_TILE; j++)
      sample->gram[(row + i) * gram_stride(sample) + column + j] = sum_lanes(sums[i][j]);
}

/* Cholesky by rows. The diagonal of x's part holds reciprocals, 0 for a column that adds nothing;
 * that of a target holds its sum of squares after the regression. */
static unsigned factor(si_sample *sample, const double *weights, double tolerance) {
  const size_t n = sample->regressors, width = n + sample->targets, stride = gram_stride(sample);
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
    const bool independent = i < n && pivot > tolerance * row[i];
    rank += independent;
    row[i] = i >= n ? fmax(pivot, 0) : independent ? 1 / sqrt(pivot) : 0;
  }
  return rank;
}

static double solve(si_sample *sample, unsigned target, double *coefficients) {
  const size_t n = sample->regressors, stride = gram_stride(sample);
  double *restrict right = sample->gram + (n + target) * stride;
  for (size_t i = n; i-- > 0;) {
    const double *row = sample->gram + i * stride, step = right[i] * row[i];
    coefficients[i] += step;
    for (size_t j = 0; j < i; j++)
      right[j] -= step * row[j];
  }
  return right[n + target];
}

const si_passes SI_KERNEL(si_passes) = {subtract, expect, factor, solve};
