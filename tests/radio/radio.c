/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "radio.h"

double complex complex_noise(si_random *random) {
  const double re = si_random_normal(random);
  return (re + I * si_random_normal(random)) / sqrt(2);
}

double complex qpsk_symbol(si_random *random) {
  const double complex z = complex_noise(random);
  return (copysign(1, creal(z)) + I * copysign(1, cimag(z))) / sqrt(2);
}

double complex *random_channel(size_t taps, si_random *random) {
  double complex *channel = allocate(taps, sizeof *channel);
  double energy = 0;
  for (size_t j = 0; j < taps; j++)
    energy += squared(channel[j] = complex_noise(random));
  for (size_t j = 0; j < taps; j++)
    channel[j] /= sqrt(energy);
  return channel;
}

stream transmit(const link *setup, si_random *random) {
  const stream s = stream_new(setup->length, 4);
  double complex x = 0;
  for (size_t k = 0; k < s.length; k++) {
    if (k >= setup->silence)
      x = setup->pole * x + sqrt(1 - setup->pole * setup->pole) * qpsk_symbol(random);
    *signal_at(s, k, SENT) = x;
    double complex y = 0;
    for (size_t j = 0; j < setup->taps && j <= k; j++)
      y += setup->channel[j] * *signal_at(s, k - j, SENT);
    const double t = (double)k,
                 cycles = t * (setup->offset + setup->drift * t / 2 / (double)s.length);
    *signal_at(s, k, RECEIVED) =
        y * cexp(I * TWO_PI * cycles) + setup->noise * complex_noise(random);
  }
  return s;
}

sysident_settings complex_settings(unsigned taps) {
  sysident_settings settings = settings_for(4, taps);
  settings.layout.is_complex = true;
  return settings;
}

double tap_error(const sysident_model *model, const double complex *channel, bool any_phase) {
  double complex overlap = 0;
  double error = 0;
  for (size_t j = 0; j < model->regressors; j++)
    overlap += (model->coefficients[j] + I * model->coefficients_imag[j]) * conj(channel[j]);
  const double complex turn = any_phase ? cexp(I * carg(overlap)) : 1;
  for (size_t j = 0; j < model->regressors; j++)
    error += squared(model->coefficients[j] + I * model->coefficients_imag[j] - turn * channel[j]);
  return error;
}

double excess_db(const double *out, size_t first, size_t end, double noise) {
  return power_db(out + 2 * first, 2 * (end - first), 1) + ratio_db(2, noise * noise);
}

complex_rls complex_rls_new(size_t n, double lambda, double p0) {
  const complex_rls rls = {.n = n,
                           .lambda = lambda,
                           .h = allocate(n, sizeof *rls.h),
                           .p = allocate(n * n, sizeof *rls.p),
                           .gain = allocate(n, sizeof *rls.gain)};
  for (size_t j = 0; j < n; j++)
    rls.p[j * n + j] = p0;
  return rls;
}

void complex_rls_free(complex_rls *rls) {
  free(rls->h);
  free(rls->p);
  free(rls->gain);
}

double complex complex_rls_step(complex_rls *rls, const double complex *x, double complex y) {
  const size_t n = rls->n;
  for (size_t j = 0; j < n; j++)
    y -= rls->h[j] * x[j];
  if (cabs(y) <= rls->gamma_bar)
    return y;
  double pivot = rls->lambda * (rls->eta > 0 ? cabs(y) + rls->eta : 1);
  for (size_t i = 0; i < n; i++) {
    rls->gain[i] = 0;
    for (size_t j = 0; j < n; j++)
      rls->gain[i] += rls->p[i * n + j] * conj(x[j]);
    pivot += creal(x[i] * rls->gain[i]);
  }
  for (size_t i = 0; i < n; i++) {
    rls->h[i] += rls->gain[i] * y / pivot;
    for (size_t j = 0; j <= i; j++) {
      const double complex entry =
          (rls->p[i * n + j] - rls->gain[i] * conj(rls->gain[j]) / pivot) / rls->lambda;
      rls->p[i * n + j] = i == j ? creal(entry) : entry;
      rls->p[j * n + i] = conj(rls->p[i * n + j]);
    }
  }
  return y;
}

double *complex_rls_run(complex_rls *rls, stream s) {
  double complex *residual = allocate(s.length, sizeof *residual), *x = allocate(rls->n, sizeof *x);
  for (size_t k = rls->n - 1; k < s.length; k++) {
    for (size_t j = 0; j < rls->n; j++)
      x[j] = *signal_at(s, k - j, SENT);
    residual[k] = complex_rls_step(rls, x, *signal_at(s, k, RECEIVED));
  }
  free(x);
  return (double *)residual;
}
