/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "carrier/detector.h"

#include "robust/scale.h"

#include <string.h>

/* Fewer frames say too little of the noise. */
#define FEWEST_FRAMES SI_TILE
/* Errors below this share of the prediction's power are rounding. */
#define ROUNDING_SHARE 1e-18
/* A tone keeps this share of its power in its correlation over a tile. A modulated signal does not.
 */
#define TONAL_SHARE 0.8
/* The variance of the place, in blocks, that is still rounding. */
#define LEAST_SPREAD 1e-9

void si_phase_detector_place(si_phase_detector *detector, const si_shape *shape, unsigned inputs,
                             const si_kernels *kernels, si_arena *arena) {
  const size_t m = shape->targets;
  *detector = (si_phase_detector){.shape = shape, .kernels = kernels, .inputs = inputs};
  detector->errors = si_arena_take(arena, m * SI_BLOCK, sizeof(double));
  detector->predictions = si_arena_take(arena, m * SI_BLOCK, sizeof(double));
  detector->scales = si_arena_take(arena, m / 2, sizeof(double));
}

static void clear_block(si_phase_detector *detector) {
  const size_t bytes = (size_t)detector->shape->targets * SI_BLOCK * sizeof(double);
  memset(detector->errors, 0, bytes);
  memset(detector->predictions, 0, bytes);
  detector->count = 0;
  detector->input = 0;
}

void si_phase_detector_reset(si_phase_detector *detector) {
  clear_block(detector);
  memset(detector->scales, 0, detector->shape->targets / 2 * sizeof(double));
}

void si_phase_detector_archive(si_phase_detector *detector, si_archive *archive) {
  const size_t m = detector->shape->targets;
  si_archive_reals(archive, detector->errors, m * SI_BLOCK);
  si_archive_reals(archive, detector->predictions, m * SI_BLOCK);
  si_archive_reals(archive, detector->scales, m / 2);
  si_archive_real(archive, &detector->input);
  si_archive_count(archive, &detector->count, SI_BLOCK);
}

void si_phase_detector_add(si_phase_detector *detector, si_block frames, unsigned at,
                           const double *errors) {
  for (size_t o = 0; o < detector->shape->targets; o++, errors += SI_ERROR_STRIDE) {
    const double *y = frames.base + detector->shape->target_at[o];
    double *restrict kept = detector->errors + o * SI_BLOCK + at;
    double *restrict predictions = detector->predictions + o * SI_BLOCK + at;
    for (size_t k = 0; k < frames.count; k++) {
      kept[k] = errors[k];
      predictions[k] = y[k] - errors[k];
    }
  }
  for (size_t i = 0; i < 2 * (size_t)detector->inputs; i++) {
    const si_shape *shape = detector->shape;
    const double *x = frames.base + shape->term_at[shape->runs[i / 2].first + i % 2];
    const unsigned tiles = frames.count - frames.count % SI_TILE;
    detector->input += detector->kernels->dot(x, x, tiles);
    for (size_t k = tiles; k < frames.count; k++)
      detector->input += x[k] * x[k];
  }
  detector->count = si_min(detector->count + frames.count, SI_BLOCK);
}

/* Zeroes one signal's outliers. Returns how many frames are left. */
static unsigned drop_outliers(si_phase_detector *detector, size_t signal) {
  double *e = detector->errors + 2 * signal * SI_BLOCK;
  double *p = detector->predictions + 2 * signal * SI_BLOCK;
  double squares[SI_BLOCK], scratch[SI_BLOCK];
  size_t kept;
  for (size_t k = 0; k < SI_BLOCK; k++)
    squares[k] = e[k] * e[k] + e[SI_BLOCK + k] * e[SI_BLOCK + k];
  const double before = detector->scales[signal];
  double scale =
      detector->kernels->sum_within(squares, SI_BLOCK, SI_TRIM_LIMIT * before, &kept) / SI_BLOCK;
  unsigned left = detector->count;
  if (kept < SI_BLOCK && detector->count == SI_BLOCK) {
    scale = si_robust_variance(detector->kernels, squares, SI_BLOCK, 0, 0, scratch);
    for (size_t k = 0; k < SI_BLOCK; k++) {
      if (squares[k] <= SI_TRIM_LIMIT * scale)
        continue;
      e[k] = e[SI_BLOCK + k] = p[k] = p[SI_BLOCK + k] = 0;
      left--;
    }
  }
  detector->scales[signal] = scale;
  return left;
}

