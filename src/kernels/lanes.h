/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Small operations on vectors of doubles, and the register tile that every product is built from.
 */
#pragma once

#include "kernels/kernels.h"
#include "kernels/simd.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

enum {
  LANES = SI_DOUBLE_LANES,
  LANE_BITS = LANES == 8 ? 3 : LANES / 2,
  TILE_VECTORS = SI_TILE / LANES,
  /* A register tile holds TIMES x ROWS sums: three quarters of the registers. */
  ROWS = 3,
  TIMES = SI_REGISTERS / 4,
};

/* Terms up to which the small kernel is faster. */
#define SMALL_TERMS (SI_DOUBLE_LANES == 8 ? 16 : SI_DOUBLE_LANES == 4 ? 12 : 8)

typedef int64_t lane_mask __attribute__((vector_size(SI_VECTOR_BYTES)));

/* Orders for SHUFFLE(). EVENS_n and ODDS_n take every other run of n lanes from each of two vectors
 * in turn. EVERY_OTHER is for two vectors that overlap by one value. */
#if SI_DOUBLE_LANES == 8
#define EVENS_1 0, 8, 2, 10, 4, 12, 6, 14
#define ODDS_1 1, 9, 3, 11, 5, 13, 7, 15
#define EVENS_2 0, 1, 8, 9, 4, 5, 12, 13
#define ODDS_2 2, 3, 10, 11, 6, 7, 14, 15
#define EVENS_4 0, 1, 2, 3, 8, 9, 10, 11
#define ODDS_4 4, 5, 6, 7, 12, 13, 14, 15
#define EVERY_OTHER 0, 2, 4, 6, 9, 11, 13, 15
#define BACKWARDS 7, 6, 5, 4, 3, 2, 1, 0
#define PARTNERS 1, 0, 3, 2, 5, 4, 7, 6
#elif SI_DOUBLE_LANES == 4
#define EVENS_1 0, 4, 2, 6
#define ODDS_1 1, 5, 3, 7
#define EVENS_2 0, 1, 4, 5
#define ODDS_2 2, 3, 6, 7
#define EVERY_OTHER 0, 2, 5, 7
#define BACKWARDS 3, 2, 1, 0
#define PARTNERS 1, 0, 3, 2
#else
#define EVENS_1 0, 2
#define ODDS_1 1, 3
#define EVERY_OTHER 0, 3
#define BACKWARDS 1, 0
#define PARTNERS 1, 0
#endif

#ifdef __clang__
#define SHUFFLE(a, b, lanes) __builtin_shufflevector(a, b, lanes)
#else
#define SHUFFLE(a, b, lanes) __builtin_shuffle(a, b, (lane_mask){lanes})
#endif

SI_INLINE si_doubles load(const double *from) {
  return *(const si_doubles *)from;
}

SI_INLINE void store(double *to, si_doubles v) {
  *(si_doubles *)to = v;
}

/* The loads of these two stop at the last value that is wanted. */
SI_INLINE si_doubles every_other(const double *from) {
  return SHUFFLE(load(from), load(from + LANES - 1), EVERY_OTHER);
}

SI_INLINE si_doubles every_fourth(const double *from) {
  return SHUFFLE(every_other(from), every_other(from + 2 * (ptrdiff_t)(LANES - 1)), EVERY_OTHER);
}

SI_INLINE si_doubles keep(si_doubles v, lane_mask where) {
  return (si_doubles)((lane_mask)v & where);
}

SI_INLINE si_doubles spread_lane(si_doubles v, int lane) {
#ifdef __clang__
  return v[lane] - (si_doubles){0};
#else
  return __builtin_shuffle(v, (lane_mask){0} + lane);
#endif
}

SI_INLINE lane_mask first_lanes(ptrdiff_t count) {
  return (lane_mask){BACKWARDS} > LANES - 1 - count;
}

/* J v (shape.h) */
SI_INLINE si_doubles turn(si_doubles v) {
  const lane_mask even_signs = -((lane_mask){PARTNERS} & 1) & INT64_MIN;
  return (si_doubles)((lane_mask)SHUFFLE(v, v, PARTNERS) ^ even_signs);
}

SI_INLINE si_doubles load_turned(bool turned, const double *from) {
  return turned ? turn(load(from)) : load(from);
}

/* Adds the sums of steps times gains, one for each of a signal's parts, to its rows of H. */
SI_INLINE void move_rows(int parts, double *h, size_t padded, const si_doubles moves[2]) {
  si_doubles moved = load(h) + moves[0];
  if (parts == 2)
    moved -= turn(moves[1]);
  store(h, moved);
  if (parts == 2)
    store(h + padded, turn(moved));
}

/* Turns a pair of columns of M into those of M + J M J'. From M = A / 2 - V V', that is a complex
 * downdate at the cost of a real one. It also drops any rounding that does not commute with J,
 * which no frame would correct, and forgetting would amplify. */
SI_INLINE void add_twin(si_doubles *even, si_doubles *odd) {
  *even -= turn(*odd);
  *odd = turn(*even);
}

/* Gives *a the even runs of this many lanes from both vectors, and *b the odd ones. */
SI_INLINE void exchange(si_doubles *a, si_doubles *b, int run) {
  const si_doubles first = *a;
  const si_doubles second = *b;
#define EXCHANGE(n) (*a = SHUFFLE(first, second, EVENS_##n), *b = SHUFFLE(first, second, ODDS_##n))
  if (run == 1)
    EXCHANGE(1);
#if SI_DOUBLE_LANES > 2
  if (run == 2)
    EXCHANGE(2);
#endif
#if SI_DOUBLE_LANES > 4
  if (run == 4)
    EXCHANGE(4);
#endif
}

