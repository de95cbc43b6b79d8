/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Initial proposals for the EM fit of a new mode: least squares on 2 n + 4 frames, for n
 * regressors. Frames are drawn with a chance in proportion to their misfit under the best mixture
 * so far. */
#pragma once

#include "jmls/snapshot.h"
#include "util/random.h"

/* Which frames a new mode is first fitted to. */
typedef enum {
  SI_PROPOSAL_WORST_RUN, /* the successive frames that fit worst: a mode that stays a while */
  SI_PROPOSAL_SCATTERED, /* random ones of one mode, or of the outliers: modes that take quick turns
                          */
  SI_PROPOSAL_ANY_RUN,   /* successive ones from a frame that fits badly, up to half of all */
  SI_PROPOSAL_NEIGHBOURS, /* those with similar targets: levels, and inliers among gross errors */
  SI_PROPOSAL_KINDS,
} si_proposal_kind;

typedef struct {
  si_random random;
  unsigned turns; /* kinds handed out so far */
  /* Under the best mixture, by frame of the snapshot: */
  double *misfit;
  unsigned *states; /* the place of its mode; the count of modes, or more, for an outlier */
} si_proposer;

/* Frames in a proposal. */
static inline unsigned si_proposal_length(const si_snapshot *snapshot) {
  return 2 * snapshot->sample.regressors + 4;
}

/* Each kind in turn. */
static inline si_proposal_kind si_proposer_next_kind(si_proposer *proposer) {
  return (si_proposal_kind)(proposer->turns++ % SI_PROPOSAL_KINDS);
}

/* Adds a new mode to the mixture. The snapshot must hold a proposal's frames. */
void si_propose(si_proposer *proposer, si_snapshot *snapshot, si_mixture *mixture,
                si_proposal_kind kind);

/* Replaces the free modes, of which there must be some, by one: least squares led by the events. */
void si_propose_merged(si_snapshot *snapshot, si_mixture *mixture);
