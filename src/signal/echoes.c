/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds what a response holds beyond the lags that a survey can solve for. Its residual e is
 * correlated with the input at all lags k:
 *
 *   c(k) = sum over t of e[t] conj(x[t - k])      its variance ~ sum of |e[t]|^2 |x[t - k]|^2
 *
 * The taps grow each way to where the sum of |c|^2 over that variance, less the cost of a tap, is
 * largest. They stay within a period of the input. */
#include "signal/iq.h"

#include <float.h>
#include <stdlib.h>

enum {
  MOST_FRAMES = 1 << 16,
  FRAMES_PER_LAG = 4,
};

#define REPEATED 0.5 /* of the autocorrelation at lag 0 */

typedef struct {
  size_t frames, reach, size;
  kiss_fft_cfg forward, inverse;
  float complex *input, *residual;   /* [size] */
  float complex *spectrum, *product; /* [size] */
  float *gains, *scratch;            /* [2 reach + 1], from lag -reach */
} search;

static void place(void *object, si_arena *arena) {
  search *s = object;
  s->forward = si_iq_plan(s->size, false, arena);
  s->inverse = si_iq_plan(s->size, true, arena);
  s->input = si_arena_take(arena, s->size, sizeof *s->input);
  s->residual = si_arena_take(arena, s->size, sizeof *s->residual);
  s->spectrum = si_arena_take(arena, s->size, sizeof *s->spectrum);
  s->product = si_arena_take(arena, s->size, sizeof *s->product);
  s->gains = si_arena_take(arena, 2 * s->reach + 1, sizeof *s->gains);
  s->scratch = si_arena_take(arena, 2 * s->reach + 1, sizeof *s->scratch);
}

/* Both are scaled to fit single precision. */
static void load(search *s, const sysident_link *link, const double complex *response) {
  const double sent = si_excerpt_gain(link->sent), received = si_excerpt_gain(link->received);
  si_replay replay = si_replay_begin(link, response, link->start, 1, s->frames);
  for (size_t t = 0; t < s->frames; t++) {
    const double complex back = received * conj(replay.carrier);
    si_replay_step(&replay);
    s->residual[t] = (float complex)(back * (replay.output - replay.predicted));
    s->input[t] = (float complex)(sent * si_link_sent(link, replay.t - link->lag));
  }
}

/* Writes the size of the signal's correlation with the input, at each lag. */
static void correlate(search *s, const float complex *signal, float *sizes) {
  kiss_fft(s->forward, (const kiss_fft_cpx *)signal, (kiss_fft_cpx *)s->product);
  kiss_fft(s->forward, (kiss_fft_cpx *)s->input, (kiss_fft_cpx *)s->spectrum);
  for (size_t k = 0; k < s->size; k++)
    s->product[k] *= conjf(s->spectrum[k]) / (float)s->size;
  kiss_fft(s->inverse, (kiss_fft_cpx *)s->product, (kiss_fft_cpx *)s->spectrum);
  for (size_t k = 0; k <= 2 * s->reach; k++)
    sizes[k] = cabsf(s->spectrum[k < s->reach ? k + s->size - s->reach : k - s->reach]);
}

/* The first lag at which the input is like itself again. */
static int64_t find_repeat(search *s) {
  correlate(s, s->input, s->scratch);
  const float *sizes = s->scratch + s->reach;
  size_t lag = SI_WIDEST_SURVEY;
  while (lag < s->reach && sizes[lag] < REPEATED * sizes[0])
    lag++;
  return (int64_t)lag;
}

/* Leaves |c|^2 over its variance in `gains`, but for a factor that the two spectra give. Returns
 * that, from the lags that hold only noise: they are most, and their gains are exponential. */
static double find_gains(search *s) {
  const size_t lags = 2 * s->reach + 1;
  correlate(s, s->residual, s->gains);
  for (size_t t = 0; t < s->frames; t++) {
    s->input[t] = si_power(s->input[t]);
    s->residual[t] = si_power(s->residual[t]);
  }
  correlate(s, s->residual, s->scratch);
  float usual = FLT_MIN; /* which bounds the variance where bursts do not meet */
  for (size_t k = 0; k < lags; k++)
    usual += s->scratch[k] / (float)lags;
  for (size_t k = 0; k < lags; k++)
    s->scratch[k] = s->gains[k] *= s->gains[k] / fmaxf(s->scratch[k], usual);
  return fmax(si_median(s->scratch, lags) / M_LN2, 1);
}

/* The count of lags from `next` on that are worth their cost. */
static int64_t extend(const float *next, int64_t step, int64_t room, double chance) {
  double sum = 0, best = 0;
  int64_t count = 0;
  for (int64_t k = 0; k < room; k++) {
    sum += next[k * step] - SI_TAP_COST * chance;
    count = sum > best ? k + 1 : count;
    best = fmax(sum, best);
  }
  return count;
}

static void widen(search *s, sysident_link *link) {
  const int64_t taps = (int64_t)link->taps, room = find_repeat(s) - taps;
  const double chance = find_gains(s);
  const float *gains = s->gains + s->reach;
  const int64_t before = extend(gains - 1, -1, room / 4, chance),
                after = extend(gains + taps, 1, room - room / 4, chance);
  if (taps + before + after <= SI_WIDEST_SURVEY) /* the survey has judged these better */
    return;
  link->lag -= before;
  link->taps = (size_t)(taps + before + after);
  link->ridge *= (double)link->taps / (double)taps;
}

sysident_status si_find_echoes(sysident_link *link, const double complex *response,
                               sysident_error *error) {
  const size_t frames = (size_t)si_earlier((int64_t)link->frames, MOST_FRAMES);
  search s = {.frames = frames, .reach = frames / FRAMES_PER_LAG};
  if (s.reach <= SI_WIDEST_SURVEY || link->period <= SI_WIDEST_SURVEY)
    return SYSIDENT_OK;
  s.size = (size_t)kiss_fft_next_fast_size((int)(frames + s.reach));
  void *memory = NULL;
  const sysident_status status = si_arena_build(place, &s, &memory, error);
  if (status)
    return status;
  load(&s, link, response);
  widen(&s, link);
  free(memory);
  return SYSIDENT_OK;
}
