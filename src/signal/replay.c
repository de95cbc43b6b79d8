/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Plays a link's input x through its response h, under a critically damped third-order loop:
 *
 *   p = exp(i phi) h * x      e = Im(y conj p) / mean |p|^2
 *   d += a^3 e / 27         w += d + a^2 e / 3                 phi += w + a e
 *
 * Through a gap in what was sent, d and w are too noisy to carry phi. So they are held, and phi is
 * measured afresh on the frames that follow the gap.
 *
 * With Welch's spectra P of the input, the output and the residual y - p,
 *
 *   coherence = 1 - P_residual / P_y        error^2 = (taps / frames) P_residual / P_x. */
#include "signal/iq.h"

#include "kernels/shape.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

enum {
  OPENING = 256,       /* frames that give the loop its start */
  SEGMENTS_WANTED = 8, /* in a spectrum */
  SHORTEST_SEGMENT = 16,
};

/* a: it adds a 200th to the noise. In much noise it narrows, to hold the loop's own SNR. */
#define WIDEST_LOOP (1.0 / 64)
#define LOOP_SNR 100.0
#define SMALL_ANGLE 0.12 /* up to which the series is exact to rounding */
#define SILENCE 1e-3     /* of the power: too faint to steer the loop */
/* A constant counts if it is this many times its own variance, and this share of the residual. */
#define CLEAR_CONSTANT 12.0
#define NOTABLE_CONSTANT 0.02

typedef struct {
  double phase;         /* at its first frame */
  double energy, heard; /* of the prediction, and of the output */
  size_t count;         /* frames, from the first with a prediction */
} opening;

/* Compares up to `frames` from `t` on, at the loop's present frequency. */
static opening measure_opening(const si_replay *replay, int64_t t, size_t frames) {
  opening o = {0};
  double complex sum = 0;
  for (size_t k = 0; k < frames && o.count < OPENING; k++, t += replay->step) {
    const double complex p = si_link_predict(replay->link, replay->response, t),
                         y = si_link_output(replay->link, t);
    sum += y * conj(p * cexp(I * replay->turn * (double)k));
    o.energy += si_norm(p);
    o.heard += si_norm(y);
    o.count += o.energy > 0;
  }
  o.phase = carg(sum);
  return o;
}

si_replay si_replay_begin(const sysident_link *link, const double complex *response, int64_t t,
                          int64_t step, size_t frames) {
  si_replay replay = {link, response, t - step, step,
                      .turn = 2 * M_PI * link->frequency * (double)step};
  const opening o = measure_opening(&replay, t, frames);
  replay.carrier = cexp(I * o.phase);
  replay.power = o.energy / fmax((double)o.count, 1) + DBL_MIN;
  replay.bandwidth = fmin(WIDEST_LOOP, o.energy / (o.heard + DBL_MIN) * 2 / LOOP_SNR);
  return replay;
}

/* In frames. The loop rides out a silence that is shorter. */
static size_t loop_memory(const si_replay *replay) {
  return (size_t)(1 / si_greater(replay->bandwidth, 1.0 / OPENING));
}

static bool is_in_gap(const si_replay *replay) {
  return replay->silent >= loop_memory(replay);
}

/* `sent` is the power that this frame has from what was sent. */
static void follow_gaps(si_replay *replay, double sent) {
  const bool is_silent = sent < SILENCE * replay->power;
  if (!is_silent && is_in_gap(replay))
    replay->carrier = cexp(I * measure_opening(replay, replay->t, loop_memory(replay)).phase);
  replay->silent = is_silent ? replay->silent + 1 : 0;
}

/* exp(i angle). A frame's turn is small, and Taylor's series is then much the faster. */
static double complex rotation(double angle) {
  const double u = angle * angle, v = u * u;
  if (!(u < SMALL_ANGLE * SMALL_ANGLE))
    return cexp(I * angle);
  return 1 - u / 2 + v * (1.0 / 24 - u * (1.0 / 720) + v * (1.0 / 40320)) +
         I * (angle *
              (1 - u * (1.0 / 6) + v * (1.0 / 120 - u * (1.0 / 5040) + v * (1.0 / 362880))));
}

void si_replay_step(si_replay *replay) {
  replay->t += replay->step;
  replay->output = si_link_output(replay->link, replay->t);
  const double complex unturned = si_link_predict(replay->link, replay->response, replay->t);
  const double a = replay->bandwidth, own = si_norm(unturned);
  follow_gaps(replay, replay->link->is_equaliser ? si_norm(replay->output) : own);
  replay->predicted = unturned * replay->carrier;
  if (is_in_gap(replay)) {
    replay->carrier *= rotation(replay->turn);
    return;
  }
  replay->power += a * a * si_greater(own - replay->power, 0); /* the opening may have been faint */
  const double e =
      cimag(replay->output * conj(replay->predicted)) / si_greater(replay->power, a * own);
  const double limited = si_greater(si_lesser(e, M_PI), -M_PI);
  replay->drift += a * a * a / 27 * limited;
  replay->turn += replay->drift + a * a / 3 * limited;
  replay->carrier *= rotation(replay->turn + a * limited);
}

enum {
  INPUT,
  OUTPUT,
  RESIDUAL,
  SIGNALS
};

