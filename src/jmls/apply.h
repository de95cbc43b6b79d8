/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Carries the result of a search over to the live modes: gives each its index, relabels the
 * window, and rebuilds from it the estimators that have learnt from the wrong frames. */
#pragma once

#include "jmls/forward-filter.h"
#include "jmls/search.h"

/* What a result changes. */
typedef struct {
  si_forward_filter *filter; /* with its modes */
  si_window *window;
  si_search *search;  /* complete */
  uint32_t *deferred; /* one bit for each index that is to be rebuilt as soon as its mode is free */
  double *scratch;    /* [target][padded regressor] */
} si_live_parts;

/* Returns whether a mode is new. */
bool si_apply_search(const si_live_parts *parts);
