/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/spurious.h"

#include "jmls/em.h"
#include "jmls/errors-in-variables.h"

#include <math.h>

/* A new mode must pass the merge test by the first many nats, and a young one fail by the second.
 * Once the window holds less than this share of its frames, it no longer has all the evidence. */
#define PASS_NATS 2
#define FAIL_NATS 7
#define YOUNG_SHARE 0.8
/* Predictions are alike if the gap between them is less than this share of the variance. */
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

static bool predicts_alike(const si_spurious_test *test, unsigned k, const si_component *other) {
  const si_mixture *mixture = test->mixture;
  const si_component *mode = &mixture->modes[k];
  const bool doubtful = mode->index == SI_NO_INDEX && !test->recursive && test->strict;
  const double by_chance = mode->rank * mixture->targets / fmax(mode->frames, 1);
  return si_em_separation(test->snapshot, mixture, k, other->coefficients, mode->variance,
                          doubtful ? OUTPUT_SHARE / NOISE_SHARE : 0) < NOISE_SHARE + 2 * by_chance;
}

/* A mode that has lost all of many frames to a new one is present too: it may have drifted. */
static bool is_present(const si_spurious_test *test, const si_component *mode) {
  for (unsigned k = 0; k < test->before->count && !test->strict; k++)
    if (test->before->modes[k].index == mode->index &&
        test->before->modes[k].frames >= SI_CLEAR_FRAMES)
      return true;
  return si_mode_is_fitted(mode);
}

static bool is_young(const si_component *mode) {
  return mode->frames >= YOUNG_SHARE * mode->total_frames;
}

static si_merge_side side_of(const si_spurious_test *test, unsigned k) {
  const size_t states = (size_t)2 * test->mixture->count;
  return (si_merge_side){&test->mixture->modes[k], si_em_membership(test->snapshot, k),
                         test->snapshot->sample.beliefs + states + k, states,
                         si_activity_of(test->snapshot, test->mixture, k).idle};
}

/* If the two are one system, mode j takes the line that fits both. A fixed mode that was far from
 * that line has drifted, and the score will say so. */
static bool fails_merge_test(const si_spurious_test *test, unsigned k, unsigned j) {
  si_mixture *mixture = test->mixture;
  si_component *other = &mixture->modes[j];
  const si_merge_side pair[] = {side_of(test, k), side_of(test, j)};
  const bool new = mixture->modes[k].index == SI_NO_INDEX || other->index == SI_NO_INDEX;
  if (!new && !is_young(&mixture->modes[k]) && !is_young(other))
    return false;
  if (si_merge_test_run(test->merge_test, test->snapshot, pair) > (new ? PASS_NATS : -FAIL_NATS))
    return false;
  if (other->free_coefficients || !test->strict) {
    memcpy(other->coefficients, test->merge_test->merged,
           sizeof(double) * mixture->targets * mixture->regressors);
    other->free_coefficients = true;
    *test->free_indices |= si_mixture_indices(mixture, true);
  }
  return true;
}

/* The place of a mode's duplicate, or its own. */
static unsigned find_duplicate(const si_spurious_test *test, unsigned k) {
  for (unsigned j = 0; j < test->mixture->count; j++) {
    const si_component *other = &test->mixture->modes[j];
    const bool present = is_present(test, other);
    if (j == k || (j > k && other->free_coefficients) || (present && test->wanted && !test->strict))
      continue;
    if (((!present || test->strict) && predicts_alike(test, k, other)) ||
        (present && !test->wanted && fails_merge_test(test, k, j)))
      return j;
  }
  return k;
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

static bool is_spurious(const si_spurious_test *test, unsigned k) {
  return follows_outliers(test, k) || si_fits_only_input_noise(test->snapshot, test->mixture, k);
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
    for (unsigned a = 0; a < mixture->targets; a++)
      duplicate->variance[a] = fmax(duplicate->variance[a], mode->variance[a]);
    duplicate->free_variance = true;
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
      if (!other->modes[j].free_coefficients && predicts_alike(test, k, &other->modes[j]))
        return true;
  return false;
}
