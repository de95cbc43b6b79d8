/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* sysident_find_offset() in memory that the caller has set aside. */
#pragma once

#include "signal/transform.h"

typedef struct {
  size_t lags; /* set it to the frames of both excerpts before placing */
  si_transform transform;
  float complex *played, *recorded; /* [bin] */
} si_offset_search;

void si_offset_search_place(void *search, si_arena *arena);

/* The excerpts must be finite. */
sysident_offset si_offset_search_run(si_offset_search *s, sysident_excerpt played,
                                     sysident_excerpt recorded);
