/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One frame at one microphone: predict the echo, test for a change, update the filter, and choose
 * what to subtract. This file also sets the process noise, which is how fast the taps may move. */
#include "echo/path.h"

#include <stdlib.h>

/* Process noise a second. Where nothing says that the room changes there is next to none, since
 * only a long memory averages a talker away. */
#define STEADY_NOISE 1.2e-6F  /* times the taps' energy */
#define MEAN_ALARM_NOISE 3.0F /* likewise, times the mean alarm squared */
#define DRIFT_NOISE 0.05F     /* likewise, times (ms/s)^2, as the echo slides along the taps */
#define NEW_ECHO_NOISE 1e-6F  /* times the coupling */
#define ALARM_NOISE 8.0F      /* times the misalignment and the alarm */
/* A talker now and then sets off a brief alarm, and makes the misalignment look large. So the noise
 * starts at a multiple of the filter's uncertainty, and only an alarm that lasts grows it to the
 * misalignment. */
#define ALARM_GROWTH 20.0F
#define LEAST_ALARM_SHARE 3e-4F /* of the misalignment */
/* Nor is the misalignment taken to be many times the echo itself, until the mean alarm is high. */
#define MISALIGNMENT_LIMIT 2.0F
#define MEAN_ALARM_LIMIT 5000.0F
/* The share of the noise that may fall on taps which hold no echo now. */
#define ALARM_PRIOR_SHARE 0.04F
#define CHANGE_PRIOR_SHARE 0.3F

/* A band's power below which the microphone is muted, and says nothing about the room. */
#define MUTED 6e-11F
/* Under this improvement a lasting alarm means a device that gates or compresses the microphone.
 * Its quiet frames then look the cleanest and are the most wrong. */
#define POOR_IMPROVEMENT 0.3F

/* An alarm that lasts this long while nothing is cancelled means that the filter has diverged, as
 * after a burst far above full scale. */
#define DIVERGED_SECONDS 1.5F
/* With nothing to lose, this is also the quickest way to learn an echo that has just appeared. */
#define UNDETECTED_DIVERGED_SECONDS 0.5F
#define DIVERGED_ALARM 0.3F
#define HELPFUL_SHARE 0.3F
/* Speech that only resembles its own past is never predicted this well. */
#define CONFIRMING_IMPROVEMENT 0.7F
/* Chance keeps the confidence under this. */
#define FITTED_CONFIDENCE 0.1F

enum {
  PROFILE_EVERY = 8, /* frames */
};

