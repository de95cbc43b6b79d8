/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Takes a stream's frames to the fastest form of the recursion that their policies allow.
 *
 * Which form learns a frame depends only on its place in the stream, never on where a call ends:
 * the frames of an unfinished tile are held back, and only previewed (preview.h). */
#include "rls/estimator-parts.h"

static void copy_errors(const si_estimator *estimator, double *to, const double *from,
                        size_t frames) {
  for (size_t o = 0; o < estimator->shape->targets; o++)
    for (size_t k = 0; k < frames; k++)
      to[o * SI_ERROR_STRIDE + k] = from[o * SI_ERROR_STRIDE + k];
}

static void write_row_errors(const si_estimator *estimator, double *errors) {
  for (size_t o = 0; o < estimator->shape->targets; o++)
    errors[o * SI_ERROR_STRIDE] = estimator->errors[o];
}

static void predict_block(const si_estimator *estimator, si_block block, double *errors) {
  estimator->kernels->block_errors(estimator->shape, si_estimator_coefficients(estimator), block,
                                   errors);
}

static void learn_one_by_one(si_estimator *estimator, si_block block, double *errors) {
  for (size_t k = 0; k < block.count; k++) {
    estimator->kernels->gather(estimator->shape, block.base + k, estimator->row,
                               estimator->targets);
    si_estimator_predict(estimator, estimator->row, estimator->targets, estimator->errors);
    write_row_errors(estimator, errors + k);
    si_estimator_update(estimator, estimator->row, estimator->targets, estimator->errors, false);
  }
}

/* Predicts the frames together, and pays for P only where one of them is selected. */
static void learn_selected(si_estimator *estimator, si_block block, double threshold,
                           double *errors) {
  predict_block(estimator, block, errors);
  for (unsigned k = 0; k < block.count; k++) {
    if (si_squared_norm(errors + k, SI_ERROR_STRIDE, estimator->shape->targets) > threshold) {
      learn_one_by_one(estimator, si_block_part(block, k, 1), errors + k);
      predict_block(estimator, si_block_part(block, k + 1, block.count - k - 1), errors + k + 1);
    } else {
      si_estimator_journal(estimator, errors + k, SI_ERROR_STRIDE, INFINITY, 0);
    }
  }
}

static si_recursion bare_recursion(si_estimator *estimator) {
  return (si_recursion){.shape = estimator->shape,
                        .p = &estimator->p.matrix,
                        .coefficients = estimator->coefficients,
                        .lambda = estimator->params->lambda,
                        .decay = estimator->p.decay,
                        .weights = si_noise_weights(&estimator->noise),
                        .innovations = &estimator->innovations};
}

/* Returns the frames learnt from: all of them, unless a tile is not tame. */
static unsigned learn_tiles(si_estimator *estimator, si_block block, double *errors) {
  const si_innovations *innovations = &estimator->innovations;
  const size_t first = innovations->count;
  si_recursion recursion = bare_recursion(estimator);
  const unsigned tame = estimator->kernels->learn_block(&recursion, block);
  const si_block learnt = si_block_part(block, 0, tame / SI_TILE * SI_TILE);
  estimator->p.decay = recursion.decay;
  if (learnt.count == 0)
    return 0;
  estimator->has_shift = estimator->fresh = false;
  estimator->updates += learnt.count;
  copy_errors(estimator, errors, innovations->errors + first, learnt.count);
  if (estimator->pruner)
    si_pruner_learn_block(estimator->pruner, learnt, innovations, estimator->coefficients, errors);
  for (si_change_kind kind = 0; kind < SI_CHANGE_KINDS; kind++)
    si_change_observe_block(&estimator->changes[kind], learnt, innovations, &estimator->noise);
  return learnt.count;
}

/* Puts out the errors of the tile's frame k, which is in hand, or the pruned model's instead. */
static void finish_preview(si_estimator *estimator, size_t k, double cost, double *errors) {
  if (estimator->pruner)
    si_pruner_preview(estimator->pruner, k == 0, estimator->row, estimator->targets, cost,
                      estimator->errors);
  write_row_errors(estimator, errors + k);
}

/* Previews those frames of an unfinished tile that are not held yet. False if one is not tame. */
static bool preview(si_estimator *estimator, si_block tile, double *errors) {
  const si_shape *shape = estimator->shape;
  const si_weights weights = si_noise_weights(&estimator->noise);
  if (estimator->held.count == 0)
    si_preview_begin(&estimator->preview, shape, &estimator->p.matrix, estimator->coefficients,
                     estimator->p.decay);
  for (size_t k = estimator->held.count; k < tile.count; k++) {
    estimator->kernels->gather(shape, tile.base + k, estimator->row, estimator->targets);
    const double cost =
        si_preview_step(&estimator->preview, shape, &weights, estimator->params->lambda,
                        estimator->row, estimator->targets, estimator->errors);
    if (cost == 0)
      return false;
    finish_preview(estimator, k, cost, errors);
  }
  return true;
}

