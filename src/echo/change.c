/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Tells a change of the echo path from a talker. Both raise the error, and the weights alone would
 * take either for a talker and stop learning. There are two tests.
 *
 * Quick: when the path is replaced, the old estimate comes back inverted in the error, in most
 * bands at once. A talker's phases have no such bias. This takes a few frames.
 *
 * Slow: while any echo is left, the error follows the reference at some lag. This also finds a
 * small change, and an echo where there was none. */
#include "echo/change.h"

#define QUICK_SECONDS 0.03F
/* Deviations. Neighbouring bands and frames are correlated, so chance reaches further than usual.
 */
#define QUICK_SIGNIFICANCE 7.0F
#define LEAST_LOSS 0.18F
/* Bands' worth of votes for "no change", so that a faint estimate does not collapse. */
#define PRIOR_VOTES 5.0F

#define SLOW_SECONDS 0.4F
#define PEAK_OVER_MEAN 1.75F
#define UNREST_SECONDS 1.0F
#define ERROR_FLOOR 1e-9F

#define RECENT_SECONDS 0.16F
#define PEAK_SECONDS 2.0F
#define MOST_MISS 1000.0F

enum {
  LOOK_EVERY = 4, /* frames */
};

void si_echo_change_place(si_echo_change *change, const si_echo_plan *plan, si_arena *arena) {
  const size_t lags = si_echo_at_least(plan->taps, SI_ECHO_FEWEST_LAGS);
  *change = (si_echo_change){0};
  si_echo_correlator_place(&change->correlator, plan, lags, plan->references, SLOW_SECONDS, arena);
  change->chance = si_arena_take(arena, lags, sizeof(float));
  change->played = si_arena_take(arena, lags + plan->max_offset, sizeof(float));
  change->recent_error = si_echo_take_reals(plan, arena);
  change->recent_drive = si_echo_take_reals(plan, arena);
}

float si_echo_change_survival(si_echo_change *change, const si_echo_frame *frame) {
  const float fade = si_echo_fade(frame->plan, QUICK_SECONDS);
  change->excess = fade * change->excess + frame->excess;
  change->excess_scale = fade * change->excess_scale + frame->excess_scale;
  change->excess_noise = fade * fade * change->excess_noise + frame->excess_noise;
  const float loss = change->excess / (change->excess_scale + PRIOR_VOTES);
  if (loss <= LEAST_LOSS || change->excess <= QUICK_SIGNIFICANCE * sqrtf(change->excess_noise))
    return 1;
  change->excess = change->excess_scale = change->excess_noise = 0;
  return si_clamp(1 - loss, 0, 1);
}

static void measure_miss(si_echo_change *change, const si_echo_frame *frame) {
  const float fade = si_echo_fade(frame->plan, RECENT_SECONDS);
  si_floats error = {0};
  si_floats drive = {0};
  for (size_t v = 0; v < si_echo_vectors(frame->plan); v++) {
    error += change->recent_error[v] = fade * change->recent_error[v] + frame->error_power[v];
    drive += change->recent_drive[v] = fade * change->recent_drive[v] + frame->drive[v];
  }
  const float total_drive = si_total(drive) + SI_ECHO_FLOOR;
  change->broad_miss = si_clamp(si_total(error) / total_drive, 0, MOST_MISS);
  change->peak_drive =
      si_clamp(change->peak_drive * si_echo_fade(frame->plan, PEAK_SECONDS), total_drive, INFINITY);
  change->activity = total_drive / change->peak_drive;
}

static void note_played(si_echo_change *change, const si_echo_plan *plan,
                        const si_echo_history *reference_phases) {
  si_floats live = {0};
  for (size_t v = 0; v < SI_ECHO_DETECTOR_VECTORS; v++)
    for (size_t channel = 0; channel < plan->references; channel++)
      live += si_power(si_echo_history_at(reference_phases, v, 0)[channel]);
  memmove(change->played + 1, change->played,
          (change->correlator.lags + plan->max_offset - 1) * sizeof(float));
  change->played[0] = si_total(live);
}

static void correlate(si_echo_change *change, const si_echo_frame *frame,
                      const si_echo_history *reference_phases, size_t offset) {
  si_complexes phases[SI_ECHO_DETECTOR_VECTORS];
  si_echo_keep_phases(frame->error, ERROR_FLOOR, phases);
  si_echo_correlator_add(&change->correlator, phases, reference_phases, offset);

  si_floats live = {0};
  for (size_t v = 0; v < SI_ECHO_DETECTOR_VECTORS; v++)
    live += si_power(phases[v]);
  const float live_share = si_total(live) / SI_ECHO_DETECTOR_BANDS;
  const float fade = change->correlator.fade * change->correlator.fade;
  for (size_t lag = 0; lag < change->correlator.lags; lag++)
    change->chance[lag] = fade * change->chance[lag] + live_share * change->played[offset + lag];
}

static float find_alarm(si_echo_change *change, size_t taps) {
  si_echo_correlator_score(&change->correlator);
  const size_t lags = change->correlator.lags;
  float highest = 0;
  float total = 0;
  for (size_t lag = 0; lag < lags; lag++) {
    const float score = change->correlator.scores[lag] / (change->chance[lag] + 1);
    total += score;
    if (lag < taps && score > highest)
      highest = score;
  }
  const float threshold = PEAK_OVER_MEAN * total / (float)lags;
  return highest > threshold ? 1 - threshold / highest : 0;
}

void si_echo_change_observe(si_echo_change *change, const si_echo_frame *frame,
                            const si_echo_history *reference_phases, size_t offset) {
  const si_echo_plan *plan = frame->plan;
  measure_miss(change, frame);
  note_played(change, plan, reference_phases);
  if (change->frames % SI_ECHO_CORRELATOR_STRIDE == 0)
    correlate(change, frame, reference_phases, offset);
  if (change->frames % LOOK_EVERY == 0 && change->frames > change->correlator.lags)
    change->alarm = find_alarm(change, plan->taps);
  change->unrest += plan->period / UNREST_SECONDS * (change->alarm - change->unrest);
  change->frames++;
}

void si_echo_change_restart(si_echo_change *change) {
  si_echo_correlator_scale(&change->correlator, 0);
  memset(change->chance, 0, change->correlator.lags * sizeof(float));
}
