/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "rls/rls.h"

/* The stored P is rescaled when forgetting has taken it this far from the true one. */
#define SMALLEST_DECAY 1e-30
/* gamma-bar's automatic value is this many noise variances, as on the slides. */
#define SELECTION_VARIANCES 5.0
/* A variance this far above the level is left over from worse times. */
#define LEVEL_SLACK 4.0

void si_rls_place(si_rls *rls, const si_shape *shape, const si_params *params,
                  const si_kernels *kernels, si_arena *arena) {
  const size_t m = shape->targets;
  const size_t padded = shape->padded;
  *rls = (si_rls){.shape = shape, .params = params, .kernels = kernels};
  si_covariance_place(&rls->p, shape, kernels, arena);
  si_noise_place(&rls->noise, shape, params, kernels, arena);
  si_antiwindup_place(&rls->antiwindup, shape, kernels, arena);

  for (si_change_kind kind = 0; kind < SI_CHANGE_KINDS; kind++)
    si_change_place(&rls->changes[kind], kind, shape, kernels, arena);

  rls->innovations.errors = si_arena_take(arena, m * SI_ERROR_STRIDE, sizeof(double));
  rls->innovations.decay = si_arena_take(arena, SI_ERROR_STRIDE, sizeof(double));
  rls->innovations.variance = si_arena_take(arena, SI_ERROR_STRIDE, sizeof(double));
  rls->innovations.leverage = si_arena_take(arena, SI_ERROR_STRIDE, sizeof(double));
  rls->coefficients = si_arena_take(arena, m * padded, sizeof(double));
  rls->shifted = si_arena_take(arena, m * padded, sizeof(double));
  rls->vectors = si_arena_take(arena, (1 + m) * padded, sizeof(double));
  rls->gains = si_arena_take(arena, (1 + m) * padded, sizeof(double));
  rls->steps = si_arena_take(arena, m, sizeof(double));
}

uint64_t si_rls_outliers(const si_rls *rls) {
  return rls->noise.outliers + si_noise_count_outliers(&rls->noise, &rls->innovations);
}

void si_rls_restart(si_rls *rls) {
  const size_t count = (size_t)rls->shape->targets * rls->shape->padded;
  for (size_t i = 0; i < count; i++)
    if (!isfinite(rls->coefficients[i]))
      rls->coefficients[i] = 0;
  rls->noise.outliers = si_rls_outliers(rls);
  rls->innovations.count = 0;
  rls->has_shift = false;
  rls->noise_threshold = -1;
  si_covariance_reset(&rls->p);
  si_noise_restart(&rls->noise);
  si_antiwindup_reset(&rls->antiwindup);
  for (si_change_kind kind = 0; kind < SI_CHANGE_KINDS; kind++)
    si_change_reset(&rls->changes[kind]);
  rls->restarts++;
}

static void archive_innovations(si_innovations *innovations, size_t targets, si_archive *archive) {
  si_archive_count(archive, &innovations->count, SI_BLOCK - 1);
  for (size_t o = 0; o < targets; o++)
    si_archive_reals(archive, innovations->errors + o * SI_ERROR_STRIDE, innovations->count);
  si_archive_reals(archive, innovations->decay, innovations->count);
  si_archive_reals(archive, innovations->variance, innovations->count);
  si_archive_reals(archive, innovations->leverage, innovations->count);
}

void si_rls_archive(si_rls *rls, si_archive *archive) {
  const si_shape *shape = rls->shape;
  si_covariance_archive(&rls->p, archive);
  si_noise_archive(&rls->noise, archive);
  si_antiwindup_archive(&rls->antiwindup, archive);
  for (si_change_kind kind = 0; kind < SI_CHANGE_KINDS; kind++)
    si_change_archive(&rls->changes[kind], archive);
  archive_innovations(&rls->innovations, shape->targets, archive);
  si_archive_flag(archive, &rls->has_shift);
  for (size_t o = 0; o < shape->targets; o++) {
    si_archive_reals(archive, rls->coefficients + o * shape->padded, shape->terms);
    si_archive_reals(archive, rls->shifted + o * shape->padded, rls->has_shift ? shape->terms : 0);
  }
  si_archive_flag(archive, &rls->fresh);
  si_archive_flag(archive, &rls->start_is_guess);
  si_archive_flag(archive, &rls->offset_unknown);
  si_archive_real(archive, &rls->noise_threshold);
  si_archive_bits(archive, &rls->updates);
}

