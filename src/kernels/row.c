/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One frame at a time: for the rules that need each frame's result before the next can start. */
#include "kernels/functions.h"
#include "kernels/lanes.h"

enum {
  MOST_AT_ONCE = 2
}; /* vectors whose sums fit in registers during one pass over A */

/* LANES columns of the lower triangle, from `column`. Each entry is read once and serves both its
 * row, as a multiple of the column, and its mirror image, as a dot product. */
SI_INLINE void multiply_columns(int count, const si_symmetric *a, size_t column, const double *x,
                                double *out) {
  const size_t padded = a->padded;
  const size_t top = column / SI_TILE * SI_TILE;
  const double *tile =
      si_symmetric_tile(a, top / SI_TILE, top / SI_TILE) + column % SI_TILE * SI_TILE;
  si_doubles dots[MOST_AT_ONCE][LANES];
  double factors[LANES];
  SI_UNROLL for (size_t j = 0; j < LANES; j++) {
    factors[j] = x[column + j];
    SI_UNROLL for (int v = 0; v < count; v++) {
      dots[v][j] = load(tile + j * SI_TILE) * load(x + v * padded + top);
      SI_UNROLL for (size_t part = LANES; part < SI_TILE; part += LANES) {
        dots[v][j] += load(tile + j * SI_TILE + part) * load(x + v * padded + top + part);
      }
    }
  }
  for (size_t row = top + SI_TILE; row < padded; row += SI_TILE) {
    tile += SI_TILE_AREA;
    SI_UNROLL for (size_t part = 0; part < SI_TILE; part += LANES) {
      si_doubles halves[MOST_AT_ONCE][2] = {0};
      SI_UNROLL for (size_t j = 0; j < LANES; j++) {
        const si_doubles entries = load(tile + j * SI_TILE + part);
        SI_UNROLL for (int v = 0; v < count; v++) {
          dots[v][j] += entries * load(x + v * padded + row + part);
          halves[v][j % 2] += entries * (v ? x[v * padded + column + j] : factors[j]);
        }
      }
      SI_UNROLL for (int v = 0; v < count; v++) {
        double *at = out + v * padded + row + part;
        store(at, load(at) + (halves[v][0] + halves[v][1]));
      }
    }
  }
  SI_UNROLL for (int v = 0; v < count; v++) {
    double *at = out + v * padded + column;
    store(at, load(at) + sum_each(dots[v]));
  }
}

