/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "rls/coordinates.h"

#include <string.h>

/* A term is undetermined while it keeps this share of a variance that was only assumed. */
#define UNDETERMINED_SHARE 0.1

static void load_coefficients(si_rls *rls, const double *coefficients) {
  const si_shape *shape = rls->shape;
  for (size_t o = 0; o < shape->targets; o++) {
    double *h = rls->coefficients + o * shape->padded;
    for (size_t j = 0; j < shape->terms; j++)
      h[j] = coefficients ? coefficients[o * shape->terms + j] : 0;
    if (shape->constant)
      h[shape->terms - 1] -= si_constant_offset(shape, h, o);
  }
}

/* The diagonal of the P that gave a start's standard errors; 0 if they do not tell. */
static double stored_variance(const si_shape *shape, const si_start *start, size_t term) {
  double largest = 0;
  for (size_t o = 0; o < shape->targets; o++) {
    const double ratio = start->std_errors[o * shape->terms + term] / start->noise[o];
    if (isfinite(ratio * ratio))
      largest = si_greater(ratio * ratio, largest);
  }
  return largest;
}

/* The covariance of term j with the user's constant is that with the estimator's, less those with
 * the other terms times their origins. This goes the other way. */
static void load_covariances(si_rls *rls, const double *covariance) {
  const si_shape *shape = rls->shape;
  const size_t n = shape->terms;
  si_covariance *p = &rls->p;
  double constant = 0;
  for (unsigned i = 0; i < n; i++) {
    double with_constant = covariance[i * n + n - 1];
    for (unsigned j = 0; j < n; j++) {
      with_constant += shape->term_origin[j] * covariance[i * n + j];
      if (j < i && p->excited[i] && p->excited[j])
        si_symmetric_set(&p->matrix, i, j, covariance[i * n + j]);
    }
    rls->gains[i] = with_constant;
    constant += (i + 1 == n ? 1 : shape->term_origin[i]) * with_constant;
  }
  for (unsigned i = 0; shape->constant && p->excited[n - 1] && i < n; i++)
    if (p->excited[i])
      si_symmetric_set(&p->matrix, n - 1, i, i + 1 == n ? constant : rls->gains[i]);
}

static void load_prior(si_rls *rls, const si_start *start, bool warm) {
  const size_t n = rls->shape->terms;
  const bool whole = warm && start->covariance;
  for (unsigned j = 0; j < n; j++) {
    const double variance = whole  ? start->covariance[j * n + j]
                            : warm ? stored_variance(rls->shape, start, j)
                                   : rls->params->initial_covariance;
    if (variance > 0)
      si_covariance_set_prior(&rls->p, j, variance);
  }
  if (whole)
    load_covariances(rls, start->covariance);
}

static size_t matrix_size(const si_rls *rls) {
  return (size_t)rls->shape->targets * rls->shape->padded * sizeof(double);
}

/* After the prior has been set. deviations[m] is the noise, if that is known. */
static void begin(si_rls *rls, const double *deviations) {
  const bool cold = rls->p.unexcited == rls->shape->terms;
  si_powers_reset(&rls->antiwindup.powers);
  si_noise_reset(&rls->noise, cold ? NULL : deviations);
  rls->fresh = true;
  rls->offset_unknown = rls->shape->constant && cold;
}

void si_rls_reset(si_rls *rls, const si_start *start) {
  const bool given = rls->params->initial_covariance > 0;
  const bool warm = !given && start && start->std_errors && start->noise;
  load_coefficients(rls, start ? start->coefficients : NULL);
  si_rls_restart(rls);
  load_prior(rls, start, warm);
  begin(rls, warm ? start->noise : NULL);
  memset(rls->antiwindup.prior_mean, 0, matrix_size(rls));
  rls->start_errors = warm ? start->std_errors : NULL;
  rls->start_is_guess = given && start && !start->std_errors;
}

void si_rls_reset_to(si_rls *rls, const double *coefficients) {
  memcpy(rls->coefficients, coefficients, matrix_size(rls));
  si_rls_restart(rls);
  begin(rls, NULL);
  rls->start_errors = NULL;
  memcpy(rls->antiwindup.prior_mean, coefficients, matrix_size(rls));
  rls->start_is_guess = false;
}

