/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the bulk delay, as the lag at which the microphone's phases follow the reference's best,
 * and keeps that lag near the start of the filter. It also searches negative lags, to tell the user
 * of a reference that comes after its own echo. */
#include "echo/delay.h"

#define MEMORY_SECONDS 1.0F
/* Unrelated talkers seldom pass 2.5 times the mean score. */
#define PEAK_OVER_MEAN 3.0F
#define PEAK_OVER_CHANCE 2.0F
#define PEAK_OVER_FOOT 1.7F
#define ARRIVAL_SHARE 0.25F

enum {
  SEARCH_EVERY = 8, /* frames */
  FIRST_SEARCH = 24,
  PEAK_WIDTH = 4,        /* lags from its top to its foot */
  EARLIEST_ARRIVAL = 12, /* lags before the peak */
  SEARCHES_TO_LOCK = 3,
  /* Nothing is lost by a late warning, and a false one misleads. */
  SEARCHES_TO_WARN = 12,
  SEARCHES_TO_REFINE = 25,
  /* Taps before the peak. A band's response starts before the sound that it stands for: with
   * two, a pure delay is cancelled by only 40 dB. */
  LEAD = 4,
};

void si_echo_delay_place(si_echo_delay *delay, const si_echo_plan *plan, si_arena *arena) {
  *delay = (si_echo_delay){.plan = plan};
  si_echo_correlator_place(&delay->causal.correlator, plan, plan->lags, plan->references,
                           MEMORY_SECONDS, arena);
  si_echo_correlator_place(&delay->acausal.correlator, plan, plan->lags, 1, MEMORY_SECONDS, arena);
  delay->chance = si_arena_take(arena, plan->lags, sizeof(float));
  si_echo_ring_place(&delay->microphone, SI_ECHO_DETECTOR_VECTORS, plan->lags, 1, arena);
}

/* An echo starts abruptly. Two voices that pass through the same pitch agree at many lags. */
static bool is_sharp(const float *scores, size_t lags, size_t peak) {
  return peak < PEAK_WIDTH || peak + PEAK_WIDTH >= lags ||
         scores[peak] >
             PEAK_OVER_FOOT * fminf(scores[peak - PEAK_WIDTH], scores[peak + PEAK_WIDTH]);
}

static bool is_near(size_t lag, size_t other) {
  return lag <= other + 1 && other <= lag + 1;
}

static void find_peak(si_echo_peak *peak, uint64_t frames) {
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
  const bool stayed = is_near(best, peak->lag);
  const bool stands_out =
      highest * (float)lags > PEAK_OVER_MEAN * total && is_sharp(scores, lags, best);
  peak->held = stayed && stands_out ? si_echo_at_most(peak->held + 1, SEARCHES_TO_WARN) : 0;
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
  return delay->causal.held >= SEARCHES_TO_LOCK;
}

/* A peak at lag 0 may be the flank of one at a negative lag. Beside a confirmed echo, a peak there
 * is the far end's echo of the talker. */
