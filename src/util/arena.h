/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One allocation for each object, sized before it is made.
 *
 * An object's `place` function takes all its arrays from an arena. si_arena_build() runs it twice:
 * first on an arena that only counts and hands out NULL, then on real, zeroed memory. So a job that
 * is too large is refused before anything is allocated, and only one allocation can fail. */
#pragma once

#include "sysident-base.h"

typedef struct {
  char *base; /* NULL while counting */
  uint64_t used;
} si_arena;

/* Room for `count` items, aligned to a cache line. */
void *si_arena_take(si_arena *arena, uint64_t count, size_t item_size);

/* Runs place(object, arena) as above. On success the caller frees *memory with free(). */
sysident_status si_arena_build(void (*place)(void *object, si_arena *arena), void *object,
                               void **memory, sysident_error *error);
