/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The exact recursion for a block of frames, in register-blocked products.
 *
 * One pass over A gives A X for the whole block. Each group of frames then corrects its columns for
 * the downdates that wait in V, is factored (group.h), and joins V itself. */
#include "kernels/functions.h"
#include "kernels/group.h"

#include <string.h>

enum {
  /* Vectors of frames in a register tile, and columns to go with them. */
  FRAME_VECTORS = TILE_VECTORS < 2 ? 1 : 2,
  /* Independent sums that hide the latency of a multiply-add. */
  CHAINS = 8,
};

/* c[k][frame] = (column k of the panel)' x[frame], or the same for J times the column, for SI_TILE
 * columns and frames. */
SI_INLINE void project(bool turned, const si_shape *shape, const double *columns,
                       const double *frames, double *c) {
  for (ptrdiff_t frame = 0; frame < SI_TILE; frame += (ptrdiff_t)FRAME_VECTORS * LANES) {
    for (ptrdiff_t k = 0; k < SI_TILE; k += TIMES) {
      sums s;
      sums_clear(&s, TIMES, FRAME_VECTORS);
      const double *tile = columns + k * SI_TILE;
      for (unsigned top = 0; top < shape->terms; top += SI_TILE, tile += SI_PANEL_STRIDE) {
        const size_t height = si_min(shape->terms - top, SI_TILE);
        for (size_t pair = 0; pair < height; pair += 1 + turned) {
          SI_UNROLL for (size_t part = 0; part <= turned; part++) {
            const double *x = frames + frame + shape->term_at[top + pair + part];
            const double sign = turned ? si_turn_sign(part) : 1;
            const si_doubles vectors[ROWS] = {
                sign * load(x), sign * load(x + (ptrdiff_t)(FRAME_VECTORS - 1) * LANES)};
            sums_add(&s, TIMES, FRAME_VECTORS, vectors, tile + pair + (part ^ turned), SI_TILE);
          }
        }
      }
      double *to = c + k * SI_TILE + frame;
      double *const at[ROWS] = {to, to + LANES};
      sums_store(&s, TIMES, FRAME_VECTORS, at, SI_TILE);
    }
  }
}

SI_APART void project_group(bool turned, const si_shape *shape, const double *columns,
                            const double *frames, double *c) {
  if (turned)
    project(true, shape, columns, frames, c);
  else
    project(false, shape, columns, frames, c);
}

/* errors = y - h'X for a tile of frames, and if `tracks`, slopes = psi'X. */
SI_INLINE void target_errors(bool tracks, const si_shape *shape, const double *h, const double *psi,
                             const double *frames, const double *y, double *errors,
                             double *slopes) {
  const size_t ways = CHAINS / TILE_VECTORS;
  si_doubles sum[CHAINS], slope[CHAINS];
  SI_UNROLL for (int i = 0; i < CHAINS; i++) {
    sum[i] = slope[i] = (si_doubles){0};
  }
  size_t j = 0;
  for (; j + ways <= shape->terms; j += ways) {
    SI_UNROLL for (int i = 0; i < CHAINS; i++) {
      const size_t term = j + i / TILE_VECTORS;
      const si_doubles x =
          load(frames + shape->term_at[term] + (ptrdiff_t)(i % TILE_VECTORS) * LANES);
      sum[i] += h[term] * x;
      if (tracks)
        slope[i % (CHAINS / 2)] += psi[term] * x;
    }
  }
  for (; j < shape->terms; j++) {
    SI_UNROLL for (ptrdiff_t v = 0; v < TILE_VECTORS; v++) {
      sum[v] += h[j] * load(frames + shape->term_at[j] + v * LANES);
      if (tracks)
        slope[v] += psi[j] * load(frames + shape->term_at[j] + v * LANES);
    }
  }
  SI_UNROLL for (int i = CHAINS - 1; i >= TILE_VECTORS; i--) {
    const int half = i >= CHAINS / 2 ? CHAINS / 2 : i >= CHAINS / 4 ? CHAINS / 4 : 1;
    sum[i - half] += sum[i];
    if (half < CHAINS / 2)
      slope[i - half] += slope[i];
  }
  SI_UNROLL for (ptrdiff_t v = 0; v < TILE_VECTORS; v++) {
    store(errors + v * LANES, load(y + v * LANES) - sum[v]);
    if (tracks)
      store(slopes + v * LANES, slope[v]);
  }
}

