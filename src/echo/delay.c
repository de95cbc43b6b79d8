/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the bulk delay, as the lag at which the microphone's phases follow the reference's best,
 * and keeps that lag near the start of the filter. It also looks the other way, to tell the user of
 * a reference that comes after its own echo. */
#include "echo/delay.h"

#define MEMORY_SECONDS 1.0F
/* Unrelated talkers seldom pass 2.5 times the mean score. */
#define PEAK_OVER_MEAN 3.0F
#define PEAK_OVER_FOOT 1.7F
#define ARRIVAL_SHARE 0.25F
#define MICROPHONE_FLOOR 1e-9F

enum {
  LOOK_EVERY = 8, /* frames */
  FIRST_LOOK = 24,
  PEAK_WIDTH = 4,        /* lags from its top to its foot */
  EARLIEST_ARRIVAL = 12, /* lags before the peak */
  LOOKS_TO_LOCK = 3,
  /* Nothing is lost by being slow to complain, and a false complaint misleads. */
  LOOKS_TO_COMPLAIN = 12,
  /* Taps before the peak. A band's response starts before the sound that it stands for. */
  LEAD = 3,
};

void si_echo_delay_place(si_echo_delay *delay, const si_echo_plan *plan, si_arena *arena) {
  *delay = (si_echo_delay){.plan = plan};
  si_echo_correlator_place(&delay->behind.correlator, plan, plan->lags, plan->references,
                           MEMORY_SECONDS, arena);
  si_echo_correlator_place(&delay->ahead.correlator, plan, plan->lags, 1, MEMORY_SECONDS, arena);
  si_echo_history_place(&delay->microphone, SI_ECHO_DETECTOR_VECTORS, plan->lags, 1, arena);
}

/* An echo starts abruptly. Two voices that pass through the same pitch agree at many lags. */
static bool is_sharp(const float *scores, size_t lags, size_t peak) {
  return peak < PEAK_WIDTH || peak + PEAK_WIDTH >= lags ||
         scores[peak] >
             PEAK_OVER_FOOT * fminf(scores[peak - PEAK_WIDTH], scores[peak + PEAK_WIDTH]);
}

static void look(si_echo_peak *peak, uint64_t frames) {
  si_echo_correlator_score(&peak->correlator);
  const float *scores = peak->correlator.scores;
  const size_t lags = frames < peak->correlator.lags ? frames : peak->correlator.lags;
  size_t best = 0;
  float total = 0;
  float highest = 0;
  for (size_t lag = 0; lag < lags; lag++) {
    total += scores[lag];
    if (scores[lag] > highest) {
      highest = scores[lag];
      best = lag;
    }
  }
  const bool stayed = best <= peak->lag + 1 && peak->lag <= best + 1;
  const bool stands_out =
      highest * (float)lags > PEAK_OVER_MEAN * total && is_sharp(scores, lags, best);
  peak->held = stayed && stands_out ? si_echo_at_most(peak->held + 1, LOOKS_TO_COMPLAIN) : 0;
  peak->lag = best;
  peak->mean = total / (float)lags;
  peak->height = highest / (float)peak->correlator.channels;
}

/* The top of a parabola through the three highest scores. */
static float peak_milliseconds(const si_echo_peak *peak, const si_echo_plan *plan) {
  float lag = (float)peak->lag;
  if (peak->lag > 0 && peak->lag + 1 < peak->correlator.lags) {
    const float *top = peak->correlator.scores + peak->lag;
    lag += si_clamp((top[1] - top[-1]) / (2 * (2 * top[0] - top[1] - top[-1])), -0.5F, 0.5F);
  }
  return lag * plan->period * 1000;
}

bool si_echo_delay_is_locked(const si_echo_delay *delay) {
  return delay->behind.held >= LOOKS_TO_LOCK;
}

/* A peak at lag 0 may be the flank of one just ahead. */
static bool may_be_ahead(const si_echo_delay *delay) {
  return !si_echo_delay_is_locked(delay) || delay->behind.lag == 0;
}

/* The direct sound may be weaker than a reflection, or than a second loudspeaker, that follows. */
static int first_arrival(const si_echo_peak *peak) {
  const float *scores = peak->correlator.scores;
  size_t lag = peak->lag > EARLIEST_ARRIVAL ? peak->lag - EARLIEST_ARRIVAL : 0;
  const float least = peak->mean + ARRIVAL_SHARE * (scores[peak->lag] - peak->mean);
  while (lag < peak->lag && (scores[lag] < least || scores[lag] < scores[lag + 1]))
    lag++;
  return (int)lag;
}

/* Leaves the peak some play, since each move costs the filter part of what it knows. */
static int follow_peak(si_echo_delay *delay) {
  const int lead = (int)si_echo_at_most(LEAD, delay->plan->taps / 4);
  const int arrival = first_arrival(&delay->behind);
  const int tap = arrival - (int)delay->offset;
  if (tap >= lead - 1 && tap <= 2 * lead)
    return 0;
  const unsigned before = delay->offset;
  const int wanted = arrival - lead;
  delay->offset = si_echo_at_most(wanted > 0 ? (unsigned)wanted : 0, delay->plan->max_offset);
  return (int)delay->offset - (int)before;
}

static int decide(si_echo_delay *delay) {
  look(&delay->behind, delay->frames);
  if (may_be_ahead(delay))
    look(&delay->ahead, delay->frames);
  else
    delay->ahead.held = 0;

  const bool ahead =
      may_be_ahead(delay) && delay->ahead.lag > 0 && delay->ahead.height > delay->behind.height;
  if (ahead && delay->ahead.held == LOOKS_TO_COMPLAIN) {
    delay->milliseconds = -peak_milliseconds(&delay->ahead, delay->plan);
    delay->clarity = delay->ahead.height;
  }
  if (ahead || !si_echo_delay_is_locked(delay))
    return 0;
  delay->milliseconds = peak_milliseconds(&delay->behind, delay->plan);
  delay->clarity = delay->behind.height;
  return follow_peak(delay);
}

int si_echo_delay_track(si_echo_delay *delay, const si_complexes *microphone,
                        const si_echo_history *reference_phases) {
  si_complexes phases[SI_ECHO_DETECTOR_VECTORS];
  si_echo_keep_phases(microphone, MICROPHONE_FLOOR, phases);
  si_echo_history_push(&delay->microphone, phases);
  delay->frames++;
  if (delay->frames % SI_ECHO_CORRELATOR_STRIDE != 0)
    return 0;

  si_echo_correlator_add(&delay->behind.correlator, phases, reference_phases, 0);
  if (may_be_ahead(delay)) {
    for (size_t v = 0; v < SI_ECHO_DETECTOR_VECTORS; v++)
      phases[v] = *si_echo_history_at(reference_phases, v, 0);
    si_echo_correlator_add(&delay->ahead.correlator, phases, &delay->microphone, 0);
  }
  return delay->frames >= FIRST_LOOK && delay->frames % LOOK_EVERY == 0 ? decide(delay) : 0;
}
