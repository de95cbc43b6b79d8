/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "rls/rls.h"

/* The stored P is rescaled when forgetting has taken it this far from the true one. */
#define SMALLEST_DECAY 1e-30
/* gamma-bar's automatic value is this many noise variances, as on the slides. */
#define SELECTION_VARIANCES 5.0
/* A variance this far above the fast scale is left over from worse times. */
#define STALE_VARIANCE 4.0
/* Surprising frames that end an agile epoch early. */
#define ALERTING_SURPRISES 4

void si_rls_place(si_rls *rls, const si_shape *shape, const si_params *params,
                  const si_kernels *kernels, si_arena *arena) {
  const size_t m = shape->targets;
  const size_t padded = shape->padded;
  *rls = (si_rls){.shape = shape, .params = params, .kernels = kernels};
  si_covariance_place(&rls->p, shape, kernels, arena);
  si_noise_place(&rls->noise, shape, kernels, arena);
  si_antiwindup_place(&rls->antiwindup, shape, kernels, arena);
  si_screen_place(&rls->screen, shape, kernels, arena);
  si_memory_place(&rls->memory, shape, arena);
  si_error_bars_place(&rls->error_bars, shape, arena);
  if (params->robust)
    si_rejected_place(&rls->rejected, shape, kernels, arena);
  rls->innovations.slopes = si_arena_take(arena, m * SI_ERROR_STRIDE, sizeof(double));

  rls->innovations.errors = si_arena_take(arena, m * SI_ERROR_STRIDE, sizeof(double));
  rls->innovations.decay = si_arena_take(arena, SI_ERROR_STRIDE, sizeof(double));
  rls->innovations.variance = si_arena_take(arena, SI_ERROR_STRIDE, sizeof(double));
  rls->innovations.leverage = si_arena_take(arena, SI_ERROR_STRIDE, sizeof(double));
  rls->coefficients = si_arena_take(arena, m * padded, sizeof(double));
  rls->shifted = si_arena_take(arena, m * padded, sizeof(double));
  rls->vectors = si_arena_take(arena, (1 + m) * padded, sizeof(double));
  rls->gains = si_arena_take(arena, (1 + m) * padded, sizeof(double));
  rls->steps = si_arena_take(arena, m, sizeof(double));
  rls->slopes = si_arena_take(arena, m, sizeof(double));
  rls->row = si_arena_take(arena, padded, sizeof(double));
}

uint64_t si_rls_outliers(const si_rls *rls) {
  return rls->noise.outliers + si_noise_count_outliers(&rls->noise, rls->params, &rls->innovations);
}

void si_rls_restart(si_rls *rls) {
  const size_t count = (size_t)rls->shape->targets * rls->shape->padded;
  for (size_t i = 0; i < count; i++)
    if (!isfinite(rls->coefficients[i]))
      rls->coefficients[i] = 0;
  rls->noise.outliers = si_rls_outliers(rls);
  rls->innovations.count = rls->surprises = 0;
  rls->has_shift = false;
  rls->noise_threshold = -1;
  si_covariance_reset(&rls->p);
  si_noise_restart(&rls->noise);
  si_antiwindup_reset(&rls->antiwindup);
  si_screen_reset(&rls->screen);
  si_memory_reset(&rls->memory, rls->params);
  si_error_bars_reset(&rls->error_bars);
  if (rls->params->robust)
    si_rejected_clear(&rls->rejected);
  rls->jumps++;
}

static void archive_innovations(si_innovations *innovations, size_t targets, si_archive *archive) {
  si_archive_count(archive, &innovations->count, SI_BLOCK - 1);
  for (size_t o = 0; o < targets; o++) {
    si_archive_reals(archive, innovations->errors + o * SI_ERROR_STRIDE, innovations->count);
    si_archive_reals(archive, innovations->slopes + o * SI_ERROR_STRIDE, innovations->count);
  }
  si_archive_reals(archive, innovations->decay, innovations->count);
  si_archive_reals(archive, innovations->variance, innovations->count);
  si_archive_reals(archive, innovations->leverage, innovations->count);
}

