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
 * H for each target, whose errors follow from L afterwards.
 *
 * If the regression is complex (shape.h), G has the imaginary part (J U)'X, and so has L. `parts`
 * is then 2, and is a constant wherever it is used. */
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
  si_doubles g[2][SI_TILE][TILE_VECTORS]; /* G's parts, of which the upper triangle is used */
  si_doubles first[TILE_VECTORS]; /* the first target's row of E; others are in the innovations */
  double leverage, error;
  double largest; /* measurement variance */
  double lambda, decay;
  si_weights weights;
  unsigned targets;
  int parts;
  size_t at;                  /* the tile's place in the innovations */
  si_innovations innovations; /* from there on */
} elimination;

/* `g` and `first` are filled in already. */
SI_INLINE void begin_elimination(elimination *e, const si_recursion *recursion, si_weights weights,
                                 unsigned targets, int parts) {
  e->leverage = e->g[0][0][0][0];
  e->error = e->first[0][0];
  e->largest = 0;
  e->lambda = recursion->lambda;
  e->decay = recursion->decay;
  e->weights = weights;
  e->targets = targets;
  e->parts = parts;
  e->innovations = *recursion->innovations;
  e->at = e->innovations.count;
  e->innovations.errors += e->at;
  e->innovations.decay += e->at;
  e->innovations.variance += e->at;
  e->innovations.leverage += e->at;
}

/* A part of G[k][i] in every lane. Over frame k's pivot, it is what frame i must lose of frame k.
 */
SI_INLINE si_doubles link_of(const elimination *e, int part, int k, int i) {
  return spread_lane(e->g[part][k][i / LANES], i % LANES);
}

/* Takes frame k out of vector v of the later rows of G. */
SI_INLINE void eliminate_from_rows(elimination *e, int k, ptrdiff_t v, double inverse) {
  SI_UNROLL for (int i = k + 1; i < (v + 1) * LANES; i++) {
    const si_doubles real = link_of(e, 0, k, i) * inverse;
    e->g[0][i][v] -= e->g[0][k][v] * real;
    if (e->parts == 2) {
      const si_doubles imaginary = link_of(e, 1, k, i) * inverse;
      e->g[0][i][v] -= e->g[1][k][v] * imaginary;
      e->g[1][i][v] = e->g[1][i][v] - e->g[1][k][v] * real + e->g[0][k][v] * imaginary;
    }
  }
}

/* The same for the errors of the targets after the first. */
SI_INLINE void eliminate_from_errors(const elimination *e, int k, ptrdiff_t v, double inverse) {
  const lane_mask later = ~first_lanes(k + 1 - v * LANES);
  for (size_t o = 1; o < e->targets; o++) {
    double *errors = e->innovations.errors + o * SI_ERROR_STRIDE;
    si_doubles left = load(errors + v * LANES) - keep(e->g[0][k][v] * inverse, later) * errors[k];
    if (e->parts == 2)
      left -= keep(e->g[1][k][v] * inverse, later) *
              (si_turn_sign(o) * e->innovations.errors[(o ^ 1) * SI_ERROR_STRIDE + k]);
    store(errors + v * LANES, left);
  }
}

