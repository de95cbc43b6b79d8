/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* U = A X for a block of frames: the larger half of the block recursion.
 *
 * A is taken one row of tiles at a time. Those on the stored side of the diagonal are read in
 * place, and the others from a transposed copy. Plain terms then cost n multiply-adds a row and
 * frame.
 *
 * Along a run of lags, X[j][k] = w[k - j], so a row of U is a convolution. Splitting the row into
 * even and odd entries a0, a1 and the frames likewise gives the fast-FIR (Karatsuba) identity
 *
 *   even frames = (a0 + a1) * w[2s] + a1 * (w[2s - 1] - w[2s])
 *   odd frames  = (a0 + a1) * w[2s] + a0 * (w[2s + 1] - w[2s])
 *
 * with three half-size convolutions in place of four. Applied twice it leaves 9/16 of the work.
 * A complex run is two such convolutions, on alternate columns.
 * A frame's result involves only samples of its own regressor, so a wild one harms no other frame.
 */
#include "kernels/functions.h"
#include "kernels/lanes.h"

enum {
  CHUNK = 32,   /* tiles of a row that are in the first-level cache at once */
  PHASES = 4,   /* entries or frames that two splits take together */
  BRANCHES = 3, /* convolutions of one split: shared, even frames, odd frames */
  PARTS = BRANCHES * BRANCHES,
  STEPS = SI_BLOCK / PHASES, /* outputs of each part */
  WIDE_PLAIN = 2 * SI_TILE,  /* frames that plain terms take at once, where registers allow */
  SHORTEST_FAST_RUN = 32,    /* lags; below it the additions cost more than the splits save */
  LARGEST_UNPACKED = 56,     /* terms; above it, packing them repays its copy */
  MOST_FAST_SPANS = 4096 / SHORTEST_FAST_RUN,
};

/* Tiles of a row that take the fast form. */
typedef struct {
  unsigned first, end;
  const double *sequences; /* part 0's, at s = 0; each reaches back one step for each four lags */
  size_t stride;           /* from one part's sequence to the next; Q's parts follow I's */
} fast_span;

typedef struct {
  const si_symmetric *a;
  const si_shape *shape;
  si_block block;
  double *packed; /* the plain terms: [frame / WIDE_PLAIN][term][WIDE_PLAIN] */
  unsigned span_count;
  fast_span spans[MOST_FAST_SPANS];
  /* The chunk in hand, and the one after it, which is fetched in its shadow. */
  unsigned first;
  const double *tiles[CHUNK];
  const double *coming[CHUNK];
  _Alignas(64) double mirrors[CHUNK][SI_TILE_AREA];
  _Alignas(64) double parts[PARTS][STEPS][SI_TILE];
} product;

/* One split of three neighbouring samples. */
SI_INLINE si_doubles branch(int which, si_doubles before, si_doubles at, si_doubles after) {
  if (which == 0)
    return at;
  if (which == 1)
    return before - at;
  return after - at;
}

/* The nine sequences for w[1 - length] ... w[frames - 1]. They are longer than a vector. */
SI_APART void split_signal(const double *w, ptrdiff_t length, ptrdiff_t frames, double *sequences,
                           size_t stride) {
  const ptrdiff_t last = frames / PHASES - LANES;
  for (ptrdiff_t next = 1 - length / PHASES; next < last + LANES; next += LANES) {
    const ptrdiff_t s = next < last ? next : last;
    si_doubles near[2 * PHASES - 1];
    SI_UNROLL for (ptrdiff_t i = 0; i < 2 * PHASES - 1; i++) {
      near[i] = every_fourth(w + PHASES * s - (PHASES - 1) + i);
    }
    SI_UNROLL for (int part = 0; part < PARTS; part++) {
      const int first = part / BRANCHES;
      store(sequences + part * stride + s,
            branch(part % BRANCHES, branch(first, near[0], near[1], near[2]),
                   branch(first, near[2], near[3], near[4]),
                   branch(first, near[4], near[5], near[6])));
    }
  }
}

