/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Weights each band of each frame by the inverse of the power of what is not echo in it. The filter
 * then learns in the gaps between a talker's words and harmonics, and needs no double-talk
 * detector.
 *
 *   u = |e|^2 v / (v + doubt)       the part of the error that the filter's own does not explain
 *   v = mean of u over 15 ms
 *
 * One frame of one band says little, so u and v are mixed, and averaged with the neighbours. */
#include "echo/weights.h"

#define SMOOTH_SECONDS 0.015F
#define DOUBT_WEIGHT 0.5F
#define PRESENT_SHARE 0.18F
/* A talker who is loud in some bands is probably not silent in the others. */
#define POOLED_SHARE 0.33F
/* What aliases within a band, and cannot be learnt, relative to the microphone. */
#define UNMODELLED_SHARE 2e-4F
/* Where the error is known to follow the reference, less of it is taken for a talker. */
#define DISTRUST_WEIGHT 400.0F
#define AFTER_COLLAPSE 0.1F
/* A typical |e|, which turns the weight of Chen, Bako and Lecoeuche into an inverse variance. */
#define ETA_SCALE 0.005F

void si_echo_weights_place(si_echo_weights *weights, const si_echo_plan *plan, si_arena *arena) {
  weights->smooth = si_echo_take_reals(plan, arena);
  weights->local = si_arena_take(arena, plan->bands + 2, sizeof(float));
  weights->variance = si_echo_take_reals(plan, arena);
}

static void track_local_power(si_echo_weights *weights, const si_echo_frame *frame, float factor) {
  const si_echo_plan *plan = frame->plan;
  const float step = 1 - si_echo_fade(plan, SMOOTH_SECONDS);
  si_floats *local = (si_floats *)(weights->local + 1);
  for (size_t v = 0; v < si_echo_vectors(plan); v++) {
    si_floats smooth = weights->smooth[v] + SI_ECHO_FLOOR;
    const si_floats present =
        frame->error_power[v] * (smooth / (smooth + DOUBT_WEIGHT * frame->doubt[v]));
    smooth = weights->smooth[v] + step * (present - weights->smooth[v]);
    weights->smooth[v] = factor * smooth;
    local[v] = factor * (smooth + PRESENT_SHARE * (present - smooth));
  }
  weights->local[0] = weights->local[1];
  weights->local[plan->bands + 1] = weights->local[plan->bands];
}

static float mean_speech_error(const si_echo_frame *frame) {
  si_floats sum = {0};
  for (size_t v = 0; v < frame->plan->speech_bands / SI_FLOAT_LANES; v++)
    sum += frame->error_power[v];
  return si_total(sum) / (float)frame->plan->speech_bands;
}

void si_echo_weights_estimate(si_echo_weights *weights, const si_echo_frame *frame, float distrust,
                              bool collapsed) {
  track_local_power(weights, frame, collapsed ? AFTER_COLLAPSE : 1);
  const float pooled = POOLED_SHARE * mean_speech_error(frame);
  const float local_share = 1 / (1 + DISTRUST_WEIGHT * distrust * distrust);
  const si_floats *below = (const si_floats *)weights->local;
  const si_floats *here = (const si_floats *)(weights->local + 1);
  const si_floats *above = (const si_floats *)(weights->local + 2);
  for (size_t v = 0; v < si_echo_vectors(frame->plan); v++)
    weights->variance[v] = local_share * ((below[v] + here[v] + above[v]) * (1.0F / 3) + pooled +
                                          distrust * frame->usual_error[v]) +
                           UNMODELLED_SHARE * frame->usual_microphone[v] + SI_ECHO_FLOOR;
}

void si_echo_weights_from_eta(si_echo_weights *weights, const si_echo_frame *frame, float eta) {
  for (size_t v = 0; v < si_echo_vectors(frame->plan); v++)
    weights->variance[v] = ETA_SCALE * (si_root(frame->error_power[v]) + eta) + SI_ECHO_FLOOR;
}
