/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "long/uncertainty.h"

#include "long/equations.h"
#include "long/refusals.h"
#include "long/solver.h"

#include <float.h>

/* R's rows are fewer than Toeplitz(c) counts. At least this share of them is taken to be there. */
#define LEAST_SPARE_SHARE 0.1

#define SCATTER_MARGIN 1.25 /* for the errors of the two spectra that it comes from */
#define CHANCE 2.0          /* standard errors */
#define LEAST_POWER 1e-3    /* of a band's scatter */
#define LEAST_VARIANCE 1e-3 /* of the prior; more precise bins would leak into far bands */

enum {
  /* A band's power is a mean over at least this many independent bins, */
  BINS_IN_A_BAND = 16,
  /* and there are no more bands than this. */
  MOST_BANDS = 256,
};

static si_fit_target *target_of(const si_task *task) {
  const si_workspace *work = task->context;
  return &work->fit->targets[task->index / work->plan.inputs];
}

typedef struct {
  double gain;          /* g */
  double noise;         /* its spectrum */
  double scatter, bias; /* the two parts of the variance, over n */
} bin_errors;

/* `line` has the spectrum of the noise's whitening filter. */
static bin_errors errors_in(const si_task *task, size_t bin) {
  const si_workspace *work = task->context;
  const si_fit_target *target = target_of(task);
  const si_input_sums *inputs = &work->fit->at.sums;
  const size_t input = task->index % work->plan.inputs;
  const double inverse = si_diagonal_of(work, work->inverse, input)[bin];
  const double re = work->line[bin], im = work->line[work->plan.bins + bin];
  const double gain = si_greater(1 - target->sums.ridge[input] * inverse, 0);
  const double noise = target->sums.variance * (1 - target->whiteness.explained) /
                       (re * re + im * im) * inputs->squared_span / target->sums.weight;
  return (bin_errors){gain, noise, gain * inverse * noise,
                      (1 - gain) * inverse * si_innovation(&target->sums)};
}

static void sum_variances(const si_task *task, size_t first, size_t end) {
  const si_workspace *work = task->context;
  si_target_sums *sums = &target_of(task)->sums;
  const double spare = fmax(1 - sums->freedom / work->fit->at.sums.span, LEAST_SPARE_SHARE);
  double sum = 0;
  for (size_t bin = first; bin < end; bin++) {
    const bin_errors errors = errors_in(task, bin);
    sum += errors.scatter + errors.bias;
  }
  sums->tap_variance[task->index % work->plan.inputs] += sum / (spare * (double)work->plan.bins);
}

static bool is_fitted(const si_target_sums *sums) {
  return sums->variance > 0 && sums->ridge[0] > 0 && sums->weight > 0;
}

/* Adds the tasks that errors_in() needs. */
static void add_noise_and_inverse(si_workspace *work, const si_fit_target *target) {
  work->spare[0] = 1;
  for (size_t lag = 0; lag < SI_NOISE_LAGS; lag++)
    work->spare[lag + 1] = -target->whiteness.predictor[lag];
  si_add_spectrum(&work->agenda, work->plan.bins, work->line, work->spare, SI_NOISE_LAGS + 1);
  si_add_inversion(work, target->sums.ridge);
}

static void find_variances(void *context, unsigned o) {
  si_workspace *work = context;
  si_fit_target *target = &work->fit->targets[o];
  if (!is_fitted(&target->sums))
    return;
  add_noise_and_inverse(work, target);
  for (unsigned i = 0; i < work->plan.inputs; i++) {
    target->sums.tap_variance[i] = 0;
    si_add_own_task(work, sum_variances, work->plan.bins, o * work->plan.inputs + i);
  }
}

void si_add_variances(si_workspace *work) {
  si_add_smoothing(work, SI_WINDOW_PARZEN);
  for (unsigned o = 0; o < work->plan.targets; o++)
    si_then(work, find_variances, o);
}

static size_t bands_of(const si_workspace *work) {
  return si_more(si_fewer(work->plan.taps / BINS_IN_A_BAND, MOST_BANDS), 1);
}

/* Turns the taps' spectrum into their power over n, and writes the scatter and g^2. All three are
 * weighed by precision, or the bins at the edge of what was played would go with those beyond it.
 */
