/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Tells a change of the echo path from a talker. Both raise the error, and near-end.c alone would
 * take either for a talker and stop learning. There are two tests.
 *
 * Fast: when the path is replaced, the old estimate comes back inverted in the error, in most
 * bands at once. A talker's phases have no such bias. This takes a few frames.
 *
 * Slow: while any echo is left, the error follows the reference at some lag. This also finds a
 * small change, and an echo where there was none. */
#include "echo/path-change.h"

#define FAST_SECONDS 0.03F
/* Deviations. Neighbouring bands and frames are correlated, so chance gives more than usual. */
#define FAST_SIGNIFICANCE 7.0F
#define LEAST_LOSS 0.18F
/* The weight of "no change", in bands, so that a faint estimate does not set off the test. */
#define PRIOR_BANDS 5.0F

#define SLOW_SECONDS 0.4F
#define ALARM_OVER_MEAN 1.75F
/* In bands and frames. A lag that has heard less, as in and after a silence, scores as by chance.
 */
#define PRIOR_CHANCE 30.0F
#define MEAN_ALARM_SECONDS 1.0F
#define ERROR_FLOOR 1e-9F

#define RECENT_SECONDS 0.16F
#define ACTIVITY_SECONDS 2.0F
#define MOST_MISALIGNMENT 1000.0F

enum {
  TEST_EVERY = 4, /* frames */
};

void si_echo_change_place(si_echo_change *change, const si_echo_plan *plan, si_arena *arena) {
  const size_t lags = si_echo_at_least(plan->taps, SI_ECHO_FEWEST_LAGS);
  *change = (si_echo_change){0};
  si_echo_correlator_place(&change->correlator, plan, lags, plan->references, SLOW_SECONDS, arena);
  change->null_scores = si_arena_take(arena, lags, sizeof(float));
  change->active_bands = si_arena_take(arena, lags + plan->max_offset, sizeof(float));
  change->recent_error = si_echo_take_reals(plan, arena);
  change->recent_reference = si_echo_take_reals(plan, arena);
}

float si_echo_change_retained(si_echo_change *change, const si_echo_frame *frame) {
  const float forgetting = si_echo_forgetting(frame->plan, FAST_SECONDS);
  change->anticorrelation = forgetting * change->anticorrelation + frame->anticorrelation;
  change->anticorrelation_scale =
      forgetting * change->anticorrelation_scale + frame->anticorrelation_scale;
  change->anticorrelation_variance =
      forgetting * forgetting * change->anticorrelation_variance + frame->anticorrelation_variance;
  const float loss = change->anticorrelation / (change->anticorrelation_scale + PRIOR_BANDS);
  if (loss <= LEAST_LOSS ||
      change->anticorrelation <= FAST_SIGNIFICANCE * sqrtf(change->anticorrelation_variance))
    return 1;
  change->anticorrelation = change->anticorrelation_scale = change->anticorrelation_variance = 0;
  return si_clamp(1 - loss, 0, 1);
}

static void measure_misalignment(si_echo_change *change, const si_echo_frame *frame) {
  const float forgetting = si_echo_forgetting(frame->plan, RECENT_SECONDS);
  si_floats error = {0};
  si_floats reference_power = {0};
  for (size_t v = 0; v < si_echo_vectors(frame->plan); v++) {
    error += change->recent_error[v] = forgetting * change->recent_error[v] + frame->error_power[v];
    reference_power += change->recent_reference[v] =
        forgetting * change->recent_reference[v] + frame->reference_power[v];
  }
  const float total_reference = si_total(reference_power) + SI_ECHO_FLOOR;
  change->broadband_misalignment =
      si_clamp(si_total(error) / total_reference, 0, MOST_MISALIGNMENT);
  change->peak_reference =
      si_clamp(change->peak_reference * si_echo_forgetting(frame->plan, ACTIVITY_SECONDS),
               total_reference, INFINITY);
  change->activity = total_reference / change->peak_reference;
}

