/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "regimes/baum-welch.h"

#include "jmls/em.h"
#include "util/solve.h"

/* Outliers have the density of a uniform law over this many deviations of each target. */
#define OUTLIER_RANGE 20
#define MOST_OUTLIERS 0.4
/* Stands for a density of 0. */
#define IMPOSSIBLE_COST 1e200
/* Added to each count of jumps and of outliers, so that none is ruled out for good. */
#define UNSEEN 1e-3

void si_candidate_copy(si_candidate *to, const si_candidate *from) {
  si_mixture_copy(&to->mixture, &from->mixture);
  to->shared = from->shared;
  to->robust = from->robust;
  to->log_likelihood = from->log_likelihood;
  to->score = from->score;
}

/* Solves (I - A + 1 1') x = b for transitions A, or the transposed system. */
static void solve_chain(const si_mixture *mixture, bool transposed, const double *b, double *x) {
  const size_t count = mixture->count;
  double complex system[SYSIDENT_MAX_MODES * (SYSIDENT_MAX_MODES + 1)];
  for (size_t i = 0; i < count; i++) {
    for (size_t j = 0; j < count; j++)
      system[i * (count + 1) + j] =
          (i == j) + 1 - (transposed ? mixture->transition[j][i] : mixture->transition[i][j]);
    system[i * (count + 1) + count] = b ? b[i] : 1;
  }
  si_solve(system, count, 1);
  for (size_t i = 0; i < count; i++)
    x[i] = creal(system[i * (count + 1) + count]);
}

static double outlier_cost(const si_table *table, const si_candidate *candidate) {
  if (!candidate->robust)
    return IMPOSSIBLE_COST;
  double cost = -log(candidate->mixture.outlier_onset);
  for (unsigned a = 0; a < candidate->mixture.targets; a++) {
    /* Without a constant term, even the best mode's errors can exceed the target's spread. */
    double least = INFINITY;
    for (unsigned k = 0; k < candidate->mixture.count; k++)
      least = fmin(candidate->mixture.modes[k].variance[a], least);
    cost += log(OUTLIER_RANGE * sqrt(fmax(table->snapshot.scale[a], least)));
  }
  return cost;
}

static double penalty(const si_table *table, const si_candidate *candidate) {
  const si_mixture *mixture = &candidate->mixture;
  const double count = mixture->count;
  const double others =
      count * (count - 1) + mixture->targets * (candidate->shared ? 1 : count) + candidate->robust;
  double nats = 0.5 * log(table->rows) * others;
  for (unsigned k = 0; k < mixture->count; k++)
    nats += si_mode_is_fitted(&mixture->modes[k]) || count == 1
                ? si_em_penalty(&table->snapshot, &mixture->modes[k])
                : INFINITY;
  return nats;
}

void si_baum_welch_expect(si_table *table, si_candidate *candidate) {
  si_mixture *mixture = &candidate->mixture;
  si_chain *chain = &table->chain;
  mixture->outlier_onset =
      candidate->robust ? fmax(mixture->outlier_onset, UNSEEN / table->rows) : 0;
  chain->count = mixture->count;
  solve_chain(mixture, true, NULL, chain->start);
  candidate->log_likelihood =
      table->kernels->densities(table, mixture, outlier_cost(table, candidate));
  candidate->log_likelihood += si_chain_smooth(chain, mixture->transition);
  candidate->score = candidate->log_likelihood - penalty(table, candidate);
  candidate->score = isnan(candidate->score) ? -INFINITY : candidate->score;
}

void si_baum_welch_regress(si_table *table, si_component *mode, double frames) {
  si_snapshot *snapshot = &table->snapshot;
  mode->frames = frames;
  si_em_regress(snapshot, mode, false);
}

void si_baum_welch_pool(si_candidate *candidate) {
  si_mixture *mixture = &candidate->mixture;
  for (unsigned a = 0; a < mixture->targets && candidate->shared && mixture->count > 1; a++) {
    const double pooled = si_mixture_pooled_variance(mixture, a);
    for (unsigned k = 0; k < mixture->count; k++)
      mixture->modes[k].variance[a] = pooled;
  }
}

/* The first row's probabilities g add sum g log(stationary law) to what the M step maximises. Its
 * slope along A[i][j] is law[i] u[j], with (I - A + 1 1') u = g / law, and joins the counts. */
static void maximise_transitions(const si_table *table, si_mixture *mixture) {
  const si_chain *chain = &table->chain;
  double ratio[SYSIDENT_MAX_MODES], u[SYSIDENT_MAX_MODES], least = INFINITY;
  for (unsigned k = 0; k < mixture->count; k++)
    ratio[k] = si_table_smoothed(table, k)[0] / chain->start[k];
  solve_chain(mixture, false, ratio, u);
  for (unsigned k = 0; k < mixture->count; k++)
    least = fmin(u[k], least);
  for (unsigned from = 0; from < mixture->count; from++)
    for (unsigned to = 0; to < mixture->count; to++)
      mixture->transition[from][to] =
          chain->jumps[from][to] + UNSEEN +
          mixture->transition[from][to] * chain->start[from] * (u[to] - least);
  si_mixture_normalise(mixture);
}

static void maximise(si_table *table, si_candidate *candidate) {
  si_mixture *mixture = &candidate->mixture;
  double inliers = 0;
  for (unsigned k = 0; k < mixture->count; k++) {
    si_component *mode = &mixture->modes[k];
    si_baum_welch_regress(table, mode, table->kernels->weigh(table, k, table->snapshot.weights));
    inliers += mode->frames;
  }
  si_baum_welch_pool(candidate);
  mixture->outlier_onset = fmin(1 - inliers / table->rows, MOST_OUTLIERS);
  maximise_transitions(table, mixture);
}

void si_baum_welch_fit(si_table *table, si_candidate *candidate, unsigned passes, double nats) {
  si_baum_welch_expect(table, candidate);
  for (double before = 0; passes > 0 && candidate->score > -INFINITY; passes--) {
    const double start = candidate->log_likelihood;
    maximise(table, candidate);
    si_baum_welch_expect(table, candidate);
    /* Gains fall off geometrically (Aitken). */
    const double gain = fabs(candidate->log_likelihood - start);
    if (gain < nats && gain * gain <= nats * (before - gain))
      return;
    before = gain;
  }
}
