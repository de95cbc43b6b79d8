/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A new mode takes rows that fit badly, or a mode is split by the sign of a score statistic, summed
 * over a spell of rows around each row. For errors e, that is e^2 - 1 for a change of noise, and
 * e d for a change of line, where d is the line that fits the errors of the mode's worst run.
 * The last split is into the earlier and the later rows. */
#include "regimes/starts.h"

/* A row counts for a quarter in the first fit if its values are this many variances out. */
#define WILD_VARIANCES 25
#define FIRST_OUTLIERS 0.02
/* Clips the standardised errors in a statistic. */
#define LARGEST_ERROR 3.0

typedef struct {
  enum {
    BY_LINE,
    BY_NOISE,
    BY_TIME
  } kind;
  unsigned reach; /* rows to each side */
} split;

static const split splits[] = {
    {BY_LINE, 0}, {BY_LINE, 8}, {BY_LINE, 64}, {BY_NOISE, 12}, {BY_TIME, 0}};

enum {
  WORST_RUN,
  OUTLIERS,
  FIRST_SPLIT,
  SPLITS = sizeof splits / sizeof *splits,
};

unsigned si_start_count(unsigned modes) {
  return FIRST_SPLIT + SPLITS * modes;
}

_Static_assert(SI_MOST_STARTS == FIRST_SPLIT + SPLITS * SYSIDENT_MAX_MODES, "one for each way");

int si_start_mode(unsigned way) {
  return way < FIRST_SPLIT ? -1 : (int)((way - FIRST_SPLIT) / SPLITS);
}

static void regress(si_table *table, si_component *mode) {
  si_baum_welch_regress(table, mode, si_total(table->snapshot.weights, table->chain.frames));
}

void si_start_single(si_table *table, si_candidate *candidate) {
  const si_sample *sample = &table->snapshot.sample;
  const size_t width = sample->regressors + sample->targets;
  double *weights = table->snapshot.weights;
  memset(weights, 0, sample->frames * sizeof(double));
  for (size_t c = 0; c < width; c++) {
    const si_spread spread = si_snapshot_spread(&table->snapshot, c);
    const double *values = sample->columns + c * sample->stride;
    const double unit = 1 / (spread.variance * WILD_VARIANCES * (double)width);
    for (size_t t = 0; t < sample->frames; t++)
      weights[t] += (values[t] - spread.median) * (values[t] - spread.median) * unit;
  }
  for (size_t t = 0; t < sample->frames; t++)
    weights[t] = table->usable[t] / ((1 + weights[t]) * (1 + weights[t]));
  candidate->mixture.count = 0;
  candidate->mixture.outlier_onset = FIRST_OUTLIERS;
  regress(table, si_mixture_add(&candidate->mixture, 0.5, 0.5));
}

static size_t run_length(const si_table *table) {
  return si_min(2 * table->snapshot.sample.regressors + 4, table->snapshot.sample.frames);
}

/* Keeps the weights of the successive rows, so many by weight, with the largest weighted sum of
 * `misfit`. */
static void keep_worst_run(si_table *table, const double *misfit) {
  double *weights = table->snapshot.weights, sum = 0, weight = 0, worst = -INFINITY;
  const double wanted = (double)run_length(table);
  size_t first = 0, end = 0;
  for (size_t t = 0, from = 0; t < table->chain.frames; t++) {
    sum += weights[t] * misfit[t];
    weight += weights[t];
    for (; weight - weights[from] >= wanted; from++) {
      sum -= weights[from] * misfit[from];
      weight -= weights[from];
    }
    if (weight >= wanted && sum / weight > worst) {
      worst = sum / weight;
      first = from;
      end = t + 1;
    }
  }
  memset(weights, 0, first * sizeof(double));
  memset(weights + end, 0, (table->chain.frames - end) * sizeof(double));
}

static void take_worst_run(si_table *table, si_mixture *mixture) {
  memcpy(table->snapshot.weights, table->usable, table->chain.frames * sizeof(double));
  keep_worst_run(table, table->cost);
  regress(table, si_mixture_add(mixture, 1 / table->rows, 1 - 1 / (double)run_length(table)));
}

static void take_outliers(si_table *table, si_mixture *mixture) {
  double *weights = table->snapshot.weights, count = 1, pairs = 0.5;
  for (size_t t = 0; t < table->chain.frames; t++) {
    count += weights[t] = si_table_is_outlier(table, t);
    pairs += t > 0 ? weights[t] * weights[t - 1] : 0;
  }
  regress(table, si_mixture_add(mixture, (count - pairs) / (table->rows + 1), pairs / count));
}

