/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The decay of a response by Schroeder's backward integration, and its reverberation time after
 * ISO 3382. The noise, which is taken from the last tenth of the taps, is subtracted first (Chu).
 */
#include "sysident-ident.h"

#include <math.h>

#define NOISE_SHARE 0.1
#define START_DB (-5.0)
/* The line is fitted down to here (T30), or else to the second (T20). The noise's tenth must lie a
 * margin below that. */
#define LONG_END_DB (-35.0)
#define SHORT_END_DB (-25.0)
#define MARGIN_DB 10.0
/* Fewer taps than this are a filter's ringing or a single echo, and no reverberation. */
#define FEWEST_TAPS 256

/* The time in which the least-squares line through that stretch of the curve falls by 60 dB. */
static double fit_line(const double *curve, size_t taps, double end_db) {
  size_t first = 0, end = 0;
  while (first < taps && curve[first] > START_DB)
    first++;
  for (end = first; end < taps && curve[end] > end_db;)
    end++;
  double rise = 0, run = 0;
  for (size_t k = first; k < end; k++) {
    const double x = (double)k - (double)(first + end - 1) / 2;
    rise += x * curve[k];
    run += x * x;
  }
  return end - first >= FEWEST_TAPS && rise < 0 ? -60 * run / rise : 0;
}

double sysident_decay(const double *response, size_t taps, double *curve) {
  const size_t last = (size_t)ceil(NOISE_SHARE * (double)taps);
  double noise = 0, energy = 0;
  for (size_t k = taps - last; k < taps; k++)
    noise += response[k] * response[k];
  for (size_t k = taps; k-- > 0;)
    curve[k] = energy += response[k] * response[k] - noise / (double)last;
  bool ended = false;
  for (size_t k = 0; k < taps; k++) {
    ended |= !(curve[k] > 0);
    curve[k] = ended ? NAN : 10 * log10(curve[k] / energy);
  }
  const double reach_db = 10 * log10(noise / energy) + MARGIN_DB;
  if (!(reach_db < SHORT_END_DB))
    return 0;
  return fit_line(curve, taps, reach_db < LONG_END_DB ? LONG_END_DB : SHORT_END_DB);
}
