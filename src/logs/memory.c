/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "logs/memory.h"

#include "util/fail.h"

#include <stdlib.h>

void *si_log_memory(uint64_t count, size_t item_size, sysident_error *error) {
  void *memory = count <= SYSIDENT_MAX_MEMORY / item_size ? calloc(count + 1, item_size) : NULL;
  if (!memory)
    si_fail(error, SYSIDENT_ERROR_MEMORY,
            "This log needs more memory than there is, or than the limit of 2 GiB. Use fewer rows "
            "or columns.");
  return memory;
}
