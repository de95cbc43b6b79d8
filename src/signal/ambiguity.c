/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds a probe x in a signal y at the peak of their cross-ambiguity function,
 *
 *   c(t, f) = sum over k of y[t + k] conj(x[k]) exp(-2 pi i f k)        height = |c|^2 / sqrt(E),
 *
 * by overlap-save correlation at each f. E is the energy of y under the probe. Dividing by all of
 * it would rank a burst no higher than the noise around it, and by none of it below any loud
 * interferer. */
#include "signal/iq.h"

#include <stdlib.h>

enum {
  SIZE_PER_FRAME = 4, /* of the transform, for each of the probe */
  LEAST_SIZE = 1024,
  PULSE = 16,         /* lags that belong to one peak */
  PATIENCE = 1 << 16, /* frames that are searched beyond a sure match */
};

/* Another copy must be this much higher to be preferred to an earlier one. */
#define BETTER_COPY 1.25
/* Less will do where the two overlap, as the earlier one may then hold only a part of the probe. */
#define BETTER_OVERLAP 1.02
/* In a chirp an offset looks like a delay. This share of the height favours the smallest. */
#define WIDEST_HANDICAP 0.1
/* |c|^2 over the two energies, times the probe's frames. It averages 1 in white noise. */
#define SURE 400.0
/* Of a block's energy: the rounding of the transform, which must not count in silence. */
#define ROUNDING 1e-9

typedef struct {
  size_t length, size;
  int side; /* trials on each side of 0 */
  kiss_fft_cfg forward, inverse;
  float complex *probes;                    /* [trial][size]: their spectra */
  float complex *time, *spectrum, *product; /* [size] */
  double *energies;                         /* [size + 1]: running sums */
  float *weights;                           /* [size] */
} search;

typedef struct {
  si_match match;
  double height, energy;
} peak;

kiss_fft_cfg si_iq_plan(size_t size, bool inverse, si_arena *arena) {
  size_t bytes = 0;
  kiss_fft_alloc((int)size, inverse, NULL, &bytes);
  void *memory = si_arena_take(arena, bytes, 1);
  return memory ? kiss_fft_alloc((int)size, inverse, memory, &bytes) : NULL;
}

static void place(void *object, si_arena *arena) {
  search *s = object;
  s->forward = si_iq_plan(s->size, false, arena);
  s->inverse = si_iq_plan(s->size, true, arena);
  s->probes = si_arena_take(arena, (2 * (size_t)s->side + 1) * s->size, sizeof *s->probes);
  s->time = si_arena_take(arena, s->size, sizeof *s->time);
  s->spectrum = si_arena_take(arena, s->size, sizeof *s->spectrum);
  s->product = si_arena_take(arena, s->size, sizeof *s->product);
  s->energies = si_arena_take(arena, s->size + 1, sizeof *s->energies);
  s->weights = si_arena_take(arena, s->size, sizeof *s->weights);
}

/* Neighbours drift apart by half a cycle over the probe. */
static double frequency_of(const search *s, int trial) {
  return trial / (2.0 * (double)s->length);
}

/* Scaled so that the inverse transform gives c for a probe of unit energy. */
static void transform_probes(search *s, sysident_excerpt probe) {
  double energy = 0;
  for (int64_t k = 0; k < (int64_t)s->length; k++)
    energy += si_norm(si_iq_at(probe, k));
  const double gain = energy > 0 ? 1 / (sqrt(energy) * (double)s->size) : 0;
  for (int trial = -s->side; trial <= s->side; trial++) {
    for (int64_t k = 0; k < (int64_t)s->length; k++)
      s->time[k] =
          (float complex)(gain * si_iq_at(probe, k) * si_turn(frequency_of(s, trial) * (double)k));
    kiss_fft(s->forward, (kiss_fft_cpx *)s->time,
             (kiss_fft_cpx *)(s->probes + (size_t)(trial + s->side) * s->size));
  }
}

static bool is_better(const search *s, double height, int64_t at, const peak *best) {
  const int64_t later = at - best->match.at;
  const double odds = llabs(later) > (int64_t)s->length ? BETTER_COPY
                      : llabs(later) > PULSE            ? BETTER_OVERLAP
                                                        : 1;
  return later > 0 ? height > odds * best->height : odds * height > best->height;
}

static peak search_block(search *s, sysident_excerpt signal, double gain, int64_t first) {
  const size_t lags = s->size - s->length + 1;
  for (size_t k = 0; k < s->size; k++) {
    s->time[k] = (float complex)(gain * si_iq_at(signal, first + (int64_t)k));
    s->energies[k + 1] = s->energies[k] + si_power(s->time[k]);
  }
  peak best = {0};
  if (!(s->energies[s->size] > 0))
    return best;
  kiss_fft(s->forward, (kiss_fft_cpx *)s->time, (kiss_fft_cpx *)s->spectrum);
  for (size_t k = 0; k < lags; k++)
    s->weights[k] = (float)(1 / sqrt(s->energies[k + s->length] - s->energies[k] +
                                     ROUNDING * s->energies[s->size]));
  for (int trial = -s->side; trial <= s->side; trial++) {
    const float complex *probe = s->probes + (size_t)(trial + s->side) * s->size;
    const double favour = 1 - WIDEST_HANDICAP * abs(trial) / fmax(s->side, 1);
    for (size_t k = 0; k < s->size; k++)
      s->product[k] = s->spectrum[k] * conjf(probe[k]);
    kiss_fft(s->inverse, (kiss_fft_cpx *)s->product, (kiss_fft_cpx *)s->time);
    for (size_t k = 0; k < lags; k++) {
      const double height = favour * si_power(s->time[k]) * s->weights[k];
      if (BETTER_COPY * height > best.height && is_better(s, height, first + (int64_t)k, &best))
        best = (peak){{first + (int64_t)k, frequency_of(s, trial), 0},
                      height,
                      s->energies[k + s->length] - s->energies[k]};
    }
  }
  return best;
}

sysident_status si_find_probe(sysident_excerpt probe, sysident_excerpt signal, double widest,
                              si_match *match, sysident_error *error) {
  search s = {.length = probe.frames,
              .size = LEAST_SIZE,
              .side = (int)ceil(2 * widest * (double)probe.frames)};
  while (s.size < SIZE_PER_FRAME * s.length)
    s.size *= 2;
  void *memory = NULL;
  const sysident_status status = si_arena_build(place, &s, &memory, error);
  if (status)
    return status;
  transform_probes(&s, probe);
  const double gain = si_excerpt_gain(signal);
  const int64_t length = (int64_t)s.length;
  peak best = {0};
  for (int64_t first = 1 - length; first < (int64_t)signal.frames;
       first += (int64_t)s.size - length + 1) {
    const peak next = search_block(&s, signal, gain, first);
    best = is_better(&s, next.height, next.match.at, &best) ? next : best;
    if (first - best.match.at > PATIENCE && best.height * (double)length > SURE * sqrt(best.energy))
      break;
  }
  *match = best.match;
  match->cells = (2.0 * s.side + 1) * (double)(signal.frames + s.length);
  free(memory);
  return SYSIDENT_OK;
}
