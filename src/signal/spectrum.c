/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How far a fitted response holds at each frequency, from Welch's spectra of what was played (X),
 * what the response makes of it (P) and what that leaves of the recording (E):
 *
 *   coherence = P / (P + E)        variance of H = (n / frames) E / X
 *
 * E is first raised by frames / (frames - n inputs), for the noise that the taps have fitted. */
#include "signal/transform.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
  HOPS = 3 /* in a segment: the squares of Hann's window then add up to a constant */
};

typedef struct {
  size_t length; /* of a segment */
  si_transform transform;
  float complex *spectrum;
  double *played, *predicted, *residual; /* energy spectra */
  double *errors;                        /* [frames] */
  size_t frames;
} assessment;

static void place(void *object, si_arena *arena) {
  assessment *a = object;
  si_transform_place(&a->transform, a->length, arena);
  a->spectrum = si_arena_take(arena, a->transform.bins, sizeof *a->spectrum);
  a->played = si_arena_take(arena, a->transform.bins, sizeof(double));
  a->predicted = si_arena_take(arena, a->transform.bins, sizeof(double));
  a->residual = si_arena_take(arena, a->transform.bins, sizeof(double));
  a->errors = si_arena_take(arena, a->frames, sizeof(double));
}

/* Segments run past both ends, so that every frame counts alike, as all of a sweep must. */
static void measure(assessment *a, sysident_excerpt signal, unsigned channel, double *energy) {
  const double gain = si_excerpt_gain(signal);
  const int64_t length = (int64_t)a->length, hop = length / HOPS;
  memset(energy, 0, a->transform.bins * sizeof(double));
  for (int64_t first = hop - length; first < (int64_t)signal.frames; first += hop) {
    si_transform_segment(&a->transform, signal, channel, gain, first, a->length, a->spectrum);
    for (size_t k = 0; k < a->transform.bins; k++)
      energy[k] += si_power(a->spectrum[k]) / (gain * gain);
  }
}

static void assess_output(assessment *a, const sysident_measurement *m, unsigned output,
                          const sysident_assessment *result) {
  const size_t outputs = m->recorded.channels, inputs = m->played.channels;
  const double terms = (double)(m->taps * inputs), frames = (double)m->fitted_frames;
  const double unfitted = frames / fmax(frames - terms, 1);
  for (size_t t = 0, at = output; t < a->frames; t++, at += outputs)
    a->errors[t] = t < m->unsettled ? 0 : m->recorded.values[at] - m->predicted.values[at];
  measure(a, (sysident_excerpt){a->errors, a->frames, 1}, 0, a->residual);
  measure(a, m->predicted, output, a->predicted);
  const double settled = (double)a->frames / fmax((double)a->frames - (double)m->unsettled, 1);
  for (unsigned input = 0; input < inputs; input++) {
    measure(a, m->played, input, a->played);
    for (size_t k = 0; k < result->bins; k++) {
      const size_t bin = (2 * k * (a->transform.bins - 1) / (result->bins - 1) + 1) / 2;
      const double noise = settled * unfitted * a->residual[bin];
      result->coherence[output * result->bins + k] =
          a->predicted[bin] / (a->predicted[bin] + noise + DBL_MIN);
      result->errors[(output * inputs + input) * result->bins + k] =
          sqrt((double)m->taps / frames * noise / (a->played[bin] + DBL_MIN));
    }
  }
}

sysident_status sysident_assess(const sysident_measurement *measurement,
                                const sysident_assessment *result, sysident_error *error) {
  const size_t shortest = 256;
  assessment a = {.length = measurement->taps > shortest ? measurement->taps : shortest,
                  .frames = measurement->recorded.frames};
  void *memory = NULL;
  sysident_status status = si_excerpt_check(measurement->played, error);
  if (status || (status = si_excerpt_check(measurement->recorded, error)) ||
      (status = si_arena_build(place, &a, &memory, error)))
    return status;
  for (unsigned output = 0; output < measurement->recorded.channels; output++)
    assess_output(&a, measurement, output, result);
  free(memory);
  return SYSIDENT_OK;
}
