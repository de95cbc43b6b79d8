/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Detects that a signal is quantised, and estimates the step:
 *
 *   q = the least |y(t) - y(t-1)| above 0,   if y(t) = y(t-1) for some t
 *
 * A coarsely rounded signal mostly repeats itself. A noise estimate needs q as its floor, or it
 * falls to zero and every step looks like an outlier or a change. */
#pragma once

#include <math.h>
#include <stdbool.h>

/* Floors for a variance, in squared steps. The first is that of a uniform rounding error. A steady
 * level can sit on one value, and with less than the second would have a density above 1 there. */
#define SI_ROUNDING_VARIANCE (1.0 / 12)
#define SI_LEVEL_ROUNDING_VARIANCE (1.0 / 6)

/* A signal flickers if this share of its steps come within this many frames of the one before. */
#define SI_FLICKER_SHARE 0.25
#define SI_FLICKER_FRAMES 2

/* Nothing but doubles, for SI_ARCHIVE_STRUCT. */
typedef struct {
  double latest;
  double least_step;
  double steps, quick_steps, repeats; /* counts */
  double run;                         /* repeats since the last step */
} si_quantiser;

/* The lesser of two sizes of step, or of their squares. 0 is no step. */
static inline double si_least_step(double size, double least) {
  return size > 0 && size < least ? size : least;
}

/* `first` may be NAN if there is no value yet. */
static inline si_quantiser si_quantiser_start(double first) {
  return (si_quantiser){.latest = first, .least_step = INFINITY};
}

static inline void si_quantiser_observe(si_quantiser *quantiser, double value) {
  const double size = fabs(value - quantiser->latest);
  quantiser->latest = value;
  if (size == 0) {
    quantiser->repeats++;
    quantiser->run++;
  } else if (size > 0) {
    quantiser->least_step = si_least_step(size, quantiser->least_step);
    quantiser->quick_steps += quantiser->run < SI_FLICKER_FRAMES;
    quantiser->steps++;
    quantiser->run = 0;
  }
}

/* q, or 0 if the signal shows no quantiser. */
static inline double si_quantiser_step(const si_quantiser *quantiser) {
  return quantiser->steps > 0 && quantiser->repeats > 0 ? quantiser->least_step : 0;
}

/* Noise makes a rounded signal flicker between values. Exact levels also move in steps, but stay.
 */
static inline bool si_quantiser_flickers(const si_quantiser *quantiser) {
  return quantiser->quick_steps >= SI_FLICKER_SHARE * quantiser->steps;
}
