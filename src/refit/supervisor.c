/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "refit/supervisor.h"

#include <string.h>

/* Frames a term that leave a fit enough freedom to show its outliers. */
#define FIRST_FIT_PER_TERM 3
/* Frames on which a scale seldom breaks down, with up to half of them outliers. */
#define CONVINCING_FRAMES 64
/* Smaller changes, as shares of the power, are left to the memory. A change is clear if the rival
 * explains the target, from an input that determines it. */
#define LEAST_CLEAR_CHANGE 1e-4
#define LEAST_CHANGE 1e-2

static si_rls *model_of(const si_supervisor *supervisor) {
  return &supervisor->live->estimator.rls;
}

static unsigned first_fit_frames(const si_supervisor *supervisor) {
  return si_round_up(FIRST_FIT_PER_TERM * si_unknowns(&supervisor->store.shape) + 1, SI_TILE);
}

static bool has_rival(const si_supervisor *supervisor) {
  return supervisor->activity >= SI_RIVAL_PENDING && supervisor->activity <= SI_RIVAL_HELD;
}

static void stop(si_supervisor *supervisor) {
  supervisor->activity = SI_WATCHING;
  supervisor->starting = false;
  si_store_clear(&supervisor->store);
}

/* After a start */

static void keep_first_frames(void *context, si_block frames, bool restarted) {
  si_supervisor *supervisor = context;
  const si_innovations *innovations = &model_of(supervisor)->innovations;
  /* A recursion that broke has started again, and has lost its innovations. */
  if (supervisor->starting && restarted)
    stop(supervisor);
  if (supervisor->starting)
    si_store_append(&supervisor->store, frames, supervisor->live->unbroken > 0, innovations,
                    innovations->count - frames.count);
}

static void refit_if_due(si_supervisor *supervisor) {
  const si_store *store = &supervisor->store;
  const si_range range = {0, store->end};
  if (store->end < supervisor->refit_due)
    return;
  const unsigned frames = si_store_count(store, range.from, range.end);
  if (frames < supervisor->refit_due)
    return;
  supervisor->refit_due = 2 * frames;
  /* The check against least squares has given the frames their weight back. */
  for (unsigned place = 0; supervisor->jumps != model_of(supervisor)->jumps && place < store->end;
       place++)
    store->variances[place] = si_lesser(store->variances[place], 1);
  supervisor->jumps = model_of(supervisor)->jumps;
  if (si_refit_begin_again(&supervisor->refit, range, model_of(supervisor),
                           supervisor->from_origin ? &supervisor->origin : NULL))
    supervisor->activity = SI_REFITTING;
}

static void take_over(si_supervisor *supervisor) {
  si_refit *refit = &supervisor->refit;
  si_rls *result = si_refit_result(refit);
  if (result->innovations.count)
    si_rls_end_epoch(result, result->coefficients);
  si_estimator_exchange(&supervisor->live->estimator, result);

  for (unsigned place = refit->range.from; place < refit->range.end; place++)
    if (supervisor->store.variances[place] != 0)
      supervisor->store.variances[place] = refit->variances[place];
  supervisor->jumps = model_of(supervisor)->jumps;
  supervisor->activity = SI_WATCHING;
}

/* A change of plant */

static void gather_suspects(si_supervisor *supervisor, si_block frames) {
  const si_rls *model = model_of(supervisor);
  si_store *store = &supervisor->store;
  const si_block suspects = si_suspect_frames(&supervisor->suspects, model, frames,
                                              has_rival(supervisor), supervisor->starting);
  const unsigned after = (unsigned)(frames.base + frames.count - suspects.base) - suspects.count;
  const bool joined = supervisor->joined && suspects.count + after == model->epoch_frames &&
                      supervisor->live->unbroken >= model->epoch_frames;
  supervisor->joined = suspects.count && after == 0;
  if (suspects.count == 0) {
    if (has_rival(supervisor) && si_model_fits(model))
      supervisor->activity = SI_WATCHING;
    return;
  }
  if (!supervisor->starting)
    si_store_append(store, suspects, joined, &model->innovations,
                    model->epoch_frames - after - suspects.count);
  if (has_rival(supervisor) || store->end < suspects.count)
    return;
  supervisor->activity = SI_RIVAL_PENDING;
  supervisor->rose_at = store->end - suspects.count;
  supervisor->verdict_due = supervisor->rose_at + first_fit_frames(supervisor);
}

