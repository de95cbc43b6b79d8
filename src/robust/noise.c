/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "robust/noise.h"

#include <string.h>

/* The level moves until mean z / (z + PIVOT level) has these odds. On Gaussian noise it is then the
 * variance, and outliers alone cannot hold it up unless they are 63% of the frames. */
#define PIVOT 0.15
#define GAUSSIAN_ODDS 1.736
/* Frames beyond this many levels have no vote, unless the others are no more than this share. */
#define NEAR_LIMIT 9.0
#define QUORUM 0.2
/* Frames for one step of the level; fewer at first, so that short logs are protected too. */
#define STEP_FRAMES 24.0
#define FIRST_STEP_FRAMES 8.0
#define STEEPEST_FALL 1e-3
/* A level that grows by this much in a step has not caught up with the errors yet. */
#define CLIMBING_STEP 1.5
/* The level of steady noise wanders by a factor of about 3, which must not move the floor. */
#define FLOOR_SLACK 8.0
/* Weights span no more than the signal-to-noise ratio that the model has shown, within these. */
#define SMALLEST_SPAN 16.0
#define LARGEST_SPAN 1e6
/* The floor rises, and the best fit fades, by e in this many memories. */
#define MEMORIES_TO_RISE 3.0
/* A fit this far below the best still lets the floor fall. */
#define FIT_SLACK 10.0
/* From this fit on, the floor may fall while the input is faint too. */
#define GOOD_FIT 100.0
/* Errors this far below the target's power are rounding, whose ups and downs mean nothing. */
#define ROUNDING_SHARE 1e-28
/* A coarsely rounded target mostly repeats itself, and its steps are not outliers. So the floor is
 * at least this share of the least step's square. */
#define ROUNDING_VARIANCE (1.0 / 6)
#define SMALLEST_LEVEL 1e-150
/* The weight is halved at e^2 = TOLERANCE floor, about 4 deviations. */
#define TOLERANCE 8.0
/* Frames with z beyond this many floors, about 6 deviations, are outliers. */
#define OUTLIER_LIMIT 20.0
/* A frame whose x'Px exceeds this meets a new direction, and says nothing of the noise. */
#define DIFFUSE_LEVERAGE 1e4
/* The floor follows the level upwards too for the first 2n frames and this many more. */
#define YOUTH_MARGIN 128.0
/* Errors are mostly noise once the level has not been raised for a memory, and the model's
 * uncertainty is under this share of it, beyond twice what a short memory must leave. */
#define STEADY_SHARE 0.06
/* An average frame's leverage is n over the sum of the weights. This many times that is starved. */
#define STARVED_RATIO 100.0

void si_noise_place(si_noise *noise, const si_shape *shape, const si_params *params,
                    const si_kernels *kernels, si_arena *arena) {
  *noise = (si_noise){.shape = shape, .params = params, .kernels = kernels};
  noise->targets = si_arena_take(arena, shape->targets, sizeof(si_target_noise));
  noise->gains = si_arena_take(arena, shape->targets, sizeof(double));
}

static bool is_young(const si_noise *noise) {
  return noise->age < 2.0 * noise->shape->terms + YOUTH_MARGIN;
}

static void derive_weights(si_noise *noise) {
  const unsigned m = noise->shape->targets;
  double excess = 0;
  for (unsigned o = 0; o < m; o++) {
    const si_target_noise *target = &noise->targets[o];
    const double share = target->level > 0 ? 1 / (m * target->floor) : 0;
    noise->gains[o] = share * (1 / TOLERANCE);
    excess += share * target->level;
  }
  noise->excess = si_greater(excess, 1);
}

void si_noise_restart(si_noise *noise) {
  for (unsigned o = 0; o < noise->shape->targets; o++)
    noise->targets[o].scatter = noise->targets[o].response = noise->targets[o].blind_response = 0;
  noise->weight = 0;
  noise->unknown = noise->shape->terms;
}

void si_noise_reset(si_noise *noise, const double *deviations) {
  memset(noise->targets, 0, noise->shape->targets * sizeof(si_target_noise));
  si_noise_restart(noise);
  noise->age = noise->unsteady_until = noise->lenient_until = 0;
  if (deviations) {
    /* The given noise counts as one step's worth of frames. */
    noise->weight = STEP_FRAMES;
    noise->unknown = 0;
    noise->age = STEP_FRAMES;
    for (unsigned o = 0; o < noise->shape->targets; o++) {
      const double variance = si_greater(deviations[o] * deviations[o], SMALLEST_LEVEL);
      noise->targets[o] = (si_target_noise){.level = variance,
                                            .floor = variance,
                                            .inliers = STEP_FRAMES,
                                            .inlier_sum = STEP_FRAMES * variance,
                                            .scatter = STEP_FRAMES * variance};
    }
  }
  derive_weights(noise);
}

void si_noise_rescale(si_noise *noise, double factor) {
  noise->weight /= factor;
  for (unsigned o = 0; o < noise->shape->targets; o++) {
    noise->targets[o].scatter /= factor * factor;
    noise->targets[o].response /= factor;
    noise->targets[o].blind_response /= factor;
  }
}