static bool is_tone(const si_kernels *kernels, const double *p, double energy) {
  const unsigned count = SI_BLOCK - SI_TILE;
  const double *q = p + SI_BLOCK;
  const double re = kernels->dot(p, p + SI_TILE, count) + kernels->dot(q, q + SI_TILE, count);
  const double im = kernels->dot(p, q + SI_TILE, count) - kernels->dot(q, p + SI_TILE, count);
  const double shared = energy * count / SI_BLOCK;
  return re * re + im * im > TONAL_SHARE * shared * shared;
}

/* Sums over the frames of t^n |p|^2 and t^n y conj(p), with t in blocks from the middle. */
typedef struct {
  double energy[3], along, across; /* the last two for n = 1 */
} moments;

static void add_moments(moments *sums, const double *e, const double *p, double weight) {
  for (size_t k = 0, q = SI_BLOCK; k < SI_BLOCK; k++, q++) {
    const double t = ((double)k - (SI_BLOCK - 1) / 2.0) / SI_BLOCK;
    const double energy = weight * (p[k] * p[k] + p[q] * p[q]);
    sums->energy[0] += energy;
    sums->energy[1] += t * energy;
    sums->energy[2] += t * t * energy;
    sums->along += t * (energy + weight * (e[k] * p[k] + e[q] * p[q]));
    sums->across += t * weight * (e[q] * p[k] - e[k] * p[q]);
  }
}

static void fit_slope(si_phase_error *error, const moments *sums, double along, double across) {
  const double place = sums->energy[1] / sums->energy[0];
  const double spread = sums->energy[2] / sums->energy[0] - place * place;
  const double slope =
      (sums->across * along - sums->along * across) / (spread * (along * along + across * across));
  if (!(spread > LEAST_SPREAD && isfinite(slope)))
    return;
  error->place = place;
  error->slope = slope;
  error->slope_precision = error->is_tone ? 0 : error->precision * spread;
}

static si_phase_error measure(si_phase_detector *detector, bool drops_outliers, bool wants_slope) {
  double (*const dot)(const double *, const double *, unsigned) = detector->kernels->dot;
  si_phase_error error = {
      .is_tone = true, .input = detector->input, .has_frames = detector->count > 0};
  double along = 0, across = 0;
  moments sums = {0};
  for (size_t signal = 0; signal < detector->shape->targets / 2; signal++) {
    const unsigned count = drops_outliers ? drop_outliers(detector, signal) : detector->count;
    const double *e = detector->errors + 2 * signal * SI_BLOCK;
    const double *p = detector->predictions + 2 * signal * SI_BLOCK;
    const double energy = dot(p, p, 2 * SI_BLOCK);
    if (count < FEWEST_FRAMES || !(energy > SI_SMALLEST_SCALE && energy < SI_LARGEST_SQUARE))
      continue;
    /* The gain, less 1. */
    const double re = dot(e, p, 2 * SI_BLOCK) / energy;
    const double im = (dot(e + SI_BLOCK, p, SI_BLOCK) - dot(e, p + SI_BLOCK, SI_BLOCK)) / energy;
    const double left = dot(e, e, 2 * SI_BLOCK) / energy - (re * re + im * im);
    const double weight = 2 * (count - 1) / si_greater(left, ROUNDING_SHARE);
    error.is_tone = error.is_tone && is_tone(detector->kernels, p, energy);
    error.misfit += energy * (re * re + im * im);
    error.received += energy * ((1 + re) * (1 + re) + im * im);
    error.noise += energy / weight;
    along += weight * (1 + re);
    across += weight * im;
    error.precision += weight * ((1 + re) * (1 + re) + im * im);
    if (wants_slope)
      add_moments(&sums, e, p, weight / energy);
  }
  if (!isfinite(error.precision))
    return (si_phase_error){.input = detector->input};
  error.phase = atan2(across, along);
  if (wants_slope)
    fit_slope(&error, &sums, along, across);
  return error;
}

si_phase_error si_phase_detector_peek(si_phase_detector *detector) {
  return measure(detector, false, false);
}

void si_phase_detector_turn(si_phase_detector *detector, double angle) {
  const double c = cos(angle), s = sin(angle);
  for (size_t o = 0; o < detector->shape->targets; o += 2) {
    double *e = detector->errors + o * SI_BLOCK;
    const double *p = detector->predictions + o * SI_BLOCK;
    for (size_t k = 0, q = SI_BLOCK; k < SI_BLOCK; k++, q++) {
      const double re = e[k] + p[k], im = e[q] + p[q];
      e[k] = c * re + s * im - p[k];
      e[q] = c * im - s * re - p[q];
    }
  }
}

si_phase_error si_phase_detector_take(si_phase_detector *detector, bool wants_slope) {
  const si_phase_error error = measure(detector, true, wants_slope);
  clear_block(detector);
  return error;
}