void si_rls_archive(si_rls *rls, si_archive *archive) {
  const si_shape *shape = rls->shape;
  si_covariance_archive(&rls->p, archive);
  si_noise_archive(&rls->noise, archive);
  si_antiwindup_archive(&rls->antiwindup, archive);
  si_screen_archive(&rls->screen, archive);
  si_memory_archive(&rls->memory, rls->params, archive);
  si_error_bars_archive(&rls->error_bars, archive);
  if (rls->params->robust)
    si_rejected_archive(&rls->rejected, archive);
  archive_innovations(&rls->innovations, shape->targets, archive);
  si_archive_flag(archive, &rls->has_shift);
  for (size_t o = 0; o < shape->targets; o++) {
    si_archive_reals(archive, rls->coefficients + o * shape->padded, shape->terms);
    si_archive_reals(archive, rls->shifted + o * shape->padded, rls->has_shift ? shape->terms : 0);
  }
  si_archive_count(archive, &rls->surprises, SI_BLOCK);
  si_archive_flag(archive, &rls->fresh);
  si_archive_flag(archive, &rls->start_is_guess);
  si_archive_flag(archive, &rls->offset_unknown);
  si_archive_real(archive, &rls->noise_threshold);
  si_archive_bits(archive, &rls->updates);
}

const double *si_rls_coefficients(const si_rls *rls) {
  return rls->has_shift && rls->params->beta > 0 ? rls->shifted : rls->coefficients;
}

void si_rls_read_from(si_rls *rls, const si_shape *shape) {
  rls->shape = rls->p.shape = rls->screen.shape = rls->antiwindup.powers.shape = shape;
}

si_weights si_rls_weights(const si_rls *rls) {
  return rls->variances ? (si_weights){.variances = rls->variances}
                        : si_noise_weights(&rls->noise, rls->params);
}

unsigned si_rls_epoch(const si_rls *rls) {
  const si_covariance *p = &rls->p;
  const unsigned n = rls->shape->terms, longest = si_rls_forgetting(rls)->epoch;
  /* Epochs are short at first, so that scales and weights start early. */
  if (p->factored_left && p->unexcited < n &&
      (!si_noise_known(&rls->noise) || si_params_weigh_by_noise(rls->params)))
    return si_min(longest, SI_TILE);

  const bool alert = rls->noise.rise > SI_RAISED || rls->surprises >= ALERTING_SURPRISES;
  return alert && si_rls_is_agile(rls) ? si_min(longest, SI_TILE) : longest;
}

/* Targets that read exactly 0 until now were muted. Their frames keep the weight of one for each
 * term, without which the first predictions would click. */
static double forget_muted_start(si_rls *rls) {
  if (rls->noise.age == 0 || !si_powers_were_muted(&rls->antiwindup.powers))
    return 1;
  const double discount = si_lesser(si_unknowns(rls->shape) / rls->memory.span, 1);
  rls->memory.span *= discount;
  rls->p.decay *= discount;
  return discount;
}

/* Returns the factor by which the weights of all earlier frames were scaled. */
static double update_memory(si_rls *rls, bool scaled) {
  const si_innovations *innovations = &rls->innovations;
  si_memory_count(&rls->memory,
                  innovations->decay[innovations->count - 1] * si_rls_forgetting(rls)->lambda /
                      innovations->decay[0],
                  innovations->count);
  if (!si_rls_tunes_memory(rls) || rls->params->is_swept)
    return 1;
  if (!scaled)
    return forget_muted_start(rls);
  const double fall = si_noise_follow_fall(&rls->noise);
  rls->memory.span *= fall;
  const double discount = fall * si_memory_choose(&rls->memory, rls->params, &rls->noise,
                                                  innovations, rls->antiwindup.underexcited);
  rls->p.decay *= discount;
  return discount;
}

