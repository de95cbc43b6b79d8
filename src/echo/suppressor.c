/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Two stages that follow the filter.
 *
 * The limiter is always on. It scales down an estimate that would make the output louder than the
 * microphone, as when that has just been muted.
 *
 * The suppressor is not linear. It takes the echo left in a band to be a share of the estimate, the
 * leak, and attenuates the band where that would explain the error. The leak is a low quantile of
 * error over estimate, which a talker hardly moves; so where the filter does well, a talker is left
 * alone. */
#include "echo/suppressor.h"

#define PEAK_SECONDS 0.022F
/* A talker and an echo may cancel each other for a frame, so a little louder is no fault. */
#define LOUDEST_ERROR 3.0F

#define ECHO_SECONDS 0.04F
#define ERROR_SECONDS 0.008F
#define FIRST_LEAK 0.1F
#define LEAST_LEAK 1e-6F
/* Steps a frame, which balance where a quarter of the errors are below the leak. */
#define LEAK_RISE 1.02F
#define LEAK_FALL 0.94F
/* The leak is measured only while the estimate is at least this share of the mean microphone. */
#define ACTIVE_SHARE 0.1F
/* At full strength: from a low quantile up to the peaks; and the deepest cut. */
#define OVERESTIMATE 9.0F
#define DEEPEST_DB 40.0F
/* It holds back as the error nears this share of the microphone, as it does under a talker. */
#define TALKER_SHARE 0.2F
#define LEAST_STRENGTH 0.1F

void si_echo_suppressor_place(si_echo_suppressor *suppressor, const si_echo_plan *plan,
                              si_arena *arena) {
  suppressor->peak_energy = 0;
  suppressor->echo = si_echo_take_reals(plan, arena);
  suppressor->error = si_echo_take_reals(plan, arena);
  suppressor->leak = si_echo_take_reals(plan, arena);
  for (size_t v = 0; arena->base && v < si_echo_vectors(plan); v++)
    suppressor->leak[v] = si_all(FIRST_LEAK);
}

float si_echo_suppressor_limit(si_echo_suppressor *suppressor, const si_echo_frame *frame,
                               float confidence) {
  const float held = suppressor->peak_energy * si_echo_forgetting(frame->plan, PEAK_SECONDS);
  suppressor->peak_energy = si_clamp(held, frame->microphone_energy, INFINITY);
  if (frame->error_energy <= LOUDEST_ERROR * suppressor->peak_energy)
    return confidence;
  si_floats inner = {0};
  for (size_t v = 0; v < si_echo_vectors(frame->plan); v++)
    inner += si_inner(frame->microphone[v], frame->estimate[v]);
  return si_clamp(si_total(inner) / frame->estimate_energy, 0, confidence);
}

void si_echo_suppressor_apply(si_echo_suppressor *suppressor, si_echo_frame *frame,
                              float strength) {
  const float echo_forgetting = si_echo_forgetting(frame->plan, ECHO_SECONDS);
  const float error_step = 1 - si_echo_forgetting(frame->plan, ERROR_SECONDS);
  const float left = frame->error_energy / (frame->microphone_energy + SI_ECHO_FLOOR);
  const float overestimate =
      strength * OVERESTIMATE * si_clamp(1 - left / TALKER_SHARE, LEAST_STRENGTH, 1);
  const si_floats most = si_all(1 - powf(10, -strength * DEEPEST_DB / 20));
  for (size_t v = 0; v < si_echo_vectors(frame->plan); v++) {
    const si_floats echo =
        si_larger(si_power(frame->estimate[v]), echo_forgetting * suppressor->echo[v]);
    const si_floats error =
        suppressor->error[v] + error_step * (si_power(frame->error[v]) - suppressor->error[v]);
    const si_floats leak = suppressor->leak[v];
    const si_floats moved = SI_WHERE(error > leak * echo, si_smaller(LEAK_RISE * leak, si_all(1)),
                                     si_larger(LEAK_FALL * leak, si_all(LEAST_LEAK)));
    suppressor->leak[v] = SI_WHERE(echo > ACTIVE_SHARE * frame->mean_microphone[v], moved, leak);
    suppressor->echo[v] = echo;
    suppressor->error[v] = error;

    const si_floats share = si_smaller(overestimate * leak * echo / (error + SI_ECHO_FLOOR), most);
    frame->estimate[v].re += share * frame->error[v].re;
    frame->estimate[v].im += share * frame->error[v].im;
  }
}

void si_echo_suppressor_archive(si_echo_suppressor *suppressor, const si_echo_plan *plan,
                                si_archive *archive) {
  si_archive_floats(archive, &suppressor->peak_energy, 1);
  si_echo_archive_reals(archive, suppressor->echo, plan);
  si_echo_archive_reals(archive, suppressor->error, plan);
  si_echo_archive_reals(archive, suppressor->leak, plan);
}
