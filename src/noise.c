#include "noise.h"

#include <string.h>

/* The level moves until mean z / (z + PIVOT level) has these odds. On Gaussian noise it is then the
 * variance, and outliers alone cannot hold it up unless they are 63% of the frames. */
#define PIVOT 0.15
#define GAUSSIAN_ODDS 1.736
/* Frames for one step of the level; fewer at first, so that short logs are protected too. */
#define STEP_FRAMES 24.0
#define FIRST_STEP_FRAMES 8.0
#define STEEPEST_FALL 1e-3
/* The level of steady noise wanders by a factor of about 3, which must not move the floor. */
#define FLOOR_SLACK 8.0
/* So that weights stay within 60 dB, and a lasting change is followed within a few memories. */
#define LARGEST_EXCESS 1e6
#define SMALLEST_LEVEL 1e-150
/* The weight is halved at e^2 = TOLERANCE floor, about 5 deviations. */
#define TOLERANCE 12.0
/* Frames with z beyond this many floors, about 6 deviations, are outliers. */
#define OUTLIER_LIMIT 20.0
/* A frame whose x'Px exceeds this meets a new direction, and its error says nothing of the noise.
 */
#define OPENING_SPREAD 1e4
/* The floor follows the level upwards too for the first 2n frames and this many more. */
#define YOUTH_MARGIN 128.0

void si_noise_place(si_noise *noise, const si_shape *shape, const si_kernels *kernels,
                    si_arena *arena) {
  *noise = (si_noise){.shape = shape, .kernels = kernels};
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
    noise->targets[o].scatter = 0;
  noise->weight = 0;
  noise->unknown = noise->shape->terms;
}

void si_noise_reset(si_noise *noise, const double *deviations) {
  memset(noise->targets, 0, noise->shape->targets * sizeof(si_target_noise));
  si_noise_restart(noise);
  noise->age = 0;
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
  for (unsigned o = 0; o < noise->shape->targets; o++)
    noise->targets[o].scatter /= factor * factor;
}

static si_digest digest(const si_noise *noise, const si_journal *journal, unsigned o) {
  const si_target_noise *target = &noise->targets[o];
  return noise->kernels->digest(journal, o, PIVOT * target->level,
                                target->level > 0 ? OUTLIER_LIMIT * target->floor : INFINITY,
                                noise->unknown > 0 ? OPENING_SPREAD : INFINITY);
}

static void add_digest(si_target_noise *target, const si_digest *sums, double memory) {
  const double kept = memory / (memory + sums->inliers);
  target->count += sums->count;
  target->above += sums->above;
  target->below += sums->below;
  target->inliers = kept * target->inliers + sums->inliers;
  target->inlier_sum = kept * target->inlier_sum + sums->inlier_sum;
  target->scatter += sums->scatter;
}

static void step_level(si_target_noise *target) {
  if (target->level > 0) {
    const double step = target->above / (GAUSSIAN_ODDS * si_greater(target->below, SMALLEST_LEVEL));
    target->level *= si_greater(step, STEEPEST_FALL);
  } else {
    target->level = target->inlier_sum / target->inliers;
  }
  target->level = si_greater(target->level, SMALLEST_LEVEL);
  target->count = target->above = target->below = 0;
}

/* Returns by how much the floor fell: 1 or more. */
static double step_floor(si_target_noise *target, double rise) {
  const double highest = FLOOR_SLACK * target->level;
  if (target->floor > highest) {
    const double fall = target->floor / highest;
    target->floor = highest;
    target->inliers /= fall * fall;
    target->inlier_sum /= fall * fall;
    return fall;
  }
  const double risen = si_greater(rise * target->floor, target->level / LARGEST_EXCESS);
  target->floor = si_greater(si_lesser(risen, target->level), target->floor);
  return 1;
}

double si_noise_update(si_noise *noise, const si_journal *journal, const si_rules *rules) {
  const unsigned m = noise->shape->targets;
  const bool young = is_young(noise);
  const double step_frames = noise->age < STEP_FRAMES ? FIRST_STEP_FRAMES : STEP_FRAMES;
  si_digest sums = {0};
  double measured = 0;
  double fall = 0;
  for (unsigned o = 0; o < m; o++) {
    si_target_noise *target = &noise->targets[o];
    sums = digest(noise, journal, o);
    add_digest(target, &sums, rules->default_memory);
    measured = si_greater(measured, sums.count);
    if (target->count < step_frames) {
      fall += 1;
      continue;
    }
    const bool follows = young || target->level == 0;
    const double rise = 1 + target->count / rules->memory;
    step_level(target);
    if (follows)
      target->floor = si_greater(target->floor, target->level);
    fall += step_floor(target, rise);
  }
  noise->weight += sums.weight;
  noise->unknown -= sums.opening;
  noise->age += measured;
  derive_weights(noise);
  return m / fall;
}

double si_noise_accept_level(si_noise *noise) {
  const double discount = 1 / noise->excess;
  for (unsigned o = 0; o < noise->shape->targets; o++)
    noise->targets[o].floor = si_greater(noise->targets[o].floor, noise->targets[o].level);
  derive_weights(noise);
  return discount;
}

bool si_noise_known(const si_noise *noise) {
  return noise->age >= STEP_FRAMES;
}

si_weights si_noise_weights(const si_noise *noise, const si_rules *rules) {
  if (si_rules_weigh_by_noise(rules))
    return (si_weights){.base = noise->excess, .gains = noise->gains};
  return (si_weights){.eta = rules->eta, .base = 1};
}

unsigned si_noise_count_outliers(const si_noise *noise, const si_journal *journal) {
  return noise->kernels->count_beyond(journal, noise->gains, noise->shape->targets,
                                      OUTLIER_LIMIT / TOLERANCE);
}

double si_noise_variance(const si_noise *noise, const si_journal *journal, unsigned target) {
  const si_digest open = journal ? digest(noise, journal, target) : (si_digest){0};
  const double inliers = noise->targets[target].inliers + open.inliers;
  return inliers > 0 ? (noise->targets[target].inlier_sum + open.inlier_sum) / inliers : 0;
}

/* The estimate's covariance is P (sum of w^2 e^2 x x') P. For steady signals the middle is a
 * multiple of P's inverse. With no weights or forgetting this is exactly the textbook RSS / (N -
 * n). */
double si_noise_variance_factor(const si_noise *noise, const si_journal *journal, unsigned target) {
  const si_digest open = journal ? digest(noise, journal, target) : (si_digest){0};
  const double weight = noise->weight + open.weight;
  return weight > 0 ? (noise->targets[target].scatter + open.scatter) / weight : 0;
}
