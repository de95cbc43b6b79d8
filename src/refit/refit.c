/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "refit/refit.h"

#include "refit/spikes.h"
#include "rls/update.h"

#include <string.h>

/* Frames that may be learnt again for each one of the stream. Above 1, so that a fit catches up. */
#define RATION 2.0
/* Credit is saved up to this many multiply-adds, some 100 microseconds, so that a small model's
 * refit is over at once. A frame costs n^2 of them and an overhead. */
#define SAVED_WORK 262144.0
#define FRAME_OVERHEAD 32.0
/* Reweighting has converged when a pass lowers no scale by more than this factor. */
#define CONVERGED 1.3
/* Chance lowers a scale by about n / (N - n). This many times that is more. */
#define CHANCE 3.0
/* Ten standard errors, squared, which leaves room for coloured noise. */
#define CLEAR_MOVE 100.0
/* Residuals this far below the nominal scale show that it was not noise. */
#define EXACT_SHARE 1e-3

enum {
  MOST_PASSES = 7
};

void si_refit_place(si_refit *refit, si_store *store, const si_params *params,
                    const si_kernels *kernels, si_arena *arena) {
  const si_shape *shape = &store->shape;
  *refit = (si_refit){.store = store};
  si_stream_place(&refit->stream, false, shape, params, kernels, arena);
  si_refit_result(refit)->replays = true;
  si_residuals_place(&refit->residuals, store, kernels, arena);
  refit->initial = si_arena_take(arena, (size_t)shape->targets * shape->padded, sizeof(double));
  refit->variances = si_arena_take(arena, store->capacity, sizeof(double));
  refit->sizes = si_arena_take(arena, shape->padded, sizeof(double));
  refit->scales = si_arena_take(arena, shape->targets, sizeof(double));
  refit->given = si_arena_take(arena, SI_ERROR_STRIDE, sizeof(double));
}

static double most_credit(const si_refit *refit) {
  const double n = refit->store->shape.terms;
  return si_greater(SAVED_WORK / (n * n + FRAME_OVERHEAD), RATION * SI_BLOCK);
}

void si_refit_reset(si_refit *refit) {
  refit->credit = most_credit(refit);
}

void si_refit_earn(si_refit *refit, unsigned frames) {
  refit->credit = si_lesser(refit->credit + RATION * frames, most_credit(refit));
}

void si_refit_archive(si_refit *refit, const si_start *origin, si_archive *archive) {
  const si_shape *shape = &refit->store->shape;
  bool has_origin = refit->origin;
  si_archive_flag(archive, &has_origin);
  refit->origin = has_origin ? origin : NULL;
  si_estimator_archive(&refit->stream.estimator, archive);
  si_archive_real(archive, &refit->lambda);
  archive->failed |= !(refit->lambda > 0 && refit->lambda <= 1);
  si_archive_count(archive, &refit->range.end, refit->store->end);
  si_archive_count(archive, &refit->range.from, refit->range.end);
  si_archive_count(archive, &refit->next, refit->range.end);
  si_archive_count(archive, &refit->passes, MOST_PASSES);
  si_archive_flag(archive, &refit->reweighted);
  si_archive_flag(archive, &refit->on_trial);
  if (archive->failed)
    return;
  si_archive_reals(archive, refit->variances + refit->range.from,
                   refit->range.end - refit->range.from);
  for (size_t o = 0; o < shape->targets; o++)
    si_archive_reals(archive, refit->initial + o * shape->padded, shape->terms);
  si_archive_reals(archive, refit->sizes, shape->terms);
  si_archive_reals(archive, refit->scales, shape->targets);
}

static void assume_scales(si_refit *refit) {
  for (unsigned o = 0; o < refit->store->shape.targets; o++)
    if (refit->scales[o] > 0)
      si_noise_assume(&si_refit_result(refit)->noise, o, refit->scales[o]);
}

static void begin_pass(si_refit *refit, bool reweighted) {
  si_rls *rls = si_refit_result(refit);
  if (refit->origin)
    si_rls_reset(rls, refit->origin);
  else
    si_rls_reset_to(rls, refit->initial);
  rls->memory.forgetting = si_params_forgetting(rls->params, refit->lambda);
  /* A spike must not set the size of a diffuse prior. */
  si_covariance_excite(&rls->p, refit->sizes);
  assume_scales(refit);
  refit->stream.estimator.clock = 0;
  refit->next = refit->range.from;
  refit->reweighted = reweighted;
}

