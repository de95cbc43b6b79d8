/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Follows the drift between the loudspeaker's clock and the microphone's.
 *
 * Drift rotates band k by omega[k] times one common delay. A Kalman filter on that delay and its
 * rate pools all the bands, so it follows a rotation that no band could follow alone. With d the
 * predicted residual echo:
 *
 *   gradient    = sum omega Im(e conj(estimate)) / (d + variance)
 *   information = sum omega^2 |estimate|^2 / (d + variance) */
#include "echo/drift.h"

#define DELAY_NOISE 1e-8        /* ms^2 a second */
#define RATE_NOISE 1.6e-5       /* (ms/s)^2 a second */
#define MOST_RATE_VARIANCE 0.01 /* (100 ppm)^2 */
#define MOST_RATE 1.0F          /* 1000 ppm */
#define MOST_STEP 0.01F         /* ms a frame */
/* A lead of more samples than this is not being followed by slips. */
#define MOST_LEAD 2.0F
#define SLIDING_SECONDS 0.2F

void si_echo_drift_place(si_echo_drift *drift, const si_echo_plan *plan, si_arena *arena) {
  *drift = (si_echo_drift){
      .frequency = si_echo_take_reals(plan, arena),
      .rate_variance = MOST_RATE_VARIANCE,
  };
  if (!arena->base)
    return;
  const double spacing = 2 * M_PI * plan->rate / plan->size / 1000;
  for (unsigned band = 0; band < plan->bands; band++)
    drift->frequency[band / SI_FLOAT_LANES][band % SI_FLOAT_LANES] =
        (float)(spacing * (band + 0.5));
}

/* Returns the step in delay, in ms. */
static float advance(si_echo_drift *drift, double gradient, double information, double period) {
  const double kept = 1 / (1 + drift->delay_variance * information);
  const double innovation = gradient * kept;
  drift->rate =
      si_clamp((float)(drift->rate + drift->covariance * innovation), -MOST_RATE, MOST_RATE);
  const double step = drift->delay_variance * innovation + drift->rate * period;

  drift->rate_variance -= drift->covariance * drift->covariance * information * kept;
  drift->covariance *= kept;
  drift->delay_variance *= kept;
  drift->delay_variance +=
      period * (2 * drift->covariance + period * drift->rate_variance + DELAY_NOISE);
  drift->covariance += period * drift->rate_variance;
  drift->rate_variance = fmin(drift->rate_variance + period * RATE_NOISE, MOST_RATE_VARIANCE);
  return si_clamp((float)step, -MOST_STEP, MOST_STEP);
}

static void slide(si_echo_drift *drift, const si_echo_plan *plan, float step) {
  const float samples = (float)plan->rate / 1000;
  drift->fraction -= step * samples;
  drift->fraction -= floorf(drift->fraction);
  const float lead = drift->lead + step * samples;
  drift->lead = si_clamp(lead, -MOST_LEAD, MOST_LEAD);
  const float rate = si_clamp((lead - drift->lead) / samples / plan->period, -MOST_RATE, MOST_RATE);
  drift->sliding += plan->period / SLIDING_SECONDS * (rate - drift->sliding);
}

static void turn(si_echo_drift *drift, const si_echo_plan *plan, float step, si_complexes *phasor) {
  slide(drift, plan, step);
  for (size_t v = 0; v < si_echo_vectors(plan); v++) {
    /* (1 + j a)^2 rotates by 2 atan(a), which is near enough for so small a step. */
    const si_floats half = drift->frequency[v] * (step / 2);
    phasor[v] = si_unit(si_times(phasor[v], (si_complexes){1 - half * half, 2 * half}), 0);
  }
}

void si_echo_drift_track(si_echo_drift *drift, const si_echo_frame *frame,
                         const si_floats *variance, si_complexes *phasor) {
  const size_t vectors = si_echo_vectors(frame->plan);
  si_floats gradient = {0};
  si_floats information = {0};
  for (size_t v = 0; v < vectors; v++) {
    const si_floats weight = drift->frequency[v] / (frame->residual_echo[v] + variance[v]);
    gradient += weight * si_times(frame->error[v], si_conjugate(frame->estimate[v])).im;
    information += weight * drift->frequency[v] * si_power(frame->estimate[v]);
  }
  turn(drift, frame->plan,
       advance(drift, si_total(gradient), si_total(information), frame->plan->period), phasor);
}

void si_echo_drift_coast(si_echo_drift *drift, const si_echo_plan *plan, si_complexes *phasor) {
  turn(drift, plan, advance(drift, 0, 0, plan->period), phasor);
}

void si_echo_drift_assume(si_echo_drift *drift, double ppm) {
  drift->rate = si_clamp((float)(-ppm / 1000), -MOST_RATE, MOST_RATE);
  drift->rate_variance = MOST_RATE_VARIANCE;
}

void si_echo_drift_archive(si_echo_drift *drift, si_archive *archive) {
  si_archive_real(archive, &drift->rate);
  si_archive_real(archive, &drift->delay_variance);
  si_archive_real(archive, &drift->covariance);
  si_archive_real(archive, &drift->rate_variance);
  SI_ECHO_ARCHIVE_FLOATS(archive, &drift->fraction, &drift->lead, &drift->sliding);
}