static void gather_powers(const si_task *task, size_t first, size_t end) {
  const si_workspace *work = task->context;
  const si_target_sums *sums = &target_of(task)->sums;
  const double prior = si_innovation(sums) / sums->ridge[task->index % work->plan.inputs];
  double *re = work->spectra, *im = re + work->plan.bins;
  for (size_t bin = first; bin < end; bin++) {
    const bin_errors errors = errors_in(task, bin);
    const double weight = 1 / (LEAST_VARIANCE + (errors.scatter + errors.bias) / prior);
    re[bin] = weight * (re[bin] * re[bin] + im[bin] * im[bin]) / (double)work->plan.taps;
    work->images[bin] = weight * errors.scatter;
    work->spare[bin] = weight * errors.gain * errors.gain;
  }
}

/* The means come out multiplied by the bins. */
static void add_band_means(si_workspace *work, double *powers) {
  const size_t bins = work->plan.bins;
  si_add_zeros(&work->agenda, bins, powers + bins);
  si_add_inverse(&work->agenda, bins, powers);
  si_add_lag_spectrum(work, powers, bands_of(work), true);
}

/* A band's power is known no better than its scatter over the root of the bins in it. One that is
 * not beyond chance is left nearly empty. */
static void find_extra_ridge(const si_task *task, size_t first, size_t end) {
  const si_workspace *work = task->context;
  const size_t input = task->index % work->plan.inputs;
  const double doubt = sqrt((double)bands_of(work) / (double)work->plan.taps);
  for (size_t bin = first; bin < end; bin++) {
    const double scatter = fabs(work->images[bin]);
    const double power = si_greater(
        work->spectra[bin] - (SCATTER_MARGIN + CHANCE * doubt) * scatter, LEAST_POWER * scatter);
    const double ridge = errors_in(task, bin).noise * work->spare[bin] / (power + DBL_MIN);
    work->window[input * 2 * work->plan.bins + bin] =
        si_finite_or_zero(si_greater(ridge - target_of(task)->sums.ridge[input], 0));
  }
}

/* Leaves each input's extra ridge in the window. */
static void add_extra_ridges(si_workspace *work, unsigned o) {
  const size_t n = work->plan.taps, bins = work->plan.bins;
  si_add_smoothing(work, SI_WINDOW_PARZEN);
  add_noise_and_inverse(work, &work->fit->targets[o]);
  for (unsigned response = o * work->plan.inputs; response < (o + 1) * work->plan.inputs;
       response++) {
    si_add_spectrum(&work->agenda, bins, work->spectra, work->fit->taps + response * n, n);
    si_add_own_task(work, gather_powers, bins, response);
    add_band_means(work, work->spectra);
    add_band_means(work, work->images);
    add_band_means(work, work->spare);
    si_add_own_task(work, find_extra_ridge, bins, response);
  }
}

static void add_to_diagonal(si_workspace *work, double *matrix) {
  const size_t bins = work->plan.bins;
  for (size_t i = 0; i < work->plan.inputs; i++)
    si_add_combination(&work->agenda, bins, 1, si_diagonal_of(work, matrix, i), 1,
                       work->window + i * 2 * bins);
}

/* The extra ridge acts as frames whose target is zero. */
static void add_pull_to_zero(si_workspace *work, unsigned o) {
  si_agenda *agenda = &work->agenda;
  const size_t n = work->plan.taps, bins = work->plan.bins, at = o * si_long_terms(&work->plan);
  si_add_spectra(work, work->fit->taps + at);
  for (size_t i = 0; i < work->plan.inputs; i++) {
    si_add_task(agenda, si_product_task(agenda->kernels->weigh, bins, 0, work->line, 1,
                                        work->spectra + i * 2 * bins, work->window + i * 2 * bins));
    si_add_inverse(agenda, bins, work->line);
    si_add_combination(agenda, n, 1, work->fit->gradient + at + i * n, -1, work->line);
  }
}

void si_apply_band_prior(si_workspace *work, unsigned o) {
  si_target_sums *sums = &work->fit->targets[o].sums;
  for (unsigned i = 0; i < work->plan.inputs && is_fitted(sums); i++)
    si_count_refusals(work, o, i);
  if (o % work->plan.parts || !is_fitted(sums))
    return;
  si_target_sums *last = &work->fit->targets[o + work->plan.parts - 1].sums;
  const si_target_sums of_data[] = {*sums, *last};
  add_extra_ridges(work, o);
  si_agenda_finish(&work->agenda);
  si_equations_extend(work, 0);
  add_to_diagonal(work, work->symbol);
  add_to_diagonal(work, work->smooth);
  add_pull_to_zero(work, o);
  si_then(work, si_improve_taps, o);
  si_agenda_finish(&work->agenda);
  *sums = of_data[0];
  *last = of_data[1];
}
