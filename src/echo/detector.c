/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Decides whether there is an echo at all, and how strong it is.
 *
 * A filter that is free enough to learn an echo in a few frames also fits a talker for a moment.
 * But that fit does not predict: it makes as many bands louder as quieter, where a true echo's
 * estimate helps in most. So a CUSUM test runs on the frames' smoothed improvement b (frame.h):
 *
 *   cusum = max(0, cusum + (b - allowance) period)
 *
 * Until it passes its threshold, only a share of the estimate that grows with b is subtracted, and
 * with no echo the microphone passes untouched. A tone or a hum can help in only a few bands, so a
 * second test weights them by the reference. */
#include "echo/detector.h"

#define SMOOTHING 0.2F
/* Fitting a talker seldom gives an improvement above this; an echo under a talker gives 0.1 to 0.7.
 */
#define CONFIDENCE_FROM 0.045F
#define CONFIDENCE_SPAN 0.04F
#define CONFIDENCE_SECONDS 0.5F
/* Confidence is lost sooner in frames that the estimate makes worse. */
#define HARM_WEIGHT 12.0F
#define CUSUM_ALLOWANCE 0.1F
#define CUSUM_THRESHOLD 0.03F
/* A few bands are fitted by chance far more often than all, so their test asks for more. */
#define NARROW_ALLOWANCE 0.15F
#define NARROW_THRESHOLD 0.15F

/* The coupling is measured between these values of the CUSUM. Later the taps say more. */
#define COUPLING_FROM 0.005F
#define COUPLING_UNTIL 0.3F
#define COUPLING_SECONDS 0.5F
/* The prior is changed only if it is this many times out, and is then left half as far out. */
#define COUPLING_HYSTERESIS 10.0F
/* Longer than any delay that the first taps cover. */
#define QUIET_SECONDS 0.08F
#define QUIET_MARGIN 3.2F
#define LEAST_COUPLING 1e-7F
#define MOST_COUPLING 1e4F

static void measure_coupling(si_echo_detector *detector, const si_echo_frame *frame, float weight) {
  const float forgetting = si_echo_forgetting(frame->plan, COUPLING_SECONDS);
  detector->echo_energy = forgetting * detector->echo_energy + weight * frame->microphone_energy;
  detector->reference_energy =
      forgetting * detector->reference_energy + weight * frame->reference_energy;
}

void si_echo_detector_observe(si_echo_detector *detector, const si_echo_frame *frame, bool locked) {
  detector->improvement += SMOOTHING * (frame->improvement - detector->improvement);
  const float increment = detector->improvement - CUSUM_ALLOWANCE;
  if (increment > 0)
    measure_coupling(detector, frame, increment * increment);
  if (increment > 0 || !detector->detected)
    detector->cusum =
        si_clamp(detector->cusum + increment * frame->plan->period, 0, COUPLING_UNTIL);
  detector->narrow_cusum = si_clamp(
      detector->narrow_cusum + (frame->narrow_improvement - NARROW_ALLOWANCE) * frame->plan->period,
      0, NARROW_THRESHOLD);
  detector->detected = detector->detected || detector->narrow_cusum >= NARROW_THRESHOLD ||
                       (locked && increment > 0) || detector->cusum > CUSUM_THRESHOLD;

  const float unharmed = si_clamp(1 + HARM_WEIGHT * frame->improvement, 0, 1);
  const float kept =
      unharmed * detector->confidence * si_echo_forgetting(frame->plan, CONFIDENCE_SECONDS);
  detector->confidence =
      detector->detected
          ? 1
          : si_clamp((detector->improvement - CONFIDENCE_FROM) / CONFIDENCE_SPAN, kept, 1);
}

/* A microphone that stays quiet while the reference plays puts a bound on the coupling. */
static float bound_coupling(si_echo_detector *detector, const si_echo_frame *frame, float assumed) {
  const float allowed =
      QUIET_MARGIN * frame->microphone_energy / (frame->reference_energy + SI_ECHO_FLOOR);
  if (allowed * 2 > assumed) {
    detector->quiet = detector->quiet_coupling = 0;
    return assumed;
  }
  detector->quiet += frame->plan->period;
  detector->quiet_coupling = si_clamp(allowed, detector->quiet_coupling, MOST_COUPLING);
  return detector->quiet < QUIET_SECONDS ? assumed
                                         : fmaxf(detector->quiet_coupling, LEAST_COUPLING);
}

float si_echo_detector_coupling(si_echo_detector *detector, const si_echo_frame *frame,
                                float assumed) {
  if (detector->cusum <= COUPLING_FROM && !detector->detected)
    return bound_coupling(detector, frame, assumed);
  if (detector->cusum <= COUPLING_FROM || detector->cusum >= COUPLING_UNTIL)
    return assumed;
  const float measured =
      si_clamp(detector->echo_energy / detector->reference_energy, LEAST_COUPLING, MOST_COUPLING);
  if (measured * COUPLING_HYSTERESIS < assumed)
    return measured * (COUPLING_HYSTERESIS / 2);
  if (measured > assumed * COUPLING_HYSTERESIS)
    return measured / (COUPLING_HYSTERESIS / 2);
  return assumed;
}

void si_echo_detector_archive(si_echo_detector *detector, si_archive *archive) {
  si_archive_flag(archive, &detector->detected);
  SI_ECHO_ARCHIVE_FLOATS(archive, &detector->improvement, &detector->cusum, &detector->confidence,
                         &detector->echo_energy, &detector->reference_energy, &detector->quiet,
                         &detector->quiet_coupling, &detector->narrow_cusum);
}
