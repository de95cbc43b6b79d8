/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A large offset is no echo, but it leaks through the analysis window into every band. It is taken
 * to be 0 until the signal's trend lies further from it than infrasound explains. A scalar Kalman
 * filter then starts on it, from the mean m and variance v of the latest hops:
 *
 *   offset += (m - offset) p / (p + v)          p is the variance of the offset
 *
 * That is a running mean which learns most in pauses. A high-pass filter would also take from the
 * echo, and that part could never be cancelled. So infrasound stays in, for rumble.c. The offset is
 * interpolated over the hop, since a step would itself reach every band. */
#include "echo/dc.h"

#include <math.h>
#include <string.h>

/* Of each of the trend's two poles. An offset that jumps is gone within a second. */
#define TREND_SECONDS 0.1F
/* A trend this many deviations out says that the offset has jumped. Infrasound swings too much. */
#define JUMP_DEVIATIONS 1.5
/* A mean this far out, and above the signal itself, need not wait for the trend. */
#define SUDDEN_DEVIATIONS 4.0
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

/* Both poles give running means until their memory is full. At first there is no swing to see, and
 * the samples' `variance` stands in. */
static void follow_trend(si_echo_trend *trend, double mean, double variance, double forgetting) {
  trend->weight = forgetting * trend->weight + 1;
  trend->once += (mean - trend->once) / trend->weight;
  trend->twice += (trend->once - trend->twice) / trend->weight;
  const double square = trend->weight > 1 ? (mean - trend->once) * (mean - trend->once) : variance;
  trend->swing += (square - trend->swing) / trend->weight;
}

static void track(si_echo_dc *dc, double forgetting) {
  const double mean = average(dc, dc->means);
  const double variance = fmax(average(dc, dc->powers) - mean * mean, LEAST_VARIANCE);
  const double leap = (mean - dc->offset) * (mean - dc->offset);
  const bool sudden =
      leap > variance && leap > SUDDEN_DEVIATIONS * SUDDEN_DEVIATIONS * dc->trend.swing;
  if (sudden)
    dc->trend.once = dc->trend.twice = mean;
  follow_trend(&dc->trend, mean, variance, forgetting);
  const double distance = dc->trend.twice - dc->offset;
  const bool afresh = sudden || fabs(distance) > JUMP_DEVIATIONS * sqrt(dc->trend.swing);
  const double step = afresh ? 1 : dc->offset_variance / (dc->offset_variance + variance);
  dc->offset += step * (mean - dc->offset);
  dc->offset_variance = step * variance;
}

void si_echo_dc_remove(si_echo_dc *dc, const si_echo_plan *plan, float *hop, size_t length) {
  /* A mute or a gap must stay exactly silent, and says nothing of the offset that will return. */
  if (is_constant(hop, length)) {
    memset(hop, 0, length * sizeof *hop);
    return;
  }
  const double last = dc->offset;
  hold(dc, hop, length);
  track(dc, si_echo_forgetting(plan, TREND_SECONDS));
  const float first = (float)(dc->held > 1 ? last : dc->offset);
  const float slope = ((float)dc->offset - first) / (float)length;
  for (int i = 0; i < (int)length; i++)
    hop[i] -= first + slope * (float)i;
}

void si_echo_dc_archive(si_echo_dc *dc, si_archive *archive) {
  si_archive_reals(archive, dc->means, SI_ECHO_DC_HOPS);
  si_archive_reals(archive, dc->powers, SI_ECHO_DC_HOPS);
  si_archive_count(archive, &dc->newest, SI_ECHO_DC_HOPS - 1);
  si_archive_count(archive, &dc->held, SI_ECHO_DC_HOPS);
  SI_ARCHIVE_STRUCT(archive, &dc->trend);
  si_archive_real(archive, &dc->offset);
  si_archive_real(archive, &dc->offset_variance);
}