/* The mean over the targets of the model's scales over these. */
static double mean_ratio(const si_supervisor *supervisor, const double *scales) {
  const si_rls *model = model_of(supervisor);
  double sum = 0;
  for (unsigned o = 0; o < model->shape->targets; o++)
    sum += supervisor->scales[o] / (scales ? scales[o] : model->noise.targets[o].usual);
  return sum / model->shape->targets;
}

/* In a pause, the noise of the input's own sensor is all that the model sees, and a rival of zeros
 * would win. So errors count against the target's loudest power, unless the rival explains it. And
 * a rival always fits a narrow band better, so there they must be large. Through a burst in the
 * input a rival of zeros wins too, and is not worth having. In one sweep any rival wins. */
static bool errors_matter(const si_supervisor *supervisor, const double *rival_scales) {
  const si_rls *model = model_of(supervisor);
  const bool narrow = model->antiwindup.underexcited;
  bool matter = false;
  for (unsigned o = 0; o < model->shape->targets; o++) {
    const si_signal_power *target = &model->antiwindup.powers.targets[o];
    const bool explained = !narrow && target->epoch_power > SI_EXPLAINED * rival_scales[o];
    if (model->noise.glitch_frames > 0 && !explained)
      continue;
    matter |= supervisor->scales[o] >
              (explained ? LEAST_CLEAR_CHANGE * target->epoch_power : LEAST_CHANGE * target->peak);
  }
  return matter && !model->params->is_swept;
}

static void accept_change(si_supervisor *supervisor) {
  si_rls *model = model_of(supervisor);
  supervisor->changes++;

  if (model->params->tunes_memory) {
    si_refit_shift(&supervisor->refit,
                   si_store_drop_before(&supervisor->store, supervisor->rose_at));
    /* The frames after this epoch are all kept, and may not follow the last suspect one. */
    if (!supervisor->starting && !supervisor->joined)
      supervisor->live->unbroken = 0;
    supervisor->starting = true;
    supervisor->from_origin = false;
    supervisor->refit_due = 0;
    supervisor->activity = SI_CATCHING_UP;
    return;
  }
  const bool forgets = model->params->forgetting.lambda < 1;
  for (unsigned o = 0; o < model->shape->targets; o++) {
    si_target_noise *target = &model->noise.targets[o];
    target->usual = si_greater(supervisor->scales[o], target->fast);
    if (forgets)
      si_noise_assume(&model->noise, o, target->usual);
  }
  supervisor->activity = SI_WATCHING;
  if (!forgets)
    return;
  si_antiwindup_release(&model->antiwindup);
  si_screen_reset(&model->screen);
  stop(supervisor);
}

/* Frames that only reach directions which the earlier ones left open, as a sweep's do, are no
 * change: least squares fits them all. Leaves the rival's scales in hand. */
static bool beats_least_squares(si_supervisor *supervisor, si_range unseen) {
  si_rls *model = model_of(supervisor);
  si_residuals *residuals = &supervisor->refit.residuals;
  const si_weighted_fit fit = si_rls_fit(model);
  si_rejected_least_squares(&model->rejected, &fit, supervisor->compromise);
  si_residuals_of_prediction(residuals, unseen, supervisor->compromise, &model->noise);
  const double gain = mean_ratio(supervisor, residuals->scales);
  si_residuals_of_prediction(residuals, unseen, si_refit_result(&supervisor->refit)->coefficients,
                             &model->noise);
  return mean_ratio(supervisor, residuals->scales) > SI_RAISED * gain;
}

/* A scale from few frames may break down for one model and not for the other. So a rival must win
 * on more frames, unless it brings the errors back to the usual, and wins by far when both are
 * trimmed alike. */
