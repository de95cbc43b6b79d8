/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sums over frames, for the noise scale, the memory, anti-windup and the reported levels. */
#include "kernels/functions.h"
#include "kernels/lanes.h"
#include "util/quantiser.h"

double SI_KERNEL(si_energy)(const double *values, unsigned count) {
  si_doubles sum = {0};
  for (ptrdiff_t k = 0; k < (ptrdiff_t)count; k += LANES) {
    const si_doubles v = keep(load(values + k), first_lanes(count - k));
    sum += v * v;
  }
  return sum_lanes(sum);
}

si_levels SI_KERNEL(si_measure_levels)(const double *errors, const double *values, unsigned count,
                                       double origin) {
  si_doubles error_energy = {0};
  si_doubles energy = {0};
  si_doubles error_peak = {0};
  si_doubles peak = {0};
  for (ptrdiff_t k = 0; k < (ptrdiff_t)count; k += LANES) {
    const lane_mask present = first_lanes(count - k);
    const si_doubles e = keep(load(errors + k), present);
    const si_doubles v = keep(load(values + k), present);
    const si_doubles whole = keep(v + origin, present);
    error_energy += e * e;
    energy += whole * whole;
    error_peak = greater(error_peak, e * e);
    peak = greater(peak, v * v);
  }
  return (si_levels){sum_lanes(error_energy), sum_lanes(energy), greatest_lane(error_peak),
                     greatest_lane(peak)};
}

/* Each frame goes to its own lane, so the sums round alike however the frames are cut into blocks.
 */
SI_INLINE void add_to_lanes(int parts, si_block block, const ptrdiff_t *at, ptrdiff_t phase,
                            double *totals) {
  const ptrdiff_t count = block.count;
  SI_UNROLL for (ptrdiff_t lane = 0; lane < SI_TILE; lane += LANES) {
    si_doubles sum = load(totals + lane);
    for (ptrdiff_t k = lane - phase; k < count; k += SI_TILE) {
      SI_UNROLL for (int part = 0; part < parts; part++) {
        const si_doubles v =
            keep(load(block.base + at[part] + k), first_lanes(count - k) & ~first_lanes(-k));
        sum += v * v;
      }
    }
    store(totals + lane, sum);
  }
}

void SI_KERNEL(si_add_squares)(const si_shape *shape, si_block block, unsigned phase,
                               double *squares) {
  for (size_t r = 0; r < shape->run_count; r++, squares += SI_TILE) {
    if (shape->is_complex)
      add_to_lanes(2, block, shape->term_at + shape->runs[r].first, phase, squares);
    else
      add_to_lanes(1, block, shape->term_at + shape->runs[r].first, phase, squares);
  }
  for (size_t o = 0; o < shape->targets; o++, squares += SI_TILE)
    add_to_lanes(1, block, shape->target_at + o, phase, squares);
}

bool SI_KERNEL(si_are_ordinary)(const si_shape *shape, si_block tiles, const double *limits,
                                bool dropouts) {
  lane_mask odd = {0};
  for (size_t r = 0; r < shape->run_count; r++) {
    const size_t first = shape->runs[r].first, end = first + shape->runs[r].count;
    for (size_t part = 0; part < si_parts(shape); part++) {
      const double *at = tiles.base + shape->term_at[end - si_parts(shape) + part];
      const double *last = tiles.base + shape->term_at[first + part] + tiles.count - LANES;
      si_doubles peak = load(last) * load(last);
      for (; at < last; at += LANES)
        peak = greater(load(at) * load(at), peak);
      odd |= peak > limits[r];
    }
  }
  for (size_t k = 0; dropouts && k < tiles.count; k += LANES) {
    lane_mask stuck = ~(lane_mask){0};
    for (size_t o = 0; o < shape->targets; o++) {
      const double *y = tiles.base + shape->target_at[o] + k;
      stuck &= (load(y) == load(y - 1)) | (load(y) == -shape->target_origin[o]);
    }
    odd |= stuck;
  }
  return !any_lane(odd);
}