static void find_fast_spans(product *p) {
  const si_shape *shape = p->shape;
  const unsigned width = si_parts(shape) * SI_TILE; /* of a tile's worth of lags */
  double *room = p->packed + (size_t)p->a->padded * SI_BLOCK;
  p->span_count = 0;
  for (const si_run *run = shape->runs; run < shape->runs + shape->run_count; run++) {
    if (si_lags(shape, *run) < SHORTEST_FAST_RUN)
      continue;
    const unsigned first = (run->first + width - 1) & -width,
                   end = (run->first + run->count) & -width;
    const unsigned lags = si_lags(shape, (si_run){first, end - first});
    if (lags < SHORTEST_FAST_RUN)
      continue;
    const size_t history = lags / PHASES - 1;
    const size_t stride = history + STEPS;
    p->spans[p->span_count++] = (fast_span){first / SI_TILE, end / SI_TILE, room + history, stride};
    for (unsigned line = 0; line < si_parts(shape); line++, room += PARTS * stride)
      split_signal(p->block.base + shape->term_at[first + line], lags,
                   si_round_up(p->block.count, SI_BLOCK / 2), room + history, stride);
  }
}

/* Each row of tiles reads all the plain terms, so for many rows they are first made contiguous. */
SI_INLINE bool is_packed(const product *p) {
  return p->a->padded > LARGEST_UNPACKED;
}

static void pack_plain_terms(const product *p) {
  const fast_span *span = p->spans;
  for (size_t j = 0; j < p->shape->terms; j++) {
    while (span < p->spans + p->span_count && j == (size_t)span->first * SI_TILE)
      j = (size_t)span++->end * SI_TILE;
    for (size_t k = 0; k < p->block.count && j < p->shape->terms; k += LANES)
      store(p->packed + (k / WIDE_PLAIN * p->a->padded + j) * WIDE_PLAIN + k % WIDE_PLAIN,
            load(p->block.base + p->shape->term_at[j] + k));
  }
}

/* Lists tiles first ... end - 1 of a row of tiles, as they are stored. Returns how many of them are
 * on the stored side of the diagonal. */
SI_INLINE size_t list_tiles(const si_symmetric *a, size_t row, size_t first, size_t end,
                            const double **list) {
  const size_t stored_end = si_max(si_min(row, end), first);
  const double *tile = si_symmetric_tile(a, si_max(row, first), si_min(row, first));
  size_t column = first;
  for (size_t below = a->padded / SI_TILE - 1 - first; column < stored_end; column++, below--) {
    *list++ = tile;
    tile += below * SI_TILE_AREA;
  }
  for (; column < end; column++, tile += SI_TILE_AREA)
    *list++ = tile;
  return si_max(si_min(row + 1, end), first) - first;
}

/* Makes tiles first ... end - 1 of a row of tiles the chunk in hand. */
SI_APART void take_chunk(product *p, unsigned row, unsigned first, unsigned end) {
  const si_symmetric a = *p->a;
  const unsigned tiles = a.padded / SI_TILE;
  if (end < tiles)
    list_tiles(&a, row, end, si_min(end + CHUNK, tiles), p->coming);
  else
    list_tiles(&a, si_min(row + 1, tiles - 1), 0, si_min(CHUNK, tiles), p->coming);
  p->first = first;
  for (size_t i = list_tiles(&a, row, first, end, p->tiles); i < end - first; i++) {
    transpose_tile(p->tiles[i], p->mirrors[i]);
    p->tiles[i] = p->mirrors[i];
  }
}

/* One third of a coming tile's lines, so that three passes fetch all of it. */
SI_INLINE void fetch_third(const double *tile, size_t third) {
  SI_UNROLL for (size_t line = 0; line < 3; line++) {
    __builtin_prefetch(tile + si_min(3 * third + line, SI_TILE - 1) * (size_t)SI_TILE);
  }
}

/* u[frame] += tiles first ... end - 1 times their terms, for a vector of rows and `times` frames.
 */
SI_INLINE void add_plain(int times, bool packed, const product *p, size_t lane, size_t frame,
                         unsigned first, unsigned end, double *u) {
  const double *frames = p->block.base + frame;
  const ptrdiff_t *term_at = p->shape->term_at;
  si_doubles sum[WIDE_PLAIN];
  SI_UNROLL for (ptrdiff_t t = 0; t < times; t++) {
    sum[t] = load(u + (frame + t) * SI_TILE + lane);
  }
  for (unsigned tile = first; tile < end; tile++) {
    const double *column = p->tiles[tile - p->first] + lane;
    const double *x = p->packed +
                      (frame / WIDE_PLAIN * p->a->padded + (size_t)tile * SI_TILE) * WIDE_PLAIN +
                      frame % WIDE_PLAIN;
    const size_t width = si_min(p->shape->terms - tile * SI_TILE, SI_TILE);
    for (size_t third = 0; third < 3 && frame == 0; third++)
      fetch_third(p->coming[tile - p->first], third);
    for (size_t j = 0; j < width; j++, x += WIDE_PLAIN) {
      const double *term = packed ? x : frames + term_at[(size_t)tile * SI_TILE + j];
      __asm__("" : "+r"(term));
      SI_UNROLL for (int t = 0; t < times; t++) {
        sum[t] += term[t] * load(column + j * SI_TILE);
      }
    }
  }
  SI_UNROLL for (ptrdiff_t t = 0; t < times; t++) {
    store(u + (frame + t) * SI_TILE + lane, sum[t]);
  }
}