void SI_KERNEL(si_block_errors)(const si_shape *shape, const double *coefficients, si_block block,
                                double *errors) {
  for (size_t o = 0; o < shape->targets; o++) {
    for (size_t k = 0; k < block.count; k += SI_TILE) {
      target_errors(false, shape, coefficients + o * shape->padded, NULL, block.base + k,
                    block.base + k + shape->target_at[o], errors + o * SI_ERROR_STRIDE + k, NULL);
    }
  }
}

/* U -= V V'X, so that the group's columns of the panel hold P X. */
static void correct_for_waiting(const si_symmetric *p, const si_shape *shape, const double *frames,
                                double *u) {
  _Alignas(64) double c[SI_BLOCK * SI_TILE];
  for (unsigned part = 0; part < si_parts(shape); part++) {
    for (size_t k = 0; k < p->waiting; k += SI_TILE)
      project_group(part, shape, p->panel + k * SI_TILE, frames, c + k * SI_TILE);
    SI_KERNEL(si_subtract_panel)(p, c, part, u);
  }
}

SI_INLINE bool factor(factors *f, si_recursion *recursion, unsigned *safe, si_weights weights,
                      unsigned targets, int parts) {
  elimination e;
  prepare_elimination(&e, recursion, weights, targets, parts);
  SI_UNROLL for (ptrdiff_t v = 0; v < TILE_VECTORS; v++) {
    e.first[v] = load(recursion->innovations->errors + recursion->innovations->count + v * LANES);
    SI_UNROLL for (int i = 0; i < parts * SI_TILE; i++) {
      e.g[i / SI_TILE][i % SI_TILE][v] = load(f->g[i / SI_TILE][i % SI_TILE] + v * LANES);
    }
  }
  begin_elimination(&e);
  FOR_EACH_FRAME(factor_frame, f, &e);
  return end_elimination(&e, recursion, safe);
}

SI_INLINE void load_columns(const si_symmetric *p, size_t row, si_doubles columns[SI_TILE]) {
  SI_UNROLL for (size_t k = 0; k < SI_TILE; k++) {
    columns[k] = load(si_symmetric_panel(p, row) + (p->waiting + k) * SI_TILE);
  }
}

/* Once V stands. */
SI_INLINE void move_sensitivity(int parts, const factors *f, const si_recursion *recursion,
                                size_t target, const double *steps) {
  const si_symmetric p = *recursion->p;
  _Alignas(64) double scales[SI_TILE]; /* a copy, which the stores cannot be thought to change */
  memcpy(scales, f->root_inverse, sizeof scales);
  for (size_t row = 0; row < p.padded; row += LANES) {
    si_doubles v[SI_TILE];
    load_columns(&p, row, v);
    move_by_tile(parts, recursion->sensitivity + target * p.padded + row, p.padded, v, scales,
                 steps, SI_TILE);
  }
}

/* Turns U into V, and moves H and psi. */
SI_INLINE void apply(int parts, const factors *f, const si_recursion *recursion,
                     const double *errors) {
  const si_symmetric p = *recursion->p;
  const size_t targets = recursion->shape->targets;
  _Alignas(64) double steps[2 * SI_TILE] = {0};
  /* The wait for the first target's steps is hidden behind the work on V. */
  if (recursion->sensitivity)
    solve_sensitivity(parts, f, recursion->innovations, 0, steps);
  for (size_t row = 0; row < p.padded; row += LANES) {
    si_doubles v[SI_TILE];
    load_columns(&p, row, v);
    SI_UNROLL for (size_t k = 0; k < SI_TILE; k++) {
      const si_doubles gain = v[k] * f->inverse[k];
      SI_UNROLL for (size_t i = k + 1; i < SI_TILE; i++) {
        v[i] -= f->g[0][k][i] * gain;
        if (parts == 2)
          v[i] -= f->g[1][k][i] * turn(gain);
      }
      store(si_symmetric_panel(&p, row) + (p.waiting + k) * SI_TILE, v[k] * f->root_inverse[k]);
    }
    for (size_t o = 0; o < targets; o += parts)
      move_by_tile(parts, recursion->coefficients + o * p.padded + row, p.padded, v, f->inverse,
                   errors + o * SI_ERROR_STRIDE, SI_ERROR_STRIDE);
  }
  for (size_t o = 0; recursion->sensitivity && o < targets; o += parts) {
    if (o > 0)
      solve_sensitivity(parts, f, recursion->innovations, o, steps);
    move_sensitivity(parts, f, recursion, o, steps);
  }
}

