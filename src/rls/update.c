/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "rls/update.h"

#include "sparse/sparsity.h"

#include <string.h>

/* Low enough for a plant whose sign has flipped, where the error is twice the output. */
#define ANSWERED_SHARE 0.2
/* P has grown in a frame's direction if it is this many times its lowest. */
#define STARVED_GROWTH 10.0
/* A frame with less than a third of the usual weight. */
#define OUTLYING_VARIANCE 3.0

/* Whether epsilon or beta acts. They wait for a model that is worth making sparse. */
static bool is_sparse(const si_rls *rls) {
  const si_params *params = rls->params;
  return (params->epsilon > 0 || params->beta > 0) &&
         (params->policy == SI_POLICY_LITERAL || si_noise_known(&rls->noise));
}

double si_rls_threshold(const si_rls *rls) {
  const double gamma_bar = rls->params->gamma_bar;
  if (gamma_bar == 0)
    return -1;
  return gamma_bar > 0 ? gamma_bar * gamma_bar : rls->noise_threshold;
}

double si_rls_leverage(si_rls *rls, const double *x) {
  const si_shape *shape = rls->shape;
  const si_params *params = rls->params;
  si_covariance *p = &rls->p;
  if (p->unexcited)
    si_covariance_excite(p, x);
  unsigned count = 1;
  if (is_sparse(rls)) {
    const double *w = si_rls_coefficients(rls);
    if (params->epsilon > 0)
      si_discard(shape, w, params->epsilon, x, rls->vectors);
    else
      memcpy(rls->vectors, x, shape->padded * sizeof(double));
    if (params->beta > 0) {
      si_penalty_gradient(shape, w, params->beta, rls->vectors + shape->padded);
      count += shape->targets;
    }
    x = rls->vectors;
  }
  rls->leverage = si_covariance_gain(p, x, count, rls->gains);
  return rls->leverage / p->decay;
}

/* The l0 term, from P g before the update, which took away gain gain' * inverse. */
static void shift_coefficients(si_rls *rls, double inverse) {
  const si_shape *shape = rls->shape;
  const si_kernels *kernels = rls->kernels;
  const si_noise *noise = &rls->noise;
  const size_t padded = shape->padded;
  const double *gain = rls->gains;
  const double decay = rls->p.decay;
  const double half_penalty = 0.5 * rls->params->penalty;
  for (size_t o = 0; o < shape->targets; o++) {
    const double *gradient = rls->vectors + (1 + o) * padded;
    const double *h = rls->coefficients + o * padded;
    double *shift = rls->gains + (1 + o) * padded;
    const double overlap = inverse * kernels->dot(gain, gradient, shape->padded);
    for (size_t j = 0; j < padded; j++)
      shift[j] = half_penalty / decay * (overlap * gain[j] - shift[j]);
    const double cost = -half_penalty * kernels->dot(gradient, shift, shape->padded);
    const double share = si_noise_known(noise)
                             ? si_shift_share(shape, rls->params, h, shift, cost,
                                              decay * si_noise_variance_factor(noise, NULL, o))
                             : 1;
    for (size_t j = 0; j < padded; j++)
      rls->shifted[o * padded + j] = h[j] + share * shift[j];
  }
}

/* The constant term has no natural size, so its diffuse start is centred on the first error. */
static const double *absorb_offset(si_rls *rls, const double *errors) {
  const si_shape *shape = rls->shape;
  for (size_t o = 0; o < shape->targets; o++) {
    rls->coefficients[o * shape->padded + shape->terms - 1] += errors[o];
    rls->steps[o] = 0;
  }
  rls->offset_unknown = false;
  return rls->steps;
}

/* Where the data have long said nothing, as between the clicks or edges of a probe, a large error
 * is the model's. It is a glitch of the input only if the output does not answer and P has not
 * grown. */
static bool model_is_to_blame(const si_rls *rls, const double *x, const double *y,
                              const double *errors) {
  const unsigned m = rls->shape->targets;
  return si_squared_norm(y, 1, m) > ANSWERED_SHARE * si_squared_norm(errors, 1, m) ||
         rls->leverage >
             STARVED_GROWTH * si_antiwindup_least_leverage(&rls->antiwindup, &rls->noise, x);
}

