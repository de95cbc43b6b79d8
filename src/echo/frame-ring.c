/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "echo/frame-ring.h"

void si_echo_ring_place(si_echo_ring *ring, size_t vectors, size_t frames, size_t channels,
                        si_arena *arena) {
  *ring = (si_echo_ring){
      .values = si_arena_take(arena, 2 * vectors * frames * channels, sizeof(si_complexes)),
      .vectors = vectors,
      .length = frames * channels,
      .channels = channels,
  };
}

void si_echo_ring_clear(si_echo_ring *ring) {
  memset(ring->values, 0, 2 * ring->vectors * ring->length * sizeof(si_complexes));
}

void si_echo_ring_push(si_echo_ring *ring, const si_complexes *spectrum) {
  const size_t length = ring->length;
  ring->newest = (ring->newest ? ring->newest : length) - 1;
  si_complexes *slot = ring->values + ring->newest;
  for (size_t v = 0; v < ring->vectors; v++, slot += 2 * length)
    slot[0] = slot[length] = spectrum[v];
}

void si_echo_ring_archive(si_echo_ring *ring, si_archive *archive) {
  const size_t length = ring->length;
  if (si_archive_loads(archive))
    ring->newest = 0;
  si_echo_archive_spectra(archive, ring->values + ring->newest, ring->vectors, 2 * length, length);
  for (size_t v = 0; si_archive_loads(archive) && v < ring->vectors; v++) {
    si_complexes *first = ring->values + 2 * length * v;
    memcpy(first + length, first, length * sizeof *first);
  }
}