/* Each product is formed before the pivot's inverse is needed, since all wait for that. */
SI_INLINE void eliminate_from_later(elimination *e, int k, double inverse) {
  const bool is_complex = e->parts == 2;
  const double link = LANE(e->g[0][k], k + 1), error = e->error;
  const double link_q = is_complex ? LANE(e->g[1][k], k + 1) : 0;
  const double error_q = is_complex ? e->innovations.errors[SI_ERROR_STRIDE + k] : 0;
  e->error = LANE(e->first, k + 1) -
             (is_complex ? link * error - link_q * error_q : link * error) * inverse;
  e->leverage = LANE(e->g[0][k + 1], k + 1) -
                (is_complex ? link * link + link_q * link_q : link * link) * inverse;
  SI_UNROLL for (ptrdiff_t v = (k + 1) / LANES; v < TILE_VECTORS; v++) {
    si_doubles share = e->g[0][k][v] * error;
    if (is_complex)
      share -= e->g[1][k][v] * error_q;
    e->first[v] -= share * inverse;
    eliminate_from_rows(e, k, v, inverse);
    eliminate_from_errors(e, k, v, inverse);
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
  _Alignas(64) double g[2][SI_TILE][SI_TILE]; /* the parts of G; then of L' */
  _Alignas(64) double inverse[SI_TILE];       /* D^-1 */
  _Alignas(64) double root_inverse[SI_TILE];
} factors;

/* Eliminates frame k, and keeps its part of the factors. */
SI_INLINE void factor_frame(factors *f, elimination *e, int k) {
  const double inverse = eliminate(e, k);
  f->inverse[k] = inverse;
  f->root_inverse[k] = sqrt(inverse);

  SI_UNROLL for (ptrdiff_t v = (k + 1) / LANES; v < TILE_VECTORS; v++) {
    SI_UNROLL for (int part = 0; part < e->parts; part++) {
      store(f->g[part][k] + v * LANES, e->g[part][k][v] * inverse);
    }
  }
}

/* steps = L^-1 steps */
SI_INLINE void substitute(int parts, const factors *f, si_doubles step[2][TILE_VECTORS]) {
  SI_UNROLL for (int k = 0; k + 1 < SI_TILE; k++) {
    const si_doubles own[2] = {spread_lane(step[0][k / LANES], k % LANES),
                               spread_lane(step[parts - 1][k / LANES], k % LANES)};
    SI_UNROLL for (ptrdiff_t v = (k + 1) / LANES; v < TILE_VECTORS; v++) {
      const lane_mask later = ~first_lanes(k + 1 - v * LANES);
      SI_UNROLL for (int part = 0; part < parts; part++) {
        step[part][v] -= keep(load(f->g[0][k] + v * LANES), later) * own[part];
        if (parts == 2)
          step[part][v] -=
              keep(load(f->g[1][k] + v * LANES), later) * si_turn_sign(part) * own[!part];
      }
    }
  }
}

/* psi += gain (the error that the update leaves - x'psi) / pivot. For the tile that was learnt
 * last, and the parts of one signal from `target`, this turns slopes[SI_TILE] from X'psi at its
 * start into those of each frame, and writes the terms in brackets to steps[part][SI_TILE]. */
SI_INLINE void solve_sensitivity(int parts, const factors *f, const si_innovations *innovations,
                                 size_t target, double *steps) {
  const size_t at = innovations->count - SI_TILE;
  const double *errors = innovations->errors + target * SI_ERROR_STRIDE + at;
  double *slopes = innovations->slopes + target * SI_ERROR_STRIDE + at;
  si_doubles left[2][TILE_VECTORS], step[2][TILE_VECTORS], corrected = {0};
  SI_UNROLL for (ptrdiff_t v = 0; v < TILE_VECTORS; v++) {
    const si_doubles share =
        load(innovations->variance + at + v * LANES) * load(f->inverse + v * LANES);
    SI_UNROLL for (ptrdiff_t part = 0; part < parts; part++) {
      left[part][v] = share * load(errors + part * SI_ERROR_STRIDE + v * LANES);
      step[part][v] = left[part][v] - load(slopes + part * SI_ERROR_STRIDE + v * LANES);
    }
    corrected += 1 - share;
  }
  if (sum_lanes(corrected) > WEAK_COUPLING)
    substitute(parts, f, step);
  SI_UNROLL for (ptrdiff_t i = 0; i < (ptrdiff_t)parts * TILE_VECTORS; i++) {
    const ptrdiff_t part = i / TILE_VECTORS, v = i % TILE_VECTORS;
    store(steps + part * SI_TILE + v * LANES, step[part][v]);
    store(slopes + part * SI_ERROR_STRIDE + v * LANES, left[part][v] - step[part][v]);
  }
}

/* Moves a vector of one signal's rows of H by columns[k] times scales[k] times steps[part][k]. */
SI_INLINE void move_by_tile(int parts, double *h, size_t padded, const si_doubles columns[SI_TILE],
                            const double *scales, const double *steps, ptrdiff_t stride) {
  si_doubles moves[2][2] = {0}; /* two halves of each, which halve the wait */
  SI_UNROLL for (ptrdiff_t i = 0; i < (ptrdiff_t)parts * SI_TILE; i++) {
    const ptrdiff_t part = i / SI_TILE, k = i % SI_TILE;
    const si_doubles move = steps[part * stride + k] * scales[k] * columns[k];
    if (k < 2)
      moves[part][k] = move;
    else
      moves[part][k % 2] += move;
  }
  move_rows(parts, h, padded, (si_doubles[]){moves[0][0] + moves[0][1], moves[1][0] + moves[1][1]});
}

SI_INLINE bool has_usual_weights(const si_recursion *recursion) {
  return recursion->shape->targets == 1 && !recursion->weights.variances &&
         recursion->weights.eta == 0;
}

/* Calls function(..., weights, targets, parts). For one target with the default weight or none, all
 * that those leave out is known to the compiler. */
#define WITH_WEIGHTS(recursion, function, ...)                                                     \
  ((recursion)->shape->is_complex                                                                  \
       ? function(__VA_ARGS__, (recursion)->weights, (recursion)->shape->targets, 2)               \
   : !has_usual_weights(recursion)                                                                 \
       ? function(__VA_ARGS__, (recursion)->weights, (recursion)->shape->targets, 1)               \
   : (recursion)->weights.gains                                                                    \
       ? function(__VA_ARGS__,                                                                     \
                  (si_weights){.base = (recursion)->weights.base,                                  \
                               .gains = &(double){*(recursion)->weights.gains}},                   \
                  1, 1)                                                                            \
       : function(__VA_ARGS__, (si_weights){.base = 1}, 1, 1))