static bool wins_clearly(const si_supervisor *supervisor, const double *rival_scales) {
  const si_residuals *residuals = &supervisor->refit.residuals;
  const double gain = mean_ratio(supervisor, rival_scales);
  const bool as_usual = SI_RAISED * SI_RAISED * gain > mean_ratio(supervisor, NULL);
  return gain > SI_RAISED &&
         (residuals->count >= CONVINCING_FRAMES ||
          (as_usual && SI_EXPLAINED * si_residuals_share_of(residuals, supervisor->scales) < 1));
}

/* Whether the rival, whose scales are in hand, also predicts the frames from before the errors
 * rose. */
static bool explains_the_start(si_supervisor *supervisor) {
  const si_rls *model = model_of(supervisor);
  si_residuals *residuals = &supervisor->refit.residuals;
  const si_range before = {0, supervisor->rose_at};
  if (!supervisor->starting || si_store_count(&supervisor->store, before.from, before.end) < 2)
    return false;
  const double gain = mean_ratio(supervisor, residuals->scales);
  si_residuals_of_prediction(residuals, before, si_refit_result(&supervisor->refit)->coefficients,
                             &model->noise);
  return SI_RAISED * mean_ratio(supervisor, residuals->scales) > gain;
}

/* Either the plant has changed, or outliers had misled the model from the start. */
static void accept_rival(si_supervisor *supervisor) {
  if (!explains_the_start(supervisor)) {
    accept_change(supervisor);
    return;
  }
  si_refit_widen(&supervisor->refit, (si_range){0, supervisor->store.end},
                 supervisor->from_origin ? &supervisor->origin : NULL);
  supervisor->activity = SI_REFITTING;
}

/* Scores the model, and the rival if it has been fitted, on the frames that the rival has not seen.
 */
static void give_verdict(si_supervisor *supervisor, si_block frames) {
  const si_rls *model = model_of(supervisor);
  si_refit *refit = &supervisor->refit;
  si_residuals *residuals = &refit->residuals;
  const bool fitted = supervisor->activity == SI_RIVAL_HELD;
  const si_range unseen = {fitted ? refit->range.end : supervisor->rose_at, supervisor->store.end};
  if (si_store_count(&supervisor->store, unseen.from, unseen.end) < first_fit_frames(supervisor))
    return;
  si_residuals_of_prediction(residuals, unseen, model->coefficients, &model->noise);
  memcpy(supervisor->scales, residuals->scales, model->shape->targets * sizeof(double));
  if (fitted)
    si_residuals_of_prediction(residuals, unseen, si_refit_result(refit)->coefficients,
                               &model->noise);
  const unsigned length = unseen.end - supervisor->rose_at;

  supervisor->verdict_due = unseen.end + length;
  supervisor->activity = SI_RIVAL_FITTING;
  if (wins_clearly(supervisor, residuals->scales) && errors_matter(supervisor, residuals->scales) &&
      beats_least_squares(supervisor, unseen))
    accept_rival(supervisor);
  else if ((mean_ratio(supervisor, NULL) < SI_RAISED &&
            !si_model_is_in_doubt(&supervisor->suspects, model, frames)) ||
           2 * length > supervisor->store.span)
    supervisor->activity = SI_WATCHING;
  else if (fitted)
    si_refit_extend(refit, unseen.end, true);
  else
    si_refit_begin(refit, unseen, model, supervisor->lambda);
}

/* Each epoch */

static void work(si_supervisor *supervisor) {
  si_refit *refit = &supervisor->refit;
  if (supervisor->activity == SI_RIVAL_FITTING && si_refit_work(refit))
    supervisor->activity = SI_RIVAL_HELD;
  if (supervisor->activity == SI_REFITTING && si_refit_work(refit))
    supervisor->activity = refit->on_trial ? SI_WATCHING : SI_CATCHING_UP;
  if (supervisor->activity != SI_CATCHING_UP)
    return;
  si_refit_extend(refit, supervisor->store.end, false);
  if (si_refit_work(refit))
    take_over(supervisor);
}

