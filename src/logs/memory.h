/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The memory of this folder's calls. */
#pragma once

#include "sysident-base.h"

/* Zeroed room for `count` items. NULL, with the error, if there is none or it passes the limit. */
void *si_log_memory(uint64_t count, size_t item_size, sysident_error *error);
