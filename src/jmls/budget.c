/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/budget.h"

#include "kernels/shape.h"

/* The rate falls as 1 / since_change, with this many iterations for each factor of e: two or three
 * searches. */
#define ITERATIONS_PER_E_FOLD 100.0
/* It starts at this work for each second of stream, 7% of a core. Frames that are more seconds
 * apart than this, as in a log, get no more. */
#define PEAK_WORK 7e7
#define LONGEST_PERIOD 2.5e-4
/* So many first frames, which may be all that there are, get as much again. */
#define SHORT_LOG 160
/* While modes of a given count are missing, those frames and each factor of e get this many times
 * as much. */
#define HASTE 4
/* What exceeds the long-run rate comes out of a reserve, which a new mode fills up again. */
#define RESERVE_WORK 2e8
/* Extra iterations at a change after a long steady stretch, since a new mode's frames are
 * mislabelled until it is born, and the most work that they may be. */
#define BURST_ITERATIONS 16
#define BURST_WORK 4e6
/* Of the merge test, for each frame. */
#define TEST_WORK 300
#define FEW_MODES 3

/* The CUSUM test fires on a run that fits twice as badly
 * as usual, and by chance once in some million frames. */
#define MISFIT_MEMORY 1000
#define CUSUM_LIMIT 30

void si_budget_reset(si_budget *budget, unsigned regressors, unsigned targets, unsigned given) {
  *budget = (si_budget){.regressors = regressors,
                        .targets = targets,
                        .given = given,
                        .reserve = RESERVE_WORK,
                        .usual_misfit = 1};
}

/* Of an iteration, for each frame: the chains, the errors and the Gram matrix. */
static double true_work(const si_budget *budget, unsigned modes) {
  const double n = budget->regressors, m = budget->targets;
  return 10 + modes * (5 + modes * 0.5 + (n + 2) * m * 0.2) + n * (n + 2 * m) * 0.02;
}

/* As it is charged. Modes beyond the first few cost less than they should, so that a late mode is
 * found as soon as an early one. */
static double frame_work(const si_budget *budget, unsigned modes) {
  return si_greater(true_work(budget, si_min(modes, FEW_MODES)),
                    true_work(budget, modes) / FEW_MODES);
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

bool si_budget_earn(si_budget *budget, double misfit, unsigned frames, unsigned modes,
                    double period) {
  const bool burst = detect_change(budget, misfit, frames);
  const double peak = PEAK_WORK * si_lesser(period, LONGEST_PERIOD);
  const double haste = modes < budget->given ? HASTE : 1;
  if (frames < SHORT_LOG)
    budget->credit += haste * peak;
  if (burst && budget->reserve > BURST_WORK)
    budget->burst = burst_frames(budget);
  if (budget->burst > 0) {
    const double work =
        si_lesser(BURST_ITERATIONS * frames * frame_work(budget, modes), BURST_WORK);
    budget->burst--;
    budget->credit += work / burst_frames(budget);
    budget->reserve -= work / burst_frames(budget);
  }

  /* Half of the reserve is kept for when something has just happened. */
  const double kept = budget->since_change > 0.5 * frames ? 0.5 * RESERVE_WORK : 0;
  const double spare = si_lesser(peak, si_greater(budget->reserve - kept, 0));
  const double wanted = frame_work(budget, modes) *
                        (1 + haste * ITERATIONS_PER_E_FOLD * frames / budget->since_change);
  const double granted = si_lesser(wanted, long_run_work(budget) + spare);
  budget->reserve = si_lesser(budget->reserve + long_run_work(budget) - granted, RESERVE_WORK);
  budget->credit += granted;
  return burst;
}

bool si_budget_spend(si_budget *budget, unsigned frames, unsigned modes) {
  if (budget->credit <= 0)
    return false;
  const double fixed_frames = 48 + budget->regressors; /* the logarithms and the factorisation */
  budget->credit -= (frames + fixed_frames) * frame_work(budget, modes);
  return true;
}

void si_budget_pay_tests(si_budget *budget, double frames) {
  budget->credit -= TEST_WORK * frames;
}

void si_budget_finish(si_budget *budget, bool changed, bool new_mode) {
  budget->credit = si_lesser(budget->credit, 0);
  if (changed)
    budget->since_change = 0;
  if (new_mode)
    budget->reserve = RESERVE_WORK;
}
