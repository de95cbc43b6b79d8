/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The drift between the clocks of a player and a recorder.
 *
 * The search correlates short segments, with the phase transform, and adds the correlations up
 * along each slope in turn (a slant stack). At the true slope they line up. The refinement is a
 * step of Gauss and Newton on what a fitted response leaves: a drift d adds -d t y'(t) to it. */
#include "signal/transform.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
  SEGMENT = 4096, /* frames in which the largest drift moves a peak by about one */
  STACKED = 512,  /* lags on each side that are added up */
  MARGIN = SEGMENT / 2,
  SLOPES_PER_LAG = 2,
  DERIVATIVE_REACH = 8,
};

#define LARGEST_DRIFT 250e-6
#define EMPTY_BAND 0.1 /* of a segment's mean, below which a bin is not whitened */
/* Segments in the same bands gain energy by lining up. Those of a sweep cannot: there drift is no
 * different from a dispersive response. */
#define MORE_ENERGY 1.1
/* A smaller share of the residual is left alone: the taps' own noise is larger. */
#define NOTABLE_SHARE 0.005

typedef struct {
  size_t segments;
  si_transform transform;
  float complex *played, *recorded; /* [bin] */
  float *correlations;              /* [segment][2 MARGIN], with lag 0 in the middle */
} search;

static void place(void *object, si_arena *arena) {
  search *s = object;
  si_transform_place(&s->transform, SEGMENT + 2 * MARGIN, arena);
  s->played = si_arena_take(arena, s->transform.bins, sizeof *s->played);
  s->recorded = si_arena_take(arena, s->transform.bins, sizeof *s->recorded);
  s->correlations = si_arena_take(arena, s->segments * 2 * MARGIN, sizeof(float));
}

static void correlate_segments(search *s, sysident_excerpt played, sysident_excerpt recorded) {
  const double played_gain = si_excerpt_gain(played), recorded_gain = si_excerpt_gain(recorded);
  si_transform *transform = &s->transform;
  for (size_t k = 0; k < s->segments; k++) {
    const int64_t first = (int64_t)(k * SEGMENT);
    si_transform_segment(transform, played, 0, played_gain, first + MARGIN, SEGMENT, s->played);
    si_transform_segment(transform, recorded, 0, recorded_gain, first, SEGMENT + 2 * MARGIN,
                         s->recorded);
    si_whiten_cross_spectrum(transform, s->recorded, s->played, EMPTY_BAND);
    memcpy(s->correlations + k * 2 * MARGIN, transform->time, sizeof(float[2 * MARGIN]));
  }
}

static double stacked_energy(const search *s, double drift) {
  float sum[2 * STACKED] = {0};
  for (size_t k = 0; k < s->segments; k++) {
    const long shift = lround(drift * SEGMENT * ((double)k - (double)s->segments / 2));
    const float *lags = s->correlations + (2 * k + 1) * MARGIN - STACKED + shift;
    for (size_t lag = 0; lag < (size_t)2 * STACKED; lag++)
      sum[lag] += lags[lag];
  }
  double energy = 0;
  for (size_t lag = 0; lag < (size_t)2 * STACKED; lag++)
    energy += (double)sum[lag] * sum[lag];
  return energy;
}

static double best_slope(const search *s) {
  const double step = 1.0 / (SLOPES_PER_LAG * SEGMENT * (double)s->segments);
  const long steepest = lround(LARGEST_DRIFT / step);
  double best = 0, most = MORE_ENERGY * stacked_energy(s, 0);
  for (long slope = -steepest; slope <= steepest; slope++) {
    const double energy = stacked_energy(s, (double)slope * step);
    best = energy > most ? (double)slope * step : best;
    most = fmax(energy, most);
  }
  return best;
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
  *drift = best_slope(&s);
  free(memory);
  return SYSIDENT_OK;
}

double sysident_residual_drift(sysident_excerpt predicted, sysident_excerpt recorded) {
  const ptrdiff_t stride = predicted.channels;
  double differentiator[DERIVATIVE_REACH + 1], along = 0, slopes = 0, errors = 0;
  for (int k = 1; k <= DERIVATIVE_REACH; k++)
    differentiator[k] = (k % 2 ? 1.0 : -1.0) / k * cos(M_PI_2 * k / (DERIVATIVE_REACH + 1));
  for (size_t t = DERIVATIVE_REACH; t + DERIVATIVE_REACH < predicted.frames; t++) {
    const double *at = predicted.values + t * predicted.channels;
    const double error = recorded.values[t * recorded.channels] - *at;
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
  return along * along > NOTABLE_SHARE * slopes * errors ? -along / slopes : 0;
}