static void take_job(si_refit *refit, si_range range, const si_rls *model, const si_start *origin) {
  const si_shape *shape = model->shape;
  refit->range = range;
  refit->origin = origin;
  refit->lambda = model->memory.forgetting.lambda;
  refit->passes = MOST_PASSES;
  refit->on_trial = false;
  memset(refit->sizes, 0, shape->terms * sizeof(double));
  memcpy(refit->initial, model->coefficients,
         (size_t)shape->targets * shape->padded * sizeof(double));
  memset(refit->scales, 0, shape->targets * sizeof(double));
}

void si_refit_begin(si_refit *refit, si_range range, const si_rls *model, double lambda) {
  take_job(refit, range, model, NULL);
  refit->lambda = lambda;

  begin_pass(refit, false);
}

/* Returns by how much the scales have fallen. */
static double take_scales(si_refit *refit) {
  double fall = 0;
  for (size_t o = 0; o < refit->store->shape.targets; o++) {
    fall = si_greater(refit->scales[o] / refit->residuals.scales[o], fall);
    refit->scales[o] = refit->residuals.scales[o];
  }
  return fall;
}

/* Why the frames that a model has learnt should be fitted again. */
typedef enum {
  NO_REASON,
  SPIKES,
  WRONG_WEIGHTS,
  PRIOR_BIAS, /* without noise, the errors are the diffuse prior's; a fit that starts from H has
                 none */
} reason;

/* Leaves the model's residuals in hand, and writes whether they confirm its weights. */
static reason find_reason(si_refit *refit, si_range range, si_rls *model, bool *confirmed) {
  si_residuals *residuals = &refit->residuals;
  const bool spikes = si_has_trusted_spikes(residuals, range);
  /* Frames that a short memory has let go say nothing of the model. */
  if (!spikes && (range.end - range.from) * (1 - si_rls_forgetting(model)->lambda) > 2)
    return NO_REASON;
  si_residuals_of_fit(residuals, range, model->coefficients, &model->noise);
  *confirmed = si_residuals_confirm(residuals, range, refit->store->variances);
  if (spikes || !*confirmed)
    return spikes ? SPIKES : WRONG_WEIGHTS;
  if (model->params->initial_covariance == 0 && si_antiwindup_is_determined(&model->antiwindup) &&
      residuals->scales[0] < EXACT_SHARE * model->noise.targets[0].nominal)
    return PRIOR_BIAS;
  return NO_REASON;
}

bool si_refit_begin_again(si_refit *refit, si_range range, si_rls *model, const si_start *origin) {
  bool confirmed = false;
  const reason why = find_reason(refit, range, model, &confirmed);
  if (why == NO_REASON)
    return false;
  take_job(refit, range, model, why == PRIOR_BIAS ? NULL : origin);
  take_scales(refit);
  si_leave_out_spikes(&refit->residuals, range, refit->variances, refit->sizes);
  if (why != SPIKES)
    si_residuals_reweight(&refit->residuals, range, refit->variances);
  refit->on_trial = confirmed && why != PRIOR_BIAS;
  begin_pass(refit, true);
  return true;
}

void si_refit_widen(si_refit *refit, si_range range, const si_start *origin) {
  const si_rls *rls = si_refit_result(refit);
  si_residuals_of_fit(&refit->residuals, range, rls->coefficients, &rls->noise);
  take_job(refit, range, rls, origin);
  si_residuals_reweight(&refit->residuals, range, refit->variances);
  take_scales(refit);
  begin_pass(refit, true);
}

void si_refit_extend(si_refit *refit, unsigned end, bool reweights) {
  for (unsigned place = refit->range.end; place < end; place++)
    refit->variances[place] = 0;
  refit->range.end = end;
  refit->passes = reweights ? MOST_PASSES : 0;
  refit->reweighted = false;
  memset(refit->scales, 0, refit->store->shape.targets * sizeof(double));
}

