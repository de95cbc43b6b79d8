/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The drift between the clocks of a player and a recorder.
 *
 * Short segments at the times t each give their part C of the deconvolution. For a drift d,
 *
 *   H = sum of C exp(j w d t)
 *
 * is a slant stack, and at the true drift the parts line up. Parts in the same band then gain
 * energy. Those of a single sweep do not, and only its sharpness tells: the sum of the envelope's
 * fourth power (Bryan, Kolar and Abel, 2010, likewise use the direct sound). The search is for the
 * sharpest stack, first with whole shifts and then with exact ones.
 *
 * What is left after a fit is found by a step of Gauss and Newton: it adds -d t y'(t) to the
 * residual. */
#include "signal/transform.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
  SEGMENT = 4096, /* frames in which the largest drift moves a peak by about one */
  STACKED = 512,  /* lags on each side that are added up */
  MARGIN = SEGMENT / 2,
  SLOPES_PER_LAG = 2,
  HALVINGS = 8, /* of the step between slopes */
  DERIVATIVE_REACH = 8,
};

#define LARGEST_DRIFT 250e-6
#define EMPTY_BAND 1e-3 /* of the mean power, below which a bin is not whitened */
/* The gains that prove a drift. A loudspeaker's own dispersion can pass for a little of the second.
 */
#define MORE_ENERGY 1.1
#define MORE_SHARPNESS 3.0
/* A smaller share of the residual is left alone: the taps' own noise is larger. */
#define NOTABLE_SHARE 0.005

typedef struct {
  size_t segments;
  si_transform transform;
  float complex *played, *stack; /* [bin] */
  float *power;                  /* [bin]: the sum of the parts' magnitudes */
  float complex *parts;          /* [segment][bin] */
  float *correlations;           /* the same: [segment][2 MARGIN], with lag 0 in the middle */
} search;

typedef struct {
  double drift, energy, sharpness;
} stack;

static void place(void *object, si_arena *arena) {
  search *s = object;
  si_transform_place(&s->transform, SEGMENT + 2 * MARGIN, arena);
  const size_t bins = s->transform.bins;
  s->played = si_arena_take(arena, bins, sizeof *s->played);
  s->stack = si_arena_take(arena, bins, sizeof *s->stack);
  s->power = si_arena_take(arena, bins, sizeof *s->power);
  s->parts = si_arena_take(arena, s->segments * bins, sizeof *s->parts);
  s->correlations = si_arena_take(arena, s->segments * 2 * MARGIN, sizeof(float));
}

/* The spectrum of all channels together, since any one may be silent. Their weights differ, or two
 * of opposite polarity would cancel. */
static void mix_segment(search *s, sysident_excerpt signal, double gain, int64_t first,
                        size_t length, float complex *mix) {
  memset(mix, 0, s->transform.bins * sizeof *mix);
  for (unsigned channel = 0; channel < signal.channels; channel++) {
    si_transform_segment(&s->transform, signal, channel, gain, first, length, s->stack);
    for (size_t bin = 0; bin < s->transform.bins; bin++)
      mix[bin] += (1 + (float)channel / (float)signal.channels) * s->stack[bin];
  }
}

static void correlate_segments(search *s, sysident_excerpt played, sysident_excerpt recorded) {
  const double played_gain = si_excerpt_gain(played), recorded_gain = si_excerpt_gain(recorded);
  si_transform *transform = &s->transform;
  for (size_t k = 0; k < s->segments; k++) {
    const int64_t first = (int64_t)(k * SEGMENT);
    float complex *part = s->parts + k * transform->bins;
    mix_segment(s, played, played_gain, first + MARGIN, SEGMENT, s->played);
    mix_segment(s, recorded, recorded_gain, first, SEGMENT + 2 * MARGIN, part);
    for (size_t bin = 0; bin < transform->bins; bin++) {
      part[bin] *= conjf(s->played[bin]);
      s->power[bin] += sqrtf(si_power(part[bin]));
    }
  }
}

static void whiten_segments(search *s) {
  si_transform *transform = &s->transform;
  double mean = 0;
  for (size_t bin = 0; bin < transform->bins; bin++)
    mean += s->power[bin] / (double)transform->bins;
  for (size_t k = 0; k < s->segments; k++) {
    float complex *part = s->parts + k * transform->bins;
    for (size_t bin = 0; bin < transform->bins; bin++)
      part[bin] /= s->power[bin] + (float)(EMPTY_BAND * mean) + FLT_MIN;
    si_transform_inverse(transform, part);
    memcpy(s->correlations + k * 2 * MARGIN, transform->time, sizeof(float[2 * MARGIN]));
  }
}

static double shift_of(const search *s, size_t segment, double drift) {
  return drift * SEGMENT * ((double)segment - (double)s->segments / 2);
}

static double rough_sharpness(const search *s, double drift) {
  float sum[2 * STACKED] = {0};
  for (size_t k = 0; k < s->segments; k++) {
    const float *lags =
        s->correlations + (2 * k + 1) * MARGIN - STACKED + lround(shift_of(s, k, drift));
    for (size_t lag = 0; lag < (size_t)2 * STACKED; lag++)
      sum[lag] += lags[lag];
  }
  double sharpness = 0;
  for (size_t lag = 0; lag < (size_t)2 * STACKED; lag++)
    sharpness += (double)sum[lag] * sum[lag] * sum[lag] * sum[lag];
  return sharpness;
}

