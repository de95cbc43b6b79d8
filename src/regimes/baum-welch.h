/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Maximum likelihood for a Markov-switching regression (Hamilton, 1989 and 1990), by EM. In mode k,
 *
 *   y ~ (1 - e) N(H_k x, diag variance_k) + e c
 *
 * where e is the share of outliers, and their density c is a constant (Coretto and Hennig, 2016).
 * The chain starts from its stationary law. The score is the log likelihood less the Occam factor
 * of jmls/em.h for each mode, and log(rows) / 2 for each other parameter.
 *
 * Departure: variances have the floor of jmls/snapshot.h. */
#pragma once

#include "regimes/table.h"

typedef struct {
  si_mixture mixture; /* its outlier_onset is e */
  bool shared;        /* the modes have one variance */
  bool robust;        /* otherwise e is 0 */
  double log_likelihood, score;
} si_candidate;

void si_candidate_copy(si_candidate *to, const si_candidate *from);

/* The E step, which also scores. A mode with too few rows makes the score -INFINITY. */
void si_baum_welch_expect(si_table *table, si_candidate *candidate);

/* Least squares on the rows that the snapshot's weights pick, which sum to `frames`. */
void si_baum_welch_regress(si_table *table, si_component *mode, double frames);

/* Pools the variances if they are shared. */
void si_baum_welch_pool(si_candidate *candidate);

/* Iterates until no more than `nats` seem left to gain, or `passes` are spent. Ends on an E step.
 */
void si_baum_welch_fit(si_table *table, si_candidate *candidate, unsigned passes, double nats);
