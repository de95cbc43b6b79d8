/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Wind, traffic and footsteps put infrasound into the microphone. It is so steady from frame to
 * frame that the filter, which takes its noise to be white, would fit it. So the lowest band learns
 * by generalised least squares. With A the prediction error filter of its error:
 *
 *   A y = w.(A x) + white noise
 *
 * That holds for the same taps w whatever A is, and what is subtracted is still w.x. A high-pass
 * filter before the bank would instead shift the estimate's phase far up into the speech, and leave
 * the echo's own infrasound. A comes from Burg's lattice, with forgetting.
 *
 * That leaves the taps' response to infrasound almost unknown, and the reference may have some. But
 * loudspeakers do not play it. So once the rumble has proved to be no echo, A x gets infrasound of
 * its own, as dither. The microphone does not hear that, and the response there goes to zero. */
#include "echo/rumble.h"

#include <complex.h>

#define LATTICE_SECONDS 0.5F
/* White noise that the lattice assumes, over the microphone's mean power in a band. Less rumble
 * than this does no harm, and leaves A near 1. */
#define HARMLESS_SHARE 0.003F
/* A steady rumble's power, smoothed so, is never this many times under its mean. */
#define PRESENT_SECONDS 0.04F
#define STEADY_RANGE 20.0F
#define LULL_WEIGHT 100.0F
/* Rumble gives a first reflection coefficient near 1. Below this, the whitening fades out. */
#define LEAST_REFLECTION 0.3F

/* Rumble is no echo if it keeps that coefficient this high, and this share of its power, so long.
 */
#define RUMBLE_REFLECTION 0.5F
#define UNCANCELLED_SHARE 0.7F
#define TRIAL_SECONDS 1.5F
/* Of the low-pass filter by which that power is measured: 8 Hz. */
#define INFRASOUND_SECONDS 0.02F
/* The dither lies below this, and has this share of the reference's power in the band. */
#define DITHER_HZ 25.0
#define DITHER_SHARE 0.1F

enum {
  ORDER = SI_ECHO_RUMBLE_ORDER,
};

void si_echo_rumble_place(si_echo_rumble *rumble, const si_echo_plan *plan, si_arena *arena) {
  *rumble = (si_echo_rumble){0};
  rumble->heard = si_arena_take(arena, ORDER + 1, sizeof(si_complexes));
  rumble->regressor = si_arena_take(arena, plan->bass_terms, sizeof(si_complexes));
  rumble->estimate = si_arena_take(arena, 1, sizeof(si_complexes));
}

/* Speech and distortion come and go, and are better left to the measurement variance. So in each
 * lull, the error's mean power counts as white. The microphone's energy is the last frame's. */
static float assumed_noise(si_echo_rumble *rumble, const si_echo_frame *frame, float power) {
  const si_echo_plan *plan = frame->plan;
  rumble->present += plan->period / PRESENT_SECONDS * (power - rumble->present);
  rumble->mean += plan->period / LATTICE_SECONDS * (power - rumble->mean);
  const float lull = fmaxf(rumble->mean - STEADY_RANGE * rumble->present, 0);
  return HARMLESS_SHARE * frame->microphone_energy / (float)plan->bands + LULL_WEIGHT * lull +
         SI_ECHO_FLOOR;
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
  const float share = si_clamp(reflection[0] / LEAST_REFLECTION, 0, 1);
  for (size_t stage = 0; stage < ORDER; stage++)
    reflection[stage] *= share;
}

/* Levinson's step up. The other bands get A = 1. */
static void design(const float *reflection, si_floats *coefficients) {
  float a[ORDER + 1] = {1};
  for (size_t stage = 1; stage <= ORDER; stage++) {
    float old[ORDER + 1];
    memcpy(old, a, sizeof a);
    for (size_t i = 1; i <= stage; i++)
      a[i] -= reflection[stage - 1] * old[stage - i];
  }
  for (size_t i = 0; i <= ORDER; i++) {
    coefficients[i] = si_all(i == 0 ? 1.0F : 0.0F);
    coefficients[i][0] = a[i];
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

static float infrasound_power(si_echo_infrasound *signal, const si_echo_plan *plan,
                              si_complexes band) {
  const float step = 1 - si_echo_forgetting(plan, INFRASOUND_SECONDS);
  signal->re += step * (band.re[0] - signal->re);
  signal->im += step * (band.im[0] - signal->im);
  signal->power += plan->period / LATTICE_SECONDS *
                   (signal->re * signal->re + signal->im * signal->im - signal->power);
  return signal->power;
}

/* True once the filter has had time to cancel the infrasound, and has not. */
static bool is_no_echo(si_echo_rumble *rumble, const si_echo_frame *frame, float reflection) {
  const si_echo_plan *plan = frame->plan;
  const float heard = infrasound_power(&rumble->microphone, plan, frame->microphone[0]);
  const float left =
      infrasound_power(&rumble->error, plan, si_minus(frame->microphone[0], frame->estimate[0]));
  const bool stays = reflection > RUMBLE_REFLECTION && left > UNCANCELLED_SHARE * heard;
  rumble->lasted =
      si_clamp(rumble->lasted + (stays ? plan->period : -plan->period), 0, 2 * TRIAL_SECONDS);
  return rumble->lasted > TRIAL_SECONDS;
}

/* A tone of random frequency and phase, along the taps of one reference. */
static void add_dither(si_echo_rumble *rumble, const si_echo_frame *frame) {
  const si_echo_plan *plan = frame->plan;
  const double frequency = DITHER_HZ * (2 * si_random_uniform(&rumble->random) - 1);
  const double complex turn = cexp(2 * M_PI * I * frequency * plan->period);
  double complex tone = sqrtf(DITHER_SHARE * frame->reference_power[0][0]) *
                        cexp(2 * M_PI * I * si_random_uniform(&rumble->random));
  for (size_t i = si_random_below(&rumble->random, plan->references); i < plan->bass_terms;
       i += plan->references) {
    rumble->regressor[i].re[0] += (float)creal(tone);
    rumble->regressor[i].im[0] += (float)cimag(tone);
    tone *= turn;
  }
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
  for (size_t i = 0; i < plan->bass_terms; i++)
    rumble->regressor[i] = whitened(coefficients, x + i, plan->references);
  if (is_no_echo(rumble, frame, reflection[0]))
    add_dither(rumble, frame);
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
  SI_ECHO_ARCHIVE_FLOATS(archive, &rumble->present, &rumble->mean, &rumble->lasted,
                         &rumble->microphone.re, &rumble->microphone.im, &rumble->microphone.power,
                         &rumble->error.re, &rumble->error.im, &rumble->error.power);
  si_archive_bits(archive, &rumble->random.state);
}
