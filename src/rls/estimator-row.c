/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The recursion for one frame, with every policy. */
#include "rls/estimator-parts.h"
#include "sparse/sparsity.h"

#include <string.h>

/* gamma-bar's automatic value is this many noise variances, as on the slides. */
#define SELECTION_VARIANCES 5.0
/* A variance this far above the level is left over from worse times. */
#define LEVEL_SLACK 4.0
/* Low enough for a plant whose sign has flipped, where the error is twice the output. */
#define ANSWERED_SHARE 0.2
/* P has grown in a frame's direction if it is this many times its lowest. */
#define STARVED_GROWTH 10.0
/* A frame with less than a third of the usual weight. */
#define OUTLYING_COST 3.0

bool si_estimator_is_sparse(const si_estimator *estimator) {
  const si_params *params = estimator->params;
  return (params->epsilon > 0 || params->beta > 0) &&
         (params->initial_covariance > 0 || si_noise_known(&estimator->noise));
}

const double *si_estimator_coefficients(const si_estimator *estimator) {
  if (estimator->pruner)
    return si_pruner_coefficients(estimator->pruner);
  return estimator->has_shift && estimator->params->beta > 0 ? estimator->shifted
                                                             : estimator->coefficients;
}

void si_estimator_predict(const si_estimator *estimator, const double *x, const double *y,
                          double *errors) {
  estimator->kernels->row_errors(estimator->shape, si_estimator_coefficients(estimator), x, y,
                                 errors);
}

double si_estimator_threshold(const si_estimator *estimator) {
  const double gamma_bar = estimator->params->gamma_bar;
  if (gamma_bar == 0)
    return -1;
  return gamma_bar > 0 ? gamma_bar * gamma_bar : estimator->noise_threshold;
}

/* A threshold set by a poor model would be so high that it picked nothing but outliers. */
double si_estimator_noise_threshold(const si_estimator *estimator) {
  if (estimator->params->gamma_bar >= 0 || !si_noise_is_steady(&estimator->noise))
    return -1;
  double variance = 0;
  for (unsigned o = 0; o < estimator->shape->targets; o++)
    variance += si_lesser(si_noise_variance(&estimator->noise, NULL, o),
                          LEVEL_SLACK * estimator->noise.targets[o].level);
  return SELECTION_VARIANCES * variance;
}

double si_estimator_leverage(si_estimator *estimator, const double *x) {
  const si_shape *shape = estimator->shape;
  const si_params *params = estimator->params;
  si_covariance *p = &estimator->p;
  if (p->dormant)
    si_covariance_wake(p, x);
  unsigned count = 1;
  if (si_estimator_is_sparse(estimator)) {
    const double *w = si_estimator_coefficients(estimator);
    if (params->epsilon > 0)
      si_discard(shape, w, params->epsilon, x, estimator->vectors);
    else
      memcpy(estimator->vectors, x, shape->padded * sizeof(double));
    if (params->beta > 0) {
      si_penalty_gradient(shape, w, params->beta, estimator->vectors + shape->padded);
      count += shape->targets;
    }
    x = estimator->vectors;
  }
  estimator->spread = si_covariance_gain(p, x, count, estimator->gains);
  return estimator->spread / p->decay;
}

/* The l0 term, from P g before the update, which took away gain gain' * inverse. */
static void shift_coefficients(si_estimator *estimator, double inverse) {
  const si_shape *shape = estimator->shape;
  const si_kernels *kernels = estimator->kernels;
  const si_noise *noise = &estimator->noise;
  const size_t padded = shape->padded;
  const double *gain = estimator->gains;
  const double decay = estimator->p.decay;
  const double half_penalty = 0.5 * estimator->params->penalty;
  for (size_t o = 0; o < shape->targets; o++) {
    const double *gradient = estimator->vectors + (1 + o) * padded;
    const double *h = estimator->coefficients + o * padded;
    double *shift = estimator->gains + (1 + o) * padded;
    const double overlap = inverse * kernels->dot(gain, gradient, shape->padded);
    for (size_t j = 0; j < padded; j++)
      shift[j] = half_penalty / decay * (overlap * gain[j] - shift[j]);
    const double cost = -half_penalty * kernels->dot(gradient, shift, shape->padded);
    const double share = si_noise_known(noise)
                             ? si_shift_share(shape, estimator->params, h, shift, cost,
                                              decay * si_noise_variance_factor(noise, NULL, o))
                             : 1;
    for (size_t j = 0; j < padded; j++)
      estimator->shifted[o * padded + j] = h[j] + share * shift[j];
  }
}

