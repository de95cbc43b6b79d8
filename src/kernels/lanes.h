/* Small operations on vectors of doubles, and the register tile that every product is built from.
 */
#pragma once

#include "kernels.h"
#include "simd.h"

enum {
  LANES = SI_DOUBLE_LANES,
  TILE_VECTORS = SI_TILE / LANES,
  /* A register tile holds TIMES x ROWS sums: three quarters of the registers. */
  ROWS = 3,
  TIMES = SI_REGISTERS / 4,
};

typedef int64_t lane_mask __attribute__((vector_size(SI_VECTOR_BYTES)));

#if SI_DOUBLE_LANES == 8
#define LOW_HALVES 0, 8, 1, 9, 2, 10, 3, 11
#define HIGH_HALVES 4, 12, 5, 13, 6, 14, 7, 15
#define BACKWARDS 7, 6, 5, 4, 3, 2, 1, 0
#elif SI_DOUBLE_LANES == 4
#define LOW_HALVES 0, 4, 1, 5
#define HIGH_HALVES 2, 6, 3, 7
#define BACKWARDS 3, 2, 1, 0
#else
#define LOW_HALVES 0, 2
#define HIGH_HALVES 1, 3
#define BACKWARDS 1, 0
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

SI_INLINE si_doubles keep(si_doubles v, lane_mask where) {
  return (si_doubles)((lane_mask)v & where);
}

SI_INLINE lane_mask first_lanes(ptrdiff_t count) {
  return (lane_mask){BACKWARDS} > LANES - 1 - count;
}

SI_INLINE double sum_lanes(si_doubles v) {
  SI_UNROLL for (int width = LANES; width > 1; width /= 2) {
    v = SHUFFLE(v, v, LOW_HALVES) + SHUFFLE(v, v, HIGH_HALVES);
  }
  return v[0];
}

SI_INLINE si_doubles greater(si_doubles a, si_doubles b) {
  const lane_mask first = a > b;
  return (si_doubles)(((lane_mask)a & first) | ((lane_mask)b & ~first));
}

SI_INLINE double greatest_lane(si_doubles v) {
  SI_UNROLL for (int width = LANES; width > 1; width /= 2) {
    v = greater(SHUFFLE(v, v, LOW_HALVES), SHUFFLE(v, v, HIGH_HALVES));
  }
  return v[0];
}

/* Lane i of the result is the sum of v[i]. Destroys v. */
SI_INLINE si_doubles sum_each(si_doubles v[LANES]) {
  SI_UNROLL for (int half = LANES / 2; half > 0; half /= 2) {
    SI_UNROLL for (int i = 0; i < half; i++) {
      v[i] = SHUFFLE(v[i], v[i + half], LOW_HALVES) + SHUFFLE(v[i], v[i + half], HIGH_HALVES);
    }
  }
  return v[0];
}

SI_INLINE void transpose(si_doubles v[LANES]) {
  SI_UNROLL for (int width = LANES; width > 1; width /= 2) {
    si_doubles zipped[LANES];
    SI_UNROLL for (ptrdiff_t i = 0; i < LANES / 2; i++) {
      zipped[2 * i] = SHUFFLE(v[i], v[i + LANES / 2], LOW_HALVES);
      zipped[2 * i + 1] = SHUFFLE(v[i], v[i + LANES / 2], HIGH_HALVES);
    }
    SI_UNROLL for (int i = 0; i < LANES; i++) {
      v[i] = zipped[i];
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
