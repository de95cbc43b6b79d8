/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The likelihood rule, which goes beyond the paper. It works at two speeds.
 *
 * At each frame, a forward filter (forward-filter.h) gives the label, and that mode's estimator
 * learns.
 *
 * Beside that, the latest frames are kept in a window and searched as a whole (search.h), a little
 * at a time (budget.h). A search finds the noise levels, the transitions and the number of modes,
 * and corrects the estimators that went astray (apply.h). Labels given one frame at a time cannot
 * be taken back, and so settle in poor optima; a search can take them back. */
#pragma once

#include "engine/engine.h"
#include "jmls/budget.h"
#include "jmls/excitation.h"
#include "jmls/forward-filter.h"
#include "jmls/search.h"

typedef struct {
  si_forward_filter filter;
  si_excitation detector;
  si_window window;
  si_budget budget;
  si_search search;
  bool searching;
  /* One bit for each index whose start is bare coefficients. Its first few frames would wipe them
   * out, so it waits until a search can give it enough. */
  uint32_t deferred;
  unsigned feedback_lags; /* later frames whose regressors hold a frame's targets */
  unsigned contaminated;  /* frames left for which those may be an outlier's */
  unsigned burst;         /* frames in a row for which they were */
  double *scratch;        /* a padded regressor, or a model's coefficients */
} si_likelihood;

void si_likelihood_place(si_likelihood *rule, const si_modes *modes, const si_job *job,
                         si_arena *arena);
void si_likelihood_reset(si_likelihood *rule, si_modes *modes, const sysident_model *start);

/* Learns from the frame that was just classified. Returns the decision on it, which a search may
 * have changed. */
si_decision si_likelihood_learn(si_likelihood *rule, const double *x, const double *y,
                                si_decision decision);

/* Where a mode's estimator reports less noise[target] than a filter could work with, as for a
 * noiseless target, puts in the filter's own. So a stored model can label as this one does. */
void si_likelihood_complete_noise(const si_likelihood *rule, int index, double *noise);

/* Without the estimators and the label counts. */
void si_likelihood_archive(si_likelihood *rule, si_archive *archive);