/* The constant term has no natural size, so its vague start is centred on the first error. */
static const double *absorb_offset(si_estimator *estimator, const double *errors) {
  const si_shape *shape = estimator->shape;
  for (size_t o = 0; o < shape->targets; o++) {
    estimator->coefficients[o * shape->padded + shape->terms - 1] += errors[o];
    estimator->steps[o] = 0;
  }
  estimator->offset_unknown = false;
  return estimator->steps;
}

/* Where the data have long said nothing, as between the clicks or edges of a probe, a large error
 * is the model's. It is a glitch of the input only if the output does not answer and P has not
 * grown. */
static bool model_is_to_blame(const si_estimator *estimator, const double *x, const double *y,
                              const double *errors) {
  const unsigned m = estimator->shape->targets;
  return si_squared_norm(y, 1, m) > ANSWERED_SHARE * si_squared_norm(errors, 1, m) ||
         estimator->spread >
             STARVED_GROWTH * si_antiwindup_least_spread(&estimator->guard, &estimator->noise, x);
}

/* Forgets, and returns the frame's cost. */
static double weigh(si_estimator *estimator, const double *x, const double *y,
                    const double *errors) {
  const si_params *params = estimator->params;
  const si_weights weights = si_noise_weights(&estimator->noise);
  const double decay = estimator->p.decay * params->lambda;
  const double cost = si_frame_cost(&weights, decay, errors, estimator->shape->targets);
  estimator->p.decay = decay;
  if (si_frame_is_starved(&weights, estimator->spread, cost, decay) &&
      model_is_to_blame(estimator, x, y, errors))
    return decay * weights.base;
  /* Every outlier is selected, and few other frames are. They must not use up the memory. */
  if (weights.gains && cost > OUTLYING_COST * decay * weights.base &&
      si_estimator_threshold(estimator) >= 0)
    estimator->p.decay /= params->lambda;
  return cost;
}

void si_estimator_update(si_estimator *estimator, const double *x, const double *y,
                         const double *errors, bool measured) {
  const si_shape *shape = estimator->shape;
  si_covariance *p = &estimator->p;
  if (!measured)
    si_estimator_leverage(estimator, x);
  if (!si_spread_is_sound(estimator->spread, p->decay)) {
    si_estimator_restart(estimator);
    si_estimator_leverage(estimator, x);
  }
  const bool weighs_given =
      si_params_weigh_pruned_errors(estimator->params) && !estimator->offset_unknown;
  const double *given = errors;
  if (estimator->pruner) {
    /* The errors given are the pruned model's, and the dense one learns from its own. */
    estimator->kernels->row_errors(shape, estimator->coefficients, x, y, estimator->steps);
    errors = estimator->steps;
  }
  if (estimator->offset_unknown)
    errors = absorb_offset(estimator, errors);
  const bool sparse = si_estimator_is_sparse(estimator);
  const double *regressor = sparse ? estimator->vectors : x;
  /* S-RLS is w = S p from p = 0, so a guessed w serves only the first error and the first F. */
  if (estimator->fresh && estimator->start_is_guess && estimator->params->epsilon > 0)
    memset(estimator->coefficients, 0, (size_t)shape->targets * shape->padded * sizeof(double));
  estimator->fresh = false;
  if (sparse)
    estimator->kernels->row_errors(shape, estimator->coefficients, regressor, y, estimator->steps);
  const double *weighed = weighs_given ? given : errors;
  const double cost = weigh(estimator, x, y, weighed);
  const double spread = si_greater(estimator->spread, 0);
  const double inverse = si_covariance_update(p, regressor, estimator->gains, spread, cost);
  estimator->kernels->add_outer(shape, estimator->coefficients, sparse ? estimator->steps : errors,
                                inverse, estimator->gains);
  estimator->has_shift = sparse && estimator->params->beta > 0;
  if (estimator->has_shift)
    shift_coefficients(estimator, inverse);
  si_estimator_journal(estimator, weighed, 1, cost, spread);
  if (estimator->pruner)
    si_pruner_learn_row(estimator->pruner, x, y, errors, &estimator->innovations,
                        estimator->coefficients);
  for (si_change_kind kind = 0; kind < SI_CHANGE_KINDS; kind++)
    si_change_observe_row(&estimator->changes[kind], x, y, &estimator->innovations,
                          &estimator->noise);
  estimator->updates++;
}

void si_estimator_learn(si_estimator *estimator, const double *x, const double *y,
                        const double *errors, bool measured) {
  if (!estimator->params->adapt)
    return;
  if (si_squared_norm(errors, 1, estimator->shape->targets) > si_estimator_threshold(estimator))
    si_estimator_update(estimator, x, y, errors, measured);
  else
    si_estimator_journal(estimator, errors, 1, INFINITY, 0);
  si_powers_observe_row(&estimator->guard.powers, x, y);
  si_estimator_advance(estimator, 1);
}
