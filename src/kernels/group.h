/* The serial heart of the block recursion, for a group of SI_TILE frames.
 *
 * With U = P X, G = X'U and E = Y - H X, frame k's a priori error is E[k] and its x'Px is G[k][k]
 * once the earlier frames have been eliminated from both. That is an LDL' factorisation of G plus a
 * diagonal of costs which is chosen on the way, so weights may depend on the errors. Then
 *
 *   V = U L^-T D^-1/2      H += E D^-1/2 V'      P -= V V'
 *
 * gives exactly what the frames would have given one by one. */
#pragma once

#include "lanes.h"

typedef struct {
  si_doubles g[SI_TILE][TILE_VECTORS];         /* G, of which the upper triangle is used */
  _Alignas(64) double lower[SI_TILE][SI_TILE]; /* L', above the diagonal */
  _Alignas(64) double root_inverse[SI_TILE];   /* D^-1/2 */
} factors;

/* Takes frame k out of the later frames' errors and out of G. Returns 1 / pivot. */
SI_INLINE double eliminate_frame(factors *group, int k, double cost, double *errors,
                                 si_doubles first[TILE_VECTORS], unsigned targets) {
  const double inverse = 1 / (group->g[k][k / LANES][k % LANES] + cost);
  SI_UNROLL for (ptrdiff_t v = k / LANES; v < TILE_VECTORS; v++) {
    const si_doubles row = keep(group->g[k][v], ~first_lanes(k + 1 - v * LANES));
    first[v] -= row * errors[k] * inverse;
    for (size_t o = 1; o < targets; o++) {
      double *e = errors + o * SI_JOURNAL_STRIDE;
      store(e + v * LANES, load(e + v * LANES) - row * e[k] * inverse);
    }
    SI_UNROLL for (int i = k + 1; i < (v + 1) * LANES; i++) {
      group->g[i][v] -= row * group->g[k][i / LANES][i % LANES] * inverse;
    }
    store(group->lower[k] + v * LANES, row * inverse);
  }
  return inverse;
}

/* Factors G and turns the journal's next errors, which hold E, into the a priori errors. The first
 * target's errors stay in registers. Returns the number of leading tame frames.
 * Unless that is all of them, and this is no rehearsal, only the errors change. */
SI_INLINE unsigned factor_group(factors *group, si_recursion *recursion, const si_weights *weights,
                                unsigned targets) {
  const si_journal journal = *recursion->journal;
  double *errors = journal.errors + journal.count;
  const double lambda = recursion->lambda;
  double decay = recursion->decay;
  double inverse[SI_TILE] = {0};
  unsigned wild = 1 << SI_TILE;
  si_doubles first[TILE_VECTORS];
  SI_UNROLL for (ptrdiff_t v = 0; v < TILE_VECTORS; v++) {
    first[v] = load(errors + v * LANES);
  }
  SI_UNROLL for (int k = 0; k < SI_TILE; k++) {
    decay *= lambda;
    errors[k] = first[k / LANES][k % LANES];
    const double cost =
        si_frame_cost(weights, journal.count + k, decay, errors + k, SI_JOURNAL_STRIDE, targets);
    const double spread = group->g[k][k / LANES][k % LANES];
    inverse[k] = eliminate_frame(group, k, cost, errors, first, targets);
    wild |= (unsigned)!si_spread_is_tame(spread, cost) << k;
    journal.decay[journal.count + k] = decay;
    journal.cost[journal.count + k] = cost;
    journal.spread[journal.count + k] = spread;
  }
  if (wild != 1 << SI_TILE || recursion->rehearsal)
    return (unsigned)__builtin_ctz(wild);
  SI_UNROLL for (int k = 0; k < SI_TILE; k++) {
    group->root_inverse[k] = sqrt(inverse[k]);
  }
  recursion->decay = decay;
  recursion->journal->count += SI_TILE;
  return SI_TILE;
}

/* Turns one vector of rows of U into the same rows of V. */
SI_INLINE void solve_group(const factors *group, si_doubles u[SI_TILE]) {
  SI_UNROLL for (int k = 0; k < SI_TILE; k++) {
    SI_UNROLL for (int i = k + 1; i < SI_TILE; i++) {
      u[i] -= group->lower[k][i] * u[k];
    }
    u[k] *= group->root_inverse[k];
  }
}

/* One target's change of coefficients for those rows. */
SI_INLINE si_doubles group_step(const factors *group, const double *errors,
                                const si_doubles v[SI_TILE]) {
  si_doubles halves[2] = {0};
  SI_UNROLL for (int k = 0; k < SI_TILE; k++) {
    halves[k % 2] += errors[k] * group->root_inverse[k] * v[k];
  }
  return halves[0] + halves[1];
}