double SI_KERNEL(si_least_step)(const double *values, unsigned count, double least) {
  lane_mask finer = {0};
  for (ptrdiff_t k = 0; k < (ptrdiff_t)count; k += LANES) {
    const si_doubles step = load(values + k) - load(values + k - 1);
    finer |= (step * step > 0) & (step * step < least) & first_lanes(count - k);
  }
  if (any_lane(finer))
    for (ptrdiff_t k = 0; k < (ptrdiff_t)count; k++)
      least = si_least_step((values[k] - values[k - 1]) * (values[k] - values[k - 1]), least);
  return least;
}

/* The share of a squared error that is noise, and not the model's uncertainty. */
SI_INLINE si_doubles noise_share(const si_innovations *innovations, ptrdiff_t k, double usual) {
  const si_doubles variance =
      -greater(-load(innovations->variance + k), -usual * load(innovations->decay + k));
  return variance / (variance + load(innovations->leverage + k));
}

SI_INLINE si_doubles root(si_doubles v) {
  double lanes[LANES];
  store(lanes, v);
  for (int lane = 0; lane < LANES; lane++)
    lanes[lane] = sqrt(lanes[lane]);
  return load(lanes);
}

/* 1 / sqrt(variance + max(the model's part, e^2 / clip)), where the noise has `share` of the sum.
 */
SI_INLINE si_doubles scale_of(si_doubles squared, si_doubles share, const si_limits *limits) {
  const si_doubles noise = limits->variance * share;
  return root(share / greater(noise + squared * share * (1 / limits->clip),
                              limits->variance + (si_doubles){0}));
}

si_innovation_sums SI_KERNEL(si_sum_innovations)(const si_innovations *innovations, unsigned target,
                                                 const si_limits *limits,
                                                 const si_standardised *out) {
  enum {
    COUNT,
    INLIERS,
    INLIER_SUM,
    RESPONSE,
    WEIGHT,
    RESIDUAL,
    SCATTER,
    STEP,
    FIELDS
  };
  const double *errors = innovations->errors + (size_t)target * SI_ERROR_STRIDE;
  const si_doubles one = (si_doubles){0} + 1;
  si_doubles sum[FIELDS] = {0};
  si_doubles diffuse = {0};
  for (ptrdiff_t k = 0; k < (ptrdiff_t)innovations->count; k += LANES) {
    const si_doubles squared = load(errors + k) * load(errors + k);
    const si_doubles variance = load(innovations->variance + k);
    const si_doubles leverage = load(innovations->leverage + k);
    const lane_mask present = first_lanes(innovations->count - k);
    const lane_mask opens = present & (leverage > limits->diffuse * variance);
    const lane_mask counted = present & ~opens;
    const si_doubles share = noise_share(innovations, k, limits->usual);
    const si_doubles z = squared * share;
    /* An error of exactly 0 is digital silence, not a measure of the noise. */
    const lane_mask noisy = counted & (z > 0);
    const lane_mask inlier = noisy & (z < limits->outlier);
    const si_doubles weight = 1 / variance;
    const si_doubles inverse = 1 / (variance + leverage);
    const si_doubles silent = keep(one * limits->variance, squared + leverage == 0);
    const si_doubles scale = scale_of(squared, share, limits);
    sum[COUNT] += keep(one, noisy);
    sum[INLIERS] += keep(one, inlier);
    sum[INLIER_SUM] += keep(z, inlier);
    sum[RESPONSE] += keep(weight * z, inlier);
    sum[WEIGHT] += keep(weight, counted);
    sum[RESIDUAL] += keep(squared * inverse, counted);
    sum[SCATTER] += keep((squared + silent) * weight * inverse, counted);
    sum[STEP] += keep(leverage * inverse, present);
    diffuse += keep(one, opens);
    store(out->squares + k, keep(z, noisy));
    store(out->errors + k, keep(load(errors + k) * scale, noisy));
    if (out->slopes)
      store(out->slopes + k,
            keep(load(innovations->slopes + (size_t)target * SI_ERROR_STRIDE + k) * scale, noisy));
  }
  double total[FIELDS];
  SI_UNROLL for (int field = 0; field < FIELDS; field += LANES) {
    store(total + field, sum_each(sum + field));
  }
  return (si_innovation_sums){total[COUNT],    total[INLIERS], total[INLIER_SUM],
                              total[RESPONSE], total[WEIGHT],  total[RESIDUAL],
                              total[SCATTER],  total[STEP],    sum_lanes(diffuse)};
}

