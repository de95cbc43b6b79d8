/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "regimes/result.h"

#include "logs/memory.h"

#include <stdlib.h>

typedef struct {
  double *coefficients, *std_errors, *noise, *occupancy, *transition, *dwell, *probabilities;
} arrays;

static unsigned likeliest_mode(const si_table *table, size_t row) {
  unsigned best = 0;
  for (unsigned k = 1; k < table->chain.count; k++)
    best = si_table_smoothed(table, k)[row] > si_table_smoothed(table, best)[row] ? k : best;
  return best;
}

/* order[number] is the place of the mode that is the next to label a row. */
static void order_modes(const si_table *table, unsigned *order) {
  const unsigned count = table->chain.count;
  bool seen[SYSIDENT_MAX_MODES] = {false};
  const size_t rows = table->chain.frames;
  for (size_t row = 0, found = 0; found < count; row++) {
    const unsigned k = row < rows ? likeliest_mode(table, row) : (unsigned)(row - rows);
    if (!seen[k])
      order[found++] = k;
    seen[k] = true;
  }
}

/* v' G^-1 v for the Gram matrix whose factor the sample holds. Destroys v. */
static double inverse_form(const si_sample *sample, double *v) {
  double sum = 0;
  for (size_t i = 0; i < sample->regressors; i++) {
    const double *row = sample->gram + i * si_gram_stride(sample);
    for (size_t j = 0; j < i; j++)
      v[i] -= row[j] * v[j];
    v[i] *= row[i];
    sum += v[i] * v[i];
  }
  return sum;
}

/* A row informs a mode by the square of its probability, so doubt about labels widens the errors.
 */
static void find_std_errors(si_table *table, unsigned k, const si_component *mode, bool intercept,
                            double *std_errors) {
  si_snapshot *snapshot = &table->snapshot;
  const size_t n = snapshot->sample.regressors;
  table->kernels->weigh(table, k, snapshot->weights);
  for (size_t t = 0; t < table->chain.frames; t++)
    snapshot->weights[t] *= snapshot->weights[t];
  snapshot->kernels->factor(&snapshot->sample, snapshot->weights);
  for (size_t i = 0; i < n; i++) {
    for (size_t j = 0; j < n; j++)
      snapshot->difference[j] = i == j ? 1 : intercept && i == n - 1 ? -table->origin[j] : 0;
    const double factor = inverse_form(&snapshot->sample, snapshot->difference);
    for (size_t a = 0; a < snapshot->sample.targets; a++)
      std_errors[a * n + i] = sqrt(factor * mode->variance[a]);
  }
}

/* In the log's own coordinates. */
static void copy_coefficients(const si_table *table, const si_component *mode, double *to) {
  const size_t n = table->snapshot.sample.regressors;
  for (size_t a = 0; a < table->snapshot.sample.targets; a++, to += n) {
    double shift = table->origin[n + a];
    for (size_t i = 0; i < n; i++) {
      to[i] = mode->coefficients[a * n + i];
      shift -= to[i] * table->origin[i];
    }
    to[n - 1] += shift;
  }
}

static void describe_visits(const si_table *table, unsigned k, size_t number, const arrays *out) {
  const si_chain *chain = &table->chain;
  const double *smoothed = si_table_smoothed(table, k), rows = si_total(smoothed, chain->frames);
  out->occupancy[number] = rows / (double)chain->frames;
  out->dwell[number] = rows / (rows - chain->jumps[k][k]);
  for (size_t row = 0; row < chain->frames; row++)
    out->probabilities[row * chain->count + number] = smoothed[row];
}

static void describe_modes(si_table *table, const si_mixture *mixture, bool intercept,
                           const arrays *out) {
  const size_t count = mixture->count, m = mixture->targets, each = m * mixture->regressors;
  unsigned order[SYSIDENT_MAX_MODES] = {0};
  order_modes(table, order);
  for (size_t number = 0; number < count; number++) {
    const unsigned k = order[number];
    const si_component *mode = &mixture->modes[k];
    copy_coefficients(table, mode, out->coefficients + number * each);
    find_std_errors(table, k, mode, intercept, out->std_errors + number * each);
    for (size_t a = 0; a < m; a++)
      out->noise[number * m + a] = sqrt(mode->variance[a]);
    for (size_t to = 0; to < count; to++)
      out->transition[number * count + to] = mixture->transition[k][order[to]];
    describe_visits(table, k, number, out);
  }
}

sysident_regimes *si_regimes_result(si_table *table, const si_candidate *candidate, bool intercept,
                                    sysident_error *error) {
  const si_mixture *mixture = &candidate->mixture;
  const size_t count = mixture->count, m = mixture->targets, each = m * mixture->regressors;
  const size_t rows = table->chain.frames, numbers = count * (2 * each + m + 2 + count + rows);
  sysident_regimes *found = si_log_memory(sizeof *found + numbers * sizeof(double), 1, error);
  if (!found)
    return NULL;
  arrays out = {.coefficients = (double *)(found + 1)};
  out.std_errors = out.coefficients + count * each;
  out.noise = out.std_errors + count * each;
  out.occupancy = out.noise + count * m;
  out.dwell = out.occupancy + count;
  out.transition = out.dwell + count;
  out.probabilities = out.transition + count * count;
  describe_modes(table, mixture, intercept, &out);
  *found = (sysident_regimes){.model = {.modes = mixture->count,
                                        .targets = mixture->targets,
                                        .regressors = mixture->regressors,
                                        .coefficients = out.coefficients,
                                        .std_errors = out.std_errors,
                                        .noise = out.noise,
                                        .occupancy = out.occupancy,
                                        .transition = out.transition},
                              .probabilities = out.probabilities,
                              .dwell = out.dwell,
                              .log_likelihood = candidate->log_likelihood,
                              .shared_variance = candidate->shared,
                              .fitted = (size_t)table->rows};
  const double *last = out.probabilities + (rows - 1) * count;
  for (int number = 1; number < (int)count; number++)
    found->model.mode = last[number] > last[found->model.mode] ? number : found->model.mode;
  for (size_t row = 0; row < rows && candidate->robust; row++)
    found->outliers += si_table_is_outlier(table, row);
  return found;
}

void sysident_regimes_free(sysident_regimes *found) {
  free(found);
}
