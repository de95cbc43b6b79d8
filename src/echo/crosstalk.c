/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Notices a reference that hears the microphone's own talker, as a second microphone does.
 *
 * Speech is much like its own past, so the filter can predict such a talker well enough to erase
 * them, and every other test takes that for an echo. Only the order differs: an echo follows the
 * reference, and the talker leads it. With A and C the highest scores (correlator.c) among the
 * first few lags of each kind:
 *
 *   lead = (A - C) / (A + C)
 *
 * Lag 0 says nothing of the order, and is left out. A must also stand above the last lag's score,
 * since two notes of one pitch agree at every lag. */
#include "echo/crosstalk.h"

/* About a syllable: 90 ms, as these correlators take every frame. */
#define CROSSTALK_SECONDS (0.09F * SI_ECHO_CORRELATOR_STRIDE)
/* A talker who leads by half a millisecond gives more than this; an echo with no delay gives 0. */
#define LEAST_LEAD 0.05F
/* A - C must be this many times a score by chance, or the second once crosstalk is known. */
#define LEAD_OVER_CHANCE 2.0F
#define KNOWN_OVER_CHANCE 0.5F
/* Each moment of leading is remembered for so many times as long, to bridge the talker's pauses. */
#define HOLD_RATIO 10.0F
#define LONGEST_HOLD_SECONDS 1.0F
/* This much leading is no accident, and may start again at any moment for a good while. */
#define KNOWN_SECONDS 0.2F
#define KNOWN_FOR_SECONDS 30.0F
/* The microphone follows by this much only while its own talker is silent. */
#define CLEAR_LAG 0.6F
/* A frame that a known echo improves this much is no talker. */
#define EXPLAINED 0.3F

enum {
  /* 40 ms. Speech is too unlike its more distant past to be erased. */
  CROSSTALK_LAGS = 9,
};

void si_echo_crosstalk_place(si_echo_crosstalk *crosstalk, const si_echo_plan *plan,
                             si_arena *arena) {
  *crosstalk = (si_echo_crosstalk){0};
  si_echo_ring_place(&crosstalk->past, SI_ECHO_DETECTOR_VECTORS, CROSSTALK_LAGS, 1, arena);
  si_echo_correlator_place(&crosstalk->following, plan, CROSSTALK_LAGS, plan->references,
                           CROSSTALK_SECONDS, arena);
  for (size_t i = 0; i < plan->references; i++)
    si_echo_correlator_place(&crosstalk->leading[i], plan, CROSSTALK_LAGS, 1, CROSSTALK_SECONDS,
                             arena);
}

static float peak_beyond_lag_0(si_echo_correlator *correlator) {
  si_echo_correlator_score(correlator);
  float peak = 0;
  for (size_t lag = 1; lag < correlator->lags; lag++)
    peak = si_clamp(correlator->scores[lag], peak, INFINITY);
  return peak;
}

static bool is_known(const si_echo_crosstalk *crosstalk) {
  return crosstalk->total >= KNOWN_SECONDS;
}

static void judge_order(si_echo_crosstalk *crosstalk, float leading, float foot, float following,
                        float period) {
  const float margin =
      (is_known(crosstalk) ? KNOWN_OVER_CHANCE : LEAD_OVER_CHANCE) * crosstalk->chance + 1;
  crosstalk->lead = (leading - following) / (leading + following + 1);
  if (crosstalk->lead > LEAST_LEAD && leading - fmaxf(following, foot) > margin) {
    crosstalk->hold = fminf(crosstalk->hold + HOLD_RATIO * period, LONGEST_HOLD_SECONDS);
    crosstalk->total = fminf(crosstalk->total + period, LONGEST_HOLD_SECONDS);
  } else {
    crosstalk->hold = following - leading > margin ? 0 : fmaxf(crosstalk->hold - period, 0);
    crosstalk->total *= 1 - period / KNOWN_FOR_SECONDS;
  }
}

void si_echo_crosstalk_observe(si_echo_crosstalk *crosstalk, const si_echo_frame *frame,
                               const si_echo_ring *reference_phases, bool detected) {
  si_complexes phases[SI_ECHO_DETECTOR_VECTORS];
  si_echo_keep_phases(frame->microphone, SI_ECHO_MICROPHONE_FLOOR, phases);
  si_echo_ring_push(&crosstalk->past, phases);
  si_echo_correlator_add(&crosstalk->following, phases, reference_phases, 0);
  float leading = 0;
  float foot = 0;
  for (size_t i = 0; i < frame->plan->references; i++) {
    si_complexes played[SI_ECHO_DETECTOR_VECTORS];
    for (size_t v = 0; v < SI_ECHO_DETECTOR_VECTORS; v++)
      played[v] = si_echo_ring_at(reference_phases, v, 0)[i];
    si_echo_correlator_add(&crosstalk->leading[i], played, &crosstalk->past, 0);
    leading += peak_beyond_lag_0(&crosstalk->leading[i]);
    foot += crosstalk->leading[i].scores[CROSSTALK_LAGS - 1];
  }
  crosstalk->chance =
      si_echo_correlator_chance(&crosstalk->following, crosstalk->chance, phases, reference_phases);
  judge_order(crosstalk, leading, foot, peak_beyond_lag_0(&crosstalk->following),
              frame->plan->period);
  if (detected && frame->improvement > EXPLAINED)
    crosstalk->hold = 0;
}

bool si_echo_crosstalk_is_possible(const si_echo_crosstalk *crosstalk) {
  return si_echo_crosstalk_is_present(crosstalk) ||
         (is_known(crosstalk) && crosstalk->lead > -CLEAR_LAG);
}

float si_echo_crosstalk_allowance(const si_echo_crosstalk *crosstalk) {
  if (si_echo_crosstalk_is_present(crosstalk) || is_known(crosstalk))
    return 0;
  return si_clamp(1 - crosstalk->lead / (2 * LEAST_LEAD), 0, 1);
}

void si_echo_crosstalk_archive(si_echo_crosstalk *crosstalk, const si_echo_plan *plan,
                               si_archive *archive) {
  si_echo_ring_archive(&crosstalk->past, archive);
  si_echo_correlator_archive(&crosstalk->following, archive);
  for (size_t i = 0; i < plan->references; i++)
    si_echo_correlator_archive(&crosstalk->leading[i], archive);
  SI_ECHO_ARCHIVE_FLOATS(archive, &crosstalk->chance, &crosstalk->hold, &crosstalk->total,
                         &crosstalk->lead);
}
