/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "long/refusals.h"

#include "long/equations.h"
#include "long/solver.h"

#include <string.h>

#define REFUSED 0.75       /* a cell with less weight */
#define LEAST_WEIGHT 1e-12 /* which missing frames get */
#define EXPECTED_NOISE 2.0 /* the power that weights are measured against, over the noise's */
#define WHOLE_SHARE 0.9    /* of a band: the rest may be what the spectra leak */
#define OWN_SHARE 0.7      /* of a bin at the edge of such a band */
/* The frames on either side of a gap make up for this many of its degrees of freedom. */
#define BRIDGED_FREEDOM 3.0
/* A good frame within a gap makes up for this many refused ones. */
#define HEALING 2.0

/* The mean weight of a target's cell. Digital silence has none, but lacks nothing. */
static double weight_at(const si_workspace *work, unsigned o, uint64_t frame) {
  const size_t at = o * work->plan.stored + (size_t)(frame & (work->plan.stored - 1));
  const double weight = work->fit->cell_weight[at / SI_CELL] / SI_CELL;
  const bool is_whole = frame >= work->fit->at.first && frame + SI_CELL <= work->fit->at.end;
  return is_whole && (weight > 0 || isnan(work->measured[at])) ? fmax(weight, LEAST_WEIGHT) : 1;
}

static bool has_refusals(const si_workspace *work, unsigned o, uint64_t start) {
  for (uint64_t frame = start; frame < start + work->plan.bins; frame += SI_CELL)
    if (weight_at(work, o, frame) < REFUSED)
      return true;
  return false;
}

static uint64_t oldest_chunk(const si_workspace *work) {
  const si_fit_progress *at = &work->fit->at;
  const size_t bins = work->plan.bins;
  return (at->end - si_fewer(at->end - at->first, work->plan.stored - 2 * bins)) / bins * bins;
}

static double fading_of(const si_workspace *work, uint64_t start) {
  return exp(work->fit->at.faded - work->fit->chunks[si_chunk_slot(&work->plan, start)].faded);
}

/* What an input's power is multiplied by, given the weight of its cell and its fading. */
typedef double emphasis(double weight, double fading);

static double in_full(double weight, double fading) {
  (void)weight;
  return fading;
}

static double by_loss(double weight, double fading) {
  return fading * fmax(1 - weight, 0);
}

/* The extra noise that the weight stands for. */
static double by_noise(double weight, double fading) {
  return by_loss(weight, fading) * EXPECTED_NOISE * fading / weight;
}

/* Adds to `powers` the spectrum of what the middle tap saw in a chunk, over the bins. */
static void add_seen(si_workspace *work, unsigned o, unsigned input, uint64_t start,
                     emphasis *gain_of, double *powers) {
  const size_t bins = work->plan.bins;
  const double fading = fading_of(work, start);
  double *x = work->window;
  for (unsigned part = 0; part < work->plan.parts; part++) {
    si_add_inputs(work, x, input ^ part, start + bins - work->plan.taps / 2, bins);
    si_add_zeros(&work->agenda, bins, x + bins);
    si_agenda_finish(&work->agenda);
    for (size_t k = 0; k < bins; k += SI_CELL) {
      const double gain = sqrt(gain_of(weight_at(work, o, start + k), fading));
      for (size_t t = k; t < k + SI_CELL; t++)
        x[t] *= gain;
    }
    si_add_forward(&work->agenda, bins, x);
    si_agenda_finish(&work->agenda);
    for (size_t bin = 0; bin < bins; bin++)
      powers[bin] += (x[bin] * x[bin] + x[bins + bin] * x[bins + bin]) / (double)bins;
  }
}

/* As S is smoothed. It also multiplies by the bins. */
static void smooth(si_workspace *work, double *powers) {
  si_add_inverse(&work->agenda, work->plan.bins, powers);
  si_add_lag_spectrum(work, powers, work->plan.taps, true);
  si_agenda_finish(&work->agenda);
}

/* Sums those over the stored chunks. False if no frame was refused. */
static bool sum_refused(si_workspace *work, unsigned o, unsigned input, emphasis *gain_of,
                        double *powers) {
  const size_t bins = work->plan.bins;
  bool any = false;
  memset(powers, 0, 2 * bins * sizeof *powers);
  for (uint64_t start = oldest_chunk(work); start < work->fit->at.end; start += bins) {
    if (!has_refusals(work, o, start))
      continue;
    any = true;
    add_seen(work, o, input, start, gain_of, powers);
  }
  if (any)
    smooth(work, powers);
  return any;
}