/* Forgets, and returns the frame's measurement variance. */
static double weigh(si_rls *rls, const double *x, const double *y, const double *errors) {
  const si_params *params = rls->params;
  const si_weights weights = si_noise_weights(&rls->noise);
  const double decay = rls->p.decay * params->lambda;
  const double variance = si_frame_variance(&weights, decay, errors, rls->shape->targets);
  rls->p.decay = decay;
  if (si_frame_is_starved(&weights, rls->leverage, variance, decay) &&
      model_is_to_blame(rls, x, y, errors))
    return decay * weights.base;
  /* Every outlier is selected, and few other frames are. They must not use up the memory. */
  if (weights.gains && variance > OUTLYING_VARIANCE * decay * weights.base &&
      si_rls_threshold(rls) >= 0)
    rls->p.decay /= params->lambda;
  return variance;
}

static void record(si_rls *rls, const double *errors, size_t stride, double variance,
                   double leverage) {
  si_innovations *innovations = &rls->innovations;
  const size_t frame = innovations->count++;
  for (size_t o = 0; o < rls->shape->targets; o++)
    innovations->errors[o * SI_ERROR_STRIDE + frame] = errors[o * stride];
  innovations->decay[frame] = rls->p.decay;
  innovations->variance[frame] = variance;
  innovations->leverage[frame] = leverage;
}

void si_rls_pass_over(si_rls *rls, const double *errors, size_t stride) {
  record(rls, errors, stride, INFINITY, 0);
}

void si_rls_learn_row(si_rls *rls, const double *x, const double *y, const double *errors,
                      const double *weighed) {
  const si_shape *shape = rls->shape;
  si_covariance *p = &rls->p;
  si_rls_leverage(rls, x);
  if (!si_leverage_is_sound(rls->leverage, p->decay)) {
    si_rls_restart(rls);
    si_rls_leverage(rls, x);
  }
  if (rls->offset_unknown)
    weighed = errors = absorb_offset(rls, errors);
  const bool sparse = is_sparse(rls);
  const double *regressor = sparse ? rls->vectors : x;
  /* S-RLS is w = S p from p = 0, so a guessed w serves only the first error and the first F. */
  if (rls->fresh && rls->start_is_guess && rls->params->epsilon > 0)
    memset(rls->coefficients, 0, (size_t)shape->targets * shape->padded * sizeof(double));
  rls->fresh = false;
  if (sparse)
    rls->kernels->row_errors(shape, rls->coefficients, regressor, y, rls->steps);
  const double variance = weigh(rls, x, y, weighed);
  const double leverage = si_greater(rls->leverage, 0);
  const double inverse = si_covariance_update(p, regressor, rls->gains, leverage, variance);
  rls->kernels->add_outer(shape, rls->coefficients, sparse ? rls->steps : errors, inverse,
                          rls->gains);
  rls->has_shift = sparse && rls->params->beta > 0;
  if (rls->has_shift)
    shift_coefficients(rls, inverse);
  record(rls, weighed, 1, variance, leverage);
  for (si_change_kind kind = 0; kind < SI_CHANGE_KINDS; kind++)
    si_change_observe_row(&rls->changes[kind], x, y, &rls->innovations, &rls->noise);
  rls->updates++;
}

bool si_rls_takes_tile(const si_rls *rls, si_block tile) {
  return !rls->offset_unknown && rls->params->gamma_bar == 0 && !is_sparse(rls) &&
         si_covariance_takes_block(&rls->p, tile);
}

static si_recursion block_recursion(si_rls *rls) {
  return (si_recursion){.shape = rls->shape,
                        .p = &rls->p.matrix,
                        .coefficients = rls->coefficients,
                        .lambda = rls->params->lambda,
                        .decay = rls->p.decay,
                        .weights = si_noise_weights(&rls->noise),
                        .innovations = &rls->innovations};
}

unsigned si_rls_learn_tiles(si_rls *rls, si_block block) {
  si_recursion recursion = block_recursion(rls);
  /* Any tile may be the first to excite a term. */
  block.count = rls->p.unexcited ? SI_TILE : block.count;
  block.count = rls->kernels->learn_block(&recursion, block) / SI_TILE * SI_TILE;
  rls->p.decay = recursion.decay;
  if (block.count == 0)
    return 0;
  rls->has_shift = rls->fresh = false;
  rls->updates += block.count;
  for (si_change_kind kind = 0; kind < SI_CHANGE_KINDS; kind++)
    si_change_observe_block(&rls->changes[kind], block, &rls->innovations, &rls->noise);
  return block.count;
}

unsigned si_rls_dry_run(si_rls *rls, si_block tile) {
  si_recursion recursion = block_recursion(rls);
  recursion.dry_run = true;
  return rls->kernels->learn_block(&recursion, si_block_part(tile, 0, SI_TILE));
}
