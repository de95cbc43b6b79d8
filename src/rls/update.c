/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "rls/update.h"

#include "sparse/sparsity.h"

#include <string.h>

/* A frame that is left out has this many times the variance that would halve its step. */
#define LEFT_OUT 1e12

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
      rls->kernels->discard(shape, w, params->epsilon, x, rls->vectors);
    else
      memcpy(rls->vectors, x, shape->padded * sizeof(double));
    if (params->beta > 0) {
      rls->kernels->penalty_gradient(shape, w, params->beta, rls->vectors + shape->padded);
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
  const double half_penalty = 0.5 * rls->params->penalty, reach = half_penalty / decay;
  for (size_t o = 0; o < shape->targets; o++) {
    const double *gradient = rls->vectors + (1 + o) * padded;
    const double *h = rls->coefficients + o * padded;
    double *shift = rls->gains + (1 + o) * padded;
    const double overlap = kernels->dot(gain, gradient, shape->padded);
    const double cost =
        half_penalty * reach *
        (kernels->dot(shift, gradient, shape->padded) - inverse * overlap * overlap);
    kernels->combine(shift, reach * inverse * overlap, gain, -reach, shift, shape->padded);
    const double share =
        si_noise_known(noise)
            ? si_shift_share(shape, rls->params, h, shift, cost,
                             decay * si_noise_estimate_of(noise, rls->params, NULL, o).factor)
            : 1;
    kernels->combine(rls->shifted + o * padded, 1, h, share, shift, shape->padded);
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

static si_frame_view view_of(si_rls *rls, const double *x, const double *errors, size_t stride) {
  return (si_frame_view){
      &rls->antiwindup.powers, &rls->noise, rls->coefficients, x, errors, stride};
}

/* Forgets, and returns the frame's measurement variance. */
static double weigh(si_rls *rls, const double *x, const double *errors) {
  const si_weights weights = si_rls_weights(rls);
  const double before = rls->p.decay, decay = before * si_rls_forgetting(rls)->lambda;
  double variance = si_frame_variance(&weights, rls->innovations.count, decay, errors,
                                      rls->shape->targets, rls->leverage);
  const double usual = decay * weights.base;
  const si_frame_view frame = view_of(rls, x, errors, 1);
  rls->left_out = weights.gains && si_screen_finds_glitch(&rls->screen, &frame);
  if (rls->left_out) {
    rls->noise.has_glitch |=
        SI_LEAST_KEPT_WEIGHT * variance > decay && si_errors_are_a_glitch(&frame);
    variance = si_greater(variance, LEFT_OUT * (usual + rls->leverage));
  } else if (weights.gains && rls->leverage > usual && !si_errors_are_a_glitch(&frame)) {
    /* Far from the other frames the model is only an extrapolation, so its error counts for less.
     */
    si_powers_accept(&rls->antiwindup.powers, x);
    if (si_frame_is_leverage_outlier(&weights, rls->leverage, variance, decay))
      variance = usual * (1 + (variance + rls->leverage) / (usual + rls->leverage));
  }
  /* Every outlier is selected, and few other frames are. They must not use up the memory. */
  const bool outlier = weights.gains && SI_LEAST_KEPT_WEIGHT * variance > decay * weights.base;
  rls->p.decay = outlier && si_rls_threshold(rls) >= 0 ? before : decay;
  return variance;
}

/* psi += gain (the error that the update leaves - x'psi) / pivot. */
static void update_sensitivity(si_rls *rls, const double *x, const double *errors, double variance,
                               double inverse) {
  const si_shape *shape = rls->shape;
  for (size_t o = 0; o < shape->targets; o++) {
    const double slope =
        rls->kernels->dot(rls->memory.sensitivity + o * shape->padded, x, shape->padded);
    rls->innovations.slopes[o * SI_ERROR_STRIDE + rls->innovations.count] = slope;
    rls->slopes[o] = variance * inverse * errors[o] - slope;
  }
  rls->kernels->add_outer(shape, rls->memory.sensitivity, rls->slopes, inverse, rls->gains);
}

void si_rls_keep_rejected(si_rls *rls, double lost, const double *x, const double *y,
                          const double *errors, size_t stride) {
  const si_weighted_fit fit = si_rls_fit(rls);
  const si_frame_view frame = view_of(rls, x, errors, stride);
  if (si_errors_are_a_glitch(&frame))
    rls->noise.has_glitch = true;
  else
    si_rejected_add(&rls->rejected, &fit, lost, x, y, errors, stride);
}

static bool keeps_rejected(const si_rls *rls, size_t frame) {
  return si_frame_is_rejected(&rls->innovations, frame) && si_params_weigh_by_noise(rls->params) &&
         !rls->variances;
}

static void keep_rejected(si_rls *rls, size_t frame, const double *x, const double *y) {
  const si_innovations *innovations = &rls->innovations;
  rls->surprises += rls->noise.base == 1;
  si_rls_keep_rejected(rls, 1 / innovations->decay[frame] - 1 / innovations->variance[frame], x, y,
                       innovations->errors + frame, SI_ERROR_STRIDE);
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

/* A sensor may also rest at 0, as the model predicts or has yet to learn. */
static bool is_plausible(si_rls *rls, const double *x, const double *errors) {
  const double size = SI_TRIM_LIMIT * si_noise_size(&rls->noise, errors);
  return size < 1 || size < 1 + si_rls_leverage(rls, x);
}

bool si_rls_skips_dropout(si_rls *rls, const double *frame, const double *x, const double *errors) {
  if (!rls->screen.is_noisy || !si_screen_finds_dropout(&rls->screen, frame) ||
      is_plausible(rls, x, errors))
    return false;
  rls->noise.outliers += si_noise_is_outlier(&rls->noise, errors);
  si_rls_pass_over(rls, &(double){0}, 0);
  return true;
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
  const bool first = rls->offset_unknown;
  if (first)
    weighed = errors = absorb_offset(rls, errors);
  const bool sparse = is_sparse(rls);
  const double *regressor = sparse ? rls->vectors : x;
  /* S-RLS is w = S p from p = 0, so a guessed w serves only the first error and the first F. */
  if (rls->fresh && rls->start_is_guess && rls->params->epsilon > 0)
    memset(rls->coefficients, 0, (size_t)shape->targets * shape->padded * sizeof(double));
  rls->fresh = false;
  if (sparse)
    rls->kernels->row_errors(shape, rls->coefficients, regressor, y, rls->steps);
  /* That error of 0 is no fit. eta would pin the constant term to it for good. */
  const double variance =
      weigh(rls, x, weighed) + (first && rls->params->eta > 0 ? rls->leverage : 0);
  const double leverage = si_greater(rls->leverage, 0);
  const double inverse = si_covariance_update(p, regressor, rls->gains, leverage, variance);
  rls->kernels->add_outer(shape, rls->coefficients, sparse ? rls->steps : errors, inverse,
                          rls->gains);
  if (si_rls_tunes_memory(rls))
    update_sensitivity(rls, regressor, sparse ? rls->steps : errors, variance, inverse);
  rls->has_shift = sparse && rls->params->beta > 0;
  if (rls->has_shift)
    shift_coefficients(rls, inverse);
  record(rls, weighed, 1, variance, leverage);
  if (!rls->left_out && keeps_rejected(rls, rls->innovations.count - 1))
    keep_rejected(rls, rls->innovations.count - 1, regressor, y);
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
                        .sensitivity = si_rls_tunes_memory(rls) ? rls->memory.sensitivity : NULL,
                        .pauses = si_rls_is_agile(rls) && rls->noise.base == 1,
                        .lambda = si_rls_forgetting(rls)->lambda,
                        .decay = rls->p.decay,
                        .weights = si_rls_weights(rls),
                        .innovations = &rls->innovations};
}

unsigned si_rls_learn_tiles(si_rls *rls, si_block block) {
  si_recursion recursion = block_recursion(rls);
  /* Any tile may be the first to excite a term. */
  block.count = rls->p.unexcited ? SI_TILE : block.count;
  block.count = si_screen_passes_tiles(&rls->screen, block);
  if (block.count == 0)
    return 0;
  block.count = rls->kernels->learn_block(&recursion, block) / SI_TILE * SI_TILE;
  rls->p.decay = recursion.decay;
  if (block.count == 0)
    return 0;
  rls->has_shift = rls->fresh = false;
  si_screen_note_tiles(&rls->screen, block);
  rls->updates += block.count;
  for (size_t k = 0, frame = rls->innovations.count - block.count;
       recursion.lost_weight && k < block.count; k++, frame++) {
    if (keeps_rejected(rls, frame)) {
      rls->kernels->gather(rls->shape, block.base + k, rls->row, rls->steps);
      keep_rejected(rls, frame, rls->row, rls->steps);
    }
  }
  return block.count;
}

unsigned si_rls_dry_run(si_rls *rls, si_block tile) {
  si_recursion recursion = block_recursion(rls);
  recursion.dry_run = true;
  return rls->kernels->learn_block(&recursion, si_block_part(tile, 0, SI_TILE));
}
