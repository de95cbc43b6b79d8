/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "echo/frame.h"

#define MEAN_POWER_SECONDS 0.5F
/* A band counts for little in the anticorrelation while it is far below its mean level, or while
 * its estimate is uncertain. */
#define QUIET_SHARE 0.03F
#define FIT_RESIDUAL_WEIGHT 5.0F
/* Or while the estimate is far below the echo that is on its way, as when a word starts. It is then
 * only the error of the first taps. */
#define FIT_EXPECTED_WEIGHT 0.03F
#define SILENCE 1e-14F

void si_echo_frame_place(si_echo_frame *frame, const si_echo_plan *plan, si_arena *arena) {
  *frame = (si_echo_frame){.plan = plan};
  frame->microphone = si_echo_take_spectra(plan, 1, arena);
  frame->estimate = si_echo_take_spectra(plan, 1, arena);
  frame->error = si_echo_take_spectra(plan, 1, arena);
  frame->error_power = si_echo_take_reals(plan, arena);
  frame->reference_power = si_echo_take_reals(plan, arena);
  frame->expected_echo = si_echo_take_reals(plan, arena);
  frame->residual_echo = si_echo_take_reals(plan, arena);
  frame->mean_microphone = si_echo_take_reals(plan, arena);
  frame->mean_error = si_echo_take_reals(plan, arena);
}

static void measure_powers(si_echo_frame *frame) {
  const float step = frame->plan->period / MEAN_POWER_SECONDS;
  si_floats microphone = {0};
  si_floats estimate = {0};
  si_floats error = {0};
  si_floats reference_power = {0};
  for (size_t v = 0; v < si_echo_vectors(frame->plan); v++) {
    const si_floats heard = si_power(frame->microphone[v]);
    frame->error[v] = si_minus(frame->microphone[v], frame->estimate[v]);
    const si_floats left = si_power(frame->error[v]);
    frame->error_power[v] = left;
    frame->mean_microphone[v] += step * (heard - frame->mean_microphone[v]);
    frame->mean_error[v] += step * (left - frame->mean_error[v]);
    microphone += heard;
    estimate += si_power(frame->estimate[v]);
    error += left;
    reference_power += frame->reference_power[v];
  }
  frame->microphone_energy = si_total(microphone);
  frame->estimate_energy = si_total(estimate);
  frame->error_energy = si_total(error);
  frame->reference_energy = si_total(reference_power);
}

static void measure_fit(si_echo_frame *frame) {
  si_floats improvement = {0};
  si_floats narrow_improvement = {0};
  si_floats played = {0};
  si_floats anticorrelation = {0};
  si_floats scale = {0};
  si_floats noise = {0};
  for (size_t v = 0; v < SI_ECHO_DETECTOR_VECTORS; v++) {
    const si_floats heard = si_power(frame->microphone[v]);
    const si_floats estimated = si_power(frame->estimate[v]);
    const si_floats left = frame->error_power[v];
    const si_floats weight = 1 / (left + estimated + QUIET_SHARE * frame->mean_microphone[v] +
                                  FIT_RESIDUAL_WEIGHT * frame->residual_echo[v] +
                                  FIT_EXPECTED_WEIGHT * frame->expected_echo[v] + SI_ECHO_FLOOR);
    const si_floats term = weight * si_inner(frame->error[v], frame->estimate[v]);
    const si_floats gain = (heard - left) / (heard + left + SILENCE);
    improvement += gain;
    narrow_improvement += frame->reference_power[v] * gain;
    played += frame->reference_power[v];
    anticorrelation -= term;
    scale += weight * estimated;
    noise += term * term;
  }
  frame->improvement = si_total(improvement) / SI_ECHO_DETECTOR_BANDS;
  frame->narrow_improvement = si_total(narrow_improvement) / (si_total(played) + SI_ECHO_FLOOR);
  frame->anticorrelation = si_total(anticorrelation);
  frame->anticorrelation_scale = si_total(scale);
  frame->anticorrelation_variance = si_total(noise);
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

void si_echo_frame_archive(si_echo_frame *frame, si_archive *archive) {
  si_echo_archive_reals(archive, frame->reference_power, frame->plan);
  si_echo_archive_reals(archive, frame->mean_microphone, frame->plan);
  si_echo_archive_reals(archive, frame->mean_error, frame->plan);
  SI_ECHO_ARCHIVE_FLOATS(archive, &frame->microphone_energy, &frame->error_energy);
}
