/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A few values in order, for statistics that wild ones cannot move. qsort() may allocate. */
#pragma once

enum {
  SI_QUANTILE_VALUES = 63
};

typedef struct {
  unsigned count;
  double sorted[SI_QUANTILE_VALUES];
} si_quantiles;

static inline void si_quantiles_add(si_quantiles *quantiles, double value) {
  unsigned place = quantiles->count++;
  for (; place > 0 && quantiles->sorted[place - 1] > value; place--)
    quantiles->sorted[place] = quantiles->sorted[place - 1];
  quantiles->sorted[place] = value;
}
