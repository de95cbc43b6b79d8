/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The test of whether two modes are one system. A mixture gains by splitting any noise that is not
 * as it assumes. So on the pair's own frames, and in the target where they differ most, the two
 * lines are scored with the flexible noise of noise-model.h, and must beat one line whose noise
 *
 *   - is a mixture of two densities, without memory: skewed, heavy-tailed, counted or rounded;
 *   - has two variances that take turns;
 *   - is left after a Kalman filter has tracked a drift from one of the lines towards the other.
 *
 * Each parameter costs log(frames) / 2, as in Schwarz's criterion, and a drift has as many as a
 * second mode. */
#pragma once

#include "jmls/noise-model.h"
#include "jmls/snapshot.h"

/* Fewer frames than this may cluster by chance, as in the tail of a noise. */
#define SI_CLEAR_FRAMES 32

typedef struct {
  const si_component *mode;
  const double *membership; /* [frame], as an inlier */
  const double *filtered;   /* the same, given only the frames so far */
  size_t filtered_step;     /* between frames */
  bool idle;                /* see errors-in-variables.h */
} si_merge_side;

typedef struct {
  si_noise_model noise;
  double *errors[2], *merged_errors, *tracked_errors; /* [frame of the pair] */
  double *merged;                                     /* [target][regressor]: the one line */
  double tested; /* counts the frames, for whoever pays for the work */
} si_merge_test;

void si_merge_test_place(si_merge_test *test, const si_sample *sizes, si_arena *arena);

/* The mean square of the gap between two modes' predictions, over the larger variance: in the
 * frames of the mode where it is less, and in the target where it is largest. */
double si_merge_separation(si_snapshot *snapshot, const si_merge_side pair[2], unsigned *target);

/* Returns the nats by which the two modes beat their best rival, or INFINITY if they are too far
 * apart to need the test. Otherwise leaves the line that fits the frames of both in test->merged.
 */
double si_merge_test_run(si_merge_test *test, si_snapshot *snapshot, const si_merge_side pair[2]);
