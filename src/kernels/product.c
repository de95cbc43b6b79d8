/* U = A X for a block of frames: the larger half of the block recursion.
 *
 * A strip of A's rows is copied, a chunk of columns at a time, into the first-level cache, which
 * also supplies the half that is not stored. Plain terms then cost n multiply-adds a row and frame.
 *
 * Along a run of lags, X[j][k] = w[k - j], so a row of U is a convolution. Splitting the row into
 * even and odd entries a0, a1 and the frames likewise gives the fast-FIR (Karatsuba) identity
 *
 *   even frames = (a0 + a1) * w[2s] + a1 * (w[2s - 1] - w[2s])
 *   odd frames  = (a0 + a1) * w[2s] + a0 * (w[2s + 1] - w[2s])
 *
 * with three half-size convolutions in place of four. Applied twice it leaves 9/16 of the work.
 * A frame's result involves only samples of its own regressor, so a wild one harms no other frame.
 */
#include "functions.h"
#include "lanes.h"

#include <string.h>

enum {
  STRIP = ROWS * LANES, /* rows of A in a register tile */
  CHUNK = 128,          /* columns of a strip that stay in a 32 KiB cache */
  PHASES = 4,           /* entries or frames that two splits take together */
  BRANCHES = 3,         /* convolutions of one split: shared, even frames, odd frames */
  PARTS = BRANCHES * BRANCHES,
  STEPS = SI_BLOCK / PHASES, /* outputs of each part */
  SHORTEST_FAST_RUN = 48,    /* below it the additions cost more than the split saves */
  MOST_FAST_SPANS = 4096 / SHORTEST_FAST_RUN,
};

/* Columns of A that take the fast form. */
typedef struct {
  unsigned first, end;     /* multiples of PHASES */
  const double *sequences; /* part 0's, at s = 0; each reaches back to s = 1 - groups */
  size_t stride;           /* from one part's sequence to the next */
} fast_span;

typedef struct {
  const si_symmetric *a;
  const si_shape *shape;
  si_block block;
  unsigned span_count;
  fast_span spans[MOST_FAST_SPANS];
  _Alignas(64) double strip[CHUNK * STRIP];
  _Alignas(64) double parts[PARTS][STEPS * STRIP];
} product;

/* One split of three neighbouring samples. */
SI_INLINE double branch(int which, double before, double at, double after) {
  return which == 0 ? at : which == 1 ? before - at : after - at;
}

/* The nine sequences for w[1 - length] ... w[SI_BLOCK - 1]. */
static void split_signal(const double *w, ptrdiff_t length, double *sequences, size_t stride) {
  for (ptrdiff_t s = 1 - length / PHASES; s < STEPS; s++) {
    const double *near = w + PHASES * s - (PHASES - 1);
    SI_UNROLL for (int part = 0; part < PARTS; part++) {
      const int first = part / BRANCHES;
      (sequences + part * stride)[s] = branch(
          part % BRANCHES, branch(first, near[0], near[1], near[2]),
          branch(first, near[2], near[3], near[4]), branch(first, near[4], near[5], near[6]));
    }
  }
}

static void find_fast_spans(product *p) {
  p->span_count = 0;
  double *room = p->a->scratch;
  for (const si_run *run = p->shape->runs; run < p->shape->runs + p->shape->run_count; run++) {
    const unsigned first = si_round_up(run->first, PHASES);
    const unsigned end = (run->first + run->count) / PHASES * PHASES;
    if (end < first + SHORTEST_FAST_RUN)
      continue;
    const double *w = p->block.base + p->shape->term_at[first];
    const size_t history = (end - first) / PHASES - 1;
    const size_t stride = history + STEPS;
    split_signal(w, end - first, room + history, stride);
    p->spans[p->span_count++] = (fast_span){first, end, room + history, stride};
    room += PARTS * stride;
  }
}

