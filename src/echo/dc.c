/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An offset is no echo, but it would pass for a loud talker or a loud reference in every band's
 * weight. A scalar Kalman filter follows it, from the mean m and variance v of the latest hops:
 *
 *   offset += (m - offset) p / (p + v)          p is the variance of the offset
 *
 * On a steady signal that is a running mean which turns into a slow one. Unlike a high-pass filter,
 * it learns most in pauses, and a burst leaves no tail. */
#include "echo/dc.h"

#include <math.h>
#include <stdbool.h>

/* The step on a steady signal. A larger one follows the lowest notes of an echo, which are then
 * not cancelled. Pauses make the tracker much quicker than this. */
#define SLOW_STEP 1e-4
/* A mean this many deviations out says that the offset has jumped. Rumble reaches one or two. */
#define JUMP_DEVIATIONS 3.0
/* Below any converter's noise. It keeps the step defined when rounding leaves no variance. */
#define LEAST_VARIANCE 1e-20

static bool is_constant(const float *hop, size_t length) {
  for (size_t i = 1; i < length; i++)
    if (hop[i] != hop[0])
      return false;
  return true;
}

static void hold(si_echo_dc *dc, const float *hop, size_t length) {
  double sum = 0;
  double energy = 0;
  for (size_t i = 0; i < length; i++) {
    const double sample = hop[i];
    sum += sample;
    energy += sample * sample;
  }
  dc->newest = (dc->newest + 1) % SI_ECHO_DC_HOPS;
  dc->means[dc->newest] = sum / (double)length;
  dc->powers[dc->newest] = energy / (double)length;
  dc->held += dc->held < SI_ECHO_DC_HOPS;
}

static double average(const si_echo_dc *dc, const double *values) {
  double sum = 0;
  for (size_t i = 0; i < SI_ECHO_DC_HOPS; i++)
    sum += values[i];
  return sum / (double)dc->held;
}

static void track(si_echo_dc *dc, bool starting) {
  const double mean = average(dc, dc->means);
  const double variance = fmax(average(dc, dc->powers) - mean * mean, LEAST_VARIANCE);
  const double innovation = mean - dc->offset;
  const bool afresh = starting || fabs(innovation) > JUMP_DEVIATIONS * sqrt(variance);
  const double offset_variance = dc->offset_variance + SLOW_STEP * SLOW_STEP * variance;
  const double step = afresh ? 1 : offset_variance / (offset_variance + variance);
  dc->offset += step * innovation;
  dc->offset_variance = step * variance;
}

void si_echo_dc_remove(si_echo_dc *dc, float *hop, size_t length) {
  /* A mute or a gap must stay exactly silent, and says nothing of the offset that will return. */
  float offset = hop[0];
  if (!is_constant(hop, length)) {
    const bool starting = dc->held < SI_ECHO_DC_HOPS;
    hold(dc, hop, length);
    track(dc, starting);
    offset = (float)dc->offset;
  }
  for (size_t i = 0; i < length; i++)
    hop[i] -= offset;
}

void si_echo_dc_archive(si_echo_dc *dc, si_archive *archive) {
  si_archive_reals(archive, dc->means, SI_ECHO_DC_HOPS);
  si_archive_reals(archive, dc->powers, SI_ECHO_DC_HOPS);
  si_archive_count(archive, &dc->newest, SI_ECHO_DC_HOPS - 1);
  si_archive_count(archive, &dc->held, SI_ECHO_DC_HOPS);
  si_archive_real(archive, &dc->offset);
  si_archive_real(archive, &dc->offset_variance);
}