/* Adds to `sum` the products of the mode's clipped errors and `other`, or their squares. */
static void add_products(si_table *table, const si_component *mode, const double *other,
                         double *sum) {
  si_sample *sample = &table->snapshot.sample;
  table->snapshot.kernels->subtract(sample, mode->coefficients);
  for (size_t a = 0; a < sample->targets; a++) {
    const double unit = 1 / sqrt(mode->variance[a]), *errors = sample->errors + a * sample->stride;
    for (size_t t = 0; t < sample->frames; t++) {
      const double error = si_greater(si_lesser(errors[t] * unit, LARGEST_ERROR), -LARGEST_ERROR);
      sum[t] += error * (other ? other[a * sample->stride + t] * unit : error);
    }
  }
}

/* Of each row, weighted and about its mean. */
static void find_statistic(si_table *table, unsigned k, const si_component *mode,
                           si_component *spare, split how, double *statistic) {
  si_snapshot *snapshot = &table->snapshot;
  const size_t frames = table->chain.frames;
  double *weights = snapshot->weights;
  memset(statistic, 0, frames * sizeof(double));
  add_products(table, mode, NULL, statistic);
  for (size_t t = 0; t < frames && how.kind == BY_TIME; t++)
    statistic[t] = (double)t;
  if (how.kind == BY_LINE) {
    table->kernels->weigh(table, k, weights);
    keep_worst_run(table, statistic);
    regress(table, spare);
    si_snapshot_gaps(snapshot, mode->coefficients, spare->coefficients);
    double *gaps = snapshot->sample.packed; /* unused between regressions */
    memcpy(gaps, snapshot->sample.errors,
           snapshot->sample.targets * snapshot->sample.stride * sizeof(double));
    memset(statistic, 0, frames * sizeof(double));
    add_products(table, mode, gaps, statistic);
  }
  const double total = table->kernels->weigh(table, k, weights);
  double mean = 0;
  for (size_t t = 0; t < frames; t++)
    mean += weights[t] * statistic[t] / total;
  for (size_t t = 0; t < frames; t++)
    statistic[t] = weights[t] * (statistic[t] - mean);
}

/* Sets side[row] to 0 or 1. Returns the chance that it changes at one of the weighted rows. */
static double choose_sides(const si_table *table, const double *statistic, size_t reach,
                           double *side) {
  const size_t frames = table->chain.frames;
  const double *weights = table->snapshot.weights;
  double sum = si_total(statistic, reach < frames ? reach : frames), changes = 0.5;
  for (size_t t = 0; t < frames; t++) {
    sum += (t + reach < frames ? statistic[t + reach] : 0) -
           (t > reach ? statistic[t - reach - 1] : 0);
    side[t] = sum > 0;
    changes += t > 0 && side[t] != side[t - 1] ? weights[t] : 0;
  }
  return changes / (si_total(weights, frames) + 1);
}

/* The last mode becomes a twin of mode k, and they change places with this chance. */
static void split_transitions(si_mixture *mixture, unsigned k, double change) {
  const unsigned twin = mixture->count - 1;
  memcpy(mixture->transition[twin], mixture->transition[k], sizeof mixture->transition[k]);
  for (unsigned from = 0; from <= twin; from++) {
    const double share = from == k ? change : from == twin ? 1 - change : 0.5;
    mixture->transition[from][twin] = mixture->transition[from][k] * share;
    mixture->transition[from][k] *= 1 - share;
  }
}

static void split_mode(si_table *table, si_mixture *mixture, unsigned k, split how) {
  si_component *mode = &mixture->modes[k], *twin = si_mixture_add(mixture, 0, 0.5);
  /* Both are unused between E steps. */
  double *statistic = table->chain.scaling, *side = table->chain.filtered;
  si_mixture_copy_mode(mixture, twin, mode);
  find_statistic(table, k, mode, twin, how, statistic);
  split_transitions(mixture, k, choose_sides(table, statistic, how.reach, side));
  for (unsigned own = 0; own < 2; own++) {
    table->kernels->weigh(table, k, table->snapshot.weights);
    for (size_t t = 0; t < table->chain.frames; t++)
      table->snapshot.weights[t] *= side[t] == own;
    regress(table, own ? twin : mode);
  }
}

bool si_start_birth(si_table *table, si_candidate *candidate, unsigned way, bool may_separate) {
  si_mixture *mixture = &candidate->mixture;
  bool of_noise = true;
  if (way == WORST_RUN) {
    take_worst_run(table, mixture);
  } else if (way == OUTLIERS) {
    take_outliers(table, mixture);
  } else {
    const split how = splits[(way - FIRST_SPLIT) % SPLITS];
    split_mode(table, mixture, (way - FIRST_SPLIT) / SPLITS, how);
    of_noise = how.kind == BY_NOISE;
  }
  candidate->shared &= !(may_separate && of_noise);
  si_baum_welch_pool(candidate);
  return si_mode_is_fitted(&mixture->modes[mixture->count - 1]);
}
