/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The serial heart of the block recursion, for a tile of frames.
 *
 * With U = P X, G = X'U and E = Y - H X, frame k's a priori error is E[k] and its x'Px is G[k][k]
 * once the earlier frames have been eliminated from both. That is an LDL' factorisation of G plus a
 * diagonal of measurement variances which is chosen on the way, so weights may depend on the
 * errors. Then
 *
 *   V = U L^-T D^-1/2      H += E D^-1/2 V'      P -= V V'
 *
 * gives exactly what the frames would have given one by one. The sensitivity psi is one more row of
 * H for each target, whose errors follow from L afterwards. */
#pragma once

#include "kernels/lanes.h"

#define LANE(vectors, i) ((vectors)[(i) / LANES][(i) % LANES])

/* step(..., k) for each frame of a tile. GCC does not unroll a loop round loops that depend on it.
 */
#define FOR_EACH_FRAME(step, ...)                                                                  \
  (step(__VA_ARGS__, 0), step(__VA_ARGS__, 1), step(__VA_ARGS__, 2), step(__VA_ARGS__, 3),         \
   step(__VA_ARGS__, 4), step(__VA_ARGS__, 5), step(__VA_ARGS__, 6), step(__VA_ARGS__, 7))

/* While a tile corrects no more than this of one error in all, its frames hardly affect each
 * other's slopes, and the chain from one to the next is left out. */
#define WEAK_COUPLING 0.25

/* An elimination under way; a local variable, so that it lives in registers. The next frame's
 * leverage and first error are also kept as scalars. That takes the moves between lanes out of the
 * chain from one division to the next, which sets the pace. */
typedef struct {
  si_doubles g[SI_TILE][TILE_VECTORS]; /* G, of which the upper triangle is used */
  si_doubles first[TILE_VECTORS]; /* the first target's row of E; others are in the innovations */
  double leverage, error;
  double largest; /* measurement variance */
  double lambda, decay;
  si_weights weights;
  unsigned targets;
  size_t at;                  /* the tile's place in the innovations */
  si_innovations innovations; /* from there on */
} elimination;

/* `g` and `first` are filled in already. */
SI_INLINE void begin_elimination(elimination *e, const si_recursion *recursion, si_weights weights,
                                 unsigned targets) {
  e->leverage = e->g[0][0][0];
  e->error = e->first[0][0];
  e->largest = 0;
  e->lambda = recursion->lambda;
  e->decay = recursion->decay;
  e->weights = weights;
  e->targets = targets;
  e->innovations = *recursion->innovations;
  e->at = e->innovations.count;
  e->innovations.errors += e->at;
  e->innovations.decay += e->at;
  e->innovations.variance += e->at;
  e->innovations.leverage += e->at;
}

/* G[k][i] in every lane. Over frame k's pivot, it is what frame i must lose of frame k. */
SI_INLINE si_doubles link_of(const elimination *e, int k, int i) {
  return spread_lane(e->g[k][i / LANES], i % LANES);
}

/* Each product is formed before the pivot's inverse is needed, since all wait for that. */
SI_INLINE void eliminate_from_later(elimination *e, int k, double inverse) {
  const double link = LANE(e->g[k], k + 1);
  const double error = e->error;
  e->error = LANE(e->first, k + 1) - link * error * inverse;
  e->leverage = LANE(e->g[k + 1], k + 1) - link * link * inverse;
  SI_UNROLL for (ptrdiff_t v = (k + 1) / LANES; v < TILE_VECTORS; v++) {
    e->first[v] -= e->g[k][v] * error * inverse;
    SI_UNROLL for (int i = k + 1; i < (v + 1) * LANES; i++) {
      e->g[i][v] -= e->g[k][v] * (link_of(e, k, i) * inverse);
    }
    const si_doubles later = keep(e->g[k][v] * inverse, ~first_lanes(k + 1 - v * LANES));
    for (size_t o = 1; o < e->targets; o++) {
      double *errors = e->innovations.errors + o * SI_ERROR_STRIDE;
      store(errors + v * LANES, load(errors + v * LANES) - later * errors[k]);
    }
  }
}

/* Weighs and records frame k, and takes it out of the later ones. Returns 1 / pivot. */
SI_INLINE double eliminate(elimination *e, int k) {
  double *errors = e->innovations.errors + k;
  e->decay *= e->lambda;
  const si_variance_terms terms = si_frame_variance_terms(
      &e->weights, e->at + k, e->decay, e->error, errors, SI_ERROR_STRIDE, e->targets);
  const double inverse =
      1 /
      (terms.fixed + (e->weights.gains ? si_greater(terms.surprise, e->leverage) : e->leverage));
  const double variance = e->weights.gains ? si_variance_of(terms, e->leverage) : terms.fixed;
  *errors = e->error;
  e->largest = si_greater(variance, e->largest);
  e->innovations.decay[k] = e->decay;
  e->innovations.variance[k] = variance;
  e->innovations.leverage[k] = e->leverage;

  if (k + 1 < SI_TILE)
    eliminate_from_later(e, k, inverse);
  return inverse;
}

