/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "long/declick.h"

#include "robust/scale.h"
#include "robust/whiteness.h"
#include "util/solve.h"

#include <stdlib.h>
#include <string.h>

/* How far a click stands out: over the mean of its cell, which a few clicks raise, and over the
 * median on either side. For normal noise they are four and five deviations. */
#define OVER_MEAN 5.0
#define OVER_MEDIAN 7.5

/* The samples beside it belong to a click while they have this share of its height. */
#define FLANK 0.2

enum {
  MOST_LOST = 24, /* samples in two cells */
  SIDE = 16, /* samples beside a click that it is judged by; over more, a plosive stands out too */
  FITS = 3,  /* of the autoregression, each to better values than the last */
  LAGS = SI_NOISE_LAGS,
  WIDEST = SI_WIDEST_CLICK,
};

static double bend(const double *x) {
  return fabs(x[0] - (x[-1] + x[1]) / 2);
}

/* The distance from the running median, which is 0 on a slope or a step. */
static double height(const double *x) {
  double around[2 * WIDEST + 1];
  memcpy(around, x - WIDEST, sizeof around);
  return fabs(*x - si_order_statistic(around, 2 * WIDEST + 1, WIDEST));
}

/* How far a sample stands out, if that is beyond `least`. */
static double peak(const double *x, double least) {
  return bend(x) > least ? si_lesser(bend(x), height(x)) : 0;
}

bool si_may_have_click(const double *x) {
  double sum = 0, largest = 0;
  for (size_t k = 0; k < SI_CELL; k++) {
    sum += bend(x + k);
    largest = si_greater(bend(x + k), largest);
  }
  const double least = OVER_MEAN * sum / SI_CELL;
  for (size_t k = 0; k < SI_CELL && largest > least; k++)
    if (peak(x + k, least) > least)
      return true;
  return false;
}

/* Whether it is that far above the median of `count` bends, every `step` from x. */
static bool is_above(double size, const double *x, ptrdiff_t step, size_t count) {
  size_t below = 0;
  for (size_t k = 0; k < count; k++)
    below += OVER_MEDIAN * bend(x + step * (ptrdiff_t)k) < size;
  return 2 * below >= count;
}

/* The onset of a sound stands out on one side only. */
static bool stands_alone(double size, const double *x, size_t after) {
  const size_t count = after > 2 ? si_fewer(after - 2, SIDE) : 0;
  return is_above(size, x - 2, -1, SIDE) && is_above(size, x + 2, 1, count);
}

/* Draws a line across the click at x[at], and marks its samples. */
static void bridge(double *x, ptrdiff_t at, ptrdiff_t length, bool *lost) {
  const double least = FLANK * height(x + at);
  ptrdiff_t before = at - 1, after = at + 1;
  while (after - before <= WIDEST && after < length && height(x + after) > least)
    after++;
  while (after - before <= WIDEST && before >= 0 && height(x + before) > least)
    before--;
  for (ptrdiff_t k = before + 1; k < after; k++) {
    x[k] = x[before] + (x[after] - x[before]) * (double)(k - before) / (double)(after - before);
    lost[k] = true;
  }
}

/* Takes the largest first, since each bends its neighbours too. */
static void remove_clicks(double *x, size_t length, bool *lost) {
  for (size_t count = 0; count < MOST_LOST; count++) {
    size_t at = 0;
    double largest = 0;
    for (size_t k = 0; k < length; k++) {
      const double size = peak(x + k, largest);
      at = size > largest ? k : at;
      largest = si_greater(size, largest);
    }
    if (!stands_alone(largest, x + at, length - 1 - at))
      return;
    bridge(x, (ptrdiff_t)at, (ptrdiff_t)length, lost);
  }
}

static void correlate(const double *x, size_t length, double *lagged) {
  for (size_t lag = 0; lag <= LAGS; lag++)
    lagged[lag] = 0;
  for (size_t k = LAGS; k < length; k++)
    for (size_t lag = 0; lag <= LAGS; lag++)
      lagged[lag] += x[k] * x[k - lag];
}

/* The autocorrelation of the whitening filter. The errors' energy is least where it takes x to 0.
 */
static void fit_interpolator(const double *x, size_t length, double *interpolator) {
  double tapered[SI_DECLICK_PAST + 2 * SI_CELL + LAGS] = {0}, lagged[LAGS + 1];
  double filter[2 * LAGS + 1] = {[LAGS] = -1};
  for (size_t k = 0; k < length; k++) {
    const double arch = (double)((k + 1) * (length - k)) / (double)(length * length);
    tapered[LAGS + k] = arch * arch * x[k];
  }
  correlate(tapered, LAGS + length, lagged);
  si_levinson(lagged[0], lagged + 1, LAGS, filter + LAGS + 1);
  correlate(filter, 2 * LAGS + 1, interpolator);
}

static void interpolate(double *x, const double *interpolator, const size_t *at, unsigned count) {
  double complex system[MOST_LOST * (MOST_LOST + 1)], *row = system;
  for (size_t i = 0; i < count; i++, row += count + 1) {
    for (size_t j = 0; j < count; j++) {
      const size_t lag = si_more(at[i], at[j]) - si_fewer(at[i], at[j]);
      row[j] = lag <= LAGS ? interpolator[lag] : 0;
    }
    row[count] = 0;
    for (int lag = -LAGS; lag <= LAGS; lag++)
      row[count] += interpolator[abs(lag)] * (x + at[i])[lag];
  }
  si_solve(system, count, 1);
  for (size_t i = 0; i < count; i++)
    x[at[i]] -= si_finite_or_zero(creal(system[i * (count + 1) + count]));
}

bool si_declick(double *x, size_t ahead, bool finely) {
  const size_t length = SI_CELL + ahead;
  bool lost[2 * SI_CELL] = {false};
  size_t at[MOST_LOST];
  unsigned count = 0;
  remove_clicks(x, length, lost);
  for (size_t k = 0; k < length && count < MOST_LOST; k++)
    if (lost[k] && (k < SI_CELL || k + LAGS < length))
      at[count++] = k;
  if (count == 0 || at[0] >= SI_CELL)
    return false;
  for (unsigned fit = 0; fit < FITS && finely; fit++) {
    double interpolator[LAGS + 1];
    fit_interpolator(x - SI_DECLICK_PAST, SI_DECLICK_PAST + length, interpolator);
    interpolate(x, interpolator, at, count);
  }
  return true;
}
