/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Cancels the echo of what dc.c takes off the reference: its offset, and sound of a few Hz. A
 * loopback passes those. They are so slow that the lowest band's taps w are their response:
 *
 *   estimate(t) = sum Re(w[i]) offset(t - i)          t and i in frames
 *
 * But a loudspeaker plays no offset, and a microphone may have its own. So the estimate is
 * subtracted only while it explains most of the microphone's. Failing that, the same is tried with
 * their swings about their steady values. */
#include "echo/dc-echo.h"

/* Short, so that the click of a jump is soon forgotten. */
#define FIT_SECONDS 0.08F
/* The share of the power that an estimate may leave. It fades out from half of that on. Two offsets
 * often agree roughly by chance, and two swings do not. */
#define WHOLE_MISFIT 0.2F
#define SWING_MISFIT 1.0F

static si_echo_offset estimate_offset(const si_echo_filter *filter,
                                      const si_echo_reference *reference, size_t delay) {
  const si_complexes *taps = si_echo_filter_taps(filter, 0);
  const si_complexes turn = si_times(filter->phasor[0], reference->rotation[0]);
  const si_echo_offset *offsets = reference->offsets + delay * filter->plan->references;
  si_echo_offset sum = {0};
  for (size_t i = 0; i < filter->plan->bass_terms; i++) {
    const float tap = taps[i].re[0] * turn.re[0] - taps[i].im[0] * turn.im[0];
    sum.whole += tap * offsets[i].whole;
    sum.swing += tap * offsets[i].swing;
  }
  return sum;
}

/* The share of the estimate to subtract. */
static float judge_fit(si_echo_fit *fit, const si_echo_plan *plan, float heard, float estimate,
                       float misfit) {
  const float step = plan->period / FIT_SECONDS;
  fit->heard += step * (heard * heard - fit->heard);
  fit->left += step * ((heard - estimate) * (heard - estimate) - fit->left);
  return si_clamp(2 - 2 * fit->left / (misfit * fit->heard), 0, 1);
}

void si_echo_dc_echo_cancel(si_echo_dc_echo *dc, const si_echo_filter *filter,
                            const si_echo_reference *reference, size_t delay, si_echo_offset heard,
                            float factor, float *hop) {
  const si_echo_plan *plan = filter->plan;
  const si_echo_offset estimate = estimate_offset(filter, reference, delay);
  const float whole = judge_fit(&dc->whole, plan, heard.whole, estimate.whole, WHOLE_MISFIT);
  const float swing = judge_fit(&dc->swing, plan, heard.swing, estimate.swing, SWING_MISFIT);

  const float before = dc->removed;
  const float removed = factor * (whole * estimate.whole + (1 - whole) * swing * estimate.swing);
  /* Taps that have just overflowed are found only in the next frame. */
  dc->removed = isfinite(removed) ? removed : 0;
  const float slope = (dc->removed - before) / (float)plan->hop;
  for (int i = 0; i < (int)plan->hop; i++)
    hop[i] += before + slope * (float)(i + 1);
}