/* Returns whether the tile is to be learnt, and if so counts it. *safe is its leading block-safe
 * frames.
 */
SI_INLINE bool end_elimination(const elimination *e, si_recursion *recursion, unsigned *safe) {
  const si_innovations *j = &e->innovations;
  for (*safe = 0; *safe < SI_TILE && si_frame_is_block_safe(&e->weights, j->leverage[*safe],
                                                            j->variance[*safe], j->decay[*safe]);)
    ++*safe;
  if (*safe < SI_TILE || recursion->dry_run)
    return false;
  recursion->decay = e->decay;
  recursion->innovations->count += SI_TILE;
  recursion->lost_weight |= e->largest > SI_SURPRISING * e->decay;
  return true;
}

typedef struct {
  _Alignas(64) double g[SI_TILE][SI_TILE]; /* G; then L' */
  _Alignas(64) double inverse[SI_TILE];    /* D^-1 */
  _Alignas(64) double root_inverse[SI_TILE];
} factors;

/* Eliminates frame k, and keeps its part of the factors. */
SI_INLINE void factor_frame(factors *f, elimination *e, int k) {
  const double inverse = eliminate(e, k);
  f->inverse[k] = inverse;
  f->root_inverse[k] = sqrt(inverse);

  SI_UNROLL for (ptrdiff_t v = (k + 1) / LANES; v < TILE_VECTORS; v++) {
    store(f->g[k] + v * LANES, e->g[k][v] * inverse);
  }
}

/* psi += gain (the error that the update leaves - x'psi) / pivot. For the tile that was learnt
 * last, this turns slopes[SI_TILE] from X'psi at its start into those of each frame, and writes the
 * terms in brackets to steps[SI_TILE]. */
SI_INLINE void solve_sensitivity(const factors *f, const si_innovations *innovations, size_t target,
                                 double *steps) {
  const size_t at = innovations->count - SI_TILE;
  double *slopes = innovations->slopes + target * SI_ERROR_STRIDE + at;
  si_doubles left[TILE_VECTORS], step[TILE_VECTORS], corrected = {0};
  SI_UNROLL for (ptrdiff_t v = 0; v < TILE_VECTORS; v++) {
    const si_doubles share =
        load(innovations->variance + at + v * LANES) * load(f->inverse + v * LANES);
    left[v] = share * load(innovations->errors + target * SI_ERROR_STRIDE + at + v * LANES);
    step[v] = left[v] - load(slopes + v * LANES);
    corrected += 1 - share;
  }
  const bool coupled = sum_lanes(corrected) > WEAK_COUPLING;
  SI_UNROLL for (int k = 0; k + 1 < SI_TILE; k++) {
    if (!coupled)
      break;
    const si_doubles own = spread_lane(step[k / LANES], k % LANES);
    SI_UNROLL for (ptrdiff_t v = (k + 1) / LANES; v < TILE_VECTORS; v++) {
      step[v] -= keep(load(f->g[k] + v * LANES), ~first_lanes(k + 1 - v * LANES)) * own;
    }
  }
  SI_UNROLL for (ptrdiff_t v = 0; v < TILE_VECTORS; v++) {
    store(steps + v * LANES, step[v]);
    store(slopes + v * LANES, left[v] - step[v]);
  }
}

SI_INLINE bool has_usual_weights(const si_recursion *recursion) {
  return recursion->shape->targets == 1 && !recursion->weights.variances &&
         recursion->weights.eta == 0;
}

/* Calls function(..., weights, targets). For one target with the default weight or none, all that
 * those leave out is known to the compiler. */
#define WITH_WEIGHTS(recursion, function, ...)                                                     \
  (!has_usual_weights(recursion)                                                                   \
       ? function(__VA_ARGS__, (recursion)->weights, (recursion)->shape->targets)                  \
   : (recursion)->weights.gains                                                                    \
       ? function(__VA_ARGS__,                                                                     \
                  (si_weights){.base = (recursion)->weights.base,                                  \
                               .gains = &(double){*(recursion)->weights.gains}},                   \
                  1)                                                                               \
       : function(__VA_ARGS__, (si_weights){.base = 1}, 1))