SI_INLINE void add_plain_rows(bool packed, const product *p, unsigned first, unsigned end,
                              double *u) {
  for (size_t lane = 0; lane < SI_TILE; lane += LANES) {
    size_t frame = 0;
    for (; WIDE_PLAIN < SI_REGISTERS && frame + WIDE_PLAIN <= p->block.count; frame += WIDE_PLAIN)
      add_plain(WIDE_PLAIN, packed, p, lane, frame, first, end, u);
    for (; frame < p->block.count; frame += SI_TILE)
      add_plain(SI_TILE, packed, p, lane, frame, first, end, u);
  }
}

SI_APART void multiply_plain(const product *p, unsigned first, unsigned end, double *u) {
  if (is_packed(p))
    add_plain_rows(true, p, first, end, u);
  else
    add_plain_rows(false, p, first, end, u);
}

/* Two steps of one part's convolution, which share all their samples but two. */
SI_INLINE void convolve(int times, si_doubles sum[STEPS], si_doubles near, si_doubles far,
                        const double *sequence) {
  /* Hides that tiles share samples too. Compilers would keep them in registers that we need. */
  __asm__("" : "+r"(sequence));
  SI_UNROLL for (int t = 0; t < times; t++) {
    sum[t] += far * sequence[t - 1];
    sum[t] += near * sequence[t];
  }
}

/* The column of one line, for the pair of lags `pair` under a branch of the first split. Branch 0
 * takes both entries of a pair, branch 1 the odd one and branch 2 the even one. Eight lags take a
 * tile for each line. */
SI_INLINE si_doubles load_pair(int lines, int outer, const double *const tiles[2], size_t line,
                               size_t pair) {
  const size_t column = 2 * pair * lines + line;
  const double *even = tiles[column / SI_TILE] + column % SI_TILE * SI_TILE;
  const double *odd = even + (ptrdiff_t)lines * SI_TILE;
  if (outer == 0)
    return load(even) + load(odd);
  return load(outer == 1 ? odd : even);
}

/* Adds eight lags of one line to the three parts under a branch. */
SI_INLINE void add_lags(int times, int lines, int outer, si_doubles sum[BRANCHES][STEPS],
                        const double *tiles[2], size_t line, const double *sequence,
                        size_t stride) {
  convolve(times, sum[1], load_pair(lines, outer, tiles, line, 1),
           load_pair(lines, outer, tiles, line, 3), sequence + stride);
  const si_doubles near = load_pair(lines, outer, tiles, line, 0);
  const si_doubles far = load_pair(lines, outer, tiles, line, 2);
  convolve(times, sum[2], near, far, sequence + 2 * stride);
  /* With 16 registers, the odd pairs are better loaded again than kept at the cost of a sum. */
  if (SI_REGISTERS <= 16)
    __asm__("" : "+r"(tiles[0]), "+r"(tiles[1]));
  convolve(times, sum[0], near + load_pair(lines, outer, tiles, line, 1),
           far + load_pair(lines, outer, tiles, line, 3), sequence);
}

/* Some tiles of a fast span, for some of its rows and steps. */
typedef struct {
  const fast_span *span;
  unsigned first, end;
  bool begun; /* the parts already hold a share of this row */
  size_t lane, step;
} fast_piece;

/* The three parts under one branch of the first split. `lines` is 2 for a complex run. */
SI_INLINE void add_branch(int times, int lines, int outer, product *p, fast_piece at) {
  const size_t stride = at.span->stride;
  const double *newest = at.span->sequences + (size_t)outer * BRANCHES * stride + at.step -
                         (size_t)(at.first - at.span->first) / lines * (SI_TILE / PHASES);
  double(*parts)[STEPS][SI_TILE] = p->parts + (ptrdiff_t)outer * BRANCHES;
  si_doubles sum[BRANCHES][STEPS];
  SI_UNROLL for (int i = 0; i < BRANCHES * times; i++) {
    sum[i / times][i % times] = (si_doubles){0};
    if (at.begun)
      sum[i / times][i % times] = load(parts[i / times][at.step + i % times] + at.lane);
  }
  for (size_t i = at.first - p->first; i < at.end - p->first; i += lines) {
    const double *tiles[2] = {p->tiles[i] + at.lane, p->tiles[i + lines - 1] + at.lane};
    __asm__("" : "+r"(tiles[0]), "+r"(tiles[1])); /* or each column's offset takes a register */
    SI_UNROLL for (size_t line = 0; line < (size_t)lines; line++) {
      fetch_third(p->coming[i + line], outer);
      add_lags(times, lines, outer, sum, tiles, line, newest + line * PARTS * stride, stride);
    }
    newest -= SI_TILE / PHASES;
  }
  SI_UNROLL for (int i = 0; i < BRANCHES * times; i++) {
    store(parts[i / times][at.step + i % times] + at.lane, sum[i / times][i % times]);
  }
}

