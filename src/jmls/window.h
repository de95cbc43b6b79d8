/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The most recent frames that carried information, with the labels that they now bear. */
#pragma once

#include "jmls/label-counts.h"
#include "util/arena.h"

#include <string.h>

typedef struct {
  unsigned regressors, targets, capacity;
  unsigned count, next;
  double *rows; /* ring of [capacity][regressors + targets] */
  int *labels;  /* ring of [capacity] */
} si_window;

/* The three sizes must be set. */
void si_window_place(si_window *window, si_arena *arena);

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

/* Overwrites one frame, and its label, with another. */
static inline void si_window_move(si_window *window, unsigned from, unsigned to) {
  const size_t width = window->regressors + window->targets;
  memmove(window->rows + si_window_slot(window, to) * width, si_window_row(window, from),
          width * sizeof(double));
  *si_window_label(window, to) = *si_window_label(window, from);
}

/* Counts all the labels, or with `count` at -1 takes them back. */
void si_window_count_labels(const si_window *window, si_label_counts *counts, double count);

/* Labels are those of `modes` indices. */
void si_window_archive(si_window *window, unsigned modes, si_archive *archive);
