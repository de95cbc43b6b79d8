/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Scales down an estimate that would make the output louder than the microphone, as when that has
 * just been muted. */
#include "echo/limiter.h"

#define PEAK_SECONDS 0.022F
/* A talker and an echo may cancel each other for a frame, so a little louder is no fault. */
#define LOUDEST_ERROR 3.0F

float si_echo_limit(si_echo_limiter *limiter, const si_echo_frame *frame, float confidence) {
  const float held = limiter->peak_energy * si_echo_forgetting(frame->plan, PEAK_SECONDS);
  limiter->peak_energy = si_clamp(held, frame->microphone_energy, INFINITY);
  if (frame->error_energy <= LOUDEST_ERROR * limiter->peak_energy)
    return confidence;
  si_floats inner = {0};
  for (size_t v = 0; v < si_echo_vectors(frame->plan); v++)
    inner += si_inner(frame->microphone[v], frame->estimate[v]);
  return si_clamp(si_total(inner) / frame->estimate_energy, 0, confidence);
}
