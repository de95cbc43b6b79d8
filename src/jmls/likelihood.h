/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The likelihood rule, which goes beyond the paper. It works at two speeds.
 *
 * At each frame, a forward filter (filter.c) gives the label, and that mode's estimator learns.
 *
 * Beside that, the latest frames are kept in a window and reviewed as a whole (review.h), a little
 * at a time (pace.h). A review finds the noise levels, the transitions and the number of modes, and
 * corrects the estimators that went astray (adopt.c). Labels given one frame at a time cannot be
 * taken back, and so settle in poor optima; a review can take them back. */
#pragma once

#include "engine/engine.h"
#include "jmls/modes.h"
#include "jmls/pace.h"
#include "jmls/review.h"
#include "jmls/stillness.h"

typedef struct {
  si_modes *modes;
  /* The live modes. Their coefficients are the estimators', copied here only for a review. */
  si_mixture mixture;
  bool calibrated; /* the variances are known; until then the nearest mode wins */
  double gauge[2 * SYSIDENT_MAX_MODES];  /* [state] */
  double belief[2 * SYSIDENT_MAX_MODES]; /* [state] */
  double *precision;                     /* [state][target] */

  si_stillness stillness;
  si_window window;
  si_pace pace;
  si_review review;
  bool reviewing;
  /* One bit for each index whose start is bare coefficients. Its first few frames would wipe them
   * out, so it waits until a review can give it enough. */
  uint32_t unproven;
  unsigned lookback; /* later frames whose regressors hold a frame's targets */
  unsigned spoilt;   /* frames left for which those may be an outlier's */
  double *scratch;   /* a padded regressor, or a model's coefficients */
} si_likelihood;

void si_likelihood_place(si_likelihood *rule, const si_modes *modes, const si_job *job,
                         si_arena *arena);
void si_likelihood_reset(si_likelihood *rule, si_modes *modes, const sysident_model *start);

/* Learns from the frame that was just judged. Returns the verdict on it, which a review may have
 * changed. */
si_verdict si_likelihood_learn(si_likelihood *rule, const double *x, const double *y,
                               si_verdict verdict);

/* Where a mode's estimator reports less noise[target] than a filter could work with, as for a
 * noiseless target, puts in the filter's own. So a stored model can label as this one does. */
void si_likelihood_complete_noise(const si_likelihood *rule, int index, double *noise);

/* filter.c */

/* After any change to rule->mixture. */
void si_likelihood_prepare(si_likelihood *rule);

/* Fills the errors of the live modes and moves the filter on. */
si_verdict si_likelihood_judge(si_likelihood *rule, const double *x, const double *y);

/* What the filter now believes. Without distance[state], the misfit is 0. */
si_verdict si_likelihood_verdict(const si_likelihood *rule, const double *distance);

/* adopt.c */

/* Makes the outcome of a complete review the live modes. */
void si_likelihood_adopt(si_likelihood *rule);
