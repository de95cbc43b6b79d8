/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One frame at one microphone: predict the echo, see what has changed, learn, and choose what to
 * subtract. This file also sets the process noise, which is how fast the taps may move. */
#include "echo/path.h"

#include <stdlib.h>

/* Process noise a second. Where nothing says that the room changes there is next to none, since
 * only a long memory averages a talker away. */
#define RESTING_NOISE 1.2e-6F /* times the taps' energy */
#define UNREST_NOISE 3.0F     /* likewise, times the unrest squared */
#define DRIFT_NOISE 0.05F     /* likewise, times (ms/s)^2, as the echo slides along the taps */
#define NEW_ECHO_NOISE 1e-6F  /* times the coupling */
#define ALARM_NOISE 8.0F      /* times the miss and the alarm */
/* A talker now and then sets off a brief alarm, and makes the miss look large. So the noise starts
 * at a multiple of the filter's uncertainty, and only an alarm that lasts grows it to the miss. */
#define ALARM_REACH 20.0F
#define LEAST_REACH 3e-4F /* of the miss */
/* Nor is the miss taken to be many times the echo itself, until the unrest (squared) says so. */
#define MISS_REACH 2.0F
#define UNREST_REACH 5000.0F
/* The share of the noise that may fall on taps which hold no echo now. */
#define ALARM_SPREAD 0.04F
#define COLLAPSE_SPREAD 0.3F

/* A band's power below which the microphone is muted, and says nothing about the room. */
#define MUTED 6e-11F
/* Under this benefit a lasting alarm means a device that gates or compresses the microphone. Its
 * quiet frames then look the cleanest and are the most wrong. */
#define POOR_BENEFIT 0.3F

/* An alarm that rings this long while nothing is cancelled means that the state is ruined, as by a
 * burst far above full scale. */
#define STUCK_SECONDS 1.5F
/* With nothing to lose, this is also the quickest way to learn an echo that has just appeared. */
#define UNPROVEN_STUCK_SECONDS 0.5F
#define STUCK_ALARM 0.3F
#define HELPFUL_SHARE 0.3F

enum {
  LONGEST_SLIDE = 4, /* the most taps by which drift moves the offset at once */
  SHAPE_EVERY = 8,   /* frames */
};

void si_echo_path_place(si_echo_path *path, const si_echo_plan *plan, si_arena *arena) {
  *path = (si_echo_path){.plan = plan, .memory = *arena};
  si_echo_delay_place(&path->delay, plan, arena);
  path->delay_end = arena->used;
  si_echo_frame_place(&path->frame, plan, arena);
  si_echo_filter_place(&path->filter, plan, arena);
  si_echo_change_place(&path->change, plan, arena);
  si_echo_weights_place(&path->weights, plan, arena);
  si_echo_schedule_place(&path->schedule, plan, arena);
  si_echo_drift_place(&path->drift, plan, arena);
  si_echo_suppressor_place(&path->suppressor, plan, arena);
  path->memory_end = arena->used;
}

static void forget_from(si_echo_path *path, uint64_t first_byte) {
  si_arena arena = path->memory;
  memset(arena.base + first_byte, 0, path->memory_end - first_byte);
  si_echo_path_place(path, path->plan, &arena);
}

void si_echo_path_forget(si_echo_path *path) {
  forget_from(path, path->memory.used);
}

/* The delay finder sees only phases, so nothing ruins it. */
static void restart(si_echo_path *path) {
  const si_echo_delay delay = path->delay;
  forget_from(path, path->delay_end);
  path->delay = delay;
}

/* Taps that were far from the echo were learnt under the wrong prior, and are best dropped. */
static void jump(si_echo_path *path) {
  const si_echo_presence presence = path->presence;
  const float coupling = path->filter.coupling;
  restart(path);
  path->presence = presence;
  if (presence.proven)
    si_echo_filter_set_coupling(&path->filter, coupling);
}

static void slide(si_echo_path *path, int frames) {
  si_echo_filter_shift(&path->filter, frames);
  si_echo_change_restart(&path->change);
  for (size_t v = 0; v < si_echo_vectors(path->plan); v++) {
    const si_floats miss = si_echo_change_miss(&path->change, v, path->filter.energy[v]);
    si_echo_filter_loosen(&path->filter, v, path->change.activity * miss, 1);
  }
}

static void follow_delay(si_echo_path *path, const si_echo_reference *reference) {
  const int moved = si_echo_delay_track(&path->delay, path->frame.microphone, &reference->phases);
  if (abs(moved) > LONGEST_SLIDE)
    jump(path);
  else if (moved != 0)
    slide(path, moved);
}

/* The energy that the taps lose becomes uncertainty. If no echo is proven, they held a talker. */
static void collapse(si_echo_path *path, float survival) {
  si_echo_filter *filter = &path->filter;
  const float lost = path->presence.proven ? 1 - survival * survival : 0;
  for (size_t v = 0; v < si_echo_vectors(path->plan); v++) {
    si_echo_filter_loosen(filter, v, lost * filter->energy[v], COLLAPSE_SPREAD);
    path->frame.doubt[v] = filter->uncertainty[v] * path->frame.drive[v];
  }
  si_echo_filter_scale_taps(filter, survival);
  si_echo_frame_scale_estimate(&path->frame, survival);
  si_echo_correlator_scale(&path->delay.behind.correlator, survival);
}

