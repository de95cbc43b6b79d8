/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where an impulse response starts and ends, from a rough estimate by regularised deconvolution:
 *
 *   h = F^-1 [ W Y X* / (|X|^2 + d S) ]        W = S / (S + e mean S)
 *
 * S is the geometric mean of |X|^2 in a few wide bands, smoothly joined. W mutes the bands that
 * were hardly played, and being smooth it rings for few taps. The energy h^2 is summed over all
 * pairs of channels. From its peak, the span grows each way to where the sum of h^2 less a multiple
 * of the noise floor is largest, which reaches past the silence before a late echo. It stays
 * within one period of a sound that repeats.
 *
 * Several played channels are noise to each other, which would hide a room. So further passes take
 * out of Y what each makes within the span so far, and estimate the lags outside it again. */
#include "signal/transform.h"

#include "util/fail.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
  BANDS = 32,
  SHORTEST_PERIOD = 1000,
  FLOOR_BLOCKS = 256, /* the floor is the median of so many stretches of lags */
  AROUND = 512,       /* lags, against which an echo is judged */
  FEWEST_PASSES = 3,  /* with several inputs: the floor falls only after all have been taken out */
  MOST_PASSES = 8,
};

#define NULL_DEPTH 1e-3f /* d: bounds the gain at the chance nulls of a noise */
#define WEAK_BAND 1e-2f  /* e */
#define FLOOR_MARGIN 3.0 /* covers the floor's slow swings when the noise has a narrow band */
#define ECHO_MARGIN 30.0 /* Gaussian noise reaches it once in 20 million lags */
#define REPEATED 0.8     /* of the autocorrelation that an exact period has */
#define NEGLIGIBLE 5e-7  /* of the energy, at each end */
#define FALLING 0.7      /* a pass that leaves more of the floor is the last */

typedef struct {
  size_t frames, outputs;
  int64_t reach;  /* lags are searched from -reach to reach */
  int64_t period; /* of what was played */
  si_transform transform;
  float complex *played, *inverse, *spectrum; /* [bin] */
  float complex *left;                        /* of Y: [output][bin] */
  float *energy;                              /* [2 reach + 1] */
} search;

static void place(void *object, si_arena *arena) {
  search *s = object;
  si_transform_place(&s->transform, s->frames + (size_t)s->reach, arena);
  s->played = si_arena_take(arena, s->transform.bins, sizeof *s->played);
  s->inverse = si_arena_take(arena, s->transform.bins, sizeof *s->inverse);
  s->spectrum = si_arena_take(arena, s->transform.bins, sizeof *s->spectrum);
  s->left = si_arena_take(arena, s->outputs * s->transform.bins, sizeof *s->left);
  s->energy = si_arena_take(arena, 2 * s->reach + 1, sizeof *s->energy);
}

/* Turns X into W X* / (|X|^2 + d S). */
static void invert(float complex *x, size_t bins) {
  double logs[BANDS + 1] = {0}, counts[BANDS + 1] = {0};
  for (size_t k = 0; k < bins; k++) {
    const size_t band = (k * BANDS + bins / 2) / bins;
    logs[band] += logf(si_power(x[k]) + FLT_MIN);
    counts[band]++;
  }
  float level[BANDS + 1], weight[BANDS + 1], mean = 0;
  for (unsigned band = 0; band <= BANDS; band++) {
    level[band] = (float)exp(logs[band] / fmax(counts[band], 1));
    mean += level[band] / (BANDS + 1);
  }
  for (unsigned band = 0; band <= BANDS; band++)
    weight[band] = level[band] / (level[band] + WEAK_BAND * mean + FLT_MIN);

  for (size_t k = 0; k < bins; k++) {
    const size_t band = k * BANDS / bins;
    const float along = (float)(k * BANDS % bins) / (float)bins;
    const float up = along * along * (3 - 2 * along);
    const float w = (1 - up) * weight[band] + up * weight[band + 1];
    const float s = (1 - up) * level[band] + up * level[band + 1];
    x[k] = conjf(x[k]) * (w / (si_power(x[k]) + NULL_DEPTH * s + FLT_MIN));
  }
}

/* Without its mean: an offset, once it is padded with zeros, spreads over all lags. */
static void take_spectrum(si_transform *transform, sysident_excerpt signal, unsigned channel,
                          double gain, float complex *spectrum) {
  double mean = 0;
  si_transform_load(transform, signal, channel, gain);
  for (size_t t = 0; t < signal.frames; t++)
    mean += transform->time[t] / (double)signal.frames;
  for (size_t t = 0; t < signal.frames; t++)
    transform->time[t] -= (float)mean;
  si_transform_forward(transform, spectrum);
}

