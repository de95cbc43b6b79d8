/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "long/equations.h"

/* Once V has faded to this share, it is below R's rounding. Leaving it out saves a quarter of each
 * step. Any sooner, its rows would hold the weak bands where they were. */
#define FADED_EDGE 1e-16

/* Lags 0 ... n - 1 of one entry of Toeplitz(c), and the negative ones as z^2N = -1 places them.
 * a and b are c for the two orders of the inputs, and `scale` is the slope of the lag window. */
static void lay_out_lags(const si_task *task, size_t first, size_t end) {
  const double *a = task->a, *b = task->b, slope = task->scale;
  double *out = task->out, *mirror = task->out + 2 * task->bins;
  for (int lag = (int)first; lag < (int)end; lag++)
    out[lag] = a[lag] * (1 - slope * lag);
  for (int lag = first ? (int)first : 1; lag < (int)end; lag++)
    mirror[-lag] = b[lag] * (slope * lag - 1);
}

static void apply_parzen(const si_task *task, size_t first, size_t end) {
  for (size_t lag = first ? first : 1; lag < end; lag++) {
    const double x = (double)lag / (double)task->length;
    const double window = x < 0.5 ? 1 - 6 * x * x * (1 - x) : 2 * (1 - x) * (1 - x) * (1 - x);
    task->out[lag] *= window;
    task->out[2 * task->bins - lag] *= window;
  }
}

void si_add_lag_spectrum(si_workspace *work, double *lags, size_t length, bool parzen) {
  const size_t bins = work->plan.bins;
  if (parzen)
    si_add_task(&work->agenda, (si_task){apply_parzen, length, lags, .bins = bins});
  si_add_zeros(&work->agenda, 2 * (bins - length) + 1, lags + length);
  si_add_forward(&work->agenda, bins, lags);
}

static void add_symbol(si_workspace *work, double *out, size_t i, size_t j, si_lag_window window) {
  const size_t n = work->plan.taps, p = work->plan.inputs;
  const double *c = work->fit->correlation,
               slope = window == SI_WINDOW_TRIANGLE ? 1 / (double)n : 0;
  si_add_task(&work->agenda, (si_task){lay_out_lags, n, out, c + (j * p + i) * n,
                                       c + (i * p + j) * n, .scale = slope, work->plan.bins});
  si_add_lag_spectrum(work, out, n, window == SI_WINDOW_PARZEN);
}

static void add_symbols(si_workspace *work, double *matrix, si_lag_window window) {
  for (size_t j = 0; j < work->plan.inputs; j++)
    for (size_t i = 0; i <= j; i++)
      add_symbol(work, matrix + si_entry_at(work->plan.bins, i, j), i, j, window);
}

void si_add_smoothing(si_workspace *work, si_lag_window window) {
  add_symbols(work, work->smooth, window);
}

/* c = keep c + the correlations of `newer` with `all`, which are spectra. */
static void add_correlations(si_workspace *work, double keep, const double *newer,
                             const double *all) {
  const size_t n = work->plan.taps, p = work->plan.inputs, bins = work->plan.bins;
  si_agenda *agenda = &work->agenda;
  for (size_t pair = 0; pair < p * p; pair++) {
    si_add_task(agenda, si_product_task(agenda->kernels->correlate, bins, 0, work->line, 1,
                                        newer + pair / p * 2 * bins, all + pair % p * 2 * bins));
    si_add_inverse(agenda, bins, work->line);
    const size_t i = pair / p, j = pair % p, twin = (i ^ 1) * p + (j ^ 1);
    const double kept = i % work->plan.parts ? 1 : keep; /* its twin has come before it */
    si_add_combination(agenda, n, kept, work->fit->correlation + pair * n, 1, work->line);
    if (work->plan.parts == 2)
      si_add_combination(agenda, n, kept, work->fit->correlation + twin * n,
                         si_turn_sign(i) * si_turn_sign(j), work->line);
  }
}

/* Fades inputs that end with the latest frame. */
static void fade_inputs(const si_task *task, size_t first, size_t end) {
  for (size_t k = first; k < end; k++)
    task->out[k] *= task->a[task->length - 1 - k];
}

static void add_new_inputs(si_workspace *work, unsigned input, size_t count) {
  si_fit *fit = work->fit;
  double *newest = fit->faded_input + work->plan.bins * 2 * (input + 1) - count;
  si_add_inputs(work, newest, input, fit->at.end, count);
  for (unsigned part = 0; part < work->plan.parts; part++)
    si_add_dot(&work->agenda, count, &fit->at.sums.energy[input ^ part], 1, newest, newest);
  si_add_task(&work->agenda, (si_task){fade_inputs, count, newest, .a = work->ramp});
}

static void keep_edge_if_any(void *context, unsigned unused) {
  si_workspace *work = context;
  (void)unused;
  work->fit->at.edge_share = work->products[0] > 0;
}