/* From what si_covariance_export_diagonal() wrote. */
static void export_covariance(const si_rls *rls, const double *diagonal, const double *column,
                              double *covariance) {
  const size_t n = rls->shape->terms;
  for (unsigned i = 0; i < n; i++) {
    for (unsigned j = 0; j <= i; j++) {
      const bool shifted = rls->shape->constant && i + 1 == n;
      const double entry = j == i    ? diagonal[i]
                           : shifted ? column[j]
                                     : si_covariance_get(&rls->p, i, j);
      covariance[i * n + j] = covariance[j * n + i] = si_finite_or_zero(entry / rls->p.decay);
    }
  }
}

/* Whether no data have ever brought a term's variance well below what was assumed for it. A signal
 * that never leaves its origin is the same as the constant term. */
static bool rests_on_prior(const si_rls *rls, unsigned term) {
  const si_covariance *p = &rls->p;
  if (!p->excited[term])
    return rls->shape->term_origin[term] != 0 && !rls->fresh;
  const double lowest =
      si_lesser(si_covariance_get(p, term, term) / p->decay, rls->antiwindup.lowest[term]);
  return p->prior[term] > 0 && lowest > UNDETERMINED_SHARE * p->prior[term];
}

static bool any_rests_on_prior(const si_rls *rls) {
  for (unsigned j = 0; j < rls->shape->terms; j++)
    if (rests_on_prior(rls, j))
      return true;
  return false;
}

/* The noise says nothing of such a term's error, which may be as large as its natural gain: the
 * coefficient with which it alone would make the target. The constant term shares that error, and
 * a term that only trades off against such terms already has it. */
static void widen_undetermined(const si_rls *rls, size_t o, double *variances, bool *undetermined) {
  const si_shape *shape = rls->shape;
  double constant = 0;
  for (unsigned r = 0; r < shape->run_count; r++) {
    const double gain = si_powers_natural_gain(&rls->antiwindup.powers, r, o);
    for (unsigned j = shape->runs[r].first; j < shape->runs[r].first + shape->runs[r].count; j++) {
      const bool last = shape->constant && j + 1 == shape->terms;
      const double added = (rests_on_prior(rls, j) ? gain : 0) + (last ? constant : 0);
      constant += added * shape->term_origin[j] * shape->term_origin[j];
      if (undetermined)
        undetermined[j] |= added > 0 || (gain > 0 && variances[j] > gain);
      variances[j] += added;
    }
  }
}

/* `variance` is the noise's if least squares stands in for the model, and else 0. */
static void read_errors(const si_rls *rls, size_t o, const double *diagonal, double variance,
                        bool widen, const si_estimate *estimate) {
  const size_t n = rls->shape->terms;
  si_noise_estimate noise = si_noise_estimate_of(&rls->noise, rls->params, &rls->innovations, o);
  noise.factor = si_greater(variance / rls->p.decay, noise.factor);
  const bool white = si_whiteness_passes(&rls->noise.targets[o].whiteness);
  double *errors = estimate->std_errors + o * n;
  for (size_t j = 0; j < n; j++)
    errors[j] = si_error_bars_variance(&rls->error_bars, o, j, noise.factor * diagonal[j], white);
  if (widen)
    widen_undetermined(rls, o, errors, estimate->undetermined);
  for (size_t j = 0; j < n; j++)
    errors[j] = rls->fresh && rls->start_errors ? rls->start_errors[o * n + j]
                                                : si_finite_or_zero(sqrt(errors[j]));
  estimate->noise[o] = si_finite_or_zero(sqrt(noise.variance));
  if (estimate->white)
    estimate->white[o] = white;
}

void si_rls_read(si_rls *rls, const si_estimate *estimate) {
  const si_shape *shape = rls->shape;
  const si_weighted_fit fit = si_rls_fit(rls);
  const bool checked =
      si_params_weigh_by_noise(rls->params) && rls->params->adapt && !rls->has_shift;
  double *diagonal = rls->vectors, *column = rls->gains;
  si_covariance_export_diagonal(&rls->p, diagonal, column);
  const bool widen = any_rests_on_prior(rls);
  if (estimate->undetermined)
    memset(estimate->undetermined, 0, shape->terms * sizeof *estimate->undetermined);
  if (estimate->covariance)
    export_covariance(rls, diagonal, column, estimate->covariance);
  for (size_t o = 0; o < shape->targets; o++) {
    double variance = 0;
    const double *h = checked ? si_rejected_correction(&rls->rejected, &fit, o, &variance) : NULL;
    si_export_coefficients(shape, h ? h : si_rls_coefficients(rls) + o * shape->padded, o,
                           estimate->coefficients + o * shape->terms);
    read_errors(rls, o, diagonal, variance, widen, estimate);
  }
}
