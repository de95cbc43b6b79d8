/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An estimator's model on its way in and out. Inside, terms and targets are measured from the
 * shape's origins, which changes only the constant term. */
#include "rls/estimator-parts.h"

/* The user's constant term minus the estimator's, for one target's coefficients. */
static double constant_offset(const si_shape *shape, const double *coefficients, size_t target) {
  double offset = shape->target_origin[target];
  for (size_t j = 0; j + 1 < shape->terms; j++)
    offset -= coefficients[j] * shape->term_origin[j];
  return offset;
}

static void load_coefficients(si_estimator *estimator, const double *coefficients) {
  const si_shape *shape = estimator->shape;
  for (size_t o = 0; o < shape->targets; o++) {
    double *h = estimator->coefficients + o * shape->padded;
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

void si_estimator_reset(si_estimator *estimator, const si_start *start) {
  const si_shape *shape = estimator->shape;
  const double given = estimator->params->initial_covariance;
  const bool warm = given == 0 && start && start->std_errors && start->noise;
  estimator->updates += estimator->held.count;
  estimator->clock += estimator->held.count;
  estimator->held.count = 0;
  load_coefficients(estimator, start ? start->coefficients : NULL);
  si_powers_reset(&estimator->guard.powers);
  si_estimator_restart(estimator);
  for (unsigned j = 0; j < shape->terms && (warm || given > 0); j++) {
    const double variance = warm ? stored_variance(shape, start, j) : given;
    if (variance > 0)
      si_covariance_set_prior(&estimator->p, j, variance);
  }
  const bool cold = estimator->p.dormant == shape->terms;
  si_noise_reset(&estimator->noise, warm && !cold ? start->noise : NULL);
  estimator->fresh = true;
  estimator->start_is_guess = given > 0 && start && !start->std_errors;
  estimator->offset_unknown = shape->constant && cold;
}

/* The stored P's variance for the user's constant term, which is the prediction at their origin. */
static double constant_variance(si_estimator *estimator) {
  const si_shape *shape = estimator->shape;
  for (size_t j = 0; j < shape->padded; j++)
    estimator->vectors[j] = j + 1 == shape->terms ? 1 : -shape->term_origin[j];
  return si_covariance_gain(&estimator->p, estimator->vectors, 1, estimator->gains);
}

static double finite_or_zero(double value) {
  return isfinite(value) ? value : 0;
}

void si_estimator_read(si_estimator *estimator, double *coefficients, double *std_errors,
                       double *noise) {
  const si_shape *shape = estimator->shape;
  const size_t n = shape->terms;
  double *dense = estimator->row;
  for (unsigned j = 0; j < n; j++)
    dense[j] = si_covariance_variance(&estimator->p, j);
  /* Until something is learnt, P is a diagonal prior in the user's own coordinates. */
  if (shape->constant && !estimator->fresh)
    dense[n - 1] = constant_variance(estimator);
  for (size_t o = 0; o < shape->targets; o++) {
    const double *h = si_estimator_coefficients(estimator) + o * shape->padded;
    const double factor = si_noise_variance_factor(&estimator->noise, &estimator->innovations, o);
    const double *variances =
        estimator->pruner ? si_pruner_variances(estimator->pruner, o, &estimator->p, dense) : dense;
    for (size_t j = 0; j < n; j++) {
      coefficients[o * n + j] = finite_or_zero(h[j]);
      std_errors[o * n + j] = finite_or_zero(sqrt(factor * variances[j]));
    }
    if (shape->constant)
      coefficients[o * n + n - 1] = finite_or_zero(h[n - 1] + constant_offset(shape, h, o));
    noise[o] =
        finite_or_zero(sqrt(si_noise_variance(&estimator->noise, &estimator->innovations, o)));
  }
}