/* A vector of a tile's rows times x, in four sums that shorten the wait. */
SI_INLINE si_doubles multiply_tile(const double *rows, const double *x) {
  si_doubles sum[SI_TILE / 2];
  SI_UNROLL for (size_t j = 0; j < SI_TILE / 2; j++) {
    sum[j] =
        load(rows + 2 * j * SI_TILE) * x[2 * j] + load(rows + (2 * j + 1) * SI_TILE) * x[2 * j + 1];
  }
  return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

/* For one or two tiles, whose sums all stay in registers. A diagonal tile is stored whole, so only
 * the mirror image of the other needs sums across lanes. x'Ax, which it returns, need not wait for
 * those. */
SI_INLINE double multiply_small(size_t tiles, const double *a, const double *x, double *out) {
  const double *below = a + SI_TILE_AREA, *corner = below + SI_TILE_AREA;
  si_doubles form = -(si_doubles){0}; /* adding to -0 costs nothing */
  SI_UNROLL for (size_t row = 0; row < SI_TILE; row += LANES) {
    si_doubles upper = multiply_tile(a + row, x), own = upper * load(x + row);
    if (tiles == 2) {
      const si_doubles left = multiply_tile(below + row, x);
      const si_doubles lower = left + multiply_tile(corner + row, x + SI_TILE);
      own += (left + lower) * load(x + SI_TILE + row);
      store(out + SI_TILE + row, lower);
      si_doubles dots[LANES] = {0};
      SI_UNROLL for (size_t i = 0; i < SI_TILE; i++) {
        dots[i / TILE_VECTORS] +=
            load(below + row * SI_TILE + i * LANES) * load(x + SI_TILE + i % TILE_VECTORS * LANES);
      }
      upper += sum_each(dots);
    }
    store(out + row, upper);
    form += own;
  }
  return sum_lanes(form);
}

SI_INLINE void multiply_stored(int count, const si_symmetric *a, const double *x, double *out) {
  const si_symmetric matrix = *a;
  /* A loop that cannot be turned into a call of memset(), which costs more than a small product. */
  for (double *at = out; at < out + (size_t)count * matrix.padded; at += LANES) {
    __asm__("" : "+r"(at));
    store(at, (si_doubles){0});
  }
  for (size_t column = 0; column < matrix.size; column += LANES)
    multiply_columns(count, &matrix, column, x, out);
}

/* out -= V c, where c's entries lie `stride` apart, and are taken with this sign. */
SI_INLINE void subtract_columns(bool turned, const si_symmetric *a, const double *c, size_t stride,
                                double sign, double *out) {
  for (size_t i = 0; i < a->padded; i += LANES) {
    const double *v = si_symmetric_panel(a, i);
    si_doubles sum = load(out + i);
    for (size_t k = 0; k < a->waiting; k++)
      sum -= sign * c[k * stride] * load_turned(turned, v + k * SI_TILE);
    store(out + i, sum);
  }
}

/* out -= V V'x */
SI_INLINE void correct_product(bool turned, const si_symmetric *a, const double *x, double *out) {
  double c[SI_BLOCK + SI_TILE];
  for (size_t first = 0; first < a->waiting; first += LANES) {
    si_doubles dots[LANES] = {0};
    for (size_t i = 0; i < a->padded; i += LANES) {
      const double *v = si_symmetric_panel(a, i) + first * SI_TILE;
      SI_UNROLL for (size_t k = 0; k < LANES; k++) {
        dots[k] += load_turned(turned, v + k * SI_TILE) * load(x + i);
      }
    }
    store(c + first, sum_each(dots));
  }
  subtract_columns(turned, a, c, 1, 1, out);
}

void SI_KERNEL(si_subtract_waiting)(const si_symmetric *a, size_t column, double *out) {
  subtract_columns(false, a, si_symmetric_panel(a, column), SI_TILE, 1, out);
  if (a->is_complex)
    subtract_columns(true, a, si_symmetric_panel(a, column ^ 1), SI_TILE, si_turn_sign(column),
                     out);
}

SI_INLINE double dot(const double *a, const double *b, size_t padded) {
  si_doubles sum[TILE_VECTORS] = {0};
  for (size_t i = 0; i < padded; i += SI_TILE) {
    SI_UNROLL for (size_t part = 0; part < TILE_VECTORS; part++) {
      sum[part] += load(a + i + part * LANES) * load(b + i + part * LANES);
    }
  }
  SI_UNROLL for (size_t part = 1; part < TILE_VECTORS; part++) {
    sum[0] += sum[part];
  }
  return sum_lanes(sum[0]);
}

SI_INLINE bool is_small(const si_symmetric *a) {
  return a->padded == SI_TILE || a->padded == 2 * SI_TILE;
}

/* For a small matrix, without V's share. */
SI_INLINE double multiply_tiles(const si_symmetric *a, const double *vectors, unsigned count,
                                double *out) {
  const size_t padded = a->padded;
  double form = 0;
  for (size_t v = 0; v < count; v++) {
    const double own = padded == SI_TILE
                           ? multiply_small(1, a->tiles, vectors + v * padded, out + v * padded)
                           : multiply_small(2, a->tiles, vectors + v * padded, out + v * padded);
    form = v ? form : own;
  }
  return form;
}

SI_APART double multiply_any(const si_symmetric *a, const double *vectors, unsigned count,
                             double *out) {
  const size_t padded = a->padded;
  if (is_small(a))
    multiply_tiles(a, vectors, count, out);
  for (size_t v = 0; v < count && !is_small(a); v += MOST_AT_ONCE) {
    if (count - v >= MOST_AT_ONCE)
      multiply_stored(MOST_AT_ONCE, a, vectors + v * padded, out + v * padded);
    else
      multiply_stored(1, a, vectors + v * padded, out + v * padded);
  }
  for (size_t at = 0; at < count * padded && a->waiting; at += padded) {
    correct_product(false, a, vectors + at, out + at);
    if (a->is_complex)
      correct_product(true, a, vectors + at, out + at);
  }
  return dot(vectors, out, padded);
}

double SI_KERNEL(si_multiply)(const si_symmetric *a, const double *vectors, unsigned count,
                              double *out) {
  return is_small(a) && !a->waiting ? multiply_tiles(a, vectors, count, out)
                                    : multiply_any(a, vectors, count, out);
}

double SI_KERNEL(si_dot)(const double *a, const double *b, unsigned padded) {
  return dot(a, b, padded);
}

void SI_KERNEL(si_row_errors)(const si_shape *shape, const double *coefficients, const double *x,
                              const double *y, double *errors) {
  for (size_t o = 0; o < shape->targets; o++)
    errors[o] = y[o] - dot(coefficients + o * shape->padded, x, shape->padded);
}

SI_INLINE void add_outer(int parts, const si_shape *shape, double *coefficients,
                         const double *steps, double scale, const double *v) {
  const size_t padded = shape->padded;
  for (size_t o = 0; o < shape->targets; o += parts) {
    const double first = scale * steps[o], last = scale * steps[o + parts - 1];
    for (size_t i = 0; i < padded; i += LANES)
      move_rows(parts, coefficients + o * padded + i, padded,
                (si_doubles[]){first * load(v + i), last * load(v + i)});
  }
}

void SI_KERNEL(si_add_outer)(const si_shape *shape, double *coefficients, const double *steps,
                             double scale, const double *v) {
  if (shape->is_complex)
    add_outer(2, shape, coefficients, steps, scale, v);
  else
    add_outer(1, shape, coefficients, steps, scale, v);
}