SI_APART void apply_factors(const factors *f, const si_recursion *recursion, const double *errors) {
  if (recursion->shape->is_complex)
    apply(2, f, recursion, errors);
  else
    apply(1, f, recursion, errors);
}

/* Writes the tile's errors and slopes, as they are at its start, after the epoch's last. */
SI_APART void find_errors(const si_recursion *recursion, const double *frames) {
  const si_shape *shape = recursion->shape;
  const si_innovations *innovations = recursion->innovations;
  if (!recursion->sensitivity)
    SI_KERNEL(si_block_errors)
  (shape, recursion->coefficients, (si_block){frames, SI_TILE},
   innovations->errors + innovations->count);
  for (size_t o = 0, at = innovations->count; recursion->sensitivity && o < shape->targets;
       o++, at += SI_ERROR_STRIDE)
    target_errors(true, shape, recursion->coefficients + o * shape->padded,
                  recursion->sensitivity + o * shape->padded, frames, frames + shape->target_at[o],
                  innovations->errors + at, innovations->slopes + at);
}

/* Returns the tile's leading block-safe frames. */
SI_APART unsigned learn_tile(si_recursion *recursion, const double *frames) {
  const si_shape *shape = recursion->shape;
  si_symmetric *p = recursion->p;
  double *u = p->panel + (size_t)p->waiting * SI_TILE;
  double *errors = recursion->innovations->errors + recursion->innovations->count;
  factors f;
  unsigned safe;
  find_errors(recursion, frames);
  if (p->waiting)
    correct_for_waiting(p, shape, frames, u);
  for (unsigned part = 0; part < si_parts(shape); part++)
    project_group(part, shape, u, frames, f.g[part][0]);
  if (WITH_WEIGHTS(recursion, factor, &f, recursion, &safe)) {
    apply_factors(&f, recursion, errors);
    p->waiting += SI_TILE;
  }
  return safe;
}

/* Frames that share a pass over A. Waiting costs a frame about n multiply-adds for each of them,
 * which only a larger A repays. Complex frames pay twice. */
static unsigned frames_per_pass(const si_symmetric *p) {
  const unsigned smallest_for_whole_blocks = p->is_complex ? 200 : 80;
  return p->size < smallest_for_whole_blocks ? SI_BLOCK / 2 : SI_BLOCK;
}

/* Readies as many of the frames as the panel has room for. Returns how many. */
static unsigned begin_pass(const si_recursion *recursion, si_block frames) {
  si_symmetric *p = recursion->p;
  const unsigned most = frames_per_pass(p);
  if (p->waiting + SI_TILE > most)
    SI_KERNEL(si_flush)(p);
  if (p->size <= SMALL_TERMS)
    return frames.count;
  frames.count = si_min(frames.count, (most - p->waiting) / SI_TILE * SI_TILE);
  SI_KERNEL(si_multiply_block)(p, recursion->shape, frames);
  return frames.count;
}

unsigned SI_KERNEL(si_learn_block)(si_recursion *recursion, si_block block) {
  const bool small = recursion->p->size <= SMALL_TERMS;
  for (unsigned done = 0, ready = 0; done < block.count; done += SI_TILE) {
    if (done == ready)
      ready += begin_pass(recursion, si_block_part(block, done, block.count - done));
    const unsigned safe = small ? SI_KERNEL(si_learn_small)(recursion, block.base + done)
                                : learn_tile(recursion, block.base + done);
    if (safe < SI_TILE)
      return done + safe;
    if (recursion->lost_weight && recursion->pauses)
      return done + SI_TILE;
  }
  return block.count;
}
