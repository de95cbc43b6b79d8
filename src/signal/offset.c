/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The offset between two recordings, by generalised cross-correlation with the phase transform
 * (Knapp and Carter, 1976):
 *
 *   r = F^-1 [ Y X* / (|Y X*| + e mean |Y X*|) ]        lag = argmax |r|
 *
 * Speech and music are not stationary, so chance correlation is larger at some lags than at others.
 * The peak is therefore judged against the median of |r| around it. */
#include "signal/offset.h"

#include <math.h>
#include <stdlib.h>

enum {
  FADE_FRAMES = 64,  /* the cut ends of two excerpts would correlate in the bands that are empty */
  NEIGHBOURS = 2048, /* lags on each side; more than the loud part of a room's response */
};

/* The peak over that median. Gaussian noise reaches 8 in a million lags, and unrelated speech about
 * twice that. */
#define LEAST_CLARITY 20.0f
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

static sysident_offset find_peak(const si_transform *r, int64_t earliest, int64_t latest) {
  int64_t best = 0;
  float peak = 0;
  for (int64_t lag = earliest; lag <= latest; lag++) {
    if (fabsf(si_transform_at(r, lag)) > peak) {
      peak = fabsf(si_transform_at(r, lag));
      best = lag;
    }
  }
  float around[2 * NEIGHBOURS + 1];
  size_t count = 0;
  for (int64_t lag = best - NEIGHBOURS; lag <= best + NEIGHBOURS; lag++)
    if (lag >= earliest && lag <= latest)
      around[count++] = fabsf(si_transform_at(r, lag));
  return (sysident_offset){peak > LEAST_CLARITY * si_median(around, count), best};
}

sysident_offset si_offset_search_run(si_offset_search *s, sysident_excerpt played,
                                     sysident_excerpt recorded) {
  take_spectrum(&s->transform, played, s->played);
  take_spectrum(&s->transform, recorded, s->recorded);
  si_whiten_cross_spectrum(&s->transform, s->recorded, s->played, EMPTY_BAND);
  return find_peak(&s->transform, 1 - (int64_t)played.frames, (int64_t)recorded.frames - 1);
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
