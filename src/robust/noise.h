/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the errors say about the noise, and the default weight that follows from it.
 *
 * For each target, with z = e^2 / (1 + x'Px):
 *
 *   level   a fast M-estimate of z's scale, which ignores up to 60% of outliers
 *   floor   the level in normal times: it falls with the level, but rises only slowly
 *
 * and, with means taken over the targets,
 *
 *   1 / weight = max(1, mean(level / floor)) + mean(e^2 / floor) / TOLERANCE.
 *
 * The second term is Student's t weight, against single outliers. The first weighs a noisy stretch,
 * such as double talk, by its inverse power. On steady Gaussian noise the weight is nearly 1.
 *
 * When the floor falls, earlier frames were trusted too much, the outliers of the start above all.
 * They are then discounted by as much. The floor falls only while the model fits about as well as
 * it lately has, and either fits well or has a loud input: a pause or a noise gate lowers the level
 * too, but teaches nothing.
 *
 * None of this is from the papers, whose weight is 1 / (|e| + eta). */
#pragma once

#include "util/archive.h"
#include "util/arena.h"

#include "engine/params.h"
#include "kernels/kernels.h"

typedef struct {
  double level; /* 0 until the first frames have been measured */
  double floor;
  double resolution; /* the variance of rounding the target to its least step */
  double last_fit;   /* the target's power over the level, at the previous step */
  double best;       /* the highest recent ratio of the target's power to the level */
  double energy, frames, last_power; /* of the target, in this step and the one before */
  double count, near, below;         /* see si_digest; since the level last moved */
  double inliers, inlier_sum;        /* of z, over a fading window */
  double scatter, response;          /* see si_digest; since the start */
  double blind_response;             /* what `response` would be if weights ignored the errors */
} si_target_noise;

typedef struct {
  const si_shape *shape;
  const si_params *params;
  const si_kernels *kernels;
  si_target_noise *targets;             /* [m] */
  double *gains;                        /* [m] */
  double excess;                        /* max(1, mean(level / floor)) */
  double weight;                        /* see si_digest; since the start */
  double unknown;                       /* directions in which nothing has been learnt yet */
  double age;                           /* frames measured */
  double lenient_until, unsteady_until; /* ages */
  uint64_t outliers;                    /* in closed records; never reset */
} si_noise;

void si_noise_place(si_noise *noise, const si_shape *shape, const si_params *params,
                    const si_kernels *kernels, si_arena *arena);

/* deviations[m] is the noise that is known beforehand, or NULL. */
void si_noise_reset(si_noise *noise, const double *deviations);

/* P has started again: forgets the sums that are in its unit. */
void si_noise_restart(si_noise *noise);

/* The stored P has been multiplied by `factor`, with no change of meaning. */
void si_noise_rescale(si_noise *noise, double factor);

/* Takes in the energy that a target has in the epoch's frames, and the least square of a change
 * that it has ever made. */
void si_noise_observe(si_noise *noise, unsigned target, double energy, unsigned frames,
                      double least_step);

/* Takes in a innovations, whose input was loud or not. Returns the factor, 1 at most, by which
 * earlier frames should be discounted. */
double si_noise_update(si_noise *noise, const si_innovations *innovations, bool loud);

/* Takes the present level as normal. Returns the discount for the frames before. */
double si_noise_accept_level(si_noise *noise);

/* Whether the level is further above the floor than steady noise takes it. */
static inline bool si_noise_is_raised(const si_noise *noise) {
  const double steady_excess = 4;
  return noise->excess > steady_excess;
}

/* Whether the errors are mostly noise, and not the model's. */
bool si_noise_is_steady(const si_noise *noise);

/* The errors are misfit, which comes and goes. For a while the floor follows the level both ways,
 * and nothing is discounted. */
void si_noise_relent(si_noise *noise);

static inline bool si_noise_is_lenient(const si_noise *noise) {
  return noise->age < noise->lenient_until;
}

/* Whether enough frames have been measured for the levels to mean something. */
bool si_noise_known(const si_noise *noise);

si_weights si_noise_weights(const si_noise *noise);

/* The epoch's frames that are too far off to be noise. None for plain least squares. */
unsigned si_noise_count_outliers(const si_noise *noise, const si_innovations *innovations);

/* The variance of a target's noise, outliers left out. It also counts the frames of an open
 * innovations, if one is given, as does the factor below. */
double si_noise_variance(const si_noise *noise, const si_innovations *innovations, unsigned target);

/* The part of the factor below that is due to weights that follow the errors; 1 for none. */
double si_noise_slackness(const si_noise *noise, unsigned target);

/* A coefficient's variance over the stored P's diagonal. */
double si_noise_variance_factor(const si_noise *noise, const si_innovations *innovations,
                                unsigned target);

void si_noise_archive(si_noise *noise, si_archive *archive);