SI_INLINE void add_fast(int times, int lines, product *p, fast_piece at) {
  for (at.lane = 0; at.lane < SI_TILE; at.lane += LANES) {
    for (at.step = 0; at.step * PHASES < p->block.count; at.step += times) {
      SI_UNROLL for (int outer = 0; outer < BRANCHES; outer++) {
        add_branch(times, lines, outer, p, at);
      }
    }
  }
}

SI_INLINE void add_fast_lines(int lines, product *p, fast_piece at) {
  if ((int)TIMES == STEPS && p->block.count > SI_BLOCK / 2)
    add_fast(STEPS, lines, p, at);
  else
    add_fast(STEPS / 2, lines, p, at);
}

SI_APART void multiply_fast(product *p, const fast_span *span, unsigned first, unsigned end,
                            bool begun) {
  const fast_piece at = {span, first, end, .begun = begun};
  if (p->shape->is_complex)
    add_fast_lines(2, p, at);
  else
    add_fast_lines(1, p, at);
}

/* Each frame is the sum of four parts: of each split, the shared branch and its own. */
SI_APART void join_parts(const product *p, bool begun, double *u) {
  for (size_t step = 0; step * PHASES < p->block.count; step++) {
    for (size_t lane = 0; lane < SI_TILE; lane += LANES) {
      si_doubles part[BRANCHES][BRANCHES];
      SI_UNROLL for (int i = 0; i < PARTS; i++) {
        part[i / BRANCHES][i % BRANCHES] = load(p->parts[i][step] + lane);
      }
      SI_UNROLL for (size_t phase = 0; phase < PHASES; phase++) {
        const size_t outer = 1 + phase % 2;
        const size_t inner = 1 + phase / 2;
        double *to = u + (step * PHASES + phase) * SI_TILE + lane;
        si_doubles sum = (part[0][0] + part[0][inner]) + (part[outer][0] + part[outer][inner]);
        if (begun)
          sum += load(to);
        store(to, sum);
      }
    }
  }
}

static void multiply_row(product *p, unsigned row, double *u) {
  const unsigned tiles = p->a->padded / SI_TILE;
  const fast_span *span = p->spans;
  const fast_span *spans_end = p->spans + p->span_count;
  bool any_plain = false;
  bool any_fast = false;
  for (unsigned tile = 0, chunk_end = 0, stop; tile < tiles; tile = stop) {
    if (tile == chunk_end)
      take_chunk(p, row, tile, chunk_end = si_min(tile + CHUNK, tiles));
    span += span < spans_end && span->end <= tile;
    const bool fast = span < spans_end && span->first <= tile;
    stop = si_min(fast ? span->end : span < spans_end ? span->first : tiles, chunk_end);
    if (fast) {
      multiply_fast(p, span, tile, stop, any_fast);
    } else {
      for (size_t i = 0; !any_plain && i < (size_t)p->block.count * SI_TILE; i += LANES)
        store(u + i, (si_doubles){0});
      multiply_plain(p, tile, stop, u);
    }
    any_fast |= fast;
    any_plain |= !fast;
  }
  if (any_fast)
    join_parts(p, any_plain, u);
}

void SI_KERNEL(si_multiply_block)(si_symmetric *a, const si_shape *shape, si_block block) {
  product p;
  p.a = a;
  p.shape = shape;
  p.block = block;
  list_tiles(a, 0, 0, si_min(CHUNK, a->padded / SI_TILE), p.coming);
  p.packed = a->scratch;
  find_fast_spans(&p);
  if (is_packed(&p))
    pack_plain_terms(&p);
  for (unsigned row = 0; row < a->padded; row += SI_TILE)
    multiply_row(&p, row / SI_TILE, si_symmetric_panel(a, row) + (size_t)a->waiting * SI_TILE);
}