void si_noise_observe(si_noise *noise, unsigned target, double energy, unsigned frames,
                      double least_step) {
  noise->targets[target].energy += energy;
  noise->targets[target].frames += frames;
  noise->targets[target].resolution = least_step < INFINITY ? ROUNDING_VARIANCE * least_step : 0;
}

/* eta's weights have no usual size, so each frame's own stands in. */
static double usual_cost(const si_noise *noise) {
  const si_weights weights = si_noise_weights(noise);
  return weights.eta > 0 ? 1 / SMALLEST_LEVEL : weights.base;
}

static si_digest digest(const si_noise *noise, const si_innovations *innovations, unsigned o) {
  const si_target_noise *target = &noise->targets[o];
  const si_limits limits = {.usual = usual_cost(noise),
                            .pivot = PIVOT * target->level,
                            .variance = target->level,
                            .near = NEAR_LIMIT * target->level,
                            .inlier = target->level > 0 ? OUTLIER_LIMIT * target->floor : INFINITY,
                            .opening = noise->unknown > 0 ? DIFFUSE_LEVERAGE : INFINITY};
  return noise->kernels->digest(innovations, o, &limits);
}

static void add_digest(si_target_noise *target, const si_digest *sums, double memory) {
  const double kept = memory / (memory + sums->inliers);
  target->count += sums->count;
  target->near += sums->near;
  target->below += sums->below;
  target->inliers = kept * target->inliers + sums->inliers;
  target->inlier_sum = kept * target->inlier_sum + sums->inlier_sum;
  target->scatter += sums->scatter;
  target->response += sums->response;
  if (sums->inliers > 0)
    target->blind_response += sums->weight * sums->inlier_sum / sums->inliers;
}

/* Returns the factor by which the level moved. */
static double step_level(si_target_noise *target) {
  const double before = target->level;
  if (before > 0) {
    const double voters = target->near > QUORUM * target->count ? target->near : target->count;
    const double step =
        (voters - target->below) / (GAUSSIAN_ODDS * si_greater(target->below, SMALLEST_LEVEL));
    target->level *= si_greater(step, STEEPEST_FALL);
  } else {
    target->level = target->inlier_sum / target->inliers;
  }
  target->level = si_greater(target->level, ROUNDING_SHARE * target->last_power + SMALLEST_LEVEL);
  target->count = target->near = target->below = 0;
  return target->level / before;
}

/* Whether the model fits about as well as it lately has. One outlier does not count as power.
 * `credit` is the share of the apparent fit that is real. */
static bool step_fit(si_target_noise *target, double rise, double credit, bool loud) {
  const double power = target->energy / si_greater(target->frames, 1);
  const double fit = credit * si_lesser(power, target->last_power) / target->level;
  target->best =
      si_lesser(si_greater(si_lesser(fit, target->last_fit), target->best / rise), LARGEST_SPAN);
  target->last_power = power;
  target->last_fit = fit;
  target->energy = target->frames = 0;
  return fit * FIT_SLACK >= target->best && (loud || fit > GOOD_FIT);
}

/* Returns by how much the floor fell: 1 or more. */
static double step_floor(si_target_noise *target, double rise, bool fits) {
  const double highest = si_greater(FLOOR_SLACK * target->level, target->resolution);
  if (target->floor > highest && fits) {
    const double fall = si_lesser(target->floor / highest, 1 / STEEPEST_FALL);
    target->floor /= fall;
    target->inliers /= fall * fall;
    target->inlier_sum /= fall * fall;
    return fall;
  }
  const double lowest = target->level / si_greater(target->best, SMALLEST_SPAN);
  const double risen = si_lesser(si_greater(rise * target->floor, lowest), target->level);
  target->floor = si_greater(si_greater(risen, target->resolution), target->floor);
  return 1;
}

/* The share of the latest error that the level sees. The rest, which it puts down to an uncertain
 * model, still spoils the fit. */
static double latest_certainty(const si_noise *noise, const si_innovations *innovations) {
  const size_t last = innovations->count - 1;
  const double cost =
      si_lesser(innovations->variance[last], usual_cost(noise) * innovations->decay[last]);
  return cost / (cost + innovations->leverage[last]);
}

