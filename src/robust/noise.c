/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "robust/noise.h"

#include "util/quantiser.h"

#include <stddef.h>
#include <string.h>

/* Errors this far below the target's power are rounding, whose ups and downs mean nothing. */
#define ROUNDING_SHARE 1e-28
/* Frames with z beyond this many variances, 4.5 deviations, are outliers. */
#define OUTLIER_LIMIT 20.0
/* Four steps of a quantiser, squared, over its rounding variance. Smaller errors keep their weight,
 * or small counts, which are skewed, would be fitted low. */
#define LEAST_OUTLIER (16 / SI_ROUNDING_VARIANCE)
/* That holds if the errors reach this share of the rounding variance. Otherwise the steps are the
 * signal's own. */
#define FLICKER_SHARE 0.05
/* A frame whose x'Px exceeds this meets a diffuse prior, and says nothing of the noise. */
#define DIFFUSE_LEVERAGE 1e4
/* Frames from which a variance is good to about 30%. A stored one counts as that many. */
#define KNOWN_FRAMES 24.0
/* Errors are mostly noise once there have been 2n frames and this many more, the fast scale has not
 * been raised for a memory, and the model's uncertainty is under this share of it, beyond twice
 * what a short memory must leave. */
#define STEADY_MARGIN 128.0
#define STEADY_SHARE 0.06

void si_noise_place(si_noise *noise, const si_shape *shape, const si_kernels *kernels,
                    si_arena *arena) {
  *noise = (si_noise){.shape = shape, .kernels = kernels};
  noise->targets = si_arena_take(arena, shape->targets, sizeof(si_target_noise));
  noise->gains = si_arena_take(arena, shape->targets, sizeof(double));
}

static void derive_weights(si_noise *noise) {
  const unsigned m = noise->shape->targets;
  double excess = 0;
  noise->rise = 0;
  for (unsigned o = 0; o < m; o++) {
    const si_target_noise *target = &noise->targets[o];
    const double share = target->fast > 0 ? 1 / (m * target->nominal) : 0;
    const bool flickers = target->inlier_sum > FLICKER_SHARE * target->least * target->inliers;
    const double limit =
        si_greater(SI_TRIM_LIMIT * target->nominal, flickers ? LEAST_OUTLIER * target->least : 0);
    noise->gains[o] = target->fast > 0 ? 1 / (m * limit) : 0;
    excess += share * target->fast;
    noise->rise += target->fast > 0 ? target->fast / (m * target->usual) : 0;
  }
  noise->excess = si_greater(excess, 1);
  noise->base = si_greater(excess + 1 - SI_RAISED, 1);
}

void si_noise_restart(si_noise *noise) {
  for (si_target_noise *target = noise->targets; target < noise->targets + noise->shape->targets;
       target++)
    target->residual = target->score_squares = target->response = target->blind_response = 0;
  noise->weight = noise->step = 0;
  noise->unknown = si_unknowns(noise->shape);
}

void si_noise_assume(si_noise *noise, unsigned o, double variance) {
  si_target_noise *target = &noise->targets[o];
  target->fast = target->nominal = target->usual =
      si_greater(variance, target->least + SI_SMALLEST_SCALE);
  derive_weights(noise);
}

void si_noise_reset(si_noise *noise, const double *deviations) {
  memset(noise->targets, 0, noise->shape->targets * sizeof(si_target_noise));
  si_noise_restart(noise);
  noise->age = noise->glitch_frames = 0;
  noise->raised_at = -INFINITY;
  noise->has_glitch = false;
  derive_weights(noise);
  if (!deviations)
    return;
  noise->weight = noise->age = KNOWN_FRAMES;
  noise->unknown = 0;
  for (unsigned o = 0; o < noise->shape->targets; o++) {
    si_target_noise *target = &noise->targets[o];
    si_noise_assume(noise, o, deviations[o] * deviations[o]);
    target->inliers = KNOWN_FRAMES;
    target->inlier_sum = target->residual = target->score_squares = KNOWN_FRAMES * target->nominal;
  }
}

