/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "util/arena.h"

#include "util/fail.h"

#include <stdlib.h>

enum {
  CACHE_LINE = 64,
  MIB_SHIFT = 20,
};

void *si_arena_take(si_arena *arena, uint64_t count, size_t item_size) {
  char *start = arena->base ? arena->base + arena->used : NULL;
  arena->used += (count * item_size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
  return start;
}

sysident_status si_arena_build(void (*place)(void *object, si_arena *arena), void *object,
                               void **memory, sysident_error *error) {
  si_arena arena = {0};
  place(object, &arena);
  const unsigned long long mib = (arena.used >> MIB_SHIFT) + 1;
  if (arena.used > SYSIDENT_MAX_MEMORY)
    return si_fail(error, SYSIDENT_ERROR_LIMIT,
                   "These settings need %llu MiB of memory, and the limit is %llu MiB. Use a "
                   "shorter model, or fewer channels or modes.",
                   mib, (unsigned long long)(SYSIDENT_MAX_MEMORY >> MIB_SHIFT));
  /* calloc() leaves untouched pages unmapped, so parts that a job never uses cost nothing. */
  char *block = calloc(1, arena.used + CACHE_LINE);
  *memory = block;
  if (!block)
    return si_fail(error, SYSIDENT_ERROR_MEMORY,
                   "Could not allocate the %llu MiB of memory that these settings need. Use a "
                   "shorter model, or raise the process's memory limit.",
                   mib);
  arena = (si_arena){.base = block + (CACHE_LINE - (uintptr_t)block % CACHE_LINE)};
  place(object, &arena);
  return SYSIDENT_OK;
}