/* A bin whose share q was refused has q / (1 - q) times more variance. If that is all of it, it has
 * the refused noise, or at worst the prior's. The result is in units of the noise. */
static double lost_in_bands(const si_workspace *work, unsigned input, double ridge,
                            const double *lost, const double *noise) {
  const double *inverse = si_diagonal_of(work, work->inverse, input);
  const double *power = si_diagonal_of(work, work->smooth, input);
  double sum = 0;
  for (size_t bin = 0; bin < work->plan.bins; bin++) {
    const double share = fabs(lost[bin]) / (fabs(power[bin]) + ridge) / WHOLE_SHARE;
    const double unknown = fmin(fabs(noise[bin]) * inverse[bin] * inverse[bin], 1 / ridge);
    sum += share < 1 ? fmin(inverse[bin] * share / (1 - share), unknown) : unknown;
  }
  return sum / (double)work->plan.bins;
}

/* The bands that one chunk alone has played. */
typedef struct {
  double leverage; /* the degrees of freedom that each frame decides in them */
  double inverse;  /* their mean of 1 / (S + ridge) */
} own_bands;

static own_bands own_bands_of(si_workspace *work, unsigned o, unsigned input, uint64_t start) {
  const double *inverse = si_diagonal_of(work, work->inverse, input);
  const double *power = si_diagonal_of(work, work->smooth, input);
  const double bins = (double)work->plan.bins, ridge = work->fit->targets[o].sums.ridge[input];
  double *seen = work->spectra, count = 0, whole = 0, sum = 0;
  memset(seen, 0, 2 * work->plan.bins * sizeof *seen);
  add_seen(work, o, input, start, in_full, seen);
  smooth(work, seen);
  for (size_t bin = 0; bin < work->plan.bins; bin++) {
    const double share = seen[bin] / (fabs(power[bin]) + ridge);
    count += share > OWN_SHARE;
    whole += share > WHOLE_SHARE;
    sum += share > OWN_SHARE ? inverse[bin] : 0;
  }
  /* A loud note also has most of its bands, but the rest of the piece stands in for it. */
  if (2 * whole <= count)
    return (own_bands){0};
  return (own_bands){count * (double)work->plan.taps / (bins * bins), sum / count};
}

/* What was taken off a frame's target, squared and over the noise; infinite if it is missing. */
static double refused_power(const si_workspace *work, unsigned o, uint64_t frame) {
  const size_t at = o * work->plan.stored + (size_t)(frame & (work->plan.stored - 1));
  const double taken = work->measured[at] - work->fit->working[at];
  return isnan(taken) ? INFINITY : taken * taken / work->fit->targets[o].sums.variance;
}

/* A sweep shows each tap each frequency once. So a gap hides some degrees of freedom entirely, even
 * if it is too short to take much of any band. */
static double lost_in_gaps(si_workspace *work, unsigned o, unsigned input) {
  const si_fit_progress *at = &work->fit->at;
  const double ridge = work->fit->targets[o].sums.ridge[input];
  double hidden = 0, sum = 0;
  for (uint64_t start = oldest_chunk(work); start < at->end; start += work->plan.bins) {
    if (!has_refusals(work, o, start)) {
      hidden = 0;
      continue;
    }
    const own_bands own = own_bands_of(work, o, input, start);
    for (uint64_t frame = start > at->first ? start : at->first;
         frame < start + work->plan.bins && frame < at->end; frame++) {
      const double power = refused_power(work, o, frame);
      hidden = fmax(hidden + (power > 1 ? own.leverage : -HEALING * own.leverage), 0);
      if (hidden > BRIDGED_FREEDOM)
        sum += own.leverage * fmin(power * own.inverse, 1 / ridge);
    }
  }
  return sum / (double)work->plan.taps;
}

void si_count_refusals(si_workspace *work, unsigned o, unsigned input) {
  si_target_sums *sums = &work->fit->targets[o].sums;
  double *lost = work->spectra, *noise = work->images;
  if (!sum_refused(work, o, input, by_loss, lost))
    return;
  sum_refused(work, o, input, by_noise, noise);
  si_add_smoothing(work, SI_WINDOW_PARZEN);
  si_add_inversion(work, sums->ridge);
  si_agenda_finish(&work->agenda);
  const double in_bands = lost_in_bands(work, input, sums->ridge[input], lost, noise);
  sums->tap_variance[input] += sums->variance * fmax(in_bands, lost_in_gaps(work, o, input));
}