bool si_rls_check_rejected(si_rls *rls) {
  const si_weighted_fit fit = si_rls_fit(rls);
  if (!si_rejected_check(&rls->rejected, &fit))
    return false;
  si_memory_clear_tests(&rls->memory);
  si_error_bars_reset(&rls->error_bars);
  rls->jumps++;
  return true;
}

static void rescale(si_rls *rls) {
  const double factor = 1 / rls->p.decay;
  si_symmetric_scale(&rls->p.matrix, factor);
  si_noise_rescale(&rls->noise, factor);
  if (rls->params->robust)
    si_rejected_rescale(&rls->rejected, factor);
  si_error_bars_skip_batch(&rls->error_bars);
  rls->antiwindup.checked_decay *= factor;
  rls->p.decay = 1;
}

static void limit_covariance(si_rls *rls, const double *anchor) {
  si_covariance *p = &rls->p;
  const si_inspection check = {p,           rls->coefficients, anchor,
                               &rls->noise, rls->params,       si_rls_forgetting(rls)};
  const unsigned before = rls->antiwindup.pseudo_measurements;
  if (p->factored_left == 1 || p->decay < SMALLEST_DECAY)
    si_antiwindup_end_start(&rls->antiwindup, &check);
  if (p->decay < SMALLEST_DECAY)
    rescale(rls);
  if (si_antiwindup_is_due(&rls->antiwindup, p, rls->params)) {
    if (!si_antiwindup_check(&rls->antiwindup, &check))
      si_rls_restart(rls);
    si_screen_update(&rls->screen, &rls->antiwindup.powers, &rls->noise, rls->params, p,
                     rls->coefficients);
    /* After strong forgetting, A and V V' would each be far larger than their difference. */
    si_symmetric_flush(&p->matrix);
  }
  if (rls->antiwindup.pseudo_measurements != before)
    si_error_bars_skip_batch(&rls->error_bars);
}

/* A threshold set by a poor model would be so high that it picked nothing but outliers. */
static double noise_threshold(const si_rls *rls) {
  if (rls->params->gamma_bar >= 0 ||
      !si_noise_is_steady(&rls->noise, rls->params, si_rls_forgetting(rls)))
    return -1;
  double variance = 0;
  for (unsigned o = 0; o < rls->shape->targets; o++)
    variance += si_lesser(si_noise_estimate_of(&rls->noise, rls->params, NULL, o).variance,
                          STALE_VARIANCE * rls->noise.targets[o].fast);
  return SELECTION_VARIANCES * variance;
}

double si_rls_end_epoch(si_rls *rls, const double *anchor) {
  const bool own_weight = si_params_weigh_by_noise(rls->params);
  const bool scaled = rls->noise.rise > 0;
  si_powers_collect(&rls->antiwindup.powers, &rls->noise);
  si_noise_update(&rls->noise, rls->params, &rls->innovations, si_rls_tunes_memory(rls));
  if (rls->params->eta > 0)
    si_error_bars_follow_eta(&rls->error_bars, &rls->p, rls->coefficients, &rls->noise, rls->params,
                             &rls->innovations);
  else
    rls->error_bars.follows_eta = false;
  const double discount = update_memory(rls, scaled);
  rls->epoch_frames = rls->innovations.count;
  rls->innovations.count = rls->surprises = 0;
  if (own_weight)
    si_rls_check_rejected(rls);
  limit_covariance(rls, anchor);
  if (own_weight && si_error_bars_count(&rls->error_bars, rls->epoch_frames, rls->memory.span))
    si_error_bars_end_batch(&rls->error_bars, &rls->p, rls->coefficients, &rls->noise, rls->params);
  rls->noise_threshold = noise_threshold(rls);
  /* Lets the next block start with an empty panel, and so take one pass over P. */
  if (rls->p.matrix.waiting >= SI_BLOCK / 2)
    si_symmetric_flush(&rls->p.matrix);
  return discount;
}
