/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Drift does two things to an echo: it turns each band's phase, which drift.c follows, and it
 * slides the envelope along the taps. Against the second, the reference's frames slip by a sample
 * whenever the echo has moved by one. Each band is turned back by exp(-j omega slip), so that its
 * phase goes on as if nothing had slipped, and the frames before and after make one regressor. */
#include "echo/reference.h"

#include "echo/correlator.h"

/* A reference this quiet leaves no echo above a microphone's noise. */
#define REFERENCE_FLOOR 1e-7F

static size_t count_offsets(const si_echo_plan *plan) {
  return (size_t)si_echo_ring_frames(plan) * plan->references;
}

void si_echo_reference_place(si_echo_reference *reference, const si_echo_plan *plan,
                             si_arena *arena) {
  const size_t frames = si_echo_ring_frames(plan);
  reference->plan = plan;
  si_echo_ring_place(&reference->spectra, si_echo_vectors(plan), frames, plan->references, arena);
  si_echo_ring_place(&reference->phases, SI_ECHO_DETECTOR_VECTORS, frames, plan->references, arena);
  reference->offsets = si_arena_take(arena, count_offsets(plan), sizeof(si_echo_offset));
  reference->turn = si_echo_take_spectra(plan, 1, arena);
  reference->rotation = si_echo_take_spectra(plan, 1, arena);
  for (unsigned band = 0; arena->base && band < plan->bands; band++) {
    const double omega = 2 * M_PI * (band + 0.5) / plan->size;
    reference->turn[band / SI_FLOAT_LANES].re[band % SI_FLOAT_LANES] = (float)cos(omega);
    reference->turn[band / SI_FLOAT_LANES].im[band % SI_FLOAT_LANES] = (float)-sin(omega);
    reference->rotation[band / SI_FLOAT_LANES].re[band % SI_FLOAT_LANES] = 1;
  }
}

void si_echo_reference_push(si_echo_reference *reference, si_complexes *spectrum,
                            si_echo_offset offset) {
  memmove(reference->offsets + 1, reference->offsets,
          (count_offsets(reference->plan) - 1) * sizeof(si_echo_offset));
  reference->offsets[0] = offset;
  for (size_t v = 0; v < si_echo_vectors(reference->plan); v++)
    spectrum[v] = si_times(spectrum[v], reference->rotation[v]);
  si_echo_ring_push(&reference->spectra, spectrum);
  si_echo_keep_phases(spectrum, REFERENCE_FLOOR, spectrum);
  si_echo_ring_push(&reference->phases, spectrum);
}

void si_echo_reference_clear(si_echo_reference *reference) {
  si_echo_ring_clear(&reference->spectra);
  si_echo_ring_clear(&reference->phases);
  memset(reference->offsets, 0, count_offsets(reference->plan) * sizeof(si_echo_offset));
}

void si_echo_reference_slip(si_echo_reference *reference, int slip) {
  for (size_t v = 0; v < si_echo_vectors(reference->plan); v++) {
    const si_complexes turn = slip > 0 ? reference->turn[v] : si_conjugate(reference->turn[v]);
    reference->rotation[v] = si_unit(si_times(reference->rotation[v], turn), 0);
  }
}

void si_echo_reference_archive(si_echo_reference *reference, si_archive *archive) {
  si_echo_ring_archive(&reference->spectra, archive);
  si_echo_ring_archive(&reference->phases, archive);
  for (size_t i = 0; i < count_offsets(reference->plan); i++)
    SI_ECHO_ARCHIVE_FLOATS(archive, &reference->offsets[i].whole, &reference->offsets[i].swing);
  si_echo_archive_spectra(archive, reference->rotation, si_echo_vectors(reference->plan), 1, 1);
}