/* Makes room for the next epoch's standardised frames. */
static void advance(si_target_noise *target) {
  double latest[SI_NOISE_LAGS];
  memcpy(latest, target->slopes + target->whiteness.count, sizeof latest);
  memcpy(target->slopes, latest, sizeof latest);
  si_whiteness_advance(&target->whiteness);
}

void si_noise_archive(si_noise *noise, si_archive *archive) {
  for (si_target_noise *target = noise->targets; target < noise->targets + noise->shape->targets;
       target++) {
    si_archive_reals(archive, (double *)target,
                     offsetof(si_target_noise, whiteness) / sizeof(double));
    advance(target);
    si_archive_reals(archive, target->slopes, SI_NOISE_LAGS);
    si_whiteness_archive(&target->whiteness, archive);
    archive->failed |= !(target->recent_count >= 0 && target->recent_count <= SI_FAST_FRAMES);
  }
  si_archive_real(archive, &noise->weight);
  si_archive_real(archive, &noise->step);
  si_archive_real(archive, &noise->unknown);
  si_archive_real(archive, &noise->age);
  si_archive_real(archive, &noise->raised_at);
  si_archive_flag(archive, &noise->has_glitch);
  si_archive_real(archive, &noise->glitch_frames);
  si_archive_bits(archive, &noise->outliers);
  derive_weights(noise);
}

void si_noise_rescale(si_noise *noise, double factor) {
  noise->weight /= factor;
  for (si_target_noise *target = noise->targets; target < noise->targets + noise->shape->targets;
       target++) {
    target->score_squares /= factor * factor;
    target->residual /= factor;
    target->response /= factor;
    target->blind_response /= factor;
  }
}

/* A coarsely rounded target mostly repeats itself, and its steps are not outliers. */
void si_noise_observe(si_noise *noise, unsigned target, double power, double least_step) {
  noise->targets[target].power = power;
  noise->targets[target].least =
      ROUNDING_SHARE * power + (least_step < INFINITY ? SI_ROUNDING_VARIANCE * least_step : 0);
}

/* eta's weights have no usual size, so each frame's own stands in. */
static double usual_variance(const si_noise *noise, const si_params *params) {
  return params->eta > 0 ? 1 / SI_SMALLEST_SCALE : si_noise_weights(noise, params).base;
}

static double present_variance(const si_target_noise *target) {
  return si_greater(target->fast, target->nominal);
}

static si_innovation_sums sum_innovations(const si_noise *noise, const si_params *params,
                                          const si_innovations *innovations, unsigned o,
                                          const si_standardised *out) {
  const double variance = present_variance(&noise->targets[o]);
  const si_limits limits = {.usual = usual_variance(noise, params),
                            .variance = variance,
                            .outlier = variance > 0 ? OUTLIER_LIMIT * variance : INFINITY,
                            .diffuse = noise->unknown > 0 ? DIFFUSE_LEVERAGE : INFINITY,
                            .clip = SI_TRIM_LIMIT};
  return noise->kernels->sum_innovations(innovations, o, &limits, out);
}

/* Keeps the latest of the epoch's z that measure the noise. */
static void keep_recent(si_target_noise *target, unsigned frames, unsigned measured) {
  const unsigned taken = si_min(measured, SI_FAST_FRAMES);
  double *end = target->recent + SI_FAST_FRAMES;
  target->recent_count = si_lesser(target->recent_count + taken, SI_FAST_FRAMES);
  if (measured == frames && taken == SI_FAST_FRAMES) {
    memcpy(target->recent, target->squares + frames - SI_FAST_FRAMES, sizeof target->recent);
    return;
  }
  memmove(target->recent, target->recent + taken, (SI_FAST_FRAMES - taken) * sizeof(double));
  for (double *to = end; to > end - taken; frames--)
    if (target->squares[frames - 1] > 0)
      *--to = target->squares[frames - 1];
}