SI_INLINE double sum_lanes(si_doubles v) {
  SI_UNROLL for (int round = LANE_BITS - 1; round >= 0; round--) {
    si_doubles other = v;
    exchange(&v, &other, 1 << round);
    v += other;
  }
  return v[0];
}

/* Compilers do not find the single instructions for these two. */
SI_INLINE si_doubles greater(si_doubles a, si_doubles b) {
#if SI_DOUBLE_LANES == 8
  return _mm512_max_pd(a, b);
#elif SI_DOUBLE_LANES == 4
  return _mm256_max_pd(a, b);
#else
  const lane_mask first = a > b;
  return SI_WHERE(first, a, b);
#endif
}

SI_INLINE bool any_lane(lane_mask mask) {
#if SI_DOUBLE_LANES == 8
  return _mm512_movepi64_mask((__m512i)mask);
#elif SI_DOUBLE_LANES == 4
  return _mm256_movemask_pd((__m256d)mask);
#else
  return mask[0] | mask[1];
#endif
}

SI_INLINE double greatest_lane(si_doubles v) {
  SI_UNROLL for (int round = LANE_BITS - 1; round >= 0; round--) {
    si_doubles other = v;
    exchange(&v, &other, 1 << round);
    v = greater(v, other);
  }
  return v[0];
}

/* Lane i of the result is the sum of v[i]. Destroys v. */
SI_INLINE si_doubles sum_each(si_doubles v[LANES]) {
  SI_UNROLL for (int round = 0; round < LANE_BITS; round++) {
    const int run = 1 << round;
    const int pairs = LANES / 2 / run;
    SI_UNROLL for (int pair = 0; pair < pairs; pair++) {
      const int i = 2 * run * pair;
      exchange(&v[i], &v[i + run], run);
      v[i] += v[i + run];
    }
  }
  return v[0];
}

SI_INLINE void transpose(si_doubles v[LANES]) {
  SI_UNROLL for (int round = 0; round < LANE_BITS; round++) {
    const int run = 1 << round;
    SI_UNROLL for (int i = 0; i < LANES; i++) {
      if (!(i & run))
        exchange(&v[i], &v[i + run], run);
    }
  }
}

SI_INLINE void transpose_tile(const double *from, double *to) {
  SI_UNROLL for (size_t i = 0; i < SI_TILE; i += LANES) {
    SI_UNROLL for (size_t j = 0; j < SI_TILE; j += LANES) {
      si_doubles square[LANES];
      SI_UNROLL for (size_t k = 0; k < LANES; k++) {
        square[k] = load(from + (j + k) * SI_TILE + i);
      }
      transpose(square);
      SI_UNROLL for (size_t k = 0; k < LANES; k++) {
        store(to + (i + k) * SI_TILE + j, square[k]);
      }
    }
  }
}

/* The register tile. Its sizes are constants wherever it is used. */
typedef struct {
  si_doubles sum[SI_TILE][ROWS];
} sums;

SI_INLINE void sums_clear(sums *s, int times, int rows) {
  SI_UNROLL for (int t = 0; t < times; t++) {
    SI_UNROLL for (int r = 0; r < rows; r++) {
      s->sum[t][r] = (si_doubles){0};
    }
  }
}

/* sum[t][r] is kept at rows[r] + t * stride. */
SI_INLINE void sums_load(sums *s, int times, int rows, double *const at[ROWS], ptrdiff_t stride) {
  SI_UNROLL for (int t = 0; t < times; t++) {
    SI_UNROLL for (int r = 0; r < rows; r++) {
      s->sum[t][r] = load(at[r] + t * stride);
    }
  }
}

SI_INLINE void sums_store(const sums *s, int times, int rows, double *const at[ROWS],
                          ptrdiff_t stride) {
  SI_UNROLL for (int t = 0; t < times; t++) {
    SI_UNROLL for (int r = 0; r < rows; r++) {
      store(at[r] + t * stride, s->sum[t][r]);
    }
  }
}

/* sum[t][r] += scalars[t * stride] vectors[r] */
SI_INLINE void sums_add(sums *s, int times, int rows, const si_doubles vectors[ROWS],
                        const double *scalars, ptrdiff_t stride) {
  SI_UNROLL for (int t = 0; t < times; t++) {
    SI_UNROLL for (int r = 0; r < rows; r++) {
      s->sum[t][r] += scalars[t * stride] * vectors[r];
    }
  }
}

/* How many of the vectors that are left the next register tile takes. A tile of one is slow. */
SI_INLINE unsigned rows_to_take(unsigned left) {
  return left == ROWS + 1 ? 2 : si_min(left, ROWS);
}

/* Calls function(rows, ...) with `rows` as a constant. */
#define WITH_ROWS(rows, function, ...)                                                             \
  ((rows) == 3   ? function(3, __VA_ARGS__)                                                        \
   : (rows) == 2 ? function(2, __VA_ARGS__)                                                        \
                 : function(1, __VA_ARGS__))

/* at[r] = where vector r, counted from `row`, lies in a matrix whose tiles are `stride` apart. */
SI_INLINE void locate_rows(double *at[ROWS], int rows, double *matrix, size_t stride, size_t row) {
  SI_UNROLL for (int r = 0; r < rows; r++, row += LANES) {
    at[r] = matrix + row / SI_TILE * stride + row % SI_TILE;
  }
}