/* strip[j - first][r] = A's vector r from `row`, in column j. */
static void copy_strip(product *p, size_t row, size_t rows, size_t first, size_t end) {
  for (size_t r = 0; r < rows; r++, row += LANES) {
    double *to = p->strip + r * LANES;
    for (size_t column = first; column < end; column += LANES, to += (size_t)LANES * STRIP) {
      const bool mirrored = column / SI_TILE > row / SI_TILE;
      const size_t down = mirrored ? column : row;
      const size_t across = mirrored ? row : column;
      const double *from = si_symmetric_tile(p->a, down / SI_TILE, across / SI_TILE) +
                           across % SI_TILE * SI_TILE + down % SI_TILE;
      si_doubles square[LANES];
      SI_UNROLL for (size_t j = 0; j < LANES; j++) {
        square[j] = load(from + j * SI_TILE);
      }
      if (mirrored)
        transpose(square);
      SI_UNROLL for (size_t j = 0; j < LANES; j++) {
        store(to + j * STRIP, square[j]);
      }
    }
  }
}

/* U += columns first ... end - 1 of the strip, which start at `strip`, times their terms. */
SI_INLINE void add_plain(int rows, const product *p, const double *strip, size_t first, size_t end,
                         double *const u[ROWS]) {
  for (size_t frame = 0; frame < p->block.count; frame += TIMES) {
    double *at[ROWS];
    SI_UNROLL for (int r = 0; r < rows; r++) {
      at[r] = u[r] + frame * SI_TILE;
    }
    sums s;
    sums_load(&s, TIMES, rows, at, SI_TILE);
    const double *column = strip;
    for (size_t j = first; j < end; j++, column += STRIP) {
      si_doubles vectors[ROWS];
      SI_UNROLL for (ptrdiff_t r = 0; r < rows; r++) {
        vectors[r] = load(column + r * LANES);
      }
      sums_add(&s, TIMES, rows, vectors, p->block.base + frame + p->shape->term_at[j], 1);
    }
    sums_store(&s, TIMES, rows, at, SI_TILE);
  }
}

/* One of the nine convolutions. Its filter is the sum of `count` of each four columns: the one at
 * `strip`, and those `near` and, if there are four, twice `near` and three times `near` after. */
SI_INLINE void add_part(int rows, int times, int count, const double *strip, ptrdiff_t near,
                        const double *sequence, size_t groups, double *part) {
  double *const at[ROWS] = {part, part + LANES, part + (ptrdiff_t)2 * LANES};
  sums s;
  sums_load(&s, times, rows, at, STRIP);
  for (size_t g = 0; g < groups; g++, strip += (ptrdiff_t)PHASES * STRIP, sequence--) {
    si_doubles filter[ROWS];
    SI_UNROLL for (ptrdiff_t r = 0; r < rows; r++) {
      const double *column = strip + r * LANES;
      filter[r] = load(column);
      if (count > 1)
        filter[r] += load(column + near);
      if (count > 2)
        filter[r] += load(column + 2 * near) + load(column + 3 * near);
    }
    /* Hides that steps share samples. Compilers would keep them in registers that we need. */
    __asm__("" : "+r"(sequence));
    sums_add(&s, times, rows, filter, sequence, 1);
  }
  sums_store(&s, times, rows, at, STRIP);
}

SI_INLINE void add_parts(int rows, int times, product *p, const double *strip,
                         const double *sequence, size_t stride, size_t groups) {
  for (size_t step = 0; step * PHASES < p->block.count; step += times) {
    for (size_t part = 0; part < PARTS; part++) {
      /* Branch 0 takes both entries of a pair, branch 1 the odd one and branch 2 the even one. */
      const size_t first = part / BRANCHES;
      const size_t second = part % BRANCHES;
      const double *from = strip + (ptrdiff_t)STRIP * ((first == 1) + 2 * (second == 1));
      const double *samples = sequence + part * stride + step;
      double *to = p->parts[part] + step * STRIP;
      if (part == 0)
        add_part(rows, times, PHASES, from, STRIP, samples, groups, to);
      else if (first == 0 || second == 0)
        add_part(rows, times, 2, from, first == 0 ? STRIP : 2 * STRIP, samples, groups, to);
      else
        add_part(rows, times, 1, from, 0, samples, groups, to);
    }
  }
}

