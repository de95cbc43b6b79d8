/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/spurious.h"

#include "jmls/em.h"
#include "jmls/errors-in-variables.h"

#include <math.h>

/* What a filter leaves unmodelled looks different under each spectrum. So when the input is
 * under-excited, or one of a given number of modes would be lost, a new mode's gap must also reach
 * this share of its output: -15 dB. Recursive models are exempt: their output can dwarf what sets
 * them apart. */
#define OUTPUT_SHARE 0.03

/* An outlier contaminates the regressors of about this many frames. A mode follows outliers if,
 * away from them, it is less than this share as common as it is overall. */
#define AFTERMATH_FRAMES 3
#define AFTERMATH_SHARE 0.6

static bool predicts_alike(const si_spurious_test *test, unsigned k, const si_component *other) {
  const bool doubtful =
      test->mixture->modes[k].index == SI_NO_INDEX && !test->recursive && test->strict;
  return si_em_predicts_alike(test->snapshot, test->mixture, k, other->coefficients,
                              doubtful ? OUTPUT_SHARE : 0);
}

/* A mode that has lost all of many frames to a new one is present too: it may have drifted. */
static bool is_present(const si_spurious_test *test, const si_component *mode) {
  for (unsigned k = 0; k < test->before->count && !test->strict; k++)
    if (test->before->modes[k].index == mode->index &&
        test->before->modes[k].frames >= SI_CLEAR_FRAMES)
      return true;
  return si_mode_is_fitted(mode);
}

static si_merge_side side_of(const si_spurious_test *test, unsigned k) {
  const size_t states = (size_t)2 * test->mixture->count;
  return (si_merge_side){&test->mixture->modes[k], si_em_membership(test->snapshot, k),
                         test->snapshot->sample.beliefs + states + k, states,
                         si_is_idle(test->snapshot, test->mixture, k)};
}

/* If the two are one system, mode j takes the line that fits both. A fixed mode that was far from
 * that line has drifted, and the score will say so. */
static bool fails_merge_test(const si_spurious_test *test, unsigned k, unsigned j) {
  si_mixture *mixture = test->mixture;
  si_component *other = &mixture->modes[j];
  const si_merge_side pair[] = {side_of(test, k), side_of(test, j)};
  if (!si_mode_is_young(&mixture->modes[k]) && !si_mode_is_young(other))
    return false;
  if (si_merge_test_run(test->merge_test, test->snapshot, pair) > 0)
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
    if (predicts_alike(test, k, other) ||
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
  return own * frames < AFTERMATH_SHARE * clear * mixture->modes[k].frames;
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
