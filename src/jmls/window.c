/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/window.h"

void si_window_place(si_window *window, si_arena *arena) {
  const uint64_t width = window->regressors + window->targets;
  window->rows = si_arena_take(arena, window->capacity * width, sizeof(double));
  window->labels = si_arena_take(arena, window->capacity, sizeof(int));
}

void si_window_count_labels(const si_window *window, si_label_counts *counts, double count) {
  int previous = SI_OUTLIER;
  for (unsigned t = 0; t < window->count; t++) {
    const int label = *si_window_label(window, t);
    si_label_counts_add(counts, previous, label, count);
    previous = label;
  }
}

void si_window_archive(si_window *window, unsigned modes, si_archive *archive) {
  const size_t width = window->regressors + window->targets;
  si_archive_count(archive, &window->count, window->capacity);
  if (si_archive_loads(archive))
    window->next = window->count % window->capacity;
  for (unsigned t = 0; t < window->count; t++) {
    si_archive_reals(archive, window->rows + si_window_slot(window, t) * width, width);
    si_label_archive(si_window_label(window, t), modes, archive);
  }
}