SI_INLINE void add_fast(int rows, product *p, const double *strip, const fast_span *span,
                        size_t first, size_t end) {
  const double *sequence = span->sequences - (first - span->first) / PHASES;
  const size_t groups = (end - first) / PHASES;
  if ((int)TIMES == STEPS && p->block.count > SI_BLOCK / 2)
    add_parts(rows, TIMES, p, strip, sequence, span->stride, groups);
  else if (p->block.count > SI_TILE)
    add_parts(rows, STEPS / 2, p, strip, sequence, span->stride, groups);
  else
    add_parts(rows, STEPS / 4, p, strip, sequence, span->stride, groups);
}

/* Each frame is the sum of four parts: of each split, the shared branch and its own. */
static void join_parts(product *p, size_t rows, double *const u[ROWS]) {
  for (size_t step = 0; step * PHASES < p->block.count; step++) {
    for (size_t r = 0; r < rows; r++) {
      si_doubles part[BRANCHES][BRANCHES];
      SI_UNROLL for (int i = 0; i < PARTS; i++) {
        double *at = p->parts[i] + step * STRIP + r * LANES;
        part[i / BRANCHES][i % BRANCHES] = load(at);
        store(at, (si_doubles){0});
      }
      SI_UNROLL for (size_t phase = 0; phase < PHASES; phase++) {
        const size_t first = 1 + phase % 2;
        const size_t second = 1 + phase / 2;
        double *to = u[r] + (step * PHASES + phase) * SI_TILE;
        store(to,
              load(to) + (part[0][0] + part[0][second]) + (part[first][0] + part[first][second]));
      }
    }
  }
}

static void multiply_chunk(product *p, size_t rows, unsigned first, unsigned end,
                           double *const u[ROWS]) {
  const fast_span *span = p->spans;
  const fast_span *spans_end = p->spans + p->span_count;
  for (unsigned column = first, stop; column < end; column = stop) {
    while (span < spans_end && span->end <= column)
      span++;
    const double *strip = p->strip + (size_t)(column - first) * STRIP;
    if (span < spans_end && span->first <= column) {
      stop = si_min(span->end, end);
      WITH_ROWS(rows, add_fast, p, strip, span, column, stop);
    } else {
      stop = span < spans_end ? si_min(span->first, end) : end;
      WITH_ROWS(rows, add_plain, p, strip, column, stop, u);
    }
  }
}

void SI_KERNEL(si_multiply_block)(si_symmetric *a, const si_shape *shape, si_block block) {
  product p;
  p.a = a;
  p.shape = shape;
  p.block = block;
  find_fast_spans(&p);
  if (p.span_count)
    memset(p.parts, 0, sizeof p.parts);
  for (unsigned row = 0, rows; row < a->padded; row += rows * LANES) {
    rows = rows_to_take((a->padded - row) / LANES);
    double *u[ROWS];
    locate_rows(u, ROWS, a->panel + (size_t)a->waiting * SI_TILE, SI_PANEL_STRIDE, row);
    for (size_t r = 0; r < rows; r++)
      for (size_t frame = 0; frame < block.count; frame++)
        store(u[r] + frame * SI_TILE, (si_doubles){0});
    for (unsigned first = 0; first < a->size; first += CHUNK) {
      const unsigned end = si_min(first + CHUNK, a->size);
      copy_strip(&p, row, rows, first, end);
      multiply_chunk(&p, rows, first, end, u);
    }
    if (p.span_count)
      join_parts(&p, rows, u);
  }
}
