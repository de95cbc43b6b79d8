/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A second recursion that fits frames of the store by iteratively reweighted least squares.
 *
 * A pass learns the frames with given weights. Its residuals give the next pass its weights, until
 * they confirm those that were used. Further frames are learnt as the stream's own are. The work is
 * rationed by the stream's frames, so live use meets no burst, and no result depends on a clock. */
#pragma once

#include "estimator/stream.h"
#include "refit/residuals.h"

typedef struct {
  si_store *store;
  si_stream stream;
  si_residuals residuals;
  const si_start *origin; /* what a pass starts from, or NULL for `initial` with no prior */
  double *initial;        /* [m][padded] */
  double lambda;          /* for a memory that the data choose */
  si_range range;         /* the frames to fit */
  unsigned next;          /* the place to go on from */
  unsigned passes;        /* left to reweight in */
  bool reweighted;        /* this pass has given weights */
  bool on_trial;          /* the weights were not amiss, and this fit has yet to prove better */
  double credit;          /* frames that may be learnt now */
  double *variances;      /* [capacity]: 1 / weight, given or as learnt */
  double *sizes;          /* [padded]: of the terms that have spikes */
  double *scales;         /* [m]: behind the given weights; 0 for none */
  double *given;          /* [SI_ERROR_STRIDE] */
} si_refit;

void si_refit_place(si_refit *refit, si_store *store, const si_params *params,
                    const si_kernels *kernels, si_arena *arena);
void si_refit_reset(si_refit *refit);

/* `origin` is what the refit was begun with, if it was begun with one. */
void si_refit_archive(si_refit *refit, const si_start *origin, si_archive *archive);

static inline si_rls *si_refit_result(si_refit *refit) {
  return &refit->stream.estimator.rls;
}

/* Begins a fit of frames that no model has been fitted to. What they leave open stays as in
 * `model`. */
void si_refit_begin(si_refit *refit, si_range range, const si_rls *model, double lambda);

/* Begins a fit of the frames that `model` has learnt since `origin`, or since it had no prior if
 * that is NULL. Returns false, and does nothing, if they would get the weights that they had. */
bool si_refit_begin_again(si_refit *refit, si_range range, si_rls *model, const si_start *origin);

/* Begins a fit of more frames, with the weights that the finished one gives them. */
void si_refit_widen(si_refit *refit, si_range range, const si_start *origin);

/* Adds the frames up to `end` to a finished fit. Unless `reweights`, their first weights stand. */
void si_refit_extend(si_refit *refit, unsigned end, bool reweights);

/* The stream has gone on by this many frames. */
void si_refit_earn(si_refit *refit, unsigned frames);

/* Does what work is affordable. Returns whether the fit is finished. */
bool si_refit_work(si_refit *refit);

/* The store has dropped this many places. */
void si_refit_shift(si_refit *refit, unsigned dropped);
