/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The sizes of a long model's parts. */
#pragma once

#include <stddef.h>

enum {
  SI_CELL = 64, /* frames that are judged together; also the taps that are applied directly */
};

typedef struct {
  size_t taps;              /* n, for each input */
  unsigned inputs, targets; /* I and Q count as one each */
  unsigned parts;           /* of a signal */
  size_t bins;              /* N: the power of 2 from n up. Transforms take 2N values */
  size_t block;             /* B: frames from one model to the next */
  size_t stored;            /* frames that can be judged again: a power of 2 */
} si_long_plan;

static inline size_t si_long_terms(const si_long_plan *plan) {
  return plan->taps * plan->inputs;
}

/* The place of an input's first tap among the regressor's terms, where I and Q take turns. */
static inline size_t si_first_term(const si_long_plan *plan, size_t input) {
  return (input - input % plan->parts) * plan->taps + input % plan->parts;
}

static inline size_t si_fewer(size_t a, size_t b) {
  return a < b ? a : b;
}

static inline size_t si_more(size_t a, size_t b) {
  return a > b ? a : b;
}
