/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The most recent frames that carried information, with the labels that they now bear. */
#pragma once

#include "jmls/tally.h"
#include "util/arena.h"

#include <string.h>

typedef struct {
  unsigned regressors, targets, capacity;
  unsigned count, next;
  double *rows; /* ring of [capacity][regressors + targets] */
  int *labels;  /* ring of [capacity] */
} si_window;

static inline void si_window_place(si_window *window, si_arena *arena) {
  const uint64_t width = window->regressors + window->targets;
  window->rows = si_arena_take(arena, window->capacity * width, sizeof(double));
  window->labels = si_arena_take(arena, window->capacity, sizeof(int));
}

/* Frame 0 is the oldest. */
static inline size_t si_window_slot(const si_window *window, unsigned frame) {
  const unsigned slot = window->next + window->capacity - window->count + frame;
  return slot < window->capacity ? slot : slot - window->capacity;
}

/* The regressors, followed by the targets. */
static inline const double *si_window_row(const si_window *window, unsigned frame) {
  return window->rows + si_window_slot(window, frame) * (window->regressors + window->targets);
}

static inline int *si_window_label(const si_window *window, unsigned frame) {
  return &window->labels[si_window_slot(window, frame)];
}

static inline void si_window_push(si_window *window, const double *row, int label) {
  const size_t width = window->regressors + window->targets;
  memcpy(window->rows + window->next * width, row, width * sizeof(double));
  window->labels[window->next] = label;
  window->next = window->next + 1 < window->capacity ? window->next + 1 : 0;
  window->count += window->count < window->capacity;
}

/* Counts all the labels, or with `count` at -1 takes them back. */
static inline void si_window_tally(const si_window *window, si_tally *tally, double count) {
  int previous = SI_OUTLIER;
  for (unsigned t = 0; t < window->count; t++) {
    const int label = *si_window_label(window, t);
    si_tally_add(tally, previous, label, count);
    previous = label;
  }
}