static void learn_next(si_refit *refit) {
  si_rls *rls = si_refit_result(refit);
  const si_block frames = si_store_next(refit->store, &refit->next, refit->range.end);
  const unsigned first = rls->innovations.count;
  double *variances = refit->variances + refit->next;
  rls->variances = refit->reweighted ? refit->given : NULL;
  if (refit->reweighted)
    memcpy(refit->given + first, variances,
           si_min(frames.count, SI_BLOCK - first) * sizeof(double));
  const unsigned learnt = frames.count ? si_stream_learn(&refit->stream, frames) : 0;
  for (unsigned k = 0; k < learnt && !refit->reweighted; k++)
    variances[k] = si_frame_variance_as_learnt(&rls->innovations, first + k);
  rls->variances = NULL;
  refit->next += learnt;
  refit->credit -= learnt;
}

/* Only the finished fit can tell which of the frames that were given little weight are glitches. */
static void keep_rejected(si_refit *refit) {
  si_stream *stream = &refit->stream;
  si_rls *rls = si_refit_result(refit);
  double share = 1 / rls->p.decay;
  for (unsigned place = refit->range.end; place-- > refit->range.from;) {
    const double variance = refit->variances[place];
    if (SI_LEAST_KEPT_WEIGHT * variance > 1) {
      rls->kernels->gather(rls->shape, refit->store->values + place, stream->row, stream->targets);
      si_estimator_predict(&stream->estimator, stream->row, stream->targets, stream->errors);
      si_rls_keep_rejected(rls, share * (1 - 1 / variance), stream->row, stream->targets,
                           stream->errors, 1);
    }
    share *= variance > 0 ? si_rls_forgetting(rls)->lambda : 1;
  }
}

static void finish(si_refit *refit) {
  si_rls *rls = si_refit_result(refit);
  refit->passes = 0;
  if (rls->innovations.count)
    si_rls_end_epoch(rls, rls->coefficients);
  assume_scales(refit);
  if (refit->reweighted)
    keep_rejected(refit);
  si_rls_check_rejected(rls);
}

/* Whether the fit has moved a coefficient by more than chance would. A model that a spike has
 * spoilt may be wrong in too few frames, such as the edges of a switched input, to raise a scale.
 */
static bool has_moved(si_refit *refit) {
  const si_rls *rls = si_refit_result(refit);
  for (unsigned o = 0; o < rls->shape->targets; o++) {
    const double factor =
        si_noise_estimate_of(&rls->noise, rls->params, &rls->innovations, o).factor;
    for (unsigned j = 0; j < rls->shape->terms; j++) {
      const size_t at = (size_t)o * rls->shape->padded + j;
      const double move = rls->coefficients[at] - refit->initial[at];
      if (move * move > CLEAR_MOVE * factor * si_covariance_get(&rls->p, j, j))
        return true;
    }
  }
  return false;
}

/* Ends a pass, and begins another if that is called for and the store has room for the wait. */
static void end_pass(si_refit *refit) {
  si_rls *rls = si_refit_result(refit);
  si_residuals *residuals = &refit->residuals;
  const si_range range = refit->range;
  if (si_store_count(refit->store, range.from, range.end) <= si_unknowns(rls->shape)) {
    refit->passes = 0;
    return;
  }
  si_residuals_of_fit(residuals, range, rls->coefficients, &rls->noise);
  const double fall = take_scales(refit), n = si_unknowns(rls->shape);
  refit->on_trial = refit->on_trial && fall < CONVERGED + CHANCE * n / (residuals->count - n) &&
                    !has_moved(refit);
  const bool converged =
      fall < CONVERGED && si_residuals_confirm(residuals, range, refit->variances);
  if (converged || refit->on_trial || --refit->passes == 0 ||
      refit->store->end > 2 * refit->store->span) {
    finish(refit);
    return;
  }
  si_residuals_reweight(residuals, range, refit->variances);
  begin_pass(refit, true);
}

bool si_refit_work(si_refit *refit) {
  while (refit->next < refit->range.end || refit->passes) {
    if (refit->credit <= 0)
      return false;
    if (refit->next < refit->range.end)
      learn_next(refit);
    else
      end_pass(refit);
  }
  return true;
}

void si_refit_shift(si_refit *refit, unsigned dropped) {
  refit->range = (si_range){refit->range.from - dropped, refit->range.end - dropped};
  refit->next -= dropped;
  memmove(refit->variances, refit->variances + dropped, refit->range.end * sizeof(double));
}