static void count_active_bands(si_echo_change *change, const si_echo_plan *plan,
                               const si_echo_ring *reference_phases) {
  si_floats active = {0};
  for (size_t v = 0; v < SI_ECHO_DETECTOR_VECTORS; v++)
    for (size_t channel = 0; channel < plan->references; channel++)
      active += si_power(si_echo_ring_at(reference_phases, v, 0)[channel]);
  memmove(change->active_bands + 1, change->active_bands,
          (change->correlator.lags + plan->max_offset - 1) * sizeof(float));
  change->active_bands[0] = si_total(active);
}

static void correlate(si_echo_change *change, const si_echo_frame *frame,
                      const si_echo_ring *reference_phases, size_t offset, bool deaf) {
  si_complexes phases[SI_ECHO_DETECTOR_VECTORS] = {0};
  if (!deaf)
    si_echo_keep_phases(frame->error, ERROR_FLOOR, phases);
  si_echo_correlator_add(&change->correlator, phases, reference_phases, offset);

  si_floats active = {0};
  for (size_t v = 0; v < SI_ECHO_DETECTOR_VECTORS; v++)
    active += si_power(phases[v]);
  const float active_share = si_total(active) / SI_ECHO_DETECTOR_BANDS;
  const float forgetting = change->correlator.forgetting * change->correlator.forgetting;
  for (size_t lag = 0; lag < change->correlator.lags; lag++)
    change->null_scores[lag] =
        forgetting * change->null_scores[lag] + active_share * change->active_bands[offset + lag];
}

static float find_alarm(si_echo_change *change, size_t taps) {
  si_echo_correlator_score(&change->correlator);
  const size_t lags = change->correlator.lags;
  float highest = 0;
  float total = 0;
  for (size_t lag = 0; lag < lags; lag++) {
    const float score =
        (change->correlator.scores[lag] + PRIOR_CHANCE) / (change->null_scores[lag] + PRIOR_CHANCE);
    total += score;
    if (lag < taps && score > highest)
      highest = score;
  }
  const float threshold = ALARM_OVER_MEAN * total / (float)lags;
  return highest > threshold ? 1 - threshold / highest : 0;
}

void si_echo_change_observe(si_echo_change *change, const si_echo_frame *frame,
                            const si_echo_ring *reference_phases, size_t offset, bool deaf) {
  const si_echo_plan *plan = frame->plan;
  measure_misalignment(change, frame);
  count_active_bands(change, plan, reference_phases);
  if (change->frames % SI_ECHO_CORRELATOR_STRIDE == 0)
    correlate(change, frame, reference_phases, offset, deaf);
  if (deaf)
    change->alarm = 0;
  else if (change->frames % TEST_EVERY == 0 && change->frames > change->correlator.lags)
    change->alarm = find_alarm(change, plan->taps);
  change->mean_alarm += plan->period / MEAN_ALARM_SECONDS * (change->alarm - change->mean_alarm);
  change->frames++;
}

void si_echo_change_restart(si_echo_change *change) {
  si_echo_correlator_scale(&change->correlator, 0);
  memset(change->null_scores, 0, change->correlator.lags * sizeof(float));
}

void si_echo_change_archive(si_echo_change *change, const si_echo_plan *plan, si_archive *archive) {
  si_echo_correlator_archive(&change->correlator, archive);
  si_archive_floats(archive, change->null_scores, change->correlator.lags);
  si_archive_floats(archive, change->active_bands, change->correlator.lags + plan->max_offset);
  si_archive_bits(archive, &change->frames);
  si_echo_archive_reals(archive, change->recent_error, plan);
  si_echo_archive_reals(archive, change->recent_reference, plan);
  SI_ECHO_ARCHIVE_FLOATS(archive, &change->anticorrelation, &change->anticorrelation_scale,
                         &change->anticorrelation_variance, &change->alarm, &change->mean_alarm,
                         &change->broadband_misalignment, &change->peak_reference,
                         &change->activity);
}
