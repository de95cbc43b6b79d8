/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The forward-backward algorithm for many states, which fill the lanes of a few vectors. The
 * chain's arrays lie the other way, so they are transposed LANES frames at a time. `vectors` is a
 * constant.
 */
#include "jmls/chain.h"
#include "kernels/lanes.h"

#include <string.h>

enum {
  MOST_VECTORS = SYSIDENT_MAX_MODES / LANES,
};

/* A value for each state, and zeros after the last. */
typedef struct {
  _Alignas(SI_VECTOR_BYTES) double of[SYSIDENT_MAX_MODES];
} states;

SI_INLINE void read_frames(const si_chain *chain, const double *array, size_t vectors,
                           states frames[LANES]) {
  for (size_t first = 0; first < vectors * LANES; first += LANES) {
    si_doubles square[LANES];
    SI_UNROLL for (size_t k = 0; k < LANES; k++) {
      square[k] =
          first + k < chain->count ? load(array + (first + k) * chain->stride) : (si_doubles){0};
    }
    transpose(square);
    SI_UNROLL for (size_t t = 0; t < LANES; t++) {
      store(frames[t].of + first, square[t]);
    }
  }
}

/* Each is multiplied by its place in `factors`, unless that is NULL. */
SI_INLINE void write_frames(const si_chain *chain, const states frames[LANES], size_t vectors,
                            const double *factors, double *array) {
  for (size_t first = 0; first < vectors * LANES; first += LANES) {
    si_doubles square[LANES];
    SI_UNROLL for (size_t t = 0; t < LANES; t++) {
      square[t] = load(frames[t].of + first);
    }
    transpose(square);
    SI_UNROLL for (size_t k = 0; k < LANES; k++) {
      const size_t at = (first + k) * chain->stride;
      if (first + k < chain->count && factors)
        square[k] *= load(factors + at);
      if (first + k < chain->count)
        store(array + at, square[k]);
    }
  }
}

/* sum = the sum of weights[k] rows[k], for a count that is rounded up to even. Two halves run side
 * by side, since one would wait for each addition. */
SI_INLINE void combine(const states *rows, const double *weights, size_t count, size_t vectors,
                       si_doubles sum[MOST_VECTORS]) {
  si_doubles odd[MOST_VECTORS];
  SI_UNROLL for (size_t v = 0; v < vectors; v++) {
    sum[v] = odd[v] = (si_doubles){0};
  }
  for (size_t k = 0; k < count; k += 2) {
    SI_UNROLL for (size_t v = 0; v < vectors; v++) {
      sum[v] += weights[k] * load(rows[k].of + v * LANES);
      *(2 * vectors < SI_REGISTERS ? odd + v : sum + v) +=
          weights[k + 1] * load(rows[k + 1].of + v * LANES);
    }
  }
  SI_UNROLL for (size_t v = 0; v < vectors; v++) {
    sum[v] += odd[v];
  }
}

/* The belief is scaled a frame late, so that the division runs beside the products. */
SI_INLINE void run_forward(si_chain *chain, const states *from, size_t vectors) {
  states belief = {0};
  memcpy(belief.of, chain->start, chain->count * sizeof(double));
  si_doubles prior[MOST_VECTORS];
  SI_UNROLL for (size_t v = 0; v < vectors; v++) {
    prior[v] = load(belief.of + v * LANES);
  }
  double scale = 1;
  for (size_t first = 0; first < chain->frames; first += LANES) {
    states frames[LANES];
    read_frames(chain, chain->likelihood + first, vectors, frames);
    for (size_t t = 0; t < LANES && first + t < chain->frames; t++) {
      si_doubles total = {0};
      SI_UNROLL for (size_t v = 0; v < vectors; v++) {
        prior[v] *= load(frames[t].of + v * LANES) * scale;
        store(belief.of + v * LANES, prior[v]);
        total += prior[v];
      }
      chain->scaling[first + t] = scale = 1 / sum_lanes(total);
      SI_UNROLL for (size_t v = 0; v < vectors; v++) {
        store(frames[t].of + v * LANES, prior[v] * scale);
      }
      combine(from, belief.of, chain->count, vectors, prior);
    }
    write_frames(chain, frames, vectors, NULL, chain->filtered + first);
  }
}

/* Adds the jumps into the frames from `first` on, but for their transition probabilities. */
SI_INLINE void count_jumps(const si_chain *chain, size_t first, const states after[LANES],
                           size_t vectors, states *jumps) {
  for (size_t k = 0; k < chain->count; k++) {
    const double *filtered = chain->filtered + k * chain->stride + first;
    double opening[LANES] = {0};
    if (first == 0)
      memcpy(opening + 1, filtered, (LANES - 1) * sizeof(double));
    si_doubles sum[MOST_VECTORS];
    combine(after, first ? filtered - 1 : opening, LANES, vectors, sum);
    SI_UNROLL for (size_t v = 0; v < vectors; v++) {
      store(jumps[k].of + v * LANES, load(jumps[k].of + v * LANES) + sum[v]);
    }
  }
}

SI_INLINE void run_backward(si_chain *chain, const states *into, size_t vectors, states *jumps) {
  si_doubles later[MOST_VECTORS];
  SI_UNROLL for (size_t v = 0; v < vectors; v++) {
    later[v] = (si_doubles){0} + 1;
  }
  for (size_t first = si_round_up(chain->frames, LANES); first > 0;) {
    first -= LANES;
    states after[LANES], laters[LANES];
    read_frames(chain, chain->likelihood + first, vectors, after);
    for (size_t t = LANES; t-- > 0;) {
      if (first + t >= chain->frames) {
        after[t] = laters[t] = (states){0};
        continue;
      }
      SI_UNROLL for (size_t v = 0; v < vectors; v++) {
        double *value = after[t].of + v * LANES;
        store(laters[t].of + v * LANES, later[v]);
        store(value, later[v] * (load(value) * chain->scaling[first + t]));
      }
      combine(into, after[t].of, chain->count, vectors, later);
    }
    write_frames(chain, laters, vectors, chain->filtered + first, chain->smoothed + first);
    count_jumps(chain, first, after, vectors, jumps);
  }
}

SI_INLINE void smooth_in(si_chain *chain, si_transitions transition, size_t width) {
  const size_t count = chain->count, vectors = (width + LANES - 1) / LANES;
  states from[SYSIDENT_MAX_MODES] = {0}, into[SYSIDENT_MAX_MODES] = {0};
  states jumps[SYSIDENT_MAX_MODES] = {0};
  for (size_t i = 0; i < count; i++)
    for (size_t j = 0; j < count; j++)
      from[i].of[j] = into[j].of[i] = transition[i][j];
  run_forward(chain, from, vectors);
  run_backward(chain, into, vectors, jumps);
  for (size_t i = 0; i < count; i++)
    for (size_t j = 0; j < count; j++)
      chain->jumps[i][j] = jumps[i].of[j] * transition[i][j];
}

static void smooth(si_chain *chain, si_transitions transition) {
  if (chain->count <= 4)
    smooth_in(chain, transition, 4);
  else if (chain->count <= 8)
    smooth_in(chain, transition, 8);
  else if (chain->count <= 16)
    smooth_in(chain, transition, 16);
  else if (chain->count <= 24)
    smooth_in(chain, transition, 24);
  else
    smooth_in(chain, transition, SYSIDENT_MAX_MODES);
}

const si_chain_kernels SI_KERNEL(si_chain_kernels) = {smooth};