/* From the autocorrelation of the sound whose spectrum is in `inverse`. */
static void find_period(search *s) {
  si_transform *transform = &s->transform;
  for (size_t k = 0; k < transform->bins; k++)
    s->spectrum[k] = si_power(s->inverse[k]);
  si_transform_inverse(transform, s->spectrum);
  const double step = REPEATED * transform->time[0] / (double)s->frames;
  for (int64_t lag = SHORTEST_PERIOD; lag < s->reach && lag < s->period; lag++)
    if (transform->time[lag] > step * ((double)s->frames - (double)lag))
      s->period = lag;
}

/* Takes from `left` the best multiple of what the known lags of the time side make of the input. */
static void cancel(search *s, const sysident_span *known, float complex *left) {
  si_transform *transform = &s->transform;
  const int64_t size = (int64_t)transform->size;
  for (int64_t lag = known->last + 1; lag < known->first + size; lag++)
    transform->time[(lag + size) % size] = 0;
  si_transform_forward(transform, s->spectrum);
  double along = 0, power = DBL_MIN;
  for (size_t k = 0; k < transform->bins; k++) {
    s->spectrum[k] *= s->played[k] / (float)size;
    along += crealf(s->spectrum[k] * conjf(left[k]));
    power += si_power(s->spectrum[k]);
  }
  for (size_t k = 0; k < transform->bins; k++)
    left[k] -= (float)(along / power) * s->spectrum[k];
}

/* At the lags outside `known`, which is NULL in the first pass. */
static void sum_energy(search *s, sysident_excerpt played, const sysident_span *known) {
  si_transform *transform = &s->transform;
  const double gain = si_excerpt_gain(played);
  const int64_t first = known ? known->first : 1, last = known ? known->last : 0;
  for (int64_t lag = -s->reach; lag <= s->reach; lag++)
    s->energy[s->reach + lag] *= (float)(lag >= first && lag <= last);
  for (unsigned input = 0; input < played.channels; input++) {
    take_spectrum(transform, played, input, gain, s->played);
    memcpy(s->inverse, s->played, transform->bins * sizeof *s->inverse);
    if (!known)
      find_period(s);
    invert(s->inverse, transform->bins);
    for (size_t output = 0; output < s->outputs; output++) {
      float complex *left = s->left + output * transform->bins;
      for (size_t k = 0; k < transform->bins; k++)
        s->spectrum[k] = left[k] * s->inverse[k];
      si_transform_inverse(transform, s->spectrum);
      for (int64_t lag = -s->reach; lag <= s->reach; lag++)
        if (lag < first || lag > last)
          s->energy[s->reach + lag] +=
              si_transform_at(transform, lag) * si_transform_at(transform, lag);
      if (known)
        cancel(s, known, left);
    }
  }
}

static double noise_floor(const float *energy, size_t count) {
  float means[FLOOR_BLOCKS] = {0};
  const size_t length = count / FLOOR_BLOCKS + 1;
  for (size_t i = 0; i < count; i++)
    means[i / length] += energy[i] / (float)length;
  return si_median(means, (count + length - 1) / length);
}

/* How far the span reaches to one side of the peak. */
typedef struct {
  const float *peak;
  int64_t step, room;
  double noise;
} side;

/* The steps from the peak over which the energy most exceeds a multiple of the noise. */
static int64_t extend(side s) {
  double sum = 0, best = 0;
  int64_t steps = 0;
  for (int64_t i = 1; i <= s.room; i++) {
    sum += s.peak[i * s.step] - FLOOR_MARGIN * s.noise;
    if (sum > best) {
      best = sum;
      steps = i;
    }
  }
  return steps;
}

/* The steps to the last peak that stands alone, which that sum can miss. */
static int64_t last_echo(side s, double total) {
  double around = 0;
  int64_t steps = 0;
  for (int64_t end = 1; end <= s.room; end++) {
    around += (double)s.peak[end * s.step] - (end > AROUND ? s.peak[(end - AROUND) * s.step] : 0);
    const int64_t i = end - AROUND / 2;
    const double energy = i > 0 ? s.peak[i * s.step] : 0;
    if (energy > ECHO_MARGIN * fmax(around / AROUND, s.noise) && energy > NEGLIGIBLE * total)
      steps = i;
  }
  return steps;
}

