/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The Kalman filter's measurement variance: the power of the near-end signal, which is all that is
 * not echo, in each band of each frame. The filter then learns in the gaps between a talker's words
 * and harmonics, and needs no double-talk detector. With r the predicted residual echo:
 *
 *   u = |e|^2 v / (v + r / 2)       the part of the error that is not residual echo
 *   v = mean of u over 15 ms
 *
 * One frame of one band says little, so u and v are mixed, and averaged with the neighbours. */
#include "echo/near-end.h"

#define SMOOTH_SECONDS 0.015F
#define RESIDUAL_WEIGHT 0.5F
#define PRESENT_SHARE 0.18F
/* A talker who is loud in some bands is probably not silent in the others. */
#define POOLED_SHARE 0.33F
/* What aliases within a band, and cannot be learnt, relative to the microphone. */
#define UNMODELLED_SHARE 2e-4F
/* Where the error is known to follow the reference, less of it is taken for a talker. */
#define NONLINEARITY_WEIGHT 400.0F
#define AFTER_CHANGE 0.1F
/* A typical |e|, which turns the weight of Chen, Bako and Lecoeuche into an inverse variance. */
#define ETA_SCALE 0.005F

void si_echo_near_end_place(si_echo_near_end *near_end, const si_echo_plan *plan, si_arena *arena) {
  near_end->smooth = si_echo_take_reals(plan, arena);
  near_end->local = si_arena_take(arena, plan->bands + 2, sizeof(float));
  near_end->variance = si_echo_take_reals(plan, arena);
}

static void track_local_power(si_echo_near_end *near_end, const si_echo_frame *frame,
                              float factor) {
  const si_echo_plan *plan = frame->plan;
  const float step = 1 - si_echo_forgetting(plan, SMOOTH_SECONDS);
  si_floats *local = (si_floats *)(near_end->local + 1);
  for (size_t v = 0; v < si_echo_vectors(plan); v++) {
    si_floats smooth = near_end->smooth[v] + SI_ECHO_FLOOR;
    const si_floats present =
        frame->error_power[v] * (smooth / (smooth + RESIDUAL_WEIGHT * frame->residual_echo[v]));
    smooth = near_end->smooth[v] + step * (present - near_end->smooth[v]);
    near_end->smooth[v] = factor * smooth;
    local[v] = factor * (smooth + PRESENT_SHARE * (present - smooth));
  }
  near_end->local[0] = near_end->local[1];
  near_end->local[plan->bands + 1] = near_end->local[plan->bands];
}

static float mean_speech_error(const si_echo_frame *frame) {
  si_floats sum = {0};
  for (size_t v = 0; v < frame->plan->speech_bands / SI_FLOAT_LANES; v++)
    sum += frame->error_power[v];
  return si_total(sum) / (float)frame->plan->speech_bands;
}

void si_echo_near_end_estimate(si_echo_near_end *near_end, const si_echo_frame *frame,
                               float nonlinearity, bool path_changed) {
  track_local_power(near_end, frame, path_changed ? AFTER_CHANGE : 1);
  const float pooled = POOLED_SHARE * mean_speech_error(frame);
  const float local_share = 1 / (1 + NONLINEARITY_WEIGHT * nonlinearity * nonlinearity);
  const si_floats *below = (const si_floats *)near_end->local;
  const si_floats *here = (const si_floats *)(near_end->local + 1);
  const si_floats *above = (const si_floats *)(near_end->local + 2);
  for (size_t v = 0; v < si_echo_vectors(frame->plan); v++)
    near_end->variance[v] = local_share * ((below[v] + here[v] + above[v]) * (1.0F / 3) + pooled +
                                           nonlinearity * frame->mean_error[v]) +
                            UNMODELLED_SHARE * frame->mean_microphone[v] + SI_ECHO_FLOOR;
}

void si_echo_near_end_from_eta(si_echo_near_end *near_end, const si_echo_frame *frame, float eta) {
  for (size_t v = 0; v < si_echo_vectors(frame->plan); v++)
    near_end->variance[v] = ETA_SCALE * (si_root(frame->error_power[v]) + eta) + SI_ECHO_FLOOR;
}

void si_echo_near_end_archive(si_echo_near_end *near_end, const si_echo_plan *plan,
                              si_archive *archive) {
  si_echo_archive_reals(archive, near_end->smooth, plan);
}
