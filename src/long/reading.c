/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "long/reading.h"

#include "long/equations.h"
#include "long/solver.h"
#include "long/uncertainty.h"
#include "long/update.h"
#include "long/visits.h"

/* A reading is solved until the cost can fall by no more than this share of the noise's part. */
#define READING_TOLERANCE 1e-6
/* Weights have converged when a round changes the noise by less than this share. */
#define SETTLED_NOISE 1e-3
/* Annealing lowers the error power that it tolerates by this factor, down to this times the noise.
 */
#define COOLING 0.5
#define LEAST_TOLERATED 4.0
/* It starts from no more than this times the target's power. A fit that had let in far louder
 * frames would not find its way back. */
#define MOST_TOLERATED 1e5

enum {
  READING_STEPS = 60, /* in each round */
  /* The last solves may take this many steps times bins. Music at a high SNR needs hundreds of
   * steps without a restart, which a short fit can afford. */
  LAST_SOLVE_WORK = 1 << 21,
  ANNEALING_STEPS = 8,
  MOST_COOLINGS = 30,
  FEWEST_ROUNDS = 3,
  MOST_ROUNDS = 12,
};

/* Returns whether the noise has settled. */
static bool solve(si_workspace *work, unsigned steps) {
  bool settled = true;
  for (unsigned o = 0; o < work->plan.targets; o++) {
    si_fit_target *target = &work->fit->targets[o];
    const double before = target->sums.variance;
    target->kept_power = 0; /* which leaves the preconditioner as sharp as it can be */
    work->descent = (si_descent){steps, .tolerance = READING_TOLERANCE};
    si_then(work, si_improve_taps, o);
    si_agenda_finish(&work->agenda);
    settled &=
        work->descent.steps > 0 && fabs(target->sums.variance - before) <= SETTLED_NOISE * before;
  }
  return settled;
}

/* Lowers what is tolerated, to 0 once that is the noise. Returns whether any target goes on. */
static bool cool(si_workspace *work) {
  bool warm = false;
  for (size_t o = 0; o < work->plan.targets; o++) {
    si_fit_target *target = &work->fit->targets[o];
    target->tolerated = fmin(target->tolerated, si_largest_suspicion(work, o)) * COOLING;
    if (!(target->tolerated > LEAST_TOLERATED * target->sums.variance))
      target->tolerated = 0;
    warm |= target->tolerated > 0;
  }
  return warm;
}

/* A frame that was refused holds the taps to what they predicted then, so a wrong verdict stands.
 * Graduated non-convexity (Blake and Zisserman, 1987) lets all frames in, and refuses the worst
 * first. */
static void anneal(si_workspace *work) {
  for (si_fit_target *t = work->fit->targets; t < work->fit->targets + work->plan.targets; t++)
    t->tolerated = MOST_TOLERATED * t->sums.energy / work->fit->at.sums.frames;
  for (unsigned round = 0; round < MOST_COOLINGS && cool(work); round++) {
    si_visit_all(work);
    solve(work, ANNEALING_STEPS);
  }
  for (size_t o = 0; o < work->plan.targets; o++)
    work->fit->targets[o].tolerated = 0;
}

/* A fit that is learning stored frames again may be many chunks behind. */
static void take_in(si_workspace *work, uint64_t end) {
  if (end <= work->fit->at.end)
    si_equations_extend(work, 0);
  while (work->fit->at.end < end) {
    si_add_frames(work, end);
    si_agenda_finish(&work->agenda);
    if (work->fit->at.end < end)
      si_then(work, si_improve_fit, 0);
    si_agenda_finish(&work->agenda);
  }
  si_agenda_finish(&work->agenda);
}

void si_converge(si_workspace *work, si_fit *fit, uint64_t end) {
  work->fit = fit;
  take_in(work, end);
  for (unsigned round = 1; round < MOST_ROUNDS; round++) {
    if (solve(work, READING_STEPS) && round >= FEWEST_ROUNDS)
      break;
    if (round == FEWEST_ROUNDS - 1) {
      anneal(work);
      si_forget_noise_colour(work, fit);
    }
    si_visit_all(work);
    for (size_t o = 0; o < work->plan.targets && round == FEWEST_ROUNDS - 1; o++)
      fit->targets[o].sums.colour = fit->targets[o].whiteness.explained;
  }
  const size_t affordable = si_fewer(LAST_SOLVE_WORK / work->plan.bins, si_long_terms(&work->plan));
  const unsigned steps = (unsigned)si_more(affordable, READING_STEPS);
  solve(work, steps);
  si_add_variances(work);
  si_agenda_finish(&work->agenda);
  for (unsigned o = 0; o < work->plan.targets && work->job->params->robust; o++) {
    work->descent = (si_descent){steps, .tolerance = READING_TOLERANCE};
    si_apply_band_prior(work, o);
  }
}
