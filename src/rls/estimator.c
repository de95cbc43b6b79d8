/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An estimator's memory and its housekeeping. */
#include "rls/estimator-parts.h"

/* The stored P is rescaled when forgetting has taken it this far from the true one. */
#define SMALLEST_DECAY 1e-30

void si_estimator_place(si_estimator *estimator, const si_shape *shape, const si_params *params,
                        const si_kernels *kernels, si_arena *arena) {
  const size_t m = shape->targets;
  const size_t padded = shape->padded;
  *estimator = (si_estimator){.shape = shape, .params = params, .kernels = kernels};
  si_covariance_place(&estimator->p, shape, kernels, arena);
  si_noise_place(&estimator->noise, shape, params, kernels, arena);
  si_antiwindup_place(&estimator->guard, shape, kernels, arena);
  si_preview_place(&estimator->preview, m, padded, arena);
  for (si_change_kind kind = 0; kind < SI_CHANGE_KINDS; kind++)
    si_change_place(&estimator->changes[kind], kind, shape, kernels, arena);
  if (params->prune)
    estimator->guard.pruner = estimator->pruner = si_pruner_place(shape, params, kernels, arena);
  estimator->innovations.errors = si_arena_take(arena, m * SI_ERROR_STRIDE, sizeof(double));
  estimator->innovations.decay = si_arena_take(arena, SI_ERROR_STRIDE, sizeof(double));
  estimator->innovations.cost = si_arena_take(arena, SI_ERROR_STRIDE, sizeof(double));
  estimator->innovations.spread = si_arena_take(arena, SI_ERROR_STRIDE, sizeof(double));
  estimator->coefficients = si_arena_take(arena, m * padded, sizeof(double));
  estimator->shifted = si_arena_take(arena, m * padded, sizeof(double));
  estimator->vectors = si_arena_take(arena, (1 + m) * padded, sizeof(double));
  estimator->gains = si_arena_take(arena, (1 + m) * padded, sizeof(double));
  estimator->row = si_arena_take(arena, padded, sizeof(double));
  estimator->targets = si_arena_take(arena, m, sizeof(double));
  estimator->errors = si_arena_take(arena, m, sizeof(double));
  estimator->tile_errors = si_arena_take(arena, m * SI_ERROR_STRIDE, sizeof(double));
  estimator->steps = si_arena_take(arena, m, sizeof(double));
}

uint64_t si_estimator_outliers(const si_estimator *estimator) {
  return estimator->noise.outliers +
         si_noise_count_outliers(&estimator->noise, &estimator->innovations);
}

void si_estimator_restart(si_estimator *estimator) {
  const size_t count = (size_t)estimator->shape->targets * estimator->shape->padded;
  for (size_t i = 0; i < count; i++)
    if (!isfinite(estimator->coefficients[i]))
      estimator->coefficients[i] = 0;
  estimator->noise.outliers = si_estimator_outliers(estimator);
  estimator->innovations.count = 0;
  estimator->has_shift = false;
  estimator->noise_threshold = -1;
  si_covariance_reset(&estimator->p);
  si_noise_restart(&estimator->noise);
  si_antiwindup_reset(&estimator->guard);
  for (si_change_kind kind = 0; kind < SI_CHANGE_KINDS; kind++)
    si_change_reset(&estimator->changes[kind]);
  if (estimator->pruner)
    si_pruner_reset(estimator->pruner, estimator->coefficients);
}

static bool detects(si_estimator *estimator, si_change_kind kind) {
  return si_change_detect(&estimator->changes[kind], estimator->coefficients, &estimator->noise,
                          estimator->params);
}

/* Returns the factor by which the weights of all earlier frames were scaled. */
static double respond_to_errors(si_estimator *estimator, double discount) {
  si_noise *noise = &estimator->noise;
  const bool weighs = si_params_weigh_by_noise(estimator->params);
  if (weighs && detects(estimator, SI_CHANGE_OF_BAND))
    si_noise_relent(noise);
  if (detects(estimator, SI_CHANGE_OF_PLANT)) {
    discount *= si_noise_accept_level(noise);
    /* What the guard took for a pause may have been the new plant's input. */
    si_antiwindup_reset(&estimator->guard);
    si_powers_reset(&estimator->guard.powers);
  }
  if (!weighs)
    return 1;
  estimator->p.decay *= discount;
  return discount;
}

static void rescale(si_estimator *estimator) {
  const double factor = 1 / estimator->p.decay;
  si_symmetric_scale(&estimator->p.matrix, factor);
  si_noise_rescale(&estimator->noise, factor);
  estimator->guard.checked_decay *= factor;
  estimator->p.decay = 1;
}

static void guard_against_wind_up(si_estimator *estimator) {
  si_covariance *p = &estimator->p;
  if (!si_antiwindup_check(&estimator->guard, p, estimator->coefficients, &estimator->noise,
                           estimator->params))
    si_estimator_restart(estimator);
  /* After strong forgetting, A and V V' would each be far larger than their difference. */
  si_symmetric_flush(&p->matrix);
}

static void keep_house(si_estimator *estimator) {
  const si_params *params = estimator->params;
  si_covariance *p = &estimator->p;
  const bool loud = si_powers_collect(&estimator->guard.powers, &estimator->noise);
  double discount = si_noise_update(&estimator->noise, &estimator->innovations, loud);
  estimator->innovations.count = 0;
  discount = respond_to_errors(estimator, discount);
  if (p->factored_left == 1 || p->decay < SMALLEST_DECAY)
    si_antiwindup_end_start(&estimator->guard, p, estimator->coefficients, &estimator->noise);
  if (p->decay < SMALLEST_DECAY)
    rescale(estimator);
  if (si_antiwindup_is_due(&estimator->guard, p, params))
    guard_against_wind_up(estimator);
  estimator->noise_threshold = si_estimator_noise_threshold(estimator);
  /* Lets the next block start with an empty panel, and so take one pass over P. */
  if (p->matrix.waiting >= SI_BLOCK / 2)
    si_symmetric_flush(&p->matrix);
  if (estimator->pruner)
    si_pruner_keep_house(estimator->pruner, p, &estimator->noise, estimator->coefficients,
                         discount);
}

/* Epochs are short until the noise is known, so that weights start early. */
static unsigned epoch_length(const si_estimator *estimator) {
  const si_covariance *p = &estimator->p;
  const bool starting = p->factored_left && p->dormant < estimator->shape->terms &&
                        !si_noise_known(&estimator->noise);
  return si_min(estimator->params->epoch, starting ? SI_TILE : SI_BLOCK);
}

unsigned si_estimator_room(const si_estimator *estimator) {
  const unsigned epoch = epoch_length(estimator);
  return epoch - (estimator->clock & (epoch - 1));
}

void si_estimator_advance(si_estimator *estimator, unsigned frames) {
  estimator->clock += frames;
  if ((estimator->clock & (epoch_length(estimator) - 1)) == 0 && estimator->innovations.count)
    keep_house(estimator);
}