static void update_taps(si_echo_path *path, const si_echo_history *reference) {
  si_echo_filter *filter = &path->filter;
  const si_echo_change *change = &path->change;
  const float period = path->plan->period;
  const float drift = (float)path->drift.rate;
  const float wander = period * (RESTING_NOISE + UNREST_NOISE * change->unrest * change->unrest +
                                 DRIFT_NOISE * drift * drift);
  const float reach = MISS_REACH + UNREST_REACH * change->unrest * change->unrest;
  const float alarm = period * ALARM_NOISE * change->alarm * change->activity;

  si_echo_schedule_begin(&path->schedule, &path->frame);
  for (size_t v = 0; v < si_echo_vectors(path->plan); v++) {
    const si_floats variance = path->weights.variance[v];
    const si_floats miss = si_smaller(si_echo_change_miss(change, v, filter->energy[v]),
                                      reach * (filter->energy[v] + filter->coupling));
    const si_floats wrong =
        si_smaller(miss, ALARM_REACH * filter->uncertainty[v] + LEAST_REACH * miss);
    si_echo_filter_loosen(filter, v, alarm * wrong, ALARM_SPREAD);
    filter->by_shape[v] += wander * filter->energy[v];
    filter->by_prior[v] += period * NEW_ECHO_NOISE * filter->coupling;
    if (si_echo_schedule_grants(&path->schedule, v, path->frame.doubt[v], variance))
      si_echo_filter_update(filter, v, si_echo_history_at(reference, v, path->delay.offset),
                            &path->frame, variance, miss);
  }
  if (change->frames % SHAPE_EVERY == 0)
    si_echo_filter_measure_shape(filter);
}

static void weigh(si_echo_path *path, float eta, bool collapsed) {
  if (eta > 0) {
    si_echo_weights_from_eta(&path->weights, &path->frame, eta);
    return;
  }
  const float poor = si_clamp(1 - path->presence.benefit / POOR_BENEFIT, 0, 2);
  si_echo_weights_estimate(&path->weights, &path->frame, poor * path->change.unrest, collapsed);
}

static void learn(si_echo_path *path, const si_echo_reference *reference, float eta) {
  si_echo_frame *frame = &path->frame;
  const float coupling = si_echo_presence_coupling(&path->presence, frame, path->filter.coupling);
  if (coupling != path->filter.coupling)
    si_echo_filter_set_coupling(&path->filter, coupling);

  const float survival = si_echo_change_survival(&path->change, frame);
  weigh(path, eta, survival < 1 && path->presence.proven);
  if (survival < 1)
    collapse(path, survival);
  update_taps(path, &reference->spectra);
  si_echo_drift_track(&path->drift, frame, path->weights.variance, path->filter.turn);
  if (survival < 1)
    si_echo_frame_measure(frame);
}

/* False, with a fresh start and no estimate, if the arithmetic has overflowed. */
static bool measure(si_echo_path *path, const si_echo_reference *reference) {
  si_echo_filter_predict(&path->filter, &reference->spectra, path->delay.offset, &path->frame);
  si_echo_frame_measure(&path->frame);
  if (isfinite(path->frame.error_energy))
    return true;
  restart(path);
  return false;
}

void si_echo_path_coast(si_echo_path *path, const si_echo_reference *reference) {
  si_echo_frame *frame = &path->frame;
  if (measure(path, reference))
    si_echo_frame_scale_estimate(frame, path->factor);
}

static bool is_stuck(si_echo_path *path) {
  if (path->frame.error_energy < HELPFUL_SHARE * path->frame.microphone_energy)
    path->stuck = 0;
  else if (path->change.alarm > STUCK_ALARM)
    path->stuck += path->plan->period;
  return path->stuck > (path->presence.proven ? STUCK_SECONDS : UNPROVEN_STUCK_SECONDS);
}

void si_echo_path_cancel(si_echo_path *path, const si_echo_reference *reference,
                         const sysident_echo_tuning *tuning) {
  si_echo_frame *frame = &path->frame;
  if (tuning->adapt)
    follow_delay(path, reference);
  if (!measure(path, reference))
    return;
  if (tuning->adapt && is_stuck(path)) {
    restart(path);
    return;
  }

  si_echo_presence_observe(&path->presence, frame, si_echo_delay_is_locked(&path->delay));
  if (tuning->adapt) {
    si_echo_change_observe(&path->change, frame, &reference->phases, path->delay.offset);
    if (frame->microphone_energy > MUTED * (float)path->plan->bands)
      learn(path, reference, (float)tuning->eta);
  }

  path->factor = si_echo_suppressor_guard(&path->suppressor, frame, path->presence.trust);
  if (path->factor != 1)
    si_echo_frame_scale_estimate(frame, path->factor);
  if (tuning->suppression > 0)
    si_echo_suppressor_apply(&path->suppressor, frame, (float)tuning->suppression);
}
