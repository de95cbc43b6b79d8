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

typedef struct {
  _Alignas(64) double g[2][SI_TILE][SI_TILE]; /* the parts of G; then of D L' */
  _Alignas(64) double inverse[SI_TILE];       /* D^-1 */
  _Alignas(64) double root_inverse[SI_TILE];
} factors;

/* An elimination under way; a local variable, so that it lives in registers. The chain from one
 * division to the next sets the pace. So what it needs of the next frame is also kept as scalars,
 * and that frame's division is begun at once, for the variance that it will usually have. */
typedef struct {
  si_doubles g[2][SI_TILE][TILE_VECTORS]; /* G's parts, of which the upper triangle is used */
  si_doubles first[TILE_VECTORS]; /* the first target's row of E; others are in the innovations */
  double leverage, error, inverse;
  double least, most; /* of the leverages; NaN once one is */
  bool weighed;       /* not every variance is the decay times the base */
  si_weights weights;
  unsigned targets;
  int parts;
  si_innovations innovations; /* from the tile's place on */
} elimination;

/* lambda^(first + lane + 1) */
SI_INLINE si_doubles powers_of(double lambda, ptrdiff_t first) {
  const lane_mask exponents = first + (LANES - 1) - (lane_mask){BACKWARDS};
  const si_doubles one = 1 + (si_doubles){0};
  si_doubles powers = lambda * one, square = powers;
  SI_UNROLL for (int bit = 1; bit < SI_TILE; bit *= 2, square *= square) {
    powers *= SI_WHERE((exponents & bit) != 0, square, one);
  }
  return powers;
}

/* Records the decays, and the usual variances. */
SI_INLINE void prepare_elimination(elimination *e, const si_recursion *recursion,
                                   si_weights weights, unsigned targets, int parts) {
  const size_t at = recursion->innovations->count;
  e->weights = weights;
  e->targets = targets;
  e->parts = parts;
  e->innovations = *recursion->innovations;
  e->innovations.errors += at;
  e->innovations.decay += at;
  e->innovations.variance += at;
  e->innovations.leverage += at;
  e->innovations.slopes += e->innovations.slopes ? at : 0;
  SI_UNROLL for (ptrdiff_t k = 0; k < SI_TILE; k += LANES) {
    const si_doubles decay = recursion->decay * powers_of(recursion->lambda, k);
    store(e->innovations.decay + k, decay);
    store(e->innovations.variance + k, decay * weights.base);
    if (weights.variances)
      store(e->innovations.variance + k, decay * load(weights.variances + at + k));
  }
  e->weighed = weights.variances;
}

/* Once `g` and `first` are filled in. */
SI_INLINE void begin_elimination(elimination *e) {
  e->leverage = e->least = e->most = e->g[0][0][0][0];
  e->error = e->first[0][0];
  e->inverse = 1 / (e->innovations.variance[0] + e->leverage);
}