double SI_KERNEL(si_autocorrelate)(const double *values, unsigned count, double *totals) {
  si_doubles lagged[SI_NOISE_LAGS] = {0};
  si_doubles energy = {0};
  for (ptrdiff_t k = 0; k < (ptrdiff_t)count; k += LANES) {
    const si_doubles v = keep(load(values + k), first_lanes(count - k));
    energy += v * v;
    SI_UNROLL for (ptrdiff_t lag = 1; lag <= SI_NOISE_LAGS; lag++) {
      lagged[lag - 1] += v * load(values + k - lag);
    }
  }
  SI_UNROLL for (int lag = 0; lag < SI_NOISE_LAGS; lag += LANES) {
    store(totals + lag, load(totals + lag) + sum_each(lagged + lag));
  }
  return sum_lanes(energy);
}

SI_INLINE si_doubles whiten(const double *values, const double *predictor) {
  si_doubles white = load(values);
  SI_UNROLL for (ptrdiff_t lag = 1; lag <= SI_NOISE_LAGS; lag++) {
    white -= predictor[lag - 1] * load(values - lag);
  }
  return white;
}

si_score SI_KERNEL(si_whitened_score)(const si_standardised *frames, unsigned count,
                                      const double *predictor) {
  si_doubles score = {0};
  si_doubles information = {0};
  for (ptrdiff_t k = 0; k < (ptrdiff_t)count; k += LANES) {
    const si_doubles error = whiten(frames->errors + k, predictor);
    const si_doubles slope = keep(whiten(frames->slopes + k, predictor), first_lanes(count - k));
    score += error * slope;
    information += (error * slope) * (error * slope);
  }
  return (si_score){sum_lanes(score), sum_lanes(information)};
}

double SI_KERNEL(si_sum_within)(const double *values, size_t count, double limit, size_t *kept) {
  si_doubles sum = {0};
  si_doubles within = {0};
  for (size_t k = 0; k < count; k += LANES) {
    const lane_mask taken = first_lanes((ptrdiff_t)(count - k)) & (load(values + k) <= limit);
    sum += keep(load(values + k), taken);
    within += keep((si_doubles){0} + 1, taken);
  }
  *kept = (size_t)sum_lanes(within);
  return sum_lanes(sum);
}

/* It is the largest value with no more than `rank` below it. Counting has no branch to mispredict.
 */
double SI_KERNEL(si_select_few)(const double *values, unsigned count, unsigned rank) {
  si_doubles largest = {0};
  for (ptrdiff_t k = 0; k < (ptrdiff_t)count; k += LANES) {
    const si_doubles own = load(values + k);
    lane_mask below = {0};
    for (size_t i = 0; i < count; i++)
      below -= values[i] < own;
    largest = greater(largest, keep(own, first_lanes(count - k) & (below <= rank)));
  }
  return greatest_lane(largest);
}

unsigned SI_KERNEL(si_count_beyond)(const si_innovations *innovations, const double *gains,
                                    unsigned targets, double usual, double limit) {
  si_doubles count = {0};
  for (ptrdiff_t k = 0; k < (ptrdiff_t)innovations->count; k += LANES) {
    si_doubles size = {0};
    for (size_t o = 0; o < targets; o++) {
      const si_doubles errors = load(innovations->errors + o * SI_ERROR_STRIDE + k);
      size += gains[o] * errors * errors;
    }
    const lane_mask beyond = size * noise_share(innovations, k, usual) > limit;
    count += keep((si_doubles){0} + 1, beyond & first_lanes(innovations->count - k));
  }
  return (unsigned)sum_lanes(count);
}
