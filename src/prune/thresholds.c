/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* No fixed threshold suits every system: three taps among 512 want a score of about 20, and a
 * dense response wants 0. So the thresholds come from a prior that is learnt from the scores.
 *
 * In units of its estimate's deviation, a coefficient of class l is drawn from N(0, v_l), and its
 * estimate z from N(0, 1 + v_l). Along the regressor the classes form a Markov chain, which can
 * describe scattered taps, a cluster behind a delay, or a tail that fades into the noise. The
 * forward-backward recursion gives each term the probabilities p_l of its class given all the other
 * terms, and one step of expectation-maximisation refines the chain.
 *
 * Keeping a term costs the variance A of the coefficient that is used, and dropping it costs its
 * square. With s_l = v_l / (1 + v_l), keeping has the lower expected cost where
 *
 *   sum_l p_l N(z; 0, 1 + v_l) (z^2 (2 s_l - 1) - (A - 1)) > 0,
 *
 * and the threshold is the z^2 at which that starts to hold. */
#include "prune/thresholds.h"

#include <math.h>

enum {
  CLASSES = SI_SIZE_CLASSES,
  TRIALS = 16
};

/* 1 + v_l. The classes are closest where the decision is hard. */
#define HUGE_SCORE 1e9F
static const si_classes spread = {{1, 4, 13, 61, 500, 1e4F, 1e6F, HUGE_SCORE}};

/* The scores at which the rule is tried. A threshold lies halfway between two of them. */
static const float trial_scores[TRIALS] = {0.2F, 1,  2,  3,  4,  5.5F, 7,  8.5F,
                                           10,   12, 14, 16, 19, 22,   26, 30};

/* The chain before any data, as counts of transitions. Zeros come in runs, and end in a clear term.
 * A clear term is as often followed by a zero as not. Faint terms are followed by their like. */
static const si_pattern prior_counts = {{
    {{9.5F, 0.002F, 0.002F, 0.036F, 0.11F, 0.11F, 0.09F, 0.07F}},
    {{0.03F, 2.1F, 0.62F, 0.19F, 0.056F, 0.017F, 0.005F, 0.002F}},
    {{0.06F, 0.51F, 1.7F, 0.51F, 0.15F, 0.046F, 0.014F, 0.004F}},
    {{0.45F, 0.13F, 0.42F, 1.4F, 0.42F, 0.13F, 0.038F, 0.011F}},
    {{1.5F, 0.022F, 0.074F, 0.25F, 0.82F, 0.25F, 0.074F, 0.022F}},
    {{1.5F, 0.007F, 0.022F, 0.074F, 0.25F, 0.83F, 0.25F, 0.074F}},
    {{1.5F, 0.002F, 0.007F, 0.023F, 0.078F, 0.26F, 0.87F, 0.26F}},
    {{1.5F, 0.001F, 0.003F, 0.009F, 0.028F, 0.095F, 0.32F, 1.05F}},
}};
static const si_classes first_term = {{7, 1, 1, 1, 1, 1, 1, 1}};

static inline si_classes product(si_classes a, si_classes b) {
  for (int l = 0; l < CLASSES; l++)
    a.of[l] *= b.of[l];
  return a;
}

static inline float total(si_classes a) {
  return ((a.of[0] + a.of[4]) + (a.of[2] + a.of[6])) + ((a.of[1] + a.of[5]) + (a.of[3] + a.of[7]));
}

static inline si_classes scaled(si_classes a, float factor) {
  for (int l = 0; l < CLASSES; l++)
    a.of[l] *= factor;
  return a;
}

static inline si_classes plus(si_classes a, si_classes b) {
  for (int l = 0; l < CLASSES; l++)
    a.of[l] += b.of[l];
  return a;
}

/* sum_l weights_l rows_l */
static inline si_classes mix(const si_classes *rows, si_classes weights) {
  si_classes sum = scaled(rows[0], weights.of[0]);
  for (int l = 1; l < CLASSES; l++)
    sum = plus(sum, scaled(rows[l], weights.of[l]));
  return sum;
}

