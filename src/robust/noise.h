/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The scale of the noise, and the default weight that follows from it.
 *
 * For each target, with z = e^2 / (1 + x'Px), the noise's share of a squared error:
 *
 *   fast scale     the trimmed mean of the last 16 z (scale.h)
 *   nominal scale  the fast one, averaged as H averages the frames: by their leverage. So P is in
 *                  units of it, and a pause or a noise gate, which teaches nothing, leaves it alone
 *   usual scale    the fast one's geometric mean over a window
 *
 * With means taken over the targets,
 *
 *   1 / weight = max(1, mean(fast / nominal) - 3, mean(e^2 / nominal) / 9 - x'Px).
 *
 * The second term weighs a noisy stretch, such as double talk, by its inverse power. The third is
 * the tail of Student's t weight, for as much of an error as the model's own uncertainty does not
 * explain. On steady Gaussian noise the weight is 1.
 *
 * None of this is from the papers, whose weight is 1 / (|e| + eta). */
#pragma once

#include "engine/params.h"
#include "kernels/kernels.h"
#include "robust/scale.h"
#include "robust/whiteness.h"

enum {
  SI_FAST_FRAMES = SI_FEW_VALUES /* few enough to notice double talk before it does harm */
};

/* A variance this many times another is beyond chance. */
#define SI_RAISED 4.0
/* A model explains a target whose power is this many times that of its errors. */
#define SI_EXPLAINED 16.0

typedef struct {
  double fast, nominal, usual; /* variances; 0 until the first frames have been measured */
  double power;                /* of the target, in the latest epochs */
  double least;                /* what rounding alone would give */
  double recent[SI_FAST_FRAMES], recent_count; /* the latest z, newest last */
  double inliers, inlier_sum;                  /* of z, over a fading window */
  double residual, score_squares, response;    /* see si_innovation_sums; since the start */
  double blind_response; /* what `response` would be if weights ignored the errors */
  si_whiteness whiteness;
  double slopes[SI_NOISE_LAGS + SI_ERROR_STRIDE]; /* standardised, and laid out as its errors are */
  double squares[SI_ERROR_STRIDE];                /* z in the latest epoch; not archived */
} si_target_noise;

typedef struct {
  const si_shape *shape;
  const si_kernels *kernels;
  si_target_noise *targets; /* [m] */
  double *gains;            /* [m] */
  double excess;            /* max(1, mean(fast / nominal)) */
  double base;              /* 1 / weight for an ordinary error */
  double rise;              /* mean(fast / usual) */
  double step;              /* the latest epoch's mean share of an error that was corrected */
  double weight;            /* see si_innovation_sums; since the start */
  double unknown;           /* directions in which nothing has been learnt yet */
  double age;               /* frames measured */
  double raised_at;         /* the age at which the fast scale was last raised */
  bool has_glitch;          /* this epoch's input has, so its leverage means nothing */
  double glitch_frames;     /* in the latest epochs that all had one */
  bool had_outliers;        /* the latest epoch may have */
  uint64_t outliers;        /* in epochs that have ended; never reset */
} si_noise;

void si_noise_place(si_noise *noise, const si_shape *shape, const si_kernels *kernels,
                    si_arena *arena);

/* deviations[m] is the noise that a stored model came with, or NULL. */
void si_noise_reset(si_noise *noise, const double *deviations);

/* P has started again: forgets the sums that are in its unit. */
void si_noise_restart(si_noise *noise);

void si_noise_archive(si_noise *noise, si_archive *archive);

/* The stored P has been multiplied by `factor`, with no change of meaning. */
void si_noise_rescale(si_noise *noise, double factor);

/* Takes in a target's power, and the least square of a change that it has ever made. */
void si_noise_observe(si_noise *noise, unsigned target, double power, double least_step);

/* Takes in an epoch, which `has_slopes` if the sensitivity was tracked. */
void si_noise_update(si_noise *noise, const si_params *params, const si_innovations *innovations,
                     bool has_slopes);

/* If the noise has fallen for good, and that is no pause, lowers the nominal scales to it. Returns
 * the factor by which they fell, which is the one for the weights of all earlier frames. */
double si_noise_follow_fall(si_noise *noise);

/* Sets all of a target's scales to a variance that is known by other means. */
void si_noise_assume(si_noise *noise, unsigned o, double variance);

/* The latest epoch's errors of one target. */
static inline si_standardised si_noise_standardised(si_target_noise *target) {
  return (si_standardised){target->squares, si_whiteness_room(&target->whiteness),
                           target->slopes + SI_NOISE_LAGS};
}

/* Whether frame k of the latest epoch was an outlier. */
bool si_noise_was_outlier(const si_noise *noise, unsigned k);

/* The same for errors[m] that the epoch does not record. */
bool si_noise_is_outlier(const si_noise *noise, const double *errors);

/* Their mean square, in units of the error at which the weight begins to fall. */
double si_noise_size(const si_noise *noise, const double *errors);

/* Whether the errors are mostly noise, and not the model's. */
bool si_noise_is_steady(const si_noise *noise, const si_params *params,
                        const si_forgetting *forgetting);

/* Whether enough frames have been measured for the scales to mean something. */
bool si_noise_known(const si_noise *noise);

si_weights si_noise_weights(const si_noise *noise, const si_params *params);

/* The epoch's frames that are too far off to be noise. None for plain least squares. */
unsigned si_noise_count_outliers(const si_noise *noise, const si_params *params,
                                 const si_innovations *innovations);

/* What is known of one target's noise. */
typedef struct {
  double variance; /* outliers left out */
  double factor;   /* a coefficient's variance over the stored P's diagonal, for white noise */
  double
      inflation; /* the part of that which is due to weights that follow the errors; 1 for none */
} si_noise_estimate;

/* It also counts the frames of an epoch that has not ended, if one is given. */
si_noise_estimate si_noise_estimate_of(const si_noise *noise, const si_params *params,
                                       const si_innovations *innovations, unsigned o);