/* Where rounding decides what is tame, only the block kernel itself can tell. No frame's result
 * depends on the frames after it, so it can be asked before they have come. */
static bool rehearse(si_estimator *estimator, si_block tile, double *errors) {
  si_recursion recursion = bare_recursion(estimator);
  recursion.rehearsal = true;
  const unsigned tame =
      estimator->kernels->learn_block(&recursion, si_block_part(tile, 0, SI_TILE));
  const si_innovations *innovations = &estimator->innovations;
  for (size_t k = 0, at = innovations->count; k < tile.count; k++, at++) {
    estimator->kernels->gather(estimator->shape, tile.base + k, estimator->row, estimator->targets);
    for (size_t o = 0; o < estimator->shape->targets; o++)
      estimator->errors[o] = innovations->errors[o * SI_ERROR_STRIDE + at];
    finish_preview(estimator, k, innovations->cost[at] / innovations->decay[at], errors);
  }
  return tame >= tile.count;
}

/* Holds back an unfinished tile, unless it already shows that the block kernel will refuse it. */
static bool hold(si_estimator *estimator, si_block tile, double *errors) {
  estimator->rehearses &= estimator->held.count > 0;
  estimator->rehearses = estimator->rehearses || !preview(estimator, tile, errors);
  estimator->held = tile;
  return !estimator->rehearses || rehearse(estimator, tile, errors);
}

/* Whether the block kernel could take the tile that these frames begin. */
static bool begins_a_tile(const si_estimator *estimator, si_block frames, unsigned room) {
  const si_block tile = si_block_part(frames, 0, si_min(frames.count, SI_TILE));
  return estimator->clock % SI_TILE == 0 && room >= SI_TILE && !estimator->offset_unknown &&
         estimator->params->gamma_bar == 0 && !si_params_weigh_pruned_errors(estimator->params) &&
         !si_estimator_is_sparse(estimator) && si_covariance_takes_block(&estimator->p, tile);
}

/* Learns frames one by one, to the end of their tile at most. Returns how many. */
static unsigned learn_loose(si_estimator *estimator, si_block frames, double *errors) {
  const double threshold = si_estimator_threshold(estimator);
  frames.count = si_min(frames.count, SI_TILE - estimator->clock % SI_TILE);
  if (threshold >= 0)
    learn_selected(estimator, frames, threshold, errors);
  else
    learn_one_by_one(estimator, frames, errors);
  return frames.count;
}

/* Deals with the first of the frames, up to the next housekeeping at most. Returns how many. */
static unsigned learn_some(si_estimator *estimator, si_block frames, bool may_hold,
                           double *errors) {
  const unsigned room = si_estimator_room(estimator);
  const bool tiled = begins_a_tile(estimator, frames, room);
  frames.count = si_min(frames.count, room);
  if (tiled && frames.count < SI_TILE && may_hold && hold(estimator, frames, errors))
    return frames.count;
  estimator->held.count = 0;
  /* A dormant term may wake in any tile. */
  const unsigned tiles = si_min(frames.count / SI_TILE, estimator->p.dormant ? 1 : SI_BLOCK);
  const unsigned learnt =
      tiled && tiles ? learn_tiles(estimator, si_block_part(frames, 0, tiles * SI_TILE), errors)
                     : 0;
  frames.count = learnt ? learnt : learn_loose(estimator, frames, errors);
  si_powers_observe_block(&estimator->guard.powers, frames, estimator->clock);
  si_estimator_advance(estimator, frames.count);
  return frames.count;
}

static void learn_all(si_estimator *estimator, si_block block, bool may_hold, double *errors) {
  for (unsigned done = 0; done < block.count;)
    done += learn_some(estimator, si_block_part(block, done, block.count - done), may_hold,
                       errors + done);
}

void si_estimator_settle(si_estimator *estimator) {
  learn_all(estimator, estimator->held, false, estimator->tile_errors);
}

static void predict_all(si_estimator *estimator, si_block block, double *errors) {
  for (unsigned done = 0; done < block.count;) {
    const unsigned room = si_estimator_room(estimator);
    const si_block part = si_block_part(block, done, si_min(block.count - done, room));
    predict_block(estimator, part, errors + done);
    si_estimator_advance(estimator, part.count);
    done += part.count;
  }
}

void si_estimator_process(si_estimator *estimator, si_block block, bool learn, double *errors) {
  const unsigned held = estimator->held.count;
  /* The history may have moved since they were held. */
  estimator->held.base = block.base - held;
  if (!learn || !estimator->params->adapt) {
    si_estimator_settle(estimator);
    predict_all(estimator, block, errors);
  } else if (held) {
    learn_all(estimator, (si_block){block.base - held, held + block.count}, true,
              estimator->tile_errors);
    copy_errors(estimator, errors, estimator->tile_errors + held, block.count);
  } else {
    learn_all(estimator, block, true, errors);
  }
}