/* N(z; 0, 1 + v_l), with exp(-x) replaced by (1 + x / 32)^-32. That is quicker, and its heavier
 * tail allows for the noise level being an estimate. */
static inline si_classes likelihood(double score) {
  const float bounded = score < HUGE_SCORE ? (float)score : HUGE_SCORE;
  si_classes result;
  for (int l = 0; l < CLASSES; l++) {
    float power = 64 * spread.of[l] / (64 * spread.of[l] + bounded);
    for (int squarings = 0; squarings < 5; squarings++)
      power *= power;
    result.of[l] = power * (1 / sqrtf(spread.of[l]));
  }
  return result;
}

/* The terms of the rule's sum, without p_l. */
typedef struct {
  float at[CLASSES][TRIALS];
} benefits;

static benefits tabulate_benefits(si_stakes stakes) {
  benefits table;
  for (int t = 0; t < TRIALS; t++) {
    const si_classes density = likelihood(trial_scores[t]);
    for (int l = 0; l < CLASSES; l++) {
      const float saving = trial_scores[t] * (1 - 2 / spread.of[l]) - (float)(stakes.advantage - 1);
      table.at[l][t] = density.of[l] * saving * (l == 0 ? (float)stakes.emphasis : 1);
    }
  }
  return table;
}

static double threshold_for(const benefits *table, si_classes probability) {
  int failed = 0;
  for (int t = 0; t < TRIALS; t++) {
    float benefit = 0;
    for (int l = 0; l < CLASSES; l++)
      benefit += probability.of[l] * table->at[l][t];
    failed += benefit <= 0;
  }
  if (failed == 0)
    return 0;
  return (trial_scores[failed - 1] + trial_scores[failed < TRIALS ? failed : TRIALS - 1]) / 2;
}

static void set_pattern(si_pattern *pattern, const si_pattern *counts) {
  for (int l = 0; l < CLASSES; l++)
    pattern->after[l] = scaled(counts->after[l], 1 / total(counts->after[l]));
}

void si_pattern_reset(si_pattern *pattern) {
  set_pattern(pattern, &prior_counts);
}

void si_find_thresholds(si_pattern *pattern, const double *scores, size_t count, si_stakes stakes,
                        si_classes *scratch, double *thresholds) {
  si_classes *seen = scratch;            /* the likelihood of each term's own score */
  si_classes *forward = scratch + count; /* its class, given the terms before it */
  si_classes belief = first_term;
  for (size_t j = 0; j < count; j++) {
    forward[j] = belief;
    seen[j] = likelihood(scores[j]);
    belief = product(belief, seen[j]);
    belief = scaled(mix(pattern->after, belief), 1 / total(belief));
  }

  si_classes before[CLASSES];
  for (int l = 0; l < CLASSES; l++)
    for (int next = 0; next < CLASSES; next++)
      before[next].of[l] = pattern->after[l].of[next];

  const benefits table = tabulate_benefits(stakes);
  si_pattern counts = {0};
  si_classes backward = {{1, 1, 1, 1, 1, 1, 1, 1}}; /* the likelihood of the terms after it */
  for (size_t j = count; j-- > 0;) {
    thresholds[j] = threshold_for(&table, product(forward[j], backward));
    if (j == 0)
      break;
    si_classes to = product(backward, seen[j]);
    to = scaled(to, 1 / total(to));
    backward = mix(before, to);
    si_classes from = product(forward[j - 1], seen[j - 1]);
    from = scaled(from, 1 / total(product(from, backward)));
    for (int l = 0; l < CLASSES; l++)
      counts.after[l] = plus(counts.after[l], scaled(to, from.of[l]));
  }
  for (int l = 0; l < CLASSES; l++)
    counts.after[l] = plus(product(counts.after[l], pattern->after[l]), prior_counts.after[l]);
  set_pattern(pattern, &counts);
}
