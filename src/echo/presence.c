/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Decides whether there is an echo at all, and how strong it is.
 *
 * A filter that is free enough to learn an echo in a few frames also fits a talker for a moment.
 * But that fit does not predict: it makes as many bands louder as quieter, where a true echo's
 * estimate helps in most. So nothing is subtracted until the estimate is seen to help, and with no
 * echo the microphone passes untouched. */
#include "echo/presence.h"

#define SMOOTHING 0.2F
/* Fitting a talker seldom gives a benefit above this; an echo under a talker gives 0.1 to 0.7. */
#define TRUST_FROM 0.045F
#define TRUST_SPAN 0.04F
#define TRUST_SECONDS 0.5F
/* Trust is lost sooner in frames that the estimate makes worse. */
#define HARM_WEIGHT 12.0F
#define PROOF_FROM 0.1F
#define PROOF_NEEDED 0.03F

/* The coupling is measured between these amounts of proof. Later the taps say more. */
#define COUPLING_FROM 0.005F
#define COUPLING_UNTIL 0.3F
#define COUPLING_SECONDS 0.5F
/* The prior is changed only if it is this many times out, and is then left half as far out. */
#define COUPLING_PLAY 10.0F
/* Longer than any delay that the first taps cover. */
#define QUIET_SECONDS 0.08F
#define QUIET_MARGIN 3.2F
#define LEAST_COUPLING 1e-7F
#define MOST_COUPLING 1e4F

static void measure_coupling(si_echo_presence *presence, const si_echo_frame *frame, float weight) {
  const float fade = si_echo_fade(frame->plan, COUPLING_SECONDS);
  presence->echo_energy = fade * presence->echo_energy + weight * frame->microphone_energy;
  presence->drive_energy = fade * presence->drive_energy + weight * frame->drive_energy;
}

void si_echo_presence_observe(si_echo_presence *presence, const si_echo_frame *frame, bool locked) {
  presence->benefit += SMOOTHING * (frame->benefit - presence->benefit);
  const float evidence = presence->benefit - PROOF_FROM;
  if (evidence > 0)
    measure_coupling(presence, frame, evidence * evidence);
  if (evidence > 0 || !presence->proven)
    presence->proof = si_clamp(presence->proof + evidence * frame->plan->period, 0, COUPLING_UNTIL);
  presence->proven = presence->proven || (locked && evidence > 0) || presence->proof > PROOF_NEEDED;

  const float unharmed = si_clamp(1 + HARM_WEIGHT * frame->benefit, 0, 1);
  const float kept = unharmed * presence->trust * si_echo_fade(frame->plan, TRUST_SECONDS);
  presence->trust =
      presence->proven ? 1 : si_clamp((presence->benefit - TRUST_FROM) / TRUST_SPAN, kept, 1);
}

/* A microphone that stays quiet while the reference plays puts a bound on the coupling. */
static float bound_coupling(si_echo_presence *presence, const si_echo_frame *frame, float assumed) {
  const float allowed =
      QUIET_MARGIN * frame->microphone_energy / (frame->drive_energy + SI_ECHO_FLOOR);
  if (allowed * 2 > assumed) {
    presence->quiet = presence->quiet_coupling = 0;
    return assumed;
  }
  presence->quiet += frame->plan->period;
  presence->quiet_coupling = si_clamp(allowed, presence->quiet_coupling, MOST_COUPLING);
  return presence->quiet < QUIET_SECONDS ? assumed
                                         : fmaxf(presence->quiet_coupling, LEAST_COUPLING);
}

float si_echo_presence_coupling(si_echo_presence *presence, const si_echo_frame *frame,
                                float assumed) {
  if (presence->proof <= COUPLING_FROM && !presence->proven)
    return bound_coupling(presence, frame, assumed);
  if (presence->proof <= COUPLING_FROM || presence->proof >= COUPLING_UNTIL)
    return assumed;
  const float measured =
      si_clamp(presence->echo_energy / presence->drive_energy, LEAST_COUPLING, MOST_COUPLING);
  if (measured * COUPLING_PLAY < assumed)
    return measured * (COUPLING_PLAY / 2);
  if (measured > assumed * COUPLING_PLAY)
    return measured / (COUPLING_PLAY / 2);
  return assumed;
}