/* `step` is the share of H that the epoch has renewed, and `span` its share of the window. */
static void update_scales(const si_kernels *kernels, si_target_noise *target, double step,
                          double span) {
  const size_t count = (size_t)target->recent_count;
  if (count < SI_TILE)
    return;
  const double before = present_variance(target);
  const double least = target->least + SI_SMALLEST_SCALE;

  target->fast = si_greater(si_robust_variance(kernels, target->recent + SI_FAST_FRAMES - count,
                                               count, 0, target->nominal, NULL),
                            least);
  if (before == 0)
    target->nominal = target->usual = target->fast;
  /* The step as it would have been, had the new scale been known. */
  step *= si_lesser(before / target->fast, 1);
  target->nominal = si_greater(target->nominal + step * (target->fast - target->nominal), least);
  target->usual = si_greater(si_geometric_step(target->usual, target->fast, span), least);
}

static void add_sums(si_target_noise *target, const si_innovation_sums *sums, double memory) {
  const double kept = memory / (memory + sums->inliers);
  target->inliers = kept * target->inliers + sums->inliers;
  target->inlier_sum = kept * target->inlier_sum + sums->inlier_sum;
  target->residual += sums->residual;
  target->score_squares += sums->score_squares;
  target->response += sums->response;
  if (sums->inliers > 0)
    target->blind_response += sums->weight * sums->inlier_sum / sums->inliers;
}

void si_noise_update(si_noise *noise, const si_params *params, const si_innovations *innovations,
                     bool has_slopes) {
  const si_shape *shape = noise->shape;
  const double window = si_window_frames(si_unknowns(shape));
  si_innovation_sums sums = {0};
  double measured = 0;
  noise->had_outliers = false;
  for (unsigned o = 0; o < shape->targets; o++) {
    si_target_noise *target = &noise->targets[o];
    advance(target);
    const bool scaled = target->fast > 0;
    si_standardised out = si_noise_standardised(target);
    out.slopes = has_slopes ? out.slopes : NULL;
    sums = sum_innovations(noise, params, innovations, o, &out);
    add_sums(target, &sums, params->default_memory);

    keep_recent(target, innovations->count, (unsigned)sums.count);
    if (sums.count > 0)
      update_scales(noise->kernels, target,
                    noise->has_glitch ? 0 : si_lesser(sums.step / si_unknowns(shape), 1),
                    sums.count / window);
    si_whiteness_update(&target->whiteness, noise->kernels, innovations->count,
                        scaled ? sums.count : 0, window);
    measured = si_greater(measured, sums.count);
    noise->had_outliers |= sums.inliers < sums.count;
  }
  if (noise->had_outliers)
    noise->outliers += si_noise_count_outliers(noise, params, innovations);
  noise->step = sums.step / innovations->count;
  noise->weight += sums.weight;
  noise->unknown -= sums.diffuse;
  noise->age += measured;
  noise->glitch_frames = noise->has_glitch ? noise->glitch_frames + innovations->count : 0;
  noise->has_glitch = false;
  derive_weights(noise);
  if (noise->rise > SI_RAISED)
    noise->raised_at = noise->age;
}

double si_noise_follow_fall(si_noise *noise) {
  si_target_noise *const end = noise->targets + noise->shape->targets;
  double factor = 0;
  for (const si_target_noise *target = noise->targets; target < end; target++) {
    const double lately = si_greater(target->usual, target->fast);
    /* In a pause the errors are the target. A model fitted to loud noise makes far larger ones. */
    const bool pause =
        target->power <= SI_EXPLAINED * target->fast && target->fast <= SI_RAISED * target->power;
    if (!(SI_RAISED * lately < target->nominal && target->power > 0) || pause)
      return 1;
    factor = si_greater(2 * lately / target->nominal, factor);
  }
  for (si_target_noise *target = noise->targets; target < end; target++)
    target->nominal *= factor;
  derive_weights(noise);
  return factor;
}

