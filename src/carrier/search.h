/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds a carrier offset without a model, from the cross-ambiguity function summed over the taps:
 *
 *   Q(w) = sum over j of |sum over k of y[k] conj(x[k - j]) exp(-i w k)|^2
 *        = constant + 2 Re sum over d of S[d] exp(-i w d)
 *   S[d] = sum over k of y[k] conj(y[k - d]) conj(sum over j of x[k - j] conj(x[k - j - d]))
 *
 * For a white input its peak is the likeliest offset. The inner sum slides, so the cost does not
 * grow with the taps. Only some lags d are used, and only the samples' phases, so that an outlier
 * counts as one sample. */
#pragma once

#include "sysident-ident.h"
#include "util/arena.h"

#define SI_TWO_PI 6.28318530717958647692

typedef struct {
  double re, im;
} si_phasor;

static inline si_phasor si_times(si_phasor a, si_phasor b) {
  return (si_phasor){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

static inline si_phasor si_times_conjugate(si_phasor a, si_phasor b) {
  return si_times(a, (si_phasor){b.re, -b.im});
}

typedef struct {
  const sysident_layout *layout;
  unsigned most;       /* frames */
  si_phasor *inputs;   /* [frame][input] */
  si_phasor *outputs;  /* [frame][output] */
  si_phasor *products; /* of the inputs, at the lag in hand: [frame] */
  si_phasor *sums;     /* S: [lag] */
} si_carrier_search;

void si_carrier_search_place(si_carrier_search *search, const sysident_layout *layout,
                             unsigned most, si_arena *arena);

/* Frames by which the first tap and the target lie apart. A search needs as many more. */
unsigned si_carrier_search_lead(const sysident_layout *layout);

/* Looks at `count` of the stream's frames, after the lead. If they clearly favour another frequency
 * than *frequency, in radians a frame, replaces it and returns true. */
bool si_carrier_search_run(si_carrier_search *search, const double *frames, unsigned count,
                           double *frequency);
