/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/pace.h"

#include "kernels/shape.h"

/* The pace falls as 1 / calm, with this many passes for each factor of e: two or three reviews. */
#define PASSES_PER_E_FOLD 100.0
/* It starts at this work for one frame, a quarter of a core at 48 kHz, */
#define PEAK_WORK 5000.0
/* and what exceeds the long-run rate comes out of a reserve of this size. */
#define RESERVE_WORK 2e8
/* Extra work when a long calm ends, since a new mode's frames are mislabelled until it is born. */
#define STARTLE_WORK 2e6
/* As much again goes to this many first frames, which may be all that there are. */
#define SHORT_LOG 160

/* Surprise is a cumulative sum test on the misfit: it is raised by a run that fits twice as badly
 * as usual, and by chance once in some million frames. */
#define MISFIT_MEMORY 1000
#define SURPRISE_LIMIT 30

void si_pace_reset(si_pace *pace, unsigned regressors, unsigned targets) {
  *pace = (si_pace){
      .regressors = regressors, .targets = targets, .reserve = RESERVE_WORK, .usual_misfit = 1};
}

/* Of a pass, for each frame: the chains, the errors and the Gram matrix. */
static double frame_work(const si_pace *pace, unsigned modes) {
  const double n = pace->regressors, m = pace->targets;
  return 10 + modes * (5 + modes * 0.5 + (n + 2) * m * 0.2) + n * (n + 2 * m) * 0.02;
}

/* The most work for one frame in the long run: a few times what labelling and learning it cost. */
static double long_run_work(const si_pace *pace) {
  const double n = pace->regressors;
  return 300 + n * (20 + 2 * pace->targets + 0.1 * n);
}

/* A new mode can be told from about this many frames. */
static double telling_frames(const si_pace *pace) {
  return 4 * pace->regressors + 32;
}

/* Returns whether a long calm has just ended. */
static bool watch(si_pace *pace, double misfit, unsigned frames) {
  pace->usual_misfit += (misfit - pace->usual_misfit) * (1.0 / MISFIT_MEMORY);
  pace->surprise = si_greater(pace->surprise + misfit - 1.5 * pace->usual_misfit - 0.5, 0);
  pace->calm++;
  if (pace->surprise <= SURPRISE_LIMIT * pace->usual_misfit)
    return false;
  const bool startled = pace->calm > 0.25 * frames;
  pace->surprise = 0;
  pace->calm = 1;
  return startled;
}

bool si_pace_frame(si_pace *pace, double misfit, unsigned frames, unsigned modes) {
  const bool startled = watch(pace, misfit, frames);
  if (frames < SHORT_LOG)
    pace->credit += STARTLE_WORK / SHORT_LOG;
  if (startled && pace->reserve > STARTLE_WORK) {
    pace->reserve -= STARTLE_WORK;
    pace->startled = telling_frames(pace);
  }
  if (pace->startled > 0) {
    pace->startled--;
    pace->credit += STARTLE_WORK / telling_frames(pace);
  }

  /* Half of the reserve is kept for when something has just happened. */
  const double kept = pace->calm > 0.5 * frames ? 0.5 * RESERVE_WORK : 0;
  const double spare = si_lesser(PEAK_WORK, si_greater(pace->reserve - kept, 0));
  const double wanted = frame_work(pace, modes) * (1 + PASSES_PER_E_FOLD * frames / pace->calm);
  const double granted = si_lesser(wanted, long_run_work(pace) + spare);
  pace->reserve = si_lesser(pace->reserve + long_run_work(pace) - granted, RESERVE_WORK);
  pace->credit += granted;
  return startled;
}

bool si_pace_spend(si_pace *pace, unsigned frames, unsigned modes) {
  if (pace->credit <= 0)
    return false;
  const double fixed_frames = 16 + pace->regressors; /* the logarithms and the factorisation */
  pace->credit -= (frames + fixed_frames) * frame_work(pace, modes);
  return true;
}

void si_pace_finish(si_pace *pace, bool changed) {
  pace->credit = si_lesser(pace->credit, 0);
  if (changed)
    pace->calm = 0;
}
