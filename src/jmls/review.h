/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Looks for a better account of the window than the present modes give.
 *
 * A review is a series of trials on a snapshot. The first fits the present modes afresh, and the
 * result is the incumbent. Each later one makes a challenger, the incumbent with one mode more, one
 * less, or one exchanged, and fits that. A challenger that scores clearly higher takes over. So
 * birth, merging and the recovery from a bad start or a jump are all one mechanism. */
#pragma once

#include "jmls/fit.h"
#include "util/random.h"

/* A frame's misfit is its squared error over the variance, for each target, up to this. */
#define SI_WORST_MISFIT 9.0

typedef enum {
  SI_TRIAL_REFIT,
  SI_TRIAL_BIRTH,    /* in a full house, in place of an open mode or the only one */
  SI_TRIAL_EVICTION, /* a birth in place of a closed mode */
  SI_TRIAL_DROP,
} si_trial;

/* Which frames a newborn is first fitted to. */
typedef enum {
  SI_SEED_WORST_RUN,  /* the successive frames that fit worst: a mode that stays a while */
  SI_SEED_SCATTERED,  /* random ones of one mode, or of the outliers: modes that take quick turns */
  SI_SEED_ANY_RUN,    /* successive ones from a frame that fits badly */
  SI_SEED_NEIGHBOURS, /* those with similar targets: levels, and inliers among gross errors */
  SI_SEED_KINDS,
} si_seed;

/* How much happens in a mode's frames. */
typedef struct {
  bool idle;     /* its targets move little more than its noise does */
  double events; /* large steps of theirs that it foretells */
} si_activity;

typedef struct {
  bool count_known; /* the capacity is the true number of modes */
  bool recursive;   /* past targets are among the regressors */

  si_fit fit;
  si_mixture incumbent;  /* the best so far; the result, at the end */
  si_mixture challenger; /* being fitted */
  double incumbent_score, challenger_score;
  double incumbent_whitening;
  si_activity incumbent_activity; /* of its first mode */
  double *misfit;                 /* [frame]: how badly the incumbent explains it */
  unsigned *states; /* [frame]: its mode's place in the incumbent; the count or more for outliers */
  double *unit;     /* [target], scratch */

  si_random random;
  unsigned seeds;    /* sown so far, to vary their kind */
  double excitation; /* the most that windows have shown lately */
  double richest;    /* and ever */

  bool narrow;     /* this window excites the modes much less than that */
  bool urgent;     /* its latest frames fit far worse than the rest, and are tried alone */
  bool changed;    /* a challenger has won */
  uint32_t opened; /* one bit for the index of each mode that was open at the start */
  si_trial trial;
  const si_component *victim; /* of an eviction; in the incumbent */
  unsigned passes;            /* of this trial */
  unsigned births_left, drops_left;
} si_review;

/* Both mixtures take their sizes from `sizes`. */
void si_review_place(si_review *review, const si_window *window, const si_mixture *sizes,
                     si_arena *arena);

/* Forgets all earlier reviews. */
void si_review_reset(si_review *review);

/* Takes the snapshot. Returns whether it is far richer than any before, as when a stream has begun
 * with a pause or a tone. */
bool si_review_load(si_review *review, const si_window *window);

/* After that. The present modes must have their frames in the window and their lives filled in. */
void si_review_begin(si_review *review, const si_mixture *present);

/* Ends a routine review after its present trial, as the snapshot is out of date. */
void si_review_cut_short(si_review *review);

/* Makes one pass over the snapshot. Returns true when the review is complete. */
bool si_review_step(si_review *review);

/* seeds.c */

/* Frames in a seed. */
static inline unsigned si_seed_length(const si_review *review) {
  return 2 * review->incumbent.regressors + 4;
}

/* Adds a newborn to the challenger. */
void si_review_sow(si_review *review, si_seed kind);

/* lulls.c. These need the latest E step to have been the challenger's, and k is a mode of that. */

si_activity si_review_activity(const si_review *review, unsigned k);

/* Against one idle mode, events count for more than scores. Returns 1 if they speak for the
 * challenger, -1 if for the incumbent, and 0 if the scores are to decide. */
int si_review_precedence(const si_review *review);

/* Whether the mode holds only the lulls between another mode's events. */
bool si_review_is_lull(const si_review *review, unsigned k);

/* weeds.c. Both need the latest E step to have been the challenger's. */

/* Removes one open mode of the challenger that is no mode at all. Returns whether there was one. */
bool si_review_weed(si_review *review);

/* Whether the challenger's newborn is only a twin of the closed mode whose place it took. */
bool si_review_usurps(si_review *review);
