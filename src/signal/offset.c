/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The offset between two recordings, by generalised cross-correlation with the phase transform
 * (Knapp and Carter, 1976):
 *
 *   r = F^-1 [ Y X* / (|Y X*| + e mean |Y X*|) ]        lag = argmax |r|
 *
 * Speech and music are not stationary, so chance correlation is larger at some lags than at others.
 * The peak is therefore judged against the median of |r| around it.
 *
 * A sound that repeats has a peak for each period, and under drift the true one need not be the
 * highest. So of the high peaks, that one is taken at which the two envelopes overlap most. */
#include "signal/offset.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum {
  FADE_FRAMES = 64,  /* the cut ends of two excerpts would correlate in the bands that are empty */
  NEIGHBOURS = 2048, /* lags on each side; more than the loud part of a room's response */
  CELLS = 512,       /* of the envelopes, in the two signals together */
};

/* The peak over that median. Gaussian noise reaches 8 in a million lags, and unrelated speech about
 * twice that. */
#define LEAST_CLARITY 20.0f
#define HIGH_PEAK 0.3f /* of the highest */
/* e: what little an empty band holds is clicks, which match by chance. */
#define EMPTY_BAND 1e-3

void si_offset_search_place(void *search, si_arena *arena) {
  si_offset_search *s = search;
  si_transform_place(&s->transform, s->lags, arena);
  s->played = si_arena_take(arena, s->transform.bins, sizeof *s->played);
  s->recorded = si_arena_take(arena, s->transform.bins, sizeof *s->recorded);
}

static void take_spectrum(si_transform *transform, sysident_excerpt signal,
                          float complex *spectrum) {
  si_transform_load(transform, signal, 0, si_excerpt_gain(signal));
  for (size_t t = 0; t < FADE_FRAMES && t < signal.frames / 2; t++) {
    const float rise = sinf((float)M_PI_2 * (float)t / FADE_FRAMES);
    transform->time[t] *= rise * rise;
    transform->time[signal.frames - 1 - t] *= rise * rise;
  }
  si_transform_forward(transform, spectrum);
}

/* Leaves r on the time side. Overwrites y. */
static void correlate(si_transform *transform, float complex *y, const float complex *x) {
  double sum = 0;
  for (size_t k = 0; k < transform->bins; k++) {
    y[k] *= conjf(x[k]);
    sum += sqrtf(si_power(y[k]));
  }
  const float least = (float)(EMPTY_BAND * sum / (double)transform->bins) + FLT_MIN;
  for (size_t k = 0; k < transform->bins; k++)
    y[k] /= sqrtf(si_power(y[k])) + least;
  si_transform_inverse(transform, y);
}

static void take_envelope(sysident_excerpt signal, size_t cell, double *envelope) {
  const double gain = si_excerpt_gain(signal);
  for (size_t t = 0; t < signal.frames; t++) {
    const double size = fabs(gain * signal.values[t * signal.channels]);
    envelope[t / cell] += isfinite(size) ? size : 0;
  }
}

/* overlap[CELLS + lag / cell] */
static void correlate_envelopes(sysident_excerpt played, sysident_excerpt recorded, size_t cell,
                                double *overlap) {
  double x[CELLS] = {0}, y[CELLS] = {0};
  take_envelope(played, cell, x);
  take_envelope(recorded, cell, y);
  for (size_t i = 0; i < CELLS; i++)
    for (size_t j = 0; j < CELLS; j++)
      overlap[CELLS + j - i] += x[i] * y[j];
}

typedef struct {
  const si_transform *r;
  int64_t earliest, latest;
} correlation;

static float height(correlation c, int64_t lag) {
  return fabsf(si_transform_at(c.r, lag));
}

static bool is_clear(correlation c, int64_t peak) {
  float around[2 * NEIGHBOURS + 1];
  size_t count = 0;
  for (int64_t lag = peak - NEIGHBOURS; lag <= peak + NEIGHBOURS; lag++)
    if (lag >= c.earliest && lag <= c.latest)
      around[count++] = height(c, lag);
  return height(c, peak) > LEAST_CLARITY * si_median(around, count);
}

static int64_t highest_peak(correlation c, int64_t first, int64_t last) {
  int64_t best = first;
  for (int64_t lag = first; lag <= last; lag++)
    best = height(c, lag) > height(c, best) ? lag : best;
  return best;
}

static sysident_offset find_peak(const si_transform *r, sysident_excerpt played,
                                 sysident_excerpt recorded) {
  const correlation c = {r, 1 - (int64_t)played.frames, (int64_t)recorded.frames - 1};
  const int64_t cell = (c.latest - c.earliest) / (CELLS - 2) + 1;
  const int64_t highest = highest_peak(c, c.earliest, c.latest);
  double overlap[2 * CELLS] = {0}, most = 0;
  correlate_envelopes(played, recorded, (size_t)cell, overlap);
  int64_t best = highest;
  for (int64_t lag = c.earliest; lag <= c.latest; lag++) {
    const double score = overlap[(lag + CELLS * cell + cell / 2) / cell];
    if (height(c, lag) >= HIGH_PEAK * height(c, highest) && score > most) {
      most = score;
      best = lag;
    }
  }
  /* The envelopes cannot tell the peaks of one response apart. */
  const int64_t reach = NEIGHBOURS + cell;
  best = highest_peak(c, best - reach > c.earliest ? best - reach : c.earliest,
                      best + reach < c.latest ? best + reach : c.latest);
  best = is_clear(c, best) ? best : highest;
  return (sysident_offset){is_clear(c, best), best};
}

sysident_offset si_offset_search_run(si_offset_search *s, sysident_excerpt played,
                                     sysident_excerpt recorded) {
  take_spectrum(&s->transform, played, s->played);
  take_spectrum(&s->transform, recorded, s->recorded);
  correlate(&s->transform, s->recorded, s->played);
  return find_peak(&s->transform, played, recorded);
}

sysident_status sysident_find_offset(sysident_excerpt played, sysident_excerpt recorded,
                                     sysident_offset *offset, sysident_error *error) {
  si_offset_search s = {.lags = played.frames + recorded.frames};
  void *memory = NULL;
  sysident_status status = si_excerpt_check(played, error);
  if (status || (status = si_excerpt_check(recorded, error)) ||
      (status = si_arena_build(si_offset_search_place, &s, &memory, error)))
    return status;

  *offset = si_offset_search_run(&s, played, recorded);
  free(memory);
  return SYSIDENT_OK;
}
