/* Looks for a better account of the window than the present modes give. */
#pragma once

#include "fit.h"
#include "random.h"

typedef struct {
  si_fit fit;
  si_mixture incumbent;  /* the best so far; the result, at the end */
  si_mixture challenger; /* the incumbent with one change, being fitted */
  bool count_known;      /* the capacity is the true number of modes */
  unsigned lookback;     /* how many later regressors an outlying target finds its way into */
  si_random random;
  unsigned excitation; /* the most that any window has shown */
  unsigned seeds;      /* sown so far, to vary their kind */
  double *misfit;      /* [frame]: how badly the incumbent explains it */
  unsigned *classes;   /* [frame]: by the incumbent */

  bool narrow;            /* this window excites fewer directions than an earlier one */
  bool changed;           /* a challenger has won */
  unsigned trial, passes; /* the trial under way, and the passes that it has had */
  unsigned last_trial;
  double incumbent_score, challenger_score;
} si_review;

/* `shape` gives the sizes of both mixtures. */
void si_review_place(si_review *review, const si_window *window, const si_mixture *shape,
                     si_arena *arena);

/* Forgets all earlier reviews. */
void si_review_reset(si_review *review);

void si_review_begin(si_review *review, const si_window *window, const si_mixture *present);

/* Makes one pass over the snapshot. Returns true when the review is complete. */
bool si_review_step(si_review *review);

/* A frame's misfit is its squared error over the variance, for each target, up to this. */
#define SI_WORST_MISFIT 9.0