static bool may_be_acausal(const si_echo_delay *delay) {
  return !delay->confirmed && (!si_echo_delay_is_locked(delay) || delay->causal.lag == 0);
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

static unsigned moved_within(size_t lag, int frames, size_t most) {
  const int64_t moved = (int64_t)lag + frames;
  return moved < 0 ? 0 : (unsigned)((size_t)moved < most ? (size_t)moved : most);
}

/* Each move costs the filter part of what it knows, so it has hysteresis. And beside a peak that
 * has not moved, a new arrival is often only a note that repeats; it must last, and is then
 * approached in steps that keep the taps. */
static int follow_peak(si_echo_delay *delay, bool jumped) {
  const int lead = (int)si_echo_at_most(LEAD, delay->plan->taps / 4);
  const int arrival = first_arrival(&delay->causal);
  const int tap = arrival - (int)delay->offset;
  const bool fits = tap >= lead && tap <= 2 * lead;
  delay->misfits = !fits && is_near((size_t)arrival, delay->arrival) ? delay->misfits + 1 : 0;
  delay->arrival = (unsigned)arrival;
  if (fits || (!jumped && delay->misfits < SEARCHES_TO_REFINE))
    return 0;
  delay->misfits = 0;
  const int longest = jumped ? (int)delay->plan->lags : SI_ECHO_LONGEST_SHIFT;
  const unsigned before = delay->offset;
  delay->offset =
      moved_within(before, (int)si_clamp((float)(tap - lead), (float)-longest, (float)longest),
                   delay->plan->max_offset);
  return (int)delay->offset - (int)before;
}

/* After a pause, the first lags are alone in having heard the reference, and so stand out. */
static void find_causal_peak(si_echo_delay *delay) {
  si_echo_peak *peak = &delay->causal;
  find_peak(peak, delay->frames);
  if (peak->correlator.scores[peak->lag] < PEAK_OVER_CHANCE * delay->chance[peak->lag])
    peak->held = 0;
}

static int decide(si_echo_delay *delay, bool may_move) {
  find_causal_peak(delay);
  if (may_be_acausal(delay))
    find_peak(&delay->acausal, delay->frames);
  else
    delay->acausal.held = 0;

  const bool acausal = may_be_acausal(delay) && delay->acausal.lag > 0 &&
                       delay->acausal.height > delay->causal.height;
  if (acausal && delay->acausal.held == SEARCHES_TO_WARN) {
    delay->milliseconds = -peak_milliseconds(&delay->acausal, delay->plan);
    delay->peak_height = delay->acausal.height;
  }
  if (acausal || !may_move || !si_echo_delay_is_locked(delay))
    return 0;
  const float before = delay->peak_height > 0 ? delay->milliseconds : -INFINITY;
  delay->milliseconds = peak_milliseconds(&delay->causal, delay->plan);
  delay->peak_height = delay->causal.height;
  return follow_peak(delay, fabsf(delay->milliseconds - before) > 1000 * delay->plan->period);
}

int si_echo_delay_track(si_echo_delay *delay, const si_complexes *microphone,
                        const si_echo_ring *reference_phases, bool may_move) {
  si_complexes phases[SI_ECHO_DETECTOR_VECTORS];
  si_echo_keep_phases(microphone, SI_ECHO_MICROPHONE_FLOOR, phases);
  si_echo_ring_push(&delay->microphone, phases);
  delay->frames++;
  memmove(delay->chance + 1, delay->chance, (delay->plan->lags - 1) * sizeof(float));
  if (delay->frames % SI_ECHO_CORRELATOR_STRIDE != 0)
    return 0;

  si_echo_correlator_add(&delay->causal.correlator, phases, reference_phases, 0);
  delay->chance[0] = si_echo_correlator_chance(&delay->causal.correlator, delay->chance[0], phases,
                                               reference_phases);
  if (may_be_acausal(delay)) {
    for (size_t v = 0; v < SI_ECHO_DETECTOR_VECTORS; v++)
      phases[v] = *si_echo_ring_at(reference_phases, v, 0);
    si_echo_correlator_add(&delay->acausal.correlator, phases, &delay->microphone, 0);
  }
  return delay->frames >= FIRST_SEARCH && delay->frames % SEARCH_EVERY == 0
             ? decide(delay, may_move)
             : 0;
}

void si_echo_delay_discount(si_echo_delay *delay, float factor) {
  si_echo_correlator_scale(&delay->causal.correlator, factor);
  for (size_t lag = 0; lag < delay->plan->lags; lag++)
    delay->chance[lag] *= factor * factor;
  delay->confirmed = false;
}

int si_echo_delay_shift(si_echo_delay *delay, int frames) {
  const si_echo_plan *plan = delay->plan;
  si_echo_correlator_shift(&delay->causal.correlator, frames);
  si_echo_correlator_scale(&delay->acausal.correlator, 0);
  delay->causal.lag = moved_within(delay->causal.lag, frames, plan->lags - 1);
  delay->arrival = moved_within(delay->arrival, frames, plan->lags - 1);
  delay->milliseconds += (float)frames * plan->period * 1000;
  const unsigned before = delay->offset;
  delay->offset = moved_within(before, frames, plan->max_offset);
  return (int)delay->offset - (int)before;
}

/* The offset is the better witness, since an early arrival is often only a note that repeats. */
int si_echo_delay_headroom(const si_echo_delay *delay) {
  if (delay->milliseconds < 0)
    return -1;
  return delay->offset > 0 ? (int)delay->offset : (int)delay->arrival - (LEAD - 1);
}

static void archive_peak(si_echo_peak *peak, si_archive *archive) {
  si_echo_correlator_archive(&peak->correlator, archive);
  unsigned lag = (unsigned)peak->lag;
  si_archive_count(archive, &lag, (unsigned)peak->correlator.lags - 1);
  peak->lag = lag;
  si_archive_count(archive, &peak->held, SEARCHES_TO_WARN);
  SI_ECHO_ARCHIVE_FLOATS(archive, &peak->height, &peak->mean);
}

void si_echo_delay_archive(si_echo_delay *delay, si_archive *archive) {
  archive_peak(&delay->causal, archive);
  archive_peak(&delay->acausal, archive);
  si_echo_ring_archive(&delay->microphone, archive);
  si_archive_floats(archive, delay->chance, delay->plan->lags);
  si_archive_bits(archive, &delay->frames);
  si_archive_flag(archive, &delay->confirmed);
  si_archive_count(archive, &delay->offset, delay->plan->max_offset);
  si_archive_count(archive, &delay->arrival, delay->plan->lags - 1);
  si_archive_count(archive, &delay->misfits, SEARCHES_TO_REFINE);
  SI_ECHO_ARCHIVE_FLOATS(archive, &delay->milliseconds, &delay->peak_height);
}
