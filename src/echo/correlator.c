/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How steadily the phase of one signal follows the past of another, lag by lag:
 *
 *   score[l] = sum over bands of | sum over t of forgetting^age a(t) conj(b(t - l)) |^2
 *
 * Both have unit modulus (the phase transform), so a loud talker counts for no more than a quiet
 * echo. */
#include "echo/correlator.h"

void si_echo_correlator_place(si_echo_correlator *correlator, const si_echo_plan *plan, size_t lags,
                              size_t channels, float seconds, si_arena *arena) {
  *correlator = (si_echo_correlator){
      .lags = lags,
      .channels = channels,
      .forgetting = si_echo_forgetting(plan, seconds / SI_ECHO_CORRELATOR_STRIDE),
  };
  correlator->sums =
      si_arena_take(arena, SI_ECHO_DETECTOR_VECTORS * lags * channels, sizeof(si_complexes));
  correlator->scores = si_arena_take(arena, lags, sizeof(float));
}

void si_echo_keep_phases(const si_complexes *spectrum, float floor, si_complexes *phases) {
  for (size_t v = 0; v < SI_ECHO_DETECTOR_VECTORS; v++)
    phases[v] = si_unit(spectrum[v], floor);
}

void si_echo_correlator_add(si_echo_correlator *correlator, const si_complexes *present,
                            const si_echo_ring *past, size_t offset) {
  const size_t count = correlator->lags * correlator->channels;
  const si_floats forgetting = si_all(correlator->forgetting);
  for (size_t v = 0; v < SI_ECHO_DETECTOR_VECTORS; v++) {
    const si_complexes now = si_conjugate(present[v]);
    const si_complexes *before = si_echo_ring_at(past, v, offset);
    si_complexes *sums = correlator->sums + v * count;
    for (size_t i = 0; i < count; i++)
      sums[i] = si_add_product(si_scaled(sums[i], forgetting), now, before[i]);
  }
}

float si_echo_correlator_chance(const si_echo_correlator *correlator, float before,
                                const si_complexes *present, const si_echo_ring *past) {
  si_floats active = {0};
  for (size_t v = 0; v < SI_ECHO_DETECTOR_VECTORS; v++)
    for (size_t i = 0; i < correlator->channels; i++)
      active += si_power(present[v]) * si_power(si_echo_ring_at(past, v, 0)[i]);
  return correlator->forgetting * correlator->forgetting * before + si_total(active);
}

void si_echo_correlator_score(si_echo_correlator *correlator) {
  const size_t channels = correlator->channels;
  const size_t count = correlator->lags * channels;
  for (size_t lag = 0; lag < correlator->lags; lag++) {
    si_floats score = {0};
    for (size_t i = lag * channels; i < (lag + 1) * channels; i++)
      for (size_t v = 0; v < SI_ECHO_DETECTOR_VECTORS; v++)
        score += si_power(correlator->sums[v * count + i]);
    correlator->scores[lag] = si_total(score);
  }
}

void si_echo_correlator_scale(si_echo_correlator *correlator, float factor) {
  si_scale_all(correlator->sums, SI_ECHO_DETECTOR_VECTORS * correlator->lags * correlator->channels,
               factor);
}

void si_echo_correlator_shift(si_echo_correlator *correlator, int lags) {
  const size_t count = correlator->lags * correlator->channels;
  for (size_t v = 0; v < SI_ECHO_DETECTOR_VECTORS; v++)
    si_shift_all(correlator->sums + v * count, count, -lags * (int)correlator->channels);
}

void si_echo_correlator_archive(si_echo_correlator *correlator, si_archive *archive) {
  const size_t count = correlator->lags * correlator->channels;
  si_echo_archive_spectra(archive, correlator->sums, SI_ECHO_DETECTOR_VECTORS, count, count);
}