double si_noise_update(si_noise *noise, const si_innovations *innovations, bool loud) {
  const unsigned m = noise->shape->targets;
  const si_params *params = noise->params;
  const bool lenient = si_noise_is_lenient(noise);
  const bool young = is_young(noise);
  const double step_frames = noise->age < STEP_FRAMES ? FIRST_STEP_FRAMES : STEP_FRAMES;
  const double certainty = latest_certainty(noise, innovations);
  si_digest sums = {0};
  double measured = 0;
  double fall = 0;
  bool suspect = false;
  for (unsigned o = 0; o < m; o++) {
    si_target_noise *target = &noise->targets[o];
    sums = digest(noise, innovations, o);
    add_digest(target, &sums, params->default_memory);
    measured = si_greater(measured, sums.count);
    suspect |= sums.inliers < innovations->count;
    if (target->count < step_frames) {
      fall += 1;
      continue;
    }
    const bool follows = young || lenient || target->level == 0;
    const double rise = 1 + target->frames / (MEMORIES_TO_RISE * params->memory);
    const double credit = step_level(target) > CLIMBING_STEP ? 0 : certainty;
    if (follows)
      target->floor = si_greater(target->floor, target->level);
    fall += step_floor(target, rise, step_fit(target, rise, credit, loud));
  }
  if (suspect)
    noise->outliers += si_noise_count_outliers(noise, innovations);
  noise->weight += sums.weight;
  noise->unknown -= sums.opening;
  noise->age += measured;
  derive_weights(noise);
  if (si_noise_is_raised(noise))
    noise->unsteady_until = noise->age + params->memory;
  return lenient ? 1 : m / fall;
}

double si_noise_accept_level(si_noise *noise) {
  const double discount = 1 / noise->excess;
  for (unsigned o = 0; o < noise->shape->targets; o++) {
    si_target_noise *target = &noise->targets[o];
    target->floor = si_greater(target->floor, target->level);
    target->best = 0;
  }
  derive_weights(noise);
  return discount;
}

bool si_noise_is_steady(const si_noise *noise) {
  const double terms = noise->shape->terms;
  const double allowed = STEADY_SHARE + terms * (1 - noise->params->lambda);
  bool steady = !is_young(noise) && noise->age > noise->unsteady_until;
  for (unsigned o = 0; steady && o < noise->shape->targets; o++)
    steady = si_noise_variance_factor(noise, NULL, o) * terms / noise->weight <=
             allowed * si_lesser(si_noise_variance(noise, NULL, o), 2 * noise->targets[o].level);
  return steady;
}

void si_noise_relent(si_noise *noise) {
  noise->lenient_until = noise->age + noise->params->default_memory;
}

bool si_noise_known(const si_noise *noise) {
  return noise->age >= STEP_FRAMES;
}

/* While the level is raised it already allows for large errors, and no frame counts as starved. */
static double hunger(const si_noise *noise) {
  return si_noise_is_raised(noise) ? 0 : noise->weight / (STARVED_RATIO * noise->shape->terms);
}

si_weights si_noise_weights(const si_noise *noise) {
  if (si_params_weigh_by_noise(noise->params))
    return (si_weights){.base = noise->excess, .gains = noise->gains, .hunger = hunger(noise)};
  return (si_weights){.eta = noise->params->eta, .base = 1};
}

unsigned si_noise_count_outliers(const si_noise *noise, const si_innovations *innovations) {
  if (!noise->params->robust && noise->params->eta == 0)
    return 0;
  return noise->kernels->count_beyond(innovations, noise->gains, noise->shape->targets,
                                      usual_cost(noise), OUTLIER_LIMIT / TOLERANCE);
}

double si_noise_variance(const si_noise *noise, const si_innovations *innovations,
                         unsigned target) {
  const si_digest open = innovations ? digest(noise, innovations, target) : (si_digest){0};
  const double inliers = noise->targets[target].inliers + open.inliers;
  return inliers > 0 ? (noise->targets[target].inlier_sum + open.inlier_sum) / inliers : 0;
}

/* A weight that depends on the error changes how hard the data pull a wrong H back: by the mean
 * slope of w e, in place of the mean w. For Gaussian noise that slope is mean(w z) / mean(z). */
static double slackness(const si_params *params, const si_target_noise *target) {
  const bool blind = !params->robust && params->eta == 0 && params->gamma_bar == 0;
  return !blind && target->response > 0 ? target->blind_response / target->response : 1;
}

double si_noise_slackness(const si_noise *noise, unsigned target) {
  return slackness(noise->params, &noise->targets[target]);
}

/* The estimate's covariance is P (sum of w^2 e^2 x x') P. For steady signals the middle is a
 * multiple of P's inverse. With no weights or forgetting the factor is exactly RSS / (N - n). */
double si_noise_variance_factor(const si_noise *noise, const si_innovations *innovations,
                                unsigned target) {
  const si_params *params = noise->params;
  const si_digest open = innovations ? digest(noise, innovations, target) : (si_digest){0};
  si_target_noise total = noise->targets[target];
  add_digest(&total, &open, 1);
  const double weight = noise->weight + open.weight;
  return weight > 0 ? total.scatter / weight * slackness(params, &total) : 0;
}

void si_noise_archive(si_noise *noise, si_archive *archive) {
  for (unsigned o = 0; o < noise->shape->targets; o++)
    SI_ARCHIVE_STRUCT(archive, &noise->targets[o]);
  double *const fields[] = {&noise->weight, &noise->unknown, &noise->age, &noise->lenient_until,
                            &noise->unsteady_until};
  for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
    si_archive_real(archive, fields[i]);
  si_archive_bits(archive, &noise->outliers);
  derive_weights(noise);
}
