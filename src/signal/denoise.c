/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "signal/denoise.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
  SEGMENTS = 48,    /* hops in the taps */
  LEAST_REACH = 16, /* bins on each side: a band then has some 30 degrees of freedom */
  REACH_PART = 8,   /* and an eighth of its frequency, which makes a third of an octave */
  LEAK = 16,        /* bins in which the window's side lobes fall by 80 dB */
};

/* Of a band's mean power over the noise, or over itself at another lag. */
#define BEYOND_CHANCE 3.0
/* With a smaller share of loud bins, a band only rings at the edge of what was played. */
#define WIDE 0.25
#define HANN_POWER 0.375

void si_denoiser_place(si_denoiser *d, size_t taps, si_arena *arena) {
  d->taps = taps;
  d->hop = taps / SEGMENTS + 1;
  si_transform_place(&d->transform, SI_HOPS * d->hop, arena);
  const size_t bins = d->transform.bins;
  d->spectrum = si_arena_take(arena, bins, sizeof *d->spectrum);
  d->variance = si_arena_take(arena, bins, sizeof(double));
  d->heard = si_arena_take(arena, bins, sizeof *d->heard);
  d->bins = si_arena_take(arena, bins, sizeof *d->bins);
}

typedef struct {
  double ratio; /* the mean of |H|^2 / N; 0 near a disturbance */
  double power; /* P */
  double loud;  /* the share of its bins in which that is beyond chance */
} band;

static bool is_near_disturbance(const si_denoiser *d, size_t first, size_t end) {
  for (size_t k = first > LEAK ? first - LEAK : 0; k < end + LEAK && k < d->transform.bins; k++)
    if (d->bins[k].disturbed)
      return true;
  return false;
}

static band band_about(const si_denoiser *d, size_t bin) {
  const size_t reach = bin / REACH_PART > LEAST_REACH ? bin / REACH_PART : LEAST_REACH;
  const size_t first = bin > reach ? bin - reach : 0;
  const size_t end = bin + reach < d->transform.bins ? bin + reach + 1 : d->transform.bins;
  double ratios = 0, precision = DBL_MIN, loud = 0;
  for (const si_denoiser_bin *b = d->bins + first; b < d->bins + end; b++) {
    ratios += b->ratio;
    precision += b->precision;
    loud += b->ratio > BEYOND_CHANCE;
  }
  const double count = (double)(end - first), excess = ratios - count - sqrt(2 * count);
  return (band){is_near_disturbance(d, first, end) ? 0 : ratios / count,
                fmax(excess, 0) / precision, loud / count};
}

/* Takes away what is on the time side, under the window again. */
static void subtract_segment(const si_denoiser *d, int64_t first, double gain, double *out) {
  const size_t length = SI_HOPS * d->hop;
  const double scale = 1 / (gain * SI_HOPS * HANN_POWER * (double)d->transform.size);
  for (size_t k = 0, lag = (size_t)first; k < length; k++, lag++) {
    const double root = sin(M_PI * ((double)k + 0.5) / (double)length);
    if (lag < d->taps)
      out[lag] -= scale * root * root * d->transform.time[k];
  }
}

static void measure_segment(si_denoiser *d, double gain, size_t centre, const si_losses *losses) {
  const double share = gain * gain * HANN_POWER * (double)(SI_HOPS * d->hop) / (double)d->taps;
  for (size_t k = 0; k < d->transform.bins; k++) {
    si_denoiser_bin *b = &d->bins[k];
    const double loss = losses->at(losses->context, centre, k);
    b->precision = 1 / (share * b->variance * loss + FLT_EPSILON * FLT_EPSILON);
    b->ratio = si_power(d->spectrum[k]) * b->precision;
    b->disturbed = loss > BEYOND_CHANCE || centre >= d->heard[k];
  }
}

/* A short segment has fewer degrees of freedom than a band should, and so scatters more. The cube
 * root of a mean power is nearly normal (Wilson and Hilferty, 1931). */
static double beyond_chance(const si_denoiser *d) {
  const double lack = fmax(2.0 * LEAST_REACH / (double)(SI_HOPS * d->hop), 1);
  return pow(1 + (cbrt(BEYOND_CHANCE) - 1) * sqrt(lack), 3);
}

/* Leaves the noise in the spectrum. */
static void judge_segment(si_denoiser *d, size_t centre, size_t end, sysident_length *length) {
  const bool whole = end <= d->taps, last_whole = whole && end + d->hop > d->taps;
  const double limit = beyond_chance(d);
  for (size_t k = 0; k < d->transform.bins; k++) {
    const band b = band_about(d, k);
    d->spectrum[k] /= (float)(1 + b.power * d->bins[k].precision);
    if (whole && b.ratio > limit) {
      length->taps = last_whole ? d->taps : centre + d->hop;
      length->cut_off |= last_whole && b.loud > WIDE;
    }
  }
}

/* The side lobes of Hann's window carry the errors at a hum into the bins about it. */
static void add_leakage(si_denoiser *d) {
  const size_t bins = d->transform.bins;
  for (size_t k = 0; k < bins; k++)
    d->bins[k].variance = d->variance[k];
  for (size_t apart = 2; apart <= 2 * (size_t)LEAK; apart++) {
    const double x = (double)apart - 0.5, lobe = 1 / (M_PI * x * (x * x - 1));
    for (size_t k = apart; k < bins; k++) {
      d->bins[k].variance += lobe * lobe * d->variance[k - apart];
      d->bins[k - apart].variance += lobe * lobe * d->variance[k];
    }
  }
}

sysident_length si_denoise(si_denoiser *d, const double *response, const si_losses *losses,
                           double *out) {
  const sysident_excerpt taps = {response, d->taps, 1};
  const size_t length = SI_HOPS * d->hop;
  const double gain = si_excerpt_gain(taps);
  sysident_length found = {0};
  add_leakage(d);
  memcpy(out, response, d->taps * sizeof *out);
  for (size_t end = d->hop; end < d->taps + length; end += d->hop) {
    const int64_t first = (int64_t)end - (int64_t)length;
    const size_t centre = end > length / 2 ? end - length / 2 : 0;
    si_transform_segment(&d->transform, taps, 0, gain, first, length, d->spectrum);
    measure_segment(d, gain, centre, losses);
    judge_segment(d, centre, end, &found);
    si_transform_inverse(&d->transform, d->spectrum);
    subtract_segment(d, first, gain, out);
  }
  return found;
}
