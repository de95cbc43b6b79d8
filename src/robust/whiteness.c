/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "robust/whiteness.h"

#include <string.h>

/* White errors exceed this once in 100 tests: chi-squared with SI_NOISE_LAGS degrees of freedom. */
#define CRITICAL_VALUE 20.09
#define LARGEST_CORRELATION 0.99
/* The predictor is found again when this share of the window is new. */
#define RENEWED_SHARE 0.25

void si_whiteness_archive(si_whiteness *whiteness, si_archive *archive) {
  si_whiteness_advance(whiteness);
  si_archive_real(archive, &whiteness->energy);
  si_archive_reals(archive, whiteness->lagged, SI_NOISE_LAGS);
  si_archive_real(archive, &whiteness->frames);
  si_archive_real(archive, &whiteness->squared_frames);
  si_archive_reals(archive, whiteness->predictor, SI_NOISE_LAGS);
  si_archive_real(archive, &whiteness->explained);
  si_archive_real(archive, &whiteness->stale);
  si_archive_reals(archive, whiteness->errors, SI_NOISE_LAGS);
}

void si_whiteness_advance(si_whiteness *whiteness) {
  double latest[SI_NOISE_LAGS];
  memcpy(latest, whiteness->errors + whiteness->count, sizeof latest);
  memcpy(whiteness->errors, latest, sizeof latest);
  whiteness->count = 0;
}

double si_levinson(double energy, const double *lagged, unsigned lags, double *predictor) {
  double left = energy;
  memset(predictor, 0, SI_NOISE_LAGS * sizeof *predictor);
  for (int order = 0; order < (int)lags; order++) {
    double reflection = lagged[order], before[SI_NOISE_LAGS];
    memcpy(before, predictor, sizeof before);
    for (int i = 0; i < order; i++)
      reflection -= before[i] * lagged[order - 1 - i];
    reflection /= left;
    if (!(fabs(reflection) < 1))
      break;
    for (int i = 0; i < order; i++)
      predictor[i] -= reflection * before[order - 1 - i];
    predictor[order] = reflection;
    left *= 1 - reflection * reflection;
  }
  return left;
}

/* A little white noise is added, so that whitening stays bounded. */
static void find_predictor(si_whiteness *whiteness) {
  const double energy = whiteness->energy / LARGEST_CORRELATION + 1;
  const double left = si_levinson(energy, whiteness->lagged, SI_NOISE_LAGS, whiteness->predictor);
  whiteness->explained = si_lesser(1 - left / energy, LARGEST_CORRELATION);
  whiteness->stale = 0;
}

void si_whiteness_update(si_whiteness *whiteness, const si_kernels *kernels, unsigned count,
                         double measured, double window) {
  const double kept = 1 - measured / window;
  whiteness->count = count;
  if (measured == 0)
    return;
  for (int lag = 0; lag < SI_NOISE_LAGS; lag++)
    whiteness->lagged[lag] *= kept;
  whiteness->energy =
      kept * whiteness->energy +
      kernels->autocorrelate(si_whiteness_room(whiteness), count, whiteness->lagged);
  whiteness->frames = kept * whiteness->frames + measured;
  whiteness->squared_frames = kept * kept * whiteness->squared_frames + measured;
  whiteness->stale += measured;
  if (whiteness->stale >= RENEWED_SHARE * whiteness->frames)
    find_predictor(whiteness);
}

double si_whiteness_correlation(const si_whiteness *whiteness) {
  const double correlation = whiteness->lagged[0] / (whiteness->energy + 1);
  return si_lesser(si_greater(correlation, -LARGEST_CORRELATION), LARGEST_CORRELATION);
}

bool si_whiteness_passes(const si_whiteness *whiteness) {
  double sum = 0;
  for (int lag = 0; lag < SI_NOISE_LAGS; lag++)
    sum += whiteness->lagged[lag] * whiteness->lagged[lag];
  return !(sum * whiteness->frames * whiteness->frames >
           CRITICAL_VALUE * whiteness->energy * whiteness->energy * whiteness->squared_frames);
}
