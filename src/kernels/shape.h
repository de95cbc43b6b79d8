/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The regression that an estimator solves, and the two forms in which frames reach it.
 *
 * A row is one frame's regressor, zero-padded to shape.padded. A block is up to SI_BLOCK
 * consecutive frames, read in place from the delay lines.
 *
 * A complex regression is a real one with terms and targets in pairs (I, Q), in which each frame
 * (x, y) also stands for (J x, J y). J turns every pair by a quarter, (a, b) to (-b, a), as a
 * product with the imaginary unit does. Then P commutes with J, the Q row of H is J times the I
 * row, and the twin frame has the gain J k, the errors J e and the same leverage. So the recursion
 * only has to add the twin's share wherever it adds a frame's. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>

enum {
  SI_TILE = 8,   /* doubles in a cache line, and in the widest vector */
  SI_BLOCK = 32, /* frames that share one pass over P */
};

/* Terms that are successive lags of one signal, newest first. A complex lag takes two. */
typedef struct {
  unsigned first;
  unsigned count;
} si_run;

typedef struct {
  unsigned terms;   /* n */
  unsigned padded;  /* n, rounded up to whole tiles */
  unsigned targets; /* m */
  bool constant;    /* the last term is always 1 */
  bool is_complex;
  const si_run *runs; /* every term is in exactly one */
  unsigned run_count;
  unsigned longest_run;       /* in lags; unlike the arrays, known while an arena only counts */
  const ptrdiff_t *term_at;   /* [n]: where a term's values start, from a block's base */
  const ptrdiff_t *target_at; /* [m] */
  /* What has been subtracted from each term and target, so that offsets cost no precision. All zero
   * without a constant term. Fixed before anything is learnt. */
  const double *term_origin;   /* [padded] */
  const double *target_origin; /* [m] */
} si_shape;

/* Term j of frame k is base[term_at[j] + k]. SI_BLOCK values after the last frame may be read, and
 * SI_TILE before the oldest lag; they are finite and mean nothing. */
typedef struct {
  const double *base;
  unsigned count;
} si_block;

/* The terms or targets that make one signal's value. */
static inline unsigned si_parts(const si_shape *shape) {
  return shape->is_complex ? 2 : 1;
}

/* The fewest frames that can determine the model. */
static inline unsigned si_unknowns(const si_shape *shape) {
  return shape->terms >> shape->is_complex;
}

static inline unsigned si_lags(const si_shape *shape, si_run run) {
  return run.count >> shape->is_complex;
}

/* (J v)[index] is this times v[index ^ 1]. */
static inline double si_turn_sign(size_t index) {
  return index % 2 ? 1 : -1;
}

static inline unsigned si_round_up(unsigned count, unsigned multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

static inline unsigned si_min(unsigned a, unsigned b) {
  return a < b ? a : b;
}

static inline unsigned si_max(unsigned a, unsigned b) {
  return a > b ? a : b;
}

/* Unlike fmin() and fmax(), these are one instruction. A NaN in `a` gives `b`. */
static inline double si_lesser(double a, double b) {
  return a < b ? a : b;
}

static inline double si_greater(double a, double b) {
  return a > b ? a : b;
}

static inline double si_finite_or_zero(double value) {
  return isfinite(value) ? value : 0;
}

/* The user's constant term minus the estimator's, for one target's coefficients. */
static inline double si_constant_offset(const si_shape *shape, const double *coefficients,
                                        size_t target) {
  double offset = shape->target_origin[target];
  for (size_t j = 0; j + 1 < shape->terms; j++)
    offset -= coefficients[j] * shape->term_origin[j];
  return offset;
}

/* Writes one target's h[padded] to coefficients[n], in the user's coordinates. */
static inline void si_export_coefficients(const si_shape *shape, const double *h, size_t target,
                                          double *coefficients) {
  const size_t n = shape->terms;
  for (size_t j = 0; j < n; j++)
    coefficients[j] = si_finite_or_zero(h[j]);
  if (shape->constant)
    coefficients[n - 1] = si_finite_or_zero(h[n - 1] + si_constant_offset(shape, h, target));
}

static inline si_block si_block_part(si_block block, unsigned first, unsigned count) {
  return (si_block){block.base + first, count};
}
