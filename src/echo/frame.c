/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "echo/frame.h"

#define USUAL_SECONDS 0.5F
/* A band has no say on the excess while it is far below its usual level, or mostly doubt. */
#define QUIET_SHARE 0.03F
#define DOUBT_WEIGHT 5.0F
#define SILENCE 1e-14F

void si_echo_frame_place(si_echo_frame *frame, const si_echo_plan *plan, si_arena *arena) {
  *frame = (si_echo_frame){.plan = plan};
  frame->microphone = si_echo_take_spectra(plan, 1, arena);
  frame->estimate = si_echo_take_spectra(plan, 1, arena);
  frame->error = si_echo_take_spectra(plan, 1, arena);
  frame->error_power = si_echo_take_reals(plan, arena);
  frame->drive = si_echo_take_reals(plan, arena);
  frame->doubt = si_echo_take_reals(plan, arena);
  frame->usual_microphone = si_echo_take_reals(plan, arena);
  frame->usual_error = si_echo_take_reals(plan, arena);
}

static void measure_powers(si_echo_frame *frame) {
  const float step = frame->plan->period / USUAL_SECONDS;
  si_floats microphone = {0};
  si_floats estimate = {0};
  si_floats error = {0};
  si_floats drive = {0};
  for (size_t v = 0; v < si_echo_vectors(frame->plan); v++) {
    const si_floats heard = si_power(frame->microphone[v]);
    frame->error[v] = si_minus(frame->microphone[v], frame->estimate[v]);
    const si_floats left = si_power(frame->error[v]);
    frame->error_power[v] = left;
    frame->usual_microphone[v] += step * (heard - frame->usual_microphone[v]);
    frame->usual_error[v] += step * (left - frame->usual_error[v]);
    microphone += heard;
    estimate += si_power(frame->estimate[v]);
    error += left;
    drive += frame->drive[v];
  }
  frame->microphone_energy = si_total(microphone);
  frame->estimate_energy = si_total(estimate);
  frame->error_energy = si_total(error);
  frame->drive_energy = si_total(drive);
}

static void measure_fit(si_echo_frame *frame) {
  si_floats benefit = {0};
  si_floats excess = {0};
  si_floats scale = {0};
  si_floats noise = {0};
  for (size_t v = 0; v < SI_ECHO_DETECTOR_VECTORS; v++) {
    const si_floats heard = si_power(frame->microphone[v]);
    const si_floats estimated = si_power(frame->estimate[v]);
    const si_floats left = frame->error_power[v];
    const si_floats weight = 1 / (left + estimated + QUIET_SHARE * frame->usual_microphone[v] +
                                  DOUBT_WEIGHT * frame->doubt[v] + SI_ECHO_FLOOR);
    const si_floats vote = weight * si_inner(frame->error[v], frame->estimate[v]);
    benefit += (heard - left) / (heard + left + SILENCE);
    excess -= vote;
    scale += weight * estimated;
    noise += vote * vote;
  }
  frame->benefit = si_total(benefit) / SI_ECHO_DETECTOR_BANDS;
  frame->excess = si_total(excess);
  frame->excess_scale = si_total(scale);
  frame->excess_noise = si_total(noise);
}

void si_echo_frame_measure(si_echo_frame *frame) {
  measure_powers(frame);
  measure_fit(frame);
}

void si_echo_frame_scale_estimate(si_echo_frame *frame, float factor) {
  for (size_t v = 0; v < si_echo_vectors(frame->plan); v++) {
    frame->estimate[v] = si_scaled(frame->estimate[v], si_all(factor));
    frame->error[v] = si_minus(frame->microphone[v], frame->estimate[v]);
  }
}
