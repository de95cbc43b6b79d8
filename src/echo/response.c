/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The echo path at the stream's rate: what the bank and the filter make of one impulse. */
#include "echo/response.h"

static size_t impulse_frames(const si_echo_plan *plan) {
  return (plan->window + plan->hop - 1) / plan->hop;
}

void si_echo_response_place(si_echo_response *response, const si_echo_plan *plan, si_arena *arena) {
  response->samples = si_arena_take(arena, plan->window, sizeof(float));
  response->impulse = si_echo_take_spectra(plan, impulse_frames(plan), arena);
  response->echo = si_echo_take_spectra(plan, 1, arena);
}

/* The impulse is the newest sample of frame 0. */
static void analyse_impulse(si_echo_response *response, const si_echo_bank *bank,
                            const si_complexes *rotation) {
  const si_echo_plan *plan = bank->plan;
  for (size_t frame = 0; frame < impulse_frames(plan); frame++) {
    memset(response->samples, 0, plan->window * sizeof(float));
    response->samples[plan->window - 1 - frame * plan->hop] = 1;
    si_complexes *impulse = response->impulse + frame * si_echo_vectors(plan);
    si_echo_bank_analyse(bank, response->samples, impulse);
    for (size_t v = 0; v < si_echo_vectors(plan); v++)
      impulse[v] = si_times(impulse[v], rotation[v]);
  }
}

static void filter_impulse(si_echo_response *response, const si_echo_filter *filter, size_t channel,
                           size_t frame) {
  const si_echo_plan *plan = filter->plan;
  const size_t vectors = si_echo_vectors(plan);
  for (size_t v = 0; v < vectors; v++) {
    const si_complexes *taps = si_echo_filter_taps(filter, v) + channel;
    si_complexes sum = {0};
    for (size_t age = 0; age < impulse_frames(plan) && age <= frame; age++)
      if ((frame - age) * plan->references < si_echo_terms(plan, v))
        sum = si_add_product(sum, taps[(frame - age) * plan->references],
                             response->impulse[age * vectors + v]);
    response->echo[v] = si_times(sum, filter->phasor[v]);
  }
}

void si_echo_response_read(si_echo_response *response, const si_echo_bank *bank,
                           const si_echo_filter *filter, const si_complexes *rotation, size_t lag,
                           size_t length, double *out) {
  const si_echo_plan *plan = filter->plan;
  const size_t delay = plan->size - 1;
  float *overlap = response->samples;
  analyse_impulse(response, bank, rotation);
  memset(out, 0, plan->references * length * sizeof(double));
  for (size_t channel = 0; channel < plan->references; channel++, out += length) {
    memset(overlap, 0, plan->size * sizeof(float));
    for (size_t frame = 0; lag + frame * plan->hop < length + delay; frame++) {
      filter_impulse(response, filter, channel, frame);
      si_echo_bank_synthesise(bank, response->echo, overlap);
      for (size_t n = 0, at = lag + frame * plan->hop; n < plan->hop; n++, at++)
        if (at >= delay && at - delay < length && isfinite(overlap[n]))
          out[at - delay] = overlap[n];
    }
  }
}