const double *si_rls_coefficients(const si_rls *rls) {
  return rls->has_shift && rls->params->beta > 0 ? rls->shifted : rls->coefficients;
}

static bool detects(si_rls *rls, si_change_kind kind) {
  return si_change_detect(&rls->changes[kind], rls->coefficients, &rls->noise, rls->params);
}

/* Returns the factor by which the weights of all earlier frames were scaled. */
static double respond_to_errors(si_rls *rls, double discount) {
  si_noise *noise = &rls->noise;
  const bool weighs = si_params_weigh_by_noise(rls->params);
  if (weighs && detects(rls, SI_CHANGE_OF_BAND))
    si_noise_relent(noise);
  if (detects(rls, SI_CHANGE_OF_PLANT)) {
    discount *= si_noise_accept_level(noise);
    /* What anti-windup took for a pause may have been the new plant's input. */
    si_antiwindup_reset(&rls->antiwindup);
    si_powers_reset(&rls->antiwindup.powers);
  }
  if (!weighs)
    return 1;
  rls->p.decay *= discount;
  return discount;
}

static void rescale(si_rls *rls) {
  const double factor = 1 / rls->p.decay;
  si_symmetric_scale(&rls->p.matrix, factor);
  si_noise_rescale(&rls->noise, factor);
  rls->antiwindup.checked_decay *= factor;
  rls->p.decay = 1;
}

/* A threshold set by a poor model would be so high that it picked nothing but outliers. */
static double noise_threshold(const si_rls *rls) {
  if (rls->params->gamma_bar >= 0 || !si_noise_is_steady(&rls->noise))
    return -1;
  double variance = 0;
  for (unsigned o = 0; o < rls->shape->targets; o++)
    variance += si_lesser(si_noise_variance(&rls->noise, NULL, o),
                          LEVEL_SLACK * rls->noise.targets[o].level);
  return SELECTION_VARIANCES * variance;
}

static void limit_covariance(si_rls *rls, const double *anchor) {
  si_covariance *p = &rls->p;
  if (!si_antiwindup_check(&rls->antiwindup, p, rls->coefficients, anchor, &rls->noise,
                           rls->params))
    si_rls_restart(rls);
  /* After strong forgetting, A and V V' would each be far larger than their difference. */
  si_symmetric_flush(&p->matrix);
}

double si_rls_end_epoch(si_rls *rls, const double *anchor) {
  const si_params *params = rls->params;
  si_covariance *p = &rls->p;
  const bool loud = si_powers_collect(&rls->antiwindup.powers, &rls->noise);
  double discount = si_noise_update(&rls->noise, &rls->innovations, loud);
  rls->innovations.count = 0;
  discount = respond_to_errors(rls, discount);
  if (p->factored_left == 1 || p->decay < SMALLEST_DECAY)
    si_antiwindup_end_start(&rls->antiwindup, p, rls->coefficients, &rls->noise);
  if (p->decay < SMALLEST_DECAY)
    rescale(rls);
  if (si_antiwindup_is_due(&rls->antiwindup, p, params))
    limit_covariance(rls, anchor);
  rls->noise_threshold = noise_threshold(rls);
  /* Lets the next block start with an empty panel, and so take one pass over P. */
  if (p->matrix.waiting >= SI_BLOCK / 2)
    si_symmetric_flush(&p->matrix);
  return discount;
}

/* Epochs are short until the noise is known, so that weights start early. */
unsigned si_rls_epoch(const si_rls *rls) {
  const si_covariance *p = &rls->p;
  const bool starting =
      p->factored_left && p->unexcited < rls->shape->terms && !si_noise_known(&rls->noise);
  return si_min(rls->params->epoch, starting ? SI_TILE : SI_BLOCK);
}
