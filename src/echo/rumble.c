/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Wind, traffic and footsteps put infrasound into the microphone. It is so steady from frame to
 * frame that the filter, which takes its noise to be white, would fit it. So the lowest band learns
 * by generalised least squares. With A the prediction error filter of its error:
 *
 *   A y = w.(A x) + white noise
 *
 * That holds for the same taps w whatever A is, and what is subtracted is still w.x. A high-pass
 * filter before the bank would instead shift the estimate's phase far up into the speech, and leave
 * the echo's own infrasound. A comes from Burg's lattice, with forgetting. */
#include "echo/rumble.h"

#define LATTICE_SECONDS 0.5F
/* White noise that the lattice assumes, over the microphone's mean power in a band. Less rumble
 * than this does no harm, and leaves A near 1. */
#define HARMLESS_SHARE 0.003F
/* A steady rumble's power, smoothed so, stays within this range of a minimum that rises so. */
#define LEVEL_SECONDS 0.1F
#define STEADY_RANGE 16
#define RISE_SECONDS 1

enum {
  ORDER = SI_ECHO_RUMBLE_ORDER,
};

void si_echo_rumble_place(si_echo_rumble *rumble, const si_echo_plan *plan, si_arena *arena) {
  *rumble = (si_echo_rumble){0};
  rumble->heard = si_arena_take(arena, ORDER + 1, sizeof(si_complexes));
  rumble->regressor = si_arena_take(arena, plan->terms, sizeof(si_complexes));
  rumble->estimate = si_arena_take(arena, 1, sizeof(si_complexes));
}

/* Speech comes and goes, and is better left to the measurement variance. So whatever rises far
 * above the error's recent minimum counts as white. The microphone's energy is the last frame's. */
static double assumed_noise(si_echo_rumble *rumble, const si_echo_frame *frame, float power) {
  const si_echo_plan *plan = frame->plan;
  rumble->weight = si_echo_forgetting(plan, LEVEL_SECONDS) * rumble->weight + 1;
  rumble->level += (power - rumble->level) / rumble->weight;
  const bool starting = rumble->weight * plan->period < LEVEL_SECONDS * 0.3F;
  const float risen = (rumble->least + SI_ECHO_FLOOR) / si_echo_forgetting(plan, RISE_SECONDS);
  rumble->least = starting ? rumble->level : fminf(rumble->level, risen);
  return HARMLESS_SHARE * frame->microphone_energy / (float)plan->bands + SI_ECHO_FLOOR +
         16 * fmaxf(rumble->level - STEADY_RANGE * rumble->least, 0);
}

static void fit_lattice(si_echo_rumble *rumble, const si_echo_frame *frame, float *reflection) {
  const double forgetting = si_echo_forgetting(frame->plan, LATTICE_SECONDS);
  const si_complexes error = si_minus(frame->microphone[0], frame->estimate[0]);
  const double noise = assumed_noise(rumble, frame, si_power(error)[0]);
  double forward[2] = {error.re[0], error.im[0]};
  double backward[2] = {error.re[0], error.im[0]};
  for (size_t stage = 0; stage < ORDER; stage++) {
    double *before = rumble->backward[stage];
    rumble->cross[stage] =
        forgetting * rumble->cross[stage] + 2 * (forward[0] * before[0] + forward[1] * before[1]);
    rumble->power[stage] = forgetting * rumble->power[stage] +
                           (noise + forward[0] * forward[0] + forward[1] * forward[1] +
                            before[0] * before[0] + before[1] * before[1]);
    const double k = rumble->cross[stage] / rumble->power[stage];
    for (size_t part = 0; part < 2; part++) {
      const double next = before[part] - k * forward[part];
      forward[part] -= k * before[part];
      before[part] = backward[part];
      backward[part] = next;
    }
    reflection[stage] = (float)k;
  }
}

/* Levinson's step up, scaled so that no frequency is amplified. The other bands get A = 1. */
static void design(const float *reflection, si_floats *coefficients) {
  float a[ORDER + 1] = {1};
  for (size_t stage = 1; stage <= ORDER; stage++) {
    float old[ORDER + 1];
    memcpy(old, a, sizeof a);
    for (size_t i = 1; i <= stage; i++)
      a[i] -= reflection[stage - 1] * old[stage - i];
  }
  float gain = 0;
  for (size_t i = 0; i <= ORDER; i++)
    gain += fabsf(a[i]);
  for (size_t i = 0; i <= ORDER; i++) {
    coefficients[i] = si_all(i == 0);
    coefficients[i][0] = a[i] / gain;
  }
}

SI_INLINE si_complexes whitened(const si_floats *coefficients, const si_complexes *values,
                                size_t stride) {
  si_complexes sum = {0};
  for (size_t i = 0; i <= ORDER; i++) {
    sum.re += coefficients[i] * values[i * stride].re;
    sum.im += coefficients[i] * values[i * stride].im;
  }
  return sum;
}

void si_echo_rumble_whiten(si_echo_rumble *rumble, const si_echo_filter *filter,
                           const si_complexes *x, si_echo_frame *frame) {
  const si_echo_plan *plan = frame->plan;
  float reflection[ORDER];
  si_floats coefficients[ORDER + 1];
  fit_lattice(rumble, frame, reflection);
  design(reflection, coefficients);
  si_shift_all(rumble->heard, ORDER + 1, -1);
  rumble->heard[0] = frame->microphone[0];
  *rumble->estimate = frame->estimate[0];
  for (size_t i = 0; i < plan->terms; i++)
    rumble->regressor[i] = whitened(coefficients, x + i, plan->references);
  frame->microphone[0] = whitened(coefficients, rumble->heard, 1);
  frame->estimate[0] = si_echo_filter_apply(filter, 0, rumble->regressor);
}

void si_echo_rumble_restore(const si_echo_rumble *rumble, si_echo_frame *frame, float factor) {
  frame->microphone[0] = rumble->heard[0];
  frame->estimate[0] = si_scaled(*rumble->estimate, si_all(factor));
  frame->error[0] = si_minus(frame->microphone[0], frame->estimate[0]);
}

void si_echo_rumble_archive(si_echo_rumble *rumble, si_archive *archive) {
  for (size_t stage = 0; stage < ORDER; stage++) {
    si_archive_reals(archive, rumble->backward[stage], 2);
    /* The other bands need no past. */
    float heard[] = {rumble->heard[stage].re[0], rumble->heard[stage].im[0]};
    si_archive_floats(archive, heard, 2);
    rumble->heard[stage].re[0] = heard[0];
    rumble->heard[stage].im[0] = heard[1];
  }
  si_archive_reals(archive, rumble->cross, ORDER);
  si_archive_reals(archive, rumble->power, ORDER);
  SI_ECHO_ARCHIVE_FLOATS(archive, &rumble->level, &rumble->weight, &rumble->least);
}