/* For the sum over the targets of gain times z. */
static double outlier_threshold(const si_noise *noise) {
  return noise->excess * (OUTLIER_LIMIT / SI_TRIM_LIMIT);
}

bool si_noise_was_outlier(const si_noise *noise, unsigned k) {
  double size = 0;
  for (unsigned o = 0; o < noise->shape->targets; o++)
    size += noise->gains[o] * noise->targets[o].squares[k];
  return size > outlier_threshold(noise);
}

double si_noise_size(const si_noise *noise, const double *errors) {
  double size = 0;
  for (unsigned o = 0; o < noise->shape->targets; o++)
    size += noise->gains[o] * errors[o] * errors[o];
  return size;
}

bool si_noise_is_outlier(const si_noise *noise, const double *errors) {
  return si_noise_size(noise, errors) > outlier_threshold(noise);
}

bool si_noise_is_steady(const si_noise *noise, const si_params *params,
                        const si_forgetting *forgetting) {
  const double terms = si_unknowns(noise->shape);
  const double allowed = STEADY_SHARE + terms * (1 - forgetting->lambda);
  bool steady =
      noise->age >= 2 * terms + STEADY_MARGIN && noise->age > noise->raised_at + forgetting->memory;
  for (unsigned o = 0; steady && o < noise->shape->targets; o++) {
    const si_noise_estimate estimate = si_noise_estimate_of(noise, params, NULL, o);
    steady = estimate.factor * terms / noise->weight <=
             allowed * si_lesser(estimate.variance, 2 * noise->targets[o].usual);
  }
  return steady;
}

bool si_noise_known(const si_noise *noise) {
  return noise->age >= KNOWN_FRAMES;
}

si_weights si_noise_weights(const si_noise *noise, const si_params *params) {
  if (si_params_weigh_by_noise(params))
    return (si_weights){.base = noise->base, .gains = noise->gains};
  return (si_weights){.eta = params->eta, .base = 1};
}

unsigned si_noise_count_outliers(const si_noise *noise, const si_params *params,
                                 const si_innovations *innovations) {
  if (!params->robust && params->eta == 0)
    return 0;
  return noise->kernels->count_beyond(innovations, noise->gains, noise->shape->targets,
                                      usual_variance(noise, params), outlier_threshold(noise));
}

/* The estimate's covariance is the sandwich P (sum of w^2 e^2 x x') P. For steady signals the
 * middle is a multiple of P's inverse. With no weights or forgetting the factor is exactly RSS / (N
 * - n).
 *
 * A weight that depends on the error changes how hard the data pull a wrong H back: by the mean
 * slope of w e, in place of the mean w. For Gaussian noise that slope is mean(w z) / mean(z). */
si_noise_estimate si_noise_estimate_of(const si_noise *noise, const si_params *params,
                                       const si_innovations *innovations, unsigned o) {
  const si_target_noise *target = &noise->targets[o];
  double unused[SI_ERROR_STRIDE];
  const si_innovation_sums open =
      innovations
          ? sum_innovations(noise, params, innovations, o, &(si_standardised){unused, unused, NULL})
          : (si_innovation_sums){0};
  const double inliers = target->inliers + open.inliers;
  const double weight = noise->weight + open.weight;
  const double response = target->response + open.response;
  const double blind_response =
      target->blind_response +
      (open.inliers > 0 ? open.weight * open.inlier_sum / open.inliers : 0);
  const bool blind = !params->robust && params->eta == 0 && params->gamma_bar == 0;
  const double inflation = !blind && response > 0 ? blind_response / response : 1;
  return (si_noise_estimate){
      .variance = inliers > 0 ? (target->inlier_sum + open.inlier_sum) / inliers : 0,
      .factor = weight > 0 ? (target->score_squares + open.score_squares) / weight * inflation : 0,
      .inflation = inflation};
}
