/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/budget.h"

#include "kernels/shape.h"

/* The rate falls as 1 / since_change, with this many iterations for each factor of e: two or three
 * searches. */
#define ITERATIONS_PER_E_FOLD 100.0
/* It starts at this work for one frame, a quarter of a core at 48 kHz, */
#define PEAK_WORK 5000.0
/* and what exceeds the long-run rate comes out of a reserve of this size. */
#define RESERVE_WORK 2e8
/* Extra work at a change after a long steady stretch, since a new mode's frames are mislabelled
 * until it is born. */
#define BURST_WORK 2e6
/* As much again goes to this many first frames, which may be all that there are. */
#define SHORT_LOG 160

/* The CUSUM test fires on a run that fits twice as badly
 * as usual, and by chance once in some million frames. */
#define MISFIT_MEMORY 1000
#define CUSUM_LIMIT 30

void si_budget_reset(si_budget *budget, unsigned regressors, unsigned targets) {
  *budget = (si_budget){
      .regressors = regressors, .targets = targets, .reserve = RESERVE_WORK, .usual_misfit = 1};
}

/* Of an iteration, for each frame: the chains, the errors and the Gram matrix. */
static double frame_work(const si_budget *budget, unsigned modes) {
  const double n = budget->regressors, m = budget->targets;
  return 10 + modes * (5 + modes * 0.5 + (n + 2) * m * 0.2) + n * (n + 2 * m) * 0.02;
}

/* The most work for one frame in the long run: a few times what labelling and learning it cost. */
static double long_run_work(const si_budget *budget) {
  const double n = budget->regressors;
  return 300 + n * (20 + 2 * budget->targets + 0.1 * n);
}

/* A new mode can be told from about this many frames. */
static double burst_frames(const si_budget *budget) {
  return 4 * budget->regressors + 32;
}

/* Returns whether a long steady stretch has just ended. */
static bool detect_change(si_budget *budget, double misfit, unsigned frames) {
  budget->usual_misfit += (misfit - budget->usual_misfit) * (1.0 / MISFIT_MEMORY);
  budget->cusum = si_greater(budget->cusum + misfit - 1.5 * budget->usual_misfit - 0.5, 0);
  budget->since_change++;
  if (budget->cusum <= CUSUM_LIMIT * budget->usual_misfit)
    return false;
  const bool burst = budget->since_change > 0.25 * frames;
  budget->cusum = 0;
  budget->since_change = 1;
  return burst;
}

bool si_budget_earn(si_budget *budget, double misfit, unsigned frames, unsigned modes) {
  const bool burst = detect_change(budget, misfit, frames);
  if (frames < SHORT_LOG)
    budget->credit += BURST_WORK / SHORT_LOG;
  if (burst && budget->reserve > BURST_WORK) {
    budget->reserve -= BURST_WORK;
    budget->burst = burst_frames(budget);
  }
  if (budget->burst > 0) {
    budget->burst--;
    budget->credit += BURST_WORK / burst_frames(budget);
  }

  /* Half of the reserve is kept for when something has just happened. */
  const double kept = budget->since_change > 0.5 * frames ? 0.5 * RESERVE_WORK : 0;
  const double spare = si_lesser(PEAK_WORK, si_greater(budget->reserve - kept, 0));
  const double wanted =
      frame_work(budget, modes) * (1 + ITERATIONS_PER_E_FOLD * frames / budget->since_change);
  const double granted = si_lesser(wanted, long_run_work(budget) + spare);
  budget->reserve = si_lesser(budget->reserve + long_run_work(budget) - granted, RESERVE_WORK);
  budget->credit += granted;
  return burst;
}

bool si_budget_spend(si_budget *budget, unsigned frames, unsigned modes) {
  if (budget->credit <= 0)
    return false;
  const double fixed_frames = 16 + budget->regressors; /* the logarithms and the factorisation */
  budget->credit -= (frames + fixed_frames) * frame_work(budget, modes);
  return true;
}

void si_budget_finish(si_budget *budget, bool changed) {
  budget->credit = si_lesser(budget->credit, 0);
  if (changed)
    budget->since_change = 0;
}
