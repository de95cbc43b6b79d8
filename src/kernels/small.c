/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The block recursion for so few terms that waiting for results sets the pace, not arithmetic.
 *
 * Every size is a constant, U and G stay in registers, and P is updated after each tile of frames.
 */
#include "kernels/functions.h"
#include "kernels/group.h"

enum {
  MOST_VECTORS = SMALL_TERMS / LANES,
  AT_ONCE = SI_REGISTERS / 2 / SI_TILE, /* vectors of U's rows that fit the registers */
};

/* In all of these, `size` is the number of terms rounded up to one of a few constants. */
typedef struct {
  const double *terms[SMALL_TERMS]; /* past the last term: any term, since P and H are 0 there */
  si_doubles u[SI_TILE][MOST_VECTORS];
  double (*stored)[SMALL_TERMS]; /* U again: entries cost less from memory than out of lanes */
  factors *factors;
} small;

/* Makes the compiler read U back from memory, and keeps it from spreading a step's work, and with
 * it the registers that it needs, over the steps around it. */
SI_INLINE void forget_memory(const small *s) {
  __asm__ volatile("" : : "r"(s->stored) : "memory");
}

/* The first vector of a column that A stores. */
SI_INLINE ptrdiff_t top_of(ptrdiff_t column) {
  return column / SI_TILE * TILE_VECTORS;
}

SI_INLINE double *vector_at(int size, double *tiles, ptrdiff_t column, ptrdiff_t v) {
  si_symmetric sized = {.padded = si_round_up(size, SI_TILE)};
  sized.tiles = tiles;
  return si_symmetric_tile(&sized, v / TILE_VECTORS, column / SI_TILE) +
         column % SI_TILE * SI_TILE + v % TILE_VECTORS * LANES;
}

/* AT_ONCE vectors of the rows of U = P X, from `first`. */
SI_INLINE void multiply_rows(int size, small *s, double *tiles, const double *mirror,
                             ptrdiff_t first) {
  SI_UNROLL for (ptrdiff_t i = 0; i < (ptrdiff_t)size * AT_ONCE; i++) {
    const ptrdiff_t j = i / AT_ONCE, v = first + i % AT_ONCE;
    if (j % 2 == 0 && v == first)
      forget_memory(s);
    if (v * LANES >= size)
      continue;
    const si_doubles column = load(v < top_of(j) ? mirror + (j - SI_TILE) * SI_TILE + v * LANES
                                                 : vector_at(size, tiles, j, v));
    SI_UNROLL for (int k = 0; k < SI_TILE; k++) {
      if (j == 0)
        s->u[k][v] = column * s->terms[j][k];
      else
        s->u[k][v] += column * s->terms[j][k];
    }
  }
}

SI_INLINE void multiply_small(int size, small *s, double *tiles) {
  _Alignas(64) double mirror[SI_TILE_AREA];
  if (size > SI_TILE)
    transpose_tile(vector_at(size, tiles, 0, TILE_VECTORS), mirror);
  SI_UNROLL for (ptrdiff_t first = 0; first * LANES < size; first += AT_ONCE) {
    multiply_rows(size, s, tiles, mirror, first);
  }
}

/* G = X'U */
SI_INLINE void project_small(int size, int parts, const small *s, elimination *e) {
  SI_UNROLL for (int k = 0; k < SI_TILE; k++) {
    SI_UNROLL for (ptrdiff_t v = 0; v * LANES < size; v++) {
      store(s->stored[k] + v * LANES, s->u[k][v]);
    }
  }
  forget_memory(s);
  SI_UNROLL for (int k = 0; k < SI_TILE; k++) {
    SI_UNROLL for (ptrdiff_t v = k / LANES; v < TILE_VECTORS; v++) {
      SI_UNROLL for (int i = 0; i < parts * size; i++) {
        const int part = i % parts, j = i / parts;
        const si_doubles term =
            (part ? si_turn_sign(j) : 1) * s->stored[k][j ^ part] * load(s->terms[j] + v * LANES);
        if (j == 0)
          e->g[part][k][v] = term;
        else
          e->g[part][k][v] += term;
      }
    }
  }
}

/* One vector of y - h'X, in two sums that halve the wait. NULL is a y of 0. */
SI_INLINE si_doubles errors_small(int size, const small *s, const double *h, const double *y,
                                  ptrdiff_t frame) {
  si_doubles halves[2] = {y ? load(y + frame) : (si_doubles){0}};
  SI_UNROLL for (int j = 0; j < size; j++) {
    halves[j % 2] -= h[j] * load(s->terms[j] + frame);
  }
  return halves[0] + halves[1];
}

/* Takes frame k out of U's later columns, and turns its own into V's. */
SI_INLINE void solve_small(int size, small *s, elimination *e, int k) {
  factor_frame(s->factors, e, k);
  const double inverse = s->factors->inverse[k];

  SI_UNROLL for (ptrdiff_t v = 0; v * LANES < size; v++) {
    const si_doubles gain = s->u[k][v] * inverse;
    SI_UNROLL for (int i = k + 1; i < SI_TILE; i++) {
      s->u[i][v] -= gain * s->factors->g[0][k][i];
      if (e->parts == 2)
        s->u[i][v] -= turn(gain) * s->factors->g[1][k][i];
    }
    s->u[k][v] *= s->factors->root_inverse[k];
    store(s->stored[k] + v * LANES, s->u[k][v]);
  }
  forget_memory(s);
}

