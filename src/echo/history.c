/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "echo/history.h"

void si_echo_history_place(si_echo_history *history, size_t vectors, size_t frames, size_t channels,
                           si_arena *arena) {
  *history = (si_echo_history){
      .values = si_arena_take(arena, 2 * vectors * frames * channels, sizeof(si_complexes)),
      .vectors = vectors,
      .length = frames * channels,
      .channels = channels,
  };
}

void si_echo_history_clear(si_echo_history *history) {
  memset(history->values, 0, 2 * history->vectors * history->length * sizeof(si_complexes));
}

void si_echo_history_push(si_echo_history *history, const si_complexes *spectrum) {
  const size_t length = history->length;
  history->newest = (history->newest ? history->newest : length) - 1;
  si_complexes *slot = history->values + history->newest;
  for (size_t v = 0; v < history->vectors; v++, slot += 2 * length)
    slot[0] = slot[length] = spectrum[v];
}
