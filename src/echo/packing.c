/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "echo/packing.h"

static void archive_pair(si_archive *archive, float *low, float *high) {
  uint32_t halves[2];
  memcpy(&halves[0], low, sizeof *low);
  memcpy(&halves[1], high, sizeof *high);
  uint64_t word = halves[0] | (uint64_t)halves[1] << 32;
  si_archive_bits(archive, &word);
  halves[0] = (uint32_t)word;
  halves[1] = (uint32_t)(word >> 32);
  memcpy(low, &halves[0], sizeof *low);
  memcpy(high, &halves[1], sizeof *high);
}

void si_echo_archive_reals(si_archive *archive, si_floats *values, const si_echo_plan *plan) {
  float *bands = (float *)values;
  for (size_t band = 0; band < plan->bands; band += 2)
    archive_pair(archive, bands + band, bands + band + 1);
}

void si_echo_archive_spectra(si_archive *archive, si_complexes *values, size_t vectors,
                             size_t stride, size_t count) {
  if (archive->mode == SI_ARCHIVE_MEASURE) {
    archive->used += count * vectors * sizeof *values;
    return;
  }
  for (size_t i = 0; i < count; i++)
    for (size_t v = 0; v < vectors; v++) {
      si_complexes *value = values + v * stride + i;
      for (size_t lane = 0; lane < SI_FLOAT_LANES; lane++)
        archive_pair(archive, (float *)&value->re + lane, (float *)&value->im + lane);
    }
}

void si_echo_archive_terms(si_archive *archive, si_complexes *values, const si_echo_plan *plan) {
  const size_t bass = SI_ECHO_BASS_VECTORS;
  const size_t stride = plan->bass_terms;
  si_echo_archive_spectra(archive, values, bass, stride, stride);
  si_echo_archive_spectra(archive, values + bass * stride, si_echo_vectors(plan) - bass, stride,
                          plan->terms);
}

void si_echo_archive_each(si_archive *archive, float *const *values) {
  for (; *values; values++)
    si_archive_floats(archive, *values, 1);
}