typedef struct {
  size_t bins, taps, length; /* the last of a segment */
  kiss_fft_cfg plan;
  double complex *response;       /* [taps] */
  double complex *segments;       /* [signal][length] */
  float complex *time, *spectrum; /* [bins] */
  double *window;                 /* [length] */
  double *powers;                 /* [signal][bins] */
} spectra;

static void place(void *object, si_arena *arena) {
  spectra *s = object;
  s->plan = si_iq_plan(s->bins, false, arena);
  s->response = si_arena_take(arena, s->taps, sizeof *s->response);
  s->segments = si_arena_take(arena, SIGNALS * s->length, sizeof *s->segments);
  s->time = si_arena_take(arena, s->bins, sizeof *s->time);
  s->spectrum = si_arena_take(arena, s->bins, sizeof *s->spectrum);
  s->window = si_arena_take(arena, s->length, sizeof *s->window);
  s->powers = si_arena_take(arena, SIGNALS * s->bins, sizeof *s->powers);
}

/* Takes the full segments, and keeps their second halves. */
static void add_segments(spectra *s) {
  const size_t hop = (s->length + 1) / 2;
  for (size_t signal = 0; signal < SIGNALS; signal++) {
    double complex *segment = s->segments + signal * s->length;
    for (size_t k = 0; k < s->length; k++)
      s->time[k] = (float complex)(s->window[k] * segment[k]);
    kiss_fft(s->plan, (kiss_fft_cpx *)s->time, (kiss_fft_cpx *)s->spectrum);
    for (size_t k = 0; k < s->bins; k++)
      s->powers[signal * s->bins + k] += si_norm(s->spectrum[k]);
    memmove(segment, segment + hop, (s->length - hop) * sizeof *segment);
  }
}

/* The spectra are those without the offset, so that the input's and the output's line up. */
static void play(spectra *s, const sysident_link *link, sysident_link_assessment *result) {
  si_replay replay = si_replay_begin(link, s->response, link->start, 1, link->frames);
  result->first_phase = carg(replay.carrier);
  double heard = 0, left = 0;
  double complex sum = 0;
  for (size_t t = 0, held = 0; t < link->frames; t++) {
    const double complex back = conj(replay.carrier);
    si_replay_step(&replay);
    s->segments[INPUT * s->length + held] = si_link_input(link, replay.t - link->lag);
    s->segments[OUTPUT * s->length + held] = back * replay.output;
    s->segments[RESIDUAL * s->length + held] = back * (replay.output - replay.predicted);
    sum += (replay.output - replay.predicted) * conj(si_link_turn(link, replay.t));
    heard += si_norm(replay.output);
    left += si_norm(replay.output - replay.predicted);
    if (++held == s->length) {
      add_segments(s);
      held /= 2;
    }
  }
  const double frames = (double)link->frames;
  const bool matters = si_norm(sum) > left * fmax(CLEAR_CONSTANT, NOTABLE_CONSTANT * frames);
  result->constant[0] = matters ? creal(sum) / frames : 0;
  result->constant[1] = matters ? cimag(sum) / frames : 0;
  result->fit = 10 * log10((heard + DBL_MIN) / (left + DBL_EPSILON * heard + DBL_MIN));
}

static void describe(spectra *s, const sysident_link *link, sysident_link_assessment *result) {
  memset(s->time, 0, s->bins * sizeof *s->time);
  for (size_t k = 0; k < s->taps; k++)
    s->time[k % s->bins] += (float complex)s->response[k];
  kiss_fft(s->plan, (kiss_fft_cpx *)s->time, (kiss_fft_cpx *)s->spectrum);
  for (size_t bin = 0; bin < s->bins; bin++) {
    const size_t k = (bin + s->bins / 2) % s->bins;
    const double *power = s->powers + k, left = power[RESIDUAL * s->bins];
    result->gains[2 * bin] = crealf(s->spectrum[k]);
    result->gains[2 * bin + 1] = cimagf(s->spectrum[k]);
    result->coherence[bin] = fmax(0, 1 - left / power[OUTPUT * s->bins]);
    result->errors[bin] =
        sqrt((double)link->taps / (double)link->frames * left / power[INPUT * s->bins]);
  }
}

sysident_status sysident_assess_link(const sysident_link *link, const double *real,
                                     const double *imag, sysident_link_assessment *result,
                                     sysident_error *error) {
  const int64_t frames = (int64_t)link->frames;
  const int64_t length = si_later(frames / SEGMENTS_WANTED, SHORTEST_SEGMENT);
  spectra s = {.bins = result->bins,
               .taps = link->taps,
               .length = (size_t)si_earlier(length, si_earlier(frames, (int64_t)result->bins))};
  void *memory = NULL;
  const sysident_status status = si_arena_build(place, &s, &memory, error);
  if (status)
    return status;
  for (size_t k = 0; k < s.taps; k++)
    s.response[k] = real[k] + I * imag[k];
  for (size_t k = 0; k < s.length; k++)
    s.window[k] = pow(sin(M_PI * ((double)k + 0.5) / (double)s.length), 2);
  play(&s, link, result);
  describe(&s, link, result);
  free(memory);
  return SYSIDENT_OK;
}
