/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The likelihood of each row in each mode, built for each instruction set. */
#include "kernels/lanes.h"
#include "regimes/table.h"

enum {
  SQUARINGS = 10
};

/* No likelihood is 0, so that each can be divided by. */
#define LEAST_LIKELIHOOD 1e-100

SI_INLINE si_doubles lesser(si_doubles a, si_doubles b) {
  const lane_mask first = a < b;
  return SI_WHERE(first, a, b);
}

/* exp(-x) for x >= 0, to a relative error of x^4 / 10^10, and 0 where that underflows. */
SI_INLINE si_doubles decay(si_doubles x) {
  const si_doubles u = lesser(x * (1.0 / (1 << SQUARINGS)), (si_doubles){0} + 1);
  si_doubles power = 1 - u * (1 - u * (0.5 - u * (1.0 / 6)));
  SI_UNROLL for (int i = 0; i < SQUARINGS; i++) {
    power *= power;
  }
  return power;
}

/* Minus the log of a mode's Gaussian density, times the share of inliers. */
static void find_costs(si_table *table, const si_mixture *mixture, unsigned k) {
  si_sample *sample = &table->snapshot.sample;
  const si_component *mode = &mixture->modes[k];
  double *cost = table->chain.likelihood + k * sample->stride;
  double constant = -log1p(-mixture->outlier_onset);
  for (size_t a = 0; a < sample->targets; a++)
    constant += 0.5 * log(2 * M_PI * mode->variance[a]);
  table->snapshot.kernels->subtract(sample, mode->coefficients);
  for (size_t t = 0; t < sample->frames; t += LANES)
    store(cost + t, (si_doubles){0} + constant);
  for (size_t a = 0; a < sample->targets; a++) {
    const double *errors = sample->errors + a * sample->stride, half = 0.5 / mode->variance[a];
    for (size_t t = 0; t < sample->frames; t += LANES)
      store(cost + t, load(cost + t) + load(errors + t) * half * load(errors + t));
  }
}

/* Fills the chain's likelihoods, each the sum of a mode's density and that of an outlier,
 * exp(-outlier_cost), relative to the row's largest. A row that is not usable has only the second.
 * Returns the log of the factors taken out. */
static double densities(si_table *table, const si_mixture *mixture, double outlier_cost) {
  const size_t stride = table->chain.stride;
  const si_doubles zero = {0};
  si_doubles total = zero;
  for (unsigned k = 0; k < mixture->count; k++)
    find_costs(table, mixture, k);
  for (size_t t = 0; t < table->chain.frames; t += LANES) {
    double *likelihood = table->chain.likelihood + t;
    const si_doubles usable = load(table->usable + t);
    si_doubles least = zero + outlier_cost;
    for (size_t k = 0; k < mixture->count; k++)
      least = lesser(load(likelihood + k * stride), least);
    const si_doubles outlier =
        decay(outlier_cost - least) * usable + (1 - usable) + LEAST_LIKELIHOOD;
    for (size_t k = 0; k < mixture->count; k++)
      store(likelihood + k * stride,
            decay(load(likelihood + k * stride) - least) * usable + outlier);
    store(table->outlier + t, outlier);
    store(table->cost + t, least * usable);
    total += least * usable;
  }
  return -sum_lanes(total);
}

/* The probability that each row is an inlier of the mode. Returns their sum. */
static double weigh(si_table *table, unsigned mode, double *weights) {
  const double *likelihood = table->chain.likelihood + mode * table->chain.stride;
  si_doubles total = {0};
  for (size_t t = 0; t < table->chain.frames; t += LANES) {
    const si_doubles weight = load(si_table_smoothed(table, mode) + t) *
                              (load(likelihood + t) - load(table->outlier + t)) /
                              load(likelihood + t);
    store(weights + t, weight);
    total += weight;
  }
  return sum_lanes(total);
}

const si_table_kernels SI_KERNEL(si_table_kernels) = {densities, weigh};