/* Takes frame k out of vector v of the later rows of G. */
SI_INLINE void eliminate_from_rows(const factors *f, elimination *e, int k, ptrdiff_t v,
                                   double inverse) {
  const si_doubles real = e->g[0][k][v] * inverse;
  SI_UNROLL for (int i = k + 1; i < (v + 1) * LANES; i++) {
    e->g[0][i][v] -= real * f->g[0][k][i];
    if (e->parts == 2) {
      const si_doubles imaginary = e->g[1][k][v] * inverse;
      e->g[0][i][v] -= imaginary * f->g[1][k][i];
      e->g[1][i][v] = e->g[1][i][v] - imaginary * f->g[0][k][i] + real * f->g[1][k][i];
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
SI_INLINE void eliminate_from_later(const factors *f, elimination *e, int k, double inverse) {
  const bool is_complex = e->parts == 2;
  const double link = LANE(e->g[0][k], k + 1), error = e->error;
  const double link_q = is_complex ? LANE(e->g[1][k], k + 1) : 0;
  const double error_q = is_complex ? e->innovations.errors[SI_ERROR_STRIDE + k] : 0;
  const double diagonal = LANE(e->g[0][k + 1], k + 1);
  const double coupling = is_complex ? link * link + link_q * link_q : link * link;
  e->inverse = 1 / (diagonal + e->innovations.variance[k + 1] - coupling * inverse);
  e->leverage = diagonal - coupling * inverse;
  e->least = si_lesser(e->least, e->leverage);
  e->most = si_greater(e->most, e->leverage);
  e->error = LANE(e->first, k + 1) -
             (is_complex ? link * error - link_q * error_q : link * error) * inverse;
  SI_UNROLL for (ptrdiff_t v = (k + 1) / LANES; v < TILE_VECTORS; v++) {
    si_doubles share = e->g[0][k][v] * error;
    if (is_complex)
      share -= e->g[1][k][v] * error_q;
    e->first[v] -= share * inverse;
    eliminate_from_rows(f, e, k, v, inverse);
    eliminate_from_errors(e, k, v, inverse);
  }
}

/* Stores row k, and makes the compiler read it back: entries cost less from memory than out of
 * lanes. */
SI_INLINE void keep_row(factors *f, const elimination *e, int k) {
  SI_UNROLL for (ptrdiff_t v = (k + 1) / LANES; v < TILE_VECTORS; v++) {
    store(f->g[0][k] + v * LANES, e->g[0][k][v]);
    if (e->parts == 2)
      store(f->g[1][k] + v * LANES, e->g[1][k][v]);
  }
  __asm__("" : "+m"(f->g));
}

/* Corrects frame k's variance and division, if its errors call for that. A branch, unlike a choice
 * of values, lets the chain run on ahead of them. */
SI_INLINE void weigh(elimination *e, int k) {
  if (e->weights.variances || !(e->weights.gains || e->weights.eta > 0))
    return;
  const si_variance_terms terms =
      si_frame_variance_terms(&e->weights, 0, e->innovations.decay[k], e->error,
                              e->innovations.errors + k, SI_ERROR_STRIDE, e->targets);
  if (__builtin_expect(e->weights.gains && !(terms.surprise > e->leverage), true))
    return;
  e->weighed = true;
  e->innovations.variance[k] = e->weights.gains ? si_variance_of(terms, e->leverage) : terms.fixed;
  e->inverse = 1 / (terms.fixed + (e->weights.gains ? terms.surprise : e->leverage));
}

/* Records frame k, keeps its part of the factors, and takes it out of the later ones. */
SI_INLINE void factor_frame(factors *f, elimination *e, int k) {
  keep_row(f, e, k);
  weigh(e, k);
  const double inverse = f->inverse[k] = e->inverse;
  e->innovations.errors[k] = e->error;
  e->innovations.leverage[k] = e->leverage;
  if (k + 1 < SI_TILE)
    eliminate_from_later(f, e, k, inverse);
  f->root_inverse[k] = sqrt(inverse);
}

/* Whether all frames are sure to be block-safe, and none has a surprising variance. */
SI_INLINE bool is_plain(const elimination *e) {
  return !e->weighed && e->weights.base <= SI_SURPRISING && e->least >= 0 &&
         e->most <= SI_LARGEST_BLOCK_STEP * e->innovations.variance[SI_TILE - 1];
}

/* Returns whether the tile is to be learnt, and if so counts it. *safe is its leading block-safe
 * frames. */
SI_INLINE bool end_elimination(const elimination *e, si_recursion *recursion, unsigned *safe) {
  const si_innovations *tile = &e->innovations;
  bool surprising = false;
  *safe = SI_TILE;
  if (__builtin_expect(!is_plain(e), false)) {
    for (*safe = 0;
         *safe < SI_TILE && si_frame_is_block_safe(&e->weights, tile->leverage[*safe],
                                                   tile->variance[*safe], tile->decay[*safe]);
         ++*safe)
      surprising |= tile->variance[*safe] > SI_SURPRISING * tile->decay[*safe];
  }
  if (*safe < SI_TILE || recursion->dry_run)
    return false;
  recursion->decay = tile->decay[SI_TILE - 1];
  recursion->innovations->count += SI_TILE;
  recursion->lost_weight |= surprising;
  return true;
}

/* steps = L^-1 steps */
SI_INLINE void substitute(int parts, const factors *f, si_doubles step[2][TILE_VECTORS]) {
  SI_UNROLL for (int k = 0; k + 1 < SI_TILE; k++) {
    const si_doubles own[2] = {spread_lane(step[0][k / LANES], k % LANES) * f->inverse[k],
                               spread_lane(step[parts - 1][k / LANES], k % LANES) * f->inverse[k]};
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