void si_echo_path_place(si_echo_path *path, const si_echo_plan *plan, si_arena *arena) {
  *path = (si_echo_path){.plan = plan, .memory = *arena};
  si_echo_delay_place(&path->delay, plan, arena);
  si_echo_crosstalk_place(&path->crosstalk, plan, arena);
  path->delay_end = arena->used;
  si_echo_frame_place(&path->frame, plan, arena);
  si_echo_filter_place(&path->filter, plan, arena);
  si_echo_rumble_place(&path->rumble, plan, arena);
  si_echo_change_place(&path->change, plan, arena);
  si_echo_near_end_place(&path->near_end, plan, arena);
  si_echo_schedule_place(&path->schedule, plan, arena);
  si_echo_drift_place(&path->drift, plan, arena);
  si_echo_image_place(&path->image, arena);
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

/* The delay finder and the test for crosstalk see only phases, so they cannot diverge. */
static void restart(si_echo_path *path) {
  const si_echo_delay delay = path->delay;
  const si_echo_crosstalk crosstalk = path->crosstalk;
  forget_from(path, path->delay_end);
  path->crosstalk = crosstalk;
  path->delay = delay;
  path->delay.confirmed = false;
}

/* Taps that were far from the echo were learnt under the wrong prior, and are best dropped. */
static void restart_at_new_offset(si_echo_path *path) {
  const si_echo_detector detector = path->detector;
  const float coupling = path->filter.coupling;
  restart(path);
  path->detector = detector;
  if (detector.detected)
    si_echo_filter_set_coupling(&path->filter, coupling);
}

static void shift_taps(si_echo_path *path, int frames) {
  si_echo_filter_shift(&path->filter, frames);
  si_echo_change_restart(&path->change);
  for (size_t v = 0; v < si_echo_vectors(path->plan); v++) {
    const si_floats misalignment =
        si_echo_change_misalignment(&path->change, v, path->filter.energy[v]);
    si_echo_filter_add_noise(&path->filter, v, path->change.activity * misalignment, 1);
  }
}

void si_echo_path_shift(si_echo_path *path, int frames) {
  const int beyond = si_echo_delay_shift(&path->delay, frames) - frames;
  if (beyond != 0)
    shift_taps(path, beyond);
}

void si_echo_path_realign(si_echo_path *path, int frames) {
  if (!path->detector.detected || path->delay.milliseconds < 0)
    si_echo_path_forget(path);
  else
    si_echo_path_shift(path, frames);
}

static void follow_delay(si_echo_path *path, const si_echo_reference *reference) {
  const int moved = si_echo_delay_track(&path->delay, path->frame.microphone, &reference->phases,
                                        !si_echo_crosstalk_is_present(&path->crosstalk));
  if (abs(moved) > SI_ECHO_LONGEST_SHIFT)
    restart_at_new_offset(path);
  else if (moved != 0)
    shift_taps(path, moved);
}

/* The energy that the taps lose becomes uncertainty. If no echo is detected, they held a talker. */
static void shrink_taps(si_echo_path *path, float retained) {
  si_echo_filter *filter = &path->filter;
  const float lost = path->detector.detected ? 1 - retained * retained : 0;
  for (size_t v = 0; v < si_echo_vectors(path->plan); v++) {
    si_echo_filter_add_noise(filter, v, lost * filter->energy[v], CHANGE_PRIOR_SHARE);
    path->frame.residual_echo[v] = filter->uncertainty[v] * path->frame.reference_power[v];
  }
  si_echo_filter_scale_taps(filter, retained);
  si_echo_frame_scale_estimate(&path->frame, retained);
  si_echo_delay_discount(&path->delay, retained);
}

static void update_taps(si_echo_path *path, const si_echo_ring *reference) {
  si_echo_filter *filter = &path->filter;
  const si_echo_change *change = &path->change;
  const float period = path->plan->period;
  const float drift = path->drift.sliding;
  const float random_walk =
      period * (STEADY_NOISE + MEAN_ALARM_NOISE * change->mean_alarm * change->mean_alarm +
                DRIFT_NOISE * drift * drift);
  const float limit =
      MISALIGNMENT_LIMIT + MEAN_ALARM_LIMIT * change->mean_alarm * change->mean_alarm;
  const float alarm = period * ALARM_NOISE * change->alarm * change->activity;

  si_echo_schedule_begin(&path->schedule, &path->frame);
  for (size_t v = 0; v < si_echo_vectors(path->plan); v++) {
    const si_floats variance = path->near_end.variance[v];
    const si_floats misalignment =
        si_smaller(si_echo_change_misalignment(change, v, filter->energy[v]),
                   limit * (filter->energy[v] + filter->coupling));
    const si_floats growth = si_smaller(misalignment, ALARM_GROWTH * filter->uncertainty[v] +
                                                          LEAST_ALARM_SHARE * misalignment);
    si_echo_filter_add_noise(filter, v, alarm * growth, ALARM_PRIOR_SHARE);
    filter->by_profile[v] += random_walk * filter->energy[v];
    filter->by_prior[v] += period * NEW_ECHO_NOISE * filter->coupling;
    if (si_echo_schedule_selects(&path->schedule, v, path->frame.residual_echo[v], variance))
      si_echo_filter_update(filter, v,
                            v == 0 ? path->rumble.regressor
                                   : si_echo_ring_at(reference, v, path->delay.offset),
                            &path->frame, variance, misalignment);
  }
  if (change->frames % PROFILE_EVERY == 0)
    si_echo_filter_measure_profile(filter);
}

static void estimate_near_end(si_echo_path *path, float eta, bool path_changed) {
  if (eta > 0) {
    si_echo_near_end_from_eta(&path->near_end, &path->frame, eta);
    return;
  }
  const float poor = si_clamp(1 - path->detector.improvement / POOR_IMPROVEMENT, 0, 2);
  si_echo_near_end_estimate(&path->near_end, &path->frame, poor * path->change.mean_alarm,
                            path_changed);
}

/* Returns the share of the taps that was kept. */
static float learn(si_echo_path *path, const si_echo_reference *reference, float eta) {
  si_echo_frame *frame = &path->frame;
  const float coupling = si_echo_detector_coupling(&path->detector, frame, path->filter.coupling);
  if (coupling != path->filter.coupling)
    si_echo_filter_set_coupling(&path->filter, coupling);

  const float retained = si_echo_change_retained(&path->change, frame);
  estimate_near_end(path, eta, retained < 1 && path->detector.detected);
  if (retained < 1)
    shrink_taps(path, retained);
  update_taps(path, &reference->spectra);
  si_echo_image_update(&path->image, frame, path->near_end.variance);
  si_echo_drift_track(&path->drift, frame, path->near_end.variance, path->filter.phasor);
  if (retained < 1)
    si_echo_frame_measure(frame);
  return retained;
}

/* False, with a fresh start and no estimate, if the arithmetic has overflowed. */
static bool measure(si_echo_path *path, const si_echo_reference *reference) {
  si_echo_filter_predict(&path->filter, &reference->spectra, path->delay.offset, &path->frame);
  si_echo_image_predict(&path->image, path->drift.fraction, &path->frame);
  si_echo_rumble_whiten(&path->rumble, &path->filter,
                        si_echo_ring_at(&reference->spectra, 0, path->delay.offset), &path->frame);
  si_echo_frame_measure(&path->frame);
  if (isfinite(path->frame.error_energy))
    return true;
  restart(path);
  return false;
}

void si_echo_path_extrapolate(si_echo_path *path, const si_echo_reference *reference) {
  si_echo_frame *frame = &path->frame;
  if (!measure(path, reference))
    return;
  si_echo_rumble_restore(&path->rumble, frame, 1);
  si_echo_frame_scale_estimate(frame, path->factor);
}

static bool has_diverged(si_echo_path *path) {
  if (path->frame.error_energy < HELPFUL_SHARE * path->frame.microphone_energy)
    path->diverged = 0;
  else if (path->change.alarm > DIVERGED_ALARM)
    path->diverged += path->plan->period;
  return path->diverged >
         (path->detector.detected ? DIVERGED_SECONDS : UNDETECTED_DIVERGED_SECONDS);
}

/* Nothing is learnt from a talker whom the reference hears. But an estimate that no longer helps
 * is still taken back, and the drift goes on. Returns the share of the taps that was kept. */
static float coast(si_echo_path *path) {
  const float retained = si_echo_change_retained(&path->change, &path->frame);
  if (retained < 1)
    shrink_taps(path, retained);
  si_echo_drift_coast(&path->drift, path->plan, path->filter.phasor);
  return retained;
}

/* True when crosstalk starts while the taps predict something that is not known to be an echo. */
static bool has_fitted_talker(si_echo_path *path, const si_echo_reference *reference) {
  const bool before = si_echo_crosstalk_is_present(&path->crosstalk);
  si_echo_crosstalk_observe(&path->crosstalk, &path->frame, &reference->phases,
                            path->detector.detected);
  return !before && si_echo_crosstalk_is_present(&path->crosstalk) && !path->detector.detected &&
         path->detector.confidence > FITTED_CONFIDENCE;
}

/* Returns the share of the taps that was kept. */
static float observe(si_echo_path *path, const si_echo_reference *reference,
                     const sysident_echo_tuning *tuning) {
  si_echo_frame *frame = &path->frame;
  const bool crosstalk = si_echo_crosstalk_is_present(&path->crosstalk);
  if (!crosstalk)
    si_echo_detector_observe(&path->detector, frame, si_echo_delay_is_locked(&path->delay));
  if (!tuning->adapt)
    return 1;
  path->delay.confirmed |= path->detector.improvement > CONFIRMING_IMPROVEMENT;
  si_echo_change_observe(&path->change, frame, &reference->phases, path->delay.offset,
                         si_echo_crosstalk_is_possible(&path->crosstalk));
  if (crosstalk)
    return coast(path);
  return frame->microphone_energy > MUTED * (float)path->plan->bands
             ? learn(path, reference, (float)tuning->eta)
             : 1;
}

void si_echo_path_cancel(si_echo_path *path, const si_echo_reference *reference,
                         const sysident_echo_tuning *tuning) {
  si_echo_frame *frame = &path->frame;
  if (tuning->adapt)
    follow_delay(path, reference);
  if (!measure(path, reference))
    return;
  if (tuning->adapt && (has_fitted_talker(path, reference) || has_diverged(path))) {
    restart(path);
    return;
  }
  const float retained = observe(path, reference, tuning);
  si_echo_rumble_restore(&path->rumble, frame, retained);

  const float allowance =
      path->detector.detected ? 1 : si_echo_crosstalk_allowance(&path->crosstalk);
  path->factor = si_echo_limit(&path->limiter, frame, allowance * path->detector.confidence);
  if (path->factor != 1)
    si_echo_frame_scale_estimate(frame, path->factor);
}

void si_echo_path_archive(si_echo_path *path, si_archive *archive) {
  const si_echo_plan *plan = path->plan;
  si_echo_frame_archive(&path->frame, archive);
  si_echo_delay_archive(&path->delay, archive);
  si_echo_crosstalk_archive(&path->crosstalk, plan, archive);
  si_echo_filter_archive(&path->filter, archive);
  si_echo_rumble_archive(&path->rumble, archive);
  si_echo_detector_archive(&path->detector, archive);
  si_echo_change_archive(&path->change, plan, archive);
  si_echo_near_end_archive(&path->near_end, plan, archive);
  si_echo_schedule_archive(&path->schedule, plan, archive);
  si_echo_drift_archive(&path->drift, archive);
  si_echo_image_archive(&path->image, archive);
  si_archive_floats(archive, &path->limiter.peak_energy, 1);
  SI_ECHO_ARCHIVE_FLOATS(archive, &path->diverged, &path->factor, &path->dc.whole.heard,
                         &path->dc.whole.left, &path->dc.swing.heard, &path->dc.swing.left,
                         &path->dc.removed);
}
