/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/spurious.h"

#include "jmls/em.h"
#include "jmls/errors-in-variables.h"

#include <math.h>

/* Duplicates predict alike: the gap between them is less than this share of either one's variance,
 * or than what the one in question has in excess. A blend of two real modes is off by about half
 * its own variance, so is no duplicate of them. */
#define NOISE_SHARE 0.25
/* What a filter leaves unmodelled looks different under each spectrum. So when the input is
 * under-excited, or one of a given number of modes would be lost, a new mode's gap must also reach
 * this share of its output: -15 dB. Recursive models are exempt: their output can dwarf what sets
 * them apart. */
#define OUTPUT_SHARE 0.03

/* An outlier contaminates the regressors of about this many frames. A mode follows outliers if it
 * is this many times as common there as elsewhere, and has this share of its frames there. */
#define AFTERMATH_FRAMES 3
#define AFTERMATH_ODDS 4
#define AFTERMATH_SHARE 0.4
/* A recursive mode must leave less than this share of some target's variance. */
#define UNEXPLAINED_SHARE 0.8

/* Under 1 for duplicates. Two modes that differ only in their noise are one mode whose noise
 * varies. The other's variance is out of date unless it is `present` in the sample. */
static double relative_separation(const si_spurious_test *test, unsigned k,
                                  const si_component *other, bool present) {
  const si_mixture *mixture = test->mixture;
  const si_component *mode = &mixture->modes[k];
  for (unsigned a = 0; a < mixture->targets; a++) {
    const double own = mode->variance[a], larger = present ? fmax(own, other->variance[a]) : own;
    test->unit[a] = fmax(NOISE_SHARE * larger, own - other->variance[a]);
  }
  const bool doubtful = mode->index == SI_NO_INDEX && !test->recursive && test->strict;
  const double by_chance = mode->rank * mixture->targets / fmax(mode->frames, 1);
  return si_em_separation(test->snapshot, mixture, k, other->coefficients, test->unit,
                          doubtful ? OUTPUT_SHARE : 0) /
         (1 + 2 * by_chance / NOISE_SHARE);
}

/* The place of a mode's nearest duplicate, or its own. */
static unsigned find_duplicate(const si_spurious_test *test, unsigned k) {
  unsigned duplicate = k;
  double least = 1;
  for (unsigned j = 0; j < test->mixture->count; j++) {
    const si_component *other = &test->mixture->modes[j];
    const double gap = j == k ? 1 : relative_separation(test, k, other, si_mode_is_fitted(other));
    duplicate = gap < least ? j : duplicate;
    least = si_lesser(gap, least);
  }
  return duplicate;
}

/* The search goes on to try whether the duplicate has drifted, or its noise has grown for good. */
static void merge_variance(const si_spurious_test *test, unsigned k, si_component *duplicate) {
  const si_mixture *mixture = test->mixture;
  double *needed = mixture->modes[k].variance;
  if (test->refits)
    si_em_forecast_variance(test->snapshot, mixture, k, duplicate->coefficients, INFINITY, needed);
  for (unsigned a = 0; a < mixture->targets; a++)
    duplicate->variance[a] = fmax(duplicate->variance[a], needed[a]);
  duplicate->free_variance = true;
}

static bool follows_outliers(const si_spurious_test *test, unsigned k) {
  const si_mixture *mixture = test->mixture;
  const unsigned frames = test->snapshot->sample.frames;
  double clear = 0, own = 0;
  for (unsigned t = 0, since = AFTERMATH_FRAMES; t < frames; t++) {
    if (since >= AFTERMATH_FRAMES) {
      clear++;
      own += si_em_membership(test->snapshot, k)[t];
    }
    since = si_em_state(test->snapshot, mixture, t) < mixture->count ? since + 1 : 0;
  }
  const double contaminated = mixture->modes[k].frames - own;
  return contaminated > AFTERMATH_SHARE * mixture->modes[k].frames &&
         contaminated * clear > AFTERMATH_ODDS * (own + 1) * (frames - clear);
}

/* Outliers and the frames after them can pose as one mode, whose errors are as large as the signal.
 */
static bool explains_nothing(const si_spurious_test *test, unsigned k) {
  for (unsigned a = 0; a < test->mixture->targets; a++)
    if (test->mixture->modes[k].variance[a] < UNEXPLAINED_SHARE * test->snapshot->scale[a])
      return false;
  return test->recursive;
}

static bool is_spurious(const si_spurious_test *test, unsigned k) {
  return follows_outliers(test, k) || explains_nothing(test, k) ||
         si_fits_only_input_noise(test->snapshot, test->mixture, k);
}

bool si_remove_spurious(const si_spurious_test *test) {
  si_mixture *mixture = test->mixture;
  for (unsigned k = mixture->count; k-- > 0 && mixture->count > 1;) {
    const si_component *mode = &mixture->modes[k];
    if (!mode->free_coefficients)
      continue;
    si_component *duplicate = &mixture->modes[find_duplicate(test, k)];
    if (duplicate == mode && !is_spurious(test, k))
      continue;
    if (test->merges)
      merge_variance(test, k, duplicate);
    si_mixture_remove(mixture, k);
    si_em_bound_variances(test->snapshot, mixture);
    return true;
  }
  return false;
}

bool si_duplicates_fixed_mode(const si_spurious_test *test, const si_mixture *other) {
  const si_mixture *mixture = test->mixture;
  for (unsigned k = 0; k < mixture->count; k++)
    for (unsigned j = 0; j < other->count && mixture->modes[k].index == SI_NO_INDEX; j++)
      if (!other->modes[j].free_coefficients &&
          relative_separation(test, k, &other->modes[j], false) < 1)
        return true;
  return false;
}