void si_equations_begin(si_workspace *work) {
  si_fit *fit = work->fit;
  const size_t bins = work->plan.bins;
  work->products[0] = 0;
  for (unsigned i = 0; i < work->plan.inputs; i++) {
    const double *before = fit->faded_input + (2 * i + 1) * bins;
    add_symbol(work, work->line, i, i, SI_WINDOW_TRIANGLE);
    si_add_copy(&work->agenda, bins, fit->seen + i * bins, work->line);
    add_new_inputs(work, i, bins);
    si_add_dot(&work->agenda, bins, &work->products[0], 1, before, before);
    si_add_spectrum(&work->agenda, bins, fit->first_edge + 2 * bins * i, before, bins);
  }
  si_add_copy(&work->agenda, work->plan.inputs, fit->at.edge_energy, fit->at.sums.energy);
  add_correlations(work, 1, fit->first_edge, fit->first_edge);
  si_then(work, keep_edge_if_any, 0);
}

void si_equations_extend(si_workspace *work, size_t count) {
  si_fit *fit = work->fit;
  si_agenda *agenda = &work->agenda;
  const size_t p = work->plan.inputs, bins = work->plan.bins, old = 2 * bins - count;
  const double keep = pow(work->lambda, (double)count);
  fit->at.edge_share *= fit->at.edge_share > FADED_EDGE ? keep : 0;
  for (unsigned i = 0; i < p; i++) {
    const size_t start = 2 * bins * i;
    double *faded = fit->faded_input + start;
    si_add_combination(agenda, old, 0, faded, sqrt(keep), faded + count);
    add_new_inputs(work, i, count);
    si_add_spectrum(agenda, bins, work->spectra + start, faded, 2 * bins);
    si_add_spectrum(agenda, bins, work->last_edge + start, faded + bins, bins);
    si_add_zeros(agenda, old, work->images + start);
    si_add_copy(agenda, count, work->images + start + old, faded + old);
    si_add_forward(agenda, bins, work->images + start);
  }
  add_correlations(work, keep, work->images, work->spectra);
  add_symbols(work, work->symbol, SI_WINDOW_NONE);
  si_add_smoothing(work, SI_WINDOW_TRIANGLE);
}

/* An entry serves both of its places while it is in the cache. */
void si_add_matrix_product(si_workspace *work, const double *matrix) {
  si_agenda *agenda = &work->agenda;
  const size_t bins = work->plan.bins, size = 2 * bins;
  for (size_t j = 0; j < work->plan.inputs; j++) {
    double *image = work->images + j * size;
    const double *spectrum = work->spectra + j * size;
    si_add_task(agenda, si_product_task(agenda->kernels->weigh, bins, 0, image, 1, spectrum,
                                        matrix + si_entry_at(bins, j, j)));
    for (size_t i = 0; i < j; i++) {
      const double *entry = matrix + si_entry_at(bins, i, j);
      si_add_task(agenda, si_product_task(agenda->kernels->convolve, bins, 1,
                                          work->images + i * size, 1, spectrum, entry));
      si_add_task(agenda, si_product_task(agenda->kernels->correlate, bins, 1, image, 1,
                                          work->spectra + i * size, entry));
    }
  }
}

void si_add_spectra(si_workspace *work, const double *vector) {
  const size_t n = work->plan.taps, bins = work->plan.bins;
  for (size_t i = 0; i < work->plan.inputs; i++)
    si_add_spectrum(&work->agenda, bins, work->spectra + i * 2 * bins, vector + i * n, n);
}

/* An edge's rows are one half of its convolution with the taps. `other_half` starts the rest. */
static void subtract_rows(si_workspace *work, const double *edge, size_t other_half, double share,
                          bool turned) {
  si_agenda *agenda = &work->agenda;
  const size_t bins = work->plan.bins, size = 2 * bins;
  for (size_t i = 0; i < work->plan.inputs; i++)
    si_add_task(agenda, si_product_task(agenda->kernels->convolve, bins, i > 0, work->line,
                                        turned ? si_turn_sign(i) : 1, work->spectra + i * size,
                                        edge + (i ^ turned) * size));
  si_add_inverse(agenda, bins, work->line);
  si_add_zeros(agenda, bins, work->line + other_half);
  si_add_forward(agenda, bins, work->line);
  for (size_t i = 0; i < work->plan.inputs; i++)
    si_add_task(agenda,
                si_product_task(agenda->kernels->correlate, bins, 1, work->images + i * size,
                                -share * (turned ? si_turn_sign(i) : 1), work->line,
                                edge + (i ^ turned) * size));
}

static void subtract_edge(si_workspace *work, const double *edge, size_t other_half, double share) {
  for (unsigned part = 0; part < work->plan.parts; part++)
    subtract_rows(work, edge, other_half, share, part);
}

void si_equations_multiply(si_workspace *work, const double *vector) {
  const size_t bins = work->plan.bins;
  si_add_spectra(work, vector);
  si_add_matrix_product(work, work->symbol);
  subtract_edge(work, work->last_edge, 0, 1);
  if (work->fit->at.edge_share > 0)
    subtract_edge(work, work->fit->first_edge, bins, work->fit->at.edge_share);
  for (size_t i = 0; i < work->plan.inputs; i++)
    si_add_inverse(&work->agenda, bins, work->images + i * 2 * bins);
}
