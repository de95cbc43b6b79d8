/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "refit/store.h"

#include "robust/scale.h"

#include <string.h>

enum {
  SPANS = 4,            /* of capacity */
  MOST_VALUES = 1 << 24 /* 128 MiB. Only hundreds of static terms or targets reach it. */
};

static size_t term_lines(const si_shape *shape) {
  return (size_t)si_parts(shape) * shape->run_count;
}

static size_t line_count(const si_shape *shape) {
  return term_lines(shape) + shape->targets;
}

static size_t line_stride(const si_store *store) {
  return si_round_up(store->capacity + SI_BLOCK, 2 * SI_TILE) + SI_TILE;
}

static double *line(const si_store *store, size_t index) {
  return store->values + index * line_stride(store);
}

static unsigned padding(const si_store *store) {
  return store->shape.longest_run - 1;
}

void si_store_place(si_store *store, const si_shape *source, si_arena *arena) {
  const size_t lines = line_count(source);
  *store = (si_store){.source = source, .shape = *source};
  store->span = si_min(si_window_frames(source->terms), MOST_VALUES / SPANS / lines);
  store->capacity = SPANS * store->span + padding(store);
  si_arena_take(arena, SI_TILE, sizeof(double)); /* may be read (shape.h) */
  store->values = si_arena_take(arena, lines * line_stride(store), sizeof(double));
  store->variances = si_arena_take(arena, store->capacity, sizeof(double));
  store->offsets = si_arena_take(arena, (size_t)source->terms + source->targets, sizeof(ptrdiff_t));
  if (!store->offsets)
    return;
  store->shape.term_at = store->offsets;
  store->shape.target_at = store->offsets + source->terms;
  const size_t parts = si_parts(source);
  for (size_t r = 0; r < source->run_count; r++)
    for (size_t j = 0; j < source->runs[r].count; j++)
      store->offsets[source->runs[r].first + j] =
          line(store, parts * r + j % parts) - j / parts - store->values;
  for (size_t o = 0; o < source->targets; o++)
    store->offsets[source->terms + o] = line(store, term_lines(source) + o) - store->values;
}

void si_store_clear(si_store *store) {
  store->end = 0;
  store->overflowed = false;
}

void si_store_archive(si_store *store, si_archive *archive) {
  si_archive_count(archive, &store->end, store->capacity);
  si_archive_flag(archive, &store->overflowed);
  for (size_t i = 0; i < line_count(store->source); i++)
    si_archive_reals(archive, line(store, i), store->end);
  si_archive_reals(archive, store->variances, store->end);
  for (unsigned place = 0; place < si_min(padding(store), store->end); place++)
    store->variances[place] = 0;
}

static void pad(si_store *store) {
  for (size_t i = 0; i < line_count(store->source); i++)
    memset(line(store, i) + store->end, 0, padding(store) * sizeof(double));
  memset(store->variances + store->end, 0, padding(store) * sizeof(double));
  store->end += padding(store);
}

void si_store_append(si_store *store, si_block frames, bool joined,
                     const si_innovations *innovations, unsigned first) {
  const si_shape *source = store->source;
  store->overflowed |= store->end + padding(store) + frames.count > store->capacity;
  if (store->overflowed)
    return;
  joined &= store->end > 0;
  if (!joined)
    pad(store);
  for (size_t i = 0; i < term_lines(source); i++) {
    const si_run run = source->runs[i / si_parts(source)];
    const size_t older = joined ? 0 : si_lags(source, run) - 1;
    memcpy(line(store, i) + store->end - older,
           frames.base + source->term_at[run.first + i % si_parts(source)] - older,
           (older + frames.count) * sizeof(double));
  }
  for (size_t o = 0; o < source->targets; o++)
    memcpy(line(store, term_lines(source) + o) + store->end, frames.base + source->target_at[o],
           frames.count * sizeof(double));
  for (size_t k = first; k < first + frames.count; k++)
    store->variances[store->end++] = si_frame_variance_as_learnt(innovations, k);
}

unsigned si_store_drop_before(si_store *store, unsigned place) {
  const unsigned dropped = si_max(place, padding(store)) - padding(store);
  store->end -= dropped;
  for (size_t i = 0; i < line_count(store->source); i++)
    memmove(line(store, i), line(store, i) + dropped, store->end * sizeof(double));
  memmove(store->variances, store->variances + dropped, store->end * sizeof(double));
  memset(store->variances, 0, padding(store) * sizeof(double));
  return dropped;
}

si_block si_store_next(const si_store *store, unsigned *place, unsigned end) {
  while (*place < end && store->variances[*place] == 0)
    ++*place;
  unsigned count = 0;
  while (count < SI_BLOCK && *place + count < end && store->variances[*place + count] != 0)
    count++;
  return (si_block){store->values + *place, count};
}

unsigned si_store_count(const si_store *store, unsigned from, unsigned end) {
  unsigned count = 0;
  for (unsigned place = from; place < end; place++)
    count += store->variances[place] != 0;
  return count;
}