static void add_shifted(search *s, size_t segment, double shift) {
  const float complex *part = s->parts + segment * s->transform.bins;
  const double complex step = cexp(2 * M_PI * I * shift / (double)s->transform.size);
  double complex turn = 1;
  for (size_t bin = 0; bin < s->transform.bins; bin++, turn *= step)
    s->stack[bin] += part[bin] * (float complex)turn;
}

/* The envelope, unlike the samples, does not depend on where between two of them a peak falls. */
static stack exact_stack(search *s, double drift) {
  si_transform *transform = &s->transform;
  const float *lags = transform->time + MARGIN - STACKED;
  float in_phase[2 * STACKED];
  memset(s->stack, 0, transform->bins * sizeof *s->stack);
  for (size_t k = 0; k < s->segments; k++)
    add_shifted(s, k, shift_of(s, k, drift));
  si_transform_inverse(transform, s->stack);
  memcpy(in_phase, lags, sizeof in_phase);
  for (size_t bin = 0; bin < transform->bins; bin++)
    s->stack[bin] *= I;
  si_transform_inverse(transform, s->stack);
  stack result = {.drift = drift};
  for (size_t lag = 0; lag < (size_t)2 * STACKED; lag++) {
    const double power = (double)in_phase[lag] * in_phase[lag] + (double)lags[lag] * lags[lag];
    result.energy += power;
    result.sharpness += power * power;
  }
  return result;
}

static double rough_drift(const search *s, double step) {
  const long steepest = lround(LARGEST_DRIFT / step);
  double best = 0, most = 0;
  for (long slope = -steepest; slope <= steepest; slope++) {
    const double sharpness = rough_sharpness(s, (double)slope * step);
    best = sharpness > most ? (double)slope * step : best;
    most = fmax(sharpness, most);
  }
  return best;
}

static stack climb(search *s, stack best, double step) {
  for (int halving = 0; halving < HALVINGS; halving++) {
    stack next = exact_stack(s, best.drift + step);
    if (!(next.sharpness > best.sharpness)) {
      step = -step;
      next = exact_stack(s, best.drift + step);
    }
    while (next.sharpness > best.sharpness && fabs(next.drift) < LARGEST_DRIFT) {
      best = next;
      next = exact_stack(s, best.drift + step);
    }
    step /= 2;
  }
  return best;
}

static bool is_better(stack one, stack other) {
  return one.energy > MORE_ENERGY * other.energy ||
         one.sharpness > MORE_SHARPNESS * other.sharpness;
}

static double best_drift(search *s) {
  const double step = 1.0 / (SLOPES_PER_LAG * SEGMENT * (double)s->segments);
  const stack rough = exact_stack(s, rough_drift(s, step));
  return is_better(rough, exact_stack(s, 0)) ? climb(s, rough, step).drift : 0;
}

sysident_status sysident_find_drift(sysident_excerpt played, sysident_excerpt recorded,
                                    double *drift, sysident_error *error) {
  const size_t frames = played.frames < recorded.frames ? played.frames : recorded.frames;
  const size_t most = (size_t)(2 * (MARGIN - STACKED - 1) / LARGEST_DRIFT) / SEGMENT;
  search s = {.segments = frames / SEGMENT < most ? frames / SEGMENT : most};
  void *memory = NULL;
  *drift = 0;
  sysident_status status = si_excerpt_check(played, error);
  if (status || (status = si_excerpt_check(recorded, error)) || s.segments < 2 ||
      (status = si_arena_build(place, &s, &memory, error)))
    return status;
  correlate_segments(&s, played, recorded);
  whiten_segments(&s);
  *drift = best_drift(&s);
  free(memory);
  return SYSIDENT_OK;
}

/* The normal equation of the step, with each channel weighed by the inverse of its errors. */
typedef struct {
  double along, slopes;
} drift_sums;

static void add_channel(drift_sums *sums, sysident_excerpt predicted, sysident_excerpt recorded,
                        unsigned channel) {
  const ptrdiff_t stride = predicted.channels;
  double differentiator[DERIVATIVE_REACH + 1], along = 0, slopes = 0, errors = 0;
  for (int k = 1; k <= DERIVATIVE_REACH; k++)
    differentiator[k] = (k % 2 ? 1.0 : -1.0) / k * cos(M_PI_2 * k / (DERIVATIVE_REACH + 1));
  for (size_t t = DERIVATIVE_REACH; t + DERIVATIVE_REACH < predicted.frames; t++) {
    const double *at = predicted.values + t * predicted.channels + channel;
    const double error = recorded.values[t * recorded.channels + channel] - *at;
    double slope = 0;
    for (ptrdiff_t k = 1; k <= DERIVATIVE_REACH; k++)
      slope += differentiator[k] * (at[k * stride] - at[-k * stride]);
    slope *= (double)t - (double)predicted.frames / 2;
    if (!isfinite(error))
      continue;
    along += error * slope;
    slopes += slope * slope;
    errors += error * error;
  }
  if (errors > 0) {
    sums->along += along / errors;
    sums->slopes += slopes / errors;
  }
}

double sysident_residual_drift(sysident_excerpt predicted, sysident_excerpt recorded) {
  drift_sums sums = {0};
  for (unsigned channel = 0; channel < predicted.channels; channel++)
    add_channel(&sums, predicted, recorded, channel);
  return sums.along * sums.along > NOTABLE_SHARE * sums.slopes ? -sums.along / sums.slopes : 0;
}
