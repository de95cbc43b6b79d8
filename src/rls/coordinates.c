/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "rls/coordinates.h"

/* The user's constant term minus the estimator's, for one target's coefficients. */
static double constant_offset(const si_shape *shape, const double *coefficients, size_t target) {
  double offset = shape->target_origin[target];
  for (size_t j = 0; j + 1 < shape->terms; j++)
    offset -= coefficients[j] * shape->term_origin[j];
  return offset;
}

static void load_coefficients(si_rls *rls, const double *coefficients) {
  const si_shape *shape = rls->shape;
  for (size_t o = 0; o < shape->targets; o++) {
    double *h = rls->coefficients + o * shape->padded;
    for (size_t j = 0; j < shape->terms; j++)
      h[j] = coefficients ? coefficients[o * shape->terms + j] : 0;
    if (shape->constant)
      h[shape->terms - 1] -= constant_offset(shape, h, o);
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

void si_rls_reset(si_rls *rls, const si_start *start) {
  const si_shape *shape = rls->shape;
  const bool given = rls->params->initial_covariance > 0;
  const bool warm = !given && start && start->std_errors && start->noise;
  load_coefficients(rls, start ? start->coefficients : NULL);
  si_powers_reset(&rls->antiwindup.powers);
  si_rls_restart(rls);
  load_prior(rls, start, warm);
  const bool cold = rls->p.unexcited == shape->terms;
  si_noise_reset(&rls->noise, warm && !cold ? start->noise : NULL);
  rls->fresh = true;
  rls->start_errors = warm ? start->std_errors : NULL;
  rls->start_is_guess = given && start && !start->std_errors;
  rls->offset_unknown = shape->constant && cold;
}

/* The user's constant term is the prediction at their origin. Returns its variance in the stored
 * unit, and leaves its covariances with the other terms in rls->gains. */
static double constant_variance(si_rls *rls) {
  const si_shape *shape = rls->shape;
  for (size_t j = 0; j < shape->padded; j++)
    rls->vectors[j] = j + 1 == shape->terms ? 1 : -shape->term_origin[j];
  return si_covariance_gain(&rls->p, rls->vectors, 1, rls->gains);
}

void si_export_coefficients(const si_shape *shape, const double *h, size_t target,
                            double *coefficients) {
  const size_t n = shape->terms;
  for (size_t j = 0; j < n; j++)
    coefficients[j] = si_finite_or_zero(h[j]);
  if (shape->constant)
    coefficients[n - 1] = si_finite_or_zero(h[n - 1] + constant_offset(shape, h, target));
}

/* After constant_variance(), which gave `constant`. */
static void export_covariance(const si_rls *rls, double constant, double *covariance) {
  const size_t n = rls->shape->terms;
  for (unsigned i = 0; i < n; i++) {
    for (unsigned j = 0; j <= i; j++) {
      const bool shifted = rls->shape->constant && i + 1 == n;
      const double entry = !shifted ? si_covariance_get(&rls->p, i, j)
                           : j < i  ? rls->gains[j]
                                    : constant;
      covariance[i * n + j] = covariance[j * n + i] = si_finite_or_zero(entry / rls->p.decay);
    }
  }
}

void si_rls_read(si_rls *rls, const si_estimate *estimate) {
  const si_shape *shape = rls->shape;
  const size_t n = shape->terms;
  const double constant = shape->constant ? constant_variance(rls) : 0;
  if (estimate->covariance)
    export_covariance(rls, constant, estimate->covariance);
  double *diagonal = rls->vectors;
  for (unsigned j = 0; j < n; j++)
    diagonal[j] = shape->constant && j + 1 == n ? constant : si_covariance_get(&rls->p, j, j);
  for (size_t o = 0; o < shape->targets; o++) {
    const double factor = si_noise_variance_factor(&rls->noise, &rls->innovations, o);
    si_export_coefficients(shape, si_rls_coefficients(rls) + o * shape->padded, o,
                           estimate->coefficients + o * n);
    for (size_t j = 0; j < n; j++)
      estimate->std_errors[o * n + j] = rls->fresh && rls->start_errors
                                            ? rls->start_errors[o * n + j]
                                            : si_finite_or_zero(sqrt(factor * diagonal[j]));
    estimate->noise[o] =
        si_finite_or_zero(sqrt(si_noise_variance(&rls->noise, &rls->innovations, o)));
  }
}
