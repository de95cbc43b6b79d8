/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The post-filter's recurrent network. All pools share its weights, so it serves any number of
 * them. With f the features of pool k, and layers l = 0, 1, 2:
 *
 *   h = relu(f W + w)
 *     m  = h + p h[k - 2^l] + q h[k + 2^l]          a dilated, depthwise convolution
 *     s += sigmoid(m A + a) (m B + b - s)           the minimal GRU of Feng et al. (2024)
 *     h  = relu(h + s C + mean(s) D + c)            the mean is over the pools below 8 kHz
 *   logit = h.u + u0 */
#include "echo/network.h"

#include "echo/elementary.h"

enum {
  /* Half of the registers hold sums. */
  TILE_ROWS = SI_REGISTERS / 4,
  TILE_WIDTH = 2,
};

SI_INLINE void multiply_tile(const si_echo_strided *left, size_t row, size_t column,
                             const si_echo_row *right, const si_echo_row *start,
                             size_t start_stride, si_echo_row *out) {
  si_floats sums[TILE_ROWS][TILE_WIDTH];
  SI_UNROLL
  for (size_t i = 0; i < (size_t)TILE_ROWS * TILE_WIDTH; i++)
    sums[i / TILE_WIDTH][i % TILE_WIDTH] =
        start[(row + i / TILE_WIDTH) * start_stride].v[column + i % TILE_WIDTH];
  const float *factors = left->at + row * left->row_stride;
  for (size_t k = 0; k < left->columns; k++, factors += left->stride) {
    SI_UNROLL
    for (size_t i = 0; i < (size_t)TILE_ROWS * TILE_WIDTH; i++)
      sums[i / TILE_WIDTH][i % TILE_WIDTH] +=
          factors[i / TILE_WIDTH * left->row_stride] * right[k].v[column + i % TILE_WIDTH];
  }
  SI_UNROLL
  for (size_t i = 0; i < (size_t)TILE_ROWS * TILE_WIDTH; i++)
    out[row + i / TILE_WIDTH].v[column + i % TILE_WIDTH] = sums[i / TILE_WIDTH][i % TILE_WIDTH];
}

void si_echo_product(const si_echo_strided *left, const si_echo_row *right,
                     const si_echo_row *start, size_t start_stride, si_echo_row *out) {
  for (size_t row = 0; row < left->rows; row += TILE_ROWS)
    for (size_t column = 0; column < SI_ECHO_UNIT_VECTORS; column += TILE_WIDTH)
      multiply_tile(left, row, column, right, start, start_stride, out);
}

si_echo_row si_echo_row_product(const si_echo_row *row, const si_echo_row *right,
                                si_echo_row start) {
  for (size_t k = 0; k < SI_ECHO_UNITS; k++)
    for (size_t v = 0; v < SI_ECHO_UNIT_VECTORS; v++)
      start.v[v] += ((const float *)row)[k] * right[k].v[v];
  return start;
}

void si_echo_network_input(const si_echo_weights *weights, size_t pools,
                           const si_echo_pooled *features, si_echo_row *out) {
  const si_echo_strided by_pool = {(const float *)features, pools, SI_ECHO_FEATURES, 1,
                                   SI_ECHO_MOST_POOLS};
  si_echo_product(&by_pool, si_echo_as_row(*weights->input), si_echo_as_row(weights->input_bias), 0,
                  out);
  for (size_t k = 0; k < pools; k++)
    for (size_t v = 0; v < SI_ECHO_UNIT_VECTORS; v++)
      out[k].v[v] = si_larger(out[k].v[v], si_all(0));
}

static void mix_neighbours(const si_echo_weights *weights, size_t pools, size_t index,
                           const si_echo_row *in, si_echo_row *mixed) {
  const si_echo_row below = *si_echo_as_row(weights->vectors[index].below);
  const si_echo_row above = *si_echo_as_row(weights->vectors[index].above);
  const size_t reach = si_echo_dilation(index);
  for (size_t k = 0; k < pools; k++)
    for (size_t v = 0; v < SI_ECHO_UNIT_VECTORS; v++) {
      si_floats sum = in[k].v[v];
      if (k >= reach)
        sum += below.v[v] * in[k - reach].v[v];
      if (k + reach < pools)
        sum += above.v[v] * in[k + reach].v[v];
      mixed[k].v[v] = sum;
    }
}

static void update_state(size_t pools, si_echo_layer layer) {
  const size_t averaged = si_echo_at_most((unsigned)pools, SI_ECHO_SPEECH_POOLS);
  si_echo_row sum = {0};
  for (size_t k = 0; k < pools; k++)
    for (size_t v = 0; v < SI_ECHO_UNIT_VECTORS; v++) {
      const si_floats gate = si_sigmoid(layer.gate[k].v[v]);
      const si_floats before = layer.before[k].v[v];
      const si_floats state = before + gate * (layer.value[k].v[v] - before);
      layer.gate[k].v[v] = gate;
      layer.state[k].v[v] = state;
      if (k < averaged)
        sum.v[v] += state;
    }
  for (size_t v = 0; v < SI_ECHO_UNIT_VECTORS; v++)
    layer.mean->v[v] = sum.v[v] / (float)averaged;
}

void si_echo_network_layer(const si_echo_weights *weights, size_t pools, size_t index,
                           const si_echo_layer *layer) {
  const si_echo_strided mixed = si_echo_rows(layer->mixed, pools);
  const si_echo_strided state = si_echo_rows(layer->state, pools);
  mix_neighbours(weights, pools, index, layer->in, layer->mixed);
  si_echo_product(&mixed, si_echo_as_row(*weights->matrices[index].gate),
                  si_echo_as_row(weights->vectors[index].gate_bias), 0, layer->gate);
  si_echo_product(&mixed, si_echo_as_row(*weights->matrices[index].value),
                  si_echo_as_row(weights->vectors[index].value_bias), 0, layer->value);
  update_state(pools, *layer);

  const si_echo_row shared =
      si_echo_row_product(layer->mean, si_echo_as_row(*weights->matrices[index].global),
                          *si_echo_as_row(weights->vectors[index].bias));
  si_echo_row *out = layer->out;
  si_echo_product(&state, si_echo_as_row(*weights->matrices[index].local), layer->in, 1, out);
  for (size_t k = 0; k < pools; k++)
    for (size_t v = 0; v < SI_ECHO_UNIT_VECTORS; v++)
      out[k].v[v] = si_larger(out[k].v[v] + shared.v[v], si_all(0));
}

void si_echo_network_output(const si_echo_weights *weights, size_t pools, const si_echo_row *in,
                            float *logits) {
  for (size_t k = 0; k < pools; k++) {
    si_floats sum = {0};
    for (size_t v = 0; v < SI_ECHO_UNIT_VECTORS; v++)
      sum += in[k].v[v] * si_echo_as_row(weights->output)->v[v];
    logits[k] = si_total(sum) + weights->output_bias;
  }
}
