/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An echo beyond the delay finder's range is sought once a second, by the generalised
 * cross-correlation of the two signals at a low rate. Its cost does not depend on the lag. */
#include "echo/monitor.h"

#include <math.h>
#include <string.h>

/* Mean power of -80 dB of full scale: above the dither of 16 bits, and below any speech. */
#define AUDIBLE_POWER 1e-8
/* Above the rounding of one input to 16 bits, and far below what any room adds. */
#define IDENTICAL_SHARE 1e-5
#define IDENTICAL_SECONDS 0.5
/* Of sound. An echo within range is found in well under a second. */
#define SEARCH_SECONDS 3.0
/* Longer than a lost packet or a jitter buffer's stall. */
#define MISSING_SECONDS 1.0
/* Two voices can match by chance, so searches that share no audio must agree this well. It allows
 * for drift, and for a strong reflection. */
#define AGREEMENT_MS 10.0

enum {
  SEARCH_RATE = 4000,  /* Hz; most of the energy of speech lies below half of it */
  RECORDED_BLOCKS = 2, /* of a second */
  PLAYED_BLOCKS = 5,   /* so that lags of 3 s, well beyond the largest max_delay, overlap in full */
};

void si_echo_monitor_place(si_echo_monitor *monitor, const si_echo_plan *plan, si_arena *arena) {
  *monitor = (si_echo_monitor){.plan = plan, .factor = plan->rate / SEARCH_RATE};
  /* A whole number of hops. */
  monitor->block = (size_t)plan->rate / monitor->factor / plan->hop * plan->hop;
  monitor->search.lags = (PLAYED_BLOCKS + RECORDED_BLOCKS) * monitor->block;
  si_offset_search_place(&monitor->search, arena);
  monitor->played = si_arena_take(arena, PLAYED_BLOCKS * monitor->block, sizeof(double));
  monitor->recorded = si_arena_take(arena, RECORDED_BLOCKS * monitor->block, sizeof(double));
}

void si_echo_monitor_interrupt(si_echo_monitor *monitor) {
  memset(monitor->played, 0, PLAYED_BLOCKS * monitor->block * sizeof(double));
  memset(monitor->recorded, 0, RECORDED_BLOCKS * monitor->block * sizeof(double));
  monitor->frames = 0;
}

void si_echo_monitor_restart(si_echo_monitor *monitor, double microphone, double residual) {
  si_echo_monitor_interrupt(monitor);
  monitor->missing = monitor->agreed = 0;
  monitor->silence = monitor->sound = monitor->energy = monitor->difference = 0;
  monitor->microphone = -microphone;
  monitor->residual = -residual;
}

/* Adds a hop to the newest block, in sums of `factor` frames. */
static void decimate(const si_echo_monitor *monitor, const float *hop, double *signal,
                     size_t blocks) {
  double *sum = signal + (blocks - 1) * monitor->block + monitor->frames / monitor->factor;
  const size_t length = monitor->plan->hop;
  size_t end = monitor->factor - monitor->frames % monitor->factor;
  for (size_t i = 0; i < length; end += monitor->factor, sum++)
    for (; i < end && i < length; i++)
      *sum += hop[i];
}

bool si_echo_monitor_observe(si_echo_monitor *monitor, const float *microphone,
                             const float *references) {
  const si_echo_plan *plan = monitor->plan;
  float energy = 0;
  for (size_t channel = 0; channel < plan->references; channel++) {
    const float *hop = references + channel * plan->window;
    decimate(monitor, hop, monitor->played, PLAYED_BLOCKS);
    for (size_t i = 0; i < plan->hop; i++)
      energy += hop[i] * hop[i];
  }
  decimate(monitor, microphone, monitor->recorded, RECORDED_BLOCKS);

  const bool audible = energy > AUDIBLE_POWER * plan->hop;
  monitor->sound += audible ? plan->period : 0;
  monitor->silence += !audible && monitor->missing == 0 ? plan->period : 0;
  /* In digital silence, dc.c mutes the microphone and lets the reference ring out. */
  if (audible && microphone[0] != 0 && monitor->sound <= IDENTICAL_SECONDS) {
    monitor->energy += energy;
    for (size_t i = 0; i < plan->hop; i++)
      monitor->difference += pow(microphone[i] - references[i], 2);
  }
  monitor->frames += plan->hop;
  return monitor->frames == monitor->block * monitor->factor;
}

static void drop_oldest(double *signal, size_t blocks, size_t block) {
  memmove(signal, signal + block, (blocks - 1) * block * sizeof *signal);
  memset(signal + (blocks - 1) * block, 0, block * sizeof *signal);
}

static void find_delay(si_echo_monitor *monitor) {
  const si_echo_plan *plan = monitor->plan;
  const sysident_excerpt played = {monitor->played, PLAYED_BLOCKS * monitor->block, 1};
  const sysident_excerpt recorded = {monitor->recorded, RECORDED_BLOCKS * monitor->block, 1};
  const sysident_offset offset = si_offset_search_run(&monitor->search, played, recorded);
  const double lag =
      ((double)offset.lag + (double)(played.frames - recorded.frames)) * monitor->factor;
  if (!offset.found)
    return;
  const double delay = 1000 * lag / plan->rate;
  monitor->agreed = fabs(delay - monitor->delay) < AGREEMENT_MS ? monitor->agreed + 1 : 1;
  monitor->delay = delay;
}

static double distant_echo(const si_echo_monitor *monitor) {
  const double longest = 1000.0 * monitor->plan->max_offset * monitor->plan->period;
  return monitor->agreed > RECORDED_BLOCKS && fabs(monitor->delay) > longest ? monitor->delay : 0;
}

void si_echo_monitor_search(si_echo_monitor *monitor, bool found) {
  if (found)
    monitor->agreed = 0;
  else if (monitor->sound > 0 && monitor->missing < monitor->frames)
    find_delay(monitor);
  drop_oldest(monitor->played, PLAYED_BLOCKS, monitor->block);
  drop_oldest(monitor->recorded, RECORDED_BLOCKS, monitor->block);
  monitor->frames = 0;
}

static sysident_echo_state state_of(const si_echo_monitor *monitor, bool found) {
  if (monitor->sound == 0 || (double)monitor->missing > MISSING_SECONDS * monitor->plan->rate)
    return SYSIDENT_ECHO_NO_REFERENCE;
  if (found)
    return SYSIDENT_ECHO_CANCELLING;
  if (distant_echo(monitor) != 0)
    return SYSIDENT_ECHO_NO_ECHO;
  return monitor->sound < SEARCH_SECONDS ? SYSIDENT_ECHO_SEARCHING : SYSIDENT_ECHO_NO_ECHO;
}

sysident_echo_status si_echo_monitor_status(const si_echo_monitor *monitor, bool found) {
  return (sysident_echo_status){
      .state = state_of(monitor, found),
      .initial_silence = monitor->sound > 0 ? 0 : monitor->silence,
      .identical = monitor->sound > IDENTICAL_SECONDS &&
                   monitor->difference < IDENTICAL_SHARE * monitor->energy,
      .distant_echo = distant_echo(monitor),
  };
}