static void supervise(void *context, si_block frames) {
  si_supervisor *supervisor = context;
  const si_rls *model = model_of(supervisor);
  const si_store *store = &supervisor->store;
  if (!si_params_weigh_by_noise(model->params) || store->overflowed) {
    stop(supervisor);
    return;
  }
  si_refit_earn(&supervisor->refit, model->epoch_frames);

  if (supervisor->activity == SI_WATCHING && model->noise.rise <= SI_RAISED)
    supervisor->lambda = model->memory.forgetting.lambda;
  si_suspects_begin_epoch(&supervisor->suspects, model, frames);
  const bool had_rival = has_rival(supervisor);
  if (supervisor->activity <= SI_RIVAL_HELD)
    gather_suspects(supervisor, frames);
  if (has_rival(supervisor) && supervisor->activity != SI_RIVAL_FITTING &&
      store->end >= supervisor->verdict_due)
    give_verdict(supervisor, frames);
  si_suspects_end_epoch(&supervisor->suspects, model, had_rival && !has_rival(supervisor));
  if (supervisor->activity == SI_WATCHING &&
      (!supervisor->starting || supervisor->refit_due > store->span + SI_BLOCK * SI_TILE))
    stop(supervisor);
  if (supervisor->activity <= SI_RIVAL_HELD && supervisor->starting &&
      supervisor->refit_due <= store->span + SI_BLOCK * SI_TILE)
    refit_if_due(supervisor);
  work(supervisor);
}

void si_supervisor_place(si_supervisor *supervisor, si_stream *live, si_arena *arena) {
  const si_rls *model = &live->estimator.rls;
  *supervisor = (si_supervisor){.live = live};
  si_store_place(&supervisor->store, model->shape, arena);
  si_refit_place(&supervisor->refit, &supervisor->store, model->params, model->kernels, arena);
  supervisor->scales = si_arena_take(arena, model->shape->targets, sizeof(double));
  supervisor->compromise =
      si_arena_take(arena, (size_t)model->shape->targets * model->shape->padded, sizeof(double));
  live->observer = (si_observer){keep_first_frames, supervise, supervisor};
}

void si_supervisor_reset(si_supervisor *supervisor, const si_start *start) {
  stop(supervisor);
  si_refit_reset(&supervisor->refit);
  supervisor->origin = *start;
  /* A stored model brings a scale with it. */
  supervisor->starting = !model_of(supervisor)->start_errors;
  supervisor->from_origin = true;
  supervisor->jumps = model_of(supervisor)->jumps;
  supervisor->joined = false;
  supervisor->refit_due = first_fit_frames(supervisor);
  supervisor->suspects = (si_suspects){0};
  supervisor->lambda = 1;
}

void si_supervisor_archive(si_supervisor *supervisor, si_archive *archive) {
  si_store *store = &supervisor->store;
  si_store_archive(store, archive);
  si_archive_count(archive, &supervisor->activity, SI_CATCHING_UP);
  si_archive_flag(archive, &supervisor->starting);
  si_archive_flag(archive, &supervisor->from_origin);
  si_archive_flag(archive, &supervisor->joined);
  bool jumped = supervisor->jumps != model_of(supervisor)->jumps;
  si_archive_flag(archive, &jumped);
  supervisor->jumps = model_of(supervisor)->jumps - jumped;
  si_archive_count(archive, &supervisor->refit_due,
                   2 * store->capacity + first_fit_frames(supervisor));
  si_suspects_archive(&supervisor->suspects, model_of(supervisor), archive);
  si_archive_real(archive, &supervisor->lambda);
  si_archive_real(archive, &supervisor->refit.credit);
  si_archive_bits(archive, &supervisor->changes);
  archive->failed |= !(supervisor->lambda > 0 && supervisor->lambda <= 1);
  if (has_rival(supervisor)) {
    si_archive_count(archive, &supervisor->rose_at, store->end);
    si_archive_count(archive, &supervisor->verdict_due, UINT32_MAX);
  }
  if (supervisor->activity <= SI_RIVAL_PENDING)
    return;
  si_refit_archive(&supervisor->refit, &supervisor->origin, archive);
  archive->failed |= has_rival(supervisor) && supervisor->refit.range.from != supervisor->rose_at;
}
