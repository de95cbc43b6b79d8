/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A fast transform for negacyclic convolution (Crandall and Fagin's right-angle form).
 *
 * 2N reals a are the polynomial with coefficients a[k] + i a[N + k], modulo z^N - i. A remainder
 * modulo z^2m - w^2 splits into those modulo z^m - w and z^m + w with m butterflies, all with the
 * one root w. Node k of that tree has the children 2k and 2k + 1, and its leaves are the bins.
 * Convolution needs no order among them, so nothing is permuted, and real input needs no extra
 * pass. Nodes shorter than a vector are split in transposed square tiles, one node in each lane.
 *
 * KISS FFT is too slow for this engine, and serves as the tests' reference. */
#include "long/transform.h"

#include "kernels/lanes.h"

enum {
  MOST_HELD = LANES > 4 ? LANES : 4, /* vectors of each part in one pass */
};

typedef struct {
  si_doubles *re, *im;
  size_t vectors;
  size_t number; /* in the tree, from 1 */
} node;

typedef struct {
  const double *nodes;     /* [number][2] */
  const si_doubles *tiles; /* [number of a tile's node][LANES][2] */
} root_tables;

static void find_root(size_t number, double *re, double *im) {
  double angle = M_PI / 4;
  for (int bit = 62 - __builtin_clzll(number); bit >= 0; bit--)
    angle = angle / 2 + (double)(number >> bit & 1) * (M_PI / 2);
  *re = cos(angle);
  *im = sin(angle);
}

void SI_KERNEL(si_tabulate_roots)(double *node_roots, double *tile_roots, size_t bins) {
  for (size_t number = 1; number < bins / LANES; number++)
    find_root(number, &node_roots[2 * number], &node_roots[2 * number + 1]);
  for (size_t tile = 1; tile < 2 * bins / LANES / LANES; tile++)
    for (size_t nodes = 1; nodes < LANES; nodes *= 2)
      for (size_t k = 0; k < nodes * LANES; k++) {
        double *root = tile_roots + (tile * LANES + nodes + k % nodes) * 2 * LANES + k / nodes;
        find_root(tile * LANES * nodes + k, root, root + LANES);
      }
}

SI_INLINE void butterfly(si_doubles *re, si_doubles *im, int gap, si_doubles c, si_doubles s,
                         bool inverse) {
  if (inverse) {
    const si_doubles x = re[0] - re[gap], y = im[0] - im[gap];
    re[0] += re[gap];
    im[0] += im[gap];
    re[gap] = x * c + y * s;
    im[gap] = y * c - x * s;
  } else {
    const si_doubles x = re[gap] * c - im[gap] * s, y = re[gap] * s + im[gap] * c;
    re[gap] = re[0] - x;
    im[gap] = im[0] - y;
    re[0] += x;
    im[0] += y;
  }
}

/* Splits or joins `levels` levels below a node, on 2^levels vectors. */
SI_INLINE void butterflies(si_doubles *re, si_doubles *im, int levels, root_tables roots,
                           size_t number, bool in_lanes, bool inverse) {
  SI_UNROLL
  for (int step = 0; step < levels; step++) {
    const int level = inverse ? levels - 1 - step : step, gap = 1 << (levels - 1 - level);
    SI_UNROLL
    for (int pair = 0; pair < 1 << (levels - 1); pair++) {
      const int child = pair / gap, at = child * gap + pair;
      if (in_lanes) {
        const si_doubles *root = roots.tiles + 2 * (number * LANES + (1 << level) + child);
        butterfly(re + at, im + at, gap, root[0], root[1], inverse);
      } else {
        const double *root = roots.nodes + 2 * ((number << level) + child);
        butterfly(re + at, im + at, gap, root[0] - (si_doubles){0}, root[1] - (si_doubles){0},
                  inverse);
      }
    }
  }
}

/* Columns first ... end - 1 of a node's 2^levels parts. A tile goes on down to its bins. */
SI_INLINE void pass(node at, int levels, size_t first, size_t end, root_tables roots, bool tile,
                    bool inverse) {
  const size_t stride = at.vectors >> levels;
  for (size_t column = first; column < end; column++) {
    si_doubles re[MOST_HELD], im[MOST_HELD];
    SI_UNROLL
    for (int k = 0; k < 1 << levels; k++) {
      re[k] = at.re[column + k * stride];
      im[k] = at.im[column + k * stride];
    }
    butterflies(re, im, levels, roots, at.number, tile && inverse, inverse);
    if (tile) {
      transpose(re);
      transpose(im);
      butterflies(re, im, levels, roots, at.number, !inverse, inverse);
    }
    SI_UNROLL
    for (int k = 0; k < 1 << levels; k++) {
      at.re[column + k * stride] = re[k];
      at.im[column + k * stride] = im[k];
    }
  }
}

/* Part `index` of the `count` that a node splits into. */
SI_INLINE node part_of(node whole, size_t count, size_t index) {
  const size_t vectors = whole.vectors >> __builtin_ctzll(count);
  return (node){whole.re + index * vectors, whole.im + index * vectors, vectors,
                whole.number * count + index};
}

/* Takes a share of a node down two levels, or one if its parts would be below `least` vectors. */
SI_INLINE void split(node at, size_t least, size_t first, size_t end, root_tables roots,
                     bool inverse) {
  if (at.vectors == 2 * least)
    pass(at, 1, first / 2, end / 2, roots, false, inverse);
  else
    pass(at, 2, first / 4, end / 4, roots, false, inverse);
}

/* All the levels of a node that fits a cache. */
SI_INLINE void transform_node(node whole, root_tables roots, bool inverse) {
  const size_t tiles = whole.vectors / LANES;
  const int splits = (__builtin_ctzll(tiles) + 1) / 2;
  /* Depth first: each node is split just before its first tile, or joined just after its last. */
  for (size_t tile = 0; tile < tiles; tile++) {
    if (inverse)
      pass(part_of(whole, tiles, tile), LANE_BITS, 0, 1, roots, true, true);
    for (int step = 0; step < splits; step++) {
      const size_t nodes = (size_t)1 << 2 * (inverse ? splits - 1 - step : step);
      const int shift = __builtin_ctzll(tiles) - __builtin_ctzll(nodes);
      if (((tile + inverse) & (((size_t)1 << shift) - 1)) != 0)
        continue;
      const node at = part_of(whole, nodes, tile >> shift);
      split(at, LANES, 0, at.vectors, roots, inverse);
    }
    if (!inverse)
      pass(part_of(whole, tiles, tile), LANE_BITS, 0, 1, roots, true, false);
  }
}

SI_INLINE void transform_slice(const si_task *task, size_t first, bool inverse) {
  const size_t bins = task->bins, last = si_transform_passes(bins) - 1;
  const size_t stage = inverse ? last - first / bins : first / bins, bin = first % bins;
  const root_tables roots = {task->a, (const si_doubles *)task->b};
  const node top = {(si_doubles *)task->out, (si_doubles *)(task->out + bins), bins / LANES, 1};
  if (stage == last) {
    transform_node(part_of(top, last ? bins / SI_SLICE : 1, bin / SI_SLICE), roots, inverse);
    return;
  }
  const size_t size = bins >> 2 * stage, start = bin % size / LANES;
  split(part_of(top, bins / size, bin / size), SI_SLICE / LANES, start, start + SI_SLICE / LANES,
        roots, inverse);
}

void SI_KERNEL(si_negacyclic_forward)(const si_task *task, size_t first, size_t end) {
  for (; first < end; first += SI_SLICE)
    transform_slice(task, first, false);
}

void SI_KERNEL(si_negacyclic_inverse)(const si_task *task, size_t first, size_t end) {
  for (; first < end; first += SI_SLICE)
    transform_slice(task, first, true);
}
