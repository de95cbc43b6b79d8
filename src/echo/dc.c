/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A large offset leaks through the analysis window into every band. So each signal's offset, which
 * is its output from a low-pass filter L of two poles, is taken off before the bank. L is linear
 * and the same for all, so the echo path h is unchanged:
 *
 *   y = h * x   gives   (1 - L) y = h * (1 - L) x   and   L y = h * L x
 *
 * The bands learn and cancel the first part, and dc-echo.c cancels the second. That also needs the
 * offset's steady value: the mean of the hops since it last jumped, each weighted by the inverse of
 * the variance, so that it is learnt in pauses. */
#include "echo/dc.h"

#include <math.h>
#include <string.h>

/* Of each pole. An offset that jumps is gone in half a second, and L is 60 dB down at 100 Hz. */
#define POLE_SECONDS 0.05F
/* The steady value's memory. */
#define STEADY_SECONDS 10.0F
/* The variance is held this long, so that the lull between two pitch pulses is no pause. */
#define POWER_SECONDS 0.02F
#define LEAST_POWER 1e-10
/* A steady value within three standard errors of 0 is taken to be 0. */
#define CHANCE_VARIANCES 9
/* Below any converter's noise. The filter's tail ends there, so that silence becomes exact. */
#define NEGLIGIBLE 1e-8

typedef struct {
  double mean, variance;
  bool constant;
} hop_moments;

static hop_moments measure(const float *hop, size_t length) {
  double sum = 0;
  double energy = 0;
  for (size_t i = 0; i < length; i++) {
    const double step = hop[i] - hop[0];
    sum += step;
    energy += step * step;
  }
  const double mean = sum / (double)length;
  return (hop_moments){hop[0] + mean, energy / (double)length - mean * mean, energy == 0};
}

static void filter(si_echo_dc *dc, const si_echo_plan *plan, float *hop, size_t length) {
  const double step = 1.0 / POLE_SECONDS / plan->rate;
  double smoothed = dc->smoothed;
  double offset = dc->offset;
  for (size_t i = 0; i < length; i++) {
    smoothed = (1 - step) * smoothed + step * hop[i];
    offset = (1 - step) * offset + step * smoothed;
    hop[i] = (float)(hop[i] - offset);
  }
  dc->smoothed = smoothed;
  dc->offset = offset;
}

/* It has jumped if the offset is further from it than the signal's deviation. */
static void follow_steady(si_echo_dc *dc, const si_echo_plan *plan, hop_moments hop) {
  const double distance = dc->offset - dc->steady;
  dc->power = fmax(hop.variance, si_echo_forgetting(plan, POWER_SECONDS) * dc->power);
  const double weight = 1 / (dc->power + LEAST_POWER);
  dc->weight *= distance * distance > dc->power ? 0 : si_echo_forgetting(plan, STEADY_SECONDS);
  dc->weight += weight;
  dc->steady += weight / dc->weight * (hop.mean - dc->steady);
}

si_echo_offset si_echo_dc_remove(si_echo_dc *dc, const si_echo_plan *plan, float *hop,
                                 size_t length, bool may_be_muted) {
  const hop_moments now = measure(hop, length);
  const bool settled =
      now.constant && fabs(dc->smoothed - now.mean) + fabs(dc->offset - now.mean) < NEGLIGIBLE;
  /* An offset that is there from the start is no click. */
  if (settled || (dc->weight == 0 && now.mean * now.mean >= now.variance))
    dc->smoothed = dc->offset = dc->steady = now.mean;
  filter(dc, plan, hop, length);
  if (now.constant && may_be_muted)
    memset(hop, 0, length * sizeof *hop);
  else if (!now.constant || dc->weight > 0)
    follow_steady(dc, plan, now);
  const bool certain = dc->steady * dc->steady * dc->weight * plan->hop > CHANCE_VARIANCES;
  return (si_echo_offset){(float)dc->offset, (float)(dc->offset - (certain ? dc->steady : 0))};
}