static double excess(const float *energy, int64_t first, int64_t last, double noise) {
  double sum = 0;
  for (int64_t i = first; i <= last; i++)
    sum += energy[i] - noise;
  return sum;
}

/* Moves an end towards the peak, past all that is negligible. */
static int64_t trim(const float *energy, int64_t end, int64_t peak, double noise, double total) {
  for (double sum = energy[end] - noise; end != peak && sum < NEGLIGIBLE * total;
       sum += energy[end] - noise)
    end += end < peak ? 1 : -1;
  return end;
}

static void choose_window(const float *energy, int64_t taps, double noise, sysident_span *span) {
  span->window = span->first;
  span->lost = 0;
  if (span->last - span->first < taps)
    return;
  double held = excess(energy, span->first, span->first + taps - 1, noise), most = held;
  for (int64_t start = span->first + 1; start + taps - 1 <= span->last; start++) {
    held += (double)energy[start + taps - 1] - energy[start - 1];
    if (held > most) {
      most = held;
      span->window = start;
    }
  }
  span->lost = fmax(0, 1 - most / excess(energy, span->first, span->last, noise));
}

static int64_t least(int64_t one, int64_t other) {
  return one < other ? one : other;
}

static sysident_span measure(const search *s, size_t taps, double noise) {
  const float *energy = s->energy + s->reach;
  int64_t peak = 0;
  for (int64_t lag = -s->reach; lag <= s->reach; lag++)
    if (energy[lag] > energy[peak])
      peak = lag;
  const side before = {energy + peak, -1, least(s->reach + peak, s->period / 4), noise};
  const side after = {energy + peak, 1, least(s->reach - peak, s->period - s->period / 4), noise};
  const int64_t first = peak - extend(before), last = peak + extend(after);
  const double total = excess(energy, first, last, noise);
  sysident_span span = {.first = trim(energy, first, peak, noise, total),
                        .peak = peak,
                        .period = s->period,
                        .echo = peak + last_echo(after, total),
                        .last = trim(energy, last, peak, noise, total)};
  span.last = span.last > span.echo ? span.last : span.echo;
  choose_window(energy, (int64_t)taps, noise, &span);
  return span;
}

/* What the inputs make after the recording has ended is no error. */
static void cut_tails(search *s) {
  si_transform *transform = &s->transform;
  for (float complex *left = s->left; left < s->left + s->outputs * transform->bins;
       left += transform->bins) {
    si_transform_inverse(transform, left);
    for (size_t t = 0; t < transform->size; t++)
      transform->time[t] *= t < s->frames ? 1 / (float)transform->size : 0;
    si_transform_forward(transform, left);
  }
}

static sysident_span find(search *s, sysident_excerpt played, sysident_excerpt recorded,
                          size_t taps) {
  const double gain = si_excerpt_gain(recorded) / (double)s->transform.size;
  for (unsigned output = 0; output < recorded.channels; output++)
    take_spectrum(&s->transform, recorded, output, gain, s->left + output * s->transform.bins);
  sysident_span span;
  double before = 0;
  for (unsigned pass = 1;; pass++) {
    sum_energy(s, played, pass > 1 ? &span : NULL);
    const double noise = noise_floor(s->energy, 2 * s->reach + 1);
    span = measure(s, taps, noise);
    if (played.channels == 1 || pass == MOST_PASSES ||
        (pass >= FEWEST_PASSES && !(noise < FALLING * before)))
      return span;
    before = noise;
    if (pass > 1)
      cut_tails(s);
  }
}

sysident_status sysident_find_span(sysident_excerpt played, sysident_excerpt recorded, size_t taps,
                                   sysident_span *span, sysident_error *error) {
  if (played.frames != recorded.frames || taps == 0)
    return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                   "A span needs two excerpts of one length, and at least one tap.");
  search s = {.frames = played.frames,
              .outputs = recorded.channels,
              .reach = (int64_t)played.frames / 2,
              .period = INT64_MAX};
  void *memory = NULL;
  sysident_status status = si_excerpt_check(played, error);
  if (status || (status = si_excerpt_check(recorded, error)) ||
      (status = si_arena_build(place, &s, &memory, error)))
    return status;
  *span = find(&s, played, recorded, taps);
  free(memory);
  return SYSIDENT_OK;
}
