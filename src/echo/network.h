/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/network-weights.h"
#include "echo/pools.h"

enum {
  SI_ECHO_UNIT_VECTORS = SI_ECHO_UNITS / SI_FLOAT_LANES,
  /* Products take this many rows at once, so arrays of rows are padded to a multiple. */
  SI_ECHO_ROW_GROUP = 8,
};

/* The units of one pool. */
typedef struct {
  si_floats v[SI_ECHO_UNIT_VECTORS];
} si_echo_row;

/* What one layer reads and writes in one step; each but `mean` has a row for each pool. `in` may be
 * `out`, and `before` may be `state`. The trainer keeps them apart, for the gradient. */
typedef struct {
  const si_echo_row *in, *before;
  si_echo_row *mixed, *gate, *value, *state, *mean, *out;
} si_echo_layer;

/* A matrix whose element [row][i] is at[row * row_stride + i * stride], for i below `columns`. */
typedef struct {
  const float *at;
  size_t rows, columns, row_stride, stride;
} si_echo_strided;

SI_INLINE si_echo_strided si_echo_rows(const si_echo_row *rows, size_t count) {
  return (si_echo_strided){(const float *)rows, count, SI_ECHO_UNITS, SI_ECHO_UNITS, 1};
}

SI_INLINE const si_echo_row *si_echo_as_row(const float *units) {
  return (const si_echo_row *)units;
}

/* The pools from which a layer's neighbours come lie this far to each side. */
SI_INLINE size_t si_echo_dilation(size_t layer) {
  return (size_t)1 << layer;
}

/* out[row] = start[row * start_stride] + left[row] right */
SI_ECHO_LOCAL void si_echo_product(const si_echo_strided *left, const si_echo_row *right,
                                   const si_echo_row *start, size_t start_stride, si_echo_row *out);

/* start + row right */
SI_ECHO_LOCAL si_echo_row si_echo_row_product(const si_echo_row *row, const si_echo_row *right,
                                              si_echo_row start);

/* One step of the network is its input, each layer in turn, and its output. */
SI_ECHO_LOCAL void si_echo_network_input(const si_echo_weights *weights, size_t pools,
                                         const si_echo_pooled *features, si_echo_row *out);
SI_ECHO_LOCAL void si_echo_network_layer(const si_echo_weights *weights, size_t pools, size_t index,
                                         const si_echo_layer *layer);
SI_ECHO_LOCAL void si_echo_network_output(const si_echo_weights *weights, size_t pools,
                                          const si_echo_row *in, float *logits);
