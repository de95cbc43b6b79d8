/* The recursion for one frame, with every policy. */
#include "estimator-parts.h"
#include "sparsity.h"

#include <string.h>

/* gamma-bar's automatic value is this many noise variances, as on the slides. */
#define SELECTION_VARIANCES 5.0
/* A variance this far above the level is left over from worse times. */
#define LEVEL_SLACK 4.0
/* The default weight needs about this many whole frames a term to shed the outliers of the start.
 * A threshold set before then is so high that it picks nothing but more outliers. */
#define ROBUST_FRAMES_PER_TERM 16.0

bool si_estimator_is_sparse(const si_estimator *estimator) {
  const si_rules *rules = estimator->rules;
  return (rules->epsilon > 0 || rules->beta > 0) &&
         (rules->initial_covariance > 0 || si_noise_known(&estimator->noise));
}

const double *si_estimator_coefficients(const si_estimator *estimator) {
  if (estimator->pruner)
    return si_pruner_coefficients(estimator->pruner);
  return estimator->has_shift && estimator->rules->beta > 0 ? estimator->shifted
                                                            : estimator->coefficients;
}

void si_estimator_predict(const si_estimator *estimator, const double *x, const double *y,
                          double *errors) {
  estimator->kernels->row_errors(estimator->shape, si_estimator_coefficients(estimator), x, y,
                                 errors);
}

double si_estimator_threshold(const si_estimator *estimator) {
  const double gamma_bar = estimator->rules->gamma_bar;
  if (gamma_bar > 0)
    return gamma_bar * gamma_bar;
  if (gamma_bar == 0 || si_noise_is_young(&estimator->noise))
    return -1;
  if (si_rules_weigh_by_noise(estimator->rules) && estimator->noise.outliers > 0 &&
      estimator->noise.age < ROBUST_FRAMES_PER_TERM * estimator->shape->terms)
    return -1;
  double variance = 0;
  for (unsigned o = 0; o < estimator->shape->targets; o++)
    variance += si_lesser(si_noise_variance(&estimator->noise, NULL, o),
                          LEVEL_SLACK * estimator->noise.targets[o].level);
  return SELECTION_VARIANCES * variance;
}

double si_estimator_leverage(si_estimator *estimator, const double *x) {
  const si_shape *shape = estimator->shape;
  const si_rules *rules = estimator->rules;
  si_covariance *p = &estimator->p;
  if (p->dormant)
    si_covariance_wake(p, x);
  unsigned count = 1;
  if (si_estimator_is_sparse(estimator)) {
    const double *w = si_estimator_coefficients(estimator);
    if (rules->epsilon > 0)
      si_discard(shape, w, rules->epsilon, x, estimator->vectors);
    else
      memcpy(estimator->vectors, x, shape->padded * sizeof(double));
    if (rules->beta > 0) {
      si_penalty_gradient(shape, w, rules->beta, estimator->vectors + shape->padded);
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
  const double half_penalty = 0.5 * estimator->rules->penalty;
  for (size_t o = 0; o < shape->targets; o++) {
    const double *gradient = estimator->vectors + (1 + o) * padded;
    const double *h = estimator->coefficients + o * padded;
    double *shift = estimator->gains + (1 + o) * padded;
    const double overlap = inverse * kernels->dot(gain, gradient, shape->padded);
    for (size_t j = 0; j < padded; j++)
      shift[j] = half_penalty / decay * (overlap * gain[j] - shift[j]);
    const double cost = -half_penalty * kernels->dot(gradient, shift, shape->padded);
    const double share = si_noise_known(noise)
                             ? si_shift_share(shape, estimator->rules, h, shift, cost,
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
      si_rules_weigh_pruned_errors(estimator->rules) && !estimator->offset_unknown;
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
  /* S-RLS is w = S p from p = 0, so a guessed w serves only the first prediction and the first F.
   */
  if (estimator->fresh && estimator->start_is_guess && estimator->rules->epsilon > 0)
    memset(estimator->coefficients, 0, (size_t)shape->targets * shape->padded * sizeof(double));
  estimator->fresh = false;
  if (sparse)
    estimator->kernels->row_errors(shape, estimator->coefficients, regressor, y, estimator->steps);
  const double *weighed = weighs_given ? given : errors;
  const si_weights weights = si_noise_weights(&estimator->noise);
  p->decay *= estimator->rules->lambda;
  const double cost = si_frame_cost(&weights, p->decay, weighed, shape->targets);
  const double spread = si_greater(estimator->spread, 0);
  const double inverse = si_covariance_update(p, regressor, estimator->gains, spread, cost);
  estimator->kernels->add_outer(shape, estimator->coefficients, sparse ? estimator->steps : errors,
                                inverse, estimator->gains);
  estimator->has_shift = sparse && estimator->rules->beta > 0;
  if (estimator->has_shift)
    shift_coefficients(estimator, inverse);
  si_estimator_journal(estimator, weighed, 1, cost, spread);
  if (estimator->pruner)
    si_pruner_learn_row(estimator->pruner, x, y, errors, &estimator->journal,
                        estimator->coefficients);
  for (si_change_kind kind = 0; kind < SI_CHANGE_KINDS; kind++)
    si_change_observe_row(&estimator->changes[kind], x, y, &estimator->journal, &estimator->noise);
  estimator->updates++;
}

void si_estimator_learn(si_estimator *estimator, const double *x, const double *y,
                        const double *errors, bool measured) {
  if (!estimator->rules->adapt)
    return;
  if (si_squared_norm(errors, 1, estimator->shape->targets) > si_estimator_threshold(estimator))
    si_estimator_update(estimator, x, y, errors, measured);
  else
    si_estimator_journal(estimator, errors, 1, INFINITY, 0);
  si_powers_observe_row(&estimator->guard.powers, x, y);
  si_estimator_advance(estimator, 1);
}
