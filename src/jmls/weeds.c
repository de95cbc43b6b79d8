/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Some things raise the likelihood and yet are not what a user calls a mode. */
#include "jmls/review.h"

#include <math.h>

/* Twins predict alike: the gap between them is less than this share of either one's variance, or
 * than what the one in question has in excess. A blend of two real modes is off by about half its
 * own variance, so is no twin of them. */
#define NOISE_SHARE 0.25
/* What a filter leaves unmodelled looks different under each spectrum. So when the input is narrow,
 * or one of a given number of modes would be lost, a newborn's gap must also reach this share of
 * its output: -15 dB. Recursive models are exempt: their output can dwarf what sets them apart. */
#define OUTPUT_SHARE 0.03

/* An outlier spoils the regressors of about this many frames. A mode is its echo if it is this many
 * times as common there as elsewhere, and has this share of its frames there. */
#define ECHO_FRAMES 3
#define ECHO_ODDS 4
#define ECHO_SHARE 0.4
/* A recursive mode must leave less than this share of some target's variance. */
#define UNEXPLAINED_SHARE 0.8

/* Under 1 for twins. Two modes that differ only in their noise are one mode whose noise varies. The
 * other's variance is out of date unless it is `present` in the sample. */
static double kinship_gap(si_review *review, unsigned k, const si_component *other, bool present) {
  const si_mixture *mixture = &review->challenger;
  const si_component *mode = &mixture->modes[k];
  for (unsigned a = 0; a < mixture->targets; a++) {
    const double own = mode->variance[a], larger = present ? fmax(own, other->variance[a]) : own;
    review->unit[a] = fmax(NOISE_SHARE * larger, own - other->variance[a]);
  }
  const bool doubtful =
      mode->index == SI_NO_INDEX && !review->recursive &&
      (review->narrow || (review->trial == SI_TRIAL_EVICTION && review->count_known));
  const double by_chance = mode->rank * mixture->targets / fmax(mode->frames, 1);
  return si_fit_separation(&review->fit, mixture, k, other->coefficients, review->unit,
                           doubtful ? OUTPUT_SHARE : 0) /
         (1 + 2 * by_chance / NOISE_SHARE);
}

/* The place of a mode's nearest twin, or its own. */
static unsigned find_twin(si_review *review, unsigned k) {
  unsigned twin = k;
  double least = 1;
  for (unsigned j = 0; j < review->challenger.count; j++) {
    const si_component *other = &review->challenger.modes[j];
    const double gap = j == k ? 1 : kinship_gap(review, k, other, si_mode_is_fitted(other));
    twin = gap < least ? j : twin;
    least = si_lesser(gap, least);
  }
  return twin;
}

/* The challenger goes on to try whether the twin has drifted, or its noise has grown for good. */
static void bequeath(si_review *review, unsigned k, si_component *twin) {
  const si_mixture *mixture = &review->challenger;
  double *needed = mixture->modes[k].variance;
  if (review->trial == SI_TRIAL_EVICTION)
    si_fit_forecast_variance(&review->fit, mixture, k, twin->coefficients, INFINITY, needed);
  for (unsigned a = 0; a < mixture->targets; a++)
    twin->variance[a] = fmax(twin->variance[a], needed[a]);
  twin->shown = true;
}

static bool echoes_outliers(const si_review *review, unsigned k) {
  const si_mixture *mixture = &review->challenger;
  const unsigned frames = review->fit.sample.frames;
  double clear = 0, own = 0;
  for (unsigned t = 0, since = ECHO_FRAMES; t < frames; t++) {
    if (since >= ECHO_FRAMES) {
      clear++;
      own += si_fit_membership(&review->fit, k)[t];
    }
    since = si_fit_state(&review->fit, mixture, t) < mixture->count ? since + 1 : 0;
  }
  const double spoilt = mixture->modes[k].frames - own;
  return spoilt > ECHO_SHARE * mixture->modes[k].frames &&
         spoilt * clear > ECHO_ODDS * (own + 1) * (frames - clear);
}

/* Outliers and their echoes together can pose as one mode, whose errors are as large as the signal.
 */
static bool explains_nothing(const si_review *review, unsigned k) {
  for (unsigned a = 0; a < review->challenger.targets; a++)
    if (review->challenger.modes[k].variance[a] < UNEXPLAINED_SHARE * review->fit.scale[a])
      return false;
  return review->recursive;
}

static bool is_spurious(const si_review *review, unsigned k) {
  return echoes_outliers(review, k) || explains_nothing(review, k) || si_review_is_lull(review, k);
}

bool si_review_weed(si_review *review) {
  si_mixture *mixture = &review->challenger;
  for (unsigned k = mixture->count; k-- > 0 && mixture->count > 1;) {
    const si_component *mode = &mixture->modes[k];
    if (!mode->open)
      continue;
    si_component *twin = &mixture->modes[find_twin(review, k)];
    if (twin == mode && !is_spurious(review, k))
      continue;
    if (review->trial != SI_TRIAL_REFIT)
      bequeath(review, k, twin);
    si_mixture_remove(mixture, k);
    si_fit_bound_variances(&review->fit, mixture);
    return true;
  }
  return false;
}

bool si_review_usurps(si_review *review) {
  const si_mixture *mixture = &review->challenger, *incumbent = &review->incumbent;
  for (unsigned k = 0; k < mixture->count; k++)
    for (unsigned j = 0; j < incumbent->count && mixture->modes[k].index == SI_NO_INDEX; j++)
      if (!incumbent->modes[j].open && kinship_gap(review, k, &incumbent->modes[j], false) < 1)
        return true;
  return false;
}