/* The same rows of P -= V V'. */
SI_INLINE void downdate_rows(int size, int parts, const small *s, double *tiles, ptrdiff_t first) {
  forget_memory(s);
  SI_UNROLL for (ptrdiff_t i = 0; i < (ptrdiff_t)size / parts * AT_ONCE; i++) {
    const ptrdiff_t j = i / AT_ONCE * parts, v = first + i % AT_ONCE;
    if (v < top_of(j) || v * LANES >= size)
      continue;
    si_doubles sum[2];
    SI_UNROLL for (int part = 0; part < parts; part++) {
      sum[part] = load(vector_at(size, tiles, j + part, v)) / (double)parts;
      SI_UNROLL for (int k = 0; k < SI_TILE; k++) {
        sum[part] -= s->u[k][v] * s->stored[k][j + part];
      }
    }
    if (parts == 2)
      add_twin(&sum[0], &sum[1]);
    SI_UNROLL for (int part = 0; part < parts; part++) {
      store(vector_at(size, tiles, j + part, v), sum[part]);
    }
  }
}

SI_INLINE void step_small(int size, int parts, const small *s, double *h, const double *steps,
                          ptrdiff_t stride) {
  SI_UNROLL for (ptrdiff_t v = 0; v * LANES < size; v++) {
    si_doubles columns[SI_TILE];
    SI_UNROLL for (int k = 0; k < SI_TILE; k++) {
      columns[k] = s->u[k][v];
    }
    move_by_tile(parts, h + v * LANES, si_round_up(size, SI_TILE), columns,
                 s->factors->root_inverse, steps, stride);
  }
}

SI_INLINE unsigned learn_tile(int size, si_recursion *recursion, const double *frames,
                              si_weights weights, unsigned targets, int parts) {
  const si_shape *shape = recursion->shape;
  const size_t padded = si_round_up(size, SI_TILE);
  double *tiles = recursion->p->tiles;
  double *h = recursion->coefficients;
  double *psi = recursion->sensitivity;
  double *errors = recursion->innovations->errors + recursion->innovations->count;
  _Alignas(64) double stored[SI_TILE][SMALL_TERMS];
  small s;
  factors f;
  s.stored = stored;
  s.factors = &f;
  elimination e;
  prepare_elimination(&e, recursion, weights, targets, parts);
  SI_UNROLL for (unsigned j = 0; j < (unsigned)size; j++) {
    s.terms[j] = frames + shape->term_at[si_min(j, shape->terms - 1)];
  }
  multiply_small(size, &s, tiles);
  project_small(size, parts, &s, &e);
  SI_UNROLL for (ptrdiff_t k = 0; k < SI_TILE; k += LANES) {
    e.first[k / LANES] = errors_small(size, &s, h, frames + shape->target_at[0], k);
    for (size_t o = 1; o < targets; o++)
      store(errors + o * SI_ERROR_STRIDE + k,
            errors_small(size, &s, h + o * padded, frames + shape->target_at[o], k));
    for (size_t o = 0; psi && o < targets; o++)
      store(e.innovations.slopes + o * SI_ERROR_STRIDE + k,
            -errors_small(size, &s, psi + o * padded, NULL, k));
  }
  begin_elimination(&e);
  FOR_EACH_FRAME(solve_small, size, &s, &e);
  unsigned safe;
  if (!end_elimination(&e, recursion, &safe))
    return safe;
  SI_UNROLL for (ptrdiff_t first = 0; first * LANES < size; first += AT_ONCE) {
    downdate_rows(size, parts, &s, tiles, first);
  }
  for (size_t o = 0; o < targets; o += parts)
    step_small(size, parts, &s, h + o * padded, errors + o * SI_ERROR_STRIDE, SI_ERROR_STRIDE);
  for (size_t o = 0; psi && o < targets; o += parts) {
    _Alignas(64) double steps[2 * SI_TILE];
    solve_sensitivity(parts, &f, recursion->innovations, o, steps);
    step_small(size, parts, &s, psi + o * padded, steps, SI_TILE);
  }
  return safe;
}

#define DEFINE_SIZE(name, size)                                                                    \
  SI_APART unsigned name(si_recursion *recursion, const double *frames) {                          \
    return WITH_WEIGHTS(recursion, learn_tile, size, recursion, frames);                           \
  }

DEFINE_SIZE(learn_2, 2)
DEFINE_SIZE(learn_4, 4)
DEFINE_SIZE(learn_8, 8)
#if SMALL_TERMS > 8
DEFINE_SIZE(learn_12, 12)
#endif
#if SMALL_TERMS > 12
DEFINE_SIZE(learn_16, 16)
#endif

unsigned SI_KERNEL(si_learn_small)(si_recursion *recursion, const double *frames) {
  const unsigned terms = recursion->shape->terms;
#if SMALL_TERMS > 12
  if (terms > 12)
    return learn_16(recursion, frames);
#endif
#if SMALL_TERMS > 8
  if (terms > 8)
    return learn_12(recursion, frames);
#endif
  if (terms > 4)
    return learn_8(recursion, frames);
  return terms > 2 ? learn_4(recursion, frames) : learn_2(recursion, frames);
}
